"""The Levenberg-Marquardt method, for many independent members at once.

The unknowns are in units of their priors' widths. Two standard additions save most of the steps. Second-order
corrections, which restore the residuals to their linear prediction, let a step follow a curved valley of the loss. And
since the residuals do not vanish at the minimum, a secant update (Dennis, Gay and Welsch) estimates the curvature that
the Gauss-Newton approximation omits.
"""

from dataclasses import dataclass
from typing import Protocol, Self

import numpy as np
import torch
from torch import Tensor

from gpdml.support.rows import Index, slice_attributes, split_into_chunks

# In standard deviations. No quantity can lie further than this from its value at the minimum, in units of its error.
CONVERGENCE_TOLERANCE = 0.05
MAX_STEPS = 200
MAX_ATTEMPTS = 8  # for each Jacobian, with increasing damping
STEP_CORRECTION_COUNT = 2  # second-order corrections of each step
MAX_STEP_LENGTH = 2.0  # in widths of the prior. A longer step could end in the basin of another minimum.
MAX_SECANT_DISTANCE = 5.0  # from the minimum, in standard deviations, within which the secant update is used
MAX_JACOBIAN_SIZE = 2_000_000  # elements for one chunk of members, which bounds the memory

GAIN_RATIO_THRESHOLD = 0.25  # Above it the damping follows Nielsen's rule, and otherwise it grows.
MIN_DAMPING_FACTOR = 1 / 5
DAMPING_GROWTH_FACTOR = 4
DAMPING_INCREMENT = 0.3  # It lets the damping grow from zero.


class LeastSquares(Protocol):
    """One least-squares problem for each member. Indexing it selects members."""

    def __getitem__(self, members: Index) -> Self: ...

    def compute_residuals(self, unknowns: Tensor) -> Tensor:
        """Return the residuals as (members, residuals), for `unknowns` of the shape (members, unknowns)."""

    def linearise(self, unknowns: Tensor) -> tuple[Tensor, Tensor]:
        """Return the residuals and their Jacobian, which is (members, unknowns, residuals)."""


@dataclass
class SolverState:
    """The solver's state for each member. The first axis of every tensor is the members, which indexing selects.

    Attributes:
        unknowns: The current estimate.
        gradient: Half the gradient of the loss, at the last linearisation.
        last_step: The last accepted step, or zero if the step was rejected.
        expected_gradient: The gradient after the last step, if the Jacobian had been constant.
        curvature: Half the Hessian of the loss, in the Gauss-Newton approximation.
        secant_correction: The estimate of the part of that Hessian that `curvature` omits.
        distance: The distance to the minimum, in standard deviations. Its square is the remaining decrease of the loss.
        damping: The Levenberg-Marquardt parameter, which is added to the diagonal of the curvature.
        steps: The number of steps so far.
    """

    unknowns: Tensor
    gradient: Tensor
    last_step: Tensor
    expected_gradient: Tensor
    curvature: Tensor
    secant_correction: Tensor
    distance: Tensor
    damping: Tensor
    steps: Tensor

    @classmethod
    def from_start(cls, start: Tensor) -> Self:
        """Return the state before the first step, at a copy of the unknowns `start`."""
        member_count, unknown_count = start.shape
        return cls(
            unknowns=start.clone(),
            gradient=start.new_zeros(member_count, unknown_count),
            last_step=start.new_zeros(member_count, unknown_count),
            expected_gradient=start.new_zeros(member_count, unknown_count),
            curvature=start.new_zeros(member_count, unknown_count, unknown_count),
            secant_correction=start.new_zeros(member_count, unknown_count, unknown_count),
            distance=start.new_zeros(member_count),
            damping=start.new_zeros(member_count),
            steps=start.new_zeros(member_count),
        )

    def __getitem__(self, members: Index) -> SolverState:
        return slice_attributes(self, members, *vars(self))

    def __setitem__(self, members: Index, other: SolverState) -> None:
        for name, values in vars(self).items():
            values[members] = getattr(other, name)


def minimise(system: LeastSquares, start: Tensor, tolerance: float = CONVERGENCE_TOLERANCE) -> SolverState:
    """Minimise each member's sum of squared residuals, in at most `MAX_STEPS` steps.

    Args:
        system: The members' least-squares problems.
        start: The initial unknowns, as (members, unknowns).
        tolerance: The distance from its minimum, in standard deviations, at which a member has converged.

    Returns:
        The final state. A member has converged if its `distance` is at most `tolerance`.
    """
    member_count, unknown_count = start.shape
    state = SolverState.from_start(start)
    residual_count = system[:1].compute_residuals(start[:1]).shape[1]
    chunk_size = MAX_JACOBIAN_SIZE // (unknown_count * residual_count)
    is_active = np.ones(member_count, bool)
    while is_active.any():
        active_members = np.flatnonzero(is_active)
        for chunk in split_into_chunks(len(active_members), chunk_size):
            members = active_members[chunk]
            chunk_state = state[members]
            is_active[members] = _run_iteration(system[members], chunk_state, tolerance)
            state[members] = chunk_state
    return state


