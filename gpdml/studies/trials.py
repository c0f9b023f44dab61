"""A study's trials: cross-validation of several points of the search space in one batch."""

import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import Literal

import numpy as np

from gpdml.config.card import Card
from gpdml.config.search import Hyperparameters
from gpdml.data.dataset import DataSet
from gpdml.data.problem import Problem
from gpdml.fitting.refinement import RefinedMembers, refine_runs
from gpdml.fitting.trainer import TrainingRun, train_groups
from gpdml.models.model import Model
from gpdml.models.tabulated import RatioModel, create_tabulated_model
from gpdml.physics.observables import create_observable
from gpdml.results.plan import DIVERGED_MESSAGE
from gpdml.results.summary_metrics import SummaryMetric, list_summary_metrics
from gpdml.studies.folds import compute_cv_chi2, compute_trial_metrics, create_cross_validation_group
from gpdml.studies.summary import SCORE_NAME
from gpdml.support.arrays import Array
from gpdml.support.hashing import create_rng

# A trial's H / PDF is recorded at PROFILE_X and PROBE_MINUS_T, to show how much it depends on the hyperparameters.
PROFILE_X = np.array([0.01, 0.025, *(np.arange(1, 20) / 20)])
PROBE_X = (0.1, 0.5, 0.8)  # the values of PROFILE_X at which the ratio is also logged as a metric
PROBE_MINUS_T = 1.0  # GeV²
State = Literal["complete", "pruned", "rejected"]


@dataclass(frozen=True, eq=False)
class TrialResult:
    """The result of a trial. Only a complete trial has a model, and only the tuned recipe gives errors.

    Attributes:
        number: Its number in the study.
        hyperparameters: Its hyperparameters, or None if it was rejected before training.
        state: "complete", "pruned" or "rejected".
        reason: Why it was pruned or rejected, or None.
        curves: The metrics by step and by name. The last step has the final values.
        times: The start and the end of its training, as Unix timestamps in seconds.
        mark: A description of where its GPD is unphysical, or None.
        model: The member that was trained on all points.
        arrays: That member's network weights, scalars and PDF, each with a leading axis of length 1.
        profiles: H / PDF at `PROFILE_X`, by component.
        profile_errors: The errors of `profiles`.
    """

    number: int
    hyperparameters: Hyperparameters | None
    state: State
    reason: str | None
    curves: dict[int, dict[str, float]]
    times: tuple[float, float]
    mark: str | None = None
    model: RatioModel | None = None
    arrays: Mapping[str, np.ndarray] = field(default_factory=dict)
    profiles: Mapping[str, np.ndarray] = field(default_factory=dict)
    profile_errors: Mapping[str, np.ndarray] = field(default_factory=dict)

    @property
    def values(self) -> dict[str, float]:
        """The metrics at the last step, by name."""
        return self.curves[max(self.curves)]


def reject_trial(number: int, reason: str) -> TrialResult:
    """Return the result of trial `number`, which was rejected before training and so has the score NaN."""
    timestamp = time.time()
    return TrialResult(number, None, "rejected", reason, {0: {SCORE_NAME: np.nan}}, (timestamp, timestamp))


def add_stand_in_noise(problem: Problem) -> Problem:
    """Return `problem` with seeded noise on its stand-ins, on which every trial would otherwise score 0."""
    datasets = tuple(_add_noise(dataset) if dataset.is_stand_in else dataset for dataset in problem.datasets)
    return replace(problem, datasets=datasets)


def _add_noise(dataset: DataSet) -> DataSet:
    [noise] = dataset.draw_noise(1, create_rng("stand-in", dataset.name))
    return replace(dataset, value=dataset.value + noise)


def list_study_metrics(card: Card) -> list[SummaryMetric]:
    """Return the metrics that a study summarises: the card's summary metrics, and each H / PDF at `PROBE_X`."""
    probe_metrics = [_create_probe_metric(card, component, x) for component in card.components for x in PROBE_X]
    return [*list_summary_metrics(card), *probe_metrics]


def _create_probe_metric(card: Card, component: str, x: float) -> SummaryMetric:
    def evaluate_probe(model: Model) -> Array:
        profiles = _create_profile_metric(component).evaluate(model)
        return profiles[:, PROFILE_X.tolist().index(x)]

    stem = "ratio"
    title = f"H({x:g}, {PROBE_MINUS_T:g})/PDF"
    if len(card.components) > 1:
        stem += f"_{component}"
        title += f" of {component}"
    return SummaryMetric(f"{stem}_x{x:g}", title, "", evaluate_probe)


