"""The effect of each hyperparameter on the trials' metrics, and the values with a significantly better score."""

from collections.abc import Sequence

import numpy as np

from gpdml.config.search import Choices, SearchSpace
from gpdml.studies.ranking import Ranking, Trial

Effects = dict[str, tuple[float, float]]  # by hyperparameter, a change and its standard error
MIN_RESIDUAL_DOF = 5  # the number of trials minus the number of regression coefficients
SIGNIFICANCE_SIGMAS = 3
RANGE_BIN_EDGES = (1 / 3, 2 / 3)  # as positions in a range, from 0 to 1


class Regression:
    """A linear regression on the hyperparameters of `trials`.

    The effect of a range is the change from its lowest sampled value to its highest. The effect of a choice is the
    change from the first sampled choice.

    Attributes:
        spans: The change of the hyperparameter as text, by the name of each effect.
    """

    def __init__(self, space: SearchSpace, trials: Sequence[Trial]) -> None:
        self.spans: dict[str, str] = {}
        columns = [np.ones(len(trials))]
        for name, dimension in space.dimensions.items():
            values = [trial.params[name] for trial in trials]
            first_value, *other_values = sorted(set(values), key=dimension.get_position)
            if isinstance(dimension, Choices):
                for choice in other_values:
                    self.spans[f"{name}={choice}"] = f"from {first_value} to {choice}"
                    columns.append(np.array([value == choice for value in values]))
            elif other_values:
                last_value = other_values[-1]
                self.spans[name] = f"from {format_hyperparameter(first_value)} to {format_hyperparameter(last_value)}"
                positions = np.array([dimension.get_position(value) for value in values])
                columns.append(positions / np.ptp(positions))
        self._design_matrix = np.column_stack(columns)

    def estimate_effects(self, values: np.ndarray) -> Effects:
        """Return the effects on a metric, in its units. The result is empty if there are too few trials.

        Args:
            values: The metric of each trial, of shape (trials,).
        """
        residual_dof = len(values) - self._design_matrix.shape[1]
        if residual_dof < MIN_RESIDUAL_DOF:
            return {}
        pseudoinverse = np.linalg.pinv(self._design_matrix)
        offsets = values - values[0]
        coefficients = pseudoinverse @ offsets
        residuals = offsets - self._design_matrix @ coefficients
        variances = (pseudoinverse**2).sum(1) * (residuals**2).sum() / residual_dof
        estimates = zip(coefficients[1:], np.sqrt(variances[1:]), strict=True)
        return dict(zip(self.spans, estimates, strict=True))


def select_significant_effects(effects: Effects) -> dict[str, float]:
    """Return the changes that exceed `SIGNIFICANCE_SIGMAS` times their standard error."""
    return {name: change for name, (change, error) in effects.items() if abs(change) > SIGNIFICANCE_SIGMAS * error}


def describe_preferences(space: SearchSpace, ranking: Ranking) -> list[str]:
    """Describe each choice, or third of a range, whose trials score significantly better than those of another."""
    return list(find_preferences(space, ranking).values())


def find_preferences(space: SearchSpace, ranking: Ranking) -> dict[str, str]:
    """Return the description of each preference by hyperparameter name, in descending order of the gain in χ²."""
    total_chi2 = np.array([trial.score for trial in ranking.sorted_trials]) * ranking.held_out_count
    descriptions = {}
    gains = {}
    for name, dimension in space.dimensions.items():
        values = [trial.params[name] for trial in ranking.sorted_trials]
        positions = np.array([dimension.get_position(value) for value in values])
        bin_labels = positions if isinstance(dimension, Choices) else np.digitize(positions, RANGE_BIN_EDGES)
        ranks_by_bin = sorted((np.flatnonzero(bin_labels == label) for label in set(bin_labels)), key=np.mean)
        best_ranks = ranks_by_bin[0]
        worst_ranks = ranks_by_bin[-1]
        rank_difference = worst_ranks.mean() - best_ranks.mean()
        # Without an effect the ranks are uniform, with the variance N² / 12.
        standard_error = len(total_chi2) * ((1 / len(best_ranks) + 1 / len(worst_ranks)) / 12) ** 0.5
        gain = np.median(total_chi2[worst_ranks]) - np.median(total_chi2[best_ranks])
        if rank_difference > SIGNIFICANCE_SIGMAS * standard_error and gain > ranking.margin / 2:
            best_range = _format_range([values[rank] for rank in best_ranks])
            worst_range = _format_range([values[rank] for rank in worst_ranks])
            descriptions[name] = f"{name} at {best_range} (a median χ² {gain:.0f} below that at {worst_range})"
            gains[name] = gain
    return {name: descriptions[name] for name in sorted(descriptions, key=lambda name: -gains[name])}


def format_hyperparameter(value: object) -> str:
    """Return a hyperparameter's value as text, with three significant digits if it is a float."""
    return f"{value:.3g}" if isinstance(value, float) else str(value)


def _format_range(values: list) -> str:
    distinct_values = set(values)  # A choice has one value, so None is never compared.
    low = format_hyperparameter(min(distinct_values))
    high = format_hyperparameter(max(distinct_values))
    return low if low == high else f"{low} to {high}"
