"""The terms of the loss. Each is a sum of squared residuals for each member, so members never affect each other.

A penalty is a function of the model that returns residuals, as (members, residuals). The built-in penalties have the
same interface as user-defined ones, which docs/ideas.md describes.
"""

import copy
from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import TYPE_CHECKING, Self

import numpy as np

from gpdml.data.dataset import DataSet
from gpdml.support.arrays import Array, convert_like, get_array_namespace
from gpdml.support.rows import Index, compute_spans

if TYPE_CHECKING:
    import torch

    from gpdml.models.differentiable import Differentiable
    from gpdml.models.mixture import Mixture

ONE_SIDED_ATTRIBUTE = "is_one_sided"
FACTOR_WIDTH_LIMITS = (1e-9, 1e6)  # They replace widths of zero and infinity, so that the factors stay solvable.
PAPER_T_FRACTIONS = np.linspace(0, 1, 16)  # the nodes of the paper's penalties, as fractions of the largest |t|
FORWARD_LIMIT_TOLERANCE = 0.01  # the deviation of F(0) from 1 that costs one unit of chi^2
POSITIVITY_X = np.array([0.001, 0.005, 0.02, 0.06, 0.12, 0.2, 0.3, 0.42, 0.56, 0.72])
POSITIVITY_B_FM = np.geomspace(0.08, 2.6, 10)
POSITIVITY_TOLERANCE = 5e-4  # the negative probability per quark, in one cell of that grid, that costs a unit of chi^2


