"""Published results, from data/comparison/published.csv."""

import re

import pandas as pd

from gpdml.config import workspace
from gpdml.readers.cells import parse_measurement
from gpdml.support.errors import DataError
from gpdml.support.rounding import Estimate

RELATIVE_PATH = "data/comparison/published.csv"
ASYMMETRIC_ERROR_PATTERN = re.compile(r"\+([\d.]+) [−-]([\d.]+)$")


def read_table() -> pd.DataFrame:
    """Return the bundled rows merged with the workspace's. The column `name` identifies the comparable fit result."""
    workspace_path = workspace.find_path(RELATIVE_PATH)
    try:
        tables = [
            pd.read_csv(path, dtype=str) for path in (workspace.BUNDLED_DIRECTORY / RELATIVE_PATH, workspace_path)
        ]
    except ValueError as error:
        raise DataError(f"{workspace_path}: {error}") from None
    rows = pd.concat(tables).fillna({"hadron": "pion", "source": ""})
    return rows.groupby(["hadron", "quantity", "source"], sort=False).last().reset_index().fillna("")


def tabulate_references(hadrons: pd.Series) -> pd.DataFrame:
    """Return the published results for `hadrons`, with their sources."""
    rows = read_table()
    return rows[rows["hadron"].isin(hadrons)].drop(columns="name")


def list_estimates(hadron: str, name: str) -> list[tuple[str, Estimate]]:
    """Return the source and the estimate of each published value of the result `name` for `hadron`."""
    rows = read_table().query("hadron == @hadron and name == @name")
    return [(row.source, _parse_estimate(row.value)) for row in rows.itertuples()]


def _parse_estimate(text: str) -> Estimate:
    try:
        value, errors = parse_measurement(text)
    except ValueError as error:
        raise DataError(f"{workspace.find_path(RELATIVE_PATH)}: {error}") from None
    match = ASYMMETRIC_ERROR_PATTERN.search(text)
    if match:
        return Estimate(value, float(match[1]), float(match[2]))
    return Estimate(value, sum(error**2 for error in errors) ** 0.5)
