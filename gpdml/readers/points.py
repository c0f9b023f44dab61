"""Parsing the columns of a table into points, each with an observable, kinematics, a value and errors."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from gpdml.physics.kinematics import VARIABLES, Stage, select_variables
from gpdml.physics.nucleon import MEASUREMENTS
from gpdml.physics.observables import Observable
from gpdml.readers import layout, observable_parsing, uncertainties
from gpdml.readers.cells import EMPTY_CELLS, parse_central_value, parse_measurement, parse_number
from gpdml.readers.table import Column, Role, Table
from gpdml.readers.units import DIMENSIONLESS, RELATIVE_UNITS, T_UNITS_GEV2, parse_unit
from gpdml.support.rows import Rows

MAX_VALUE = 1e6  # also the limit of an error
MIN_ERROR = 1e-12
MIN_Q2F_MINUS_T = 1e-6  # GeV^2
MAX_MINUS_T = VARIABLES["minus_t"].limits[1]
POINT_VARIABLES = select_variables(Stage.FUNCTIONAL, Stage.FORMULA)  # those that have a column beside t


@dataclass(frozen=True)
class Points(Rows):
    """The points of a value column.

    `printed_t` and `is_kept` have an entry for every row of the table, and the other fields for each row that is kept.

    Attributes:
        printed_t: The column of t, with the sign and the unit of the file.
        is_kept: Whether the row is fitted.
        observables: The observable of each point.
        minus_t: |t| in GeV^2.
        variables: Records with a field for each of POINT_VARIABLES.
        value: The value as in the file.
        total: The total error, without the normalisation error.
        stat: The statistical error.
        normalisation: The absolute normalisation error.
        divisor: Q^2 where the file has Q^2 F, and otherwise 1.
        experiment: The name of the experiment, which is empty if the table has none.
        line: The line number of the value in the file.
        column: The column number of the value in the file.
    """

    printed_t: np.ndarray
    is_kept: np.ndarray
    observables: np.ndarray
    minus_t: np.ndarray
    variables: np.ndarray
    value: np.ndarray
    total_error: np.ndarray
    stat: np.ndarray
    normalisation: np.ndarray
    divisor: np.ndarray
    experiment: np.ndarray
    line_number: np.ndarray
    column_number: np.ndarray


def read_points(table: Table, hadron: str, observable_option: str | None) -> Iterator[Points]:
    """Yield the points of each value column of `table`, whether it is fitted or not.

    Args:
        table: A table whose columns are resolved.
        hadron: The hadron of the data set.
        observable_option: The value of --observable, which overrides the file.

    Raises:
        DataError: A required column is missing, or a cell or a unit is invalid.
    """
    t_column = table.find_single_column(Role.MINUS_T, Role.T)
    if t_column is None:
        raise table.create_error("found no column of t; name the columns with --columns")
    printed_t = np.array(table.parse_column(t_column, parse_central_value))
    minus_t = _convert_to_minus_t_gev2(table, t_column, printed_t)
    for index, (column, error_columns) in enumerate(layout.assign_errors_to_values(table)):
        is_omitted = _find_omitted_rows(table, column, error_columns)
        symbols, observables = observable_parsing.parse_row_observables(
            table, column, is_omitted, hadron, observable_option
        )
        is_kept = symbols != ""
        for row in np.flatnonzero(is_kept & (minus_t == 0)).tolist():
            is_kept[row] = not _is_exact(row, column, error_columns, symbols[row])

        kept_table = table.select_rows(np.flatnonzero(is_kept).tolist())
        column, error_columns = layout.assign_errors_to_values(kept_table)[index]
        is_q2f = symbols[is_kept] == "Q2F"
        _check_units(kept_table, [column, *error_columns], "GeV^2" if is_q2f.all() else DIMENSIONLESS)
        if is_q2f.any() and get_t_unit(table) != "GeV^2":
            raise table.create_error("Q2F requires both Q2 and Q2F in GeV^2")
        is_divisible = ~is_q2f | (minus_t[is_kept] > MIN_Q2F_MINUS_T)
        kept_table.check_cells(t_column, is_divisible, "Q2F at Q2 = 0 does not constrain F")

        value, (total, stat, normalisation) = _read_measurements(kept_table, column, error_columns)
        experiment = _read_experiment_names(kept_table)
        yield Points(
            printed_t,
            is_kept,
            observables[is_kept],
            minus_t[is_kept],
            _read_variables(kept_table, observables[is_kept].tolist()),
            value,
            total,
            stat,
            normalisation,
            divisor=np.where(is_q2f, minus_t[is_kept], 1),
            experiment=experiment,
            line_number=np.array(kept_table.line_numbers, int),
            column_number=np.full(len(value), column.number),
        )


def get_t_unit(table: Table) -> str:
    """Return the unit of t as a key of T_UNITS_GEV2, from its title and the setting `units`. The default is GeV^2."""
    [column] = table.select_columns(Role.MINUS_T, Role.T)
    texts = [text for text in (column.unit, table.settings.get("units", "")) if parse_unit(text) != DIMENSIONLESS]
    units = {parse_unit(text) for text in texts} or {"GeV^2"}
    if len(units) > 1 or not units <= T_UNITS_GEV2.keys():
        raise table.create_error(f"the units '{' and '.join(texts)}' are not one of {', '.join(T_UNITS_GEV2)}", column)
    return str(units.pop())


def _read_measurements(table: Table, column: Column, error_columns: list[Column]) -> tuple[np.ndarray, np.ndarray]:
    """Return the values (rows,) of `column`, and their total, statistical and normalisation errors (3, rows)."""
    measurements = table.parse_column(column, parse_measurement)
    values = np.array([value for value, _ in measurements])
    table.check_cells(column, np.abs(values) < MAX_VALUE, f"the magnitude of the value must be below {MAX_VALUE:g}")
    inline_errors = [[min(error, MAX_VALUE) for error in errors] for _, errors in measurements]
    uncertainties.check_unlabelled_errors(table, column, error_columns)
    errors = uncertainties.combine_errors(table, error_columns, values, inline_errors)
    total = errors[0]
    is_valid = (total < MAX_VALUE) & ((total > MIN_ERROR) | ("covariance" in table.settings))
    reported_column = error_columns[0] if error_columns else column
    table.check_cells(reported_column, is_valid, f"the point needs an error above zero and below {MAX_VALUE:g}")
    return values, errors


def _read_experiment_names(table: Table) -> np.ndarray:
    column = table.find_single_column(Role.EXPERIMENT)
    names = column.cells if column else [""] * len(table.line_numbers)
    return np.array([" ".join(name.split()) for name in names], object)


def _convert_to_minus_t_gev2(table: Table, column: Column, t: np.ndarray) -> np.ndarray:
    first_sign = np.sign(t[(t != 0).argmax()])  # of the first t that is not zero
    table.check_cells(column, first_sign * t >= 0, "t has mixed signs; all points must be spacelike")
    if column.role == Role.MINUS_T:
        table.check_cells(column, t >= 0, "a negative Q^2 or -t is timelike; only spacelike data can be fitted")
    minus_t = np.abs(t) * T_UNITS_GEV2[get_t_unit(table)]
    table.check_cells(
        column, minus_t <= MAX_MINUS_T, f"|t| exceeds the limit of {MAX_MINUS_T:g} GeV^2; check the units"
    )
    return minus_t


def _check_units(table: Table, columns: list[Column], allowed_unit: str = DIMENSIONLESS) -> None:
    """Require `columns` to be dimensionless or in `allowed_unit`. An error may also be relative."""
    if not table.line_numbers:
        return
    for column in columns:
        relative_units = RELATIVE_UNITS if column.role == Role.ERROR else ()
        if parse_unit(column.unit) not in (DIMENSIONLESS, allowed_unit, *relative_units):
            message = f"'{column.unit}' is not a valid unit of this column; if it needs no conversion, write [1]"
            raise table.create_error(message, column)


def _find_omitted_rows(table: Table, column: Column, error_columns: list[Column]) -> list[bool]:
    """Return whether each row omits the value of `column`, which HEPData and tables of several values allow."""
    can_omit = table.is_hepdata or len(table.select_columns(Role.VALUE, Role.UNFITTED)) > 1
    checked_columns = [column] if table.is_hepdata else [column, *error_columns]
    rows = zip(*(checked_column.cells for checked_column in checked_columns), strict=True)
    return [can_omit and EMPTY_CELLS.issuperset(cells) for cells in rows]


def _is_exact(row: int, column: Column, error_columns: list[Column], symbol: str) -> bool:
    """Return whether a point at t = 0 has no error by definition: a 1, or the nucleon's charge or magnetic moment."""
    error_cells = [error_column.cells[row] for error_column in error_columns]
    try:
        value, errors = parse_measurement(column.cells[row])
        errors += [parse_number(cell) for cell in error_cells if cell not in EMPTY_CELLS]
    except ValueError:
        return False
    return (value == 1 or symbol in MEASUREMENTS) and not any(errors)


