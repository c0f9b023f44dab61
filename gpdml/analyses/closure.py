"""Closure tests: fit pseudo-data generated from a known GPD, and measure how often the bands contain it."""

import logging
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Self

import numpy as np
import pandas as pd

from gpdml.analyses.truths import FORMS, TrueGpd, Truth, draw_true_pdf, draw_truth, resolve_truth
from gpdml.data.dataset import DataSet
from gpdml.data.problem import check_pdf_compatible
from gpdml.data.selection import read_planned_dataset
from gpdml.fitting import ensemble
from gpdml.models.prediction import Predictor
from gpdml.physics.observables import Observable, create_form_factor, create_observable, list_form_factors
from gpdml.results.band import Band
from gpdml.results.fit import Fit
from gpdml.results.plan import FitPlan
from gpdml.results.summary_metrics import list_spin_metrics
from gpdml.support import parallel
from gpdml.support.errors import ArgumentError
from gpdml.support.hashing import create_rng

logger = logging.getLogger(__name__)

type Columns = dict[str, np.ndarray]

GPD_X = np.array([0.05, 0.1, 0.2, 0.35, 0.5, 0.65, 0.8])
GPD_MINUS_T = np.array([0.2, 0.5, 1.0, 2.0, 5.0])  # GeV^2
FORM_FACTOR_MINUS_T = np.array([0.05, 0.1, *GPD_MINUS_T])  # GeV^2
ALWAYS_TESTED_MINUS_T = 2.0  # GeV^2. The bands are tested up to this |t| even if the data end earlier.
DATA_RANGE_MARGIN = 1.05  # Beyond it, they are tested up to this multiple of the data's largest |t|.
POOLED_TRUTH_NAME = "pooled"


@dataclass(frozen=True)
class ClosureTest:
    """The inputs of a closure test.

    Attributes:
        plan: The plan of each fit, whose data values and seed are replaced.
        truths: The known GPDs.
        set_count: The number of pseudo-data sets for each truth.
        planned_datasets: Hypothetical data sets, which get pseudo-data in addition to the real ones.
    """

    plan: FitPlan
    truths: Sequence[Truth]
    set_count: int = 30
    planned_datasets: Sequence[DataSet] = ()

    @classmethod
    def from_names(
        cls, plan: FitPlan, truth_names: Sequence[str], set_count: int, planned_names: Sequence[str]
    ) -> Self:
        """Create a test from the names of its truths and planned data sets. Repeated names count once.

        Args:
            plan: The plan of each fit.
            truth_names: Keys of `FORMS` or `FILE.py:FUNCTION` references. If it is empty, all of `FORMS` are used.
            set_count: The number of pseudo-data sets for each truth.
            planned_names: The names or paths of the planned data sets.

        Raises:
            ArgumentError: A truth is unknown, or a planned data set has the name of a selected one.
        """
        problem = plan.problem
        planned_datasets = [read_planned_dataset(name, problem.card) for name in dict.fromkeys(planned_names)]
        for dataset in planned_datasets:  # This also evolves the PDF to their scales, once for all workers.
            check_pdf_compatible(problem.card, problem.pdf, dataset)
        for dataset in planned_datasets:
            if dataset.name in problem.dataset_hashes:
                raise ArgumentError(f"the data set '{dataset.name}' is both planned and selected for the fit")
        truths = [resolve_truth(name, problem) for name in dict.fromkeys(truth_names or FORMS)]
        return cls(plan, truths, set_count, planned_datasets)

    @property
    def label(self) -> str:
        """The description of the inputs, including the planned data sets."""
        return self.plan.problem.label + "".join(f", with {dataset.label}" for dataset in self.planned_datasets)

    def run(self, jobs: int | None = None, on_started: Callable[[], object] = lambda: None) -> pd.DataFrame:
        """Fit every pseudo-data set, and compare the bands with the truth.

        Args:
            jobs: The number of worker processes, or None for one per core.
            on_started: A function that this process calls once the workers have started.

        Returns:
            One row for each truth, pseudo-data set and compared point.
        """
        ensemble.check_plans([self.plan])
        tasks = []
        for truth in self.truths:
            tasks += [partial(self._run_set, truth, set_index) for set_index in range(self.set_count)]
        member_count = len(tasks) * self.plan.member_count
        frames = parallel.run_tasks(tasks, jobs, total=member_count, unit="member", on_started=on_started)
        failure_count = sum(frame["members_failed"].iloc[0] for frame in frames)
        if failure_count:
            logger.warning(f"Note: {failure_count} of {member_count} members fail a check, and are kept.")
        return pd.concat(frames, ignore_index=True)

    def generate_pseudo_data(self, true_gpd: TrueGpd, rng: np.random.Generator) -> tuple[DataSet, ...]:
        """Return the real and then the planned data sets, with the values of `true_gpd` plus noise from `rng`.

        A planned data set's relative errors apply to its values with the central PDF, because a drawn PDF may vanish
        at some x.
        """
        problem = self.plan.problem
        central_gpd = TrueGpd(draw_true_pdf(problem), true_gpd.truth)
        pseudo_datasets = []
        for dataset in (*problem.datasets, *self.planned_datasets):
            predictor = Predictor([dataset])
            [values] = predictor(true_gpd)
            is_planned = dataset in self.planned_datasets
            if is_planned:
                dataset = dataset.assign_values(predictor(central_gpd)[0])
            for factor in dataset.factors:
                if factor.series is None:
                    values[factor.points] *= 1 + factor.width * rng.standard_normal()
                elif not is_planned:  # A series with a free factor keeps its magnitude, and so its relative errors.
                    values[factor.points] *= dataset.value[factor.points].sum() / values[factor.points].sum()
            pseudo_datasets.append(replace(dataset, value=values + dataset.draw_noise(1, rng)[0]))
        return tuple(pseudo_datasets)

    def _run_set(self, truth: Truth, set_index: int) -> pd.DataFrame:
        """Generate and fit one pseudo-data set, and return one row for each compared point."""
        rng = create_rng("closure", self.plan.seed, truth.name, set_index)
        true_gpd = draw_truth(self.plan.problem, truth, rng)
        problem = replace(self.plan.problem, datasets=self.generate_pseudo_data(true_gpd, rng))
        fit = ensemble.train_ensemble(replace(self.plan, problem=problem, seed=int(rng.integers(2**62))))
        chi2_columns = {
            f"chi2_{dataset.name}": fit.goodness_of_fit[dataset.name].chi2 / len(dataset)
            for dataset in self.planned_datasets
        }
        comparisons = [
            *_compare_form_factors(fit, true_gpd),
            *_compare_spins(fit, true_gpd),
            *_compare_gpds(fit, true_gpd),
        ]
        columns = {}
        for name in comparisons[0]:
            columns[name] = np.concatenate([comparison[name] for comparison in comparisons])
        failure_count = (fit.members.failure != "").sum()
        points = pd.DataFrame(columns)
        return points.assign(truth=truth.name, set=set_index, members_failed=failure_count, **chi2_columns)


