"""Figures of the fitted form factors and angular momenta."""

from collections.abc import Iterator, Mapping

import numpy as np
import pandas as pd

from gpdml.physics.flavours import CHARGE
from gpdml.physics.observables import Observable, create_form_factor, create_observable, list_form_factors
from gpdml.report import published
from gpdml.report.data_plots import draw_against_t
from gpdml.report.drawing import create_band_rows, create_fit_rows, draw_dot_plot
from gpdml.report.fit_groups import Fits, get_first_fit
from gpdml.report.gpd_plots import VALENCE_QUARKS, draw_from_zero
from gpdml.report.labels import format_symbol, format_title, mark_stand_in
from gpdml.report.plots import Plot
from gpdml.results.band import Envelope
from gpdml.results.fit import Fit

SACHS_KINDS = ("G_E^p/G_D", "G_M^p/(mu_p G_D)", "G_E^n", "G_M^n/(mu_n G_D)")


def _create_panel(fits: Fits, observable: Observable, minus_t: np.ndarray, **columns: str) -> list[pd.DataFrame]:
    """Return the rows of each fit's curve of `observable`."""
    return [
        create_fit_rows(fit, fit.predict_curve(observable, minus_t), **columns, label=label, minus_t=minus_t)
        for label, fit in fits.items()
    ]


def plot_gravitational_form_factors(fits: Fits) -> Plot:
    """Return A_q, A_g and their sum. The panel of the sum includes any published monopoles."""
    fit = get_first_fit(fits)
    minus_t = np.linspace(0, 2, 30)
    gluon_symbol = "factor × A_g(t)" if fit.is_rescaled else "A_g(t)"
    symbols = {"gluon": gluon_symbol, "total": f"A_q(t) + {gluon_symbol}"}
    panels = []
    for observable in list_form_factors(fit.inputs.card):
        if not observable.depends_on_scale:
            continue
        quantity = symbols.get(observable.flavour, format_symbol(observable))
        columns = {"title": format_title(observable.flavour), "quantity": quantity}
        panel = _create_panel(fits, observable, minus_t, **columns)
        if observable.flavour == "total":
            panel += _iter_monopole_rows(fit.inputs.card.hadron, minus_t, **columns)
        panels.append(panel)
    return Plot.from_panels(panels, draw_from_zero, columns=3)


def _iter_monopole_rows(hadron: str, minus_t: np.ndarray, **columns: str) -> Iterator[pd.DataFrame]:
    for source, mass in published.list_estimates(hadron, "monopole_mass_gev"):
        curves = np.array([1 / (1 + minus_t / (mass.value + sign * mass.plus) ** 2) for sign in (0, -1, 1)])
        band = Envelope(curves, np.zeros(len(minus_t), bool))
        label = f"published monopole, {mass} GeV"
        yield create_band_rows(band, **columns, label=label, minus_t=minus_t, inputs=source)


def plot_hadron_comparison(fits_by_hadron: Mapping[str, Fit]) -> Plot:
    """Return the charge form factor of each hadron, and the form factor of each separately fitted valence quark."""
    grids = (np.linspace(0, 0.15, 30), np.linspace(0, 2**0.5, 30) ** 2)
    panels: list[list[pd.DataFrame]] = [[], []]
    for hadron, fit in fits_by_hadron.items():
        quarks = [name for name in fit.inputs.card.components if name.endswith("_v")]
        for flavour in (CHARGE, *quarks):
            label = mark_stand_in(hadron if flavour == CHARGE else f"{flavour} in the {hadron}", fit)
            observable = create_form_factor(flavour).to_relative()
            for panel, minus_t in zip(panels, grids, strict=True):
                panel += _create_panel({label: fit}, observable, minus_t, quantity="F(t) / F(0)")
    return Plot.from_panels(panels, draw_against_t)


def plot_sachs_form_factors(fits: Fits) -> Plot:
    """Return the electric and magnetic form factors of the proton and the neutron."""
    minus_t = np.geomspace(0.01, 10, 50)
    observables = [create_observable(kind=kind) for kind in SACHS_KINDS]
    panels = [
        _create_panel(fits, observable, minus_t, quantity=format_symbol(observable)) for observable in observables
    ]
    return Plot.from_panels(panels, draw_against_t)


def plot_flavour_separation(label: str, fit: Fit) -> Plot:
    """Return the contributions of the u and d quarks to the proton's Dirac and Pauli form factors."""
    minus_t = np.linspace(0, 2, 40) ** 2
    panels = []
    for kind, symbol in (("H", "F_1"), ("E", "F_2")):
        columns = {"title": label, "quantity": f"t² {symbol}(t) / {symbol}(0) (GeV⁴)", "minus_t": minus_t}
        panel = []
        for quark in VALENCE_QUARKS:
            band = fit.predict_curve(create_observable(quark, kind=kind, relative=True), minus_t)
            panel.append(create_fit_rows(fit, band, minus_t**2, **columns, label=quark[0]))
        panels.append(panel)
    return Plot.from_panels(panels, draw_against_t)


def plot_spin(fits: Fits) -> Plot:
    """Return the angular momentum J of each quark from the fits, from the prior, and from publications."""
    first_fit = get_first_fit(fits)
    panels = []
    for quark in VALENCE_QUARKS:
        records = [(label, fit.label, *fit.spin(flavour=quark).levels.ravel()) for label, fit in fits.items()]
        prior = first_fit.summary[f"spin_{quark}_prior"]
        error = first_fit.summary[f"spin_{quark}_prior_error"]
        records.append(("the PDF and the prior alone", first_fit.label, prior - error, prior, prior + error))
        for source, estimate in published.list_estimates(first_fit.inputs.card.hadron, f"spin_{quark}"):
            levels = (estimate.value - estimate.errors[1], estimate.value, estimate.value + estimate.plus)
            records.append((source.partition(",")[0], source, *levels))
        rows = pd.DataFrame(records, columns=["row", "inputs", "lower", "value", "upper"])
        subtitle = f"{first_fit.get_prior_share_of_spin(quark):.0%} of the prior's variance is left"
        panels.append([rows.assign(title=f"{format_title(quark)}\n{subtitle}", quantity="J", label="")])
    return Plot.from_panels(panels, draw_dot_plot)
