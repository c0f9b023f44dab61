"""Parsing the non-data lines of a table into settings, descriptive notes and unused text."""

import re
from difflib import get_close_matches

from gpdml.physics.kinematics import VARIABLES, Stage, select_variables
from gpdml.readers.cells import MAX_PREAMBLE_LINES
from gpdml.readers.table import Table
from gpdml.readers.units import strip_markup

_KEY_ALIASES = {
    "observable": "moment",
    "columns": "",
    "units": "unit t_unit t_units q2_unit q2_units",
    "normalisation_uncertainty": "normalisation normalisation_error norm norm_error norm_uncertainty",
    "covariance": "covariance_matrix cov",
    "correlation": "correlation_matrix corr",
    "correlation_of": "",
    "hadron": "meson particle",
    "flavour": "",
    "scale": "mu μ",
    **{name: " ".join(variable.spellings) for name, variable in select_variables(Stage.MODEL).items()},
    "samples": "",
    "skewness": "xi ξ",
    "scheme": "renormalisation_scheme",
}
SETTING_KEYS = {spelling: key for key, aliases in _KEY_ALIASES.items() for spelling in (key, *aliases.split())}
NOTE_KEYS = (
    *("name", "title", "description", "note", "comment", "origin", "process", "re", "reaction", "keyword_reactions"),
    *("reference", "doi", "table_doi", "arxiv", "inspire", "source", "check", "checked", "imported_from"),
    *("author", "authors", "experiment", "year", "date", "version", "table", "points", "supersedes", "superseded_by"),
    *("ensemble", "lattice_spacing", "volume", "beta", "nf", "configurations", "w"),
)
_FREE_TEXT_NOTE_KEYS = {"name", "title", "description", "ensemble"}  # notes whose text may state a setting
_FILE_NAME = r"\S+\.(?:csv|dat|txt|npy|yaml)"
_SCALE_WORDS = r"\bms[ -]?bar\b|\bmu2?\b|μ|\bscale\b|\brenormali|\bevolved\b|\bq[*^]*2 ?[:=]"
_TWO_GEV = r"2(?:\.0*)? ?gev(?![*^2])|4(?:\.0*)? ?gev[*^]*2"
# Free text that may state one of these settings must not be ignored, unless the table has that setting.
_SETTING_PATTERNS = {
    "units": r"\b(?:fm\^?-2|1/fm\^?2|mev\^?2|lattice units|1/a\^?2|a\^?-2)\b",
    "normalisation_uncertainty": r"(?=.*\d).*\bnormalisation\b|\bnorm\b.*[:=] ?\d",
    "covariance": rf"\b(?:covariance|correlations?|cov|corr|matrix)\b.*{_FILE_NAME}",
    "scale": rf"^(?=.*(?:{_SCALE_WORDS})).*(?<![\d.])(?!{_TWO_GEV})[\d.]+ ?gev",
    "hadron": r"\bkaon\b|^(?!.*\b(?:pion|pi)\b)(?=.*\b(?:form ?factor|gpd|moment)).*\b(?:proton|neutron|nucleon)\b",
    "observable": r"\bgluon(?:ic)?\b.*\bform ?factor|\bgravitational\b",
    **{name: variable.text_pattern for name, variable in VARIABLES.items() if variable.text_pattern},
    "skewness": r"(?:\bxi\b|ξ|\bskewness\b)\W*(?:of )?0?\.0*[1-9]",
    "scheme": r"^(?!.*\bms[ -]?bar\b).*\bri[/ -]*s?mom\b",
}
MIN_KEY_SIMILARITY = 0.82  # difflib's ratio, from which an unknown key counts as a misspelt setting
# Text that rescales the numbers, and a numeric key that names an error or a factor, must not be ignored either.
_RESCALING_PATTERN = (
    r"%|\bper ?(?:cent|mille)\b|\b(?:multiplied|divided|scaled) by\b|\bunits of (?:10|1e)|\bvariances?\b"
    r"|(?<!\d)(?<!\d )(?:\btimes|\bx|×) ?10+\b"
    r"|\b[2-9][ -]?(?:sigma|σ)|\b(?:err|error|errors|unc|uncertainty|sys|syst|stat|scale|factor)\b[\w ]*[:=] ?[\d.]+$"
)


def strip_comment_markers(line: str) -> str:
    """Return `line` without its comment marker, or the quotes and padding that a spreadsheet adds."""
    line = line.strip(",; \t")
    if line.startswith('"'):
        line = line.replace('""', "\0").replace('"', "").replace("\0", '"')
    return line.lstrip("#%!/: \t")


