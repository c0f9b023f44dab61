"""The `tuned` recipe's H: a positive mixture of exponentials, which is a mixture of Gaussians in b.

    H(x, t) / H(x, 0) = E_z[exp(-s |t|)]              z is standard normal
    a  = the normal score of x under the component's PDF
    y  = -sin(theta) a + cos(theta) z                 standard normal, whatever theta
    ln s = ln c + sigma h(y) + 3 tanh(D(u, v) / 3)    u = tanh(a / 1.8), v = tanh(y / 1.8)

The network gives D. docs/method.md gives the reasons.
"""

import math
from collections.abc import Mapping
from functools import cached_property

import numpy as np
import torch
from scipy.special import expit, logit
from torch import Tensor

from gpdml.config.card import FunctionKey
from gpdml.models.differentiable import Differentiable, Quadrature
from gpdml.models.grids import TANH_INPUT_SCALE, MixtureGrid
from gpdml.models.scalars import TILT_SCALARS
from gpdml.physics.functionals import LinearFunctional, MellinMoment
from gpdml.physics.kinematics import Kinematics
from gpdml.physics.knots import KNOTS
from gpdml.physics.pdf import compute_tilt
from gpdml.physics.transverse import Kernel
from gpdml.support.arrays import Array

MAX_CORRECTION = 3.0  # Unbounded, D would put some members' partons at tens of fm, where no data constrain them.
MAX_LOG_SLOPE = 30  # It keeps a diverging member finite.


def compute_log_slopes(grid: MixtureGrid, shapes: Tensor, field: Tensor) -> Tensor:
    """Return ln s on `grid`, as (..., scores, z).

    Args:
        grid: The nodes in the normal score and in z.
        shapes: The `SHAPE_SCALARS` along the last axis.
        field: The correction D, with the coefficients of its Chebyshev series in v along the last axis.
    """
    log_c, log_sigma, theta = shapes.unbind(-1)
    score = torch.as_tensor(grid.scores[:, None], device=field.device)
    z = torch.as_tensor(grid.z, device=field.device)
    y = torch.cos(theta) * z - torch.sin(theta) * score
    h = torch.log(torch.log(torch.erfc(y / math.sqrt(2)) / 2) / -math.log(2))  # With sigma = 1, F is a monopole.
    unbounded_correction = _sum_chebyshev_series(torch.tanh(y / TANH_INPUT_SCALE), field)
    correction = MAX_CORRECTION * torch.tanh(unbounded_correction / MAX_CORRECTION)
    return (log_c + torch.exp(log_sigma) * h + correction).clamp(-MAX_LOG_SLOPE, MAX_LOG_SLOPE)


def _sum_chebyshev_series(v: Tensor, coefficients: Tensor) -> Tensor:
    """Return the Chebyshev series with these `coefficients` at `v`, by Clenshaw's recurrence."""
    first, *middle, lower, upper = coefficients.unbind(-1)
    twice_v = 2 * v
    for coefficient in reversed(middle):
        lower, upper = coefficient - upper, torch.addcmul(lower, twice_v, upper)
    return torch.addcmul(first - upper, v, torch.addcmul(lower, twice_v, upper))


class Mixture(Differentiable):
    """The mixture of exponentials during training.

    Args:
        quadrature: The constant weights, on a `MixtureGrid`.
        scalars: The scalar parameters, as (members, scalars) in the order of `ScalarLayout`.
        field: The correction D, as (members, functions, scores, coefficients in v).
    """

    def __init__(self, quadrature: Quadrature, scalars: Tensor, field: Tensor) -> None:
        super().__init__(quadrature)
        assert isinstance(quadrature.grid, MixtureGrid)
        self.grid = quadrature.grid
        self.layout = quadrature.layout
        self.scalars = scalars
        self.field = field

    @cached_property
    def table(self) -> Tensor:
        """The table of ln s, as (members, functions, scores, z)."""
        shapes = self.layout.select_shapes(self.scalars)
        return compute_log_slopes(self.grid, shapes[:, :, None, None], self.field[..., None, :])

    def get_regge_slope(self, function: FunctionKey) -> Tensor:
        """Return each member's c of `function`, in GeV^-2."""
        return self.scalars[:, self.layout.get_index("log_c", function)].exp()

    def apply_conditions(self, conditions: Mapping[str, float]) -> Mixture:
        """Return the mixture with its scalars shifted to `conditions`."""
        if not conditions:
            return self
        return Mixture(self.quadrature, self.layout.apply_conditions(self.scalars, conditions), self.field)

    def get_tilt_exponents(self, function: FunctionKey) -> Tensor:
        """Return the `TILT_SCALARS` of `function`, as (members, 2)."""
        return self.scalars[:, self.layout.get_indices(TILT_SCALARS, function)]

    def compute_tilt(self, function: FunctionKey, exponents: Tensor) -> Tensor:
        """Return x^delta (1 - x)^eta of an E, as (members, scores), with a mean of 1 under its quark's PDF."""

        def compute_x_at_scores() -> np.ndarray:
            member_scores = self.pdf.compute_normal_scores(function.component, KNOTS)[:, :-1]
            return expit([np.interp(self.grid.scores, scores, logit(KNOTS[:-1])) for scores in member_scores])

        x = self.quadrature.get_constant(("x at scores", function), compute_x_at_scores)
        shape = compute_tilt(x, exponents[:, :1], exponents[:, 1:])
        lowest_moment = MellinMoment(flavour=function.component, relative=True)
        [probabilities] = self.quadrature.get_weights(lowest_moment, {}).values()
        return shape / (probabilities[:, 0] * shape).sum(1, keepdim=True)

    def _apply_directly(
        self, functional: LinearFunctional, coordinates: Kinematics, kernel: Kernel, points: Array
    ) -> Tensor:
        weights = self.quadrature.get_weights(functional, coordinates)
        first, *others = (self._sum_over_scores(function, rows, kernel, points) for function, rows in weights.items())
        total = sum(others, start=first)
        if functional.gpd == "E" and functional.relative:  # The tilt changes its value at t = 0.
            return total / sum(rows @ self._get_tilt(function)[..., None] for function, rows in weights.items())
        return total

    def _sum_over_scores(self, function: FunctionKey, weights: Tensor, kernel: Kernel, points: Array) -> Tensor:
        """Return the weighted sum over the scores of the mean over z of `kernel`, as (members, rows, points)."""

        def average_over_z() -> Tensor:
            slopes = self._slopes[self.layout.functions.index(function)]
            values = kernel(slopes, self.quadrature.to_tensor(points)[:, None, None, None])
            means = (values @ self.quadrature.to_tensor(self.grid.z_weights)).permute(1, 2, 0)
            return means * self._get_tilt(function)[..., None] if function.gpd == "E" else means

        return weights @ self._cache.get_or_compute(("mean over z", function, kernel), [points], average_over_z)

    @cached_property
    def _slopes(self) -> tuple[Tensor, ...]:
        return self.table.exp().unbind(1)

    def _get_tilt(self, function: FunctionKey) -> Tensor:
        return self._cache.get_or_compute(
            ("tilt", function), (), lambda: self.compute_tilt(function, self.get_tilt_exponents(function))
        )
