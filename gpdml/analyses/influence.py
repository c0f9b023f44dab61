"""The influence on a fit's bands of each source of error, each data set, and a planned measurement.

Each analysis retrains the same members with one input changed.
"""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from gpdml.config import code
from gpdml.config.card import Card
from gpdml.config.loading import load_card
from gpdml.config.objects import is_object_reference
from gpdml.config.workspace import MANIFEST_NAME
from gpdml.data import selection
from gpdml.data.dataset import DataSet
from gpdml.data.problem import check_pdf_compatible
from gpdml.fitting import ensemble
from gpdml.physics.functionals import GpdValue
from gpdml.physics.observables import list_form_factors
from gpdml.results.caveats import is_penalty_noise_missing, list_member_errors
from gpdml.results.fit import Fit
from gpdml.results.plan import UNCERTAINTY_SOURCES, FitPlan
from gpdml.results.summary_metrics import list_radius_metrics, list_spin_metrics
from gpdml.results.tabulation import get_plot_grid
from gpdml.support.errors import ArgumentError, FitError, UserCodeError

BUDGET_MEMBER_COUNT = 50
BUDGET_X = np.arange(1, 17) / 20
BUDGET_MINUS_T = 1.0  # GeV^2
IMPACT_MINUS_T = 1  # GeV^2, at which the errors of H / PDF are compared
PDF_SYMBOLS = {"valence": "q_v", "gluon": "xg"}


@dataclass(frozen=True)
class LeaveOneOutResult:
    """The radius of a fit without one data set. The field names are JSON keys and CSV columns.

    Attributes:
        dataset: The label of the omitted data set, or "nothing" for the full fit.
        points: The number of remaining data points.
        radius_fm: The central value of the radius.
        error_fm: Half the width of its 68% band.
        shift: The difference from the full fit's radius, in units of the full fit's error.
    """

    dataset: str
    points: int
    radius_fm: float
    error_fm: float
    shift: float


@dataclass(frozen=True)
class Impact:
    """The effect of a planned measurement on a fit.

    Attributes:
        before: The original fit.
        after: The fit that includes the planned points.
        label: The description of the inputs of `after`.
    """

    before: Fit
    after: Fit
    label: str

    @classmethod
    def compute(cls, fit: Fit, planned_dataset: DataSet, jobs: int | None = None) -> Self:
        """Retrain a fit as if the planned points had been measured on its central curve.

        Args:
            fit: A fit with the tuned recipe.
            planned_dataset: The kinematics and errors of the planned points.
            jobs: The number of worker processes, or None for one per core.

        Raises:
            ArgumentError: `fit` cannot be retrained, or already has a data set of that name.
            FitError: Too many of the retrained members fail a check.
        """
        inputs = fit.inputs
        check_pdf_compatible(inputs.card, inputs.pdf, planned_dataset)
        pseudo_dataset = planned_dataset.assign_values(fit.predict_points(planned_dataset).central)
        if planned_dataset.name in inputs.dataset_hashes:
            raise ArgumentError(f"the fit already has a data set called '{planned_dataset.name}'")
        datasets = selection.validate_selection(inputs.card, [*inputs.datasets, pseudo_dataset])
        return cls(fit, _retrain_fit(fit, datasets, jobs), f"{inputs.label}, with {planned_dataset.label}")

    def compare_errors(self) -> list[dict[str, object]]:
        """Return one row for each main quantity, with its error before and after, and the ratio of after to before."""
        errors_before = _compute_errors(self.before)
        errors_after = _compute_errors(self.after)
        rows: list[dict[str, object]] = []
        for quantity, before in errors_before.items():
            after = errors_after[quantity]
            rows.append({"quantity": quantity, "error_before": before, "error_after": after, "ratio": after / before})
        return rows


def compute_error_budget(fit: Fit) -> dict[str, dict[str, np.ndarray]]:
    """Retrain a fit with one source of error at a time.

    Args:
        fit: A fit with the tuned recipe.

    Returns:
        Half the width of the 68% band on H over the central PDF, at `BUDGET_X` and `BUDGET_MINUS_T`, by component and
        then by source. The sources are "all", which is `fit` itself, and `UNCERTAINTY_SOURCES`.
    """
    plan = _create_retraining_plan(fit, fit.inputs.datasets)
    fits_by_source = {"all": Fit.from_members(plan, fit.members)}
    for source in UNCERTAINTY_SOURCES:
        source_plan = replace(plan, ensemble_size=BUDGET_MEMBER_COUNT, varied_sources=[source])
        fits_by_source[source] = ensemble.train_ensemble(source_plan)
    budget: dict[str, dict[str, np.ndarray]] = {}
    for flavour in plan.problem.card.components:
        [pdf] = GpdValue(flavour=flavour).compute_forward_limit(fit.inputs.central_pdf, {"x": BUDGET_X})
        budget[flavour] = {}
        for source, source_fit in fits_by_source.items():
            band = source_fit.gpd(BUDGET_X, BUDGET_MINUS_T, flavour=flavour)
            budget[flavour][source] = np.ptp(band.smooth_levels[..., 0], axis=0) / 2 / pdf
    return budget


