"""The values, labels and layout of figures, for fits with and without factors."""

from dataclasses import replace
from pathlib import Path

import matplotlib
import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure

import gpdml
from gpdml.physics.observables import A_G
from gpdml.report import data_plots, gpd_plots
from gpdml.report.contents import create_figure_by_name
from gpdml.report.inputs import ReportInputs
from gpdml.report.style import use_style
from gpdml.support.errors import ArgumentError
from tests.helpers import create_dataset, create_problem, train_fit


def split_curves_and_points(panel):
    """Return the rows of the curves and of the points of `panel`, each by label."""
    groups = dict(list(panel.rows.groupby("label", sort=False)))
    curves = {label: rows for label, rows in groups.items() if rows["extrapolated"].notna().all()}
    return curves, {label: rows for label, rows in groups.items() if label not in curves}


def interpolate_curve(curve, minus_t):
    return np.interp(minus_t, curve["minus_t"], curve["value"])


@pytest.mark.parametrize("name", ["pion-form-factor", "pion-q2f", "pion-overlay-1", "kaon-form-factor"])
def test_all_points_are_visible(pion_fit, kaon_fit, name):
    plot = create_figure_by_name(ReportInputs({"pion-jam21": pion_fit, "kaon-grs": kaon_fit}), name)
    with use_style():
        figure = plot.create_figure()
        figure.draw_without_rendering()
    assert figure.axes[0].get_legend()
    for panel, axes in zip(plot.panels, figure.axes, strict=True):
        positions = axes.transData.transform(panel.rows[["minus_t", "value"]])
        assert all(axes.bbox.padded(1).contains(*position) for position in positions)
        assert not axes.get_legend() or not axes.get_legend().get_window_extent().count_contains(positions)
        assert figure.bbox.count_contains(axes.get_tightbbox().corners()) == 4


def test_y_limits_ignore_long_error_bar(quark_fit):
    plot = data_plots.plot_q2_form_factor({"fit": quark_fit})
    axes = Figure().subplots()
    plot.panels[0].draw(axes, legend=False)
    assert plot.table["upper"].max() > 2.5
    assert axes.get_ylim()[1] < 1


def test_factors_multiply_curves_not_points(gluon_fit):
    [dataset] = gluon_fit.inputs.datasets
    fits = {
        "jam21": gluon_fit,
        "xfitter": train_fit(create_problem("gluon", pdf="xfitter"), 6),
        "rescaled": gluon_fit.rescaled(),
    }
    panel = data_plots.plot_form_factors(fits).panels[0]
    curves, points = split_curves_and_points(panel)
    assert [rows["value"].tolist() for rows in points.values()] == [dataset.value.tolist()]
    assert [float(label.split(" × ")[0]) for label in curves] == pytest.approx([1.47, 2.14, 1.47], rel=0.08)
    for curve in curves.values():
        assert interpolate_curve(curve, dataset.minus_t) == pytest.approx(dataset.value, rel=0.06)
    # Without its factor, the same form factor has the PDF's size and another label.
    unscaled_row = create_figure_by_name(ReportInputs({"gluon-jam21": gluon_fit}), "gluon-gravitational").table.iloc[0]
    assert unscaled_row["quantity"] == "A_g(t)"
    assert unscaled_row["value"] == pytest.approx(0.37, abs=0.03)
    assert set(panel.rows["quantity"]) == {"factor × A_g(t)"}


def test_unfitted_overlay_has_no_factor(gluon_fit):
    dataset = create_dataset([0.0, 0.5], [0.9, 0.7], 0.01, A_G)
    curves, points = split_curves_and_points(data_plots.plot_overlay({"fit": gluon_fit}, dataset).panels[0])
    assert interpolate_curve(curves["fit"], 0) == pytest.approx(0.37, abs=0.03)
    assert list(points) == ["made, not fitted"]


def test_curve_uses_dataset_pion_mass(quark_fit):
    minus_t = np.linspace(0.1, 2, 10)
    light = 1 / (1 + minus_t / 0.55)
    heavy = 1 / (1 + minus_t / 1.0)
    datasets = [create_dataset(minus_t, light, 0.005), create_dataset(minus_t, heavy, 0.005, name="h", pion_mass=0.5)]
    fits = {"fit": train_fit(create_problem(datasets=datasets), 6), "other": quark_fit}
    curves, points = split_curves_and_points(data_plots.plot_form_factors(fits).panels[0])
    assert interpolate_curve(curves["fit"], minus_t) == pytest.approx(light, abs=0.02)
    assert interpolate_curve(curves["fit for h"], minus_t) == pytest.approx(heavy, abs=0.02)
    assert {"h, pion mass 0.5 GeV, only in fit", "Huber 2008, only in other"} < set(points)


def test_planar_density_weights_and_resolution(pion_fit):
    table = gpd_plots.plot_planar_densities("fit", pion_fit).table
    for flavour, weight in (("sea", 0.1), ("gluon", 1)):  # The gluon's PDF is x g(x) already.
        rows = table[(table["flavour"] == flavour) & (table["x"] == 0.1)]
        integral = np.trapezoid(2 * np.pi * rows["b_fm"] * rows["value"], rows["b_fm"])
        assert integral == pytest.approx(weight * pion_fit.pdf(0.1, flavour=flavour).central.item(), rel=0.25)
    valence = table[table["flavour"] == "valence"]
    assert (valence["extrapolated"] == (valence["b_fm"] < 0.1973 / 9.77**0.5)).all()


def test_cross_card_figures(fitted):
    directories = [fitted / "results" / name for name in ("quark-jam21", "gluon-jam21", "kaon-grs")]
    curves, _ = split_curves_and_points(gpdml.report.plot("kaon-beside-pion", *directories).panels[0])
    assert list(curves)[:2] == ["pion", "kaon"]
    curves, _ = split_curves_and_points(gpdml.report.plot("quark-beside-gluon", *directories).panels[0])
    assert [np.trapezoid(rows["value"], rows["b_fm"]) for rows in curves.values()] == pytest.approx([1, 1], abs=0.15)
    with pytest.raises(ArgumentError, match="quark-gpd"):
        gpdml.report.plot("quark-gdp", *directories)


def test_csv_reproduces_figure(fitted):
    plot = gpdml.report.plot("gluon-form-factor", fitted / "results/gluon-jam21")
    *_, csv_path = plot.save(Path("figure"))
    reloaded_plot = replace(plot, table=pd.read_csv(csv_path).fillna({"title": ""}))
    assert reloaded_plot.render_png() == plot.render_png()


def test_figure_draws_on_user_axes(fitted):
    plot = gpdml.report.plot("gluon-form-factor", fitted / "results/gluon-jam21")
    with matplotlib.rc_context({"lines.linewidth": 5}):
        axes = Figure().subplots(2)
        plot.draw(axes)
    assert axes[0].lines[0].get_linewidth() == 5
    assert "stand-in" in axes[0].get_legend().get_texts()[0].get_text()
    with pytest.raises(ArgumentError, match="2 panels"):
        plot.draw(axes[0])
