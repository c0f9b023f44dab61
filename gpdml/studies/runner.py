"""Execution of studies in worker processes. Other commands may work on the same studies concurrently."""

import logging
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple, Protocol

from optuna.exceptions import StorageInternalError
from sqlalchemy.exc import DBAPIError, OperationalError

from gpdml.config import code
from gpdml.fitting.checks import check_code
from gpdml.fitting.trainer import preload_optimiser
from gpdml.studies.databases import find_database_error
from gpdml.studies.ranking import Ranking
from gpdml.studies.spec import StudySpec
from gpdml.studies.store import StudyStore
from gpdml.studies.study import SharedStudy
from gpdml.studies.summary import StudySummary
from gpdml.studies.trials import TrialResult, reject_trial, run_trials
from gpdml.support import parallel
from gpdml.support.errors import FitError, GpdmlError, StorageError, summarise_error
from gpdml.support.retry import call_with_retry

logger = logging.getLogger(__name__)

MAX_BATCH_SIZE = 10
MIN_BATCHES_PER_WORKER = 4
OUTAGE_TIMEOUT_SECONDS = 600
POLL_INTERVAL_SECONDS = 0.1


class StudyLogger(Protocol):
    """The log of one study in an experiment tracker.

    Attributes:
        run_id: The ID of the study's parent run, which `open` sets.
    """

    run_id: str

    def open_parent_run(self, name: str, key: str, /) -> None:
        """Find or create the parent run of the study `name`, whose unique identifier is `key`."""

    def set_status(self, *, is_running: bool) -> None:
        """Mark the parent run as running or as stopped."""

    def log_trial(self, result: TrialResult, /) -> str:
        """Log a finished trial, and return the ID of its run."""

    def log_conclusion(
        self, ranking: Ranking, summary: StudySummary | None, all_summaries: Sequence[StudySummary], /
    ) -> None:
        """Log the study's `summary`, which is None without a complete trial. `all_summaries` cover every PDF set."""


class _StudyContext(NamedTuple):
    """A study with the connections that one process has opened for it."""

    spec: StudySpec
    study: SharedStudy
    logger: StudyLogger


