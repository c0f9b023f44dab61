"""A large table is compressed to a few points with the same chi^2."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from gpdml.data.dataset import Experiment
from gpdml.fitting import compression
from gpdml.fitting.compression import NODE_COUNT, compress_datasets
from gpdml.physics.observables import A_G, create_observable
from gpdml.studies.folds import assign_folds
from gpdml.studies.trials import run_trials
from tests.helpers import SMALL_POINT, create_dataset, create_problem, train_fit


def compute_monopole(minus_t, mass_squared=0.53):
    return 1 / (1 + minus_t / mass_squared)


def create_noisy_dataset(minus_t, scale=1.0, power=1, **fields):
    true_values = scale * compute_monopole(minus_t) ** power
    values = true_values * np.random.default_rng(0).normal(1, 0.03, len(true_values))
    return create_dataset(minus_t, values, 0.03 * true_values, **fields)


@settings(max_examples=25, deadline=None, derandomize=True)
@given(st.sampled_from([1, 2, 7, 60, 2000]), st.floats(0.05, 100), st.floats(0.1, 3), st.integers(1, 3))
def test_compression_preserves_chi2(distinct_t_count, max_minus_t, mass_squared, power):
    rng = np.random.default_rng(distinct_t_count)
    original = create_noisy_dataset(rng.choice(max_minus_t * rng.random(distinct_t_count) ** 3, 2000), power=power)
    values = original.value + original.draw_noise(3, rng)
    [compressed], points = compress_datasets([original], values, np.zeros(values.shape, bool))

    def compute_chi2(dataset, member_values):
        prediction = compute_monopole(dataset.minus_t, mass_squared) ** power
        return (((prediction - member_values) / dataset.error) ** 2).sum(1)

    assert len(compressed) == NODE_COUNT + 1
    assert points.counts.sum() == pytest.approx(2000)
    assert compute_chi2(compressed, points.values.T) == pytest.approx(compute_chi2(original, values), rel=1e-7)


def test_tiny_error_keeps_precision():
    original = create_noisy_dataset(np.linspace(0, 3, 1000))
    original.value[0] = 1
    original.error[0] = 1e-9
    [compressed], points = compress_datasets([original], original.value[None], np.zeros((1, 1000), bool))
    expected = np.linalg.norm((compute_monopole(original.minus_t) - original.value) / original.error)
    actual = np.linalg.norm((compute_monopole(compressed.minus_t) - points.values.T) / compressed.error)
    assert actual == pytest.approx(expected, rel=1e-5)


def create_two_experiment_problem():
    experiments = tuple(Experiment("ab"[row % 3 == 0], 0.01 + 0.04 * (row % 3 == 0)) for row in range(1800))
    large = create_noisy_dataset(
        np.linspace(0.01, 3, 1800), 1.02, 2, observable=create_observable(squared=True), experiments=experiments
    )
    small = create_noisy_dataset(np.linspace(0.1, 6, 20), name="small")
    return create_problem(datasets=[large, small])


def create_gluon_problem():
    large = create_noisy_dataset(np.linspace(0, 2, 1500), 0.5, observable=A_G, name="many")
    small = create_noisy_dataset(np.linspace(0, 2, 30), 0.3, observable=A_G, name="few")
    return create_problem("gluon", [large, small])


@pytest.mark.parametrize("problem_factory", [create_two_experiment_problem, create_gluon_problem])
def test_compression_preserves_results(problem_factory, monkeypatch):
    def compute_results():
        problem = problem_factory()
        [trial] = run_trials(problem, assign_folds(problem.datasets, 3), {0: SMALL_POINT}, 0)
        return trial.values, train_fit(problem, 4).radius().members

    metrics, radii = compute_results()
    monkeypatch.setattr(compression, "NODE_COUNT", 10**6)
    expected_metrics, expected_radii = compute_results()
    assert metrics["cv_chi2"] == pytest.approx(1, abs=0.1)
    assert metrics == pytest.approx(expected_metrics, rel=1e-4, abs=1e-4)
    assert radii == pytest.approx(expected_radii, rel=1e-4)
