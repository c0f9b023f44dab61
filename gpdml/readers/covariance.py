"""Building a safely invertible covariance from the covariance or correlation matrix of a table."""

from pathlib import Path

import numpy as np

from gpdml.readers.matrices import read_matrix
from gpdml.readers.points import Points
from gpdml.readers.table import Table
from gpdml.support.errors import DataError

ERROR_TOLERANCE = 0.06  # Errors printed to one or two digits differ from a covariance's diagonal by this fraction.
MAX_CORRELATION_ROUNDING = 0.005  # 0.9 is interpreted as 0.90.
MIN_CORRELATION_ROUNDING = 1e-7  # No matrix is trusted beyond single precision.
CORRELATION_TOLERANCE = 1e-3  # absolute, for the unit diagonal and for symmetry
ROUNDING_SAMPLE_ROWS = 50  # the number of rows from which the rounding is estimated
MAX_SIGNIFICANT_DIGITS = 9


def read_covariance(table: Table, points: Points, path: Path) -> np.ndarray:
    """Read the covariance of `points` from a covariance or correlation matrix.

    Args:
        table: The table, whose settings state the type of the matrix.
        points: Its points.
        path: The file of the matrix.

    Returns:
        The covariance, with shape (points, points), including the uncorrelated part of the errors.

    Raises:
        DataError: The matrix is inconsistent with the table, or is not symmetric and positive definite.
    """
    if len(table.settings.keys() & {"covariance", "correlation", "samples"}) > 1:
        raise table.create_error("give only one of a covariance matrix, a correlation matrix and samples")
    matrix = read_matrix(path, [points.printed_t[points.is_kept], points.printed_t])
    if len(matrix) > len(points.value):  # It includes the rows that are not fitted.
        matrix = matrix[np.ix_(points.is_kept, points.is_kept)]
    _check_entries(path, matrix)
    rounding = _estimate_correlation_rounding(matrix)
    _symmetrise_in_place(path, matrix, rounding.max())
    rms_rounding = float(np.sqrt(np.mean(rounding**2)))
    if "covariance" in table.settings:
        uncorrelated_variances = _compute_uncorrelated_variances(path, matrix, points)
    else:
        correlated_errors = _select_correlated_errors(table, points)
        matrix = _normalise_correlation(path, matrix) * np.outer(correlated_errors, correlated_errors)
        uncorrelated_variances = points.total_error**2 - correlated_errors**2
    return _complete_covariance(path, matrix, uncorrelated_variances, rms_rounding)


def _select_correlated_errors(table: Table, points: Points) -> np.ndarray:
    """Return the errors that the correlation matrix applies to, as the setting `correlation_of` states."""
    default_kind = "total" if np.allclose(points.total_error, points.stat, atol=0) else ""
    error_kind = table.settings.get("correlation_of", default_kind).lower()
    if error_kind not in ("stat", "total"):
        raise table.create_error("specify which error the correlations apply to: --correlation-of stat or total")
    return points.stat if error_kind == "stat" else points.total_error


def _normalise_correlation(path: Path, matrix: np.ndarray) -> np.ndarray:
    """Return the correlation `matrix`, which may be in percent, with a unit diagonal."""
    if np.allclose(np.diag(matrix), 100):
        matrix = matrix / 100
    if not np.allclose(np.diag(matrix), 1, atol=CORRELATION_TOLERANCE):
        raise DataError(f"{path}: the diagonal of a correlation matrix must be 1; is this a covariance?")
    return matrix


def _compute_uncorrelated_variances(path: Path, matrix: np.ndarray, points: Points) -> np.ndarray:
    """Return the variances that `matrix` lacks. Its diagonal must match the total or statistical errors, if any."""
    matrix_errors = np.sqrt(np.diag(matrix))
    total_deviation = np.abs(points.total_error / matrix_errors - 1)
    stat_deviation = np.abs(points.stat / matrix_errors - 1)
    if stat_deviation.max() < min(ERROR_TOLERANCE, total_deviation.max()):
        return points.total_error**2 - points.stat**2
    if points.total_error.any() and total_deviation.max() > ERROR_TOLERANCE:
        row = int(total_deviation.argmax())
        raise DataError(
            f"{path}, row {row + 1}, column {row + 1}: the covariance gives an error of {matrix_errors[row]:.3g}, "
            f"but the table gives {points.total_error[row]:.3g}; is this a correlation matrix?"
        )
    return np.zeros(len(matrix))


