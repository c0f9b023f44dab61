"""The tuned recipe's loss with its hidden layers frozen, as a least-squares problem in the remaining parameters.

The unknowns are the scalars' pulls, which are their distances from their anchors in units of their widths, and then the
output layer. So the prior's residuals are the unknowns themselves.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
import torch
from torch import Tensor

from gpdml.fitting.objective import Objective
from gpdml.fitting.tangent import TangentMixture, compute_jacobians
from gpdml.models.gpd import GPD, concatenate_attribute, convert_to_field
from gpdml.models.grids import MixtureGrid
from gpdml.models.mixture import Mixture
from gpdml.support.rows import Index, slice_attributes

RIDGE = 0.003  # It keeps an output layer that cancels the prior function from far exceeding its own prior's width.


@dataclass(frozen=True, eq=False)
class Posterior:
    """The loss as a least-squares problem. Indexing it selects members.

    A direction is one of the few leading linear combinations of the network's features. A function is a fitted H or E.

    Attributes:
        objective: The residuals of the data and the penalties.
        anchors: The centres of the scalars' priors, as (members, scalars).
        amplitudes: The factor on each function's correction, as (members, functions).
        prior_functions: The fixed random part P of the correction, as (members, functions, scores, coefficients in v).
        features: The frozen features, as (members, directions, scores, coefficients in v).
    """

    objective: Objective
    anchors: Tensor
    amplitudes: Tensor
    prior_functions: Tensor
    features: Tensor

    @classmethod
    @torch.no_grad()
    def freeze_modules(cls, objective: Objective, modules: Sequence[GPD]) -> tuple[Self, Tensor, list[Tensor]]:
        """Create the posterior of trained modules, whose hidden layers it treats as constant.

        Args:
            objective: The objective of all the modules' members, on a `MixtureGrid`.
            modules: The modules, which are left in evaluation mode.

        Returns:
            The posterior, the modules' current unknowns as (members, unknowns), and each module's directions as
            (members, features, directions).
        """
        grid = objective.quadrature.grid
        assert isinstance(grid, MixtureGrid)
        direction_count = min(grid.direction_count, max(module.output.shape[1] for module in modules))
        directions_by_module = []
        projected_features = []
        projected_outputs = []
        for module in modules:
            features = module.eval().compute_features(grid).double().nan_to_num()
            directions = _find_leading_directions(features, direction_count)
            directions_by_module.append(directions)
            projected_features.append(features @ directions)
            projected_outputs.append(module.output.double().mT @ directions)
        free_scalars = np.flatnonzero(objective.quadrature.layout.widths).tolist()
        pulls = GPD.compute_pulls(modules)[:, free_scalars]
        unknowns = torch.cat([pulls, torch.cat(projected_outputs).flatten(1)], 1)
        prior_functions = torch.cat([module.get_prior_function(grid) for module in modules])
        posterior = cls(
            objective,
            anchors=concatenate_attribute(modules, "anchors"),
            amplitudes=concatenate_attribute(modules, "amplitudes"),
            prior_functions=convert_to_field(grid, prior_functions),
            features=convert_to_field(grid, torch.cat(projected_features)),
        )
        return posterior, unknowns, directions_by_module

    def __getitem__(self, members: Index) -> Self:
        return slice_attributes(self, members, "objective", "anchors", "amplitudes", "prior_functions", "features")

    def to_coarse_grid(self, objective: Objective) -> Self:
        """Return this posterior for an `objective` whose grid has every second score."""
        return replace(
            self,
            objective=objective,
            prior_functions=self.prior_functions[:, :, ::2].contiguous(),
            features=self.features[:, :, ::2].contiguous(),
        )

    @cached_property
    def _width_matrix(self) -> Tensor:
        """The matrix that maps the pulls to the scalars' offsets. A scalar of zero width is fixed, and has no pull."""
        widths = self.objective.quadrature.layout.widths
        return self.objective.quadrature.to_tensor(np.diag(widths)[widths > 0])

    def split_unknowns(self, unknowns: Tensor) -> tuple[Tensor, Tensor]:
        """Return the scalars as (members, scalars), and the output layer as (members, functions, directions)."""
        pulls, output = unknowns.tensor_split([len(self._width_matrix)], 1)
        return self.anchors + pulls @ self._width_matrix, output.unflatten(1, (self.amplitudes.shape[1], -1))

    def centre_prior(self) -> Self:
        """Return a copy with every member's anchors at the prior's mean, and with zero prior functions."""
        anchors = self.anchors.new_tensor(self.objective.quadrature.layout.centres).expand_as(self.anchors)
        return replace(self, anchors=anchors, prior_functions=0 * self.prior_functions)

    def transfer_parameters(self, centred: Self, unknowns: Tensor) -> Tensor:
        """Convert a solution of the centred posterior to unknowns of this one.

        Args:
            centred: The result of `centre_prior`.
            unknowns: The unknowns of `centred`, as (members, unknowns).

        Returns:
            Unknowns that give approximately the same model here, as their output layer cancels the prior functions.
        """
        scalars, output = centred.split_unknowns(unknowns)
        pulls = (scalars - self.anchors) @ self._width_matrix.T / self._width_matrix.square().sum(1)
        features = self.features.flatten(2)
        gram_matrix = features @ features.mT + RIDGE * torch.eye(features.shape[1]).to(features)
        prior_coefficients = torch.linalg.solve(gram_matrix, features @ self.prior_functions.flatten(2).mT).mT
        return torch.cat([pulls, (output - prior_coefficients).flatten(1)], 1)

    def build_model(self, unknowns: Tensor) -> Mixture:
        """Return the members' model at `unknowns`, which has the shape (members, unknowns)."""
        scalars, output = self.split_unknowns(unknowns)
        learned_functions = (output @ self.features.flatten(2)).view_as(self.prior_functions)
        field = self.amplitudes[..., None, None] * (self.prior_functions + learned_functions)
        return Mixture(self.objective.quadrature, scalars, field)

    @torch.no_grad()
    def compute_residuals(self, unknowns: Tensor) -> Tensor:
        """Return the residuals of the data, the penalties and the prior, as (members, residuals)."""
        return torch.cat([self.objective.compute_residuals(self.build_model(unknowns)), unknowns], 1)

    def linearise(self, unknowns: Tensor) -> tuple[Tensor, Tensor]:
        """Return the residuals, and their Jacobian as (members, unknowns, residuals) with the factors refitted."""
        objective = self.objective
        chi2 = objective.chi2
        penalty_count = len(objective.problem.card.all_penalties)

        def compute_penalties_and_patches(model: Mixture) -> list[Tensor]:
            return [*objective.compute_penalties(model).values(), *objective.predictor.predict_patches(model)]

        values, derivatives = self.differentiate(compute_penalties_and_patches, unknowns)
        prediction = objective.join_patches(values[penalty_count:])
        shifts = chi2.solve_shifts(prediction)
        data_jacobian = chi2.propagate_changes(prediction, shifts, objective.join_patches(derivatives[penalty_count:]))
        prior_jacobian = torch.diag_embed(torch.ones_like(unknowns))
        jacobian = torch.cat([data_jacobian, *derivatives[:penalty_count], prior_jacobian], 2)
        residuals = torch.cat([chi2.compute_residuals(prediction, shifts), *values[:penalty_count], unknowns], 1)
        return residuals, jacobian

    def differentiate(
        self, function: Callable[[Mixture], list[Tensor]], unknowns: Tensor
    ) -> tuple[list[Tensor], list[Tensor]]:
        """Evaluate a function of the model, and its derivatives by the unknowns.

        Args:
            function: A function that returns tensors of the shape (members, values).
            unknowns: The point of evaluation, as (members, unknowns).

        Returns:
            The results of `function`, and their Jacobians, each (members, unknowns, values).
        """
        origin = self.build_model(unknowns)

        def evaluate_tangent(step: Tensor) -> list[Tensor]:
            pulls, output = step.tensor_split([len(self._width_matrix)])
            output_step = output.view(self.amplitudes.shape[1], -1)
            scalar_step = pulls @ self._width_matrix
            return function(TangentMixture(origin, self.features, self.amplitudes, scalar_step, output_step))

        return compute_jacobians(evaluate_tangent, torch.zeros_like(unknowns[0]))


def _find_leading_directions(features: Tensor, direction_count: int) -> Tensor:
    """Return orthonormal directions from one step of subspace iteration, as (members, features, `direction_count`).

    If there are fewer features than `direction_count`, the remaining directions are zero.
    """
    directions = torch.linalg.qr(features.mT @ features[..., :direction_count]).Q
    return torch.nn.functional.pad(directions, (0, direction_count - directions.shape[2]))
