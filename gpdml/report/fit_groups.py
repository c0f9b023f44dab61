"""The named fits that share a figure or a table."""

from collections.abc import Mapping

from gpdml.data.dataset import DataSet
from gpdml.results.fit import Fit

Fits = Mapping[str, Fit]  # The keys are legend labels, unless a function states otherwise.


def get_first_fit(fits: Fits) -> Fit:
    """Return the first of `fits`, with which the others are compared."""
    return next(iter(fits.values()))


def list_datasets(fits: Fits) -> list[DataSet]:
    """Return the data sets of all `fits`, without duplicates."""
    datasets_by_hash = {dataset.hash: dataset for fit in fits.values() for dataset in fit.inputs.datasets}
    return list(datasets_by_hash.values())