def _check_entries(path: Path, matrix: np.ndarray) -> None:
    is_valid = np.isfinite(matrix) & (np.diag(matrix) > 0)
    if not is_valid.all():
        row, column = np.argwhere(~is_valid)[0] + 1
        raise DataError(f"{path}, row {row}, column {column}: an entry is missing, or a variance is not above zero")


def _symmetrise_in_place(path: Path, matrix: np.ndarray, max_rounding: float) -> None:
    """Replace both triangles of `matrix`, which may differ in their last digit, by their mean."""
    errors = np.sqrt(np.diag(matrix))
    rows, columns = np.nonzero(matrix != matrix.T)
    entries = matrix[rows, columns]
    transposed_entries = matrix[columns, rows]
    tolerance = max(CORRELATION_TOLERANCE, 2.01 * max_rounding)  # just over one unit of the last digit
    is_asymmetric = np.abs(entries - transposed_entries) > tolerance * errors[rows] * errors[columns]
    if is_asymmetric.any():
        index = is_asymmetric.argmax()
        raise DataError(f"{path}, row {rows[index] + 1}, column {columns[index] + 1}: the matrix is not symmetric")
    matrix[rows, columns] = (entries + transposed_entries) / 2


def _estimate_correlation_rounding(matrix: np.ndarray) -> np.ndarray:
    """Return the rounding error of each correlation in the first ROUNDING_SAMPLE_ROWS rows of `matrix`."""
    errors = np.sqrt(np.diag(matrix))
    rounding = _estimate_rounding(matrix[:ROUNDING_SAMPLE_ROWS]) / np.outer(errors[:ROUNDING_SAMPLE_ROWS], errors)
    return rounding.clip(MIN_CORRELATION_ROUNDING, MAX_CORRELATION_ROUNDING)


def _estimate_rounding(values: np.ndarray) -> np.ndarray:
    """Return half the last digit of `values`, printed to a fixed number of decimals or of significant digits."""
    decades = 10.0 ** np.floor(np.log10(np.abs(values).clip(min=1e-300)))
    return np.maximum(_find_decimal_step(values), decades * _find_decimal_step(values / decades)) / 2


def _find_decimal_step(values: np.ndarray) -> float:
    """Return the largest power of ten of which all `values` are multiples, or 0 beyond MAX_SIGNIFICANT_DIGITS."""
    steps = 10.0 ** np.floor(np.log10(np.abs(values).max()) - np.arange(MAX_SIGNIFICANT_DIGITS))
    return next((step for step in steps if np.abs(values / step - np.round(values / step)).max() < 1e-4), 0.0)


def _complete_covariance(
    path: Path, matrix: np.ndarray, uncorrelated_variances: np.ndarray, rounding: float
) -> np.ndarray:
    """Add `uncorrelated_variances` to the diagonal, and reject an eigenvalue that `rounding` could account for."""
    variances = np.diag(matrix) + uncorrelated_variances.clip(min=0)
    # Independent errors, uniform within ±rounding, shift the eigenvalues of an n by n matrix by up to this.
    eigenvalue_noise = 2 * rounding * np.sqrt(len(matrix) / 3)
    covariance = matrix.copy()
    np.fill_diagonal(covariance, variances - eigenvalue_noise * np.diag(matrix))
    try:
        np.linalg.cholesky(covariance.T)  # In Fortran order, LAPACK needs no transposed copy.
    except np.linalg.LinAlgError:
        raise DataError(
            f"{path}: the matrix is not positive definite, or is so only by its rounding. Does it come from no more "
            "samples than points? Give the samples themselves, more digits, or the systematic errors as a column `sys`"
        ) from None
    np.fill_diagonal(covariance, variances)
    return covariance
