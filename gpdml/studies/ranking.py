"""A study's finished trials, sorted by score: the best trial, the tied trials and the good trials."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from gpdml.config.recipes import TUNED, Recipe

TIE_SIGMAS = 2  # in units of the seed noise
MIN_CHI2_MARGIN = 4  # in total cross-validated χ², which is two standard deviations of one parameter


@dataclass(frozen=True, eq=False)
class Trial:
    """A finished trial, as its study stores it.

    Attributes:
        number: Its number in the study.
        params: Its hyperparameters, by name.
        state: "complete", "pruned" or "rejected".
        reason: Why it was pruned or rejected, or None.
        mark: A description of where its GPD is unphysical, or None.
        values: Its final metrics, by name.
        profiles: H / PDF at `trials.PROFILE_X`, by component.
        profile_errors: The errors of `profiles`. It is empty if the recipe gives no errors.
        run: The ID of its MLflow run.
    """

    number: int
    params: dict[str, Any]
    state: str
    reason: str | None
    mark: str | None
    values: dict[str, float]
    profiles: dict[str, list[float]]
    profile_errors: dict[str, list[float]]
    run: str

    @property
    def score(self) -> float:
        """The cross-validated χ² per held-out point. Lower is better."""
        return self.values["cv_chi2"]


@dataclass(frozen=True)
class Ranking:
    """A study's finished trials, with the tolerances that compare them.

    Attributes:
        study: The study's name.
        trials: The finished trials, in order of their numbers.
        held_out_count: The number of held-out points, over all folds.
        seed_noise: The standard deviation of a good trial's score when only its seeds change.
        recipe: The recipe with which the trials were trained.
        importances: The result of `compute_importances` for the score, by hyperparameter.
    """

    study: str
    trials: list[Trial]
    held_out_count: int
    seed_noise: float = 0.0
    recipe: Recipe = TUNED
    importances: dict[str, float] = field(default_factory=dict)

    @cached_property
    def sorted_trials(self) -> list[Trial]:
        """The complete trials, best first."""
        return sorted((trial for trial in self.trials if trial.state == "complete"), key=lambda trial: trial.score)

    @property
    def margin(self) -> float:
        """The most by which a good trial's total cross-validated χ² may exceed the best trial's.

        The paper's recipe does not converge to a minimum, so its margin is the standard deviation of χ² itself.
        """
        min_margin = MIN_CHI2_MARGIN if self.recipe.converges else (2 * self.held_out_count) ** 0.5
        return max(min_margin, TIE_SIGMAS * self.seed_noise * self.held_out_count)

    @property
    def tied_trials(self) -> list[Trial]:
        """The trials whose score is within `TIE_SIGMAS` times the seed noise of the best, best first."""
        return self._select_near_best(TIE_SIGMAS * self.seed_noise)

    @property
    def good_trials(self) -> list[Trial]:
        """The trials whose total cross-validated χ² is within `margin` of the best, best first."""
        return self._select_near_best(self.margin / self.held_out_count)

    def tabulate_trials(self) -> list[dict[str, object]]:
        """Return one row for each trial, with its state, hyperparameters and metrics by column name."""
        tied_trials = set(self.tied_trials)
        good_trials = set(self.good_trials)
        return [
            {"trial": trial.number, "state": trial.state, "tied": trial in tied_trials, "good": trial in good_trials}
            | trial.params
            | trial.values
            | {"reason": trial.reason, "unphysical": trial.mark}
            for trial in self.trials
        ]

    def _select_near_best(self, score_tolerance: float) -> list[Trial]:
        return [trial for trial in self.sorted_trials if trial.score <= self.sorted_trials[0].score + score_tolerance]
