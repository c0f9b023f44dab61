"""Reading a user's file as a validated data set. A setting that would change the physics is never guessed."""

import re
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from pathlib import Path

import numpy as np

from gpdml.data.dataset import HYPOTHETICAL, STAND_IN, DataSet, Experiment, ParseReport
from gpdml.physics.kinematics import Kinematics, Stage, select_variables
from gpdml.physics.nucleon import MEASUREMENTS
from gpdml.physics.observables import CHARGE_FORM_FACTOR, Observable
from gpdml.readers import covariance, header, layout, nucleon_forms, observable_parsing, plausibility, samples
from gpdml.readers.cells import parse_measurement, parse_number
from gpdml.readers.detect import read_tables
from gpdml.readers.normalisation import read_normalisations
from gpdml.readers.points import POINT_VARIABLES, Points, get_t_unit, read_points
from gpdml.readers.table import MAX_POINTS, Column, Role, Table
from gpdml.readers.units import RELATIVE_UNITS, canonicalise_text, parse_condition, parse_scale_gev, parse_unit
from gpdml.support.errors import DataError

type ColumnPredicate = Callable[[Column], bool]

# The numbers of characters that a message quotes.
MAX_QUOTED_SETTING = 40
MAX_QUOTED_LINE = 80


def read_dataset(path: Path, options: Mapping[str, str] | None = None, *, planned: bool = False) -> DataSet:
    """Read and validate a table of measurements.

    docs/data.md describes the formats, the column titles and the keys.

    Args:
        path: A delimited text file or a HEPData table.
        options: Settings with the keys of the file's `# key: value` lines, such as `{"scale": "3 GeV"}`. They resolve
            what the file leaves ambiguous.
        planned: Whether the table is of a planned measurement, which may repeat points and may lack values. Missing
            values are set to 1, so that percentages stay relative errors.

    Returns:
        The data set, named after the stem of `path`. Its `minus_t` in GeV^2, `value` and `error` have one entry for
        each point, and its `parse_report` records how the file was interpreted.

    Raises:
        GpdmlError: If the file cannot be parsed, is ambiguous, or has an implausible or repeated point. The message
            names the file, and the line and the column where it can.
    """
    path = Path(path)
    options = options or {}
    tables = read_tables(path, options)
    sample_values = samples.aggregate_samples(tables[0]) if "samples" in tables[0].settings else None
    for table in tables:
        layout.resolve_columns(table)
    has_values = any(table.select_columns(Role.VALUE) for table in tables)
    if not has_values:
        _insert_placeholder_values(tables[0], planned=planned)
    fitted_tables = [table for table in tables if table.select_columns(Role.VALUE)]
    main_table = fitted_tables[0]
    _check_settings_agree(fitted_tables)

    hadron = observable_parsing.identify_hadron(fitted_tables)
    points = _collect_points(tables, hadron, options.get("observable"))
    _check_point_count(main_table, points)
    observables = set(points.observables.tolist())
    for table in fitted_tables:
        _check_settings_supported(table, observables)
        _check_free_text(table, observables)

    remarks = _list_remarks(main_table, points, observables, hadron)
    matrix, covariance_remarks = _build_covariance(main_table, points, sample_values)
    kinematics = _collect_kinematics(main_table, points, observables)
    normalisation, experiments = read_normalisations(main_table, points)
    is_unused = partial(_is_column_unused, kinematics=kinematics, experiments=experiments)
    parse_report = ParseReport(
        columns=_describe_columns(tables, is_unused),
        units=get_t_unit(main_table),
        unused=_list_unused_content(tables, is_unused),
        remarks=(*remarks, *covariance_remarks),
        matrix=_get_matrix_path(main_table),
        relative_errors=not has_values and _has_percentage_errors(main_table),
    )
    errors = points.total_error if matrix is None else np.sqrt(np.diag(matrix))
    dataset = DataSet(
        name=path.stem,
        point_observables=tuple(points.observables.tolist()),
        kinematics=kinematics,
        value=points.value / points.divisor,
        error=errors / points.divisor,
        covariance=None if matrix is None else matrix / np.outer(points.divisor, points.divisor),
        normalisation=normalisation,
        hadron=hadron,
        notes=_normalise_origin(main_table.notes),
        parse_report=parse_report,
        experiments=experiments,
    )

    faults = _list_faulty_points(dataset, main_table, points, has_values=has_values, planned=planned)
    if faults:
        index, message = faults[0]
        raise DataError(f"{path}, line {points.line_number[index]}, column {points.column_number[index]}: {message}")
    return dataset


