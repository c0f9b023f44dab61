"""The fraction of the score's variance that each hyperparameter explains. It is 0 without a significant effect."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from scipy.special import fdtrc

from gpdml.config.search import Choices, Range, SearchSpace
from gpdml.studies.effects import Effects, find_preferences, select_significant_effects
from gpdml.studies.ranking import Ranking

FALSE_POSITIVE_RATE = 0.01  # bound on the probability that a study of pure noise has a nonzero importance


def compute_importances(space: SearchSpace, ranking: Ranking, score_effects: Effects) -> dict[str, float]:
    """Return each hyperparameter's importance, from 0 to 1, in descending order.

    The candidates are the hyperparameters that the study's summary names, by a significant effect on the score or by a
    preference. The scores of the complete trials are regressed on them. A candidate's importance is the decrease of R²
    when it is left out, if that passes an F-test with Bonferroni's correction.

    Args:
        space: The card's search space.
        ranking: The study's trials, of which at least one is complete.
        score_effects: The row of the score in the study's table of effects.
    """
    trials = ranking.sorted_trials
    excess_chi2 = np.array([trial.score - trials[0].score for trial in trials]) * ranking.held_out_count
    scores = np.minimum(excess_chi2, ranking.margin)  # Otherwise one very poor trial would dominate the variance.
    candidates = {name.partition("=")[0] for name in select_significant_effects(score_effects)}
    candidates.update(find_preferences(space, ranking))
    columns = {
        name: _build_columns(dimension, [trial.params[name] for trial in trials])
        for name, dimension in space.dimensions.items()
        if name in candidates
    }
    total_squares, _ = _fit_least_squares(scores, [])
    residual_squares, rank = _fit_least_squares(scores, columns.values())
    residual_dof = len(trials) - rank
    importances = dict.fromkeys(space.dimensions, 0.0)
    for name in columns:
        other_columns = [columns[other_name] for other_name in columns if other_name != name]
        reduced_squares, reduced_rank = _fit_least_squares(scores, other_columns)
        explained_squares = reduced_squares - residual_squares
        effect_dof = rank - reduced_rank
        with np.errstate(divide="ignore", invalid="ignore"):  # Without degrees of freedom the p-value is NaN.
            f_statistic = explained_squares * residual_dof / (residual_squares * effect_dof)
        if fdtrc(effect_dof, residual_dof, f_statistic) < FALSE_POSITIVE_RATE / len(space.dimensions):
            importances[name] = float(explained_squares / total_squares)
    return dict(sorted(importances.items(), key=lambda item: -item[1]))


def _build_columns(dimension: Range | Choices, values: Sequence[Any]) -> np.ndarray:
    """Return regressors of shape (trials, columns): an indicator for each choice, or a quadratic for a range."""
    positions = np.array([dimension.get_position(value) for value in values])
    if isinstance(dimension, Choices):
        return positions[:, None] == np.unique(positions)[1:]
    return np.column_stack([positions, positions**2])


def _fit_least_squares(scores: np.ndarray, columns: Iterable[np.ndarray]) -> tuple[np.float64, int]:
    """Return the residual sum of squares and the design's rank, for a fit of `scores` to a constant and `columns`."""
    design = np.column_stack([np.ones(len(scores)), *columns])
    coefficients, _, rank, _ = np.linalg.lstsq(design, scores)
    return np.sum((scores - design @ coefficients) ** 2), int(rank)
