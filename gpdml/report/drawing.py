"""Create the rows of a panel, and draw them with seaborn. Each drawing function returns the handles of its legend.

A row has a `value` between `lower` and `upper`, a `label` for the legend, and the `quantity` that labels its axis.
"""

from collections.abc import Sequence
from itertools import cycle
from typing import Any

import numpy as np
import pandas as pd
import seaborn as sns
from matplotlib.axes import Axes
from matplotlib.collections import PathCollection
from matplotlib.lines import Line2D
from matplotlib.patches import Circle
from matplotlib.ticker import LogLocator, NullLocator

from gpdml.report.typeset import format_for_figure
from gpdml.results.band import Band
from gpdml.results.fit import Fit

Legend = dict[str, Any]  # Matplotlib's legend handles, by label
LEVEL_COLUMNS = ("lower", "value", "upper")
EXTRAPOLATED = "extrapolated"  # The rows of a curve have this column, and the rows of points do not.
AXIS_LABELS = {"x": "x", "minus_t": "|t| (GeV²)", "b_fm": "b (fm)"}
DASH_PATTERNS = [(), (4, 1.5), (6, 1.5, 1.5, 1.5), (9, 2)]
DOT_PATTERN = (1, 1.5)
MARKERS = "os^DvP<>X"
GUIDE_STYLE: dict[str, Any] = {"color": "0.5", "linewidth": 0.7, "zorder": 0}
ROW_NAME_WIDTH = 22  # characters per line
LEGEND_LABEL_WIDTHS = {1: 42, 2: 25}  # characters per line, by the number of columns
MAX_SINGLE_COLUMN_LABELS = 7
ERROR_CLIP_QUANTILE = 0.85  # The y limits count an error bar only up to twice this quantile of the errors.
Y_MARGIN = 0.05  # as a fraction of the range of y


def create_band_rows(band: Band, factor: np.ndarray | float = 1.0, /, **columns: object) -> pd.DataFrame:
    """Return the rows of one curve.

    Args:
        band: The curve. Its points are flattened, with one row for each.
        factor: The multiplier of the band, as a scalar or with shape (points,).
        **columns: Further columns, each a scalar or with shape (points,).
    """
    levels = dict(zip(LEVEL_COLUMNS, band.smooth_levels.reshape(3, -1) * factor, strict=True))
    return pd.DataFrame(columns | levels | {EXTRAPOLATED: band.extrapolated.ravel()})


def create_fit_rows(fit: Fit, band: Band, factor: np.ndarray | float = 1.0, /, **columns: object) -> pd.DataFrame:
    """Return the rows from `create_band_rows`, with the label of `fit` in the column `inputs`."""
    return create_band_rows(band, factor, **columns, inputs=fit.label)


def create_point_rows(value: Any, error: Any = 0.0, **columns: object) -> pd.DataFrame:
    """Return the rows of points with symmetric error bars.

    Args:
        value: The values, with shape (points,).
        error: The errors, as a scalar or with shape (points,).
        **columns: Further columns, each a scalar or with shape (points,).
    """
    value = np.atleast_1d(value)
    return pd.DataFrame(columns | {"lower": value - error, "value": value, "upper": value + error})


def draw_curves(
    rows: pd.DataFrame, axes: Axes, x_column: str, guides: Sequence[float] = (), *, is_logarithmic: bool = False
) -> Legend:
    """Draw curves with their bands, dotted where they are extrapolated, and points with their error bars.

    Args:
        rows: The rows of the curves and of the points.
        axes: The axes to draw on.
        x_column: The column of `rows` that is on the horizontal axis.
        guides: The values at which horizontal lines are drawn.
        is_logarithmic: Whether the horizontal axis is logarithmic.

    Returns:
        The legend handles, by label.
    """
    is_point = rows.get(EXTRAPOLATED, pd.Series(index=rows.index)).isna()
    has_curves = not is_point.all()
    axes.set(xlabel=AXIS_LABELS.get(x_column, x_column), ylabel=format_for_figure(rows["quantity"].iat[0]))
    handles = _draw_bands(rows[~is_point], axes, x_column) if has_curves else {}
    if is_point.any():
        handles |= _draw_points(rows[is_point], axes, x_column, "value", first_colour_index=2)
        if has_curves:
            axes.set_ylim(*_compute_y_limits(rows[~is_point], rows[is_point]))
    for guide in guides:
        axes.axhline(guide, **GUIDE_STYLE)
    if is_logarithmic:
        _set_log_x_axis(axes, rows[x_column])
    return handles


