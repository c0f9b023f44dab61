"""HEPData's tables, as YAML and as its CSV downloads. Each dependent variable becomes a table of its own.

The format is documented at https://hepdata-submission.readthedocs.io/en/latest/data_yaml.html.
"""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from copy import deepcopy
from dataclasses import dataclass, field, replace
from itertools import pairwise
from pathlib import Path
from typing import Any

from gpdml.physics.kinematics import VARIABLES, Stage
from gpdml.readers import header
from gpdml.readers.cells import (
    MAX_PREAMBLE_LINES,
    is_blank,
    is_comment,
    is_data_row,
    is_number,
    parse_number,
    split_cells,
    split_titles,
)
from gpdml.readers.table import Column, Role, Table
from gpdml.readers.titles import classify_error_label, parse_column_titles, rename_column, split_unit
from gpdml.support.errors import DataError
from gpdml.support.yaml_files import Scalar, read_yaml

SUFFIXES = (".yaml", ".yml", ".json")
MAX_ERROR_SOURCES = 50
_SIDES = ("plus", "minus")
# Users add settings in HEPData's `#:` syntax. But its descriptions often have a line that starts "Normalisation:".
_CSV_KEYS = ["name", "description", "table_doi", "keyword_reactions"]
_CSV_KEYS += [spelling for spelling, key in header.SETTING_KEYS.items() if key != "normalisation_uncertainty"]


@dataclass
class Variable:
    """An independent or dependent variable of HEPData.

    Attributes:
        title: Its name, followed by its unit in brackets.
        cells: The text of its value at each point.
        lines: The line number of each point.
        errors: The label, the side ("plus" or "minus") and the cells of each error column.
        qualifiers: The name and the value of each qualifier.
    """

    title: str
    cells: Sequence[str]
    lines: list[int]
    errors: list[tuple[str, str, Sequence[str]]] = field(default_factory=list)
    qualifiers: list[tuple[str, str]] = field(default_factory=list)


type Block = list[Variable]  # the independent variables, followed by one dependent variable


@dataclass
class _CsvSection:
    """The unparsed text of one block of a CSV file."""

    titles: list[str]
    qualifiers: list[tuple[str, str]]
    rows_by_line: dict[int, list[str]] = field(default_factory=dict)


def is_hepdata_csv(lines: Sequence[str]) -> bool:
    """Return whether `lines` have the marks of HEPData's CSV: a `#:` prefix, and an error title that ends in ` +`."""
    preamble = "\n".join(lines[:MAX_PREAMBLE_LINES])
    return bool(re.search(r'^"?#:', preamble, re.MULTILINE) and re.search(r" \+[\"']? *[,;\t]", preamble))


def build_tables(template: Table, blocks: list[Block], columns_option: str | None) -> Iterator[Table]:
    """Yield a table for each block.

    Args:
        template: A table without columns, whose settings and notes apply to all `blocks`.
        blocks: The blocks of the file.
        columns_option: Comma-separated titles that replace those of the variables, independent ones first.
    """
    independent_count = len(blocks[0]) - 1
    variable_count = independent_count + len(blocks)
    new_titles = split_titles(columns_option) if columns_option else []
    if new_titles and len(new_titles) != variable_count:
        raise template.create_error(
            f"has {variable_count} variables, but --columns names {len(new_titles)}; do not name the errors"
        )
    for column_number, block in enumerate(blocks, independent_count + 1):
        dependent = block[-1]
        table = replace(deepcopy(template), line_numbers=dependent.lines, is_hepdata=True)
        if new_titles:
            titles = [*new_titles[:independent_count], new_titles[column_number - 1]]
        else:
            titles = [variable.title for variable in block]
        # `new_titles` follow the first block, and a later CSV block may have a different number of variables.
        for column, variable in zip(parse_column_titles(titles), block, strict=False):
            table.columns.append(replace(rename_column(table, column, variable.title), cells=variable.cells))
        # An unknown variable is dropped together with its errors, so it cannot affect another variable.
        role = Role.VALUE if table.columns[-1].role == Role.VALUE else Role.UNFITTED
        table.columns[-1] = replace(table.columns[-1], role=role, number=column_number)
        error_columns = _build_error_columns(table, dependent) if role == Role.VALUE else ()
        table.columns += [*error_columns, *_read_qualifiers(table, dependent)]
        yield table


