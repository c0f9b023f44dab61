"""The tables of a report, as DataFrames."""

import re
from collections.abc import Mapping
from functools import lru_cache

import pandas as pd

from gpdml.config.recipes import RECIPES
from gpdml.physics.constants import HBAR_C_GEV_FM
from gpdml.physics.flavours import get_lowest_moment
from gpdml.physics.observables import create_observable, list_form_factors
from gpdml.report import published
from gpdml.report.fit_groups import Fits, get_first_fit, list_datasets
from gpdml.report.labels import format_pdf_name, format_symbol
from gpdml.results.band import Band
from gpdml.results.fit import Fit
from gpdml.results.summary_metrics import list_spin_metrics, list_summary_metrics
from gpdml.support.rounding import Estimate

MOMENTS_MINUS_T = (0.0, 0.5, 1.0, 2.0)  # GeV²
OTHER_ORIGIN = "other published values"
ORIGINS = (*(recipe.comparison_label for recipe in RECIPES.values()), "the paper", OTHER_ORIGIN)
STAND_IN_INDEPENDENT_SUFFIXES = ("chi2", "momentum_fraction")  # of the names of results


def _to_estimate(band: Band) -> Estimate:
    """Return the central value and the errors of a band that has one point."""
    return Estimate.from_interval(*band.levels.ravel())


@lru_cache(32)
def compute_main_results(fit: Fit) -> dict[str, tuple[str, Estimate | str]]:
    """Return the title and the value of each main result of `fit`, by its name in data/comparison/published.csv."""
    card = fit.inputs.card
    results: dict[str, tuple[str, Estimate | str]] = {}
    for metric in list_summary_metrics(card):
        title = re.sub(r"^c\b", "slope c", metric.title.removeprefix("the "))
        if metric.unit:
            title += f" ({metric.unit})"
        results[metric.name] = (title, _to_estimate(fit.evaluate_metric(metric)))
    for metric in list_spin_metrics(card):
        quark = metric.name.removeprefix("spin_")
        title = f"share of the prior's variance that is left in {metric.title}"
        results[f"{metric.name}_share"] = (title, f"{fit.get_prior_share_of_spin(quark):.0%}")
    measured_datasets = [dataset for dataset in fit.inputs.datasets if dataset.is_measured]
    if measured_datasets:
        point_count = sum(map(len, measured_datasets))
        chi2 = sum(fit.summary["chi2_by_dataset"][dataset.name] * len(dataset) for dataset in measured_datasets)
        results["chi2"] = ("χ²/N of the measured points", f"{chi2 / point_count:.2f}, N = {point_count}")
    flavours = [observable.flavour for observable in list_form_factors(card)]
    for name, flavour in (("quark_momentum_fraction", "quarks"), ("momentum_fraction", "gluon")):
        if flavour in flavours:
            results[name] = (f"momentum fraction ⟨x⟩ of the {flavour}", _to_estimate(fit.moment(2, 0, flavour=flavour)))
    if "normalisation" in fit.summary:
        results["normalisation"] = ("gluon factor", f"{fit.summary['normalisation']:.2f}")
    if "total" in flavours:
        radius = fit.radius(flavour="total")
        mass = fit.band_class(6**0.5 * HBAR_C_GEV_FM / radius.members, radius.extrapolated)
        results["monopole_mass_gev"] = ("mass of the monopole with the total radius (GeV)", _to_estimate(mass))
    return results


def _join_columns(columns: Mapping[str, Mapping], index_title: str) -> pd.DataFrame:
    """Return a table whose first column, `index_title`, has the union of the keys of all `columns`."""
    table = pd.concat({name: pd.Series(column, dtype=object) for name, column in columns.items()}, axis=1)
    return table.rename_axis(index_title).reset_index()


def tabulate_results(fits: Fits) -> pd.DataFrame:
    """Return the main results with a column for each fit, and one of published values if the card has E."""
    columns = {label: dict(compute_main_results(fit).values()) for label, fit in fits.items()}
    table = _join_columns(columns, "quantity")
    if get_first_fit(fits).inputs.card.has_e:
        published_values = pivot_comparison(tabulate_comparison(fits)).filter(["quantity", OTHER_ORIGIN])
        table = table.merge(published_values, how="left")
    return table


def tabulate_comparison(fits: Fits) -> pd.DataFrame:
    """Return a row for each compared result of `fits`, and a row for each published value of the same quantities."""
    published_rows = published.read_table()
    fit_rows = _tabulate_compared_results(fits, published_rows)
    quantities = fit_rows[["hadron", "name", "quantity"]].drop_duplicates()
    published_rows = quantities.merge(published_rows.drop(columns="quantity"))
    published_rows["from"] = [source if source in ORIGINS else OTHER_ORIGIN for source in published_rows["source"]]
    return pd.concat([fit_rows, published_rows], ignore_index=True)