def _compute_y_limits(curves: pd.DataFrame, points: pd.DataFrame) -> tuple[float, float]:
    """Return limits that contain all bands and points, and that no single long error bar can set."""
    errors = points["upper"] - points["value"]
    errors = errors.clip(upper=2 * errors.quantile(ERROR_CLIP_QUANTILE))
    bounds = [points["value"] - errors, points["value"] + errors, *curves[["lower", "upper"]].to_numpy().T]
    minimum = min(map(min, bounds))
    maximum = max(map(max, bounds))
    margin = Y_MARGIN * (maximum - minimum)
    return minimum - margin, maximum + margin


def _set_log_x_axis(axes: Axes, x: pd.Series) -> None:
    axes.set_xscale("log")
    is_over_two_decades = x.max() > 100 * x.min()
    tick_multiples = (1,) if is_over_two_decades else (1, 2, 5)
    axes.xaxis.set(major_locator=LogLocator(subs=tick_multiples), minor_locator=NullLocator())
    axes.xaxis.set_major_formatter("{x:g}")


def draw_dot_plot(rows: pd.DataFrame, axes: Axes, guides: Sequence[float] = ()) -> Legend:
    """Draw values on the horizontal axis, grouped by the column `row`, with a vertical line at each of `guides`."""
    row_indices, row_names = pd.factorize(rows["row"])
    groups = rows.groupby("row")["row"]
    offsets = 0.8 * (groups.cumcount() + 1) / (groups.transform("size") + 1)
    rows = rows.assign(position=0.4 - row_indices - offsets)
    handles = _draw_points(rows, axes, "value", "position", first_colour_index=0)
    for guide in guides:
        axes.axvline(guide, **GUIDE_STYLE)
    axes.set_yticks(-np.arange(len(row_names)), [format_for_figure(name, ROW_NAME_WIDTH) for name in row_names])
    x_label = format_for_figure(rows["quantity"].iat[0])
    axes.set(xlabel=x_label, ylabel="", ylim=(0.5 - len(row_names), 0.5), xmargin=0.07)
    axes.locator_params("x", nbins=5)
    return handles if len(handles) > 1 else {}


def draw_density_map(density: np.ndarray, max_b_fm: float, resolution_fm: float, quantity: str, axes: Axes) -> Legend:
    """Draw a density in the transverse plane.

    Args:
        density: The values on a square grid, with shape (b_y, b_x).
        max_b_fm: Half the side of the grid.
        resolution_fm: The radius of the circle that marks the region that the data do not resolve.
        quantity: The label of the colour bar.
        axes: The axes to draw on.

    Returns:
        An empty legend.
    """
    extent = (-max_b_fm, max_b_fm, -max_b_fm, max_b_fm)
    image = axes.imshow(density, vmin=0, extent=extent, origin="lower", interpolation="nearest")
    axes.add_artist(Circle((0, 0), resolution_fm, fill=False, color="c", linewidth=0.9, linestyle=":"))
    axes.figure.colorbar(image, cax=axes.inset_axes((1.04, 0, 0.05, 1)), label=format_for_figure(quantity))
    axes.set(xlabel=format_for_figure("b_x (fm)"), ylabel=format_for_figure("b_y (fm)"), anchor="W")
    axes.locator_params(nbins=4)
    axes.grid(False)
    return {}