def _read_qualifiers(table: Table, dependent: Variable) -> Iterator[Column]:
    """Yield a column for a qualifier that gives the x or the t of a GPD, and record the others in `table`."""
    is_gpd = table.columns[-1].name.startswith(("H", "E"))
    for name, value in dependent.qualifiers:
        [column] = parse_column_titles([name])
        cell, _, unit = value.partition(" ")
        is_coordinate = column.role == Role.VARIABLE and VARIABLES[column.name].stage is Stage.FUNCTIONAL
        is_t = column.role in (Role.T, Role.MINUS_T)
        is_q2 = name.lower().lstrip("$").startswith("q")  # Q^2 could be the scale of the GPD.
        if is_gpd and (is_coordinate or is_t) and not is_q2:
            yield replace(column, unit=unit or column.unit, number=0, cells=[cell] * len(table.line_numbers))
        elif not header.record_key(table, name, value):
            table.unused_lines.append(f"{name}: {value}")


def _build_error_columns(table: Table, variable: Variable) -> Iterator[Column]:
    label_counts: Counter[tuple[str, str]] = Counter()
    for column_number, (label, side, cells) in enumerate(variable.errors, table.columns[-1].number + 1):
        try:
            kind = classify_error_label(re.sub(r"_\d+$", "", label))  # The CSV numbers errors of the same label.
        except ValueError as error:
            raise table.create_error(f"the error '{label}' {error}") from None
        if kind == "err" and len(variable.errors) > len(_SIDES):
            kind = "sys"  # The format lists the components of an error.
        label_counts[label, side] += 1
        source = f"{label} {label_counts[label, side]}"
        yield Column(f"{label} {side}", Role.ERROR, source, kind=kind, side=side, number=column_number, cells=cells)


def read_yaml_blocks(path: Path) -> list[Block]:
    """Return a block for each dependent variable of a HEPData table in YAML or JSON."""
    document = read_yaml(path)
    try:
        independent = [_parse_yaml_variable(node) for node in document["independent_variables"]]
        dependent = [_parse_yaml_variable(node) for node in document["dependent_variables"]]
        if len({len(variable.cells) for variable in (*independent, *dependent)}) != 1 or not dependent:
            raise DataError("its variables have different numbers of values, or none is dependent")
    except (KeyError, TypeError, AttributeError, ValueError) as error:
        reason = f"the key {error} is missing" if isinstance(error, KeyError) else error
        raise DataError(
            f"{path}: not a HEPData table of independent_variables and dependent_variables ({reason})"
        ) from None
    return [[*independent, variable] for variable in dependent]


def _parse_yaml_variable(node: dict[str, Any]) -> Variable:
    header_node = node["header"]
    points = node["values"]
    errors = _parse_yaml_errors(points)
    cells = [
        _require_scalar(point["value"]) if "value" in point else _compute_bin_centre(point["low"], point["high"])
        for point in points
    ]
    title = _require_scalar(header_node["name"])
    unit = f" [{_require_scalar(header_node['units'])}]" if header_node.get("units") else ""
    lines = [getattr(cell, "line", 0) for cell in cells]
    qualifiers = [_parse_yaml_qualifier(qualifier) for qualifier in node.get("qualifiers") or ()]
    return Variable(title + unit, cells, lines, errors, qualifiers)


def _parse_yaml_errors(points: list[dict[str, Any]]) -> list[tuple[str, str, Sequence[str]]]:
    """Return the label, the side and the cells of each error column. A cell is empty where a point lacks the error."""
    cells_by_key: dict[tuple[str, int, str], list[str]] = {}  # by label, occurrence of the label, and side
    for row, point in enumerate(points):
        labels: list[str] = []
        for error in point.get("errors") or ():
            label = _require_scalar(error["label"]) if "label" in error else "error"
            labels.append(label)
            errors_by_side = error.get("asymerror") or dict.fromkeys(_SIDES, error["symerror"])
            for side in _SIDES:
                key = (label, labels.count(label), side)
                if key not in cells_by_key:
                    cells_by_key[key] = [""] * len(points)
                cells_by_key[key][row] = _require_scalar(errors_by_side[side])
            if len(cells_by_key) > 2 * MAX_ERROR_SOURCES:
                raise DataError(f"a table may have at most {MAX_ERROR_SOURCES} sources of error")
    return [(label, side, cells) for (label, _, side), cells in cells_by_key.items()]


