"""Reading tables from delimited text, whether typed or exported from a spreadsheet."""

import re
from dataclasses import replace
from pathlib import Path

from gpdml.readers import header
from gpdml.readers.cells import (
    DELIMITERS,
    MAX_PREAMBLE_LINES,
    is_blank,
    is_comment,
    is_data_row,
    is_number,
    split_cells,
    split_titles,
)
from gpdml.readers.table import Column, Role, Table
from gpdml.readers.titles import assign_unit, parse_column_titles, parse_variable_title, rename_column
from gpdml.readers.units import DIMENSIONLESS, parse_unit
from gpdml.support.errors import DataError

_MAX_INSPECTED_TITLES = 50  # of a line that may be the header
_MAX_LATE_HEADER_CANDIDATES = 4  # lines from the first numeric one onwards that may be the header


def read_text_table(path: Path, lines: list[str], columns_option: str | None) -> Table:
    """Split the lines of a delimited text file into columns, settings and notes.

    Args:
        path: The file, for error messages.
        lines: Its lines.
        columns_option: Comma-separated titles from --columns. They override a line `# columns:` and the header.

    Raises:
        DataError: The columns have no titles, or the rows do not match them.
    """
    table = Table(path)
    fields = {header.normalise_key(key): value for key, value in header.read_header_fields(lines).items()}
    columns_text = columns_option or fields.get("columns")
    new_titles = split_titles(columns_text) if columns_text else []
    header_index, titles, delimiter = _find_header(table, lines, len(new_titles))
    _read_preamble(table, lines[:header_index])

    first_row_index = header_index + 1 if titles else header_index
    rows = _read_rows(table, lines, first_row_index, titles, delimiter)
    titles = titles or [""] * len(new_titles)
    if delimiter == "\t":
        titles, rows, delimiter = _resolve_tabs(titles, rows)
    columns = _build_columns(table, titles, new_titles)
    units = _parse_units_row(rows[min(rows)]) if rows else None
    if units:
        columns = _assign_units(table, columns, units)
        del rows[min(rows)]
    aligned_rows = [_align_row(path, number, cells, len(columns), delimiter) for number, cells in rows.items()]
    if aligned_rows:
        column_cells = zip(*aligned_rows, strict=True)
        table.columns = [replace(column, cells=cells) for column, cells in zip(columns, column_cells, strict=True)]
    table.line_numbers = list(rows)
    return table


def _read_preamble(table: Table, lines: list[str]) -> None:
    for line_number, line in enumerate(lines, 1):
        if is_data_row(line) and all(map(is_number, re.findall(r"[^\s,;\"]+", line))):
            raise DataError(f"{table.path}, line {line_number}: a row of numbers precedes the header")
        header.read_line(table, line)


def _build_columns(table: Table, titles: list[str], new_titles: list[str]) -> list[Column]:
    """Return columns without cells from `new_titles`, if any, or else from the file's `titles`."""
    if not new_titles:
        return parse_column_titles(titles)
    if len(new_titles) != len(titles):
        raise table.create_error(f"has {len(titles)} columns, but --columns names {len(new_titles)}")
    columns = parse_column_titles(new_titles)
    return [rename_column(table, column, title) for column, title in zip(columns, titles, strict=True)]


def _resolve_tabs(titles: list[str], rows: dict[int, list[str]]) -> tuple[list[str], dict[int, list[str]], str]:
    """Decide whether tabs delimit the cells, or only align columns that any whitespace delimits.

    Args:
        titles: The header, split at tabs.
        rows: Each row's cells by its line number, split at tabs.

    Returns:
        The titles and the rows as the delimiter splits them, and that delimiter: a tab or a space.
    """
    is_ragged = any(len(cells) < len(titles) or any(cells[len(titles) :]) for cells in rows.values())
    header_words = _split_header(" ".join(titles), " ")
    nonempty_titles = [title for title in titles if title]
    has_multiword_title = len(header_words) > len(nonempty_titles) > 0
    if not is_ragged and not has_multiword_title:
        return titles, rows, "\t"

    row_words = {number: split_cells(" ".join(cells), " ") for number, cells in rows.items()}
    if has_multiword_title and all(
        len(_parse_units_row(words) or words) == len(header_words) for words in row_words.values()
    ):
        has_merged_numbers = any(sum(map(is_number, cell.split())) > 1 for cells in rows.values() for cell in cells)
        has_unknown_title = any(column.role == Role.UNKNOWN for column in parse_column_titles(nonempty_titles))
        has_unknown_word = any(column.role == Role.UNKNOWN for column in parse_column_titles(header_words))
        if is_ragged or has_merged_numbers or (has_unknown_title and not has_unknown_word):
            return header_words, row_words, " "
    if is_ragged:
        return nonempty_titles or titles, row_words, " "
    return titles, rows, "\t"


def _split_header(line: str, delimiter: str) -> list[str]:
    line = line.lstrip("#%! ")
    titles = split_titles(re.sub(r"\s+%", "%", line) if delimiter == " " else line, delimiter)  # `sys %` is one title.
    while len(titles) > 1 and not titles[-1]:
        titles.pop()
    return titles


