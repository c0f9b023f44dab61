"""Normalisation errors: one for the whole table, or one for each of its experiments."""

import unicodedata

import numpy as np

from gpdml.data.dataset import Experiment
from gpdml.readers.cells import EMPTY_CELLS, parse_uncertainty
from gpdml.readers.points import Points
from gpdml.readers.table import Column, Role, Table
from gpdml.readers.units import RELATIVE_UNITS, parse_unit

_SETTING_KEY = "normalisation_uncertainty"
MAX_NORMALISATION = 0.3
ROUNDING_TOLERANCE = 0.2  # relative, between the points of one experiment


def read_normalisations(table: Table, points: Points) -> tuple[float, tuple[Experiment, ...]]:
    """Read the normalisation errors from the table's key or from its column `norm`.

    Args:
        table: The table, with the command's options among its settings.
        points: Its points.

    Returns:
        The relative error common to all points, and each point's experiment. The first is 0 if the experiments have
        their own errors, and otherwise the second is empty.

    Raises:
        DataError: The size of an error, or the set of points that share it, is ambiguous.
    """
    names = points.experiment.tolist()
    if not table.is_stored:
        names = _merge_equivalent_names(names)
    indices_by_name: dict[str, list[int]] = {}
    for index, name in enumerate(names):
        indices_by_name.setdefault(name, []).append(index)
    experiment_column = table.find_single_column(Role.EXPERIMENT)
    has_norm_column = points.normalisation.any()

    stated_error = table.parse_setting(_SETTING_KEY, parse_uncertainty)
    if stated_error is not None:
        if experiment_column and has_norm_column:
            raise table.create_error("gives a normalisation error both by experiment and for all points; keep one")
        if stated_error and len(indices_by_name) > 1:
            raise table.create_error(
                f"names {len(indices_by_name)} experiments and one normalisation error of "
                f"{table.settings[_SETTING_KEY]}. For one factor per experiment, give the error in a column "
                "`norm [%]`; for one factor common to all, `skip` the column `experiment` with --columns"
            )
        return _check_range(table, stated_error), ()
    if not has_norm_column:
        return 0.0, ()

    _check_norm_unit(table, points, list(indices_by_name.values()))
    if experiment_column is None:
        return _compute_relative_error(table, points, "", indices_by_name[""]), ()
    is_named = [cell[:1].isalnum() for cell in experiment_column.cells]
    table.check_cells(experiment_column, is_named, "an experiment needs a name that starts with a letter or a digit")
    if not table.is_stored:
        _check_distinct_names(table, list(indices_by_name))
    experiments = {}
    for name, indices in indices_by_name.items():
        relative_error = _compute_relative_error(table, points, name, indices)
        experiments[name] = Experiment(name, float(f"{relative_error:.12g}"))
    return 0.0, tuple(experiments[name] for name in names)


def _merge_equivalent_names(names: list[str]) -> list[str]:
    """Return `names`, with each replaced by the first one that has the same Unicode normal form."""
    first_spellings: dict[str, str] = {}
    return [first_spellings.setdefault(unicodedata.normalize("NFKC", name), name) for name in names]


def _check_distinct_names(table: Table, names: list[str]) -> None:
    """Reject two experiment names that differ only in case, spaces or final punctuation."""
    first_spellings: dict[str, str] = {}
    for name in names:
        key = unicodedata.normalize("NFKC", name).casefold().replace(" ", "").rstrip(".,;:")
        first_spelling = first_spellings.setdefault(key, name)
        if first_spelling != name:
            raise table.create_error(
                f"the experiments '{first_spelling}' and '{name}' differ only in case, spaces or punctuation; spell "
                "them identically if they share one normalisation factor, and otherwise rename one"
            )


def _check_norm_unit(table: Table, points: Points, index_groups: list[list[int]]) -> None:
    """Reject a `norm` column with no unit, unless its numbers show that it is an absolute error.

    Within an experiment, an absolute error is proportional to the value and a fraction is constant. The column is
    absolute if norm / value varies less than norm does. HEPData's format defines plain numbers as absolute.
    """
    columns = [column for column in table.columns if column.kind == "norm" and _has_plain_numbers(column)]
    if (
        not columns or table.is_hepdata or np.all(points.value == 1)
    ):  # For values of 1, the two interpretations are equal.
        return
    absolute_spread = 0.0
    relative_spread = 0.0
    for indices in index_groups:
        errors = points.normalisation[indices]
        values = np.abs(points.value[indices])
        is_nonzero = (errors > 0) & (values > 0)
        if is_nonzero.any():
            absolute_spread += np.ptp(np.log(errors[is_nonzero]))
            relative_spread += np.ptp(np.log(errors[is_nonzero] / values[is_nonzero]))
    if relative_spread >= absolute_spread:
        raise table.create_error(
            "the normalisation error has no unit, and does not vary in proportion to the values as an absolute error "
            "would. Title it `norm [fraction]` if 0.02 means 2%, or `norm [%]` if 2 does, in the file or with "
            "--columns; write an absolute error as a percentage",
            columns[0],
        )


def _has_plain_numbers(column: Column) -> bool:
    """Return whether an error column has a non-zero cell that neither its title nor a `%` marks as relative."""
    if parse_unit(column.unit) in RELATIVE_UNITS:
        return False
    return any(cell not in EMPTY_CELLS and not cell.endswith("%") and cell.strip("0.,") for cell in column.cells)


def _compute_relative_error(table: Table, points: Points, name: str, indices: list[int]) -> float:
    """Return the relative normalisation error of the points at `indices`, which belong to the experiment `name`."""
    values = np.abs(points.value[indices])
    ratios = points.normalisation[indices][values > 0] / values[values > 0]
    relative_error = float(np.median(ratios)) if ratios.any() else 0.0
    if not np.allclose(ratios, relative_error, rtol=ROUNDING_TOLERANCE, atol=0):
        scope = f"of the experiment {name}" if name else "(or add a column `experiment`)"
        raise table.create_error(f"the normalisation error must be the same share of every point {scope}; write 0.9%")
    return _check_range(table, relative_error)


def _check_range(table: Table, relative_error: float) -> float:
    """Return `relative_error` if it is from 0 to MAX_NORMALISATION, and reject it otherwise."""
    if not 0 <= relative_error <= MAX_NORMALISATION:
        raise table.create_error(
            f"a normalisation uncertainty of {relative_error:.0%} is outside 0 to {MAX_NORMALISATION:.0%}; write it "
            "as a percentage, such as 0.9%"
        )
    return relative_error
