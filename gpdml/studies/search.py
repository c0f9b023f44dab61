"""The Optuna configuration of a card: its sampler, its pruner, its search space and its first trial."""

from copy import copy
from typing import Any

from optuna import Study
from optuna.distributions import BaseDistribution, IntDistribution
from optuna.pruners import BasePruner, NopPruner, SuccessiveHalvingPruner
from optuna.samplers import BaseSampler, RandomSampler, TPESampler
from optuna.trial import FrozenTrial, Trial

from gpdml.config.card import Card
from gpdml.config.search import MAX_STEPS, Choices, Hyperparameters, Range, SearchSpace
from gpdml.support.hashing import create_rng

ARCHITECTURE_HYPERPARAMETERS = {"width", "depth", "dropout"}
TPE_STARTUP_TRIAL_COUNT = 16  # They are sampled at random.
SAMPLER_SEED_LIMIT = 2**32
STEP_BIAS_EXPONENT = 3
FIRST_REPORTED_STEP = 8
# A quarter of the trials continue at step 1,024, a quarter of those at step 4,096, and so on.
FIRST_RUNG_STEP = 1024
REDUCTION_FACTOR = 4
MAX_RUNG_COUNT = 16
_CANDIDATE_RUNG_STEPS = [FIRST_RUNG_STEP * REDUCTION_FACTOR**rung for rung in range(MAX_RUNG_COUNT)]
RUNG_STEPS = [step for step in _CANDIDATE_RUNG_STEPS if step < MAX_STEPS]


class ShortBiasedSampler(RandomSampler):
    """Random search in which half of the trials have their step count in the lowest eighth of its range."""

    def sample_independent(self, study: Study, trial: FrozenTrial, name: str, distribution: BaseDistribution) -> Any:
        """Sample the parameter `name`, with a bias towards low values if it is a range of `steps`."""
        value = super().sample_independent(study, trial, name, distribution)
        if name != "steps" or not isinstance(distribution, IntDistribution):
            return value
        step_range = Range(low=distribution.low, high=distribution.high, log=distribution.log, whole=True)
        return step_range.get_value(step_range.get_position(value) ** STEP_BIAS_EXPONENT)


class IdempotentHalvingPruner(SuccessiveHalvingPruner):
    """Successive halving that evaluates a rung again when it is called again at the same step.

    Optuna marks a rung as completed before it decides, so a second call would promote a trial that the first pruned.
    """

    def prune(self, study: Study, trial: FrozenTrial) -> bool:
        """Return whether to prune `trial` at its last reported step."""
        if trial.last_step in RUNG_STEPS:
            rung_key = f"completed_rung_{RUNG_STEPS.index(trial.last_step)}"
            trial = copy(trial)
            trial.system_attrs = {key: value for key, value in trial.system_attrs.items() if key != rung_key}
        return super().prune(study, trial)


def create_sampler(card: Card, study_seed: int, trial_number: int) -> BaseSampler:
    """Return the sampler of one trial. Its seed depends on `trial_number`, so workers do not duplicate samples."""
    sampler_seed = int(create_rng("sampler", study_seed, trial_number).integers(SAMPLER_SEED_LIMIT))
    if card.sampler == "tpe":
        return TPESampler(n_startup_trials=TPE_STARTUP_TRIAL_COUNT, seed=sampler_seed)
    return RandomSampler(sampler_seed) if card.recipe.converges else ShortBiasedSampler(sampler_seed)


def create_pruner(card: Card) -> BasePruner:
    """Return successive halving if the paper's recipe searches the step count, and otherwise `NopPruner`.

    The solver refines a tuned trial, so pruning it by its intermediate scores under Adam would bias the summary.
    """
    step_dimension = card.search.dimensions.get("steps")
    if not card.recipe.converges and step_dimension and len(set(step_dimension.extremes)) > 1:
        return IdempotentHalvingPruner(FIRST_RUNG_STEP, REDUCTION_FACTOR)
    return NopPruner()


def is_reported_step(step: int) -> bool:
    """Return whether the score at `step` is reported to Optuna. Powers of two are common to trials of any length."""
    return step >= FIRST_REPORTED_STEP and step.bit_count() == 1


def suggest_point(trial: Trial, space: SearchSpace) -> Hyperparameters:
    """Return the hyperparameters of `trial`. Optuna samples those of `space` that the trial does not have yet."""
    for name, dimension in space.dimensions.items():
        if isinstance(dimension, Choices):
            trial.suggest_categorical(name, dimension.choices)
        else:
            suggest_value = trial.suggest_int if dimension.whole else trial.suggest_float
            suggest_value(name, *dimension.extremes, log=dimension.log)
    return Hyperparameters.model_validate(trial.params)


def get_first_point(space: SearchSpace) -> dict[str, Any]:
    """Return the paper's architecture, clipped to `space`, with the midpoint or first choice of other dimensions."""
    paper_values = Hyperparameters().model_dump(include=ARCHITECTURE_HYPERPARAMETERS)
    point = {}
    for name, dimension in space.dimensions.items():
        if isinstance(dimension, Range):
            low, high = dimension.extremes
            value = paper_values.get(name, dimension.get_value(0.5))
            point[name] = min(max(low, value), high)
        elif name in paper_values and paper_values[name] in dimension.choices:
            point[name] = paper_values[name]
        else:
            point[name] = dimension.choices[0]
    return point
