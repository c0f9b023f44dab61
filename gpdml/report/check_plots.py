"""Diagnostic figures of a fit: its χ², its loss curves, the sources of its errors, and closure tests."""

from collections.abc import Sequence
from functools import partial
from typing import TYPE_CHECKING

import pandas as pd
from matplotlib.axes import Axes

from gpdml.report.drawing import EXTRAPOLATED, Legend, create_point_rows, draw_curves, draw_dot_plot
from gpdml.report.fit_groups import Fits
from gpdml.report.labels import format_title
from gpdml.report.plots import Plot
from gpdml.results.fit import Fit
from gpdml.results.summary import compute_loss_curves

if TYPE_CHECKING:
    from gpdml.analyses.influence import LeaveOneOutResult

CONFIDENCE_LEVELS = (68, 95)  # in percent


def plot_chi2_by_dataset(fits: Fits) -> Plot:
    """Return the χ² per point of each measured data set in each fit."""
    records = [
        (f"{dataset.label} ({len(dataset)})", label, fit.summary["chi2_by_dataset"][dataset.name], fit.label)
        for label, fit in fits.items()
        for dataset in fit.inputs.datasets
        if dataset.is_measured
    ]
    row_names, labels, chi2, inputs = zip(*records, strict=True)
    rows = create_point_rows(chi2, quantity="χ²/N", row=row_names, label=labels, inputs=inputs)
    return Plot.from_panels([[rows]], partial(draw_dot_plot, guides=[0, 1]))


def plot_losses(fits: Fits) -> Plot:
    """Return a panel for each recipe, with the loss terms of its first fit and the total loss of each further fit."""
    panels: dict[str, list[pd.DataFrame]] = {}
    for label, fit in fits.items():
        terms = pd.DataFrame.from_dict(compute_loss_curves(fit), orient="index").rename(columns={"loss": "total"})
        terms["χ²"] = terms["pseudo_chi2"] * fit.summary["points"]
        panel = panels.setdefault(fit.recipe.name, [])
        if panel:
            terms = terms[["total"]].add_suffix(f", {label.partition(' (')[0]}")
        else:
            term_names = ("total", "χ²", "prior", *fit.inputs.card.all_penalties)
            terms = terms[[name for name in term_names if name in terms]]
        rows = terms.reset_index(names="step").melt("step", var_name="label")
        panel.append(rows.assign(title=label, inputs=fit.label))
    return Plot.from_panels(panels.values(), _draw_loss_terms)


def _draw_loss_terms(rows: pd.DataFrame, axes: Axes) -> Legend:
    rows = rows[rows["value"] > 0]
    rows = rows.assign(lower=rows["value"], upper=rows["value"], quantity="median member's term", extrapolated=False)
    handles = draw_curves(rows, axes, "step")
    axes.set(yscale="log", xlabel="step of Adam")
    axes.yaxis.set_major_formatter("{x:g}")
    axes.minorticks_off()
    axes.locator_params("x", nbins=5)
    return {label: line for label, (_, line) in handles.items()}


def plot_error_budget(fit: Fit) -> Plot:
    """Return the error of H from each source, against x. This trains further fits."""
    # This module imports PyTorch, which a report does not otherwise need.
    from gpdml.analyses.influence import BUDGET_MINUS_T, BUDGET_X, compute_error_budget

    panels = []
    for flavour, errors in compute_error_budget(fit).items():
        columns = {
            "title": format_title(flavour, f"|t| = {BUDGET_MINUS_T:g} GeV²"),
            "quantity": "error of H / central PDF",
            "x": BUDGET_X,
            EXTRAPOLATED: False,
            "inputs": fit.label,
        }
        panels.append([create_point_rows(error, **columns, label=source) for source, error in errors.items()])
    return Plot.from_panels(panels, partial(draw_curves, x_column="x"), columns=3)


def plot_leave_one_out(fit: Fit, results: Sequence[LeaveOneOutResult] = ()) -> Plot:
    """Return the radius with each data set left out. If `results` is empty, this trains the necessary fits."""
    from gpdml.analyses.influence import run_leave_one_out

    radii = pd.DataFrame(results or run_leave_one_out(fit))
    rows = create_point_rows(
        radii["radius_fm"],
        radii["error_fm"].to_numpy(),
        title=f"each data set left out\n{fit.label}",
        quantity="radius (fm)",
        row=radii["dataset"],
        label="",
        inputs=fit.label,
    )
    return Plot.from_panels([[rows]], lambda rows, axes: draw_dot_plot(rows, axes, rows["value"][:1]))


def plot_closure(points: pd.DataFrame, coverage: pd.DataFrame, label: str) -> Plot:
    """Return the coverages and the pulls of a closure test. The arguments are those of `write_closure`."""
    inputs = f"pseudo-data at the kinematics of {label}"
    panels = [
        _create_coverage_panel(rows, f"{quantity}\n{label}", inputs)
        for quantity, rows in coverage[coverage["quantity"] != "H"].groupby("quantity", sort=False)
    ]
    panels.append(_create_pull_panel(points[points["quantity"] == "radius"], f"radius\n{label}", inputs))
    panels += _create_x_panels(points[points["quantity"] == "H/PDF"], f"H/PDF\n{label}", inputs)
    return Plot.from_panels(panels, _draw_closure_panel, columns=3)


def _create_coverage_panel(coverage: pd.DataFrame, title: str, inputs: str) -> list[pd.DataFrame]:
    means = coverage.groupby("truth", sort=False)[["coverage_68", "coverage_95"]].mean()
    columns = {"title": title, "quantity": "coverage", "row": means.index, "inputs": inputs}
    return [
        create_point_rows(means[f"coverage_{level}"], **columns, label=f"{level}% band") for level in CONFIDENCE_LEVELS
    ]


def _create_pull_panel(points: pd.DataFrame, title: str, inputs: str) -> list[pd.DataFrame]:
    pulls = points.groupby("truth", sort=False)["pull"].agg(["mean", "std"]).fillna(0)
    columns = {"title": title, "quantity": "mean and spread of the pulls", "label": "", "inputs": inputs}
    return [create_point_rows(pulls["mean"], pulls["std"].to_numpy(), **columns, row=pulls.index)]


def _create_x_panels(points: pd.DataFrame, title: str, inputs: str) -> list[list[pd.DataFrame]]:
    """Return the panels of the coverage and of the band's width, against x."""
    means = points.groupby("x")[["in_68", "in_95", "width_68"]].mean()
    columns = {"title": title, "x": means.index, "inputs": inputs}
    coverage_panel = [
        create_point_rows(means[f"in_{level}"], **columns, quantity="coverage", label=f"{level}% band")
        for level in CONFIDENCE_LEVELS
    ]
    width_panel = [create_point_rows(means["width_68"], **columns, quantity="width of the band", label="68% band")]
    return [coverage_panel, width_panel]


def _draw_closure_panel(rows: pd.DataFrame, axes: Axes) -> Legend:
    guides = (0.68, 0.95) if rows["quantity"].iat[0] == "coverage" else (0,)
    if "row" in rows:
        return draw_dot_plot(rows, axes, guides)
    return draw_curves(rows, axes, "x", guides)
