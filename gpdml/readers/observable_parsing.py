"""Identifying what the points of a table measure: the hadron, the observable, its flavour and its scale."""

import re
from collections.abc import Sequence
from functools import cache
from itertools import repeat

import numpy as np

from gpdml.physics import flavours
from gpdml.physics.constants import INPUT_SCALE_GEV
from gpdml.physics.flavours import CHARGE
from gpdml.physics.nucleon import MEASUREMENTS
from gpdml.physics.observables import Observable, create_observable
from gpdml.readers.layout import PER_ROW_KEYS
from gpdml.readers.table import Column, Role, Table
from gpdml.readers.titles import HADRONS, parse_observable_symbol, parse_variable_title
from gpdml.readers.units import canonicalise_text, parse_scale_gev, strip_markup

_KNOWN_SYMBOLS = ", ".join(
    ["F, F2, Q2F, A_g, A_q, A_10 to A_90, H, B_10 to B_90, E, a ratio such as H/H(0)", *MEASUREMENTS]
)
_IMPLIED_FLAVOURS = {"A_g": "gluon", "H_g": "gluon", "A_q": "quarks"}
_FLAVOUR_ALIASES = {"onevalencequark": "valence", "q_v": "valence", "g": "gluon", "allquarks": "quarks"}


def identify_hadron(tables: Sequence[Table]) -> str:
    """Return the hadron that the key `hadron`, the reaction and the titles of `tables` name.

    The default is the proton for a nucleon form factor, and otherwise the pion.

    Raises:
        DataError: They name different hadrons, or the reaction is timelike or ambiguous.
    """
    hadrons: set[str] = set()
    for table in tables:
        hadrons |= _find_hadrons(table)
    if len(hadrons) > 1:
        raise tables[0].create_error(
            f"names the {' and the '.join(sorted(hadrons))}; a data set is of one hadron, so give each its own file, "
            "or `skip` the other's values with --columns"
        )
    if hadrons:
        return hadrons.pop()
    has_nucleon_form_factor = any(column.name in MEASUREMENTS for table in tables for column in table.columns)
    return "proton" if has_nucleon_form_factor else "pion"


def _find_hadrons(table: Table) -> set[str]:
    setting = re.sub(r" \([a-z ]+\)$", "", strip_markup(table.settings.get("hadron", "")))  # as in `pion (lattice)`
    without_charge = re.sub(r"charged|positive|negative|plus|minus|[ ()^_+±-]", "", setting)
    explicit_hadrons = {HADRONS.get(without_charge, setting), *(column.hadron for column in table.columns)} - {""}
    reaction = get_reaction(table)
    process = strip_markup(f"{table.notes.get('process')} {reaction}")
    if re.search(r"time-?like|e\+ ?e-.*(?:pi|k)|annihilation", process):
        raise table.create_error("these are timelike data; only spacelike data can be fitted")
    reaction_hadrons = {HADRONS[word] for word in re.findall("[a-z]+", strip_markup(reaction)) if word in HADRONS}
    if len(reaction_hadrons) == 1:
        return explicit_hadrons | reaction_hadrons
    if reaction and not explicit_hadrons and not table.is_stored:
        raise table.create_error(f"the reaction {reaction} does not identify the hadron; give --hadron")
    return explicit_hadrons


def get_reaction(table: Table) -> str:
    """Return the reaction in the notes of `table`, or an empty string."""
    return next((table.notes[key] for key in ("re", "reaction", "keyword_reactions") if key in table.notes), "")


def parse_row_observables(
    table: Table, column: Column, is_omitted: list[bool], hadron: str, observable_option: str | None
) -> np.ndarray:
    """Parse the observable of each row of a value column.

    Args:
        table: The table that has the column.
        column: The value column.
        is_omitted: Whether each row omits this value.
        hadron: The hadron of the data set.
        observable_option: The value of --observable, which overrides the file.

    Returns:
        An object array (2, rows) of symbols and observables. They are "" and None for a row that is not fitted.
    """
    setting_columns = table.select_columns(Role.SETTING)
    cells_by_key = {setting.name: setting.cells for setting in setting_columns if setting.name in PER_ROW_KEYS}
    duplicate_keys = cells_by_key.keys() & table.settings.keys()
    if duplicate_keys:
        raise table.create_error(f"gives the {min(duplicate_keys)} both in a column and for the whole table; keep one")
    row_settings = [
        cells_by_key[key] if key in cells_by_key else repeat(table.settings.get(key)) for key in PER_ROW_KEYS
    ]
    # A flavour for the whole table applies to the columns that need one, if any do, and not to A_g beside them.
    is_flavour_ignored = (
        "flavour" not in cells_by_key
        and any(map(_is_flavour_required, table.select_columns(Role.VALUE)))
        and not _is_flavour_required(column)
    )
    has_quark_title = canonicalise_text(column.title).startswith(("hq", "hv"))

    @cache
    def parse_row(name: str | None, flavour: str | None, is_empty: bool) -> tuple[str, Observable | None]:
        if column.role == Role.UNFITTED or is_empty or parse_variable_title(name or "").role == Role.UNFITTED:
            return "", None
        symbol = _resolve_symbol(table, column, name, observable_option, hadron)
        observable = parse_observable(table, symbol, None if is_flavour_ignored else flavour, hadron)
        if observable.flavour == "gluon" and has_quark_title and not observable_option:
            raise table.create_error("this is a quark's H, but the table's flavour is the gluon", column)
        return symbol, observable

    return np.array(list(map(parse_row, *row_settings, is_omitted, strict=False)), object).T  # `repeat` is infinite.


