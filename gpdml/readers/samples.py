"""Computing values, errors and correlations from jackknife and bootstrap samples."""

from dataclasses import replace
from string import digits

import numpy as np

from gpdml.readers.cells import parse_central_value, parse_number
from gpdml.readers.layout import is_index_column
from gpdml.readers.matrices import check_matrix_size
from gpdml.readers.table import Column, Role, Table

MIN_SAMPLES = 5
_POINT_KEY_ROLES = (Role.MINUS_T, Role.T, Role.VARIABLE, Role.EXPERIMENT, Role.SETTING)  # They identify a point.


def aggregate_samples(table: Table) -> np.ndarray:
    """Replace the samples in `table` by one row for each point, with the mean and its standard error.

    Args:
        table: A table with the setting `samples`, and either a column `sample` or one column for each sample.

    Returns:
        The samples of all value columns, with shape (samples, points).

    Raises:
        DataError: The method is unknown, or the samples are inconsistent or fewer than MIN_SAMPLES.
    """
    method = table.settings["samples"].lower()
    if method not in ("jackknife", "bootstrap"):
        raise table.create_error(f"samples '{method[:40]}': expected jackknife or bootstrap")
    error_columns = table.select_columns(Role.ERROR)
    if error_columns:
        message = "the errors are computed from the samples; call this column `skip` with --columns"
        raise table.create_error(message, error_columns[0])
    sample_arrays = _extract_long_format(table) if table.select_columns(Role.SAMPLE) else _extract_wide_format(table)
    check_matrix_size(table.path, len(table.line_numbers))
    for column, samples in zip(table.select_columns(Role.VALUE, Role.UNFITTED), sample_arrays, strict=True):
        samples = np.asfortranarray(samples)  # The summation order determines the last digit, and so the set's hash.
        sample_count = len(samples)
        if sample_count < MIN_SAMPLES:
            raise table.create_error(f"has {sample_count} samples, and errors need at least {MIN_SAMPLES}")
        variance_factor = sample_count - 1 if method == "jackknife" else sample_count / (sample_count - 1)
        with np.errstate(over="ignore", invalid="ignore"):
            errors = samples.std(0) * np.sqrt(variance_factor)
        cells = [f"{mean!r} ± {error!r}" for mean, error in zip(samples.mean(0).tolist(), errors.tolist(), strict=True)]
        table.columns[table.columns.index(column)] = replace(column, cells=cells)
    return np.hstack(sample_arrays or [np.empty(0)])


def estimate_correlation(table: Table, samples: np.ndarray) -> tuple[np.ndarray, str]:
    """Estimate the correlation matrix, with shrinkage to allow for sampling noise.

    Args:
        table: The table, for the setting `samples` and the note `configurations`.
        samples: The samples, with shape (samples, points).

    Returns:
        The correlation matrix (points, points), and a remark that states the shrinkage.

    Raises:
        DataError: A bootstrap has no valid number of configurations.
    """
    from sklearn.covariance import oas, shrunk_covariance  # They take a second to import.

    method = table.settings["samples"].lower()
    correlation, shrinkage = oas((samples - samples.mean(0)) / samples.std(0))
    if method == "bootstrap":
        configurations = table.notes.get("configurations", "")
        if not configurations.isdecimal() or int(configurations) < MIN_SAMPLES:
            raise table.create_error(
                "the noise of bootstrap correlations depends on the number of configurations; give it, at "
                f"least {MIN_SAMPLES}, as '# configurations: 200' or with --configurations"
            )
        # The OAS shrinkage is proportional to 1 / (n + 1) for n independent rows, and resampling adds none.
        shrinkage = min(1.0, shrinkage * max(1, (len(samples) + 1) / (int(configurations) + 1)))
        correlation = shrunk_covariance(np.atleast_2d(np.corrcoef(samples.T)), shrinkage)
    remark = (
        f"the values and covariance come from {len(samples)} {method} samples; to allow for their noise, the "
        f"correlations are shrunk by {shrinkage:.1%} (the OAS estimator of Chen et al. 2010)"
    )
    return correlation, remark


def _extract_wide_format(table: Table) -> list[np.ndarray]:
    """Replace the sample columns of `table` by one value column, and return its array (samples, points) in a list."""
    columns = [
        column
        for column in table.columns
        if column.role not in (*_POINT_KEY_ROLES, Role.UNUSED) and not is_index_column(column)
    ]
    message = "expected a column `sample`, or numbered ones such as s1, s2, s3; `skip` others with --columns"
    if not columns:
        raise table.create_error(message)
    expected_prefix = columns[-1].title.rstrip(digits)
    for column in columns:
        prefix = column.title.rstrip(digits)
        if prefix != expected_prefix or prefix == column.title:
            raise table.create_error(message, column)
    value_column = Column(f"{columns[0].title} to {columns[-1].title}", Role.VALUE, number=columns[0].number)
    table.columns = [*table.select_columns(*_POINT_KEY_ROLES), value_column]
    return [np.array([table.parse_column(column, parse_number) for column in columns])]


def _extract_long_format(table: Table) -> list[np.ndarray]:
    """Reduce `table` to the rows of its first sample, and return an array (samples, points) for each value column."""
    row_indices = _index_sample_rows(table)
    sample_arrays = []
    for column in table.select_columns(Role.VALUE, Role.UNFITTED):
        if column.role == Role.VALUE:
            sample_arrays.append(np.array(table.parse_column(column, parse_number))[row_indices])
        else:
            sample_arrays.append(np.zeros(row_indices.shape))
    first_sample = table.select_rows(row_indices[0].tolist())
    table.columns = first_sample.columns
    table.line_numbers = first_sample.line_numbers
    return sample_arrays


def _index_sample_rows(table: Table) -> np.ndarray:
    """Return the row index of each point in each sample, with shape (samples, points).

    A point is identified by its key columns. Points with equal keys, as from two frames, are matched by their order.
    """
    label_column = table.select_columns(Role.SAMPLE)[0]
    key_columns = [
        table.parse_column(column, parse_central_value) if column.role in (Role.MINUS_T, Role.T) else column.cells
        for column in table.select_columns(*_POINT_KEY_ROLES)
    ]
    is_numbered = np.array([not set(label).isdisjoint(digits) for label in label_column.cells])
    message = "the samples are numbered, so this row is not a sample; delete it"
    table.check_cells(label_column, is_numbered | ~is_numbered.any(), message)
    rows_by_sample: dict[str, dict[tuple[object, ...], int]] = {}
    for row, (label, *key) in enumerate(zip(label_column.cells, *key_columns, strict=True)):
        rows_by_point = rows_by_sample.setdefault(label, {})
        occurrence = 0
        while (*key, occurrence) in rows_by_point:
            occurrence += 1
        rows_by_point[*key, occurrence] = row
    first_sample = next(iter(rows_by_sample.values()))
    row_indices = []
    for label, rows_by_point in rows_by_sample.items():
        if rows_by_point.keys() != first_sample.keys():
            message = f"the sample '{label}' has other points than the first sample"
            raise table.create_error(message, label_column, min(rows_by_point.values()))
        row_indices.append([rows_by_point[point] for point in first_sample])
    return np.array(row_indices)