def _parse_yaml_qualifier(node: dict[str, Any]) -> tuple[str, str]:
    return _require_scalar(node["name"]), f"{_require_scalar(node['value'])} {node.get('units', '')}".strip()


def _require_scalar(node: Any) -> str:
    if not isinstance(node, Scalar):
        raise TypeError("expected a scalar, but found a list or a mapping")
    return node


def _compute_bin_centre(low: str, high: str) -> str:
    return repr((parse_number(low) + parse_number(high)) / 2)


def read_csv_blocks(template: Table, lines: list[str]) -> list[Block]:
    """Return the blocks in the `lines` of a CSV download, and record the file's metadata in `template`."""
    first_row = next((line for line in lines if is_data_row(line) and is_number(line)), "")
    delimiter = next((candidate for candidate in "\t;" if candidate in first_row), ",")
    rows = [(number, line, split_cells(line, delimiter)) for number, line in enumerate(lines, 1) if not is_blank(line)]
    sections: list[_CsvSection] = []
    qualifiers = []
    for (line_number, line, cells), (_, _, next_cells) in pairwise([*rows, (0, "", [])]):
        if cells[0].startswith("#:") and ":" not in cells[0][2:] and any(cells[1:]):
            qualifiers.append(_parse_csv_qualifier(cells))
        elif not is_comment(line) and _is_header(cells, next_cells):
            sections.append(_CsvSection([cell.strip("'") for cell in cells], qualifiers))
            qualifiers = []
        elif sections and not is_comment(line):
            sections[-1].rows_by_line[line_number] = cells
        elif re.match('"?#(?!:)', line) or header.normalise_key(header.split_key_value(line)[0]) in _CSV_KEYS:
            header.read_line(template, line)
        else:  # HEPData's free text, which may span several lines
            template.free_text.append(header.strip_comment_markers(line))
    if not sections:
        raise template.create_error("found no rows of numbers")
    return [_parse_csv_section(template, section) for section in sections]


def _parse_csv_qualifier(cells: list[str]) -> tuple[str, str]:
    name, unit = split_unit(cells[0].removeprefix("#:").strip())
    value = next(filter(None, cells[1:]))
    return name, f"{value} {unit.strip('[]()')}".strip()


def _is_header(cells: list[str], next_cells: list[str]) -> bool:
    """Return whether `cells` name an error, or are titles above a data row. A description may have commas too."""
    if any(cell.strip("'").endswith(" +") for cell in cells[1:]):
        return True
    return min(len(cells), len(next_cells)) > 1 and not any(map(is_number, cells)) and is_number(next_cells[0])


def _parse_csv_section(template: Table, section: _CsvSection) -> Block:
    titles = section.titles
    while titles and not titles[-1]:
        titles.pop()
    for line_number, cells in section.rows_by_line.items():
        if any(cells[len(titles) :]):
            raise DataError(f"{template.path}, line {line_number}: {len(cells)} cells under {len(titles)} column names")
    columns = [_extract_column(section, index) for index in range(len(titles))]
    variables: Block = []
    for index, (title, cells) in enumerate(zip(titles, columns, strict=True)):
        error_match = re.fullmatch(r"(.*) ([+-])", title)
        bin_name = title.rpartition(" ")[0]
        if error_match and variables:
            variables[-1].errors.append((error_match[1], "plus" if error_match[2] == "+" else "minus", cells))
        elif not title.upper().endswith((" LOW", " HIGH")):
            variables.append(Variable(title, cells, list(section.rows_by_line), qualifiers=section.qualifiers))
        elif title.upper().endswith(" HIGH") and bin_name not in titles:
            try:
                centres = list(map(_compute_bin_centre, columns[index - 1], cells, strict=True))
            except ValueError as error:
                raise DataError(f"{template.path}, column {index + 1} ({title}): {error}") from None
            variables.append(Variable(bin_name, centres, list(section.rows_by_line)))
    variables.sort(key=lambda variable: bool(variable.errors))  # The dependent one has the errors, and comes last.
    if len(variables) < 2 or variables[-2].errors:
        raise template.create_error("expected a block for each dependent variable, as in HEPData's own CSV download")
    return variables


def _extract_column(section: _CsvSection, index: int) -> list[str]:
    return [row[index] if index < len(row) else "" for row in section.rows_by_line.values()]
