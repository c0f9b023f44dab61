"""Figures that compare data with fits. Points are drawn as published, and each fit's factors multiply its curve."""

from collections.abc import Iterator, Sequence
from functools import lru_cache, partial

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from gpdml.data.dataset import DataSet, Series
from gpdml.physics.kinematics import VARIABLES, Stage
from gpdml.physics.observables import CHARGE_FORM_FACTOR, compute_roots
from gpdml.report.drawing import Legend, create_fit_rows, create_point_rows, draw_curves
from gpdml.report.fit_groups import Fits, get_first_fit, list_datasets
from gpdml.report.labels import format_symbol
from gpdml.report.plots import Plot
from gpdml.results.band import Band
from gpdml.results.fit import Fit

MAX_PANELS = 12
RATIO_LABEL = "data / fit"
PULL_LABEL = "pull"
NORMALISATION_TOLERANCE = 0.02  # A normalisation within this distance of 1 gets no separate curve.
LOG_AXIS_MIN_RATIO = 30  # The axis of |t| is logarithmic if max / min exceeds this.
_compare_with_data = lru_cache(32)(Fit.compare_with_data)


def plot_form_factors(fits: Fits) -> Plot:
    """Return each measured form factor with its data, above a panel of the residuals."""
    all_datasets = list_datasets(fits)
    all_series = {series for dataset in all_datasets for series in dataset.series if not series.observable.constrains_x}
    upper_panels = []
    lower_panels = []
    for series in sorted(all_series, key=str):
        datasets = [dataset for dataset in all_datasets if series in dataset.series]
        if series.observable.formula_variables:  # It depends on more variables than t, so it has no single curve.
            ratios = _iter_residual_rows(fits, datasets, series, RATIO_LABEL)
            upper_panel = [rows.assign(title=format_symbol(series.observable)) for rows in ratios]
        else:
            upper_panel = list(_iter_series_rows(fits, datasets, series))
        if get_first_fit(fits).inputs.card.is_baryon:  # Its form factors can cross zero, where a ratio diverges.
            lower_panel = list(_iter_residual_rows(fits, datasets, series, PULL_LABEL))
        else:
            create_band_rows = upper_panel[0].assign(title="", quantity=RATIO_LABEL)
            create_band_rows[["value", "lower", "upper"]] /= create_band_rows[["value"]].to_numpy()
            lower_panel = [create_band_rows, *_iter_residual_rows(fits, datasets, series, RATIO_LABEL)]
        upper_panels.append(upper_panel)
        lower_panels.append(lower_panel)
    column_count = 3 if len(upper_panels) == 3 else 2
    return Plot.from_panels(upper_panels + lower_panels, draw_against_t, columns=column_count, is_paired=True)


def is_drawn_as_pulls(dataset: DataSet) -> bool:
    """Return whether `dataset` has more than `MAX_PANELS` series, or points that lie on no curve in t."""
    return len(dataset.series) > MAX_PANELS or bool(dataset.select_columns(Stage.FORMULA))


def plot_overlay(fits: Fits, dataset: DataSet) -> Plot:
    """Return a data set of moments or of a GPD with the curves of `fits`, or its pulls if `is_drawn_as_pulls`."""
    if is_drawn_as_pulls(dataset):
        return _plot_pulls(fits, dataset)
    panels = [_iter_series_rows(fits, [dataset], series) for series in dataset.series]
    return Plot.from_panels(panels, draw_against_t, columns=2 if len(panels) == 4 else 3)


def _plot_pulls(fits: Fits, dataset: DataSet) -> Plot:
    x = [dataset.get_series(index).coordinates.get("x") for index in range(len(dataset))]
    panel = []
    for label, fit in fits.items():
        band = fit.predict_points(dataset)
        if fit.has_dataset(dataset):
            pulls = fit.compare_with_data(dataset).pulls
        else:
            pulls = (dataset.value - band.central) / np.hypot(dataset.error, band.error)
        inputs = f"{fit.label}; {dataset.label}"
        columns = {"title": dataset.label, "quantity": PULL_LABEL, "label": label, "inputs": inputs}
        panel.append(create_point_rows(pulls, **columns, x=x, minus_t=dataset.minus_t))
    x_column = "minus_t" if None in x else "x"
    return Plot.from_panels([panel], partial(draw_curves, x_column=x_column, guides=[0]))


