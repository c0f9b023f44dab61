from types import SimpleNamespace

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import minimize_scalar

from gpdml import losses
from gpdml.config import workspace
from gpdml.data.reader import read_dataset
from gpdml.physics.observables import A_G, create_observable
from gpdml.sectors import GLUON
from tests.helpers import create_dataset


def test_na7_gives_published_radius():
    """Amendolia et al. (1986) quote r^2 = 0.431 +- 0.010 fm^2 and n = 0.991 for a pole with a constrained scale."""
    na7 = read_dataset(workspace.find_path("data/quark/na7_1986.csv"))

    def evaluate_pole(r_squared):
        prediction = 1 / (1 + na7.minus_t * r_squared / 6 / 0.1973269804**2) ** 2
        chi2, factor = losses.Chi2([na7])(torch.tensor(prediction)[None])
        return float(chi2), float(factor)

    best_r_squared = minimize_scalar(lambda r_squared: evaluate_pole(r_squared)[0], bounds=(0.3, 0.6)).x
    min_chi2, factor = evaluate_pole(best_r_squared)
    one_sigma_chi2, _ = evaluate_pole(best_r_squared + 0.010)
    assert best_r_squared == pytest.approx(0.431, abs=0.001)
    assert factor == pytest.approx(0.991, abs=0.001)
    assert one_sigma_chi2 - min_chi2 == pytest.approx(1, abs=0.15)


@given(st.integers(0, 10**6), st.floats(0, 0.2), st.floats(0, 0.9))
def test_fitted_factor_equals_prediction_covariance(seed, normalisation, correlation):
    rng = np.random.default_rng(seed)
    value = rng.uniform(0.5, 1, 6)
    prediction = rng.uniform(0.5, 1, 6)
    error = rng.uniform(0.01, 0.1, 6)
    covariance = np.outer(error, error) * correlation ** np.abs(np.subtract.outer(range(6), range(6)))
    dataset = create_dataset(range(6), value, error, covariance=covariance, normalisation=max(normalisation, 1e-9))
    masks = np.array([[True] * 6, rng.permutation([True] * 4 + [False] * 2)])
    chi2, _ = losses.Chi2([dataset], np.tile(value, (2, 1)), masks)(torch.tensor(np.tile(prediction, (2, 1))))
    for actual, mask in zip(chi2[:, 0], masks, strict=True):
        total_covariance = (covariance + normalisation**2 * np.outer(prediction, prediction))[np.ix_(mask, mask)]
        residual = (value - prediction)[mask]
        assert float(actual) == pytest.approx(residual @ np.linalg.solve(total_covariance, residual), rel=1e-7)


def test_each_lattice_dataset_has_free_factor():
    curve = np.array([0.3, 0.2, 0.1])
    datasets = [create_dataset([0, 1, 2], factor * curve, 0.01, A_G) for factor in (1.5, 2.2)]
    chi2, factors = losses.Chi2(datasets)(torch.tensor(np.tile(curve, 2))[None])
    assert factors[0].tolist() == pytest.approx([1.5, 2.2])
    assert chi2.max() < 1e-6


def test_each_x_of_h_has_free_factor():
    """The stated `normalisation` does not constrain those factors."""
    prediction = np.array([[1, 0.5, 1, 0.5]])
    values = prediction[0] * [2.4, 2.4, 0.85, 0.85]
    gpd = create_observable("valence", None)
    chi2 = losses.Chi2([create_dataset([0, 1, 0, 1], values, 1e-3, gpd, x=[0.2, 0.2, 0.5, 0.5], normalisation=0.02)])
    shifts = chi2.solve_shifts(prediction)
    assert shifts[0] == pytest.approx([1.4, -0.15])
    assert chi2.compute_residuals(prediction, shifts) == pytest.approx(0, abs=1e-5)


def test_chi2_is_twice_differentiable():
    prediction = torch.tensor([[0.8, 0.75, 0.5]], dtype=torch.float64, requires_grad=True)
    chi2 = losses.Chi2([create_dataset([0.1, 0.2, 0.3], [0.9, 0.7, 0.6], 0.02, normalisation=0.05)])
    assert torch.autograd.gradcheck(chi2, prediction)
    assert torch.autograd.gradgradcheck(chi2, prediction)


def test_chi2_hessian_is_twice_inverse_covariance():
    prediction = torch.tensor([[0.8, 0.75, 0.5]], dtype=torch.float64, requires_grad=True)
    covariance = 0.02**2 * (0.5 + 0.5 * np.eye(3))
    chi2 = losses.Chi2([create_dataset([0.1, 0.2, 0.3], [0.9, 0.7, 0.6], 0.02, covariance=covariance)])
    hessian = torch.autograd.functional.hessian(lambda values: chi2(values)[0].sum(), prediction)
    assert hessian.squeeze().numpy() == pytest.approx(2 * np.linalg.inv(covariance))


def test_gluon_regulariser_includes_slope():
    model = SimpleNamespace(card=GLUON, max_minus_t=2.0, integral=lambda minus_t: torch.tensor(3 * minus_t)[None])
    expected = np.mean(9 * np.linspace(0, 2, 16) ** 2) + 9
    assert losses.regulariser(model, 0.1).square().sum().item() == pytest.approx(0.1 * expected)