def run_leave_one_out(fit: Fit, jobs: int | None = None) -> list[LeaveOneOutResult]:
    """Retrain a fit without each of its data sets.

    Args:
        fit: A fit with the tuned recipe.
        jobs: The number of worker processes, or None for one per core.

    Returns:
        The radius of `fit` itself, and then the radius without each data set.

    Raises:
        ArgumentError: `fit` cannot be retrained, or has only one data set.
        FitError: Too many of the retrained members fail a check.
    """
    datasets = fit.inputs.datasets
    full_radius = fit.radius()
    if len(datasets) < 2:
        raise ArgumentError("this fit has only one data set, so none can be left out")
    point_count = len(fit.inputs.values)
    results = [LeaveOneOutResult("nothing", point_count, float(full_radius.central), float(full_radius.error), 0.0)]
    for omitted in datasets:
        reduced_fit = _retrain_fit(fit, tuple(dataset for dataset in datasets if dataset is not omitted), jobs)
        radius = reduced_fit.radius()
        point_count = len(reduced_fit.inputs.values)
        shift = float((radius.central - full_radius.central) / full_radius.error)
        results.append(LeaveOneOutResult(omitted.label, point_count, float(radius.central), float(radius.error), shift))
    return results


def _create_retraining_plan(fit: Fit, datasets: tuple[DataSet, ...]) -> FitPlan:
    """Check that `fit` can be retrained, and return its plan with `datasets` as the data."""
    if fit.plan is None or is_penalty_noise_missing(fit):
        raise ArgumentError(
            "this fit was saved by an earlier gpdml release and cannot be retrained; recreate it with `gpdml fit`"
        )
    if not fit.recipe.samples_posterior:
        raise ArgumentError(
            "the paper's recipe has no ensemble, so its band excludes the errors of the data; use a tuned fit"
        )
    _check_code_trusted(fit.inputs.card)
    problem = replace(fit.plan.problem, datasets=datasets)  # The copy hashes the user's code files again.
    changed_files = code.list_changed_files(problem.code_hashes, fit.code)
    if changed_files:
        raise UserCodeError(f"the code of {changed_files[0]} has changed since this fit; recreate it with `gpdml fit`")
    return replace(fit.plan, problem=problem)


def _check_code_trusted(saved_card: Card) -> None:
    """Reject a module, or a file inside a saved fit, unless the workspace's own card also references it.

    A saved fit may come from someone else, so a reference in its card is no permission to run code.
    """
    for reference in filter(code.is_user_defined, saved_card.code_references):
        if is_object_reference(reference):
            continue  # No saved fit holds the code of an object.
        path = code.find_source_file(reference).resolve()
        is_module = ".py:" not in reference
        is_external = is_module or any((directory / MANIFEST_NAME).exists() for directory in path.parents)
        if is_external and reference not in load_card(saved_card.name).code_references:
            raise UserCodeError(
                f"this fit needs {reference}, which is run only if your {saved_card.name} card names it"
            )


def _retrain_fit(fit: Fit, datasets: tuple[DataSet, ...], jobs: int | None) -> Fit:
    retrained_fit = ensemble.train_ensemble(_create_retraining_plan(fit, datasets), jobs)
    member_errors = list_member_errors(retrained_fit)
    if member_errors and not list_member_errors(fit):  # A fit that was saved with --force already has this caveat.
        raise FitError(
            f"the fit to {', '.join(retrained_fit.inputs.dataset_hashes)} gives no result: {member_errors[0]}"
        )
    return retrained_fit


def _compute_errors(fit: Fit) -> dict[str, float]:
    """Return half the width of the 68% band on the radii, the form factors, J and H / PDF, by quantity."""
    errors = _compute_form_factor_errors(fit)
    for metric in list_spin_metrics(fit.inputs.card):
        errors[metric.title] = float(fit.evaluate_metric(metric).error)
    return errors | _compute_ratio_errors(fit)


def _compute_form_factor_errors(fit: Fit) -> dict[str, float]:
    card = fit.inputs.card
    errors = {}
    for observable, radius_metric in zip(list_form_factors(card), list_radius_metrics(card), strict=True):
        needs_flavour = observable != fit.inputs.form_factor and observable.kind == "H"
        suffix = f" of {observable.flavour}" if needs_flavour else ""
        title = f"radius{suffix}" if observable.kind == "H" else radius_metric.title
        errors[f"{title} ({radius_metric.unit})"] = float(fit.evaluate_metric(radius_metric).error)
        minus_t_grid = get_plot_grid(observable.flavour).minus_t
        band = fit.predict_curve(observable.to_relative(), minus_t_grid)
        denominator = "" if observable.functional.is_conserved else f"/{observable.symbol}(0)"
        for minus_t, error in zip(minus_t_grid, band.error.tolist(), strict=True):
            errors[f"{observable.symbol}({minus_t:g}){denominator}{suffix}"] = error
    return errors


def _compute_ratio_errors(fit: Fit) -> dict[str, float]:
    errors = {}
    for flavour in fit.inputs.card.components:
        x_grid = get_plot_grid(flavour).x
        band = fit.ratio(x_grid, IMPACT_MINUS_T, flavour=flavour)
        for x, error in zip(x_grid, band.error[:, 0].tolist(), strict=True):
            errors[f"H({x:g}, {IMPACT_MINUS_T:g})/{PDF_SYMBOLS.get(flavour, flavour)}"] = error
    return errors
