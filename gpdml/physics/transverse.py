"""From momentum transfer to transverse space: radii and densities.

A kernel gives what a ratio exp(-slope |t|) contributes to a result, at some values of |t| or of b.
"""

from collections.abc import Callable
from functools import lru_cache

import numpy as np

from gpdml.physics.constants import HBAR_C_GEV_FM, NUCLEON_MASS_GEV
from gpdml.support.arrays import Array, get_array_namespace

type Kernel = Callable[[Array, Array], Array]

SLOPE_MINUS_T = np.array([0.0, 1e-7])  # GeV^2: the values of |t| from which derivatives at t = 0 are taken
MOMENTA_GEV = np.geomspace(1e-6, 1e6, 384)  # of the Hankel transform; near x = 1, H can extend to |t| of many thousands
SMALLEST_TRANSFORMED_B = 1e-4  # GeV^-1. Below it J0 does not oscillate where H is finite, so a plain sum suffices.


def compute_slope_fm2(values: Array) -> Array:
    """Return minus the derivative by |t| at t = 0 in fm^2, from `values` at `SLOPE_MINUS_T` along the last axis."""
    return HBAR_C_GEV_FM**2 * (values[..., 0] - values[..., 1]) / SLOPE_MINUS_T[1]


def compute_signed_root(square: Array) -> Array:
    """Return the root of the absolute value of `square`, with the sign of `square`."""
    return get_array_namespace(square).sign(square) * abs(square) ** 0.5


def compute_exponential(slope: Array, minus_t: Array) -> Array:
    """Return the kernel of a GPD, exp(-slope |t|), for `slope` in GeV^-2 and `minus_t` in GeV^2."""
    return get_array_namespace(slope).exp(slope * -minus_t)


def compute_gaussian(slope: Array, b_fm: Array) -> Array:
    """Return the kernel of a density, which is the Fourier transform of exp(-slope |t|), per fm^2."""
    area_fm2 = 4 * HBAR_C_GEV_FM**2 * slope
    return get_array_namespace(slope).exp(b_fm**2 * (-1 / area_fm2)) * (1 / (np.pi * area_fm2))


def compute_distortion(slope: Array, b_fm: Array) -> Array:
    """Return the kernel -(d rho / db) / (2 M b) per fm^3. For E, b_y times it is what polarisation adds to rho."""
    return compute_gaussian(slope, b_fm) / (4 * NUCLEON_MASS_GEV * HBAR_C_GEV_FM * slope)


def transform_numerically(function: Callable[[np.ndarray], np.ndarray], kernel: Kernel, points: np.ndarray) -> Array:
    """Return what `kernel` gives for a function of |t| that need not be a sum of exponentials.

    Args:
        function: Takes values of |t| in GeV^2, and returns an array with those along its last axis.
        kernel: `compute_exponential`, `compute_gaussian` or `compute_distortion`.
        points: The values of |t| or of b that `kernel` takes.
    """
    if kernel is compute_exponential:
        return function(points)
    values = function(MOMENTA_GEV**2)

    def compute_density(b_fm: np.ndarray) -> np.ndarray:
        return values @ _compute_hankel_matrix(tuple(b_fm)) / (2 * np.pi * HBAR_C_GEV_FM**2)

    if kernel is compute_gaussian:
        return compute_density(points)
    derivative = (compute_density(1.01 * points) - compute_density(0.99 * points)) / (0.02 * points)
    return -derivative * HBAR_C_GEV_FM / (2 * NUCLEON_MASS_GEV * points)


@lru_cache(maxsize=4)
def _compute_hankel_matrix(b_fm: tuple[float, ...]) -> np.ndarray:
    """Return the matrix of the Hankel transform from `MOMENTA_GEV` to `b_fm`, by transforming the identity."""
    from scipy import fft, interpolate, special  # They are slow to import, and a mixture does not need them.

    step = np.log(MOMENTA_GEV[1] / MOMENTA_GEV[0])
    offset = fft.fhtoffset(step, mu=0)
    b_nodes = np.exp(offset) / MOMENTA_GEV[::-1]
    b = np.array(b_fm) / HBAR_C_GEV_FM  # GeV^-1
    node_values = fft.fht(np.diag(MOMENTA_GEV), step, mu=0, offset=offset) / b_nodes
    spline = interpolate.make_interp_spline(np.log(b_nodes), node_values, k=7, axis=1)
    matrix = spline(np.log(b.clip(min=SMALLEST_TRANSFORMED_B)))
    is_central = b < SMALLEST_TRANSFORMED_B
    matrix[:, is_central] = step * MOMENTA_GEV[:, None] ** 2 * special.j0(np.outer(MOMENTA_GEV, b[is_central]))
    return matrix
