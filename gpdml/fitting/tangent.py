"""The Jacobian of the mixture with respect to its scalars and its output layer. Autograd takes every derivative."""

from collections.abc import Callable, Mapping
from functools import cached_property, partial

import torch
from torch import Tensor

from gpdml.config.card import FunctionKey
from gpdml.models.mixture import Mixture, compute_log_slopes
from gpdml.models.scalars import FUNCTION_SCALARS, SHAPE_SCALARS, TILT_SCALARS
from gpdml.physics.transverse import Kernel
from gpdml.support.arrays import Array


def compute_jacobians(function: Callable[[Tensor], list[Tensor]], step: Tensor) -> tuple[list[Tensor], list[Tensor]]:
    """Return the results of `function`, and their derivatives by a `step` that all members take independently.

    The backward pass gives J^T w, which is linear in any w, so its derivative by w is the Jacobian J. That suits few
    unknowns and many values as forward mode would, and PyTorch computes it several times faster.

    Returns:
        The results, each (members, values), and their Jacobians, each (members, unknowns, values).
    """
    with torch.enable_grad():
        values = function(step.requires_grad_())
        cotangents = [torch.zeros_like(value, requires_grad=True) for value in values]
        [gradient] = torch.autograd.grad(values, step, cotangents, create_graph=True)

        def differentiate_along(direction: Tensor) -> tuple[Tensor, ...]:
            return torch.autograd.grad(gradient, cotangents, direction)

        derivatives = torch.vmap(differentiate_along, out_dims=1)(torch.diag(torch.ones_like(gradient)))
    return [value.detach() for value in values], list(derivatives)


def _differentiate_elementwise(function: Callable[..., Tensor], *inputs: Tensor) -> tuple[Tensor, ...]:
    """Return `function` and its derivatives in one backward pass. Each value must have its own copy of `inputs`."""
    values, backward, *_ = torch.func.vjp(function, *inputs)
    return values, *backward(torch.ones_like(values))


class TangentMixture(Mixture):
    """The mixture to first order in a step, which makes its Jacobian many times cheaper.

    The costly sums over z are computed once, with their derivatives, and not once for each direction of the step.

    Args:
        origin: The mixture at which it is linearised.
        features: The frozen features, as (members, directions, scores, coefficients in v).
        amplitudes: The factor on each function's correction, as (members, functions).
        scalar_step: The step of the scalars, as (scalars,).
        output_step: The step of the output layer, as (functions, directions).
    """

    def __init__(
        self, origin: Mixture, features: Tensor, amplitudes: Tensor, scalar_step: Tensor, output_step: Tensor
    ) -> None:
        super().__init__(origin.quadrature, origin.scalars + scalar_step, origin.field)
        self._origin = origin
        self._features = features
        self._amplitudes = amplitudes
        self._scalar_step = scalar_step
        self._output_step = output_step

    def apply_conditions(self, conditions: Mapping[str, float]) -> Mixture:
        """Return the tangent at `conditions`. They shift the scalars linearly, and so shift the step likewise."""
        if not conditions:
            return self
        origin = self._origin.apply_conditions(conditions)
        [scalar_step] = self.layout.apply_conditions(self._scalar_step[None], conditions)
        return TangentMixture(origin, self._features, self._amplitudes, scalar_step, self._output_step)

    @cached_property
    def _table_and_derivatives(self) -> tuple[Tensor, Tensor]:
        """The table of ln s, and at each node its derivatives by the `SHAPE_SCALARS` and by the coefficients of D."""
        field = self._origin.field
        node_shape = (*field.shape[:3], self.grid.z_count, -1)
        shapes = self.layout.select_shapes(self._origin.scalars)[:, :, None, None].expand(node_shape)
        coefficients = field[..., None, :].expand(node_shape)
        table, *derivatives = _differentiate_elementwise(partial(compute_log_slopes, self.grid), shapes, coefficients)
        return table, torch.cat(derivatives, 4)

    def _sum_over_scores(self, function: FunctionKey, weights: Tensor, kernel: Kernel, points: Array) -> Tensor:
        """Return the weighted sum at the origin, plus its derivatives times the step."""
        scalar_step = self._scalar_step[self.layout.get_indices(FUNCTION_SCALARS, function)]
        step = torch.cat([scalar_step, self._output_step[self.layout.functions.index(function)]])
        means, derivatives = self._cache.get_or_compute(
            ("mean over z", function, kernel), [points], partial(self._average_over_z, function, kernel, points)
        )
        summed_derivatives = (weights @ derivatives.flatten(2)).unflatten(2, derivatives.shape[2:])
        return weights @ means + (summed_derivatives @ step[:, None])[..., 0]

    def _average_over_z(self, function: FunctionKey, kernel: Kernel, points: Array) -> tuple[Tensor, Tensor]:
        """Return the means over z, as (members, scores, points), and their derivatives along a further axis.

        That axis has the `FUNCTION_SCALARS` and then the directions of the output layer. `d_` marks derivatives.
        """
        index = self.layout.functions.index(function)
        table, d_table = (tensor[:, index] for tensor in self._table_and_derivatives)
        slopes = table.exp()  # (members, scores, z)
        z_weights = self.quadrature.to_tensor(self.grid.z_weights)
        point_column = self.quadrature.to_tensor(points)[:, None]
        slope_copies = slopes[:, :, None].expand(-1, -1, len(point_column), -1)  # (members, scores, points, z)
        values, d_values = _differentiate_elementwise(lambda slope: kernel(slope, point_column), slope_copies)
        means = values @ z_weights
        d_means = d_values @ (d_table * (slopes * z_weights)[..., None])
        d_shapes, d_field = d_means.tensor_split([len(SHAPE_SCALARS)], 3)
        features = self._features * self._amplitudes[:, index, None, None, None]
        [tilt], [d_tilt] = self._differentiate_tilt(function)
        d_exponents = means[..., None] * (d_tilt / tilt[:, None]).mT[:, :, None]
        derivatives = torch.cat([d_shapes, d_exponents, d_field @ features.permute(0, 2, 3, 1)], 3)
        return tilt[..., None] * means, tilt[..., None, None] * derivatives

    def _differentiate_tilt(self, function: FunctionKey) -> tuple[list[Tensor], list[Tensor]]:
        """Return the tilt of `function` at the scores, and its derivatives by the `TILT_SCALARS`. An H has none."""
        exponents = self._origin.get_tilt_exponents(function)
        if function.gpd != "E":
            return [exponents.new_ones(1, 1)], [exponents.new_zeros(1, len(TILT_SCALARS), 1)]
        differentiate = partial(
            compute_jacobians,
            lambda step: [self.compute_tilt(function, exponents + step)],
            exponents.new_zeros(len(TILT_SCALARS)),
        )
        return self._cache.get_or_compute(("tilt and derivatives", function), (), differentiate)