class Chi2:
    """The chi^2 of each member and data set, as a function of the prediction.

    A fitted normalisation factor multiplies the prediction, because applying it to the data would bias the fit low.
    A factor's shift is its deviation from 1. The shifts are solved for exactly, so callers do not train them.

    The points are those of all data sets, in order. The `compute_` and `solve_` methods accept tensors and NumPy
    arrays. Indexing selects members. An argument with a single row applies to all members.

    Args:
        datasets: The data sets, which supply the errors, the covariances and the factors.
        values: Each member's data or pseudo-data, as (members, points). The default is the measured values.
        used: A boolean mask of the points that enter chi^2, as (members, points). The default is all points.
        anchors: The centres of the shifts' priors in units of their widths, as (members, factors). The default is 0.
        dtype: The dtype of the results of a call. The default is that of the prediction.
    """

    def __init__(
        self,
        datasets: Sequence[DataSet],
        values: np.ndarray | None = None,
        used: np.ndarray | None = None,
        anchors: np.ndarray | None = None,
        *,
        dtype: torch.dtype | None = None,
    ) -> None:
        if values is None:
            values = np.concatenate([dataset.value for dataset in datasets])[None]
        point_count = values.shape[1]
        if used is None:
            used = np.ones((1, point_count), bool)
        self._datasets = datasets
        self._dtype = dtype
        self._spans = compute_spans(map(len, datasets))

        factors = [(index, factor) for index, dataset in enumerate(datasets) for factor in dataset.factors]
        self._factor_masks = np.zeros((len(factors), point_count))
        for mask, (dataset_index, factor) in zip(self._factor_masks, factors, strict=True):
            mask[self._spans[dataset_index].start + factor.points] = 1
        self._inverse_widths = 1 / np.clip([factor.width for _, factor in factors], *FACTOR_WIDTH_LIMITS)

        dataset_of_point = np.repeat(range(len(datasets)), list(map(len, datasets)))
        dataset_of_factor = [dataset_index for dataset_index, _ in factors]
        self._dataset_masks = np.eye(len(datasets))[[*dataset_of_point, *dataset_of_factor]]  # (residuals, data sets)

        self._values = np.array(values, order="C")
        self._is_used = np.array(used, order="C")
        self._anchors = np.zeros((1, len(factors))) if anchors is None else np.array(anchors)
        self._weights = self._is_used / np.concatenate([dataset.error for dataset in datasets])

    def __getitem__(self, members: Index) -> Self:
        selection = copy.copy(self)
        for name in ("_values", "_is_used", "_weights", "_anchors"):
            rows = getattr(self, name)
            setattr(selection, name, rows if len(rows) == 1 else rows[members])
        return selection

    def __call__(self, prediction: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        """Evaluate chi^2 in float64, with the factors at their best values.

        Args:
            prediction: The model's values without any factor, as (members, points).

        Returns:
            The chi^2, which includes the factors' priors, and the mean factor over each data set's points. Both are
            differentiable, with the shape (members, data sets).
        """
        dtype = self._dtype or prediction.dtype
        prediction = prediction.double()
        shifts = self.solve_shifts(prediction)
        point_masks = self._dataset_masks[: prediction.shape[1]]
        mean_factors = self.compute_factors(shifts) @ convert_like(point_masks / point_masks.sum(0), shifts)
        chi2 = self.sum_by_dataset(self.compute_residuals(prediction, shifts))
        return chi2.to(dtype), mean_factors.to(dtype)

    def solve_shifts(self, prediction: Array) -> Array:
        """Solve for the shifts that minimise chi^2. The residuals are linear in them, so one linear solve suffices.

        Args:
            prediction: The model's values, as (members, points).

        Returns:
            The shifts, as (members, factors).
        """
        if not len(self._factor_masks):
            return prediction[:, :0]
        namespace = get_array_namespace(prediction)
        jacobian = self.compute_shift_jacobian(prediction)
        unshifted_residuals = self.compute_residuals(prediction, namespace.zeros_like(jacobian[..., 0]))
        solution = namespace.linalg.solve(jacobian @ jacobian.mT, jacobian @ unshifted_residuals[..., None])
        return -solution[..., 0]

    def compute_shift_jacobian(self, prediction: Array) -> Array:
        """Compute the derivatives of the residuals by the shifts.

        Args:
            prediction: The model's values, as (members, points).

        Returns:
            The Jacobian, as (members, factors, residuals).
        """
        point_block = self._whiten(prediction[:, None] * convert_like(self._factor_masks, prediction))
        prior_block = np.tile(np.diag(self._inverse_widths), (len(point_block), 1, 1))
        return get_array_namespace(prediction).concat([point_block, convert_like(prior_block, prediction)], axis=2)

    def propagate_changes(self, prediction: Array, shifts: Array, changes: Array) -> Array:
        """Compute the first-order change of the residuals, with the factors refitted to the changed prediction.

        Args:
            prediction: The model's values, as (members, points).
            shifts: The result of `solve_shifts` for `prediction`.
            changes: Small changes of the prediction, as (members, changes, points).

        Returns:
            The changes of the residuals, as (members, changes, residuals).
        """
        direct_changes = self._whiten(changes * self.compute_factors(shifts)[:, None])
        jacobian = self.compute_shift_jacobian(prediction)
        point_count = direct_changes.shape[2]
        absorbed_shifts = get_array_namespace(direct_changes).linalg.solve(
            jacobian @ jacobian.mT, jacobian[..., :point_count] @ direct_changes.mT
        )
        total_changes = -absorbed_shifts.mT @ jacobian
        total_changes[..., :point_count] += direct_changes
        return total_changes

    def compute_factors(self, shifts: Array) -> Array:
        """Return the factor on each point, as (members, points), for `shifts` of the shape (members, factors)."""
        return 1 + shifts @ convert_like(self._factor_masks, shifts)

    def compute_residuals(self, prediction: Array, shifts: Array) -> Array:
        """Compute independent residuals of unit variance, whose squares sum to chi^2.

        Args:
            prediction: The model's values, as (members, points).
            shifts: The factors' deviations from 1, as (members, factors).

        Returns:
            The residuals of the points and then those of the factors' priors, as (members, points + factors).
        """
        if not len(self._factor_masks):
            return self._whiten(prediction - convert_like(self._values, prediction))
        deviations = self.compute_factors(shifts) * prediction - convert_like(self._values, prediction)
        prior_residuals = shifts * convert_like(self._inverse_widths, shifts) - convert_like(self._anchors, shifts)
        return get_array_namespace(prediction).concat([self._whiten(deviations), prior_residuals], axis=1)

    def sum_by_dataset(self, residuals: Array) -> Array:
        """Return chi^2 as (members, data sets), from the result of `compute_residuals`."""
        return residuals**2 @ convert_like(self._dataset_masks, residuals)

    def _whiten(self, values: Array) -> Array:
        """Return `values` (members, ..., points) decorrelated and in units of the errors; unused points give zero."""
        weights = self._weights if values.ndim == 2 else self._weights[:, None]
        scaled = values * convert_like(weights, values)
        if all(dataset.covariance is None for dataset in self._datasets):
            return scaled
        blocks = []
        for dataset, span in zip(self._datasets, self._spans, strict=True):
            if dataset.covariance is None:
                blocks.append(scaled[..., span])
            else:
                blocks.append(_whiten_correlated(dataset, values[..., span], self._is_used[:, span]))
        return get_array_namespace(values).concat(blocks, axis=-1)


def _whiten_correlated(dataset: DataSet, values: Array, is_used: np.ndarray) -> Array:
    """Whiten the `values` of a data set with a covariance. Members that use the same points share a matrix."""
    members_by_mask: dict[bytes, list[int]] = {}
    for member, mask in enumerate(np.broadcast_to(is_used, (len(values), len(dataset)))):
        members_by_mask.setdefault(mask.tobytes(), []).append(member)
    blocks = [
        values[members].reshape(-1, len(dataset)) @ convert_like(dataset.get_whitening_matrix(mask_bytes), values)
        for mask_bytes, members in members_by_mask.items()
    ]
    whitened = get_array_namespace(values).concat(blocks).reshape(values.shape)
    original_order = np.argsort(np.concatenate(list(members_by_mask.values())))
    return whitened[original_order]


def one_sided[F: Callable](penalty: F) -> F:
    """Mark a `penalty` whose residuals cannot change sign, such as a bound.

    Each member of a fit adds its own standard normal noise to the residuals of any other penalty, as it does to the
    data, so that the ensemble samples the posterior. One-sided residuals could follow only half of that noise, and get
    none.
    """
    setattr(penalty, ONE_SIDED_ATTRIBUTE, True)
    return penalty


def regulariser(model: Differentiable, lambda_: float) -> torch.Tensor:
    """Compute the residuals of the paper's Eq. 16, whose squares sum to `lambda_` times the mean of F^2.

    F is evaluated at 16 equally spaced values of |t|, from 0 to `model.max_minus_t`. For a card with a gluon, the
    squares of F's first and second derivatives by t are added, from finite differences.

    Args:
        model: The members' differentiable model.
        lambda_: The strength of the penalty, which is the hyperparameter `lambda`.

    Returns:
        The residuals, as (members, 16), or as (members, 48) with the derivatives.
    """
    form_factor = model.integral(model.max_minus_t * PAPER_T_FRACTIONS)
    max_order = 2 if "gluon" in model.card.components else 0
    derivative_matrix = _build_derivative_matrix(model.max_minus_t, max_order)
    return form_factor @ convert_like(derivative_matrix * (lambda_ / len(PAPER_T_FRACTIONS)) ** 0.5, form_factor)


@lru_cache
def _build_derivative_matrix(max_minus_t: float, max_order: int) -> np.ndarray:
    """Return the matrix that maps values at the paper's nodes to their derivatives of order 0 to `max_order`."""
    spacing = max_minus_t * PAPER_T_FRACTIONS[1]
    blocks: list[Array] = [np.eye(len(PAPER_T_FRACTIONS))]
    for _ in range(max_order):
        blocks.append(np.gradient(blocks[-1], spacing, axis=1))
    return np.hstack(blocks)


def forward_limit(model: Differentiable) -> torch.Tensor:
    """Compute the residual of the paper's Eq. 15, which constrains F(0) to 1 within 1%.

    The paper's ansatz does not impose F(0) = 1 by construction.

    Args:
        model: The members' differentiable model.

    Returns:
        (F(0) - 1) / `FORWARD_LIMIT_TOLERANCE`, as (members, 1).
    """
    form_factor = model.integral(model.max_minus_t * PAPER_T_FRACTIONS)
    return (form_factor[:, :1] - 1) / FORWARD_LIMIT_TOLERANCE


@one_sided
def positivity(model: Mixture) -> torch.Tensor:
    """Compute residuals that penalise a negative quark density in a transversely polarised proton.

    Args:
        model: The members' differentiable model, which must have the GPD E.

    Returns:
        The negative probability per valence quark in units of `POSITIVITY_TOLERANCE`, as (members, flavours * cells).
        The cells are those of the grid of `POSITIVITY_X` and `POSITIVITY_B_FM`. Without a negative density, all are 0.
    """
    residuals = []
    for flavour, quark_count in model.card.valence_numbers.items():
        density = model.density(POSITIVITY_X, POSITIVITY_B_FM, flavour)
        distortion = model.compute_distortion(POSITIVITY_X, POSITIVITY_B_FM, flavour)
        residuals.append(compute_negative_probability(density, distortion) / quark_count)
    return get_array_namespace(residuals[0]).concat(residuals, axis=1)


def compute_negative_probability(density: Array, distortion: Array) -> Array:
    """Compute the negative probability in each cell of the grid of `POSITIVITY_X` and `POSITIVITY_B_FM`.

    Args:
        density: The unpolarised density on that grid in fm^-2, as (members, x, b).
        distortion: The coefficient of the transverse coordinate in the polarised density in fm^-3, likewise.

    Returns:
        The probability in units of `POSITIVITY_TOLERANCE`, as (members, cells). It uses the density in the direction
        in which that is lowest.
    """
    b_fm = POSITIVITY_B_FM
    cell_weights = np.outer(np.gradient(POSITIVITY_X), 2 * np.pi * b_fm * np.gradient(b_fm)) / POSITIVITY_TOLERANCE
    negative_density = (abs(distortion) * convert_like(b_fm, density) - density).clip(min=0)
    return (negative_density * convert_like(cell_weights, density)).reshape(len(density), -1)
