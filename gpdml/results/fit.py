"""A trained ensemble. It evaluates the results that `Model` defines, and gives each as a band."""

import copy
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from gpdml.config.card import GLUON
from gpdml.config.recipes import Recipe
from gpdml.data.dataset import DataSet, Series
from gpdml.data.problem import Problem, check_card_compatible, check_pdf_compatible
from gpdml.models.model import Model, compute_spin
from gpdml.models.prediction import Predictor
from gpdml.models.tabulated import RatioModel, create_tabulated_model, split_rows
from gpdml.physics import queries, transverse
from gpdml.physics.constants import INPUT_SCALE_GEV as MU
from gpdml.physics.functionals import LinearFunctional
from gpdml.physics.kinematics import Kinematics
from gpdml.physics.knots import KNOTS
from gpdml.physics.nucleon import NEUTRAL_FORM_FACTORS
from gpdml.physics.observables import Observable
from gpdml.physics.queries import validate_argument
from gpdml.results import caveats
from gpdml.results.band import Band, describe_band, get_band_class
from gpdml.results.goodness_of_fit import GoodnessOfFit
from gpdml.results.kinematic_range import KinematicRange
from gpdml.results.plan import FitPlan, Members
from gpdml.results.summary_metrics import SummaryMetric
from gpdml.support.errors import ArgumentError
from gpdml.support.rows import compute_spans

MAX_VALUES = 200_000_000  # members times points, in one call
ZERO_TOLERANCE = 1e-9  # of a form factor at t = 0


