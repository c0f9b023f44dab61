"""Figures of the GPDs and of the transverse densities."""

from collections.abc import Callable, Iterator, Mapping

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from gpdml.report.drawing import EXTRAPOLATED, Legend, create_fit_rows, draw_curves, draw_density_map
from gpdml.report.fit_groups import Fits, get_first_fit
from gpdml.report.labels import (
    PDF_RATIO_LABEL,
    describe_flavour,
    format_pdf_label,
    format_symbol,
    format_title,
    mark_stand_in,
)
from gpdml.report.plots import Plot
from gpdml.results.fit import Fit
from gpdml.results.tabulation import get_plot_grid

VALENCE_QUARKS = ("u_v", "d_v")  # the flavours whose E is fitted
B_FM = np.linspace(0.01, 1.5, 100)
RADIAL_DENSITY_LABEL = "2πb ρ(x, b) / H(x, 0) (1/fm)"
PLANAR_DENSITY_LABEL = "momentum density (1/fm²)"
MAX_RATIO_X = 0.9  # At larger x, a member's PDF can be zero, and a ratio to it is then undefined.


def _create_x_grid(flavour: str, max_x: float = 1.0) -> np.ndarray:
    if get_plot_grid(flavour).is_logarithmic:
        return np.geomspace(1e-3, max_x, 60)
    return np.linspace(0.04, max_x**0.5, 60) ** 2


def _get_momentum_weight(flavour: str, x: np.ndarray | float) -> np.ndarray | float:
    """Return the factor that converts a GPD to a momentum density. The gluon's GPD already is one."""
    return 1.0 if flavour == "gluon" else x


def _format_momentum_symbol(flavour: str, kind: str = "H") -> str:
    return "H_g(x, t)" if flavour == "gluon" else f"x {kind}(x, t)"


def draw_from_zero(rows: pd.DataFrame, axes: Axes) -> Legend:
    """Draw curves against whichever of b, |t| and x varies. The y axis starts at zero unless a value is negative."""
    first_curve = rows[rows["label"] == rows["label"].iat[0]]
    x_column = next(name for name in ("b_fm", "minus_t", "x") if name in rows and first_curve[name].nunique() > 1)
    is_logarithmic = x_column == "x" and get_plot_grid(rows["flavour"].iat[0]).is_logarithmic
    handles = draw_curves(rows, axes, x_column, is_logarithmic=is_logarithmic)
    if rows["value"].min() >= 0:
        axes.set_ylim(bottom=0)
    return handles


def _iter_rows_against_x(
    fits: Fits, flavour: str, method: Callable, quantity: str, **kinematics: float
) -> Iterator[pd.DataFrame]:
    """Yield each fit's curve of `method`, a method of `Fit`. The PDF and H are converted to momentum densities."""
    x = _create_x_grid(flavour, 1 if method is Fit.pdf else MAX_RATIO_X)
    weight = _get_momentum_weight(flavour, x) if method in (Fit.pdf, Fit.gpd) else 1.0
    details = [f"|t| = {minus_t:g} GeV²" for minus_t in kinematics.values()]
    columns = {"title": format_title(flavour, *details), "flavour": flavour, "x": x}
    for label, fit in fits.items():
        band = method(fit, x, **kinematics, flavour=flavour)
        yield create_fit_rows(fit, band, weight, **columns, **kinematics, quantity=quantity, label=label)


def plot_pdfs(fits: Fits) -> Plot:
    """Return x f(x) of each component, for each PDF set that `fits` use."""
    fits_by_pdf = {format_pdf_label(fit) + (", rescaled" if fit.is_rescaled else ""): fit for fit in fits.values()}
    flavours = get_first_fit(fits).inputs.card.components
    panels = [_iter_rows_against_x(fits_by_pdf, flavour, Fit.pdf, "x f(x)") for flavour in flavours]
    return Plot.from_panels(panels, draw_from_zero, columns=3)


