"""The nodes on which the models are computed. Their number does not grow with the number of data points."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.polynomial import chebyshev

from gpdml.config.card import Card
from gpdml.physics.interpolation import (
    ChebyshevAxis,
    compute_lagrange_weights,
    create_x_axis,
    evaluate_chebyshev_polynomials,
)
from gpdml.physics.pdf import MAX_NORMAL_SCORE, Pdf
from gpdml.support.arrays import Array, convert_like, get_array_namespace

TANH_INPUT_SCALE = 1.8  # It keeps the network's inputs u and v nearly linear over the bulk of the PDF.
MAX_Z = 4.2  # standard deviations
GLUON_X_OFFSET = 1e-4  # The paper's gluon network takes the logarithm of x plus this.
T_OFFSET_GEV2 = 0.1  # The mixture's curves are smooth in the logarithm of |t| plus this.
MIN_T_NODE_COUNT = 4
MIN_INTEGRAL_NODE_COUNT = 16


@dataclass(frozen=True)
class MixtureGrid:
    """Equally spaced nodes in z and in the normal score of x, and Chebyshev nodes in v.

    Attributes:
        score_count: The number of nodes in the normal score, which `Pdf.compute_normal_scores` defines.
        z_count: The number of nodes in z.
        v_count: The number of nodes in v.
        t_axis: The nodes from which curves are interpolated in t within its range, if there are any.
        direction_count: The number of linear combinations of the features that the solver varies. The features are
            strongly correlated, so few are enough.
    """

    score_count: int
    z_count: int
    v_count: int = 9
    t_axis: ChebyshevAxis | None = None
    direction_count: int = 24

    @cached_property
    def scores(self) -> np.ndarray:
        """The nodes in the normal score of x."""
        return np.linspace(-MAX_NORMAL_SCORE, MAX_NORMAL_SCORE, self.score_count)

    @cached_property
    def z(self) -> np.ndarray:
        """The nodes in the standard normal variable z."""
        return np.linspace(-MAX_Z, MAX_Z, self.z_count)

    @cached_property
    def z_weights(self) -> np.ndarray:
        """The standard normal's weights at the nodes in z. Here they converge far faster than Gauss-Hermite weights."""
        densities = np.exp(-(self.z**2) / 2)
        return densities / densities.sum()

    @cached_property
    def points(self) -> np.ndarray:
        """The network's inputs (u, v), as (scores times nodes in v, 2)."""
        u, v = np.meshgrid(np.tanh(self.scores / TANH_INPUT_SCALE), chebyshev.chebpts1(self.v_count), indexing="ij")
        return np.column_stack([u.ravel(), v.ravel()])

    @cached_property
    def coefficient_matrix(self) -> np.ndarray:
        """The matrix that maps values on the nodes in v to Chebyshev coefficients."""
        return np.linalg.inv(evaluate_chebyshev_polynomials(chebyshev.chebpts1(self.v_count), self.v_count))

    def compute_interpolation_weights(self, pdf: Pdf, component: str, x: Array) -> Array:
        """Return the weights that interpolate a ratio of `component` from the nodes in the score to `x`."""
        return compute_lagrange_weights(self.scores, pdf.compute_normal_scores(component, x))


@dataclass(frozen=True)
class PaperGrid:
    """The Chebyshev nodes on which the paper's network is evaluated, and between which it is interpolated.

    Attributes:
        x_axis: The nodes in x.
        t_axis: The nodes in |t|, in GeV^2.
    """

    x_axis: ChebyshevAxis
    t_axis: ChebyshevAxis

    @cached_property
    def integral_axis(self) -> ChebyshevAxis:
        """The finer nodes in x on which integrals over x are computed."""
        return create_x_axis(max(MIN_INTEGRAL_NODE_COUNT, 2 * self.x_axis.count))

    @cached_property
    def integral_interpolation(self) -> np.ndarray:
        """The matrix that interpolates from the nodes of `x_axis` to those of `integral_axis`."""
        return self.x_axis.compute_interpolation_matrix(self.integral_axis.nodes).T

    def compute_interpolation_weights(self, pdf: Pdf, component: str, x: Array) -> Array:
        """Return the weights that interpolate a ratio from the nodes of `integral_axis` to `x`."""
        return self.integral_axis.compute_interpolation_matrix(x).T


def create_mixture_grids(max_minus_t: float, *, has_gpd_points: bool) -> tuple[MixtureGrid, MixtureGrid, MixtureGrid]:
    """Return the grids for Adam, for the solver, and for the final check and the saved table.

    The solver's scores are every other score of the final grid.

    Args:
        max_minus_t: The largest |t| of the data, in GeV^2.
        has_gpd_points: Whether the data have values of H or E. Their structure in x needs more scores.
    """

    def create_t_axis(nodes_per_e_fold: float) -> ChebyshevAxis:
        e_folds = math.log1p(max_minus_t / T_OFFSET_GEV2)
        node_count = MIN_T_NODE_COUNT + math.ceil(nodes_per_e_fold * e_folds)
        return ChebyshevAxis(node_count, max_minus_t, T_OFFSET_GEV2)

    adam_score_count = 41 if has_gpd_points else 11
    solver_score_count = 41 if has_gpd_points else 21
    direction_count = 48 if has_gpd_points else 24
    return (
        MixtureGrid(adam_score_count, z_count=9, v_count=5, t_axis=create_t_axis(1.2)),
        MixtureGrid(solver_score_count, z_count=15, t_axis=create_t_axis(2.4)),
        MixtureGrid(2 * solver_score_count - 1, z_count=25, t_axis=create_t_axis(4), direction_count=direction_count),
    )


def create_paper_x_axis(card: Card, node_count: int) -> ChebyshevAxis:
    """Return the paper's nodes in x. The gluon's are denser at small x, as its network has ln x among its inputs."""
    return ChebyshevAxis(node_count, 1.0, offset=GLUON_X_OFFSET if "gluon" in card.components else 1.0)


def count_paper_inputs(card: Card) -> int:
    """Return the number of columns that `build_paper_inputs` gives for `card`."""
    return 3 if "gluon" in card.components else 2


def build_paper_inputs(card: Card, x: np.ndarray, minus_t: Array) -> Array:
    """Return the inputs of the paper's network, as (x times t, inputs): x, |t| and, for the gluon, ln x."""
    namespace = get_array_namespace(minus_t)
    x_column = convert_like(x.repeat(len(minus_t)), minus_t)
    columns = [x_column, namespace.tile(minus_t, (len(x),))]
    if "gluon" in card.components:
        columns.append(namespace.log(x_column + GLUON_X_OFFSET))
    return namespace.stack(columns, 1)
