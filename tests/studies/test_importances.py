from dataclasses import replace

import numpy as np
import pytest

from gpdml.config.search import SearchSpace
from gpdml.report import study_plots
from gpdml.studies.effects import Regression
from gpdml.studies.importances import compute_importances
from gpdml.studies.ranking import Ranking, Trial

SPACE = SearchSpace.model_validate({"activation": {"choices": ["silu", "tanh"]}, "weight_decay": 1e-5})
POINT_COUNT = 100
NOISE_CHI2 = 0.1


def create_ranking(compute_chi2, trial_count=200, seed=0):
    """Return a ranking, with importances, of trials whose total χ² exceeds 110 by `compute_chi2(point)` plus noise."""
    rng = np.random.default_rng(seed)
    trials = []
    for number in range(trial_count):
        point = {name: dimension.get_value(rng.random()) for name, dimension in SPACE.dimensions.items()}
        score = rng.normal(110 + compute_chi2(point), NOISE_CHI2) / POINT_COUNT
        trials.append(Trial(number, point, "complete", None, None, {"cv_chi2": score}, {}, {}, ""))
    ranking = Ranking("synthetic", trials, POINT_COUNT, NOISE_CHI2 / POINT_COUNT)
    good_scores = np.array([trial.score for trial in ranking.good_trials])
    effects = Regression(SPACE, ranking.good_trials).estimate_effects(good_scores)
    return replace(ranking, importances=compute_importances(SPACE, ranking, effects))


@pytest.mark.parametrize("trial_count", [16, 200])
def test_noise_has_no_importance(trial_count):
    rankings = [create_ranking(lambda _: 0, trial_count, seed) for seed in range(100)]
    assert sum(any(ranking.importances.values()) for ranking in rankings) <= 3  # The expectation is at most 1.


def test_importance_is_explained_variance():
    importances = create_ranking(lambda point: 5 * point["dropout"] + 0.3 * (point["activation"] == "tanh")).importances
    variances = {"dropout": 1 / 12, "activation": 0.15**2}
    expected = {name: variance / (sum(variances.values()) + NOISE_CHI2**2) for name, variance in variances.items()}
    assert {name: value for name, value in importances.items() if value} == pytest.approx(expected, abs=0.06)
    assert importances.keys() == SPACE.dimensions.keys()


@pytest.mark.parametrize(
    "compute_chi2", [lambda point: 50 * (point["width"] < 32), lambda point: 50 * (not 32 < point["width"] < 64)]
)
def test_effect_outside_good_trials(compute_chi2):
    importances = create_ranking(compute_chi2).importances
    assert [name for name, value in importances.items() if value] == ["width"]
    assert importances["width"] > 0.4


def test_plot_of_zero_importances():
    plot = study_plots.plot_importances(create_ranking(lambda _: 0), "inputs")
    assert plot.render_png().startswith(b"\x89PNG")
