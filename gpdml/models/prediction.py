"""Predictions at the points of data sets. No kinematic variable but t is named here: `Stage` says how each enters."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from gpdml.data.dataset import DataSet
from gpdml.models.model import Model
from gpdml.physics.functionals import LinearFunctional
from gpdml.physics.kinematics import Kinematics
from gpdml.physics.observables import Observable
from gpdml.physics.transverse import compute_exponential
from gpdml.support.arrays import Array, get_array_namespace
from gpdml.support.rows import compute_spans, split_into_chunks

MAX_PATCH_VALUES = 4000  # on the grid of one patch, even if no two of its curves have a t in common

type Conditions = tuple[tuple[str, float], ...]  # the items of `DataSet.conditions`
type Curves = dict[tuple[float, ...], list[int]]  # the indices of each curve's points, by its coordinates


@dataclass(frozen=True, eq=False)
class Patch:
    """Some points of one observable, and the grid on which its functionals are evaluated for them.

    Attributes:
        observable: What the points measure.
        conditions: The values of the variables that the model depends on.
        coordinates: The grid's rows.
        minus_t: The grid's columns, in GeV^2.
        grid_indices: Each point's index in the flattened grid.
        kinematics: The points' columns that the observable's formula needs.
    """

    observable: Observable
    conditions: Conditions
    coordinates: Kinematics
    minus_t: np.ndarray
    grid_indices: np.ndarray | slice
    kinematics: Kinematics

    def predict(self, model: Model) -> Array:
        """Return the values (members, points) of a `model` that is already at the patch's conditions."""

        def evaluate_input(functional: LinearFunctional) -> Array:
            grid = model.apply_functional(functional, self.coordinates, compute_exponential, self.minus_t)
            return grid.reshape(len(grid), -1)[:, self.grid_indices]

        return self.observable.evaluate(evaluate_input, self.kinematics)


class Predictor:
    """The points of some data sets, grouped so that a model predicts each observable in few calls.

    Args:
        datasets: The data sets, whose points are taken in order.
        as_shapes: Whether a curve whose size would come from the PDF is divided by its value at t = 0.
    """

    def __init__(self, datasets: Sequence[DataSet], *, as_shapes: bool = False) -> None:
        self._datasets = datasets
        self._patches: list[Patch] = []
        patch_points = []
        for (observable, conditions), curves in _group_points(datasets, as_shapes).items():
            kinematics = {name: self._concatenate_column(name) for name in ("minus_t", *observable.formula_variables)}
            for patch_curves in _split_curves(curves):
                points = np.concatenate(list(patch_curves.values()))
                point_kinematics = {name: column[points] for name, column in kinematics.items()}
                self._patches.append(_create_patch(observable, conditions, patch_curves, point_kinematics))
                patch_points.append(points)
        order = np.argsort(np.concatenate(patch_points))
        self._order = order if (np.diff(order) < 0).any() else slice(None)

    def __call__(self, model: Model) -> Array:
        """Return the prediction of `model`, as (members, points)."""
        return self.join_patches(self.predict_patches(model))

    def predict_patches(self, model: Model) -> list[Array]:
        """Return the prediction of `model` for each patch, as (members, the patch's points)."""
        all_conditions = {patch.conditions for patch in self._patches}
        models = {conditions: model.apply_conditions(dict(conditions)) for conditions in all_conditions}
        return [patch.predict(models[patch.conditions]) for patch in self._patches]

    def join_patches(self, values: Sequence[Array]) -> Array:
        """Return the patches' `values` in the order of the points, along the last axis."""
        return get_array_namespace(values[0]).concat(values, axis=-1)[..., self._order]

    def _concatenate_column(self, name: str) -> np.ndarray:
        return np.concatenate([dataset.kinematics.get(name, np.zeros(len(dataset))) for dataset in self._datasets])


def _group_points(datasets: Sequence[DataSet], as_shapes: bool) -> dict[tuple[Observable, Conditions], Curves]:
    groups: dict[tuple[Observable, Conditions], Curves] = {}
    for dataset, span in zip(datasets, compute_spans(map(len, datasets)), strict=True):
        conditions = tuple(dataset.conditions.items())
        for series, points in dataset.series.items():
            observable = series.observable
            if as_shapes and observable.is_sized_by_pdf:
                observable = observable.to_relative()
            curves = groups.setdefault((observable, conditions), {})
            curves.setdefault(series.values, []).extend((span.start + points).tolist())
    return groups


def _split_curves(curves: Curves) -> Iterator[Curves]:
    max_length = max(map(len, curves.values()))
    items = list(curves.items())
    for chunk in split_into_chunks(len(items), math.isqrt(MAX_PATCH_VALUES // max_length)):
        yield dict(items[chunk])


def _create_patch(observable: Observable, conditions: Conditions, curves: Curves, kinematics: Kinematics) -> Patch:
    variables = observable.functional.variables
    if not variables:
        return Patch(observable, conditions, {}, kinematics["minus_t"], slice(None), kinematics)
    coordinates = {name: np.array([values[index] for values in curves]) for index, name in enumerate(variables)}
    minus_t, column_indices = np.unique(kinematics["minus_t"], return_inverse=True)
    row_indices = np.arange(len(curves)).repeat(list(map(len, curves.values())))
    return Patch(observable, conditions, coordinates, minus_t, row_indices * len(minus_t) + column_indices, kinematics)