def _create_profile_metric(component: str) -> SummaryMetric:
    ratio = create_observable(component, None, relative=True)

    def evaluate_profile(model: Model) -> Array:
        return model.predict(ratio, np.array([PROBE_MINUS_T]), x=PROFILE_X)[..., 0]

    return SummaryMetric(component, "", "", evaluate_profile)


def run_trials(
    problem: Problem,
    masks: np.ndarray,
    points: Mapping[int, Hyperparameters],
    seed_key: object,
    should_prune: Callable[[int, int, float], bool] = lambda number, step, score: False,
) -> list[TrialResult]:
    """Train and refine a batch of trials.

    Args:
        problem: The problem to fit.
        masks: The held-out points, of shape (folds, points).
        points: The hyperparameters of each trial, by number.
        seed_key: The key that, with a trial's number, determines the seeds of its members.
        should_prune: Called at each logged step with a trial's number, the step and the score. The trial is pruned if
            it returns True before the last step.

    Returns:
        The result of each trial.
    """
    numbers_by_group = {
        create_cross_validation_group(problem, masks, point, seed_key, number): number
        for number, point in points.items()
    }
    start_time = time.time()
    end_times = {}
    early_stops: dict[TrainingRun, tuple[State, str | None]] = {}

    def should_stop(run: TrainingRun) -> bool:
        step = max(run.curves)
        end_times[run] = time.time()
        score = compute_cv_chi2(run.curves[step], masks)
        if not np.isfinite(score):
            early_stops[run] = ("rejected", _describe_divergence(run, step))
        elif should_prune(numbers_by_group[run.group], step, score) and step < run.steps:
            early_stops[run] = ("pruned", f"at step {step}, it scored worse than other trials did there")
        return run in early_stops

    runs = train_groups(problem, list(numbers_by_group), should_stop)
    refinements = _refine_trials(problem, [run for run in runs if run not in early_stops])
    results = []
    for run in runs:
        curves = {step: compute_trial_metrics(metrics, masks) for step, metrics in run.curves.items()}
        state, reason = early_stops.get(run, ("complete", None))
        times = (start_time, end_times[run])
        result = TrialResult(numbers_by_group[run.group], run.group.hyperparameters, state, reason, curves, times)
        if run in refinements:
            result = _add_refinement(result, problem, masks, run, refinements[run])
        results.append(result)
    return results


def _describe_divergence(run: TrainingRun, step: int) -> str:
    penalties = dict.fromkeys(filter(None, run.divergence_causes.values()))
    causes = "".join(f"; the penalty {reference} gave NaN or infinite values or gradients" for reference in penalties)
    return f"{DIVERGED_MESSAGE} at step {step}{causes}"


def _refine_trials(problem: Problem, runs: list[TrainingRun]) -> dict[TrainingRun, RefinedMembers]:
    if not runs:
        return {}
    metrics = [*list_study_metrics(problem.card), *map(_create_profile_metric, problem.card.components)]
    return dict(zip(runs, refine_runs(problem, runs, metrics, with_errors=True), strict=True))


def _add_refinement(
    result: TrialResult, problem: Problem, masks: np.ndarray, run: TrainingRun, refined: RefinedMembers
) -> TrialResult:
    """Return `result` with its final metrics and its model, or as rejected if any member failed a check."""
    last_step = run.steps + 1 if problem.recipe.converges else run.steps  # The solver counts as one more step.
    scalar_metrics = {name: values for name, values in refined.metrics.items() if values.ndim == 1}
    result.curves[last_step] = result.curves.get(last_step, {}) | compute_trial_metrics(scalar_metrics, masks)
    for index, failure in enumerate(refined.failures):
        if failure:  # The metrics are those of the member on all points, which need not be the one that failed.
            member_label = "the member on all points" if index == len(masks) else f"the member of fold {index + 1}"
            return replace(result, state="rejected", reason=f"{failure} ({member_label})")
    member_arrays = {"parameters": refined.scalars, "pdf": run.group.member_inputs.pdf, **refined.weights}
    arrays = {name: values[-1:] for name, values in member_arrays.items()}
    model = create_tabulated_model(problem.central_pdf, arrays["parameters"], refined.table[-1:])
    profiles = {name: refined.metrics[name][-1] for name in problem.card.components}
    errors = {name: refined.metrics[f"{name}_error"][-1] for name in profiles if f"{name}_error" in refined.metrics}
    return replace(
        result, mark=model.describe_unphysical(), model=model, arrays=arrays, profiles=profiles, profile_errors=errors
    )