def _insert_placeholder_values(table: Table, *, planned: bool) -> None:
    """Give `table` a column of ones as its values, which is an error unless it is `planned`."""
    if not planned:
        raise table.create_error("found no column of values whose name is known; name the columns with --columns")
    table.columns.insert(0, Column("no values", Role.VALUE, cells=["1"] * len(table.line_numbers)))


def _check_settings_agree(tables: Sequence[Table]) -> None:
    """Check that the `tables` of one file agree on each setting that applies to a whole data set."""
    keys: set[str] = set()
    for table in tables:
        keys.update(table.settings)
    for key in keys - set(layout.PER_ROW_KEYS):
        if len({table.settings.get(key) for table in tables}) > 1:
            raise tables[0].create_error(f"its variables differ in their {key}; `skip` some with --columns")


def _collect_points(tables: Sequence[Table], hadron: str, observable_option: str | None) -> Points:
    parts: list[Points] = []
    for table in tables:
        parts += read_points(table, hadron, observable_option)
    return Points.concatenate(parts)


def _check_point_count(table: Table, points: Points) -> None:
    point_count = len(points.value)
    if not 0 < point_count <= MAX_POINTS:
        raise table.create_error(f"has {point_count:,} points to fit; a table must have from 1 to {MAX_POINTS:,}")


def _check_settings_supported(table: Table, observables: set[Observable]) -> None:
    """Check that the skewness is zero, that a column of scales is valid, and that the scheme is MS-bar."""
    if table.parse_setting("skewness", parse_number):
        raise table.create_error("is at non-zero skewness, and gpdml's GPDs are at zero")
    if any(column.name == "scale" for column in table.select_columns(Role.SETTING)):  # It could be an error's title.
        table.parse_setting("scale", parse_scale_gev)
    scheme = table.settings.get("scheme", "MS-bar")
    if _has_scale_dependence(observables) and not re.match(r"ms-?bar|overlinems", canonicalise_text(scheme)):
        raise table.create_error(f"is in the scheme {scheme[:MAX_QUOTED_SETTING]}; convert it to MS-bar")


def _check_free_text(table: Table, observables: set[Observable]) -> None:
    """Check that no free text may state a setting that `table` needs and does not otherwise define."""
    if table.is_stored:
        return
    has_scale_dependence = _has_scale_dependence(observables)
    is_resolved = {
        "scale": not has_scale_dependence,
        "scheme": not has_scale_dependence,
        "units": any(column.unit for column in table.select_columns(Role.MINUS_T, Role.T)),
        "hadron": any(column.hadron or column.name in MEASUREMENTS for column in table.columns),
        "observable": CHARGE_FORM_FACTOR not in observables,
        "covariance": "correlation" in table.settings or "samples" in table.settings,
        "normalisation_uncertainty": any(column.kind == "norm" for column in table.columns),
    }
    resolved_keys = [key for key in is_resolved if is_resolved[key]]
    header.check_free_text(table, {*table.settings, *resolved_keys})


def _has_scale_dependence(observables: set[Observable]) -> bool:
    return any(observable.depends_on_scale for observable in observables)


def _list_remarks(table: Table, points: Points, observables: set[Observable], hadron: str) -> list[str]:
    """Return the assumptions that were made in reading `points`."""
    remarks = []
    if hadron != "pion" and "hadron" not in table.settings:
        reaction = observable_parsing.get_reaction(table)
        source = f"the reaction {reaction}" if reaction else "its title"
        remarks.append(f"by {source}, the table is of the {hadron} and not of the pion")
    if "scale" not in table.settings and _has_scale_dependence(observables):
        remarks.append("no scale is stated, so A_g is taken to be at 2 GeV")
    t_column = table.select_columns(Role.MINUS_T, Role.T)[0]
    if any(parse_measurement(cell)[1] for cell in t_column.cells):
        remarks.append("the errors of t are unused")
    if "normalisation_uncertainty" in table.settings and points.normalisation.any():
        remarks.append("the column `norm` is unused, because normalisation_uncertainty overrides it")
    cell_count = len(table.line_numbers) * len(set(points.column_number.tolist()))
    omitted_count = cell_count - len(points.value)
    if omitted_count > 0:
        remarks.append(f"{omitted_count} of the points are left out: they are empty, not fitted, or exact at t = 0")
    return remarks


def _get_matrix_path(table: Table) -> Path | None:
    file_name = table.settings.get("covariance") or table.settings.get("correlation")
    return Path(file_name) if file_name else None


