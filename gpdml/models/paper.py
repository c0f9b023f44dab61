"""The paper's ansatz, its Eqs. 3, 23 and 24.

quark:  H / q_v = exp(-c |t| + network(x, |t|))
gluon:  H / xg  = exp(-c |t| + tanh(network(x, |t|, ln x)) |t| / (1 + |t|))
"""

from collections.abc import Callable, Sequence
from typing import Any, Self, cast

import numpy as np
import torch
from torch import Tensor, nn

from gpdml.config.card import FunctionKey, PaperCard
from gpdml.config.search import Hyperparameters
from gpdml.data.problem import Problem
from gpdml.models.differentiable import Differentiable, Quadrature
from gpdml.models.grids import PaperGrid, build_paper_inputs, count_paper_inputs, create_paper_x_axis
from gpdml.models.network import BatchedNetwork
from gpdml.models.trainable import Trainable, TrainingGrids
from gpdml.physics.functionals import LinearFunctional
from gpdml.physics.interpolation import ChebyshevAxis
from gpdml.physics.kinematics import Kinematics
from gpdml.physics.pdf import Pdf
from gpdml.physics.transverse import Kernel, compute_exponential
from gpdml.support.arrays import Array
from gpdml.support.errors import ArgumentError
from gpdml.support.hashing import create_rng

RHO_MASS_SQUARED_GEV2 = 0.5  # Form factors are smooth in the logarithm of |t| plus this.
MAX_EXPONENT = 60  # It keeps a diverging member finite.
MIN_FINE_X_NODE_COUNT = 16
MIN_FINE_T_NODE_COUNT = 48
EXTRA_FINE_NODE_COUNT = 8  # the minimum by which each axis of the fine grid exceeds the card's count


class Ansatz(Differentiable):
    """The paper's ansatz during training.

    Args:
        quadrature: The constant weights, on a `PaperGrid`.
        c: The Regge slopes in GeV^-2, as (members, 1).
        compute_network_term: Returns the network's term in the exponent at any x and |t|, as (members, x, t).
    """

    def __init__(
        self, quadrature: Quadrature, c: Tensor, compute_network_term: Callable[[np.ndarray, Array], Tensor]
    ) -> None:
        super().__init__(quadrature)
        self.grid = cast(PaperGrid, quadrature.grid)
        self.c = c
        self._compute_network_term = compute_network_term
        self._term_on_nodes = compute_network_term(self.grid.x_axis.nodes, self.grid.t_axis.nodes)

    def get_regge_slope(self, function: FunctionKey) -> Tensor:
        """Return each member's c, in GeV^-2."""
        return self.c[:, 0]

    def _apply_directly(
        self, functional: LinearFunctional, coordinates: Kinematics, kernel: Kernel, points: Array
    ) -> Tensor:
        if kernel is not compute_exponential:
            raise ArgumentError("the paper's recipe has no transverse densities during training")
        [weights] = self.quadrature.get_weights(functional, coordinates).values()
        ratios = self._cache.get_or_compute("ratio", [points], lambda: self._compute_ratio(points))
        return torch.bmm(weights, ratios)

    def _compute_ratio(self, minus_t: Array) -> Tensor:
        """Return H / PDF, as (members, the nodes of the integral over x, t)."""
        if minus_t is self.grid.t_axis.nodes:
            term = self._term_on_nodes
        elif minus_t.max() <= self.max_minus_t:
            term = self._term_on_nodes @ self.quadrature.get_interpolation(minus_t)
        else:
            term = self._compute_network_term(self.grid.x_axis.nodes, minus_t)
        exponent = torch.addcmul(term, self.c[..., None], self.quadrature.to_tensor(-minus_t))
        exponent = self.quadrature.to_tensor(self.grid.integral_interpolation) @ exponent
        return exponent.clamp(max=MAX_EXPONENT).exp()


class PaperGPD(Trainable):
    """The ansatz as a PyTorch module, with one member for each seed. It has the arguments of `GPD`, but no anchors."""

    def __init__(self, pdf: Pdf, *, seeds: Sequence[int], anchors: None = None, **settings: Any) -> None:
        super().__init__()
        self.card = cast(PaperCard, pdf.card)
        hyperparameters = Hyperparameters.model_validate(settings)
        self.hidden = BatchedNetwork(self.card, count_paper_inputs(self.card), hyperparameters, seeds, xavier=True)
        feature_count = self.hidden.feature_count
        weights = np.array([create_rng("output layer", seed).uniform(-1, 1, (feature_count, 1)) for seed in seeds])
        xavier_bound = np.sqrt(6 / (feature_count + 1))
        self.output = nn.Parameter(torch.tensor(weights * xavier_bound, dtype=torch.float32))
        self.bias = nn.Parameter(torch.zeros(len(seeds), 1, 1))
        self.shifts = nn.Parameter(torch.zeros(len(seeds), 1))

    @staticmethod
    def create_grids(problem: Problem) -> TrainingGrids:
        """Return three grids for Adam, as the network would oscillate between fixed nodes, and one finer grid."""
        card = cast(PaperCard, problem.card)

        def create_grid(x_count: int, t_count: int) -> PaperGrid:
            t_axis = ChebyshevAxis(t_count, problem.max_minus_t, RHO_MASS_SQUARED_GEV2)
            return PaperGrid(create_paper_x_axis(card, x_count), t_axis)

        training = card.training
        adam_grids = [create_grid(training.x_nodes + offset, training.t_nodes - offset) for offset in (0, 1, -1)]
        fine_grid = create_grid(
            max(MIN_FINE_X_NODE_COUNT, training.x_nodes + EXTRA_FINE_NODE_COUNT),
            max(MIN_FINE_T_NODE_COUNT, training.t_nodes + EXTRA_FINE_NODE_COUNT),
        )
        return TrainingGrids(adam_grids, [fine_grid])

    @staticmethod
    def clip_gradients(gradients: Sequence[Tensor]) -> None:
        """Clip each member's gradient to a norm of 1, as the paper does. One norm for all would couple the members."""
        norms = torch.cat([gradient.flatten(1) for gradient in gradients], 1).norm(dim=1).clamp_(min=1)
        for gradient in gradients:
            gradient /= norms.view(-1, *[1] * (gradient.ndim - 1))

    @classmethod
    def build_model(cls, modules: Sequence[Self], quadrature: Quadrature) -> Ansatz:
        """Return the members of all `modules` as one `Ansatz` on the grid of `quadrature`."""

        def compute_network_terms(x: np.ndarray, minus_t: Array) -> Tensor:
            return torch.cat([module.compute_network_term(x, minus_t) for module in modules])

        c = torch.cat([module.compute_c() for module in modules])
        return Ansatz(quadrature, c, compute_network_terms)

    def compute_c(self) -> Tensor:
        """Return the Regge slopes in GeV^-2, as (members, 1)."""
        return self.card.model.start_c + self.shifts.double()

    def compute_network_term(self, x: np.ndarray, minus_t: Array) -> Tensor:
        """Return the network's term in the exponent at `x` and `minus_t` in GeV^2, as (members, x, t)."""
        features = self.hidden(self.convert_inputs(build_paper_inputs(self.card, x, minus_t)))
        term = torch.baddbmm(self.bias, self.output.mT, features.mT).view(-1, len(x), len(minus_t))
        if "gluon" in self.card.components:
            term = term.tanh() * self.convert_inputs(minus_t / (1 + minus_t))
        return term.double()
