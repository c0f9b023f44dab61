"""Parsing column titles and error labels. Patterns match only whole titles and whole words."""

import re
from collections.abc import Sequence
from dataclasses import replace

from gpdml.physics.kinematics import Stage, select_variables
from gpdml.physics.nucleon import MEASUREMENTS
from gpdml.readers.header import SETTING_KEYS
from gpdml.readers.table import Column, ErrorKind, Role, Table
from gpdml.readers.units import DIMENSIONLESS, MAX_TITLE_LENGTH, canonicalise_text, parse_unit, strip_markup

HADRONS = {"pi": "pion", "pion": "pion", "k": "kaon", "kaon": "kaon"}
_HADRON = "(?:pion|pi|kaon|k)[+-]?"
_ARGUMENT = re.compile(rf"\((?:x,)?(?:0,|xi=0,)?(?:-?t|q2)\)|\((?:name=|c=)?(?:{_HADRON}|em)\)")
_AT_ZERO = re.compile(r"\((?:x,)?(?:0,)?(?:t=)?0\)$")
_FORM_FACTOR = rf"(?:f|ff|formfactor)(?:{_HADRON})?"
_OBSERVABLE_PATTERNS = {
    "F": rf"\|?{_FORM_FACTOR}\|?|abs\({_FORM_FACTOR}\)|{_HADRON}formfactor",
    "F2": rf"[|(]?{_FORM_FACTOR}[|)]?(?:2|sq|squared)|abs\({_FORM_FACTOR}\)2|f2{_HADRON}",
    "Q2F": rf"(?:q2|-t|\|t\|)x?{_FORM_FACTOR}",
    "A_g": rf"ag(?:{_HADRON})?|a{_HADRON}g",
    "A_q": rf"aq(?:{_HADRON})?|a{_HADRON}q",
    "H_g": r"hg",
    "H": rf"h(?:[qv]|{_HADRON})?|gpd",
    "E": r"e[qv]?",
    **{f"{letter}_{n}0": f"{letter.lower()}{n},?0" for letter in "AB" for n in range(1, 10)},
}
_VARIABLE_TITLES = {
    canonicalise_text(spelling): name
    for name, definition in select_variables(Stage.FUNCTIONAL, Stage.FORMULA).items()
    for spelling in (name, *definition.spellings)
}
_ROLE_PATTERNS = {
    Role.MINUS_T: r"-t|minust|negt|q2|qsq|qsquared|-q2",
    Role.T: r"t|\|t\||abst|abs\(t\)",
    Role.TIMELIKE: r"s|sqrts|sqrt\(s\)|√s|ecm",
    Role.VARIABLE: "|".join(map(re.escape, _VARIABLE_TITLES)),
    Role.EXPERIMENT: r"experiment",
    Role.VALUE: r"value|val|y|f|central|mean",
    Role.SAMPLE: r"sample",
    Role.UNFITTED: rf"d(?:[qg]|{_HADRON}|term)?|a[2-9],?[1-9]|b[2-9],?2|c[2-9],?[02]|[bj][qg]",
    Role.UNUSED: r"skip|w|i|no|id|idx|index|row|bin|point|unnamed:\d+|(?:q2|-?t)(?:low|high|min|max)",
}
_BEAM_ENERGY = r"e|ebeam|ee|energy"  # only with a unit of energy: a bare `e` may be an error
_ERROR_WORD_PATTERNS = {
    "stat": r"statistical|statistics|stats?",
    "sys": r"systematics?|syst?\d*",
    "total": r"total|tot|combined|sum",
    "norm": r"normali[sz]ation|norm",
    "other": r"model|theory|theoretical|experimental|exp|overall|global|and",  # These alone do not name an error.
    "error": r"errors?|err|uncertainty|uncertainties|uncert|unc|sigma|σ|delta|δ|std|sd|±",
    "plus": r"plus|upper|up|high|hi|\+",
    "minus": r"minus|lower|down|dn|low|lo|-",
}
_ERROR_WORD = re.compile("|".join(f"(?P<{token}>{pattern})" for token, pattern in _ERROR_WORD_PATTERNS.items()))
_SIDES = ("plus", "minus")
_ONE_SIGMA = re.compile(r"[(\[]?\b(?:68(?:\.\d+)? ?% ?c\.? ?l\b\.?|1[ -]?(?:sigma|σ))[)\]]?", re.IGNORECASE)
_OTHER_CONFIDENCE_LEVEL = re.compile(r"\d ?% ?c\.? ?l\b|\d[ -]?(?:sigma|σ)")
_RESCALED = re.compile(r"(?<![a-z])(?:rel|relative|frac|fractional|permille|[x×*] ?10+)(?![a-z])")