def plot_q2_form_factor(fits: Fits) -> Plot:
    """Return |t| times the charge form factor, with its data."""
    max_minus_t = max(fit.kinematic_range.get_max_minus_t(CHARGE_FORM_FACTOR) for fit in fits.values())
    minus_t = np.linspace(0, 1, 60) ** 2 * max(max_minus_t, 4)
    quantity = "|t| F(t) (GeV²)"
    panel = []
    for label, fit in fits.items():
        band = fit.predict_curve(CHARGE_FORM_FACTOR, minus_t)
        panel.append(create_fit_rows(fit, band, minus_t, quantity=quantity, label=label, minus_t=minus_t))
    for dataset in list_datasets(fits):
        for (observable, _), indices in dataset.series.items():
            if observable.to_absolute() != CHARGE_FORM_FACTOR:
                continue
            value = dataset.value[indices]
            error = dataset.error[indices]
            if observable.is_squared:
                value, error = compute_roots(value, error)
            q2 = dataset.minus_t[indices]
            columns = _create_point_columns(fits, dataset, indices)
            panel.append(create_point_rows(q2 * value, q2 * error, quantity=quantity, **columns))
    return Plot.from_panels([panel], draw_against_t)


def draw_against_t(rows: pd.DataFrame, axes: Axes) -> Legend:
    """Draw `rows` against |t|, with a guide line at 1 for ratios and at 0 for pulls."""
    guides = {RATIO_LABEL: [1], PULL_LABEL: [0]}.get(rows["quantity"].iat[0], [])
    return draw_curves(rows, axes, "minus_t", guides, is_logarithmic=_should_use_log_axis(rows["minus_t"]))


def _should_use_log_axis(minus_t: np.ndarray) -> bool:
    return minus_t.max() > LOG_AXIS_MIN_RATIO * minus_t.min() > 0


def _create_point_columns(fits: Fits, dataset: DataSet, indices: np.ndarray) -> dict[str, object]:
    """Return the columns `label`, `minus_t` and `inputs` of the points of `dataset` at `indices`."""
    conditions = [
        f"{VARIABLES[name].label} {value:g} {VARIABLES[name].unit}" for name, value in dataset.conditions.items()
    ]
    label = ", ".join([dataset.label, *conditions])
    fit_labels = [fit_label for fit_label, fit in fits.items() if fit.has_dataset(dataset)]
    if len(fit_labels) < len(fits):
        label += f", only in {' and '.join(fit_labels)}" if fit_labels else ", not fitted"
    return {"label": label, "minus_t": dataset.minus_t[indices], "inputs": dataset.label}


def _create_t_grid(datasets: Sequence[DataSet], series: Series) -> np.ndarray:
    """Return values of |t| in GeV² that span the points of `series`. They start at 0 if the axis is linear."""
    minus_t = np.concatenate([dataset.minus_t[dataset.series[series]] for dataset in datasets])
    if series.observable.functional.is_conserved and _should_use_log_axis(minus_t):
        return np.geomspace(0.8 * minus_t.min(), minus_t.max(), 60)
    return np.linspace(0, max(minus_t.max(), 0.1), 40)


def _iter_series_rows(fits: Fits, datasets: Sequence[DataSet], series: Series) -> Iterator[pd.DataFrame]:
    """Yield the rows of each curve of `series`, and then those of the points of each data set."""
    minus_t = _create_t_grid(datasets, series)
    curves = _predict_curves(fits, datasets, series, minus_t)
    has_factor = any(" × " in label or fit.is_rescaled for label, (fit, _) in curves.items())
    prefix = "factor × " if has_factor else ""
    columns = {"title": _format_series_title(series), "quantity": prefix + format_symbol(series.observable)}
    for label, (fit, band) in curves.items():
        yield create_fit_rows(fit, band, **columns, label=label, minus_t=minus_t)
    for dataset in datasets:
        indices = dataset.series[series]
        point_columns = _create_point_columns(fits, dataset, indices)
        yield create_point_rows(dataset.value[indices], dataset.error[indices], **columns, **point_columns)


