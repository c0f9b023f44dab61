"""The results and chi^2 of several fits in one table."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from gpdml.physics.observables import list_form_factors
from gpdml.results.fit import Fit
from gpdml.results.summary_metrics import list_summary_metrics
from gpdml.results.tabulation import get_plot_grid
from gpdml.support.display import format_html
from gpdml.support.rounding import Estimate

EXTRAPOLATED_COLUMN = "extrapolated in"
RATIO_MINUS_T = 1.0  # GeV^2, at which H / PDF is compared
FORM_FACTOR_MINUS_T = (0.5, 1.0)  # GeV^2


def assign_fit_names(fits: Sequence[Fit]) -> dict[str, Fit]:
    """Return `fits` by the names of their directories. Fits with the same name are numbered by their position."""
    names = [fit.directory.name if fit.directory else fit.name for fit in fits]
    return {
        name if names.count(name) == 1 else f"{name} ({position})": fit
        for position, (name, fit) in enumerate(zip(names, fits, strict=True), 1)
    }


def tabulate_fits(fits: Mapping[str, Fit]) -> pd.DataFrame:
    """Return the table that `gpdml.compare_fits` describes."""
    results = {name: _tabulate_results(fit) for name, fit in fits.items()}
    first_name, first_results = next(iter(results.items()))
    columns = {}
    for name, rows in results.items():
        columns[name] = rows["value"]
        columns[f"{name} error"] = rows["error"]
        if name != first_name:
            errors = first_results["error"].where(first_results["error"] > 0)
            columns[f"{name} shift"] = (rows["value"] - first_results["value"]) / errors
    quantities = dict.fromkeys(quantity for rows in results.values() for quantity in rows.index)
    table = pd.concat([pd.DataFrame(columns, index=list(quantities)), _tabulate_training(fits)])
    extrapolating_names = [
        ", ".join(name for name, rows in results.items() if rows["extrapolated"].get(quantity))
        for quantity in table.index
    ]
    table = table.assign(**{EXTRAPOLATED_COLUMN: extrapolating_names})
    table.attrs["fits"] = {name: fit.label for name, fit in fits.items()}
    table.attrs["caveats"] = {name: fit.caveats for name, fit in fits.items()}
    return table.rename_axis("quantity")


def format_comparison(table: pd.DataFrame) -> pd.DataFrame:
    """Return a table of `tabulate_fits` for display, with each value rounded to its error."""
    columns: dict[str, list] = {"quantity": table.index.tolist()}
    for name in table.attrs["fits"]:
        columns[name] = list(map(_format_value, table[name], table[f"{name} error"], strict=True))
        if f"{name} shift" in table:
            columns[f"{name} shift"] = ["" if np.isnan(shift) else f"{shift:+z.1f}" for shift in table[f"{name} shift"]]
    if table[EXTRAPOLATED_COLUMN].any():
        columns[EXTRAPOLATED_COLUMN] = table[EXTRAPOLATED_COLUMN].tolist()
    return pd.DataFrame(columns)


def format_fit_html(fit: Fit) -> str:
    """Return the main results, the chi^2 and the caveats of `fit`, for a notebook."""
    table = format_comparison(tabulate_fits({"this fit": fit})).astype(str)
    return format_html(f"{fit.label}, {len(fit)} members", [], [table], fit.caveats, max_rows=None)


def _format_value(value: float, error: float) -> Estimate | str:
    if np.isnan(value):
        return ""
    if np.isnan(error):
        return f"{value:.0f}" if value.is_integer() else f"{value:.3g}"
    return Estimate(value, error)


def _tabulate_results(fit: Fit) -> pd.DataFrame:
    """Return `value`, `error` and `extrapolated` of the summary metrics, the form factors and H / PDF, by quantity."""
    card = fit.inputs.card
    bands = {}
    for metric in list_summary_metrics(card):
        title = metric.title.removeprefix("the ") if metric.observable else metric.name
        bands[f"{title} ({metric.unit})" if metric.unit else title] = fit.evaluate_metric(metric)
    for form_factor in list_form_factors(card):
        for minus_t in FORM_FACTOR_MINUS_T:
            bands[f"{form_factor} at |t| = {minus_t:g} GeV²"] = fit.predict_curve(form_factor, minus_t)
    for gpd, flavour in card.functions:
        for x in get_plot_grid(flavour).x:
            title = f"{gpd}({x:g}, t)/{gpd}({x:g}, 0) of {flavour} at |t| = {RATIO_MINUS_T:g} GeV²"
            bands[title] = fit.ratio(x, RATIO_MINUS_T, flavour=flavour, kind=gpd)
    rows = [(band.central.item(), band.error.item(), band.extrapolated.item()) for band in bands.values()]
    return pd.DataFrame(rows, index=list(bands), columns=["value", "error", "extrapolated"])


def _tabulate_training(fits: Mapping[str, Fit]) -> pd.DataFrame:
    """Return the range of lambda, and chi^2 per point and the number of points by data set, with a column per fit."""
    rows: dict[str, dict[str, float]] = {}
    for name, fit in fits.items():
        if fit.plan:
            lambdas = [trial.lambda_ for trial in fit.plan.trials.values()]
            rows.setdefault("smallest lambda", {})[name] = min(lambdas)
            rows.setdefault("largest lambda", {})[name] = max(lambdas)
        summary = fit.summary
        statistics = {"all data": (summary["chi2"], summary["points"])}
        for dataset in fit.inputs.datasets:
            statistics[dataset.label] = (summary["chi2_by_dataset"][dataset.name], len(dataset))
        for label, (chi2, point_count) in statistics.items():
            rows.setdefault(f"chi2/N of {label}", {})[name] = chi2
            rows.setdefault(f"N of {label}", {})[name] = point_count
    return pd.DataFrame(list(rows.values()), index=list(rows), columns=list(fits), dtype=float)
