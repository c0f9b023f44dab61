"""One Optuna study that many workers share: claiming its trials, storing their results, and storing its conclusion.

Optuna can neither end a shared study at an exact number of trials, nor resume the trial of a terminated worker under
the same number. Locks that are released when their owner exits provide both. This is the whole protocol:

1. A worker holds the study's lock while it counts the trials and asks for more.
2. It holds a trial's lock from before `ask` until after `tell`. A running trial whose lock is free is therefore
   orphaned, and the next worker that claims trials trains it again.
3. It logs a trial before it calls `tell`, and does neither if another worker has claimed the trial. Optuna stores the
   ID of the logged run, so the runs of interrupted attempts can be identified and removed.
4. It holds the conclusion's lock while it computes the summary, which Optuna then stores for the other workers.

Every method can be retried after an outage.
"""

import time
import uuid
from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from itertools import islice
from typing import TYPE_CHECKING, Any, NamedTuple, Self

import numpy as np
import optuna
from optuna.trial import FrozenTrial, TrialState
from pydantic import BaseModel

from gpdml.config.recipes import RECIPES
from gpdml.config.search import Hyperparameters
from gpdml.studies import search
from gpdml.studies.enqueued import find_parameter_errors
from gpdml.studies.ranking import Ranking, Trial
from gpdml.studies.spec import StudySpec
from gpdml.studies.store import StudyStore
from gpdml.studies.summary import PROFILE_DECIMALS, SCORE_NAME, StudySummary
from gpdml.support.errors import ArgumentError, StorageError
from gpdml.support.versions import get_versions

if TYPE_CHECKING:
    from gpdml.studies.trials import TrialResult

FORMAT_VERSION = 3
OPTUNA_STATES = {"complete": TrialState.COMPLETE, "pruned": TrialState.PRUNED, "rejected": TrialState.FAIL}


class Conclusion(BaseModel):
    """The analysis of a study, as its Optuna attribute `conclusion` stores it.

    Attributes:
        trials: The number of finished trials that were analysed.
        held_out: The number of held-out points, over all folds.
        seed_noise: The standard deviation of a good trial's score when only its seeds change.
        importances: The result of `compute_importances`, by hyperparameter.
        answer: The study's summary, or None if no trial is complete.
    """

    trials: int
    held_out: int
    seed_noise: float = 0.0
    importances: dict[str, float] = {}
    answer: StudySummary | None = None


class TrialCounts(NamedTuple):
    """The numbers of a study's finished trials, and of its running or waiting trials."""

    finished: int
    unfinished: int


