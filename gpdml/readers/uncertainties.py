"""Validating the error columns of a value, and combining them."""

from typing import get_args

import numpy as np

from gpdml.readers.cells import EMPTY_CELLS, parse_uncertainty
from gpdml.readers.table import Column, ErrorKind, Table
from gpdml.readers.units import FRACTION, PERCENT, parse_unit
from gpdml.support.errors import DataError

# Errors are printed to one or two digits, so a total and the sum of its components differ by up to this fraction.
ROUNDING_TOLERANCE = 0.1
HIDDEN_TOTAL_TOLERANCE = 0.02  # relative; a source this close to the sum of the other_errors may be their total
# Titles that also denote other_error quantities: a cross section, a radiative correction or a bin's half-width.
AMBIGUOUS_TITLES = ("sigma", "σ", "delta", "δ")


def check_unlabelled_errors(table: Table, value_column: Column, error_columns: list[Column]) -> None:
    """Reject a column that would be added to the error, although it may hold another quantity.

    Args:
        table: The table that has the columns.
        value_column: A column of values.
        error_columns: The error columns assigned to it.

    Raises:
        DataError: The value has two unlabelled errors, or one whose title or position is ambiguous.
    """
    if not table.line_numbers:
        return
    point_errors = [column for column in error_columns if column.kind != "norm"]
    for column in point_errors:
        if column.kind != "err" or column.value_number:
            continue
        other_errors = [other_error for other_error in point_errors if other_error.name != column.name]
        is_left = column.number < value_column.number
        has_ambiguous_title = column.name in AMBIGUOUS_TITLES
        # Beside a statistical error, `combine_errors` accepts an unlabelled one only if it equals the total.
        is_added = bool(other_errors) and all(other_error.kind != "stat" for other_error in other_errors)
        if has_ambiguous_title and (is_left or is_added):
            message = f"'{column.title}' may be an error of '{value_column.title}' or another quantity"
        elif any(other_error.kind == "err" for other_error in other_errors):
            message = f"'{value_column.title}' has more than one unlabelled error"
        elif is_left and any(other_error.number > value_column.number for other_error in other_errors):
            message = f"'{value_column.title}' has errors on both sides, so this may be the error of another column"
        else:
            continue
        raise table.create_error(f"{message}; title it `stat`, `sys` or `skip`, in the file or with --columns", column)


@np.errstate(over="ignore", invalid="ignore")
def combine_errors(
    table: Table, columns: list[Column], values: np.ndarray, inline_errors: list[list[float]]
) -> np.ndarray:
    """Add the sources of error in quadrature. An asymmetric source counts as the mean of its two sides.

    Args:
        table: The table that has the columns.
        columns: The error columns of one value column.
        values: Its values, with shape (rows,).
        inline_errors: The errors that are written in each value's cell. Those after the first are systematic.

    Returns:
        The absolute total, statistical and normalisation errors, with shape (3, rows).

    Raises:
        DataError: An error is invalid, or it is ambiguous whether an error is a total or a component.
    """
    variances = {kind: np.zeros(len(values)) for kind in get_args(ErrorKind)}
    systematics_by_title = {}
    for source_columns in _group_by_source(columns):
        variance = _compute_source_variance(table, source_columns, values)
        column = source_columns[0]
        variances[column.kind] += variance
        if column.kind == "sys":
            systematics_by_title[column.title] = variance
    if any(inline_errors):
        first_kind = "err" if variances["stat"].any() else "stat"
        variances[first_kind] += [_sum_squares(errors[:1]) for errors in inline_errors]
        variances["sys"] += [_sum_squares(errors[1:]) for errors in inline_errors]
    _reject_hidden_total(table, variances["stat"], systematics_by_title)
    total = _compute_total_variance(table, variances)
    stat = variances["stat"] if variances["stat"].any() else variances["err"]
    return np.sqrt([total, stat, variances["norm"]])


def _sum_squares(errors: list[float]) -> float:
    return sum(error**2 for error in errors)


