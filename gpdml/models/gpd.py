"""The `tuned` recipe's model as a PyTorch module. Studies and fits train this class.

Its network gives the correction D of mixture.py, where P is the member's random prior function:

    D(u, v) = field_width / sqrt(lambda) * (P(u, v) + features(u, v) . w)
"""

import copy
from collections.abc import Sequence
from typing import Any, Self, cast

import numpy as np
import torch
from torch import Tensor, nn

from gpdml.config.arguments import check_names_known
from gpdml.config.card import Card
from gpdml.config.search import Hyperparameters
from gpdml.data.problem import Problem
from gpdml.models.differentiable import Quadrature
from gpdml.models.grids import MixtureGrid, create_mixture_grids
from gpdml.models.mixture import Mixture
from gpdml.models.network import BatchedNetwork
from gpdml.models.scalars import ScalarLayout
from gpdml.models.trainable import Trainable, TrainingGrids
from gpdml.physics.constants import INPUT_SCALE_GEV as MU
from gpdml.physics.functionals import GpdValue
from gpdml.physics.pdf import Pdf
from gpdml.support.arrays import Array
from gpdml.support.errors import ArgumentError
from gpdml.support.hashing import create_rng

DEFAULT_GRID = MixtureGrid(score_count=41, z_count=25)  # for direct calls of the module
MIN_LEARNING_RATE_TIMES_STEPS = 2.0  # the output layer's minimum learning rate, times the number of steps
NETWORK_INPUT_COUNT = 2  # u and v
MIN_PRIOR_WIDTH = 1e-30  # It avoids 0 / 0 in the pull of a fixed scalar.
FEATURE_NORM_EPSILON = 1e-6  # It avoids division by zero if the features are constant.