def plot_gpd(label: str, fit: Fit, kind: str = "H") -> Plot:
    """Return the GPD `kind` ("H" or "E") of each component, against x and against |t|."""
    flavours = VALENCE_QUARKS if kind == "E" else fit.inputs.card.components
    panels = []
    for flavour in flavours:
        title = f"{format_title(flavour)}\n{label}"
        panels.append(list(_iter_gpd_rows_at_fixed_t(fit, flavour, kind, title)))
        panels.append(list(_iter_gpd_rows_at_fixed_x(fit, flavour, kind, title)))
    return Plot.from_panels(panels, draw_from_zero)


def _iter_gpd_rows_at_fixed_t(fit: Fit, flavour: str, kind: str, title: str) -> Iterator[pd.DataFrame]:
    x = _create_x_grid(flavour)
    weight = _get_momentum_weight(flavour, x)
    columns = {"title": title, "flavour": flavour, "quantity": _format_momentum_symbol(flavour, kind)}
    for minus_t in get_plot_grid(flavour).minus_t:
        band = fit.gpd(x, minus_t, flavour=flavour, kind=kind)
        yield create_fit_rows(fit, band, weight, **columns, label=f"|t| = {minus_t:g} GeV²", x=x, minus_t=minus_t)


def _iter_gpd_rows_at_fixed_x(fit: Fit, flavour: str, kind: str, title: str) -> Iterator[pd.DataFrame]:
    grid = get_plot_grid(flavour)
    minus_t = np.linspace(0, grid.minus_t[-1] ** 0.5, 40) ** 2
    # Without the weight x, the sea's curve at the smallest x would be far larger than its other curves.
    is_weighted = grid.is_logarithmic
    quantity = _format_momentum_symbol(flavour, kind) if is_weighted else f"{kind}(x, t)"
    columns = {"title": title, "flavour": flavour, "quantity": quantity}
    for x in grid.x:
        weight = _get_momentum_weight(flavour, x) if is_weighted else 1.0
        band = fit.gpd(x, minus_t, flavour=flavour, kind=kind)
        yield create_fit_rows(fit, band, weight, **columns, label=f"x = {x:g}", x=x, minus_t=minus_t)


def plot_comparison(fits: Fits) -> Plot:
    """Return the bands of several fits on H, and on H / PDF, in which the PDF's error cancels."""
    panels = []
    for flavour in get_first_fit(fits).inputs.card.components:
        panels.append(_iter_rows_against_x(fits, flavour, Fit.gpd, _format_momentum_symbol(flavour), minus_t=1.0))
        panels.append(_iter_rows_against_x(fits, flavour, Fit.ratio, PDF_RATIO_LABEL, minus_t=1.0))
    return Plot.from_panels(panels, draw_from_zero)


def plot_any_fits(fits: Fits) -> Plot:
    """Return each main form factor and each component's H / PDF, with the bands of those `fits` that have it."""
    minus_t = np.linspace(0, 2, 40) ** 2
    form_factor_panels: dict[str, list[pd.DataFrame]] = {}
    ratio_panels: dict[str, list[pd.DataFrame]] = {}
    for index, (label, fit) in enumerate(fits.items()):
        colour = f"C{index}"
        symbol = format_symbol(fit.inputs.form_factor)
        band = fit.predict_curve(fit.inputs.form_factor, minus_t)
        rows = create_fit_rows(fit, band, title="form factor", quantity=symbol, label=label, minus_t=minus_t)
        form_factor_panels.setdefault(symbol, []).append(rows.assign(colour=colour))
        for flavour in fit.inputs.card.components:
            [rows] = _iter_rows_against_x({label: fit}, flavour, Fit.ratio, PDF_RATIO_LABEL, minus_t=1.0)
            ratio_panels.setdefault(flavour, []).append(rows.assign(colour=colour))
    return Plot.from_panels([*form_factor_panels.values(), *ratio_panels.values()], draw_from_zero)


def plot_mean_square_b(fits: Fits) -> Plot:
    """Return the mean squared impact parameter of each component, against x."""
    flavours = get_first_fit(fits).inputs.card.components
    panels = [_iter_rows_against_x(fits, flavour, Fit.mean_square_b, "⟨b²⟩ (fm²)") for flavour in flavours]
    return Plot.from_panels(panels, draw_from_zero, columns=3)


