"""The names of flavours, each of which is a weighted sum of the columns of a PDF table."""

import re
from collections import defaultdict
from collections.abc import Collection

from gpdml.config.card import GLUON, QUARKS, SEA, Card, get_valence_column
from gpdml.support.errors import ArgumentError

CHARGE = "charge"  # each valence quark times its fraction of the charge; the first moment is F, with F(0) = 1
FLAVOUR_NAMES = ("valence", "sea", "quarks", "gluon", "total")
FLAVOUR_HELP = (
    f"{', '.join(FLAVOUR_NAMES)}, a valence part such as u_v, a quark such as u or sbar, or a sum such as u+d"
)
_QUARK_PATTERN = f"[{''.join(QUARKS)}](?:bar)?(?:_v)?"
_SUM_PATTERN = re.compile(f"{_QUARK_PATTERN}(?:[+-]{_QUARK_PATTERN})*")


def is_flavour(name: str) -> bool:
    """Return whether `name` is `CHARGE`, one of `FLAVOUR_NAMES`, or a sum of quarks such as u-d."""
    return name in (*FLAVOUR_NAMES, CHARGE) or bool(_SUM_PATTERN.fullmatch(name))


def get_lowest_moment(flavour: str) -> int:
    """Return the n of the form factor of `flavour`. The numbers of gluons and of sea quarks are infinite."""
    return 2 if flavour in ("sea", "quarks", "gluon", "total") else 1


def get_parton_weights(card: Card, flavour: str, n: int | None) -> dict[str, float]:
    """Return the weight of each column of the PDF table in `flavour`.

    Args:
        card: The run card, which defines the hadron's valence quarks.
        flavour: A name that `is_flavour` accepts.
        n: The order of a Mellin moment, or None for the GPD at x.

    Raises:
        ArgumentError: If `flavour` is unknown, or the result is undefined, zero or infinite.
    """
    if not is_flavour(flavour):
        raise ArgumentError(f"unknown flavour '{flavour}'; known: {FLAVOUR_HELP}")
    if flavour == "total" and n != 2:
        raise ArgumentError("the flavour 'total' has only the moment n = 2, which is A = A_q + A_g, and a radius")
    valence_numbers = card.valence_numbers
    quark_weights = dict.fromkeys([*valence_numbers, *SEA], 1.0)
    weights_by_name = {
        CHARGE: {get_valence_column(quark): charge / card.charge for quark, charge in card.charges.items()},
        "valence": dict.fromkeys(valence_numbers, 1 / sum(valence_numbers.values())),
        "sea": dict.fromkeys(SEA, 1.0),
        "quarks": quark_weights,
        "gluon": {GLUON: 1.0},
        "total": quark_weights | {GLUON: 1.0},
    }
    if flavour in weights_by_name:
        return weights_by_name[flavour]
    return _compute_sum_weights(card, flavour, n)


def check_columns_fitted(card: Card, columns: Collection[str], quantity_name: str) -> None:
    """Raise an `ArgumentError` about `quantity_name` if `card` does not fit all of the `columns` that it needs."""
    missing_columns = set(columns) - set(card.columns)
    if not missing_columns:
        return
    columns_by_group = {"valence quarks": card.valence_numbers, "sea": SEA, "gluon": [GLUON]}
    missing_groups = [group for group in columns_by_group if missing_columns.intersection(columns_by_group[group])]
    advice = "the pion card has all that it needs" if card.hadron == "pion" else "add that to its components"
    raise ArgumentError(
        f"{quantity_name} needs the {' and the '.join(missing_groups)}, which the {card.name} card lacks "
        f"(it has {', '.join(card.components)}); {advice}"
    )


def _compute_sum_weights(card: Card, flavour: str, n: int | None) -> dict[str, float]:
    """Return the weight of each column in a sum such as u-d.

    A quark's H at negative x is minus its antiquark's, so its moments include both, as on the lattice. A sum that names
    such an antiquark itself, as u-ubar does, is integrated over positive x alone.
    """
    terms = re.findall(f"([+-]?)({_QUARK_PATTERN})", flavour)
    names = {name for _, name in terms}
    antiquarks = [name for name in names if name.endswith("bar")]
    has_explicit_antiquark = any(name not in card.valence or name[0] in names for name in antiquarks)
    weights: dict[str, float] = defaultdict(float)
    for sign, name in terms:
        factors = {name: 1}
        if n and not has_explicit_antiquark and not name.endswith("_v"):
            conjugate = name[0] if name.endswith("bar") else f"{name}bar"
            factors[conjugate] = (-1) ** n
        for parton, factor in factors.items():
            for column, weight in _get_positive_x_weights(card, parton).items():
                weights[column] += factor * (-weight if sign == "-" else weight)
    if not any(weights.values()):
        quantity_name = f"the moment n = {n} of '{flavour}'" if n else f"'{flavour}'"
        raise ArgumentError(f"in the {card.hadron}, {quantity_name} is zero")
    if n == 1 and sum(weights.get(column, 0) for column in SEA) != 0:
        raise ArgumentError(f"the moment n = 1 of '{flavour}' is infinite, as the number of sea quarks is; use n = 2")
    return {column: weight for column, weight in weights.items() if weight}


def _get_positive_x_weights(card: Card, parton: str) -> dict[str, float]:
    """Return the weight of each column in one quark, antiquark or valence part, at x > 0."""
    valence_column = get_valence_column(parton)
    if parton.endswith("_v"):
        return {valence_column: 1.0} if valence_column in card.valence_numbers else {}
    weights = {valence_column: 1.0} if parton in card.valence else {}
    weights[f"{parton[0]}_sea"] = 0.5
    return weights
