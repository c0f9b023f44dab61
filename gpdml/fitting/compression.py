"""Compression of the many points of one curve into a few with the same chi^2, so that a large table trains quickly.

The points and their errors define a measure in t, and the compressed points are the nodes of its Gaussian quadrature.
Their chi^2 equals that of all the points for any polynomial in ln(|t| + 0.1 GeV^2) of a degree below `NODE_COUNT`, and
so for any smooth curve.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.polynomial.chebyshev import chebvander

from gpdml.data.dataset import DataSet
from gpdml.models.grids import T_OFFSET_GEV2
from gpdml.physics.kinematics import Stage
from gpdml.support.rows import Rows, compute_spans

NODE_COUNT = 32  # as many as the finest grid has in t, for data that extend to the limit of |t|
MIN_RELATIVE_WEIGHT = 1e-12  # If the points have only a few distinct values of t, the other nodes have zero weight.


@dataclass(frozen=True, eq=False)
class CompressedPoints(Rows):
    """Points that replace the original points in the training.

    Attributes:
        source_indices: For each point, the index of one of the original points that it replaces.
        counts: The number of original points that each point represents.
        minus_t: Each point's -t, in GeV^2.
        error: Each point's standard deviation.
        values: The members' data, as (points, members).
    """

    source_indices: np.ndarray
    counts: np.ndarray
    minus_t: np.ndarray
    error: np.ndarray
    values: np.ndarray


def compress_datasets(
    datasets: Sequence[DataSet], values: np.ndarray, held_out: np.ndarray
) -> tuple[list[DataSet], CompressedPoints]:
    """Compress each large group of points on one curve. Data sets with a covariance are unchanged.

    Args:
        datasets: The original data sets.
        values: The members' data for all data sets in order, as (members, points).
        held_out: A mask of the points that each member holds out, as (members, points).

    Returns:
        The compressed data sets, and all their points in order. The members' compressed data are in the latter.
    """
    compressed_datasets = []
    points_by_dataset = []
    for dataset, span in zip(datasets, compute_spans(map(len, datasets)), strict=True):
        indices = np.arange(span.start, span.stop)
        points = CompressedPoints(indices, np.ones(len(dataset)), dataset.minus_t, dataset.error, values[:, span].T)
        groups = list(_find_compressible_groups(dataset, held_out[:, span]))
        if groups:
            points = _compress_groups(points, groups)
            dataset = dataset.select_points(points.source_indices - span.start)
            dataset = replace(dataset, kinematics={**dataset.kinematics, "minus_t": points.minus_t}, error=points.error)
        compressed_datasets.append(dataset)
        points_by_dataset.append(points)
    return compressed_datasets, CompressedPoints.concatenate(points_by_dataset)


def _find_compressible_groups(dataset: DataSet, held_out: np.ndarray) -> Iterator[np.ndarray]:
    """Yield the indices of each large group of points with the same curve, factor and column of `held_out`."""
    size_threshold = 2 * NODE_COUNT
    if dataset.covariance is not None or len(dataset) <= size_threshold:
        return
    factor_numbers = np.zeros(len(dataset))
    for number, factor in enumerate(dataset.factors, 1):
        factor_numbers[factor.points] = number
    formula_columns = dataset.select_columns(Stage.FORMULA).values()
    keys = np.vstack([factor_numbers, *formula_columns, np.packbits(held_out, axis=0)])
    for indices in dataset.series.values():
        sorted_indices = indices[np.lexsort(keys[:, indices])]
        boundaries = 1 + np.flatnonzero(np.diff(keys[:, sorted_indices]).any(0))
        yield from (group for group in np.split(sorted_indices, boundaries) if len(group) > size_threshold)


def _compress_groups(points: CompressedPoints, groups: list[np.ndarray]) -> CompressedPoints:
    """Return `points` with each of `groups` compressed, sorted by source index to keep the order of the factors."""
    ungrouped_indices = np.delete(np.arange(len(points)), np.concatenate(groups))
    compressed_groups = [_compress_curve(points[group]) for group in groups]
    compressed = CompressedPoints.concatenate([points[ungrouped_indices], *compressed_groups])
    return compressed[compressed.source_indices.argsort()]


def _compress_curve(points: CompressedPoints) -> CompressedPoints:
    """Return `NODE_COUNT` + 1 points with the same chi^2 as `points`, by the Golub-Welsch algorithm."""
    log_t = np.log(points.minus_t + T_OFFSET_GEV2)
    whitened_values = points.values.T / points.error
    polynomials = chebvander(np.interp(log_t, (log_t.min(), log_t.max()), (-1, 1)), NODE_COUNT - 1)
    basis = np.linalg.qr(polynomials / points.error[:, None]).Q
    node_log_t, eigenvectors = np.linalg.eigh(basis.T * log_t @ basis)
    coefficients = whitened_values @ basis
    weights = (1 / points.error) @ basis @ eigenvectors
    weights = np.copysign(np.abs(weights).clip(min=MIN_RELATIVE_WEIGHT * np.abs(weights).max()), weights)
    nodes = CompressedPoints(
        source_indices=points.source_indices[:NODE_COUNT],
        counts=np.full(NODE_COUNT, len(points) / (NODE_COUNT + 1)),
        minus_t=(np.exp(node_log_t) - T_OFFSET_GEV2).clip(points.minus_t.min(), points.minus_t.max()),
        error=1 / np.abs(weights),
        values=(coefficients @ eigenvectors / weights).T,
    )
    scatter = np.linalg.norm(whitened_values - coefficients @ basis.T, axis=1)
    return _add_scatter(nodes, scatter)


def _add_scatter(nodes: CompressedPoints, scatter: np.ndarray) -> CompressedPoints:
    """Split the most precise node into two points, whose separation adds `scatter`^2 to each member's chi^2.

    That constant is the part of the original chi^2 that no smooth curve can reduce.
    """
    split_index = int(nodes.error.argmin())
    pair = [split_index, len(nodes)]
    points = nodes[np.append(np.arange(len(nodes)), split_index)]
    points.values[pair] += np.outer([1, -1], scatter * points.error[split_index])
    points.error[pair] *= 2**0.5
    return points
