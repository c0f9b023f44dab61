"""A study as one parent run, with a child run for each trial."""

import io
import logging
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from typing import Any

import numpy as np

from gpdml.studies.ranking import Ranking
from gpdml.studies.results import NOISE_CAVEAT
from gpdml.studies.spec import StudySpec
from gpdml.studies.summary import SCORE_NAME, StudySummary
from gpdml.studies.trials import TrialResult
from gpdml.tracking import pages, study_results
from gpdml.tracking.tracker import MAX_TAG_LENGTH, Run, RunRecord, Tracker, get_provenance_tags
from gpdml.tracking.trial_figure import TrialFigure

# isort: split
import mlflow.store.tracking.sqlalchemy_store  # noqa: F401 (the client would import it in every worker)

logger = logging.getLogger(__name__)

RUN_STATUS_BY_TRIAL_STATE = {"complete": "FINISHED", "pruned": "KILLED", "rejected": "FAILED"}
# The minimum numbers of logged steps of a tuned trial's loss and of its other metrics, in addition to the last two.
MIN_LOSS_STEP_COUNT = 30
MIN_METRIC_STEP_COUNT = 4
MANAGED_FLAGS_TAG = "flagged_by_gpdml"  # It lists those of the tags `best` and `tied` that gpdml set, not the user.