def split_key_value(line: str) -> tuple[str, str]:
    """Split a line `# key: value`. Both parts are empty for any other line."""
    match = re.fullmatch(r"([^\W\d][\w \\{}$^-]{0,40}?)\s*[:=](.*)", strip_comment_markers(line))
    return (match[1], match[2].strip(",; \t")) if match else ("", "")


def read_header_fields(lines: list[str]) -> dict[str, str]:
    """Return the values by key of the lines `# key: value` among the first MAX_PREAMBLE_LINES `lines`."""
    return dict(split_key_value(line) for line in lines[:MAX_PREAMBLE_LINES] if "#" in line[:4])


def normalise_key(text: str) -> str:
    """Return `text` in snake case and British spelling, without markup."""
    return re.sub(r"[\s-]+", "_", strip_markup(text)).replace("lization", "lisation").replace("flavor", "flavour")


def record_key(table: Table, key: str, value: str) -> bool:
    """Store `value` in the settings or the notes of `table`, and return whether `key` is known.

    Raises:
        DataError: `table` already has a different value for the setting.
    """
    key = normalise_key(key)
    if key in SETTING_KEYS:
        setting = SETTING_KEYS[key]
        value = _strip_remark(table, value)
        first_value = table.settings.setdefault(setting, value)
        if first_value != value:
            raise table.create_error(f"sets '{setting}' twice, to '{first_value}' and '{value}'")
    elif key in NOTE_KEYS:
        previous_value = table.notes.get(key, value)
        table.notes[key] = value if previous_value == value else f"{previous_value}; {value}"
    return key in SETTING_KEYS or key in NOTE_KEYS


def has_known_key(line: str) -> bool:
    """Return whether `line` is `key: value` with the key of a setting or a note."""
    return normalise_key(split_key_value(line)[0]) in (*SETTING_KEYS, *NOTE_KEYS)


def read_line(table: Table, line: str) -> None:
    """Record a non-data `line` in `table` as a setting, as a note or as unused."""
    if record_key(table, *split_key_value(line)):
        return
    text = strip_comment_markers(line)
    if text.strip("-=_*#"):
        table.unused_lines.append(text)


def check_free_text(table: Table, resolved_keys: set[str]) -> None:
    """Reject uninterpreted text that could change the meaning of the numbers.

    Args:
        table: The table whose unused lines and free-text notes are checked.
        resolved_keys: The settings that are stated explicitly or do not apply, which the text may therefore mention.

    Raises:
        DataError: The text may state another setting, or may rescale the values or the errors.
    """
    advice_by_line = {line: _suggest_correction(line, resolved_keys) for line in table.unused_lines}
    if not table.is_hepdata:
        for key in sorted(table.notes.keys() & _FREE_TEXT_NOTE_KEYS):
            text = table.notes[key].replace("%", "") if key == "name" else table.notes[key]  # "A_20 at 3%" is a name.
            advice_by_line[f"{key}: {table.notes[key]}"] = _suggest_correction(text, resolved_keys)
    for line, advice in advice_by_line.items():
        if advice:
            raise table.create_error(
                f"the line '{line[:80]}' could change the numbers, and cannot be interpreted; {advice}. "
                "If it is only a remark, start it with '# note:'"
            )


def _suggest_correction(text: str, resolved_keys: set[str]) -> str:
    """Return advice on how to rewrite `text`, or an empty string if it can be ignored."""
    words = re.sub(r"[][(){}]|(?<![\d.])68(\.\d+)? ?%|https?://\S+", "", strip_markup(text))
    words = words.replace("lization", "lisation").replace("_", " ")
    mentioned_keys = [key for key, pattern in _SETTING_PATTERNS.items() if re.search(pattern, words)]
    line_key = normalise_key(split_key_value(text)[0])
    similar_keys = get_close_matches(line_key, [*_KEY_ALIASES, "normalisation"], cutoff=MIN_KEY_SIMILARITY)
    for key in (*mentioned_keys, *similar_keys):
        if SETTING_KEYS[key] not in resolved_keys:
            return f"write it as '# {SETTING_KEYS[key]}: ...'"
    if not mentioned_keys and re.search(_RESCALING_PATTERN, words):
        return "give each error its own column, at one standard deviation, titled such as `sys` or `sys [%]`"
    return ""


def _strip_remark(table: Table, value: str) -> str:
    """Move a remark as in `2 GeV (as in the paper)` from `value` to `table.unused`, unless it names a scheme."""
    match = re.fullmatch(r"(\d.*eV\S*) \(([^\W\d]+(?: [^\W\d]+)+)\)", value)
    if not match:
        return value
    quantity, remark = match.groups()
    if re.search(r"\b(?:ri|mom|smom|bare|scheme)\b", remark.lower()):
        return value
    table.unused_lines.append(f"({remark})")
    return quantity
