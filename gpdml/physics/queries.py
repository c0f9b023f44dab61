"""The defaults and range checks of the arguments that models in training and saved fits share."""

import numpy as np

from gpdml.config.card import Card
from gpdml.physics.constants import SCALES_GEV
from gpdml.physics.flavours import CHARGE, get_lowest_moment
from gpdml.physics.functionals import GPDS, GpdValue, LinearFunctional, MellinMoment
from gpdml.physics.knots import X_MIN
from gpdml.physics.observables import Observable, create_form_factor, list_form_factors
from gpdml.support.arrays import Array, is_tensor
from gpdml.support.errors import ArgumentError

MAX_MOMENT = 20
# The range of each argument of a model or a fit, with its unit. It is wider than that of the data.
ARGUMENT_RANGES = {
    "x": (X_MIN, 1, ""),
    "minus_t": (0, 1e12, " GeV^2 (it is |t|, so never negative)"),
    "b": (0, 100, " fm"),
    "b_x": (-70, 70, " fm"),
    "b_y": (-70, 70, " fm"),
    "mu": (*SCALES_GEV, " GeV"),
}


def validate_argument(name: str, values: Array) -> Array:
    """Return an argument of a model or a fit as a one-dimensional array of floats. A tensor stays a tensor.

    Args:
        name: A key of `ARGUMENT_RANGES`.
        values: A number, or a one-dimensional sequence, array or tensor.

    Raises:
        ArgumentError: If `values` is empty, has more dimensions, or leaves the range.
    """
    low, high, unit = ARGUMENT_RANGES[name]
    array = values if is_tensor(values) else np.array(values, dtype=float)
    if array.ndim > 1 or 0 in array.shape:
        raise ArgumentError(f"{name} must be a number or a one-dimensional list, not of shape {tuple(array.shape)}")
    array = array.reshape(-1)
    is_inside = (array >= low) & (array <= high)
    if not is_inside.all():
        value = array[~is_inside][0].item()
        raise ArgumentError(f"{name} = {value:g} is outside the range from {low:g} to {high:g}{unit}")
    return array


def validate_scale(mu: float) -> float:
    """Return the scale `mu` in GeV as a float, if it is one number within the range of the evolution."""
    if np.ndim(mu):
        raise ArgumentError(f"mu must be one number, not of shape {np.shape(mu)}")
    return validate_argument("mu", mu).item()


def resolve_flavour(card: Card, flavour: str | None) -> str:
    """Return `flavour`, or by default the only component of `card`, or else its component `valence`."""
    if flavour:
        return flavour
    if len(card.components) == 1:
        return next(iter(card.components))
    if "valence" in card.components:
        return "valence"
    raise ArgumentError(f"the {card.name} card has the components {', '.join(card.components)}; name a flavour")


def select_gpd(card: Card, flavour: str | None, kind: str, mu: float, *, relative: bool = False) -> GpdValue:
    """Return the GPD `kind` of `flavour` at the scale `mu` in GeV, over its forward limit if `relative`."""
    if kind not in GPDS:
        raise ArgumentError(f"this quantity has the kinds H and E, and not '{kind}'")
    return GpdValue(gpd=kind, flavour=resolve_flavour(card, flavour), mu=validate_scale(mu), relative=relative)


def select_moment(card: Card, n: int, flavour: str | None, kind: str, mu: float) -> MellinMoment:
    """Return the Mellin moment `n` of the GPD that `select_gpd` selects."""
    gpd = select_gpd(card, flavour, kind, mu)
    lowest = get_lowest_moment(gpd.flavour)
    if n not in range(lowest, MAX_MOMENT + 1):
        raise ArgumentError(f"a {gpd.flavour} moment needs a whole n from {lowest} to {MAX_MOMENT}, not {n}")
    return MellinMoment(gpd=kind, flavour=gpd.flavour, mu=gpd.mu, n=int(n))


def select_form_factor(card: Card, flavour: str | None, kind: str | None, mu: float) -> Observable:
    """Return the form factor of `flavour` and `kind`, by default the main one of `card`."""
    main = list_form_factors(card)[0]
    kind = kind or ("H" if flavour else main.kind)
    flavour = flavour or (main.flavour if kind in GPDS else CHARGE)
    return create_form_factor(flavour, validate_scale(mu), kind)


def has_unfitted_sea(card: Card, functional: LinearFunctional) -> bool:
    """Return whether `functional` holds a difference of the seas' H, whose dependence on t `card` does not fit."""
    return functional.gpd == "H" and functional.is_sea_neglected(card)


def check_sea_fitted(card: Card, functional: LinearFunctional) -> None:
    """Raise an `ArgumentError` if `has_unfitted_sea`, because the model would give the valence part alone."""
    if has_unfitted_sea(card, functional):
        raise ArgumentError(
            f"{functional} holds the difference of the quarks' seas, whose dependence on t the {card.name} card does "
            "not fit. A saved fit has it at t = 0 only; at other t, name the valence quarks, as in u_v-d_v"
        )