@dataclass(frozen=True)
class StudyRunner:
    """The studies of one command. Workers open their own connections, because a connection is not fork-safe.

    Attributes:
        specs: The inputs of each study, by study name.
        trial_count: The number of finished trials that each study must reach.
        create_logger: Returns the logger for a spec and for a timeout in seconds for outages of its server.
        storage: The URL of Optuna's database, or None for the workspace's.
    """

    specs: Mapping[str, StudySpec]
    trial_count: int
    create_logger: Callable[[StudySpec, float], StudyLogger]
    storage: str | None = None

    def run(self, jobs: int | None = None) -> list[tuple[Ranking, StudySummary]]:
        """Run each study until it has `trial_count` finished trials.

        Args:
            jobs: The maximum number of worker processes. The default is one for each core.

        Returns:
            The ranking and the summary of each study, in the order of `specs`.

        Raises:
            FitError: If a study has no complete trial.
            StorageError: If Optuna's database cannot be used.
        """
        for spec in self.specs.values():
            code.check_code_unchanged(spec.original_problem.card, spec.original_problem.code_hashes)
        total_count = self.trial_count * len(self.specs)
        [finished_count] = parallel.run_tasks([self._start_studies], on_started=preload_optimiser)
        task_count = max(total_count - finished_count, len(self.specs))
        worker_count = min(jobs or parallel.count_cores(), task_count)
        tasks = [partial(self._run_worker, index, worker_count) for index in range(worker_count)]
        try:
            [conclusions, *_] = parallel.run_tasks(
                tasks, worker_count, total=total_count, initial=finished_count, unit="trial"
            )
        except KeyboardInterrupt, GpdmlError:
            with suppress(Exception):  # A storage failure here must not mask the original exception.
                for context in self._open_studies(timeout_seconds=0):
                    context.logger.set_status(is_running=False)
            raise
        for ranking, summary in conclusions:
            if summary is None:
                reason = ranking.trials[-1].reason
                raise FitError(
                    f"no trial of '{ranking.study}' passed the checks (the last: {reason}); run more --trials"
                )
        return [(ranking, summary) for ranking, summary in conclusions if summary]

    def _open_studies(self, timeout_seconds: float = OUTAGE_TIMEOUT_SECONDS) -> list[_StudyContext]:
        # The loggers come first, so that an unreachable tracking server is reported before a study is created.
        study_loggers = [self.create_logger(spec, timeout_seconds) for spec in self.specs.values()]
        store = StudyStore(self.storage)
        contexts = [
            _StudyContext(spec, SharedStudy.create_or_load(store, name, spec), study_logger)
            for (name, spec), study_logger in zip(self.specs.items(), study_loggers, strict=True)
        ]
        with store.locks.lock("parent runs"):
            for _, study, study_logger in contexts:
                study_logger.open_parent_run(study.name, study.get_user_attribute("gpdml")["key"])
        return contexts

    def _start_studies(self) -> int:
        """Check the user's code, create or load the studies, and return the number of their finished trials."""
        first_spec = next(iter(self.specs.values()))
        check_code(first_spec.problem)
        contexts = self._open_studies()
        for _, study, study_logger in contexts:
            study.record_start(study_logger.run_id)
            study_logger.set_status(is_running=True)
        return sum(min(self.trial_count, context.study.count_trials().finished) for context in contexts)

    def _run_worker(self, worker_index: int, worker_count: int) -> list[tuple[Ranking, StudySummary | None]]:
        """Train trials until every study is finished, and return each study's ranking and summary."""
        contexts = self._call_with_retry(self._open_studies)
        first_index = worker_index % len(contexts)  # Workers start on different studies.
        rotated_contexts = contexts[first_index:] + contexts[:first_index]
        # The sampler cannot use the scores of a trial's own batch, so few trials per worker give small batches.
        batch_size = min(MAX_BATCH_SIZE, max(1, self.trial_count // (MIN_BATCHES_PER_WORKER * worker_count)))
        while self._train_next_batch(rotated_contexts, batch_size):
            pass
        conclusions = {
            study: self._call_with_retry(study.get_or_compute_conclusion, spec) for spec, study, _ in rotated_contexts
        }
        ordered_conclusions = [conclusions[context.study] for context in contexts]
        all_summaries = [summary for _, summary in ordered_conclusions if summary]
        for context in contexts[worker_index::worker_count]:
            ranking, summary = conclusions[context.study]
            self._call_with_retry(_log_conclusion, context, ranking, summary, all_summaries)
        return ordered_conclusions

    def _train_next_batch(self, contexts: list[_StudyContext], batch_size: int) -> bool:
        """Train a batch of the first study that has trials to claim. Return False once all studies are finished."""
        counts = [self._call_with_retry(context.study.count_trials) for context in contexts]
        parallel.set_progress(sum(min(self.trial_count, count.finished) for count in counts))
        pending_contexts = [
            context
            for context, count in zip(contexts, counts, strict=True)
            if count.finished < self.trial_count or count.unfinished
        ]
        for spec, study, study_logger in pending_contexts:
            points = self._call_with_retry(study.claim_trials, spec, batch_size, self.trial_count)
            for number, reason in study.rejections.items():
                self._call_with_retry(study.finish_trials, [reject_trial(number, reason)], study_logger.log_trial)
                logger.warning(f"\nWarning: trial {number} of '{study.name}' is rejected: {reason}")
            if points:
                should_prune = partial(self._call_with_retry, study.report_and_check_pruning)
                results = run_trials(spec.problem, spec.fold_masks, points, spec.seed, should_prune)
                self._call_with_retry(study.finish_trials, results, study_logger.log_trial)
                return True
        if pending_contexts:  # Other workers hold all remaining trials, which this one resumes if they exit.
            time.sleep(POLL_INTERVAL_SECONDS)
        return bool(pending_contexts)

    def _call_with_retry[T](self, function: Callable[..., T], *arguments: Any) -> T:
        """Call `function`, and retry during an outage of PostgreSQL. A `StudyLogger` retries its own requests."""
        is_remote = self.storage is not None and not self.storage.startswith("sqlite")
        timeout_seconds = OUTAGE_TIMEOUT_SECONDS if is_remote else 0
        try:
            return call_with_retry(partial(function, *arguments), _is_outage, timeout_seconds)
        except (DBAPIError, StorageInternalError, OSError) as error:
            raise StorageError(
                f"cannot record the study: {summarise_error(find_database_error(error))}. "
                "Finished trials are kept; after that is fixed, the same command resumes the study"
            ) from None


def _log_conclusion(
    context: _StudyContext, ranking: Ranking, summary: StudySummary | None, all_summaries: list[StudySummary]
) -> None:
    with context.study.locks.lock((context.study.name, "conclusion")):
        context.logger.log_conclusion(ranking, summary, all_summaries)


def _is_outage(error: BaseException) -> bool:
    return isinstance(find_database_error(error), OperationalError)