class MlflowStudyLogger:
    """The MLflow implementation of `StudyLogger`.

    Args:
        spec: The study's inputs.
        retry_seconds: For how long to retry a request while the store is unavailable.
        uri: The tracking URI, or None for the workspace's own store.

    Attributes:
        run_id: The ID of the study's run, once `open` has been called.
    """

    run_id: str

    def __init__(self, spec: StudySpec, retry_seconds: float, uri: str | None = None) -> None:
        original_problem = spec.original_problem
        self._problem = spec.problem
        self._settings = spec.identity
        self._tracker = Tracker(original_problem.card.name, uri, retry_seconds)
        self._datasets = original_problem.datasets
        self._tags = get_provenance_tags(original_problem)
        self._tags["caveat"] = NOISE_CAVEAT if original_problem.has_stand_in else None

    def open_parent_run(self, name: str, key: str) -> None:
        """Find or create the study's run.

        Args:
            name: The study's name.
            key: The study's unique key, so that a study of the same name in another storage gets another run.
        """
        self._tags["study"] = name
        existing_run = next(self._tracker.search_runs(f"tags.study_key = '{key}'"), None)
        if existing_run:
            self.run_id = existing_run.info.run_id
            return
        tags = self._tags | {"kind": "study", "study_key": key}
        record = RunRecord("RUNNING", tags, dict(_flatten_settings(self._settings)), datasets=self._datasets)
        self.run_id = self._tracker.create_run(self._format_run_name(name), record)

    def set_status(self, *, is_running: bool) -> None:
        """Set the status of the study's run to RUNNING, or else to KILLED."""
        self._tracker.update_run(self.run_id, RunRecord("RUNNING" if is_running else "KILLED"))

    def log_trial(self, result: TrialResult) -> str:
        """Log a trial as a child run, and return that run's ID."""
        tags = self._tags | {
            "kind": "trial",
            "trial_number": result.number,
            "state": result.state,
            "reason": result.reason,
            "unphysical": result.mark,
            "mlflow.parentRunId": self.run_id,
        }
        if result.state == "complete":
            artifacts = self._render_trial_artifacts(result)
            qualifier = "unphysical" if result.mark else ""
        else:
            artifacts = {}
            qualifier = str(result.state)
        hyperparameters = result.hyperparameters.model_dump() if result.hyperparameters else {}
        params = {name: str(value) for name, value in hyperparameters.items()}  # A record would omit the choice None.
        curves = self._downsample_curves(result.curves)
        record = RunRecord(RUN_STATUS_BY_TRIAL_STATE[result.state], tags, params, curves, artifacts, *result.times)
        run_name = self._format_run_name(f"{self._problem.pdf.name} trial {result.number}", qualifier)
        return self._tracker.create_run(run_name, record)

    def log_conclusion(
        self, ranking: Ranking, summary: StudySummary | None, all_summaries: Sequence[StudySummary]
    ) -> None:
        """Finish the study's run with its metrics, artifacts and description.

        Args:
            ranking: The study's trials.
            summary: The study's summary, or None if no trial passed the checks, which makes the run FAILED.
            all_summaries: The summaries for every PDF set of the command.
        """
        run_ids = self._reconcile_trial_runs(ranking)
        if summary is None:
            self._tracker.update_run(self.run_id, RunRecord("FAILED"))
            return
        logged_data = self._tracker.call(self._tracker.client.get_run, self.run_id).data
        logged_trial_count = logged_data.metrics.get("trials", 0)
        curves = {}
        artifacts = {}
        if logged_trial_count < len(ranking.trials):
            curves = study_results.compute_study_curves(ranking, summary, logged_trial_count)
            artifacts = study_results.render_study_artifacts(ranking, summary, self._settings, self._problem.label)
        tags = study_results.get_page_tags(self._tracker.experiment_id, ranking, run_ids)
        paragraphs = study_results.format_study_paragraphs(ranking, summary, all_summaries, tags)
        previous_description = logged_data.tags.get(pages.DESCRIPTION_TAG, "")
        tags[pages.DESCRIPTION_TAG] = pages.merge_description(paragraphs, previous_description, MAX_TAG_LENGTH)
        self._tracker.update_run(self.run_id, RunRecord(tags=tags, curves=curves, artifacts=artifacts))

    @cached_property
    def _trial_figure(self) -> TrialFigure:
        return TrialFigure(self._problem)

    def _render_trial_artifacts(self, result: TrialResult) -> dict[str, bytes]:
        gpd_arrays, png = self._trial_figure.render(result)
        return {
            "weights.npz": self._serialise_arrays(result.arrays),
            "gpd.npz": self._serialise_arrays(gpd_arrays),
            "gpd.png": png,
        }

    def _serialise_arrays(self, arrays: Mapping[str, np.ndarray]) -> bytes:
        buffer = io.BytesIO()
        np.savez(buffer, allow_pickle=False, inputs=self._problem.label, **arrays)
        return buffer.getvalue()

    def _downsample_curves(self, curves: Mapping[int, Mapping[str, float]]) -> dict[int, dict[str, float]]:
        """Return the metrics to log, by step. A tuned trial is so quick that logging every step would slow it."""
        steps = list(curves)
        metric_step_count = MIN_METRIC_STEP_COUNT if self._problem.recipe.converges else len(steps)
        downsampled = {}
        for step in (*_select_steps(steps, metric_step_count), *steps[-2:]):
            # The score comes first, because the UI's comparison of runs opens on the metric that was logged first.
            downsampled[step] = {SCORE_NAME: curves[step][SCORE_NAME], **curves[step]}
        for step in _select_steps(steps, MIN_LOSS_STEP_COUNT):
            if step not in downsampled:
                downsampled[step] = {"loss": curves[step]["loss"]}
        return downsampled

    def _format_run_name(self, name: str, qualifier: str = "") -> str:
        qualifiers = [qualifier] if qualifier else []
        if self._problem.has_stand_in:
            qualifiers.append("stand-in")
        return f"{name} ({', '.join(qualifiers)})" if qualifiers else name

    def _reconcile_trial_runs(self, ranking: Ranking) -> dict[int, str]:
        """Flag the best trials' runs, and delete the runs of interrupted attempts. Return run IDs by trial number."""
        trials_by_number = {str(trial.number): trial for trial in ranking.trials}
        trials_by_flag = {"best": ranking.tied_trials[:1], "tied": ranking.tied_trials}
        child_runs = list(self._tracker.search_runs(f"tags.`mlflow.parentRunId` = '{self.run_id}'"))
        run_ids = {}
        for run in child_runs:
            trial = trials_by_number.get(run.data.tags.get("trial_number", ""))
            if trial is None:
                continue
            if trial.run == run.info.run_id:
                run_ids[trial.number] = trial.run
                self._update_flags(run, {flag for flag, trials in trials_by_flag.items() if trial in trials})
            else:
                self._tracker.update_run(run.info.run_id, RunRecord("KILLED"))
                self._tracker.call(self._tracker.client.delete_run, run.info.run_id)
        missing_count = len(trials_by_number) - len(run_ids)
        if missing_count:
            logger.warning(
                f"Note: MLflow lacks {missing_count} of the {len(trials_by_number)} trials of '{ranking.study}': their "
                "runs were deleted, or are in another store. The results and the study's trials.csv still include them."
            )
        return run_ids

    def _update_flags(self, run: Run, flags: set[str]) -> None:
        """Set the tags `flags` on `run`, and delete gpdml's other flags. A tag that the user has set is unchanged."""
        tags = run.data.tags
        old_managed_flags = {flag for flag in tags.get(MANAGED_FLAGS_TAG, "").split() if tags.get(flag) == "true"}
        for flag in old_managed_flags - flags:
            self._tracker.call(self._tracker.client.delete_tag, run.info.run_id, flag)
        new_managed_flags = (old_managed_flags & flags) | (flags - tags.keys())
        if new_managed_flags != old_managed_flags:
            new_tags = dict.fromkeys(new_managed_flags, "true")
            new_tags[MANAGED_FLAGS_TAG] = " ".join(sorted(new_managed_flags))
            self._tracker.set_tags(run.info.run_id, new_tags)


def _select_steps(steps: list[int], min_count: int) -> list[int]:
    """Return at least `min_count` evenly spaced `steps`, or all of them if there are fewer."""
    stride = max(len(steps) // min_count, 1)
    return steps[::stride]


def _flatten_settings(settings: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, object]]:
    """Yield `settings` as MLflow parameters. User-defined names go in values, as a key allows few characters."""
    for name, value in settings.items():
        if name in ("pdf", "data", "code") and not prefix:
            yield name, ", ".join(value)
        elif isinstance(value, dict) and "low" in value:
            yield prefix + name, f"{value['low']:g} to {value['high']:g}"
        elif isinstance(value, dict):
            yield from _flatten_settings(value, f"{prefix}{name}.")
        else:
            yield prefix + name, value