class GPD(Trainable):
    """The trainable GPD, with one member for each row of `pdf`. `model(x, minus_t)` is H, as (members, x, t).

    Its results are differentiable tensors. Their arguments `x`, `minus_t` and `b_fm` are numbers, or one-dimensional
    arrays or tensors. An argument outside its physical range raises an `ArgumentError`.

    Args:
        pdf: The members' forward limits, and the card.
        seeds: Each member's seed of its network, by default 0, 1, 2 and so on.
        anchors: The centres of each member's priors on the scalars, as (members, scalars). With them, each member also
            has its own random prior function P. Without them, each member starts at the centre of the card's prior,
            which is where `prior()` is zero.
        **settings: Hyperparameters, such as `width` and `depth`. An omitted one has the value nearest to its default
            that the card's `search` allows. The default `dropout` is 0.

    Attributes:
        hidden: The members' hidden layers.
        output: The output layer w, as (members, features, functions).
        shifts: The change of the scalars from `start`, as (members, scalars).
        layout: The order of the scalars.
        start: The scalars' initial values, as (members, scalars).
        anchors: The centres of the scalars' priors, as (members, scalars).
        widths: The widths of those priors, as (scalars,). A scalar of width zero is fixed.
        amplitudes: field_width / sqrt(lambda), as (members, functions).
        prior_weights: The output layer of P, as (members, features, functions).

    Raises:
        GpdmlError: If a hyperparameter is unknown, lambda is zero, or the card's network cannot be built.
    """

    betas = (0.9, 0.99)  # A training of few steps needs a short average of the squared gradients.
    start: Tensor
    anchors: Tensor
    widths: Tensor
    amplitudes: Tensor
    prior_weights: Tensor

    def __init__(
        self, pdf: Pdf, *, seeds: Sequence[int] | None = None, anchors: np.ndarray | None = None, **settings: Any
    ) -> None:
        super().__init__()
        card = pdf.card
        self.pdf = pdf
        self.card = card
        hyperparameters = _complete_hyperparameters(card, settings)
        seeds = list(range(len(pdf)) if seeds is None else seeds)
        self.hidden = BatchedNetwork(card, NETWORK_INPUT_COUNT, hyperparameters, seeds)
        self.layout = ScalarLayout(card)
        output_shape = (self.hidden.feature_count, len(card.functions))
        self.output = nn.Parameter(torch.zeros(len(seeds), *output_shape))
        self.shifts = nn.Parameter(torch.zeros(len(seeds), len(self.layout)))

        # A list keeps the untrained network out of the state dict, as the seeds reproduce it.
        self._untrained_networks: list[BatchedNetwork] = []
        if anchors is None:
            anchors = np.tile(self.layout.centres, (len(seeds), 1))
        else:
            self._untrained_networks.append(copy.deepcopy(self.hidden).eval().requires_grad_(False))
        self._prior_functions: dict[MixtureGrid, Tensor] = {}
        amplitudes = [prior.field_width / hyperparameters.lambda_**0.5 for prior in card.functions.values()]
        constants = {
            "anchors": anchors,
            "start": self.layout.compute_initial_values(anchors),
            "widths": self.layout.widths,
            "amplitudes": np.tile(amplitudes, (len(seeds), 1)),
            "prior_weights": [create_rng("prior function", seed).standard_normal(output_shape) for seed in seeds],
        }
        for name, values in constants.items():
            self.register_buffer(name, torch.tensor(np.array(values)), persistent=False)

    def build_mixture(self) -> Mixture:
        """Return the `Mixture` at the current parameters. It computes each of this module's results."""
        return self.build_model([self], Quadrature(self.pdf, DEFAULT_GRID, self.output.device))

    def forward(self, x: Array, minus_t: Array, flavour: str | None = None, kind: str = "H", mu: float = MU) -> Tensor:
        """Return the GPD H(x, t) or E(x, t).

        Args:
            x: The momentum fractions, from 1e-9 to 1.
            minus_t: The values of |t| in GeV^2.
            flavour: The flavour, by default the only component or else `valence`.
            kind: "H", or for the nucleon "E".
            mu: The scale in GeV, from 1.3 to 100.

        Returns:
            A tensor of shape (members, x, t).
        """
        return self.build_mixture()(x, minus_t, flavour, kind, mu)

    def ratio(self, x: Array, minus_t: Array, flavour: str | None = None, kind: str = "H", mu: float = MU) -> Tensor:
        """Return the GPD over each member's own forward limit.

        Args:
            x: The momentum fractions, from 1e-9 to 1.
            minus_t: The values of |t| in GeV^2.
            flavour: The flavour, by default the only component or else `valence`.
            kind: "H", or for the nucleon "E".
            mu: The scale in GeV, from 1.3 to 100.

        Returns:
            A tensor of shape (members, x, t).
        """
        return self.build_mixture().ratio(x, minus_t, flavour, kind, mu)

    def integral(self, minus_t: Array) -> Tensor:
        """Return the card's main form factor, such as F(t) or A_g(t).

        Args:
            minus_t: The values of |t| in GeV^2.

        Returns:
            A tensor of shape (members, t).
        """
        return self.build_mixture().integral(minus_t)

    def moment(self, n: int, minus_t: Array, flavour: str | None = None, kind: str = "H", mu: float = MU) -> Tensor:
        """Return the Mellin moment A_n0(t), or B_n0(t) of E.

        Args:
            n: The order, from the flavour's lowest finite moment to 20.
            minus_t: The values of |t| in GeV^2.
            flavour: The flavour, by default the only component or else `valence`.
            kind: "H", or for the nucleon "E".
            mu: The scale in GeV, from 1.3 to 100.

        Returns:
            A tensor of shape (members, t).
        """
        return self.build_mixture().moment(n, minus_t, flavour, kind, mu)

    def mean_square_b(self, x: Array, flavour: str | None = None, kind: str = "H", mu: float = MU) -> Tensor:
        """Return the mean squared impact parameter <b^2>(x).

        Args:
            x: The momentum fractions, from 1e-9 to 1.
            flavour: The flavour, by default the only component or else `valence`.
            kind: "H", or for the nucleon "E".
            mu: The scale in GeV, from 1.3 to 100.

        Returns:
            A tensor of shape (members, x), in fm^2.
        """
        return self.build_mixture().mean_square_b(x, flavour, kind, mu)

    def density(self, x: Array, b_fm: Array, flavour: str | None = None, kind: str = "H", mu: float = MU) -> Tensor:
        """Return the transverse density rho(x, b), which integrates to the forward limit.

        Args:
            x: The momentum fractions, from 1e-9 to 1.
            b_fm: The impact parameters in fm, from 0 to 100.
            flavour: The flavour, by default the only component or else `valence`.
            kind: "H", or for the nucleon "E".
            mu: The scale in GeV, from 1.3 to 100.

        Returns:
            A tensor of shape (members, x, b), per fm^2.
        """
        return self.build_mixture().density(x, b_fm, flavour, kind, mu)

    def compute_distortion(self, x: Array, b_fm: Array, flavour: str | None = None, mu: float = MU) -> Tensor:
        """Return the term that a proton's polarisation along b_x adds to rho, divided by b_y.

        Args:
            x: The momentum fractions, from 1e-9 to 1.
            b_fm: The impact parameters in fm, from 0 to 100.
            flavour: The flavour, by default the only component or else `valence`.
            mu: The scale in GeV, from 1.3 to 100.

        Returns:
            A tensor of shape (members, x, b), per fm^3.
        """
        return self.build_mixture().compute_distortion(x, b_fm, flavour, mu)

    def prior(self) -> Tensor:
        """Return the prior's term in the loss: the sum of the squares of the scalars' pulls and of `output`.

        Returns:
            A tensor of shape (members,).
        """
        return self.compute_loss_terms([self])["prior"]

    @staticmethod
    def create_grids(problem: Problem) -> TrainingGrids:
        """Return one coarse grid for Adam, and two finer grids for the refinement."""
        has_gpd_points = any(
            isinstance(observable.functional, GpdValue)
            for dataset in problem.datasets
            for observable in dataset.observables
        )
        adam_grid, *refinement_grids = create_mixture_grids(problem.max_minus_t, has_gpd_points=has_gpd_points)
        return TrainingGrids([adam_grid], refinement_grids)

    def get_learning_rates(self, hyperparameters: Hyperparameters, steps: int) -> dict[Tensor, float]:
        """Add a rate for the output layer, at which it can traverse its prior's width within `steps` steps."""
        output_rate = max(hyperparameters.learning_rate, MIN_LEARNING_RATE_TIMES_STEPS / steps)
        return super().get_learning_rates(hyperparameters, steps) | {self.output: output_rate}

    # Modules differ only in their networks' shapes. The class methods batch all other work, which saves most time.

    @classmethod
    def build_model(cls, modules: Sequence[Self], quadrature: Quadrature) -> Mixture:
        """Return the members of all `modules` as one `Mixture` on the grid of `quadrature`."""
        grid = cast(MixtureGrid, quadrature.grid)
        features = [module.compute_centred_features(grid) for module in modules]
        outputs = [
            torch.bmm(module.output.mT, module_features.mT)
            for module, module_features in zip(modules, features, strict=True)
        ]
        learned_functions = torch.cat(outputs).mT
        prior_functions = torch.cat([module.get_prior_function(grid) for module in modules])
        unit_correction = prior_functions + learned_functions / _compute_feature_norms(*features)
        correction = unit_correction * concatenate_attribute(modules, "amplitudes")[:, None]
        return Mixture(quadrature, cls.stack_scalars(modules), convert_to_field(grid, correction))

    @classmethod
    def stack_scalars(cls, modules: Sequence[Self]) -> Tensor:
        """Return the current scalars of all `modules`, as (members, scalars)."""
        is_free = modules[0].widths > 0
        return concatenate_attribute(modules, "start") + concatenate_attribute(modules, "shifts") * is_free

    @classmethod
    def compute_pulls(cls, modules: Sequence[Self]) -> Tensor:
        """Return each scalar's distance from its anchor in units of its width, as (members, scalars)."""
        distances = cls.stack_scalars(modules) - concatenate_attribute(modules, "anchors")
        return distances / modules[0].widths.clamp(min=MIN_PRIOR_WIDTH)

    @classmethod
    def compute_loss_terms(cls, modules: Sequence[Self]) -> dict[str, Tensor]:
        """Return the term `prior` of all `modules`, as (members,)."""
        squared_output_norms = torch.cat([(module.output * module.output).sum((1, 2)) for module in modules])
        return {"prior": cls.compute_pulls(modules).square().sum(1) + squared_output_norms}

    def compute_centred_features(self, grid: MixtureGrid, hidden: BatchedNetwork | None = None) -> Tensor:
        """Return the output of `hidden`, by default the module's own, minus its mean over the points of `grid`.

        Returns:
            A tensor of shape (members, points, features).
        """
        features = (hidden or self.hidden)(self.convert_inputs(grid.points))
        return torch.sub(features, features.sum(1, keepdim=True), alpha=1 / features.shape[1])

    def compute_features(self, grid: MixtureGrid, hidden: BatchedNetwork | None = None) -> Tensor:
        """Return the centred features with a mean squared norm of 1, so that every network's prior has one width."""
        features = self.compute_centred_features(grid, hidden)
        return features / _compute_feature_norms(features)

    def get_prior_function(self, grid: MixtureGrid) -> Tensor:
        """Return P on the points of `grid`, as (members, points, functions). It is zero without anchors."""
        if not self._untrained_networks:
            return self.output.new_zeros(len(self.output), len(grid.points), self.output.shape[2])
        if grid not in self._prior_functions:
            network = self._untrained_networks[0].to(self.output)
            self._prior_functions[grid] = self.compute_features(grid, network) @ self.prior_weights.to(self.output)
        return self._prior_functions[grid].to(self.output)