def _run_iteration(system: LeastSquares, state: SolverState, tolerance: float) -> np.ndarray:
    """Compute one Jacobian, and take a step for each member that has not finished. Return a mask of those members."""
    residuals, jacobian = system.linearise(state.unknowns)
    gradient = _multiply_vectors(jacobian, residuals)
    state.curvature = jacobian @ jacobian.mT
    state.secant_correction = _compute_secant_correction(state, gradient)
    newton_direction = _solve_cholesky(_compute_cholesky(state.curvature), gradient)
    state.distance = torch.linalg.vecdot(gradient, newton_direction).sqrt()
    state.secant_correction[state.distance > MAX_SECANT_DISTANCE] = 0
    state.damping = torch.maximum(state.damping, (state.distance / (2 * MAX_STEP_LENGTH)) ** 2)
    state.gradient = gradient
    state.last_step = 0 * gradient
    is_active = (state.distance > tolerance) & (state.steps < MAX_STEPS)
    state.steps += is_active

    pending_members = np.flatnonzero(is_active.cpu().numpy())
    for _ in range(MAX_ATTEMPTS):
        if not len(pending_members):
            break
        # Indexing with a slice makes no copy.
        members = slice(None) if len(pending_members) == len(is_active) else pending_members.tolist()
        pending_state = state[members]
        is_accepted = _try_step(system[members], pending_state, residuals[members], jacobian[members])
        state[members] = pending_state
        pending_members = pending_members[~is_accepted.cpu().numpy()]
    return is_active.cpu().numpy()


def _try_step(system: LeastSquares, state: SolverState, residuals: Tensor, jacobian: Tensor) -> Tensor:
    """Apply a damped step to the members whose loss it lowers, and return a mask of those members."""
    curvature = state.curvature + state.secant_correction
    damping_matrix = torch.diag_embed(state.damping[:, None].expand_as(state.gradient))
    cholesky_factor = _compute_cholesky(curvature + damping_matrix)
    linear_step = -_solve_cholesky(cholesky_factor, state.gradient)
    step = linear_step
    new_residuals = system.compute_residuals(state.unknowns + step)
    for _ in range(STEP_CORRECTION_COUNT):
        nonlinear_residuals = new_residuals - residuals - _multiply_vectors(jacobian.mT, step)
        correction = -_solve_cholesky(cholesky_factor, _multiply_vectors(jacobian, nonlinear_residuals))
        # The correction is limited to half the length of the linear step.
        correction_scale = (linear_step.norm(dim=1) / (2 * correction.norm(dim=1))).clamp(max=1)
        step = linear_step + correction * correction_scale[:, None]
        new_residuals = system.compute_residuals(state.unknowns + step)

    predicted_gain = -torch.linalg.vecdot(linear_step, 2 * state.gradient + _multiply_vectors(curvature, linear_step))
    actual_gain = residuals.square().sum(1) - new_residuals.square().sum(1)
    gain_ratio = (actual_gain / predicted_gain.abs()).nan_to_num(-1)
    is_accepted = gain_ratio > 0
    state.damping = _compute_next_damping(state.damping, gain_ratio)
    state.last_step = torch.where(is_accepted[:, None], step, 0)
    state.unknowns = state.unknowns + state.last_step
    state.expected_gradient = _multiply_vectors(jacobian, new_residuals)
    return is_accepted


def _compute_next_damping(damping: Tensor, gain_ratio: Tensor) -> Tensor:
    """Lower `damping` where the quadratic model predicted the decrease of the loss well, and raise it elsewhere."""
    nielsen_damping = damping * (1 - (2 * gain_ratio - 1) ** 3).clamp(min=MIN_DAMPING_FACTOR)
    increased_damping = DAMPING_GROWTH_FACTOR * damping + DAMPING_INCREMENT
    return torch.where(gain_ratio > GAIN_RATIO_THRESHOLD, nielsen_damping, increased_damping)


def _compute_secant_correction(state: SolverState, gradient: Tensor) -> Tensor:
    """Return the secant correction after the least change that reproduces the last step's effect on the Jacobian."""
    step = state.last_step

    def project_on_step(vectors: Tensor) -> Tensor:
        return torch.linalg.vecdot(step, vectors)[:, None]

    gradient_change = gradient - state.gradient
    secant_target = gradient - state.expected_gradient
    secant_prediction = _multiply_vectors(state.secant_correction, step)
    sizing_factor = (
        (project_on_step(secant_target) / project_on_step(secant_prediction)).abs().nan_to_num(1).clamp(max=1)
    )
    secant_error = secant_target - sizing_factor * secant_prediction
    step_curvature = project_on_step(gradient_change)
    direction = gradient_change / step_curvature
    half_update = (secant_error - project_on_step(secant_error) * direction / 2)[:, :, None] * direction[:, None]
    updated = sizing_factor[..., None] * state.secant_correction + half_update + half_update.mT
    return torch.where(step_curvature[..., None] > 0, updated, state.secant_correction)


def _compute_cholesky(matrices: Tensor) -> Tensor:
    """Return the Cholesky factors, with NaN for a matrix that is not positive definite."""
    factors, error_codes = torch.linalg.cholesky_ex(matrices)
    return factors.masked_fill_(error_codes[:, None, None] > 0, torch.nan)


def _solve_cholesky(cholesky_factors: Tensor, vectors: Tensor) -> Tensor:
    return torch.cholesky_solve(vectors[..., None], cholesky_factors)[..., 0]


def _multiply_vectors(matrices: Tensor, vectors: Tensor) -> Tensor:
    """Return each member's matrix-vector product."""
    return (vectors[:, None] @ matrices.mT)[:, 0]