def _format_series_title(series: Series) -> str:
    observable = series.observable
    details = []
    if observable.depends_on_scale or observable.flavour != "charge":
        details.append(observable.flavour)
    if series.values:
        details.append(series.describe_coordinates())
    if observable.depends_on_scale:
        details.append(f"μ = {observable.functional.mu:g} GeV")
    return ", ".join(details)


def _predict_curves(
    fits: Fits, datasets: Sequence[DataSet], series: Series, minus_t: np.ndarray
) -> dict[str, tuple[Fit, Band]]:
    """Return the fit and the band of each distinct curve of `series`, by legend label."""
    curves: dict[str, tuple[Fit, Band]] = {}
    for label, fit in fits.items():
        for dataset in datasets:
            adjusted_curve = _predict_adjusted_curve(fit, dataset, series, minus_t)
            if adjusted_curve:
                prefix, band = adjusted_curve
                suffix = f" for {dataset.label}" if len(datasets) > 1 else ""
                # The fitted factor replaces the rescaling, so no factor is applied twice.
                curves[prefix + label.removesuffix(", rescaled") + suffix] = fit, band
            elif label not in curves:
                curves[label] = fit, fit.predict_series(series, minus_t)
    return curves


def _predict_adjusted_curve(fit: Fit, dataset: DataSet, series: Series, minus_t: np.ndarray) -> tuple[str, Band] | None:
    """Return a label prefix and the curve with the factor and the conditions of `dataset`, such as its pion mass.

    The result is None if `dataset` was not fitted, or if neither adjustment takes effect.
    """
    if not fit.has_dataset(dataset):
        return None
    has_free_factor = series.observable.is_sized_by_pdf
    indices = dataset.series[series]
    goodness_of_fit = _compare_with_data(fit, dataset)
    factor = goodness_of_fit.factors[indices[0]]
    is_factor_uniform = np.ptp(goodness_of_fit.factors[indices]) == 0
    has_factor = has_free_factor or (is_factor_uniform and abs(factor - 1) > NORMALISATION_TOLERANCE)
    if not has_factor and not (fit.recipe.fits_systematics and dataset.conditions):
        return None
    observable = series.observable.to_relative() if has_free_factor else series.observable
    ones = np.ones_like(minus_t)
    kinematics = {name: value * ones for name, value in (series.coordinates | dataset.conditions).items()}
    grid = DataSet("", (observable,) * len(ones), kinematics | {"minus_t": minus_t}, ones, ones, hadron=dataset.hadron)
    members = fit.predict_points(grid).members
    prefix = ""
    if has_factor:  # Each member is multiplied by its own best-fit factor.
        member_factors = goodness_of_fit.members_factors[:, indices[:1]]
        members = members * member_factors * fit.inputs.compute_sizes(dataset)[indices[0]]
        prefix = f"{factor:.2f} × "
    return prefix, fit.band_class(members, np.zeros(len(minus_t), bool))


def _iter_residual_rows(
    fits: Fits, datasets: Sequence[DataSet], series: Series, quantity: str
) -> Iterator[pd.DataFrame]:
    """Yield the ratios or pulls of each data set, relative to the first fit that includes it and with its factors."""
    for dataset in datasets:
        fit = next(fit for fit in fits.values() if fit.has_dataset(dataset))
        indices = dataset.series[series]
        value = dataset.value[indices]
        error = dataset.error[indices]
        prediction = _compare_with_data(fit, dataset).curve[indices]
        columns = _create_point_columns(fits, dataset, indices) | {"inputs": fit.label}
        if quantity == RATIO_LABEL:
            yield create_point_rows(value / prediction, error / np.abs(prediction), quantity=quantity, **columns)
        else:
            yield create_point_rows((value - prediction) / error, quantity=quantity, **columns)
