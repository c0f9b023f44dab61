"""The tables of `gpdml data import` of release 0.1, which copied every `key: value` line but applied few."""

from pathlib import Path

import numpy as np

from gpdml.physics.kinematics import Stage, select_variables
from gpdml.readers.header import SETTING_KEYS, split_key_value
from gpdml.readers.units import parse_condition, parse_unit
from gpdml.support.errors import DataError

APPLIED_KEYS = ("observable", "columns", "units", "flavour", "scale", "covariance", "correlation", "correlation_of")
NORMALISATION_KEYS = ("normalisation_uncertainty", "normalisation_error", "normalisation", "norm_error", "norm")
MAX_HEADER_LINES = 1000


def upgrade_table_lines(path: Path, lines: list[str]) -> list[str]:
    """Return `lines` with each setting that release 0.1 ignored turned into a note. Other tables are unchanged."""
    header = lines[:MAX_HEADER_LINES]
    fields = {index: split_key_value(line) for index, line in enumerate(header) if line.startswith("# ")}
    keys = {key for key, _ in fields.values()}
    if "imported_from" not in keys:
        return lines
    # Only the first spelling of a normalisation error took effect. The current `import` also writes the hadron.
    normalisation_keys = [key for key in NORMALISATION_KEYS if key in keys]
    effective_keys = [*APPLIED_KEYS, *normalisation_keys[:1], "hadron"]
    upgraded_lines = list(lines)
    for index, (key, value) in fields.items():
        if SETTING_KEYS.get(key) == "units" and key not in APPLIED_KEYS and parse_unit(value) in ("fm^-2", "MeV^2"):
            raise DataError(
                f"{path}, line {index + 1}: release 0.1 ignored '{key}: {value}' when it stored this table. If its "
                "values of t are in GeV^2, delete that line; if not, import the original again with --force"
            )
        if key in SETTING_KEYS and key not in effective_keys and not _is_valid_condition(key, value):
            upgraded_lines[index] = f"# note: {key}: {value}"
    return upgraded_lines


def upgrade_pdf_table(
    members: dict[str, np.ndarray], notes: dict[str, str]
) -> tuple[dict[str, np.ndarray], dict[str, str]]:
    """Return the current columns and notes for a PDF table that has one of the pion's valence quarks, and the gluon."""
    return {"u_v": members["q_v"], "d_v": members["q_v"], "g": members["g"]}, notes | {"valence": "u dbar"}


def _is_valid_condition(key: str, value: str) -> bool:
    """Return whether a line validly states a variable of the model. It takes effect now, although 0.1 ignored it."""
    try:
        return SETTING_KEYS[key] in select_variables(Stage.MODEL) and parse_condition(SETTING_KEYS[key], value) > 0
    except ValueError:
        return False