def _build_covariance(
    table: Table, points: Points, sample_values: np.ndarray | None
) -> tuple[np.ndarray | None, list[str]]:
    """Return the covariance of `points` from `sample_values` or a matrix file, or None, and any remarks on it."""
    matrix_path = _get_matrix_path(table)
    matrix = covariance.read_covariance(table, points, matrix_path) if matrix_path else None
    if sample_values is None:
        return matrix, []
    correlation, remark = samples.estimate_correlation(table, sample_values[:, points.is_kept])
    return correlation * np.outer(points.total_error, points.total_error), [remark]


def _collect_kinematics(table: Table, points: Points, observables: set[Observable]) -> dict[str, np.ndarray]:
    """Return the columns of t, of each variable that `observables` need, and of each that `table` states as a key."""
    kinematics = {"minus_t": points.minus_t}
    for name in POINT_VARIABLES:
        if any(name in observable.variables for observable in observables):
            kinematics[name] = points.variables[name].copy()
    for name in select_variables(Stage.MODEL):
        value = table.parse_setting(name, partial(parse_condition, name))
        if value is not None:
            kinematics[name] = np.full(len(points.value), value)
    return kinematics


def _is_column_unused(column: Column, kinematics: Kinematics, experiments: Sequence[Experiment]) -> bool:
    if column.role == Role.VARIABLE:
        return column.name not in kinematics
    return column.role == Role.UNUSED or (column.role == Role.EXPERIMENT and not experiments)


def _describe_columns(tables: Sequence[Table], is_unused: ColumnPredicate) -> str:
    """Return the title and the interpretation of each column that the file has."""
    descriptions = []
    for table in tables:
        descriptions += [_describe_column(column, is_unused) for column in table.columns if column.number]
    return ", ".join(dict.fromkeys(descriptions))


def _describe_column(column: Column, is_unused: ColumnPredicate) -> str:
    if is_unused(column) and column.role != Role.UNUSED:
        return f"{column.title} → {Role.UNUSED}"
    return f"{column.title} → {column.kind or column.name or column.role}"


def _list_unused_content(tables: Sequence[Table], is_unused: ColumnPredicate) -> tuple[str, ...]:
    """Return a description of each distinct column and line that was ignored."""
    descriptions = []
    for table in tables:
        descriptions += _list_unused_columns(table, is_unused)
        descriptions += [f"line '{text[:MAX_QUOTED_LINE]}'" for text in (*table.unused_lines, *table.free_text)]
    return tuple(dict.fromkeys(descriptions))


def _list_unused_columns(table: Table, is_unused: ColumnPredicate) -> list[str]:
    descriptions = [f"column '{column.title}'" for column in table.columns if is_unused(column) and any(column.cells)]
    for column, error_columns in layout.assign_errors_to_values(table):
        if column.role == Role.UNFITTED:
            error_titles = ", ".join(f"'{error_column.title}'" for error_column in error_columns)
            suffix = f", with its errors {error_titles}" if error_columns else ""
            descriptions.append(f"column '{column.title}'{suffix}")
    return descriptions


def _has_percentage_errors(table: Table) -> bool:
    """Return whether a planned table's errors are percentages. A mixture is undefined without values."""
    percentage_flags: set[bool] = set()
    for column in table.select_columns(Role.ERROR):
        if column.kind != "norm":
            percentage_flags.update(
                parse_unit(column.unit) in RELATIVE_UNITS or cell.endswith("%") for cell in column.cells
            )
    if len(percentage_flags) > 1:
        raise table.create_error("without values, the errors must be all percentages or all absolute")
    return percentage_flags == {True}


def _normalise_origin(notes: Mapping[str, str]) -> dict[str, str]:
    """Return a copy of `notes` in which an `origin` that affects the selection is in lower case."""
    origin = notes.get("origin", "").lower()
    return {**notes, "origin": origin} if origin in (STAND_IN, HYPOTHETICAL) else dict(notes)


def _list_faulty_points(
    dataset: DataSet, table: Table, points: Points, *, has_values: bool, planned: bool
) -> list[tuple[int, str]]:
    """Return the index and the error message of each implausible, repeated, mislabelled or dependent point."""
    faults: list[tuple[int, str]] = []
    if has_values:
        faults += plausibility.find_implausible_points(dataset)
    if not planned:
        faults += plausibility.find_repeated_points(dataset, points.column_number)
    if has_values and not table.is_stored:
        faults += nucleon_forms.find_mislabelled_points(dataset)
        if not planned:
            faults += nucleon_forms.find_dependent_points(dataset, points.experiment.tolist())
    return faults