class SharedStudy:
    """One worker's handle on an existing study. `create_or_load` creates the study if it is missing.

    Attributes:
        name: The study's name.
        locks: The locks of its store.
        rejections: The reason, by trial number, for each invalid trial of the last `claim_trials`.
    """

    def __init__(self, store: StudyStore, name: str) -> None:
        self.name = name
        self.locks = store.locks
        self.rejections: dict[int, str] = {}
        self._storage = store.storage
        self._optuna_study = optuna.load_study(study_name=name, storage=store.storage)
        self._claimed_trials: dict[int, optuna.Trial] = {}
        self._last_reported_steps: dict[int, int] = {}  # by the number of each claimed trial

    @classmethod
    def create_or_load(cls, store: StudyStore, name: str, spec: StudySpec) -> Self:
        """Return the study `name` of `store`, which is created from `spec` if it is missing.

        Raises:
            StorageError: If the stored study has another format version, or is not gpdml's.
            ArgumentError: If the identity of the stored study differs from that of `spec`.
        """
        with store.locks.lock(name):
            optuna_study = optuna.create_study(study_name=name, storage=store.storage, load_if_exists=True)
            if "gpdml" not in optuna_study.user_attrs and not optuna_study.trials:
                description = {"format_version": FORMAT_VERSION, "key": uuid.uuid4().hex, "identity": spec.identity}
                optuna_study.set_user_attr("gpdml", description)
        study = cls(store, name)
        stored_description = study.get_user_attribute("gpdml") or {}
        if stored_description.get("format_version") != FORMAT_VERSION:
            raise StorageError(
                f"the study '{name}' was created by another release of gpdml or another program, and so is of another "
                "model. It was not modified; choose another --name"
            )
        differences = "; ".join(spec.describe_differences(study.identity).values())
        if differences:
            raise ArgumentError(
                f"the study '{name}' has other inputs: {differences}. Use its inputs, or start another with --name"
            )
        return study

    @property
    def identity(self) -> dict[str, Any]:
        """The `StudySpec.identity` with which the study was created."""
        return self.get_user_attribute("gpdml")["identity"]

    def get_user_attribute(self, key: str) -> Any:
        """Return the study's Optuna user attribute `key`, or None if it is not set."""
        return self._optuna_study.user_attrs.get(key)

    def record_start(self, run_id: str) -> None:
        """Record the start time, MLflow's `run_id`, and the software versions if they are new to the study."""
        self._optuna_study.set_user_attr("last_run", time.time())
        self._optuna_study.set_user_attr("run", run_id)
        recorded_versions = self.get_user_attribute("versions") or []
        if get_versions() not in recorded_versions:
            self._optuna_study.set_user_attr("versions", [*recorded_versions, get_versions()])

    def count_trials(self) -> TrialCounts:
        """Return the numbers of finished and unfinished trials."""
        trials = self._load_trials()
        finished_count = sum(trial.state.is_finished() for trial in trials)
        return TrialCounts(finished_count, len(trials) - finished_count)

    def claim_trials(self, spec: StudySpec, batch_size: int, total_count: int) -> dict[int, Hyperparameters]:
        """Lock trials for this worker: first orphaned and enqueued trials, then new ones.

        An enqueued trial with invalid parameters is claimed too, but is listed in `rejections` and not returned.

        Args:
            spec: The study's inputs.
            batch_size: The maximum number of trials to claim.
            total_count: The size of the study beyond which no new trial is created.

        Returns:
            The hyperparameters of each claimed trial, by number.
        """
        self.rejections = {}
        card = spec.original_problem.card
        points = {}
        self._optuna_study.pruner = search.create_pruner(card)
        with self.locks.lock(self.name):
            if not self._load_trials():
                self._optuna_study.enqueue_trial(search.get_first_point(card.search))
            existing_trials = self._load_trials()
            unfinished_numbers = (trial.number for trial in existing_trials if not trial.state.is_finished())
            unfinished_trials = self._lock_unfinished_trials(unfinished_numbers, batch_size)
            new_numbers = range(len(existing_trials), total_count)
            for number in [*unfinished_trials, *new_numbers][:batch_size]:
                self.locks.acquire((self.name, number), blocking=True)
                self._optuna_study.sampler = search.create_sampler(card, spec.seed, number)
                trial = self._start_or_resume_trial(unfinished_trials.get(number))
                errors = find_parameter_errors(self._get_enqueued_parameters(trial.number), card.search)
                if errors:
                    self.rejections[trial.number] = f"invalid enqueued parameters: {'; '.join(errors)}"
                else:
                    points[trial.number] = search.suggest_point(trial, card.search)
        return points

    def report_and_check_pruning(self, number: int, step: int, score: float) -> bool:
        """Report the `score` of the claimed trial `number` at `step`, and return whether to stop training it."""
        trial = self._claimed_trials[number]
        if not search.is_reported_step(step) or step < self._last_reported_steps[number]:
            return False
        try:
            if step > self._last_reported_steps[number]:
                trial.report(score, step)
                self._last_reported_steps[number] = step
            if step not in search.RUNG_STEPS or step >= trial.params.get("steps", 0):
                return False
            decision_key = f"pruned_at_{step}"  # A resumed trial keeps the decision, although it has more competitors.
            if decision_key not in trial.user_attrs:
                trial.set_user_attr(decision_key, bool(trial.should_prune()))
            return trial.user_attrs[decision_key]
        except optuna.exceptions.UpdateFinishedTrialError:  # Another worker finished the trial during an outage.
            return True

    def finish_trials(self, results: Iterable[TrialResult], log_trial: Callable[[TrialResult], str]) -> None:
        """Log each claimed trial, store its result in Optuna, and release its lock.

        Args:
            results: The results of claimed trials. Those that another worker has claimed or finished are skipped.
            log_trial: Logs a result, and returns the ID of its run.
        """
        results_by_number = {result.number: result for result in results}
        for number in self._lock_unfinished_trials(results_by_number, len(results_by_number)):
            result = results_by_number[number]
            trial = self._claimed_trials[number]
            record = _serialise_result(result)
            record["run"] = log_trial(result)
            trial.set_user_attr("outcome", record)
            score = result.values[SCORE_NAME] if result.state == "complete" else None
            self._optuna_study.tell(trial, score, OPTUNA_STATES[result.state])
            self.locks.release((self.name, number))

    def get_or_compute_conclusion(self, spec: StudySpec) -> tuple[Ranking, StudySummary | None]:
        """Return the ranking and the summary, which are computed and stored once for each number of finished trials."""
        with self.locks.lock((self.name, "conclusion")):
            trials = self._load_finished_trials()
            stored_conclusion = self.get_user_attribute("conclusion") or {}
            if stored_conclusion.get("trials") != len(trials):
                conclusion = self._compute_conclusion(spec, trials)
                self._optuna_study.set_user_attr("conclusion", conclusion.model_dump())
            return self.load_conclusion()

    def load_conclusion(self) -> tuple[Ranking, StudySummary | None]:
        """Return the ranking and the summary that were last stored. The summary is None if no trial is complete.

        Raises:
            StorageError: If no command has run the study to completion.
        """
        stored_conclusion = self.get_user_attribute("conclusion")
        if stored_conclusion is None:
            raise StorageError(f"the study '{self.name}' was interrupted; run it again to finish it")
        conclusion = Conclusion.model_validate(stored_conclusion)
        recipe = RECIPES[self.identity["recipe"]]
        trials = self._load_finished_trials()[: conclusion.trials]
        ranking = Ranking(self.name, trials, conclusion.held_out, conclusion.seed_noise, recipe, conclusion.importances)
        return ranking, conclusion.answer

    def _compute_conclusion(self, spec: StudySpec, trials: list[Trial]) -> Conclusion:
        # The analysis imports PyTorch, which `promote` does not need.
        from gpdml.studies.analysis import measure_seed_noise, summarise_study
        from gpdml.studies.importances import compute_importances

        ranking = Ranking(self.name, trials, int(spec.fold_masks.sum()), recipe=spec.original_problem.recipe)
        conclusion = Conclusion(trials=len(trials), held_out=ranking.held_out_count)
        if not ranking.sorted_trials:
            return conclusion
        seed_noise = measure_seed_noise(spec, ranking)
        conclusion.seed_noise = seed_noise[SCORE_NAME]
        ranking = replace(ranking, seed_noise=conclusion.seed_noise)
        summary = summarise_study(spec, ranking, seed_noise)
        conclusion.answer = summary
        if summary.has_effects:
            score_effects = summary.quantities[SCORE_NAME].effects
            conclusion.importances = compute_importances(spec.original_problem.card.search, ranking, score_effects)
        return conclusion

    def _load_trials(self) -> list[FrozenTrial]:
        return self._optuna_study.get_trials(deepcopy=False)

    def _load_finished_trials(self) -> list[Trial]:
        """Return the finished trials, except those without an `outcome` attribute, which a user's script added."""
        return [
            Trial(trial.number, trial.params, **trial.user_attrs["outcome"])
            for trial in self._load_trials()
            if trial.state.is_finished() and "outcome" in trial.user_attrs
        ]

    def _lock_unfinished_trials(self, numbers: Iterable[int], max_count: int) -> dict[int, FrozenTrial]:
        """Acquire the locks of up to `max_count` of these trials, and keep and return those that are unfinished."""
        # The generator is lazy, so no lock is acquired beyond `max_count`.
        acquired_numbers = (number for number in numbers if self.locks.acquire((self.name, number)))
        locked_numbers = list(islice(acquired_numbers, max_count))
        trials = self._load_trials() if locked_numbers else []
        unfinished_trials = {}
        for number in locked_numbers:
            if trials[number].state.is_finished():
                self.locks.release((self.name, number))
            else:
                unfinished_trials[number] = trials[number]
        return unfinished_trials

    def _start_or_resume_trial(self, stored_trial: FrozenTrial | None) -> optuna.Trial:
        """Claim `stored_trial` if it is orphaned, and otherwise the next enqueued or new trial."""
        if stored_trial is not None and stored_trial.state == TrialState.RUNNING:
            trial = optuna.Trial(self._optuna_study, self._get_trial_id(stored_trial.number))
            last_reported_step = stored_trial.last_step or 0
        else:
            trial = self._optuna_study.ask()
            last_reported_step = 0
        self._claimed_trials[trial.number] = trial
        self._last_reported_steps[trial.number] = last_reported_step
        return trial

    def _get_enqueued_parameters(self, number: int) -> dict[str, Any]:
        """Return what was passed to `enqueue_trial` for trial `number`, which is empty for a sampled trial."""
        return self._storage.get_trial_system_attrs(self._get_trial_id(number)).get("fixed_params", {})

    def _get_trial_id(self, number: int) -> int:
        study_id = self._storage.get_study_id_from_name(self.name)
        return self._storage.get_trial_id_from_study_id_trial_number(study_id, number)


def _serialise_result(result: TrialResult) -> dict[str, Any]:
    """Return the fields of `Trial` that the Optuna attribute `outcome` stores, except `run`."""
    return {
        "state": result.state,
        "reason": result.reason,
        "mark": result.mark,
        "values": result.values,
        "profiles": _serialise_profiles(result.profiles),
        "profile_errors": _serialise_profiles(result.profile_errors),
    }


def _serialise_profiles(profiles: Mapping[str, np.ndarray]) -> dict[str, list[float]]:
    return {component: profile.round(PROFILE_DECIMALS).tolist() for component, profile in profiles.items()}