def _read_variables(table: Table, observables: list[Observable]) -> np.ndarray:
    """Return a record for each row with a field for each of `POINT_VARIABLES`, which is zero where it is not needed."""
    records = np.zeros(len(observables), [(name, float) for name in POINT_VARIABLES])
    distinct_observables = dict.fromkeys(observables)
    for name, variable in POINT_VARIABLES.items():
        dependent_observables = [observable for observable in distinct_observables if name in observable.variables]
        is_needed = np.zeros(len(observables), bool)
        if dependent_observables:
            is_needed[:] = [observable in dependent_observables for observable in observables]
        is_coordinate = variable.stage is Stage.FUNCTIONAL
        if not dependent_observables and not is_coordinate:
            continue
        column = table.find_single_column(Role.VARIABLE, name=name)
        if column and is_coordinate:  # An ignored coordinate would change what a row measures.
            is_empty = np.isin(column.cells, list(EMPTY_CELLS))
            table.check_cells(column, is_needed != is_empty, f"H or E needs an {name}, and a moment has none")
        if not dependent_observables:
            continue
        if column is None:
            raise table.create_error(f"points of {dependent_observables[0].symbol} need a column '{name}'")
        _check_units(table, [column], variable.unit or DIMENSIONLESS)
        cells = np.where(is_needed, column.cells, "0").tolist()
        records[name] = table.parse_column(replace(column, cells=cells), parse_number)
        is_valid = ~is_needed | variable.contains(records[name])
        table.check_cells(column, is_valid, f"{variable.label} must be {variable.describe_limits()}")
    return records