def _create_radial_rows(fit: Fit, flavour: str, x: float, title: str, label: str) -> pd.DataFrame:
    band = fit.density_ratio(x, B_FM, flavour=flavour)
    columns = {"title": title, "label": label, "flavour": flavour, "quantity": RADIAL_DENSITY_LABEL}
    return create_fit_rows(fit, band, 2 * np.pi * B_FM, **columns, x=x, b_fm=B_FM)


def plot_radial_densities(label: str, fit: Fit) -> Plot:
    """Return the normalised distribution of each component in the impact parameter b, at several x."""
    panels = []
    for flavour in fit.inputs.card.components:
        title = f"{format_title(flavour)}\n{label}"
        panels.append([_create_radial_rows(fit, flavour, x, title, f"x = {x:g}") for x in get_plot_grid(flavour).x])
    return Plot.from_panels(panels, draw_from_zero, columns=3)


def plot_density_comparison(fits_by_flavour: Mapping[str, Fit]) -> Plot:
    """Return the radial densities of several flavours, each from its own fit."""
    panels = []
    for x in (0.1, 0.5):
        panel = []
        for flavour, fit in fits_by_flavour.items():
            label = mark_stand_in(f"{describe_flavour(flavour)}, {format_pdf_label(fit)}", fit)
            panel.append(_create_radial_rows(fit, flavour, x, f"x = {x:g}, μ = 2 GeV", label))
        panels.append(panel)
    return Plot.from_panels(panels, draw_from_zero)


def plot_planar_densities(label: str, fit: Fit) -> Plot:
    """Return the momentum density of each component in the transverse plane, at several x."""
    b_fm = np.linspace(0.01, 1.15, 115)
    panels = []
    for flavour in fit.inputs.card.components:
        for x in get_plot_grid(flavour).x:
            band = fit.density(x, b_fm, flavour=flavour)
            title = format_title(flavour, f"x = {x:g}")
            columns = {"title": f"{title}\n{label}", "flavour": flavour, "quantity": PLANAR_DENSITY_LABEL}
            panels.append([create_fit_rows(fit, band, _get_momentum_weight(flavour, x), **columns, x=x, b_fm=b_fm)])
    return Plot.from_panels(panels, _draw_symmetric_density, columns=2 if len(panels) == 4 else 4)


def _draw_symmetric_density(rows: pd.DataFrame, axes: Axes) -> Legend:
    """Draw a radial profile rotated about the origin. It is constant where the data do not resolve it."""
    resolved_rows = rows.tail(1) if rows[EXTRAPOLATED].all() else rows[~rows[EXTRAPOLATED]]
    coordinates = np.linspace(-1, 1, 201) * rows["b_fm"].max() / 2**0.5
    radii = np.hypot(*np.meshgrid(coordinates, coordinates))
    density = np.interp(radii, resolved_rows["b_fm"], resolved_rows["value"])
    return draw_density_map(density, coordinates[-1], resolved_rows["b_fm"].min(), PLANAR_DENSITY_LABEL, axes)


def plot_polarised_densities(label: str, fit: Fit, x: float = 0.3) -> Plot:
    """Return the momentum density of each valence quark at `x`, in a transversely polarised proton."""
    coordinates = np.linspace(-0.6, 0.6, 100)
    b_x, b_y = np.meshgrid(coordinates, coordinates, indexing="ij")
    panels = []
    for quark in VALENCE_QUARKS:
        title = format_title(quark, f"x = {x:g}")
        columns = {"title": f"{title}\n{label}", "flavour": quark, "quantity": PLANAR_DENSITY_LABEL, "x": x}
        band = fit.polarised_density(x, coordinates, coordinates, flavour=quark)
        panels.append([create_fit_rows(fit, band, x, **columns, b_x_fm=b_x.ravel(), b_y_fm=b_y.ravel())])
    return Plot.from_panels(panels, _draw_polarised_density)


def _draw_polarised_density(rows: pd.DataFrame, axes: Axes) -> Legend:
    density = rows.pivot(index="b_y_fm", columns="b_x_fm", values="value").to_numpy()
    radii = np.hypot(rows["b_x_fm"], rows["b_y_fm"])
    resolution_fm = radii[rows[EXTRAPOLATED]].to_numpy().max(initial=0)
    return draw_density_map(density, rows["b_x_fm"].max(), resolution_fm, PLANAR_DENSITY_LABEL, axes)
