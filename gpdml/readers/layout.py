"""Validating the roles of a table's columns, and assigning error columns to value columns."""

import re
from dataclasses import replace

from gpdml.readers import header
from gpdml.readers.cells import is_number
from gpdml.readers.table import Column, Role, Table

PER_ROW_KEYS = ("observable", "flavour")


def resolve_columns(table: Table) -> None:
    """Mark the unknown text columns of `table` as unused, and record its constant setting columns as settings.

    Raises:
        DataError: A column is unsupported or ambiguous, so that ignoring it could change the numbers.
    """
    for index, column in enumerate(table.columns):
        if column.role == Role.TIMELIKE:
            raise table.create_error("these are timelike data; only spacelike data can be fitted", column)
        if column.role == Role.SAMPLE and "samples" not in table.settings:
            raise table.create_error(
                "specify the resampling method, as '# samples: jackknife' or '# samples: bootstrap'", column
            )
        if column.role == Role.UNKNOWN:  # A numeric column could be an unrecognised error; text cannot.
            is_text = [] if is_index_column(column) else [not is_number(cell) for cell in column.cells]
            table.check_cells(column, is_text, "unknown column; name it with --columns, or call it `skip` there")
            table.columns[index] = replace(column, role=Role.UNUSED)
        if column.role == Role.SETTING and column.name not in PER_ROW_KEYS:
            is_constant = [cell == column.cells[0] for cell in column.cells]
            table.check_cells(column, is_constant, f"a table has one {column.name}; give each its own file")
            header.record_key(table, column.name, f"{column.cells[0]} {column.unit.strip('[]()')}".strip())
    _check_decimal_separators(table)


def _check_decimal_separators(table: Table) -> None:
    """Reject a possible thousands separator, such as that of 15,000 beside 0.96, or of 15.000 beside 0,96."""
    numeric_columns = table.select_columns(Role.MINUS_T, Role.T, Role.VARIABLE, Role.VALUE, Role.ERROR)
    characters = set("".join("".join(column.cells) for column in numeric_columns))
    if not {".", ","} <= characters:
        return
    message = "the table has both decimal points and commas, so this may be a thousands separator"
    for column in numeric_columns:
        is_unambiguous = [not re.search(r"(?<![\d.,])[1-9]\d{0,2}[.,]\d{3}(?!\d)", cell) for cell in column.cells]
        table.check_cells(column, is_unambiguous, message)


def is_index_column(column: Column) -> bool:
    """Return whether `column` only numbers the rows, as the untitled first column of pandas does."""
    if column.title.lower() == "n":  # Unless it is consecutive from 0 or 1, it could be the order of a moment.
        return any(_is_consecutive(column, start) for start in (0, 1))
    return column.number == 1 and not column.title and all(map(str.isdigit, column.cells))


def _is_consecutive(column: Column, start: int) -> bool:
    return list(column.cells) == [str(start + row) for row in range(len(column.cells))]


def assign_errors_to_values(table: Table) -> list[tuple[Column, list[Column]]]:
    """Return each value column with its error columns.

    An error belongs to the value that its title names, or else to the nearest value on its left, or else to the first.
    """
    values_by_number = {column.number: column for column in table.select_columns(Role.VALUE, Role.UNFITTED)}
    if not values_by_number:
        return []
    errors_by_number: dict[int, list[Column]] = {number: [] for number in values_by_number}
    for column in table.select_columns(Role.ERROR):
        left_numbers = [number for number in values_by_number if number < column.number]
        nearest_number = max(left_numbers, default=min(values_by_number))
        errors_by_number[column.value_number or nearest_number].append(column)
    return [(column, errors_by_number[number]) for number, column in values_by_number.items()]
