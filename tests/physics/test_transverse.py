"""Densities and radii, against closed forms."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import k0, k1

from gpdml.physics.transverse import (
    SLOPE_MINUS_T,
    compute_gaussian,
    compute_signed_root,
    compute_slope_fm2,
    transform_numerically,
)

HBAR_C = 0.1973269804
B_FM = np.geomspace(0.01, 2, 40)
B_INVERSE_GEV = B_FM / HBAR_C


@given(st.floats(0.01, 20))
def test_exponential_transforms_to_gaussian(slope):
    b_fm = np.append(0, B_FM)
    expected = np.exp(-((b_fm / HBAR_C) ** 2) / (4 * slope)) / (4 * np.pi * slope * HBAR_C**2)
    density = transform_numerically(lambda minus_t: np.exp(-slope * minus_t), compute_gaussian, b_fm)
    assert density == pytest.approx(expected, abs=1e-4 * expected[0])


@pytest.mark.parametrize("mass", [0.5, 0.77, 2.0, 5.0])
def test_monopole_transforms_to_k0(mass):
    expected = mass**2 * k0(mass * B_INVERSE_GEV) / (2 * np.pi * HBAR_C**2)
    density = transform_numerically(lambda minus_t: 1 / (1 + minus_t / mass**2), compute_gaussian, B_FM)
    assert density == pytest.approx(expected, rel=1e-3, abs=1e-5 * expected[0])


def test_dipole_transforms_to_k1():
    expected = B_INVERSE_GEV * k1(B_INVERSE_GEV) / (4 * np.pi * HBAR_C**2)
    density = transform_numerically(lambda minus_t: 1 / (1 + minus_t) ** 2, compute_gaussian, B_FM)
    assert density == pytest.approx(expected, rel=1e-4)


def test_rho_pole_radius():
    monopole = 1 / (1 + SLOPE_MINUS_T / 0.775**2)
    radius = compute_signed_root(6 * compute_slope_fm2(monopole))
    assert radius == pytest.approx(np.sqrt(6) * HBAR_C / 0.775, rel=1e-6)
