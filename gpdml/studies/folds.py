"""Cross-validation as one member group: a member for each fold, and a last member that is trained on all points."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from gpdml.config.search import Hyperparameters
from gpdml.data.dataset import DataSet
from gpdml.data.problem import Problem
from gpdml.results.plan import MemberGroup, MemberInputs
from gpdml.support.errors import DataError
from gpdml.support.hashing import create_rng
from gpdml.support.rows import compute_spans

ENDPOINT_COUNT = 2  # the points with the smallest and the largest |t|
MEMBER_SEED_LIMIT = 2**62


def assign_folds(datasets: Sequence[DataSet], fold_count: int) -> np.ndarray:
    """Assign the points to folds, round-robin in order of |t|.

    The points with the smallest and the largest |t| are never held out, nor is the first point of a series that has its
    own normalisation factor.

    Args:
        datasets: The data sets, whose points are concatenated.
        fold_count: The number of folds.

    Returns:
        Boolean masks of shape (folds, points), which are True where a point is held out.

    Raises:
        DataError: If fewer than `fold_count` points can be held out.
    """
    minus_t = np.concatenate([dataset.minus_t for dataset in datasets])
    order = np.argsort(minus_t, kind="stable")
    training_only_indices = {order[0], order[-1]}
    for dataset, span in zip(datasets, compute_spans(map(len, datasets)), strict=True):
        for factor in dataset.factors:
            if factor.series:
                first_index = factor.points[dataset.minus_t[factor.points].argmin()]
                training_only_indices.add(span.start + first_index)
    held_out_indices = order[~np.isin(order, list(training_only_indices))]
    if len(held_out_indices) < fold_count:
        raise DataError(_describe_too_few_points(fold_count, len(order), len(training_only_indices)))
    masks = np.zeros((fold_count, len(order)), bool)
    masks[np.arange(len(held_out_indices)) % fold_count, held_out_indices] = True
    return masks


def _describe_too_few_points(fold_count: int, point_count: int, training_only_count: int) -> str:
    required_count = fold_count + max(ENDPOINT_COUNT, training_only_count)
    message = f"{fold_count}-fold cross-validation needs at least {required_count} points"
    if training_only_count > ENDPOINT_COUNT:
        message += ", as the first point of each moment and of each x of H only constrains its normalisation factor"
    message += f", and {point_count} are selected; add points at other t (--add-data keeps the default sets)"
    if point_count - training_only_count > 1:
        message += " or lower `folds` in the card"
    return message


def create_cross_validation_group(
    problem: Problem, masks: np.ndarray, hyperparameters: Hyperparameters, *seed_key: object
) -> MemberGroup:
    """Return the member group that cross-validates `hyperparameters`.

    Args:
        problem: The problem, whose central data and PDF every member uses.
        masks: The held-out points, of shape (folds, points).
        hyperparameters: The hyperparameters of every member.
        *seed_key: The key of the random stream from which the members' seeds are drawn.
    """
    seeds = create_rng("folds", *seed_key).integers(MEMBER_SEED_LIMIT, size=len(masks) + 1)
    member_inputs = MemberInputs.create_central(problem, seeds)
    held_out = np.vstack([masks, np.zeros_like(masks[0])])
    return MemberGroup(hyperparameters, replace(member_inputs, held_out=held_out))


def compute_trial_metrics(member_metrics: Mapping[str, np.ndarray], masks: np.ndarray) -> dict[str, float]:
    """Return the metrics of the member that is trained on all points, and `cv_chi2`.

    Args:
        member_metrics: Arrays of shape (folds + 1,), by name. `held_out` is the total χ² of the held-out points.
        masks: The held-out points, of shape (folds, points).
    """
    metrics = {name: float(values[-1]) for name, values in member_metrics.items() if name != "held_out"}
    return metrics | {"cv_chi2": compute_cv_chi2(member_metrics, masks)}


def compute_cv_chi2(member_metrics: Mapping[str, np.ndarray], masks: np.ndarray) -> float:
    """Return the χ² per held-out point, over all folds. The arguments are those of `compute_trial_metrics`."""
    return float(member_metrics["held_out"][:-1].sum() / masks.sum())
