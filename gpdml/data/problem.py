"""The inputs of a fit: a card, its data sets and one PDF set, and the checks that they are compatible."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain

import numpy as np

from gpdml.config.card import Card
from gpdml.config.code import compute_code_hashes
from gpdml.config.recipes import Recipe
from gpdml.data import pdf_sets
from gpdml.data.dataset import DataSet, Factor, Series, compute_forward_limits
from gpdml.data.pdf import PdfTable
from gpdml.physics.functionals import MellinMoment
from gpdml.physics.observables import A_G, Observable, list_form_factors
from gpdml.physics.pdf import Pdf
from gpdml.readers.plausibility import IMPLAUSIBLE_SIGMAS
from gpdml.support.errors import DataError, GpdmlError

MAX_EXPERIMENTS = 300  # with a fitted normalisation. Time and memory grow with their number times that of the points.
ZERO_MOMENT_TOLERANCE = 1e-8  # A PDF table has nine digits, so a moment whose parts cancel is smaller.
MIN_T_RANGE_GEV2 = 0.1


@dataclass(frozen=True, eq=False)
class Problem:
    """A card with its data sets and one PDF set.

    Attributes:
        card: The run card.
        datasets: The selected data sets. Arrays over all points follow their order.
        pdf: The PDF set that gives the forward limits.
        device: The PyTorch device on which it is trained.
    """

    card: Card
    datasets: tuple[DataSet, ...]
    pdf: PdfTable
    device: str = "cpu"

    @property
    def recipe(self) -> Recipe:
        """The card's recipe."""
        return self.card.recipe

    @cached_property
    def code_hashes(self) -> dict[str, str]:
        """The model's version, and the hashes of the user's files at the first access. Training checks them."""
        return compute_code_hashes(self.card)

    @cached_property
    def minus_t(self) -> np.ndarray:
        """Each point's |t|, in GeV^2."""
        return np.concatenate([dataset.minus_t for dataset in self.datasets])

    @property
    def max_minus_t(self) -> float:
        """The largest |t| of the data in GeV^2, but at least `MIN_T_RANGE_GEV2`."""
        return max(float(self.minus_t.max()), MIN_T_RANGE_GEV2)

    @cached_property
    def values(self) -> np.ndarray:
        """Each point's measured value."""
        return np.concatenate([dataset.value for dataset in self.datasets])

    @cached_property
    def form_factor(self) -> Observable:
        """The card's default form factor."""
        return list_form_factors(self.card)[0]

    @cached_property
    def a_g_mask(self) -> np.ndarray:
        """A mask of the points of A_g at 2 GeV, whose mean factor is the paper's normalisation."""
        observables = chain.from_iterable(dataset.point_observables for dataset in self.datasets)
        return np.array([observable == A_G for observable in observables])

    @cached_property
    def central_pdf(self) -> Pdf:
        """The forward limits of the PDF set's central member."""
        return self.create_pdf(self.pdf.central(self.card))

    @cached_property
    def momentum_fraction(self) -> float:
        """The central PDF's <x>_g."""
        return A_G.functional.compute_forward_limit(self.central_pdf, {}).item()

    @property
    def dataset_hashes(self) -> dict[str, str]:
        """The hash of each data set, by name."""
        return {dataset.name: dataset.hash for dataset in self.datasets}

    @property
    def has_stand_in(self) -> bool:
        """Whether any data set is a stand-in."""
        return any(dataset.is_stand_in for dataset in self.datasets)

    @property
    def label(self) -> str:
        """The inputs' names for display, with the PDF set's limitations and the origin of unmeasured data."""
        origins = dict.fromkeys(dataset.notes["origin"] for dataset in self.datasets if not dataset.is_measured)
        return ", ".join([self.card.name, self.pdf.label, *(f"{origin} data" for origin in origins)])

    @cached_property
    def prepared_datasets(self) -> list[DataSet]:
        """The data sets as they enter the recipe's chi^2."""
        return list(map(self.prepare_dataset, self.datasets))

    @cached_property
    def factors(self) -> list[Factor]:
        """The fitted factors of all `prepared_datasets`."""
        return list(chain.from_iterable(dataset.factors for dataset in self.prepared_datasets))

    def create_pdf(self, pdfs: np.ndarray) -> Pdf:
        """Return forward limits. The paper's recipe does not normalise them, but constrains F(0) by a penalty.

        Args:
            pdfs: x f(x), as (members, the card's columns, knots). One member needs no first axis.
        """
        return Pdf(self.card, self.pdf.x, pdfs, self.pdf.qcd, normalise=self.recipe.normalises_pdf)

    def prepare_dataset(self, dataset: DataSet) -> DataSet:
        """Return `dataset` as it enters the recipe's chi^2, which may ignore its systematics."""
        return dataset if self.recipe.fits_systematics else dataset.drop_systematics()

    def compute_sizes(self, dataset: DataSet) -> np.ndarray:
        """Return the central PDF's value at t = 0 for each point of a curve with a free factor, and 1 for the rest."""
        sizes = np.ones(len(dataset))
        free_series = [factor.series for factor in dataset.factors if factor.series]
        for series, size in compute_forward_limits(self.central_pdf, free_series).items():
            sizes[dataset.series[series]] = size.item()
        return sizes


