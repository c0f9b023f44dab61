"""A pandas DataFrame as a table, so that the one reader interprets and validates it as it does a file."""

from os import PathLike
from pathlib import Path

import numpy as np
import pandas as pd

from gpdml.readers.header import SETTING_KEYS, normalise_key
from gpdml.support.errors import DataError
from gpdml.support.files import format_comment_header, sanitise_file_name

MATRIX_KEYS = ("covariance", "correlation")


def write_frame(frame: object, directory: Path, default_name: str) -> Path:
    """Write `frame` as a CSV file in `directory`, and return its path.

    Args:
        frame: A DataFrame. Its `attrs` hold the table's keys, of which a matrix may be an array or a path. A named
            index is a column too.
        directory: An existing directory.
        default_name: The data set's name, unless `attrs` has a `name`.
    """
    if not isinstance(frame, pd.DataFrame):
        raise DataError(f"a data set must be a name, a path or a DataFrame, and not a {type(frame).__name__}")
    path = directory / f"{sanitise_file_name(str(frame.attrs.get('name', default_name)))}.csv"
    if path.exists():
        raise DataError(f"two DataFrames are named '{path.stem}'; give each its own attrs['name']")
    keys = {str(key): value for key, value in frame.attrs.items()}
    for key, value in keys.items():
        if SETTING_KEYS.get(normalise_key(key)) in MATRIX_KEYS:
            _check_row_order(frame, path.stem, key)
            keys[key] = _get_matrix_path(value, path.with_suffix(f".{normalise_key(key)}.npy"))
    rows = frame.to_csv(index=any(frame.index.names), lineterminator="\n")
    path.write_text(format_comment_header(keys) + rows, encoding="utf-8")
    return path


def _check_row_order(frame: pd.DataFrame, name: str, key: str) -> None:
    """Reject a matrix if the index shows that the rows were sorted or shuffled, which leaves `attrs` unchanged."""
    is_positional = pd.api.types.is_integer_dtype(frame.index) and frame.index.name is None
    if is_positional and not frame.index.is_monotonic_increasing:
        raise DataError(
            f"the DataFrame '{name}': its rows were reordered, so attrs['{key}'] may not match them; call "
            "sort_index(), or reset_index(drop=True) if the matrix has the current order"
        )


def _get_matrix_path(matrix: object, array_path: Path) -> Path:
    """Return the absolute path of `matrix`, which is saved at `array_path` if it is an array."""
    if isinstance(matrix, str | PathLike):
        return Path(matrix).absolute()
    np.save(array_path, np.asarray(matrix, dtype=float))
    return array_path
