"""A fit's quantities on grids, as `gpdml eval` prints and saves them."""

import inspect
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from gpdml.config.card import Card
from gpdml.physics.constants import INPUT_SCALE_GEV
from gpdml.physics.flavours import get_lowest_moment
from gpdml.physics.observables import Observable
from gpdml.physics.queries import resolve_flavour, select_form_factor
from gpdml.results.band import Band
from gpdml.results.fit import Fit
from gpdml.results.summary_metrics import create_radius_metric
from gpdml.support import outputs
from gpdml.support.errors import ArgumentError
from gpdml.support.files import format_csv

TITLE_TEMPLATES = {
    "gpd": "{kind}(x, t)",
    "ratio": "{kind}(x, t) over its forward limit",
    "pdf": "{kind}(x, 0)",
    "form_factor": "{symbol}",
    "moment": "{letter}_{n}0",
    "radius": "{radius} in fm",
    "radius_squared": "the square of {radius} in fm^2",
    "density": "rho(x, b) of {kind} per fm^2",
    "polarised_density": "the density per fm^2 in a proton polarised along b_x",
    "mean_square_b": "<b^2>(x) of {kind} in fm^2",
    "spin": "J",
}
DEFAULT_SPIN_FLAVOURS = ("u_v", "d_v", "u_v+d_v")
FORM_FACTOR_QUANTITIES = ("form_factor", "radius", "radius_squared")

type LabelledBand = tuple[Band, str]


@dataclass(frozen=True)
class PlotGrid:
    """The values at which the paper plots H and the densities.

    Attributes:
        x: The momentum fractions.
        minus_t: The values of |t| in GeV^2.
        is_logarithmic: Whether the axis of x is logarithmic.
    """

    x: tuple[float, ...]
    minus_t: tuple[float, ...]
    is_logarithmic: bool


def get_plot_grid(flavour: str) -> PlotGrid:
    """Return the paper's quark grid if `flavour` has a finite first moment, and otherwise its gluon grid."""
    if get_lowest_moment(flavour) == 1:
        return PlotGrid((0.2, 0.3, 0.5, 0.8), (0.1, 0.5, 1.0, 2.0, 5.0), is_logarithmic=False)
    return PlotGrid((0.001, 0.01, 0.1, 0.5), (0.1, 0.5, 1.0), is_logarithmic=True)


def evaluate_quantity(fit: Fit, quantity: str, arguments: Mapping[str, Any]) -> LabelledBand:
    """Return the band of one of the methods of `fit`, with its label.

    Args:
        fit: The fit.
        quantity: The name of the method, which is a key of `TITLE_TEMPLATES`.
        arguments: Keyword arguments of the method. An omitted x or t has the values of the paper's plots.

    Raises:
        ArgumentError: If the method does not accept one of `arguments`.
    """
    method = getattr(fit, quantity)
    parameters = inspect.signature(method).parameters
    unexpected_names = [name for name in arguments if name not in parameters]
    if unexpected_names:
        raise ArgumentError(f"{quantity} does not depend on {' or '.join(unexpected_names)}")
    if quantity == "spin":
        return _evaluate_spin(fit, arguments)

    card = fit.inputs.card
    requested_flavour = arguments.get("flavour")
    flavour = requested_flavour if quantity in FORM_FACTOR_QUANTITIES else resolve_flavour(card, requested_flavour)
    title_flavour = flavour if len(card.components) > 1 else requested_flavour
    form_factor = select_form_factor(card, flavour, arguments.get("kind"), INPUT_SCALE_GEV)
    defaults = _get_default_arguments(form_factor, title_flavour)
    arguments = {name: defaults[name] for name in parameters if name in defaults} | dict(arguments)
    band = method(**arguments)

    title = _format_title(card, quantity, form_factor, title_flavour, arguments)
    if quantity == "radius" and (band.members < 0).any():
        title += ", with a minus sign where its square is negative"
    return band, f"{title}: {fit.label}"


def _evaluate_spin(fit: Fit, arguments: Mapping[str, Any]) -> LabelledBand:
    """Return J with the flavours as its axis."""
    requested_flavour = arguments.get("flavour")
    flavours = (requested_flavour,) if requested_flavour else DEFAULT_SPIN_FLAVOURS
    members = np.column_stack([fit.spin(**{**arguments, "flavour": flavour}).members for flavour in flavours])
    band = fit.band_class(members, np.zeros(len(flavours), bool), {"flavour": np.array(flavours)})
    title = f"J{_format_scale(arguments)}"
    if requested_flavour == "valence":
        title += " (valence is the mean of one valence quark)"
    return band, f"{title}: {fit.label}"


def _get_default_arguments(form_factor: Observable, flavour: str | None) -> dict[str, Any]:
    grid = get_plot_grid(form_factor.flavour)
    return {
        "n": 2 if flavour == "total" else get_lowest_moment(form_factor.flavour) + 1,
        "x": grid.x,
        "minus_t": grid.minus_t,
        "b_fm": np.linspace(0.1, 1, 10),
        "b_x": [0.0],
        "b_y": np.linspace(-1, 1, 5),
    }


def _format_title(
    card: Card, quantity: str, form_factor: Observable, flavour: str | None, arguments: Mapping[str, Any]
) -> str:
    title = TITLE_TEMPLATES[quantity].format(
        n=arguments.get("n"),
        radius=create_radius_metric(card, form_factor).title,
        kind=form_factor.kind,
        symbol=form_factor.symbol,
        letter="B" if form_factor.kind == "E" else "A",
    )
    if flavour and "radius" not in quantity:
        title += f" of {flavour}"
    return title + _format_scale(arguments)


def _format_scale(arguments: Mapping[str, Any]) -> str:
    return f" at {arguments['mu']:g} GeV" if "mu" in arguments else ""


def format_band_csv(band: Band, label: str, caveats: Sequence[str]) -> str:
    """Return `band` as CSV. Every row has the `label` of the inputs, and the first row has the `caveats`."""
    row_count = band.central.size
    metadata = {"inputs": [label] * row_count, "caveats": [" ".join(caveats)] + [""] * (row_count - 1)}
    return format_csv({name: column.tolist() for name, column in band.tabulate().items()} | metadata)


def write_band(path: Path, band: Band, label: str, caveats: Sequence[str]) -> None:
    """Write `band` as CSV, or as NPZ with every member. Both have the `label` of the inputs, and the `caveats`.

    Raises:
        ArgumentError: If the suffix of `path` is neither .csv nor .npz.
    """
    suffix = path.suffix.lower()
    if suffix == ".csv":
        outputs.write_file(path, format_band_csv(band, label, caveats))
    elif suffix == ".npz":
        outputs.write_arrays(
            path, {"members": band.members, "inputs": label, "caveats": caveats, **band.axes, **band.columns}
        )
    else:
        raise ArgumentError(f"{path}: the output's name must end in .csv or .npz")
