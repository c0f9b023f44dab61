"""Splitting lines into cells, and parsing numbers such as 0,433 and 0.433(17) and 0.433 +0.02 -0.01."""

import csv
import math
import re

_DIGITS = r"(?:\d+(?:\.\d*)?|\.\d+)"
_UNSIGNED = rf"{_DIGITS}(?:e[+-]?\d+)?"
_NUMBER = re.compile(rf"[+-]?{_UNSIGNED}", re.ASCII)
_PARENTHESIS_NOTATION = re.compile(rf"([+-]?{_DIGITS})((?:\({_DIGITS}\))+)(e[+-]?\d{{1,2}})?", re.ASCII)
_INLINE_ERROR = re.compile(rf"±({_UNSIGNED}%?)|\+({_UNSIGNED}%?)/?-({_UNSIGNED}%?)", re.ASCII)
EMPTY_CELLS = frozenset(("", "-"))
PLUS_MINUS = r"(?:±|\+/?-|\\pm)"
_LEADING_PLUS_MINUS = re.compile(f"^{PLUS_MINUS}")
_CHARACTER_TRANSLATION = str.maketrans(
    {"−": "-", "–": "-", ",": ".", "E": "e", "D": "e", "d": "e"} | dict.fromkeys("$^_{}")
)
MAX_PREAMBLE_LINES = 1000
DELIMITERS = ("\t", ";", ",", " ")
_MAX_DECIMALS = 99  # keeps 10 ** decimals finite
# Error values such as #DIV/0! and NaN. A row with one must be rejected, not skipped as a comment or a header.
_INVALID_NUMBER = re.compile(r"#(?:N/A|NV\b|NAME\?|[A-Z/0]+!|#+(?=[,;\t][-\d]))|(?i:nan|n/a|inf)$")


def split_cells(line: str, delimiter: str) -> list[str]:
    """Return the cells of `line`. With a space `delimiter`, `0.4 ± 0.1`, `0.4 (1)` and `Q2 [GeV^2]` are one each."""
    if delimiter == " ":
        line = re.sub(rf" ?({PLUS_MINUS}) ?", r"\1", " ".join(line.split()))
        line = re.sub(r"(?:(?<=mu_[pn])|(?<=μ_[pn])) (?=G)|(?:(?<=mu)|(?<=μ)) (?=G_?\{?[EMD](?!V))", "*", line)
        line = re.sub(r"(?<=\d) (?=%)|(?<![])]) (?=\[|\((?:\d|%|GeV|fm|MeV))", "", line, flags=re.IGNORECASE)
    if '"' in line:
        return [cell.strip() for cell in next(csv.reader([line], delimiter=delimiter, skipinitialspace=True), [])]
    return [cell.strip() for cell in line.split(delimiter)]


def split_titles(line: str, delimiter: str = ",") -> list[str]:
    """Return a header's titles. A comma inside brackets, as in H(x,t), is not a delimiter."""
    escaped_line = re.sub(r"\([^()]*\)|\{[^{}]*\}", lambda brackets: brackets[0].replace(",", "\0"), line)
    return [title.replace("\0", ",") for title in split_cells(escaped_line, delimiter)]


def is_comment(line: str) -> bool:
    """Return whether `line` starts with a comment marker that is not part of an error value such as #N/A."""
    stripped_line = line.lstrip(" \t\"',;")
    return stripped_line.startswith(("#", "%", "!", "//")) and not _INVALID_NUMBER.match(stripped_line)


def is_blank(line: str) -> bool:
    """Return whether `line` has only delimiters, quotes and the characters of a horizontal rule."""
    return not line.strip(' \t,;"-=')


def is_data_row(line: str) -> bool:
    """Return whether `line` is not a comment, and at least two and at least half of its words are numbers."""
    words = [word for word in re.split(r"[\s,;\"]+", line) if word]
    number_count = sum(bool(is_number(word) or _INVALID_NUMBER.fullmatch(word)) for word in words)
    return not is_comment(line) and number_count >= max(2, len(words) / 2)


def _normalise_cell(cell: str) -> str:
    cell = re.sub(PLUS_MINUS, "±", cell.strip().translate(_CHARACTER_TRANSLATION))
    return re.sub(r" ?([±+()%/-]) ?", r"\1", " ".join(cell.split()))


def is_number(cell: str) -> bool:
    """Return whether `cell` starts with a number."""
    return bool(re.match(r"\s*[\"'$]?[+−–-]?[.,]?\d", cell))


def parse_number(cell: str) -> float:
    """Return the finite number in `cell`.

    Raises:
        ValueError: `cell` is empty, or is not a finite number.
    """
    match = _NUMBER.fullmatch(cell) or _NUMBER.fullmatch(_normalise_cell(cell))
    if match:
        value = float(match[0])
        if math.isfinite(value):
            return value
    raise ValueError(f"{cell[:40]!r} is not a finite number" if _normalise_cell(cell) else "the value is missing")


def parse_uncertainty(cell: str, value: float = 1.0, *, is_percent: bool = False) -> float:
    """Return the signed absolute error in `cell`.

    Args:
        cell: An error, with an optional leading ± and an optional trailing %.
        value: The value that a percentage refers to.
        is_percent: Whether `cell` is a percentage even without a trailing %.
    """
    text = _LEADING_PLUS_MINUS.sub("", cell.strip())
    error = parse_number(text.removesuffix("%"))
    return error * abs(value) / 100 if is_percent or text.endswith("%") else error


def parse_central_value(cell: str) -> float:
    """Return the value in `cell`, without its inline errors."""
    return parse_measurement(cell)[0]


def parse_measurement(cell: str) -> tuple[float, list[float]]:
    """Return the value in `cell` and its absolute inline errors. An asymmetric error is the mean of its two sides.

    Raises:
        ValueError: `cell` is empty, or is not a finite number with optional errors.
    """
    if _NUMBER.fullmatch(cell):
        value = float(cell)
        if math.isfinite(value):
            return value, []
    if not cell.strip():
        raise ValueError("the value is missing")
    text = _normalise_cell(cell)
    if match := _PARENTHESIS_NOTATION.fullmatch(text):
        return _parse_parenthesis_notation(*match.groups(""))
    value_match = _NUMBER.match(text)
    if not value_match or _INLINE_ERROR.sub("", text[value_match.end() :]):
        raise ValueError(f"{cell[:40]!r} is not a finite number")
    value = parse_number(value_match[0])
    errors = [
        (parse_uncertainty(symmetric or upper, value) + parse_uncertainty(symmetric or lower, value)) / 2
        for symmetric, upper, lower in _INLINE_ERROR.findall(text[value_match.end() :])
    ]
    return value, errors


def _parse_parenthesis_notation(mantissa: str, parentheses: str, exponent: str) -> tuple[float, list[float]]:
    """Parse the parts of `2.33(14)(5)e-1`. An error without a decimal point is in units of the last digit."""
    decimal_count = min(len(mantissa.partition(".")[2]), _MAX_DECIMALS)
    error_mantissas = [
        error if "." in error else f"{parse_number(error) / 10.0**decimal_count:.30f}"
        for error in parentheses[1:-1].split(")(")
    ]
    return parse_number(mantissa + exponent), [parse_number(error + exponent) for error in error_mantissas]
