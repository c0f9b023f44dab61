"""Interpolation as matrices, which turns integrals and evolution into fixed weights on nodes."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.polynomial import chebyshev

from gpdml.support.arrays import Array, convert_like, get_array_namespace

STENCIL_SIZE = 6  # nodes, so polynomials of degree five
# Moments and the logarithm of H are smooth in ln(|t| + T_SHIFT_GEV2). Nodes LOG_T_STEP apart give them to 1e-7.
T_SHIFT_GEV2 = 0.02
LOG_T_STEP = 0.1


def compute_lagrange_weights(nodes: np.ndarray, targets: Array) -> Array:
    """Return the weights that interpolate a function from the nearest `STENCIL_SIZE` nodes.

    Args:
        nodes: The increasing positions at which the function is known.
        targets: The positions at which it is needed, as an array or a tensor of any shape.

    Returns:
        The weights, as (*targets.shape, nodes), in the array library of `targets`.
    """
    xp = get_array_namespace(targets)
    points = targets.reshape(-1)
    insertion_indices = xp.searchsorted(convert_like(nodes, targets), points)
    stencil_starts = (insertion_indices - STENCIL_SIZE // 2).clip(0, len(nodes) - STENCIL_SIZE)
    stencils = np.lib.stride_tricks.sliding_window_view(nodes, STENCIL_SIZE).copy()
    distances = list(points - convert_like(stencils, targets)[stencil_starts].T)
    weights = convert_like(np.zeros((len(points), len(nodes))), targets)
    rows = convert_like(np.arange(len(points)), targets)
    for index in range(STENCIL_SIZE):
        denominators = np.delete(stencils[:, [index]] - stencils, index, axis=1).prod(1)
        numerators = math.prod(distances[:index] + distances[index + 1 :])
        weights[rows, stencil_starts + index] = numerators / convert_like(denominators, targets)[stencil_starts]
    return weights.reshape(*targets.shape, len(nodes))


def evaluate_chebyshev_polynomials(z: Array, count: int) -> Array:
    """Return T_0(z) to T_(count - 1)(z), along a new last axis."""
    terms = [z**0, z]
    while len(terms) < count:
        terms.append(2 * z * terms[-1] - terms[-2])
    return get_array_namespace(z).stack(terms, -1)


class TInterpolation(NamedTuple):
    """An interpolation from few values of |t| to many.

    Attributes:
        minus_t: The nodes in GeV^2.
        matrix: Takes a function's values at the nodes to those at the requested points, as (nodes, points).
    """

    minus_t: np.ndarray
    matrix: np.ndarray


def plan_t_interpolation(minus_t: np.ndarray) -> TInterpolation | None:
    """Return an interpolation to `minus_t` in GeV^2, or None if it would not halve the number of evaluations."""
    log_targets = np.log(minus_t + T_SHIFT_GEV2)
    log_nodes = np.arange(np.log(T_SHIFT_GEV2), log_targets.max() + STENCIL_SIZE * LOG_T_STEP, LOG_T_STEP)
    if len(minus_t) <= 2 * len(log_nodes):
        return None
    nodes = (np.exp(log_nodes) - T_SHIFT_GEV2).clip(min=0)
    return TInterpolation(nodes, compute_lagrange_weights(log_nodes, log_targets).T)


@dataclass(frozen=True)
class ChebyshevAxis:
    """Chebyshev nodes for z from 0 to `end`, suited to functions that are smooth in (z + offset)^power.

    Attributes:
        count: The number of nodes.
        end: The upper limit of z.
        offset: The shift of z in the smooth variable.
        power: The exponent of the smooth variable, where 0 stands for the logarithm.
        includes_ends: Whether 0 and `end` are nodes.
    """

    count: int
    end: float
    offset: float
    power: float = 0.0
    includes_ends: bool = True

    def _transform(self, z: Array) -> Array:
        return (z + self.offset) ** self.power if self.power else get_array_namespace(z).log(z + self.offset)

    @cached_property
    def _limits(self) -> np.ndarray:
        return self._transform(np.array([0, self.end]))

    @cached_property
    def _standard_nodes(self) -> np.ndarray:
        return chebyshev.chebpts2(self.count) if self.includes_ends else chebyshev.chebpts1(self.count)

    @cached_property
    def nodes(self) -> np.ndarray:
        """The values of z at the nodes."""
        transformed = np.interp(self._standard_nodes, (-1, 1), self._limits)
        nodes = (transformed ** (1 / self.power) if self.power else np.exp(transformed)) - self.offset
        if self.includes_ends:
            nodes[[0, -1]] = 0, self.end
        return nodes

    @cached_property
    def _coefficient_matrix(self) -> np.ndarray:
        return np.linalg.inv(evaluate_chebyshev_polynomials(self._standard_nodes, self.count)).T

    def compute_interpolation_matrix(self, z: Array) -> Array:
        """Return the matrix (count, len(z)) that takes a function's values at the nodes to its values at z."""
        low, high = self._limits.tolist()
        standard = 2 * (self._transform(z) - low) / (high - low) - 1
        return convert_like(self._coefficient_matrix, z) @ evaluate_chebyshev_polynomials(standard, self.count).T


def create_x_axis(count: int) -> ChebyshevAxis:
    """Return an axis of `count` nodes for integrals over x. A PDF times dx is nearly smooth in x^0.4."""
    return ChebyshevAxis(count, end=1.0, offset=0.0, power=0.4, includes_ends=False)