def _group_by_source(columns: list[Column]) -> list[list[Column]]:
    """Group the plus and minus `columns` of each asymmetric source. A symmetric source has one column."""
    columns_by_source: dict[tuple[str, bool], list[Column]] = {}
    for column in columns:
        columns_by_source.setdefault((column.name, bool(column.side)), []).append(column)
    return list(columns_by_source.values())


def _compute_source_variance(table: Table, columns: list[Column], values: np.ndarray) -> np.ndarray:
    if sorted(column.side for column in columns) not in ([""], ["minus", "plus"]):
        if columns[0].side:
            raise table.create_error("an asymmetric error needs one plus and one minus column", columns[0])
        raise table.create_error("two error columns have this name", columns[0])
    return np.mean([_parse_error_column(table, column, values) for column in columns], axis=0) ** 2


def _compute_total_variance(table: Table, variances: dict[ErrorKind, np.ndarray]) -> np.ndarray:
    stat = variances["stat"]
    unlabelled = variances["err"]
    component_sum = stat + _resolve_total(table, variances["sys"], variances["sys total"])
    if not stat.any():
        return _resolve_total(table, component_sum + unlabelled, variances["total"])
    if not unlabelled.any() or variances["total"].any():
        return _resolve_total(table, component_sum, variances["total"])
    if not np.allclose(np.sqrt(unlabelled), np.sqrt(component_sum), rtol=ROUNDING_TOLERANCE, atol=0):
        raise table.create_error(
            "has a statistical error and an unlabelled one, which may be systematic or the total; name it `sys` "
            "or `total`, in the file or with --columns"
        )
    return unlabelled


def _resolve_total(table: Table, component_sum: np.ndarray, total: np.ndarray) -> np.ndarray:
    """Return the variance `total` where it is given, and otherwise `component_sum`, which must not exceed it."""
    is_too_small = (total > 0) & (np.sqrt(total) < (1 - ROUNDING_TOLERANCE) * np.sqrt(component_sum))
    if is_too_small.any():
        raise DataError(
            f"{table.path}, line {table.line_numbers[is_too_small.argmax()]}: "
            "a total error is less than the other errors in "
            "quadrature, so it cannot include them all; keep either the total or its components"
        )
    return np.where(total > 0, total, component_sum)


def _reject_hidden_total(table: Table, stat: np.ndarray, systematics_by_title: dict[str, np.ndarray]) -> None:
    """Reject a source whose variance equals the sum of two or more others at every point: it may be their total."""
    for title, variance in systematics_by_title.items():
        other_variances = [
            other_variance
            for other_title, other_variance in systematics_by_title.items()
            if other_title != title and other_variance.any()
        ]
        candidates = [other_variances]
        if stat.any():
            candidates.append([*other_variances, stat])
        for components in candidates:
            if len(components) < 2:
                continue
            if np.allclose(np.sqrt(variance), np.sqrt(sum(components)), rtol=HIDDEN_TOTAL_TOLERANCE, atol=0):
                raise table.create_error(
                    f"the error '{title}' equals the others in quadrature; if it is their sum, name it `total` or "
                    "`sys total`, and if not, give all as one `total`"
                )


def _parse_error_column(table: Table, column: Column, values: np.ndarray) -> np.ndarray:
    """Return the magnitude of the absolute error in each cell of `column`."""
    unit = parse_unit(column.unit)
    is_percent = unit == PERCENT
    value_iterator = iter(values.tolist())

    def parse_cell(cell: str) -> float:
        if table.is_hepdata and cell in EMPTY_CELLS:
            cell = "0"
        return parse_uncertainty(cell, next(value_iterator), is_percent=is_percent)

    errors = np.array(table.parse_column(column, parse_cell))
    if unit == FRACTION:
        table.check_cells(column, ["%" not in cell for cell in column.cells], "a column of fractions has a percentage")
        errors *= np.abs(values)
    can_be_negative = column.side == "minus" or (table.is_hepdata and column.kind != "stat")
    if not can_be_negative:
        table.check_cells(column, errors >= 0, "the error is negative")
    return np.abs(errors)