def concatenate_attribute(modules: Sequence[nn.Module], name: str) -> Tensor:
    """Return the tensors `name` of all `modules`, concatenated along the axis of the members."""
    return torch.cat([getattr(module, name) for module in modules])


def convert_to_field(grid: MixtureGrid, values: Tensor) -> Tensor:
    """Convert `values` from (members, points of `grid`, k) to (members, k, scores, Chebyshev coefficients in v)."""
    values_by_score = values.double().mT.unflatten(2, (grid.score_count, grid.v_count))
    return values_by_score @ torch.as_tensor(grid.coefficient_matrix.T, device=values.device)


def _complete_hyperparameters(card: Card, settings: dict[str, Any]) -> Hyperparameters:
    """Return the validated `settings`, with a value from the card's `search` for each omitted hyperparameter."""
    defaults = {"dropout": card.search.dimensions["dropout"].find_nearest(0)}
    hyperparameters = card.search.complete_point(Hyperparameters.model_validate(defaults | settings))
    check_names_known(card, hyperparameters)
    if not hyperparameters.lambda_:
        raise ArgumentError("lambda is the strength of the network's prior, and must be above 0, not 0")
    return hyperparameters


def _compute_feature_norms(*features: Tensor) -> Tensor:
    """Return the root mean square over the points of each member's feature norm, as (members, 1, 1)."""
    norms = torch.cat([torch.linalg.vector_norm(tensor, dim=(1, 2), keepdim=True) for tensor in features])
    point_count = features[0].shape[1]
    return norms / point_count**0.5 + FEATURE_NORM_EPSILON
