"""Parsing units and quantities with a unit, and normalising the text of titles and keys."""

import math
import re
import unicodedata

from gpdml.physics.constants import HBAR_C_GEV_FM, SCALES_GEV
from gpdml.physics.kinematics import VARIABLES
from gpdml.readers.cells import parse_central_value

T_UNITS_GEV2 = {"GeV^2": 1.0, "fm^-2": HBAR_C_GEV_FM**2, "MeV^2": 1e-6}
PERCENT = "%"
DIMENSIONLESS = "1"
FRACTION = "fraction"
RELATIVE_UNITS = (PERCENT, FRACTION)  # of an error
MAX_TITLE_LENGTH = 200  # Longer text is truncated, which bounds the time of pattern matching.
_UNIT_PATTERNS = {
    "GeV^2": r"gev2|gev/c2|gev2/c2",
    "fm^-2": r"fm-2|1/fm2|fermi-2",
    "MeV^2": r"mev2|mev/c2|mev2/c2",
    "GeV": r"gev|gev/c2?",
    "MeV": r"mev",
    PERCENT: r"%|percent|pct",
    FRACTION: r"fraction",
    DIMENSIONLESS: r"|1|-+|none|dimensionless",
}


def strip_markup(text: str) -> str:
    """Return `text` in lower case, without LaTeX markup."""
    text = unicodedata.normalize("NFKC", text[:MAX_TITLE_LENGTH]).lower()
    text = text.replace("−", "-").replace("–", "-").replace("π", "pi")
    text = re.sub(r"\\(?:mathrm|text|rm|left|right|cdot)", "", re.sub(r"\+/-|\\pm", "±", text))
    return re.sub(r"[$\\{}\"'#]", "", text).strip()


def canonicalise_text(text: str) -> str:
    """Return `text` without markup, spaces, or power and index signs: `$Q^{2}$`, `Q**2` and `Q²` all give `q2`."""
    return re.sub(r"[\s^*_·.]", "", strip_markup(text))


def parse_unit(text: str) -> str | None:
    """Return the canonical name of the unit in `text`: DIMENSIONLESS if `text` is empty, and None if it is unknown."""
    spelling = re.sub(r"[][()]", "", canonicalise_text(text))
    spelling = re.sub(r"^(?:-?t|\|t\||q2)?in", "", spelling)
    return next((unit for unit, pattern in _UNIT_PATTERNS.items() if re.fullmatch(pattern, spelling)), None)


def parse_scale_gev(text: str) -> float:
    """Return the scale in GeV from `2`, `2 GeV`, `mu = 2 GeV` or `4 GeV^2`, with or without the scheme MSbar."""
    mu = _parse_energy_gev(re.sub(r"^(?:mu|μ) ?=|[ ,(]*(?:in )?ms[- ]?bar[ ,)]*(?:at )?", "", strip_markup(text)))
    if not SCALES_GEV[0] <= mu <= SCALES_GEV[1]:
        raise ValueError("a scale must be from {:g} to {:g} GeV, written as '2 GeV'".format(*SCALES_GEV))
    return mu


def parse_condition(name: str, text: str) -> float:
    """Return the value of the key `name`, a variable of `Stage.MODEL`, from `text` such as `300 MeV`."""
    variable = VARIABLES[name]
    text = strip_markup(text)
    value = variable.named_values[text] if text in variable.named_values else _parse_energy_gev(text)
    if not variable.contains(value):
        raise ValueError(f"a {variable.label} must be {variable.describe_limits()}, written as '{variable.example}'")
    return value


def _parse_energy_gev(text: str) -> float:
    """Return an energy, or the square root of a squared energy, in GeV. The default unit of `text` is GeV."""
    match = re.fullmatch(r" ?([\d.,()]+)(.*)", text)
    unit = parse_unit(match[2]) if match else None
    if not match or unit not in (DIMENSIONLESS, "GeV", "MeV", "GeV^2"):
        raise ValueError("expected a number and its unit, such as '2 GeV', and nothing else")
    value = parse_central_value(match[1])
    if unit == "GeV^2":
        return math.sqrt(value)
    return value * 1e-3 if unit == "MeV" else value
