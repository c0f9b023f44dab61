"""The workspace's tables under data/: finding them, and writing a selection of them for DVC."""

import json
import os
from collections.abc import Sequence
from pathlib import Path

from gpdml.config import workspace
from gpdml.config.card import Card
from gpdml.data.dataset import DataSet
from gpdml.data.reader import read_dataset
from gpdml.data.writer import write_dataset
from gpdml.readers.detect import SUFFIXES, UNSUPPORTED_FORMATS
from gpdml.support import outputs
from gpdml.support.errors import CardError, DataError, suggest_name

MATRIX_SUFFIXES = (".covariance", ".correlation")
IGNORED_SUFFIXES = (".md", ".pdf", ".bib", ".bak", ".dvc")
ENTRY_PATTERN = "[!.]*[!~]"  # It excludes hidden files and editors' backups.


def find_tables(directory: Path) -> dict[str, Path]:
    """Return the paths of the tables in `directory`, by name.

    Raises:
        DataError: If an entry might hold data but would not be read, or two tables have the same name.
    """
    tables: dict[str, Path] = {}
    for path in sorted(directory.glob(ENTRY_PATTERN)):
        suffix = path.suffix.lower()
        if suffix == ".dvc" and not path.with_suffix("").exists():
            raise DataError(f"{path.with_suffix('')} is tracked by DVC, and does not exist; run `dvc pull`")
        if suffix in IGNORED_SUFFIXES or path.stem.endswith(MATRIX_SUFFIXES) or path.stem == "README":
            continue
        if suffix in UNSUPPORTED_FORMATS:
            raise DataError(f"{path} is {UNSUPPORTED_FORMATS[suffix]}")
        if path.is_dir() or suffix not in SUFFIXES:
            raise DataError(
                f"{path} is not a table ({', '.join(SUFFIXES)}), and would not be read; move it to another directory"
            )
        if path.stem in tables:
            raise DataError(f"{tables[path.stem]} and {path} have the same name; keep one")
        tables[path.stem] = path
    return tables


def read_directory(directory: Path) -> list[DataSet]:
    """Read every table in `directory`.

    Raises:
        DataError: If a table is invalid, or `directory` holds a matrix that no table uses.
    """
    datasets = [read_dataset(path) for path in find_tables(directory).values()]
    used_matrices = {dataset.parse_report.matrix.resolve() for dataset in datasets if dataset.parse_report.matrix}
    for path in directory.glob(ENTRY_PATTERN):
        if path.stem.endswith(MATRIX_SUFFIXES) and path.resolve() not in used_matrices:
            key = path.stem.rpartition(".")[2]
            raise DataError(f"no table uses the matrix {path}; add the line '# {key}: {path.name}' to its table")
    return datasets


def list_data_directories(card: Card) -> list[Path]:
    """Return the directories that `card` reads, each from the workspace or else from the bundled data."""
    return [workspace.find_path(f"data/{name}") for name in card.data_directories]


def check_data_directories(card: Card) -> None:
    """Raise a `CardError` if a data directory of `card` does not exist."""
    for name, directory in zip(card.data_directories, list_data_directories(card), strict=True):
        if not directory.is_dir():
            suggestion = suggest_name(name, workspace.find_files("data", "*"))
            raise CardError(
                f"the {card.name} card reads data/{name}, which does not exist ({suggestion}); "
                "`gpdml data import` creates a new card's directory"
            )


def find_card_tables(card: Card) -> dict[str, Path]:
    """Return the paths of the tables in all data directories of `card`, by name."""
    tables: dict[str, Path] = {}
    for directory in list_data_directories(card):
        tables |= find_tables(directory)
    return tables


def check_matrices_tracked(card: Card, datasets: Sequence[DataSet]) -> None:
    """Raise a `DataError` for a matrix outside the data directories of `card`, which are all that DVC tracks."""
    # Symbolic links are not resolved, because DVC follows them too.
    tracked_directories = {os.path.abspath(directory) for directory in list_data_directories(card)}  # noqa: PTH100
    for dataset in datasets:
        matrix_path = dataset.parse_report.matrix
        if matrix_path and os.path.abspath(matrix_path.parent) not in tracked_directories:  # noqa: PTH100
            raise DataError(
                f"'{dataset.name}' uses the matrix {matrix_path}, where `dvc repro` would miss a change; move it to "
                f"the table's directory as {dataset.name}.covariance{matrix_path.suffix}, or store both with "
                "`gpdml data import`"
            )


def write_datasets(datasets: Sequence[DataSet], output_directory: Path) -> None:
    """Replace `output_directory` with `datasets`, and write their hashes beside it as JSON, which dvc.lock pins."""
    with outputs.write_directory(output_directory, "validated data sets") as temporary_directory:
        for dataset in datasets:
            write_dataset(dataset, temporary_directory / f"{dataset.name}.csv")
    hashes = {"data_sets": {dataset.name: dataset.hash for dataset in datasets}}
    outputs.write_file(output_directory.with_name(f"{output_directory.name}.json"), json.dumps(hashes, indent=2))