def create_problems(
    card: Card, datasets: tuple[DataSet, ...], pdfs: Sequence[str] = (), device: str = "cpu"
) -> list[Problem]:
    """Return one problem for each PDF set.

    Args:
        card: The run card.
        datasets: The selected data sets.
        pdfs: The names that `pdf_sets.resolve` takes, by default those of `card`.
        device: The PyTorch device for training.

    Raises:
        DataError: If a PDF set is incompatible with `card` or with one of `datasets`.
    """
    problems = [Problem(card, datasets, pdf, device) for pdf in pdf_sets.resolve(pdfs or card.pdfs, card)]
    for problem in problems:
        for dataset in datasets:  # This also evolves to the data's scales, once for all workers.
            check_pdf_compatible(card, problem.pdf, dataset)
    return problems


def check_experiment_count(experiment_count: int, subject: str) -> None:
    """Raise a `DataError` if `subject`, a table or a selection, has more than `MAX_EXPERIMENTS` normalisations."""
    if experiment_count > MAX_EXPERIMENTS:
        raise DataError(
            f"{subject} has {experiment_count:,} experiments with a normalisation error, and a fit takes up to "
            f"{MAX_EXPERIMENTS}; for the smallest, add that error to the points' own errors and set `norm` to 0"
        )


def check_card_compatible(card: Card, dataset: DataSet) -> None:
    """Raise a `DataError` if `dataset` is of another hadron, has too many experiments, or needs what `card` lacks."""
    if dataset.hadron != card.hadron:
        raise DataError(
            f"'{dataset.name}' is of the {dataset.hadron}, and the {card.name} card fits the {card.hadron}. "
            "A table states its hadron as '# hadron: NAME'"
        )
    experiment_count = sum(bool(experiment.normalisation) for experiment in set(dataset.experiments))
    check_experiment_count(experiment_count, f"'{dataset.name}'")
    try:
        for observable in dataset.observables:
            observable.list_functions(card)
    except GpdmlError as error:
        raise DataError(f"'{dataset.name}': {error}") from None


def check_pdf_compatible(card: Card, pdf: PdfTable, dataset: DataSet) -> None:
    """Run `check_card_compatible`, and check each curve of H against its forward limit from `pdf`.

    Raises:
        DataError: If a forward limit is zero, or has the opposite sign to the data.
    """
    check_card_compatible(card, dataset)
    absolute_series = {series: _to_absolute(series) for series in dataset.series if series.observable.kind == "H"}
    central_pdf = Pdf(card, pdf.x, pdf.central(card), pdf.qcd)
    forward_limits = compute_forward_limits(central_pdf, absolute_series.values())
    for series, absolute in absolute_series.items():
        [forward_limit] = forward_limits[absolute]
        conflict = _find_forward_limit_conflict(dataset, series, forward_limit)
        if not conflict:
            continue
        message = f"'{dataset.name}': with the PDF set {pdf.name}, {absolute} at t = 0 is {conflict}"
        if isinstance(series.observable.functional, MellinMoment):
            message += (
                ". A moment of odd n is quark minus antiquark, and one of even n is their sum; "
                f"the {card.hadron}'s valence quarks are {' and '.join(card.valence)}, and `valence` is one of them"
            )
        raise DataError(message)


def _to_absolute(series: Series) -> Series:
    return series._replace(observable=series.observable.to_absolute())


def _find_forward_limit_conflict(dataset: DataSet, series: Series, forward_limit: float) -> str | None:
    """Return why `series` cannot be fitted with `forward_limit`, as it completes the words "at t = 0 is"."""
    is_moment = isinstance(series.observable.functional, MellinMoment)
    if forward_limit == 0 or (is_moment and abs(forward_limit) < ZERO_MOMENT_TOLERANCE):
        return "zero, so it cannot be fitted"
    points = dataset.series[series]
    lowest_t_point = points[dataset.minus_t[points].argmin()]
    expected_sign = np.sign(forward_limit) if series == _to_absolute(series) else 1
    signed_value = expected_sign * dataset.value[lowest_t_point]
    if signed_value < -IMPLAUSIBLE_SIGMAS * dataset.error[lowest_t_point] and not dataset.is_hypothetical:
        return f"{forward_limit:.3g}, but the table has the other sign"
    return None