def _parse_fraction(title: str) -> tuple[str, str]:
    """Return the numerator and the denominator of `title`, each with its factors sorted."""
    text = _strip_arguments(title).replace("μ", "mu").replace("σ", "sigma")
    text = re.sub("[()]", "", text)
    text = re.sub(r"g([pn])([em])", r"g\2\1", text)
    nucleons = set(re.findall(r"(?:mu|g[em])([pn])", text))
    if len(nucleons) == 1:  # A single subscript p or n applies to every factor that has none.
        text = re.sub(r"(mu|g[em])(?![pn])", rf"\1{nucleons.pop()}", text)
    numerator, _, denominator = text.partition("/")
    return _sort_factors(numerator), _sort_factors(denominator)


def _sort_factors(product: str) -> str:
    return " ".join(sorted(re.findall(r"mu[pn]|[^/]+?(?=mu[pn]|/|$)", product)))


def _strip_arguments(title: str) -> str:
    """Return the canonical text of `title` without arguments such as (Q2) or (x,t)."""
    return _ARGUMENT.sub("", canonicalise_text(title))


_MEASUREMENTS_BY_FRACTION = {_parse_fraction(symbol): symbol for symbol in MEASUREMENTS}


def parse_observable_symbol(title: str) -> str | None:
    """Return the symbol in `title`, such as F, A_20 or A_20/0 for a ratio to the value at t = 0; None if unknown."""
    measurement = _MEASUREMENTS_BY_FRACTION.get(_parse_fraction(title))
    if measurement:
        return measurement
    numerator, slash, denominator = _strip_arguments(title).partition("/")
    symbol = next(
        (symbol for symbol, pattern in _OBSERVABLE_PATTERNS.items() if re.fullmatch(pattern, numerator)), None
    )
    if not slash or symbol is None:
        return symbol
    is_ratio = (
        symbol not in ("F2", "Q2F")
        and _AT_ZERO.search(denominator)
        and parse_observable_symbol(_AT_ZERO.sub("", denominator)) == symbol
    )
    return f"{symbol}/0" if is_ratio else None


def split_unit(title: str) -> tuple[str, str]:
    """Return the name and the unit in `title`. Trailing brackets are a unit, except an argument as in F(Q^2)."""
    title = _ONE_SIGMA.sub("", title[:MAX_TITLE_LENGTH]).strip()
    match = re.fullmatch(r"(.+?) ?(\[.*\]|\((?:[^()]|\([^()]*\))*\)(?:\$?\^?\{?[2²]\}?\$?)?)\$?", title)
    if match:
        name, brackets = match.groups()
        is_known_title = parse_observable_symbol(title) or _match_role(canonicalise_text(title))
        is_argument = _ARGUMENT.fullmatch(canonicalise_text(brackets)) or parse_observable_symbol(brackets[1:-1])
        if not is_known_title and not is_argument and not _is_error_label(_tokenise_label(brackets)):
            return name, brackets
    for separator in re.finditer(r"(?<=.)(?:[ _/,]+|(?=%))", title):
        if parse_unit(title[separator.end() :]) not in (None, DIMENSIONLESS):
            return title[: separator.start()], title[separator.end() :]
    return title, ""


def parse_variable_title(title: str) -> Column:
    """Return a column without cells for `title`. The title of an error gives `Role.UNKNOWN`."""
    name, unit = split_unit(title)
    canonical_name = canonicalise_text(name)
    base_name = _strip_arguments(name)
    is_ambiguous = name == "f" or re.fullmatch("e[qv]?", canonical_name)  # `f` may be any value, and `e` an error.
    symbol = None if is_ambiguous else parse_observable_symbol(name)
    if symbol:
        hadron_match = re.search("pion|pi|kaon|k", canonical_name)  # as in F_pi or FORMFACTOR(K+)
        return Column(title, Role.VALUE, symbol, HADRONS[hadron_match[0]] if hadron_match else "", unit)
    if base_name in _VARIABLE_TITLES:
        return Column(title, Role.VARIABLE, _VARIABLE_TITLES[base_name], unit=unit)
    if base_name == "q2" and name.lstrip("$").startswith("q"):  # The photon's q^2 is t itself; only Q^2 is -t.
        return Column(title, Role.T, unit=unit)
    role = _match_role(base_name)
    if role:
        return Column(title, role, unit=unit)
    setting_key = SETTING_KEYS.get(re.sub(r"[\s-]+", "_", strip_markup(name)))
    if setting_key:
        return Column(title, Role.SETTING, setting_key, unit=unit)
    if re.fullmatch(_BEAM_ENERGY, base_name) and parse_unit(unit) in ("GeV", "MeV"):
        return Column(title, Role.UNUSED)
    return Column(title, Role.UNKNOWN, unit=unit)


