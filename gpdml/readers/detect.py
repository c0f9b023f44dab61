"""Detecting the format of a file, reading its tables, and applying the user's options to them."""

import re
from collections.abc import Mapping
from pathlib import Path

from gpdml.formats import release_0_1
from gpdml.readers import hepdata
from gpdml.readers.cells import MAX_PREAMBLE_LINES
from gpdml.readers.header import SETTING_KEYS
from gpdml.readers.table import MAX_POINTS, Table
from gpdml.readers.text import read_text_table
from gpdml.support.errors import DataError
from gpdml.support.files import read_text

MAX_LINE_LENGTH = 200_000
MAX_LINE_COUNT = 3 * MAX_POINTS + MAX_PREAMBLE_LINES
# The extent of the start of a file that is inspected for an unsupported format
_INSPECTED_BYTES = 4096
_INSPECTED_LINES = 50
_INSPECTED_LINE_LENGTH = 500
SUFFIXES = (".csv", ".tsv", ".dat", ".txt", *hepdata.SUFFIXES)
_SPREADSHEET_ADVICE = "a spreadsheet, which gpdml does not read; save its sheet as 'CSV UTF-8'"
_LATEX_ADVICE = (
    "a LaTeX table, which gpdml does not read; copy its rows to a text file, with commas for the & and no \\\\"
)
_MATHEMATICA_ADVICE = (
    'a Mathematica file, which gpdml does not read; write it with Export["table.csv", table], under a header'
)
_BINARY_ADVICE = "an archive or a binary file. Unpack an archive and give one table; write other numbers to a CSV file"
UNSUPPORTED_FORMATS = {
    **dict.fromkeys((".xlsx", ".xlsm", ".xls", ".ods", ".numbers"), _SPREADSHEET_ADVICE),
    **dict.fromkeys((".nb", ".m", ".wl", ".mx"), _MATHEMATICA_ADVICE),
    ".tex": _LATEX_ADVICE,
}
_UNSUPPORTED_LINE_PATTERNS = {
    r"\\begin\{tabular|[^#%]*\d.*&.*\\\\": _LATEX_ADVICE,
    r"\{\s*\{\s*-?[\d.]": _MATHEMATICA_ADVICE,
}


def read_tables(path: Path, options: Mapping[str, str]) -> list[Table]:
    """Read the tables of a file, with their cells as text.

    Args:
        path: A delimited text file, or a HEPData table as YAML, JSON or CSV.
        options: Settings and notes that override those of the file, with the keys of its `# key: value` lines.

    Returns:
        One table for a text file, or one for each dependent variable of a HEPData table.

    Raises:
        DataError: The format is unsupported, or the file has no valid table.
    """
    _check_file_type(path)
    tables = _parse_tables(path, options.get("columns"))
    for table in tables:
        if not table.line_numbers:
            raise table.create_error("found no rows of numbers")
        for key in {"covariance", "correlation"} & table.settings.keys():
            table.settings[key] = str(path.parent / table.settings[key])
        _apply_options(table, options)
    return tables


def _check_file_type(path: Path) -> None:
    if path.is_dir():
        raise DataError(f"{path} is a directory; give one of the tables in it")
    if path.suffix.lower() in UNSUPPORTED_FORMATS:
        raise DataError(f"{path} is {UNSUPPORTED_FORMATS[path.suffix.lower()]}")
    if _is_binary(path):
        raise DataError(f"{path} is {_BINARY_ADVICE}")


def _is_binary(path: Path) -> bool:
    """Return whether the file has a NUL byte, unless it has a table's suffix and so is probably UTF-16."""
    if path.suffix.lower() in SUFFIXES or not path.is_file():
        return False
    with path.open("rb") as file:
        return b"\0" in file.read(_INSPECTED_BYTES)


def _parse_tables(path: Path, columns_option: str | None) -> list[Table]:
    template = Table(path)
    if path.suffix.lower() in hepdata.SUFFIXES:
        return list(hepdata.build_tables(template, hepdata.read_yaml_blocks(path), columns_option))
    lines = _read_lines(path)
    if hepdata.is_hepdata_csv(lines):
        blocks = hepdata.read_csv_blocks(template, lines)
        return list(hepdata.build_tables(template, blocks, columns_option or template.settings.get("columns")))
    return [read_text_table(path, release_0_1.upgrade_table_lines(path, lines), columns_option)]


def _apply_options(table: Table, options: Mapping[str, str]) -> None:
    for key, value in options.items():
        if key == "observable":  # It must also override a column's title, so `read_dataset` passes it separately.
            continue
        if key in SETTING_KEYS:
            table.settings[key] = value
        else:
            table.notes[key] = value


def _read_lines(path: Path) -> list[str]:
    """Return the lines of a text file that is within the size limits and is not LaTeX or Mathematica."""
    lines = read_text(path).split("\n")
    if len(lines) > MAX_LINE_COUNT:
        raise DataError(f"{path}: exceeds the limit of {MAX_POINTS:,} points")
    for line_number, line in enumerate(lines, 1):
        if "\0" in line:
            raise DataError(f"{path}, line {line_number}: not UTF-8 text")
        if len(line) > MAX_LINE_LENGTH:
            raise DataError(f"{path}, line {line_number}: longer than the limit of {MAX_LINE_LENGTH:,} characters")
    for pattern, advice in _UNSUPPORTED_LINE_PATTERNS.items():
        if any(re.match(pattern, line[:_INSPECTED_LINE_LENGTH].lstrip()) for line in lines[:_INSPECTED_LINES]):
            raise DataError(f"{path} is {advice}")
    return lines