@dataclass(eq=False, repr=False)
class Fit:
    """A trained ensemble, as `gpdml.load` returns it.

    Its results take numbers or one-dimensional arrays, and return a `Band` whose first axis is the members. An argument
    outside its range, or a result that the card does not fit, raises an `ArgumentError`.

    Attributes:
        inputs: Its card, data sets and PDF table.
        recipe: The recipe that made it.
        members: The members' arrays, as they are saved.
        models: The members as models, in order, with one batch in each.
        band_class: The class of its bands.
        plan: From which its members can be trained again. A fit of format 1 or 2 has none.
        summary: What `gpdml fit --json` printed.
        networks: Returns the networks' weights, by `TRIAL/name`.
        code_version: The release and the source hash of the gpdml that made it.
        code: The model's version, and the hashes of the user's files.
        versions: The versions of gpdml, Python and the numerical libraries that made it.
        is_rescaled: Whether its gluon is multiplied by the factor to the data.
        directory: From where it was loaded.
    """

    inputs: Problem
    recipe: Recipe
    members: Members
    models: Sequence[RatioModel]
    band_class: type[Band]
    plan: FitPlan | None
    summary: dict[str, Any] = field(default_factory=dict)
    networks: Callable[[], Mapping[str, np.ndarray]] = dict
    code_version: str = ""
    code: Mapping[str, str] = field(default_factory=dict)
    versions: Mapping[str, str] = field(default_factory=dict)
    is_rescaled: bool = False
    directory: Path | None = None

    @classmethod
    def from_members(cls, plan: FitPlan, members: Members, **attributes: Any) -> Self:
        """Return the fit of the trained `members` of `plan`, with any further `attributes`."""
        problem = plan.problem
        batches = [members[batch] for batch in plan.batches]
        models = [
            create_tabulated_model(problem.create_pdf(batch.pdf), batch.parameters, batch.table) for batch in batches
        ]
        return cls(problem, problem.recipe, members, models, get_band_class(problem.recipe), plan, **attributes)

    def __len__(self) -> int:
        return len(self.members)

    def __repr__(self) -> str:
        return f"<Fit: {self.label}, {len(self)} members>"

    def _repr_html_(self) -> str:
        from gpdml.results.comparison import format_fit_html  # It imports pandas.

        return format_fit_html(self)

    @property
    def name(self) -> str:
        """The default name of its directory in results/."""
        return self.recipe.format_fit_name(self.inputs.card.name, self.inputs.pdf.name)

    @property
    def label(self) -> str:
        """Its card, PDF set and recipe, with any input that is a stand-in or rebuilt marked as such."""
        rescaled = f", gluon rescaled by {self.summary['normalisation']:.2f}" if self.is_rescaled else ""
        return f"{self.inputs.label}, {self.recipe} recipe{rescaled}"

    @cached_property
    def warnings(self) -> list[str]:
        """Those of the `caveats` that indicate a problem with the fit."""
        return caveats.list_warnings(self)

    @property
    def caveats(self) -> list[str]:
        """All that must be stated with the fit's numbers, as whole sentences."""
        return [*self.warnings, *caveats.list_assumptions(self)]

    @property
    def labelled_caveats(self) -> list[str]:
        """The `caveats`, each with the prefix "Warning:" or "Caveat:"."""
        return [f"{'Warning' if caveat in self.warnings else 'Caveat'}: {caveat}" for caveat in self.caveats]

    @property
    def has_gluon_factor(self) -> bool:
        """Whether it has a gluon, and data on A_g at 2 GeV to which `rescaled` can scale it."""
        return "gluon" in self.inputs.card.components and bool(np.isfinite(self.members.gluon_factor).all())

    @cached_property
    def kinematic_range(self) -> KinematicRange:
        """The range beyond which its results are marked as extrapolated."""
        return KinematicRange(self.inputs)

    @cached_property
    def goodness_of_fit(self) -> dict[str, GoodnessOfFit]:
        """How well it describes each of its own data sets, by name."""
        return {dataset.name: self.compare_with_data(dataset) for dataset in self.inputs.datasets}

    @property
    def members_chi2(self) -> np.ndarray:
        """Each member's chi^2 per point against the real data, not against its own pseudo-data."""
        totals = np.sum([goodness.members_chi2 for goodness in self.goodness_of_fit.values()], axis=0)
        return totals / len(self.inputs.values)

    def rescaled(self) -> Self:
        """Return the paper's view: each member's gluon times its factor to the data, against the momentum sum rule."""
        if not self.has_gluon_factor:
            raise ArgumentError(f"this {self.inputs.card.name} fit has no data on A_g at 2 GeV, and so no factor to it")
        if self.is_rescaled:
            return self
        models = list(map(copy.copy, self.models))
        for model, members in zip(models, compute_spans([len(model.pdf) for model in models]), strict=True):
            model.pdf = model.pdf.rescale(GLUON, self.members.gluon_factor[members])
        return replace(self, models=models, is_rescaled=True)

    @describe_band
    def pdf(self, x: ArrayLike, *, flavour: str | None = None, mu: float = MU, kind: str = "H") -> Band:
        """Return the forward limit, q(x) or x g(x). The paper's quark ansatz has only roughly that H(x, 0).

        Args:
            x: The momentum fractions, from 1e-9 to 1.
            flavour: The flavour, by default the only component or else `valence`.
            mu: The scale in GeV, from 1.3 to 100.
            kind: "H", or for the nucleon "E".

        Returns:
            A band of shape (members, x).
        """
        functional = queries.select_gpd(self.inputs.card, flavour, kind, mu)
        x = validate_argument("x", x)
        self._check_size(len(x))
        values = self._compute_forward_limit(functional, {"x": x})
        return self._create_band(values, self.kinematic_range.is_x_extrapolated(functional, x))

    @describe_band
    def gpd(
        self, x: ArrayLike, minus_t: ArrayLike, *, flavour: str | None = None, mu: float = MU, kind: str = "H"
    ) -> Band:
        """Return the GPD H(x, t) or E(x, t).

        Args:
            x: The momentum fractions, from 1e-9 to 1.
            minus_t: The values of |t| in GeV^2.
            flavour: The flavour, by default the only component or else `valence`.
            mu: The scale in GeV, from 1.3 to 100.
            kind: "H", or for the nucleon "E".

        Returns:
            A band of shape (members, x, t).
        """
        return self._evaluate_in_t(Model.__call__, x, minus_t, flavour, kind, mu)

    @describe_band
    def ratio(
        self, x: ArrayLike, minus_t: ArrayLike, *, flavour: str | None = None, mu: float = MU, kind: str = "H"
    ) -> Band:
        """Return the GPD over each member's own forward limit.

        Args:
            x: The momentum fractions, from 1e-9 to 1.
            minus_t: The values of |t| in GeV^2.
            flavour: The flavour, by default the only component or else `valence`.
            mu: The scale in GeV, from 1.3 to 100.
            kind: "H", or for the nucleon "E".

        Returns:
            A band of shape (members, x, t).
        """
        return self._evaluate_in_t(Model.ratio, x, minus_t, flavour, kind, mu)

    @describe_band
    def mean_square_b(self, x: ArrayLike, *, flavour: str | None = None, mu: float = MU, kind: str = "H") -> Band:
        """Return the mean squared impact parameter <b^2>(x).

        Args:
            x: The momentum fractions, from 1e-9 to 1.
            flavour: The flavour, by default the only component or else `valence`.
            mu: The scale in GeV, from 1.3 to 100.
            kind: "H", or for the nucleon "E".

        Returns:
            A band of shape (members, x), in fm^2.
        """
        functional = queries.select_gpd(self.inputs.card, flavour, kind, mu)
        is_extrapolated = self._compute_mask_in_t(functional, x, transverse.SLOPE_MINUS_T)[:, -1]
        return self._evaluate(lambda model: model.mean_square_b(x, flavour, kind, mu), is_extrapolated)

    @describe_band
    def density(
        self, x: ArrayLike, b_fm: ArrayLike, *, flavour: str | None = None, mu: float = MU, kind: str = "H"
    ) -> Band:
        """Return the transverse density rho(x, b), which integrates to `pdf(x)`.

        Args:
            x: The momentum fractions, from 1e-9 to 1.
            b_fm: The impact parameters in fm, from 0 to 100.
            flavour: The flavour, by default the only component or else `valence`.
            mu: The scale in GeV, from 1.3 to 100.
            kind: "H", or for the nucleon "E".

        Returns:
            A band of shape (members, x, b), per fm^2.
        """
        return self._evaluate_in_b(Model.density, x, b_fm, flavour, kind, mu)

    @describe_band
    def density_ratio(
        self, x: ArrayLike, b_fm: ArrayLike, *, flavour: str | None = None, mu: float = MU, kind: str = "H"
    ) -> Band:
        """Return rho(x, b) over each member's own forward limit, which integrates to 1.

        Args:
            x: The momentum fractions, from 1e-9 to 1.
            b_fm: The impact parameters in fm, from 0 to 100.
            flavour: The flavour, by default the only component or else `valence`.
            mu: The scale in GeV, from 1.3 to 100.
            kind: "H", or for the nucleon "E".

        Returns:
            A band of shape (members, x, b), per fm^2.
        """
        return self._evaluate_in_b(Model.density_ratio, x, b_fm, flavour, kind, mu)

    @describe_band
    def polarised_density(
        self, x: ArrayLike, b_x: ArrayLike, b_y: ArrayLike, *, flavour: str | None = None, mu: float = MU
    ) -> Band:
        """Return the transverse density in a proton that is polarised along b_x.

        Args:
            x: The momentum fractions, from 1e-9 to 1.
            b_x: The positions along the spin in fm, from -70 to 70.
            b_y: The positions across the spin in fm, from -70 to 70.
            flavour: The flavour, by default the only component or else `valence`.
            mu: The scale in GeV, from 1.3 to 100.

        Returns:
            A band of shape (members, x, b_x, b_y), per fm^2.
        """
        functional = queries.select_gpd(self.inputs.card, flavour, "H", mu)
        b_x = validate_argument("b_x", b_x)
        b_y = validate_argument("b_y", b_y)
        self._check_size(np.size(x) * len(b_x) * len(b_y))
        b_fm = np.hypot(b_x[:, None], b_y)
        is_extrapolated = self._compute_mask_in_b(functional, x, b_fm.ravel()).reshape(-1, *b_fm.shape)
        return self._evaluate(lambda model: model.polarised_density(x, b_x, b_y, flavour, mu), is_extrapolated)

    @describe_band
    def form_factor(
        self, minus_t: ArrayLike, *, flavour: str | None = None, mu: float = MU, kind: str | None = None
    ) -> Band:
        """Return a flavour's lowest moment, such as F(t), or A_g(t), which at t = 0 is the PDF's <x>_g.

        Args:
            minus_t: The values of |t| in GeV^2.
            flavour: The flavour. By default, that of the card's main form factor.
            mu: The scale in GeV, from 1.3 to 100.
            kind: "H" or "E" with a flavour, or one of the nucleon's form factors, such as "G_M^n".

        Returns:
            A band of shape (members, t).
        """
        if flavour == "total":
            raise ArgumentError("the flavour 'total' has no form factor of its own; A = A_q + A_g is its moment n = 2")
        return self.predict_curve(queries.select_form_factor(self.inputs.card, flavour, kind, mu), minus_t)

    @describe_band
    def moment(
        self, n: int, minus_t: ArrayLike, *, flavour: str | None = None, mu: float = MU, kind: str = "H"
    ) -> Band:
        """Return A_n0(t), or B_n0(t) of E: the integral of x^(n-1) H for quarks, and of x^(n-2) H_g for the gluon.

        Args:
            n: The order, from the flavour's lowest finite moment to 20.
            minus_t: The values of |t| in GeV^2.
            flavour: The flavour, by default the only component or else `valence`.
            mu: The scale in GeV, from 1.3 to 100.
            kind: "H", or for the nucleon "E".

        Returns:
            A band of shape (members, t).
        """
        functional = queries.select_moment(self.inputs.card, n, flavour, kind, mu)
        minus_t = validate_argument("minus_t", minus_t)
        if queries.has_unfitted_sea(self.inputs.card, functional) and not minus_t.any():
            return self._create_band(self._compute_forward_limit(functional, {}).repeat(len(minus_t), axis=1), False)
        self._check_size(len(minus_t))
        is_extrapolated = minus_t > self.kinematic_range.get_max_minus_t(functional)
        return self._evaluate(lambda model: model.moment(n, minus_t, flavour, kind, mu), is_extrapolated)

    @describe_band
    def radius_squared(self, *, flavour: str | None = None, mu: float = MU, kind: str | None = None) -> Band:
        """Return -6 d ln(form factor) / d|t| at t = 0. For the neutron's charge, it has no logarithm.

        Args:
            flavour: The flavour. By default, that of the card's main form factor.
            mu: The scale in GeV, from 1.3 to 100.
            kind: "H" or "E" with a flavour, or one of the nucleon's form factors, such as "G_M^n".

        Returns:
            A band of shape (members,), in fm^2.
        """
        form_factor = queries.select_form_factor(self.inputs.card, flavour, kind, mu)
        if form_factor.symbol not in NEUTRAL_FORM_FACTORS:
            sizes = np.abs(self.predict_curve(form_factor, 0).members)
            if not (sizes > ZERO_TOLERANCE).all():
                raise ArgumentError(f"{form_factor} is zero at t = 0, so it has no radius")
        is_extrapolated = not self.kinematic_range.get_max_minus_t(form_factor)
        return self._evaluate(lambda model: model.compute_radius_squared(form_factor), is_extrapolated)

    @describe_band
    def radius(self, *, flavour: str | None = None, mu: float = MU, kind: str | None = None) -> Band:
        """Return the root of `radius_squared`, with a minus sign where that is negative.

        Args:
            flavour: The flavour. By default, that of the card's main form factor.
            mu: The scale in GeV, from 1.3 to 100.
            kind: "H" or "E" with a flavour, or one of the nucleon's form factors, such as "G_M^n".

        Returns:
            A band of shape (members,), in fm.
        """
        squares = self.radius_squared(flavour=flavour, mu=mu, kind=kind)
        return self._create_band(transverse.compute_signed_root(squares.members), squares.extrapolated)

    @describe_band
    def spin(self, *, flavour: str | None = None, mu: float = MU) -> Band:
        """Return Ji's angular momentum J = (A_20(0) + B_20(0)) / 2 of the nucleon's quarks.

        Args:
            flavour: The flavour, by default `u_v+d_v`.
            mu: The scale in GeV, from 1.3 to 100.

        Returns:
            A band of shape (members,).
        """
        values = compute_spin(
            lambda moment: self._compute_forward_limit(moment, {})[:, 0], self.inputs.card, flavour, mu
        )
        return self._create_band(values, False)

    def get_prior_share_of_spin(self, flavour: str) -> float:
        """Return the share of the prior's variance of J that the fit has left, for the `flavour` u_v or d_v."""
        return min(1.0, (self.summary[f"spin_{flavour}_error"] / self.summary[f"spin_{flavour}_prior_error"]) ** 2)

    def evaluate_metric(self, metric: SummaryMetric) -> Band:
        """Return one of the card's summary metrics, as (members,)."""
        is_extrapolated = bool(metric.observable and not self.kinematic_range.get_max_minus_t(metric.observable))
        return self._evaluate(metric.evaluate, is_extrapolated)

    def predict_curve(self, observable: Observable, minus_t: ArrayLike) -> Band:
        """Return an `observable` that depends on t alone at `minus_t` in GeV^2, as (members, t)."""
        minus_t = validate_argument("minus_t", minus_t)
        self._check_size(len(minus_t))
        is_extrapolated = minus_t > self.kinematic_range.get_max_minus_t(observable)
        return self._evaluate(lambda model: model.predict_curve(observable, minus_t), is_extrapolated)

    def predict_series(self, series: Series, minus_t: np.ndarray) -> Band:
        """Return a curve of a data set at `minus_t` in GeV^2, as (members, t), with no fitted factor."""
        if not series.values:
            return self.predict_curve(series.observable, minus_t)
        coordinates = {name: np.array([value]) for name, value in series.coordinates.items()}
        [is_extrapolated] = self._compute_mask_in_t(series.observable.functional, coordinates["x"], minus_t)
        return self._evaluate(
            lambda model: model.predict(series.observable, minus_t, **coordinates)[:, 0], is_extrapolated
        )

    def predict_points(self, dataset: DataSet) -> Band:
        """Return the values at the points of `dataset`, as (members, points), with no fitted factor."""
        check_card_compatible(self.inputs.card, dataset)
        return self._evaluate(Predictor([dataset]), False)

    def has_dataset(self, dataset: DataSet) -> bool:
        """Return whether it was fitted to `dataset`."""
        return dataset.hash in self.inputs.dataset_hashes.values()

    def compare_with_data(self, dataset: DataSet) -> GoodnessOfFit:
        """Return how well it describes `dataset`, whether or not it was fitted to it."""
        if not self.has_dataset(dataset):
            check_pdf_compatible(self.inputs.card, self.inputs.pdf, dataset)
        dataset = self.inputs.prepare_dataset(dataset)
        shapes = self._evaluate_members(Predictor([dataset], as_shapes=True))
        shapes *= self.inputs.compute_sizes(dataset)
        return GoodnessOfFit(dataset, self._create_band(shapes, False))

    def _evaluate_in_t(
        self, method: Callable, x: ArrayLike, minus_t: ArrayLike, flavour: str | None, kind: str, mu: float
    ) -> Band:
        functional = queries.select_gpd(self.inputs.card, flavour, kind, mu)
        is_extrapolated = self._compute_mask_in_t(functional, x, minus_t)
        return self._evaluate(lambda model: method(model, x, minus_t, flavour, kind, mu), is_extrapolated)

    def _evaluate_in_b(
        self, method: Callable, x: ArrayLike, b_fm: ArrayLike, flavour: str | None, kind: str, mu: float
    ) -> Band:
        functional = queries.select_gpd(self.inputs.card, flavour, kind, mu)
        is_extrapolated = self._compute_mask_in_b(functional, x, b_fm)
        return self._evaluate(lambda model: method(model, x, b_fm, flavour, kind, mu), is_extrapolated)

    def _compute_mask_in_t(self, functional: LinearFunctional, x: ArrayLike, minus_t: ArrayLike) -> np.ndarray:
        """Return the mask (x, t) of the points beyond the range of the inputs."""
        is_outside_range = validate_argument("minus_t", minus_t) > self.kinematic_range.get_max_minus_t(functional)
        return self._compute_extrapolation_mask(functional, x, is_outside_range)

    def _compute_mask_in_b(self, functional: LinearFunctional, x: ArrayLike, b_fm: ArrayLike) -> np.ndarray:
        """Return the mask (x, b) of the points beyond the range of the inputs."""
        is_outside_range = validate_argument("b", b_fm) < self.kinematic_range.get_min_b_fm(functional)
        return self._compute_extrapolation_mask(functional, x, is_outside_range)

    def _compute_extrapolation_mask(
        self, functional: LinearFunctional, x: ArrayLike, column_mask: np.ndarray
    ) -> np.ndarray:
        x = validate_argument("x", x)
        node_count = len(x) if functional.mu == MU else max(len(x), len(KNOTS))
        self._check_size(node_count * len(column_mask))
        return self.kinematic_range.is_x_extrapolated(functional, x)[:, None] | column_mask

    def _compute_forward_limit(self, functional: LinearFunctional, coordinates: Kinematics) -> np.ndarray:
        """Return `functional` at t = 0, as (members, rows). A sea that is not fitted comes from the PDF set."""
        pdfs = [model.pdf for model in self.models]
        if self.plan and queries.has_unfitted_sea(self.inputs.card, functional):
            pdfs = self.plan.draw_complete_pdfs()
        all_rows = split_rows(coordinates)
        return np.block([[functional.compute_forward_limit(pdf, rows) for rows in all_rows] for pdf in pdfs])

    def _evaluate(self, function: Callable[[RatioModel], np.ndarray], is_extrapolated: ArrayLike) -> Band:
        return self._create_band(self._evaluate_members(function), is_extrapolated)

    @np.errstate(invalid="ignore", over="ignore", divide="ignore")
    def _evaluate_members(self, function: Callable[[RatioModel], np.ndarray]) -> np.ndarray:
        return np.concatenate(list(map(function, self.models)))

    def _create_band(self, members: np.ndarray, is_extrapolated: ArrayLike) -> Band:
        if not np.isfinite(members).all():
            non_finite_count = (~np.isfinite(members)).reshape(len(members), -1).any(1).sum()
            raise ArgumentError(
                f"the result is not finite for {non_finite_count} of {len(members)} members: at a requested point "
                "the forward limit is zero, as every PDF is at x = 1, or H diverges"
            )
        return self.band_class(members, np.broadcast_to(is_extrapolated, members.shape[1:]))

    def _check_size(self, point_count: int) -> None:
        if point_count * len(self) > MAX_VALUES:
            raise ArgumentError(
                f"{point_count:,} points for {len(self)} members exceed the limit of {MAX_VALUES:,} values; "
                "split the request"
            )