def _parse_header(line: str) -> tuple[list[str], str] | None:
    """Return the titles and the delimiter of `line` if it names t, and a value, an error or samples; else None."""
    for delimiter in DELIMITERS:
        titles = _split_header(line, delimiter)
        if len(titles) < 2:
            continue
        inspected_titles = titles[:_MAX_INSPECTED_TITLES]
        roles = {parse_variable_title(title).role for title in inspected_titles}
        if not roles & {Role.MINUS_T, Role.T, Role.TIMELIKE}:
            continue
        if _has_sample_titles(titles):
            return titles, delimiter
        if any(column.role in (Role.VALUE, Role.ERROR) for column in parse_column_titles(inspected_titles)):
            return titles, delimiter
    return None


def _has_sample_titles(titles: list[str]) -> bool:
    """Return whether at least three `titles`, and all but three at most, end in a number."""
    numbered_count = sum(bool(re.fullmatch(r"[\w -]*\d", title)) for title in titles)
    return numbered_count >= max(3, len(titles) - 3)


def _find_header(table: Table, lines: list[str], named_count: int) -> tuple[int, list[str], str]:
    """Find the header. Uncommented lines take precedence over comments, and lines nearer the data over earlier ones.

    Args:
        table: The table, for error messages.
        lines: The lines of the file.
        named_count: The number of columns that the user named, or 0.

    Returns:
        The index of the header, its titles and the delimiter. Without a header, the first row's index and no titles.
    """
    lines = lines[:MAX_PREAMBLE_LINES]
    first_row = next((index for index, line in enumerate(lines) if is_data_row(line)), len(lines))
    earlier_indices = sorted(range(first_row), key=lambda index: (not is_comment(lines[index]), index), reverse=True)
    earlier_indices = [index for index in earlier_indices if not header.has_known_key(lines[index])]
    later_indices = [
        index
        for index in range(first_row, len(lines))
        if (index == first_row or not is_data_row(lines[index])) and not is_comment(lines[index])
    ]
    for index in earlier_indices + later_indices[:_MAX_LATE_HEADER_CANDIDATES]:
        if header.has_known_key(lines[index]):
            continue
        parsed_header = _parse_header(lines[index])
        if parsed_header:
            return index, *parsed_header
    if first_row == len(lines):
        raise table.create_error("found no rows of numbers")
    if not named_count:
        raise DataError(
            f"{table.path}, line {first_row + 1}: found no header that names t and a known value or error; "
            "name the columns with --columns, such as --columns Q2,F,err"
        )
    delimiter = next(
        (candidate for candidate in DELIMITERS if len(_split_header(lines[first_row], candidate)) == named_count), " "
    )
    for index in earlier_indices:  # Unknown titles may still give units.
        titles = _split_header(lines[index], delimiter)
        if len(titles) == named_count and not _parse_units_row(titles):
            return index, titles, delimiter
    return first_row, [], delimiter


def _read_rows(
    table: Table, lines: list[str], start_index: int, titles: list[str], delimiter: str
) -> dict[int, list[str]]:
    """Return the cells of each row from `start_index` onwards by its line number, and record comments in `table`."""
    rows: dict[int, list[str]] = {}
    for line_number, line in enumerate(lines[start_index:], start_index + 1):
        if is_blank(line):
            continue
        is_commented = is_comment(line)
        if is_commented:
            cells = split_cells(line.lstrip("#%! "), delimiter)
            is_second_header = bool(rows) and _split_header(line, delimiter) == titles
        else:
            cells = split_cells(line.partition(" #")[0], delimiter)
            is_second_header = not any(map(is_number, cells)) and bool(rows and _parse_header(line))
        if is_second_header:
            raise DataError(f"{table.path}, line {line_number}: a second table starts here; give each its own file")
        if not is_commented or (not rows and _parse_units_row(cells)):
            rows[line_number] = cells
        else:
            header.read_line(table, line)
    return rows


def _align_row(path: Path, line_number: int, cells: list[str], column_count: int, delimiter: str) -> list[str]:
    """Return exactly `column_count` cells. If a space `delimiter` gives too many, `0.5 +0.2 -0.1` is joined."""
    if delimiter == " " and len(cells) > column_count:
        cells = re.sub(r"\t(\+[^\t]+)\t([-−][^\t])", r" \1 \2", "\t".join(cells)).split("\t")
    if any(cells[column_count:]):
        advice = " (with decimal commas, separate the cells by semicolons)" if delimiter == "," else ""
        raise DataError(
            f"{path}, line {line_number}, column {column_count + 1}: "
            f"{len(cells)} cells under {column_count} column names{advice}"
        )
    if delimiter in " \t" and len(cells) < column_count:
        raise DataError(f"{path}, line {line_number}, column {len(cells) + 1}: a cell is missing")
    return cells[:column_count] + [""] * (column_count - len(cells))


def _parse_units_row(cells: list[str]) -> list[str] | None:
    """Return the units as written if `cells` has only units, and otherwise None."""
    texts = []
    for cell in cells:
        texts += ["1", "%"] if cell == "1%" else [cell]  # `split_cells` joins a `%` to the number before it.
    units = {parse_unit(text) for text in texts}
    return texts if None not in units and units != {DIMENSIONLESS} else None


def _assign_units(table: Table, columns: list[Column], units: list[str]) -> list[Column]:
    if len(units) == 1:  # A single unit under a space-delimited header can only be that of t.
        units = [units[0] if column.role in (Role.MINUS_T, Role.T) else "" for column in columns]
    if len(units) < len(columns) or any(units[len(columns) :]):
        raise table.create_error("the row of units needs one for each column, with - for those that have none")
    return [assign_unit(table, column, unit) for column, unit in zip(columns, units[: len(columns)], strict=True)]
