"""The values of x at which PDFs are tabulated, evolved and integrated."""

from functools import cache
from itertools import chain

import numpy as np

from gpdml.physics.interpolation import compute_lagrange_weights
from gpdml.support.arrays import Array, get_array_namespace

X_MIN = 1e-9
GAUSS_POINT_COUNT = 4  # in each interval between knots
_SEGMENTS = (
    np.geomspace(X_MIN, 1e-5, 17),
    np.geomspace(1e-5, 0.1, 49),
    np.linspace(0.1, 0.9, 81),
    1 - np.geomspace(0.1, 1e-3, 17),
    [1.0],
)
KNOTS = np.unique([float(f"{x:.6g}") for x in chain(*_SEGMENTS)])


def compute_knot_weights(x: Array) -> Array:
    """Return weights (len(x), knots) that interpolate in ln x."""
    return compute_lagrange_weights(np.log(KNOTS), get_array_namespace(x).log(x))


@cache
def get_cumulative_weights(power: int) -> np.ndarray:
    """Return weights (knots, knots) whose row k integrates x^power f(x) up to knot k, from f at the knots."""
    points, weights = np.polynomial.legendre.leggauss(GAUSS_POINT_COUNT)
    half_widths = np.diff(np.log(KNOTS))[:, None] / 2
    x = KNOTS[:-1, None] * np.exp(half_widths * (1 + points))
    quadrature_weights = half_widths * weights * x ** (power + 1)
    interval_weights = np.einsum("ip,ipk->ik", quadrature_weights, compute_knot_weights(x))
    return np.vstack([np.zeros(len(KNOTS)), interval_weights.cumsum(0)])


def get_moment_weights(n: int) -> np.ndarray:
    """Return the weights that take x f(x) at the knots to the integral of x^(n-1) f(x)."""
    return get_cumulative_weights(n - 2)[-1]
