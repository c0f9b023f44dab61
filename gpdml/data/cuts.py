"""Cuts on kinematic variables, from `data.cuts` of a card."""

import logging
from collections.abc import Mapping, Sequence
from functools import cache

import numpy as np

from gpdml.data.dataset import DataSet
from gpdml.physics.kinematics import VARIABLES, Stage
from gpdml.support.errors import CardError

logger = logging.getLogger(__name__)
_warn_once = cache(logger.warning)  # One command may select its data several times.

type Cuts = Mapping[str, tuple[float, float]]


def apply_cuts(datasets: Sequence[DataSet], cuts: Cuts) -> list[DataSet]:
    """Return `datasets` with only their points within all `cuts`, and without the sets that have none.

    Raises:
        CardError: If a key of `cuts` is not a kinematic variable, or no point is left.
    """
    for name in cuts:
        if name not in VARIABLES:
            raise CardError(f"data.cuts: unknown variable '{name}'; the variables are {', '.join(VARIABLES)}")
    kept_datasets = []
    for dataset in datasets:
        points = _find_kept_points(dataset, cuts)
        if len(points) == len(dataset):
            kept_datasets.append(dataset)
            continue
        _warn_once(f"Note: data.cuts keeps {len(points)} of the {len(dataset)} points of '{dataset.name}'.")
        if len(points):
            kept_datasets.append(dataset.select_points(points))
    if datasets and not kept_datasets:
        raise CardError(f"data.cuts: no point lies within {describe_cuts(cuts)}")
    return kept_datasets


def describe_cuts(cuts: Cuts) -> str:
    """Return text such as "0 ≤ |t| ≤ 1 GeV^2"."""
    ranges = (
        f"{low:g} ≤ {VARIABLES[name].label} ≤ {high:g} {VARIABLES[name].unit}" for name, (low, high) in cuts.items()
    )
    return " and ".join(map(str.strip, ranges))


def _find_kept_points(dataset: DataSet, cuts: Cuts) -> np.ndarray:
    """Return the indices of the points within all `cuts`. A point that does not depend on a variable passes its cut."""
    is_kept = np.ones(len(dataset), bool)
    for name, (low, high) in cuts.items():
        variable = VARIABLES[name]
        if name in dataset.kinematics:
            values = dataset.kinematics[name]
            is_kept &= ((low <= values) & (values <= high)) | ~dataset.depends_on(name)
        elif variable.stage is Stage.MODEL:
            is_kept &= low <= variable.named_values["physical"] <= high
    return np.flatnonzero(is_kept)
