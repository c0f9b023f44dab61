"""Reading covariance and correlation matrices in their common layouts."""

from pathlib import Path
from string import digits

import numpy as np

from gpdml.readers import hepdata
from gpdml.readers.cells import DELIMITERS, is_comment, is_number, parse_number, split_cells
from gpdml.support.errors import DataError
from gpdml.support.files import read_text

MAX_CORRELATED_POINTS = 5000
LABEL_TOLERANCE = 0.02  # Labels may be the table's values of t, printed to fewer digits.
_LABEL_ADVICE = "Labels must be the table's values of t, or the numbers of its points"
_MAX_PREAMBLE_BYTES = 1_000_000
_MAX_BYTES_PER_ENTRY = 100


def check_matrix_size(path: Path, point_count: int) -> None:
    """Raise a DataError that names `path` if `point_count` exceeds MAX_CORRELATED_POINTS."""
    if point_count > MAX_CORRELATED_POINTS:
        raise DataError(
            f"{path}: {point_count:,} points exceed the limit of {MAX_CORRELATED_POINTS:,} with a covariance"
        )


def read_matrix(path: Path, t_candidates: list[np.ndarray]) -> np.ndarray:
    """Read a matrix, with its rows and columns in the order of the table.

    Args:
        path: A NumPy, HEPData or delimited text file.
        t_candidates: The values of t, as printed in the table, of each set of points that the matrix may cover.

    Returns:
        The square matrix of the first candidate that matches. An entry that neither triangle gives is NaN.

    Raises:
        DataError: The file cannot be parsed, or matches no candidate.
    """
    point_count = len(t_candidates[0])
    check_matrix_size(path, point_count)
    load_matrices = _load_npy_matrices if path.suffix == ".npy" else _load_text_matrices
    matrices, description = load_matrices(path, t_candidates)
    if not matrices:
        raise DataError(
            f"{path}: expected a {point_count} by {point_count} matrix, one row for each point of the table, "
            f"but found {description}. {_LABEL_ADVICE}"
        )
    matrix = matrices[0]
    is_missing = np.isnan(matrix)
    matrix[is_missing] = matrix.T[is_missing]
    return matrix


def _load_npy_matrices(path: Path, t_candidates: list[np.ndarray]) -> tuple[list[np.ndarray], str]:
    """Return the matrix for each candidate that matches, and a description of the file for an error message."""
    try:
        array = np.load(path, mmap_mode="r")
        description = f"the shape {array.shape}"
        matrices = [np.array(array, dtype=float) for t in t_candidates if array.shape == (len(t), len(t))]
    except ValueError, EOFError, OSError, AttributeError:
        raise DataError(f"{path}: cannot be read as a NumPy array of numbers") from None
    return matrices, description


def _load_text_matrices(path: Path, t_candidates: list[np.ndarray]) -> tuple[list[np.ndarray], str]:
    """Return the matrix for each candidate that matches, and a description of the file for an error message."""
    rows = _read_rows(path, [len(t) for t in t_candidates])
    lengths = [len(row) for row in rows]
    description = f"{len(rows)} rows that start with a number, of up to {max(lengths, default=0)} cells"
    # A square takes precedence, because 3 rows of 3 cells are also a valid list of (bin, bin, value).
    square_candidates = [t for t in t_candidates if lengths == [len(t)] * len(t)]
    matrices = [_build_matrix(path, rows, t) for t in square_candidates or t_candidates]
    return [matrix for matrix in matrices if matrix is not None], description


def _read_rows(path: Path, point_counts: list[int]) -> list[np.ndarray]:
    if path.suffix.lower() in hepdata.SUFFIXES:
        block = hepdata.read_yaml_blocks(path)[0]
        cell_rows = zip(*(variable.cells for variable in block), strict=True)
        numbered_rows = list(zip(block[-1].lines, cell_rows, strict=True))
    else:
        numbered_rows = _read_text_cells(path, point_counts)
    rows = []
    for line_number, cells in numbered_rows:
        try:
            rows.append(np.array(list(map(parse_number, cells))))
        except ValueError as error:
            raise DataError(f"{path}, line {line_number}: {error}") from None
    return rows