def parse_column_titles(titles: Sequence[str]) -> list[Column]:
    """Return numbered columns without cells. An error's title may name its value: `err_A_g`, `A_g err` or `dA_g`."""
    columns = list(map(parse_variable_title, titles))
    value_numbers = {
        _strip_arguments(split_unit(column.title)[0]): number
        for number, column in enumerate(columns, 1)
        if column.role in (Role.VALUE, Role.UNFITTED)
    }
    for index, column in enumerate(columns):
        if column.role == Role.UNKNOWN or column.name == "normalisation_uncertainty":
            columns[index] = _parse_error_title(column, value_numbers) or column
    return [replace(column, number=number) for number, column in enumerate(columns, 1)]


def classify_error_label(label: str) -> ErrorKind:
    """Return the kind of error that `label` names. A label with unknown words names one source.

    Raises:
        ValueError: `label` is not at one standard deviation, or may name either a total or one source.
    """
    text = _ONE_SIGMA.sub("", strip_markup(label))
    if _OTHER_CONFIDENCE_LEVEL.search(text):
        raise ValueError("is not one standard deviation; give it at 68% CL")
    tokens = _tokenise_label(text)
    if None in tokens and "total" in tokens:
        raise ValueError("may be a total or one source; name it `total`, `sys total` or `sys`")
    if None in tokens:
        return "stat" if tokens[0] == "stat" and "sys" not in tokens else "sys"
    if "stat" in tokens:
        return "total" if "sys" in tokens else "stat"
    if "norm" in tokens:
        return "norm"
    if "total" in tokens:
        return "sys total" if "sys" in tokens else "total"
    return "err" if set(tokens) <= {"error", *_SIDES} else "sys"


def rename_column(table: Table, column: Column, file_title: str) -> Column:
    """Return a `column` that --columns names with the unit of `file_title`, and with that title if it is skipped."""
    if column.title == "skip":
        column = replace(column, title=file_title or "skip", name="skip")
    return assign_unit(table, column, split_unit(file_title)[1])


def assign_unit(table: Table, column: Column, unit: str) -> Column:
    """Return `column` with `unit`, which must agree with any unit that it already has."""
    if column.unit and parse_unit(unit) not in (None, DIMENSIONLESS, parse_unit(column.unit)):
        raise table.create_error(f"the column '{column.title}' has a second, conflicting unit {unit}")
    return replace(column, unit=column.unit or unit)


def _match_role(name: str) -> Role | None:
    return next((role for role, pattern in _ROLE_PATTERNS.items() if re.fullmatch(pattern, name)), None)


def _tokenise_label(text: str) -> list[str | None]:
    """Return each word's key in _ERROR_WORD_PATTERNS, or None. Known words may be concatenated, as in `staterr`."""
    tokens: list[str | None] = []
    for word in re.findall(r"[^\W_]+|±|^[+-]|[+-]$", strip_markup(text).strip("[]()")):
        matches = list(_ERROR_WORD.finditer(word))
        is_known = "".join(match[0] for match in matches) == word
        tokens += [match.lastgroup for match in matches] if is_known else [None]
    return tokens


def _is_error_label(tokens: list[str | None]) -> bool:
    """Return whether `tokens` are known words that name an error, or `sys` followed by any name of a source."""
    tokens = [token for token in tokens if token not in _SIDES]
    return tokens[:1] == ["sys"] or (None not in tokens and bool(set(tokens) - {"other"}))


def _list_label_candidates(name: str, value_numbers: dict[str, int]) -> list[tuple[str, int | None]]:
    """Return each way to split `name` into an error label and the number of a value column, least specific first."""
    base_name = _strip_arguments(name)
    candidates: list[tuple[str, int | None]] = [(name, None)]
    for value_name, value_number in (dict.fromkeys(("f", "y", "value")) | value_numbers).items():
        if base_name == f"d{value_name}":
            candidates.append(("error", value_number))
            continue
        prefix, separator, suffix = base_name.partition(value_name)
        label = f"{'error' if prefix == 'd' else prefix} {suffix}"
        if separator and None not in _tokenise_label(label):
            candidates.append((label, value_number))
    return candidates


def _parse_error_title(column: Column, value_numbers: dict[str, int]) -> Column | None:
    """Return `column` as an error column, or None. `value_numbers` has the number of each value column by name."""
    name = split_unit(column.title)[0]
    for label, value_number in reversed(_list_label_candidates(name, value_numbers)):
        tokens = _tokenise_label(label)
        if not _is_error_label(tokens) or _RESCALED.search(strip_markup(label)):
            continue
        side = next((side for side in _SIDES if side in (tokens[0], tokens[-1])), "")
        source = canonicalise_text(label)
        if side:
            side_pattern = _ERROR_WORD_PATTERNS[side]
            source = re.sub(rf"^(?:{side_pattern})|(?:{side_pattern})$", "", source)
        try:
            kind = classify_error_label(label)
        except ValueError:  # The column stays unknown, and is rejected as such.
            continue
        return replace(column, role=Role.ERROR, name=source, kind=kind, side=side, value_number=value_number)
    return None