def _resolve_symbol(
    table: Table, column: Column, observable_setting: str | None, observable_option: str | None, hadron: str
) -> str:
    """Return the symbol of `observable_option`, or else of `observable_setting` and the title, which must agree."""
    text = observable_option or observable_setting
    symbol = parse_observable_symbol(text) if text else column.name
    if symbol is None:
        raise table.create_error(f"unknown observable '{text}'; known: {_KNOWN_SYMBOLS}")
    if not symbol:
        raise table.create_error(
            f"the title '{column.title}' does not specify whether the values are F, |F|^2 or another observable; give "
            "--observable to `gpdml data import`, or add a line such as '# observable: F'"
        )
    is_explicit_square = table.is_stored or re.search(r"\||abs|sq", strip_markup(text or column.title))
    if symbol == "F2" and hadron not in HADRONS and not is_explicit_square:
        raise table.create_error(
            f"if the {hadron} has spin, F_2 is its Pauli form factor and no square; write F_2^p, F_2^n or |F|^2"
        )
    if column.name == "Q2F" and symbol == "F":
        return "Q2F"
    if not observable_option and column.name not in ("", symbol):
        raise table.create_error(
            f"the observable '{observable_setting}' conflicts with the title '{column.title}'; choose with --observable"
        )
    return symbol


def parse_observable(table: Table, symbol: str, flavour_text: str | None, hadron: str) -> Observable:
    """Return the observable of `symbol`, at the scale of `table`.

    Args:
        table: The table, for its setting `scale` and for error messages.
        symbol: A result of `parse_observable_symbol`, such as F, A_20 or H/0.
        flavour_text: The flavour as written, or None if the table gives none.
        hadron: The hadron of the data set.

    Raises:
        DataError: A required flavour or scale is missing, or the flavour is invalid for `symbol`.
    """
    if symbol in MEASUREMENTS:
        if hadron != "proton" or flavour_text not in (None, "", CHARGE):
            raise table.create_error(
                f"{symbol} is a form factor of the whole nucleon. Its table must have no flavour, and states "
                "'# hadron: proton' for the neutron too"
            )
        return create_observable(kind=symbol)
    name = symbol.removesuffix("/0")
    is_relative = symbol.endswith("/0")
    moment_order = _get_moment_order(name)
    flavour = _resolve_flavour(table, name, flavour_text, hadron)
    mu = INPUT_SCALE_GEV
    if moment_order != 1:
        mu = table.parse_setting("scale", parse_scale_gev) or INPUT_SCALE_GEV
    gpd = "E" if name[0] in "BE" else "H"
    return create_observable(flavour, moment_order, mu, is_relative, squared=name == "F2", kind=gpd)


def _get_moment_order(name: str) -> int | None:
    """Return the order of the Mellin moment `name`, such as 3 for A_30 and 1 for F, or None for a GPD."""
    if name[0] in "HE":
        return None
    if name in _IMPLIED_FLAVOURS:
        return 2
    return int(name[2]) if name[0] in "AB" else 1


def _resolve_flavour(table: Table, name: str, flavour_text: str | None, hadron: str) -> str:
    """Return the flavour of the observable `name`, from `flavour_text` or else as `name` implies."""
    moment_order = _get_moment_order(name)
    is_form_factor = "F" in name
    spelling = strip_markup(flavour_text or "").replace(" ", "").removesuffix(",seaincluded")
    default_flavour = _IMPLIED_FLAVOURS.get(name, CHARGE if is_form_factor else "")
    flavour = _FLAVOUR_ALIASES.get(spelling, spelling) or default_flavour
    is_scale_missing = moment_order != 1 and name != "A_g" and "scale" not in table.settings
    if not flavour or is_scale_missing:
        raise table.create_error(
            f"{name} depends on flavour content and scale; state them as '# flavour: valence' and '# scale: 2 GeV', "
            f"or with --flavour and --scale. The flavours are {flavours.FLAVOUR_HELP}"
        )
    if not flavours.is_flavour(flavour):
        raise table.create_error(f"unknown flavour '{flavour_text}'; known: {flavours.FLAVOUR_HELP}")
    is_valence = flavour == "valence" or (is_form_factor and flavour in ("u_v", "d_v"))
    if hadron == "pion" and moment_order == 1 and is_valence:
        flavour = CHARGE  # The pion's two valence distributions are equal, and their charges add to 1.
    if is_form_factor and re.search("[+-]", flavour):
        raise table.create_error(f"F of '{flavour_text}' may or may not be 1 at t = 0; call it A_10 or A_10/A_10(0)")
    is_order_too_low = moment_order is not None and moment_order < flavours.get_lowest_moment(flavour)
    required_flavour = _IMPLIED_FLAVOURS.get(name, CHARGE if name == "F2" else flavour)
    if flavour != required_flavour or is_order_too_low:
        raise table.create_error(f"the flavour '{flavour_text}' has no {name}")
    return flavour


def _is_flavour_required(column: Column) -> bool:
    """Return whether the title of `column` implies no flavour. A_g, F_K and G_E^p each imply one."""
    is_implied = column.name.removesuffix("/0") in (*_IMPLIED_FLAVOURS, *MEASUREMENTS)
    return not is_implied and not (column.hadron and "F" in column.name)