def compute_coverage(points: pd.DataFrame) -> pd.DataFrame:
    """Aggregate the results of a closure test.

    Args:
        points: The result of `ClosureTest.run`.

    Returns:
        One row for each truth, quantity and flavour. Several truths are also pooled, as `POOLED_TRUTH_NAME`. The
        columns are the mean pull (`bias`) and the rms pull, both in units of the quoted error, the fractions of points
        inside the 68% and 95% bands, and the mean width of the 68% band.
    """
    if points["truth"].nunique() > 1:
        points = pd.concat([points, points.assign(truth=POOLED_TRUTH_NAME)])
    coverage = points.groupby(["truth", "quantity", "flavour"], sort=False).agg(
        bias=("pull", "mean"),
        pull_rms=("pull", lambda pulls: np.sqrt(np.mean(pulls**2))),
        coverage_68=("in_68", "mean"),
        coverage_95=("in_95", "mean"),
        width_68=("width_68", "mean"),
    )
    return coverage.reset_index()


def _select_tested_minus_t(fit: Fit, observable: Observable, minus_t: np.ndarray) -> np.ndarray:
    max_minus_t = max(DATA_RANGE_MARGIN * fit.kinematic_range.get_max_minus_t(observable), ALWAYS_TESTED_MINUS_T)
    return minus_t[minus_t <= max_minus_t]


def _compare_form_factors(fit: Fit, true_gpd: TrueGpd) -> Iterator[Columns]:
    """Compare the radius and the dependence on t of the main form factors, and of each valence flavour's."""
    card = fit.inputs.card
    valence_form_factors = [create_form_factor(name) for name in card.components if name.endswith("_v")]
    for observable in [*list_form_factors(card), *valence_form_factors]:
        name = observable.flavour if observable.kind == "H" else observable.kind
        radius = fit.radius(flavour=observable.flavour, kind=observable.kind)
        yield _compare_band("radius", name, radius, true_gpd.compute_radius(observable)[0])
        relative_observable = observable.to_relative()  # The PDF fixes its value at t = 0.
        minus_t = _select_tested_minus_t(fit, observable, FORM_FACTOR_MINUS_T)
        band = fit.predict_curve(relative_observable, minus_t)
        true_values = true_gpd.predict_curve(relative_observable, minus_t)[0]
        yield _compare_band("form factor", name, band, true_values, minus_t=minus_t)


def _compare_spins(fit: Fit, true_gpd: TrueGpd) -> Iterator[Columns]:
    for metric in list_spin_metrics(fit.inputs.card):
        flavour = metric.stem.removeprefix("spin_")
        yield _compare_band("J", flavour, fit.evaluate_metric(metric), metric.evaluate(true_gpd)[0])


def _compare_gpds(fit: Fit, true_gpd: TrueGpd) -> Iterator[Columns]:
    for flavour in fit.inputs.card.components:
        gpd = create_observable(flavour, None)
        minus_t = _select_tested_minus_t(fit, gpd, GPD_MINUS_T)
        for quantity, compute_band, observable in (("H/PDF", fit.ratio, gpd.to_relative()), ("H", fit.gpd, gpd)):
            band = compute_band(GPD_X, minus_t, flavour=flavour)
            true_values = true_gpd.predict(observable, minus_t, x=GPD_X)[0]
            yield _compare_band(quantity, flavour, band, true_values, GPD_X[:, None], minus_t)


def _compare_band(
    quantity: str, flavour: str, band: Band, true_values: np.ndarray, x: object = np.nan, minus_t: object = np.nan
) -> Columns:
    """Return flat columns with one row for each of `true_values`, to whose shape `x` and `minus_t` are broadcast."""
    lower_95, upper_95 = band.interval(95)
    error = np.where(band.error > 0, band.error, np.nan)  # It is zero where most members' PDFs vanish.
    columns = {
        "quantity": quantity,
        "flavour": flavour,
        "x": x,
        "minus_t": minus_t,
        "true": true_values,
        "central": band.central,
        "width_68": band.upper - band.lower,
        "pull": (band.central - true_values) / error,
        "in_68": (band.lower <= true_values) & (true_values <= band.upper),
        "in_95": (lower_95 <= true_values) & (true_values <= upper_95),
    }
    return {name: np.broadcast_to(np.asarray(values), true_values.shape).ravel() for name, values in columns.items()}