def _read_text_cells(path: Path, point_counts: list[int]) -> list[tuple[int, tuple[str, ...]]]:
    """Return the line number and the cells of each line that starts with a number."""
    max_bytes = _MAX_PREAMBLE_BYTES + _MAX_BYTES_PER_ENTRY * max(point_counts) ** 2
    raw_lines = read_text(path, max_bytes=max_bytes).split("\n")
    lines = {number: line.strip(",; \t") for number, line in enumerate(raw_lines, 1) if not is_comment(line)}
    numeric_lines = {number: line for number, line in lines.items() if is_number(line)}
    delimiter = _infer_delimiter(max(numeric_lines.values(), key=len, default=""))
    rows = [(number, tuple(split_cells(line, delimiter))) for number, line in numeric_lines.items()]
    if len(rows) in point_counts:
        for number, line in lines.items():
            if number not in numeric_lines and _has_point_names(split_cells(line, delimiter), len(rows)):
                raise DataError(f"{path}, line {number}: these names may imply another point order. {_LABEL_ADVICE}")
    return rows


def _infer_delimiter(line: str) -> str:
    """Return the delimiter of `line`, with a space for any whitespace."""
    line = line.replace(", ", ",")
    for delimiter in DELIMITERS:
        is_decimal_comma = delimiter == "," and " " in line
        if delimiter in line and not is_decimal_comma:
            return " " if delimiter == "\t" else delimiter
    return " "


def _has_point_names(cells: list[str], row_count: int) -> bool:
    """Return whether `cells` has a name for each row of a matrix, other than a sequence such as V1, V2, V3."""
    if len(cells) != row_count or row_count <= 2:
        return False
    prefix = cells[0].rstrip(digits)
    sequence = [f"{prefix}{number}" for number in range(row_count + 1)]
    return cells not in (sequence[:-1], sequence[1:])


def _build_matrix(path: Path, rows: list[np.ndarray], t: np.ndarray) -> np.ndarray | None:
    """Build a matrix from a square, a triangle, a labelled square or a list of (bin, bin, value), or return None.

    Entries that `rows` lack are NaN.
    """
    size = len(t)
    lengths = [len(row) for row in rows]
    matrix = np.full((size, size), np.nan)
    if lengths in ([size] * size, list(range(1, size + 1))):
        for index, row in enumerate(rows):
            matrix[index, : len(row)] = row
    elif lengths == list(range(size, 0, -1)):
        for index, row in enumerate(rows):
            matrix[index, index:] = row
    elif lengths in ([size] * (size + 1), [size] + [size + 1] * size, [size + 1] * size):  # labels above, or left
        body = np.array(rows[-size:])
        column_labels = rows[0] if len(rows) > size else body[:, 0]
        row_labels = body[:, 0] if body.shape[1] > size else column_labels
        row_indices = _find_point_indices(path, row_labels, t)
        column_indices = _find_point_indices(path, column_labels, t)
        matrix[np.ix_(row_indices, column_indices)] = body[:, -size:]
    elif set(lengths) in ({3}, {7}) and len(rows) in (size**2, size * (size + 1) // 2):
        entries = np.array(rows)  # With 7 columns, each bin is followed by its two edges.
        row_indices = _find_point_indices(path, entries[:, 0], t)
        column_indices = _find_point_indices(path, entries[:, lengths[0] // 2], t)
        matrix[row_indices, column_indices] = entries[:, -1]
    else:
        return None
    return matrix


def _find_point_indices(path: Path, labels: np.ndarray, t: np.ndarray) -> np.ndarray:
    """Return the index of the point of each label, which is its value of `t`, or else its number from 0 or 1."""
    order = np.argsort(np.abs(t), kind="stable")
    has_same_order = np.array_equal(np.argsort(np.abs(labels), kind="stable"), order)
    if has_same_order and np.allclose(np.abs(labels), np.abs(t), rtol=LABEL_TOLERANCE, atol=0):
        return np.arange(len(t))
    unique_labels, ranks = np.unique(np.abs(labels), return_inverse=True)
    is_one_to_one = len(unique_labels) == len(t) == len(set(t))
    if is_one_to_one and np.allclose(unique_labels, np.abs(t[order]), rtol=LABEL_TOLERANCE, atol=0):
        return order[ranks]
    if unique_labels[0] in (0, 1) and np.array_equal(unique_labels, unique_labels[0] + np.arange(len(t))):
        return ranks
    raise DataError(
        f"{path}: its labels, from {unique_labels[0]:g} to {unique_labels[-1]:g}, are neither the table's values of t, "
        f"each of which must then be distinct, nor the numbers 1 to {len(t)} of its points"
    )
