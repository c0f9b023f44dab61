"""Tracked fits and closure tests. Each is saved before it is logged, so a logging failure is only a warning."""

import logging
import re
import time
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from gpdml.config.workspace import MANIFEST_NAME
from gpdml.fitting import workflow
from gpdml.results.fit import Fit
from gpdml.results.plan import FitPlan
from gpdml.results.summary import compute_loss_curves
from gpdml.support import outputs
from gpdml.support.errors import GpdmlError
from gpdml.tracking import pages

if TYPE_CHECKING:
    import pandas as pd

    from gpdml.analyses.closure import ClosureTest

logger = logging.getLogger(__name__)


def train_and_log_fits(
    plans: Mapping[Path, FitPlan], jobs: int | None, uri: str | None, *, force: bool = False, metrics: bool = False
) -> dict[Path, Fit]:
    """Train, save and log the fit of each plan.

    Args:
        plans: The plans by output directory. They must all have the same card.
        jobs: The number of worker processes, or None for one per core.
        uri: The tracking URI, or None for the workspace's own store.
        force: Whether to save a fit that fails its checks.
        metrics: Whether to also write each fit's metrics file for DVC.

    Returns:
        The fits by output directory.
    """
    if metrics:
        for plan in plans.values():
            workflow.check_metrics_unmodified(plan)
    first_plan = next(iter(plans.values()))
    result_logger = ResultLogger(first_plan.problem.card.name, uri)
    fits = workflow.train_and_save_fits(plans, jobs, force=force, on_started=result_logger.connect)
    for output_directory, fit in fits.items():
        if metrics:
            workflow.write_metrics(fit)
        curves = compute_loss_curves(fit)
        last_step = max(curves)
        curves[last_step] |= {name: value for name, value in fit.summary.items() if isinstance(value, int | float)}
        artifact_paths = [output_directory / MANIFEST_NAME, output_directory / "members.csv"]
        result_logger.log_result("fit", plans[output_directory], curves, artifact_paths, fit)
    return fits


def run_and_log_closure(
    closure: ClosureTest, output_directory: Path, jobs: int | None, uri: str | None
) -> pd.DataFrame:
    """Run, save and log a closure test.

    Args:
        closure: The test.
        output_directory: The directory for its tables and its figure.
        jobs: The number of worker processes, or None for one per core.
        uri: The tracking URI, or None for the workspace's own store.

    Returns:
        The table of `compute_coverage`.
    """
    from gpdml.analyses.closure import compute_coverage  # A fit needs neither pandas nor Matplotlib.
    from gpdml.report import analysis_outputs

    outputs.check_directory_unmodified(output_directory, analysis_outputs.CLOSURE_DESCRIPTION)
    card = closure.plan.problem.card
    result_logger = ResultLogger(card.name, uri)
    points = closure.run(jobs, on_started=result_logger.connect)
    coverage = compute_coverage(points)
    artifact_paths = analysis_outputs.write_closure(output_directory, points, coverage, closure.label)
    result_logger.log_result(
        "closure",
        closure.plan,
        {0: _flatten_coverage(coverage, has_several_components=len(card.components) > 1)},
        artifact_paths,
        sets=closure.set_count,
        truths=[truth.name for truth in closure.truths],
        planned=[dataset.name for dataset in closure.planned_datasets],
    )
    return coverage


def _flatten_coverage(coverage: pd.DataFrame, *, has_several_components: bool) -> dict[str, float]:
    """Return each number of the `coverage` table under a valid MLflow metric name."""
    statistics = coverage.set_index(["truth", "quantity", "flavour"])
    if not has_several_components:
        statistics = statistics.droplevel("flavour")
    return {re.sub(r"[^\w-]+", "_", " ".join(key)): float(value) for key, value in statistics.stack().items()}


class ResultLogger:
    """A logger of fits and closure tests, whose runs have the time of its construction as their start time.

    Args:
        card_name: The name of the card, and of its experiment.
        uri: The tracking URI, or None for the workspace's own store.
    """

    def __init__(self, card_name: str, uri: str | None) -> None:
        self._card_name = card_name
        self._uri = uri
        self._start_time = time.time()

    def connect(self) -> None:
        """Import MLflow and open its store. That takes seconds, so it is done while the workers train."""
        from gpdml.tracking.tracker import Tracker

        self._tracker = Tracker(self._card_name, self._uri)
        self._experiment_id = self._tracker.experiment_id

    def log_result(
        self,
        run_kind: str,
        plan: FitPlan,
        curves: Mapping[int, Mapping[str, float]],
        artifact_paths: Iterable[Path],
        fit: Fit | None = None,
        **params: Any,
    ) -> None:
        """Create a finished run, or log a warning if that fails. `connect` must have been called.

        Args:
            run_kind: The run's `kind` tag, "fit" or "closure".
            plan: The plan that was trained.
            curves: The metrics by step.
            artifact_paths: The files to upload.
            fit: The fit whose caveats become tags, or None for a closure test.
            **params: MLflow parameters in addition to those of `plan`.
        """
        from gpdml.tracking.tracker import RunRecord, get_provenance_tags

        problem = plan.problem
        caveats = fit.caveats if fit else []
        params |= {
            "recipe": problem.recipe,
            "ensemble_size": plan.member_count,
            "seed": plan.seed,
            "trials": [*plan.trials],
        }
        tags = get_provenance_tags(problem) | {
            "kind": run_kind,
            "study": plan.promoted.study,
            "caveat": " ".join(caveats) or None,
            "unphysical": fit.summary.get("unphysical") if fit else None,
        }
        run_name = f"{problem.recipe} {run_kind}: {problem.label.partition(', ')[2]}"
        try:
            study_run_id = self._find_study_run(plan)
            origin = self._describe_trial_origin(plan, study_run_id)
            tags["study_run"] = study_run_id
            tags[pages.DESCRIPTION_TAG] = "\n\n".join([origin, *map(pages.escape_markdown, caveats)])
            artifacts = {path.name: path.read_bytes() for path in artifact_paths}
            record = RunRecord("FINISHED", tags, params, curves, artifacts, self._start_time, datasets=problem.datasets)
            self._tracker.create_run(run_name, record)
        except (GpdmlError, OSError) as error:
            logger.warning(f"Warning: the {run_kind} is saved, but it is not in MLflow: {error}")

    def _find_study_run(self, plan: FitPlan) -> str | None:
        """Return the ID of the run of the study that `plan` has its trials from, if this store has that run."""
        run_id = plan.promoted.study_run
        if plan.promoted.study is None or not run_id or not run_id.isalnum():
            return None
        return run_id if any(self._tracker.search_runs(f"run_id = '{run_id}'")) else None

    def _describe_trial_origin(self, plan: FitPlan, study_run_id: str | None) -> str:
        """Return a Markdown sentence that names the study that `plan` has its trials from."""
        if plan.promoted.study is None:
            return "Its hyperparameters come from no study."
        study_name = pages.escape_markdown(plan.promoted.study)
        if study_run_id:
            study_url = pages.get_run_url(self._experiment_id, study_run_id)
            return f"Its trials are from the study [{study_name}]({study_url})."
        if plan.promoted.is_bundled:
            return f"Its trials are the ones that came with gpdml, so their study {study_name} has no run here."
        return f"Its trials are from the study {study_name}, whose run is not in this store."