def add_legend(axes: Axes, handles: Legend) -> None:
    """Add a legend in the emptier upper corner, and raise the upper y limit until the legend covers no data."""
    column_count = 1 if len(handles) <= MAX_SINGLE_COLUMN_LABELS else 2
    labels = [format_for_figure(label, LEGEND_LABEL_WIDTHS[column_count]) for label in handles]
    legend = axes.legend([*handles.values()], labels, loc="upper left", ncols=column_count, columnspacing=0.8)
    box = legend.get_window_extent().transformed(axes.transAxes.inverted())
    x, y = _collect_vertices(axes).T
    corner_masks: dict[Any, np.ndarray] = {"upper right": x > 0.98 - box.x1, "upper left": x < box.x1 + 0.02}
    max_heights = {corner: y[mask & (y <= 1)].max(initial=0) for corner, mask in corner_masks.items()}
    best_corner = min(max_heights, key=max_heights.__getitem__)
    legend.set_loc(best_corner)
    top = max(1, max_heights[best_corner] / max(box.y0 - 0.02, 0.3))
    axes.set_ylim(top=(axes.transAxes - axes.transData).transform((0, top))[1])


def _collect_vertices(axes: Axes) -> np.ndarray:
    """Return the vertices of all lines, bands and markers in axes coordinates, with shape (vertices, 2)."""
    vertices = [line.get_xydata() for line in axes.lines if line.get_transform() == axes.transData]
    for collection in axes.collections:
        if isinstance(collection, PathCollection):
            vertices.append(collection.get_offsets())
        else:
            vertices += [path.vertices for path in collection.get_paths()]
    axes.get_xlim()  # This applies any pending autoscaling.
    return (axes.transData - axes.transAxes).transform(np.vstack(list(map(np.asarray, vertices))))


def _assign_colours(labels: pd.Series, first_index: int = 0) -> dict[str, str]:
    return {label: f"C{index}" for index, label in enumerate(labels.unique(), first_index)}


def _draw_bands(rows: pd.DataFrame, axes: Axes, x_column: str) -> Legend:
    colours = _assign_colours(rows["label"])
    if "colour" in rows:  # It keeps a curve's colour where the panels have different sets of curves.
        colours = rows.groupby("label", sort=False)["colour"].first().to_dict()
    dashes = dict(zip(colours, cycle(DASH_PATTERNS), strict=False)) | {EXTRAPOLATED: DOT_PATTERN}
    is_extrapolated = rows[EXTRAPOLATED].astype(bool)
    segment_ids = (is_extrapolated != is_extrapolated.shift()).cumsum()
    sns.lineplot(
        x=rows[x_column],
        y=rows["value"],
        hue=rows["label"],
        style=rows["label"].mask(is_extrapolated, EXTRAPOLATED),
        units=segment_ids,
        palette=colours,
        dashes=dashes,
        estimator=None,
        sort=False,
        legend=False,
        ax=axes,
    )
    handles: Legend = {}
    for label, curve in rows.groupby("label", sort=False):
        fill = axes.fill_between(curve[x_column], curve["lower"], curve["upper"], color=colours[label], alpha=0.2, lw=0)
        pattern = DOT_PATTERN if curve[EXTRAPOLATED].all() else dashes[label]
        handles[label] = fill, Line2D([], [], color=colours[label], linestyle=(0, pattern))
    if is_extrapolated.sum() > len(colours):  # One extrapolated point per curve draws no line.
        handles[EXTRAPOLATED] = Line2D([], [], color="0.3", linestyle=(0, DOT_PATTERN))
    return handles


def _draw_points(rows: pd.DataFrame, axes: Axes, x_column: str, y_column: str, first_colour_index: int) -> Legend:
    colours = _assign_colours(rows["label"], first_colour_index)
    markers = dict(zip(colours, cycle(MARKERS), strict=False))
    bar_colours = rows["label"].map(colours).tolist()
    if y_column == "value":
        axes.vlines(rows[x_column], rows["lower"], rows["upper"], bar_colours, linewidth=0.7)
    else:
        axes.hlines(rows[y_column], rows["lower"], rows["upper"], bar_colours, linewidth=0.7)
    sns.scatterplot(
        rows,
        x=x_column,
        y=y_column,
        hue="label",
        style="label",
        palette=colours,
        markers=markers,
        linewidth=0,
        legend=False,
        zorder=3,
        ax=axes,
    )
    return {label: Line2D([], [], color=colours[label], marker=markers[label], linestyle="") for label in colours}
