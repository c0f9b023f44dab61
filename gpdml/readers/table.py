"""The intermediate representation of every file format: settings, and columns that each have a role."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from enum import StrEnum
from pathlib import Path
from typing import Literal, Self

import numpy as np

from gpdml.support.errors import DataError

MAX_POINTS = 100_000
ErrorKind = Literal["stat", "sys", "sys total", "total", "norm", "err"]  # "err" is an unlabelled error.


class Role(StrEnum):
    """The type of data in a column."""

    MINUS_T = "minus_t"  # Q^2 or -t, which cannot be negative
    T = "t"  # of either sign
    TIMELIKE = "timelike"
    VARIABLE = "variable"  # a kinematic variable beside t, which the column's `name` selects from the registry
    EXPERIMENT = "experiment"
    VALUE = "value"
    ERROR = "error"
    SETTING = "setting"  # such as the flavour, given row by row
    SAMPLE = "sample"  # the label of a jackknife or bootstrap sample
    UNFITTED = "unfitted"  # a value with errors of its own that gpdml does not fit, such as D(t)
    UNUSED = "unused"
    UNKNOWN = "unknown"


@dataclass(frozen=True)
class Column:
    """The cells of one column, and the interpretation of its title.

    Attributes:
        title: The title as written.
        role: The type of its data.
        name: The observable of a value, if the title gives one; the key of a setting; the source of an error; or the
            name of a kinematic variable.
        hadron: The hadron that the title of a value names, if any.
        unit: The unit as written.
        kind: The type of an error.
        side: "plus" or "minus" for an asymmetric error.
        value_number: The `number` of the value column of an error, if the title names it.
        number: Its position in the file, from 1, or 0 if the file has no such column.
        cells: The text of each row.
    """

    title: str
    role: Role
    name: str = ""
    hadron: str = ""
    unit: str = ""
    kind: ErrorKind | None = None
    side: str = ""
    value_number: int | None = None
    number: int = 0
    cells: Sequence[str] = ()


@dataclass
class Table:
    """The columns and the non-data lines of a file, as unparsed text.

    Attributes:
        path: The file.
        settings: The values that affect the data set, by the keys of docs/data.md.
        notes: Descriptive metadata, such as the reference.
        unused: The lines that are neither settings nor notes.
        free_text: HEPData's descriptive text, which is reported but never interpreted.
        columns: The columns.
        lines: The line number of each row, from 1.
        is_hepdata: Whether the format is HEPData's, which allows omitted points and errors, and signed shifts.
    """

    path: Path
    settings: dict[str, str] = field(default_factory=dict)
    notes: dict[str, str] = field(default_factory=dict)
    unused_lines: list[str] = field(default_factory=list)
    free_text: list[str] = field(default_factory=list)
    columns: list[Column] = field(default_factory=list)
    line_numbers: list[int] = field(default_factory=list)
    is_hepdata: bool = False

    @property
    def is_stored(self) -> bool:
        """Whether gpdml wrote the table. It was validated then, and rules added since must not reject it."""
        return "imported_from" in self.notes

    def select_columns(self, *roles: Role) -> list[Column]:
        """Return the columns that have one of these `roles`."""
        return [column for column in self.columns if column.role in roles]

    def find_single_column(self, *roles: Role, name: str = "") -> Column | None:
        """Return the column of these `roles`, and of this `name` if one is given, or None. Two are an error."""
        matches = [column for column in self.select_columns(*roles) if name in ("", column.name)]
        if len(matches) > 1:
            titles = " and ".join(f"'{column.title}'" for column in matches)
            raise self.create_error(
                f"{titles} could each be {name or roles[-1]}; choose with --columns, and `skip` the other"
            )
        return matches[0] if matches else None

    def select_rows(self, rows: Sequence[int]) -> Self:
        """Return a table with only the rows that have these indices."""
        columns = [replace(column, cells=[column.cells[row] for row in rows]) for column in self.columns]
        return replace(self, columns=columns, line_numbers=[self.line_numbers[row] for row in rows])

    def create_error(self, message: object, column: Column | None = None, row: int = 0) -> DataError:
        """Return an error that names the file and, if `column` is given, its cell at the index `row`."""
        location = f", line {self.line_numbers[row]}, column {column.number} ({column.title[:40]})" if column else ""
        return DataError(f"{self.path}{location}: {message}")

    def check_cells(self, column: Column, is_valid: Sequence[bool] | np.ndarray, message: str) -> None:
        """Raise a DataError with `message` for the first cell of `column` at which `is_valid` is false."""
        if not np.all(is_valid):
            raise self.create_error(message, column, int(np.argmin(is_valid)))

    def parse_column[T](self, column: Column, parse: Callable[[str], T]) -> list[T]:
        """Parse each cell of `column`. A ValueError of `parse` becomes a DataError that names the cell."""
        values = []
        try:
            for cell in column.cells:
                values.append(parse(cell))
        except ValueError as error:
            raise self.create_error(error, column, len(values)) from None
        return values

    def parse_setting[T](self, key: str, parse: Callable[[str], T]) -> T | None:
        """Parse the setting `key`, or return None if it is absent. A ValueError of `parse` becomes a DataError."""
        try:
            return parse(self.settings[key]) if key in self.settings else None
        except ValueError as error:
            raise self.create_error(f"{key} '{self.settings[key][:60]}': {error}") from None