def _tabulate_compared_results(fits: Fits, published_rows: pd.DataFrame) -> pd.DataFrame:
    """Return the results to compare. Each comes from the fits of the hadron's first card that has it."""
    rows = []
    first_occurrences: dict[tuple[str, str], tuple[str, str]] = {}
    for directory_name, fit in fits.items():
        card = fit.inputs.card
        published_names = set(published_rows["name"][published_rows["hadron"] == card.hadron])
        for index, (name, (title, value)) in enumerate(compute_main_results(fit).items()):
            if fit.inputs.has_stand_in and not name.endswith(STAND_IN_INDEPENDENT_SUFFIXES):
                title += ", from a stand-in"
            first_card_name, first_title = first_occurrences.setdefault((card.hadron, name), (card.name, title))
            is_compared = index == 0 or name in published_names or name.endswith(("chi2", "share"))
            if first_card_name == card.name and is_compared:
                row = {
                    "hadron": card.hadron,
                    "name": name,
                    "quantity": first_title,
                    "value": value,
                    "source": format_pdf_name(fit) if directory_name == fit.name else directory_name,
                    "from": fit.recipe.comparison_label,
                    "inputs": fit.label,
                }
                rows.append(row)
    return pd.DataFrame(rows)


def pivot_comparison(comparison: pd.DataFrame) -> pd.DataFrame:
    """Return one hadron's rows of `tabulate_comparison` with a row for each quantity and a column for each origin."""
    lines = list(map(_format_comparison_line, comparison["value"], comparison["source"], strict=True))
    table = comparison.assign(line=lines).groupby(["quantity", "from"])["line"].agg("\n".join).unstack()
    table = table.loc[comparison["quantity"].unique(), [origin for origin in ORIGINS if origin in table]]
    return table.rename_axis(columns=None).reset_index()


def _format_comparison_line(value: Estimate | str, source: str) -> str:
    if source in ORIGINS:
        return re.sub(" and | (?=on)", "\n", str(value))
    short_source = re.split(",| [(]", source)[0]
    return f"{value} ({short_source})"


def tabulate_datasets(fits: Fits) -> pd.DataFrame:
    """Return a row for each data set, with its χ² per point in each fit if it is measured."""
    rows = []
    for dataset in list_datasets(fits):
        symbols = ", ".join(map(format_symbol, dataset.observables))
        row = {"data set": dataset.label, "holds": symbols, "N": len(dataset)}
        for name, fit in fits.items():
            if fit.inputs.dataset_hashes.get(dataset.name) == dataset.hash and dataset.is_measured:
                row[f"χ²/N in {name}"] = round(fit.summary["chi2_by_dataset"][dataset.name], 2)
        rows.append(row | {"reference": dataset.reference})
    table = pd.DataFrame(rows)
    return table[[*table.columns.drop("reference"), "reference"]]


def tabulate_factors(fits: Fits) -> pd.DataFrame:
    """Return the fitted factors on the predictions, with a column for each fit."""
    columns: dict[str, dict[str, Estimate]] = {label: {} for label in fits}
    for label, fit in fits.items():
        dataset_labels = {dataset.name: dataset.label for dataset in fit.inputs.datasets}
        for key, factor in fit.summary.get("factors", {}).items():
            dataset_name, separator, suffix = key.partition(": ")
            row_name = dataset_labels.get(dataset_name, dataset_name) + separator + suffix
            columns[label][row_name] = Estimate(factor["value"], factor["uncertainty"])
    return _join_columns(columns, "factor on")


def tabulate_moments(fits: Fits) -> pd.DataFrame:
    """Return the two lowest moments of each component of each fit, at `MOMENTS_MINUS_T`."""
    rows = []
    for label, fit in fits.items():
        for flavour in fit.inputs.card.components:
            lowest_n = get_lowest_moment(flavour)
            rows += [_create_moment_row(fit, flavour, n) | {"fit": label} for n in (lowest_n, lowest_n + 1)]
    return pd.DataFrame(rows)


def _create_moment_row(fit: Fit, flavour: str, n: int) -> dict[str, object]:
    row: dict[str, object] = {"moment": f"A_{n}0, {flavour}"}
    band = fit.moment(n, MOMENTS_MINUS_T, flavour=flavour)
    for minus_t, levels in zip(MOMENTS_MINUS_T, band.levels.T, strict=True):
        row[f"|t| = {minus_t:g} GeV²"] = Estimate.from_interval(*levels)
    row["data reach to (GeV²)"] = round(fit.kinematic_range.get_max_minus_t(create_observable(flavour, n)), 2)
    return row


def tabulate_provenance(fits: Fits) -> pd.DataFrame:
    """Return the inputs and the member counts of `fits`, whose keys are directory names."""
    return pd.DataFrame(
        {
            "folder": directory_name,
            "inputs": fit.label,
            "members": len(fit),
            "failing a check": fit.summary["members_failed"],
            "study": (fit.plan.promoted.study if fit.plan else None) or "",
            "inputs' hash": fit.summary.get("inputs_hash", ""),
        }
        for directory_name, fit in fits.items()
    )
