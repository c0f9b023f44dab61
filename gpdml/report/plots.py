"""A figure as a tidy table, which is also its CSV, and a function that draws the rows of one panel."""

import io
import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import matplotlib
import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties

from gpdml.report.drawing import ROW_NAME_WIDTH, Legend, add_legend
from gpdml.report.style import use_style
from gpdml.report.typeset import format_for_figure
from gpdml.support.errors import ArgumentError
from gpdml.support.files import format_csv

Painter = Callable[[pd.DataFrame, Axes], Legend]
# The layout is fixed, because a layout engine takes longer than the drawing. Lengths are in units of the font size.
AXES_WIDTH = 23.0
MIN_AXES_HEIGHT = 17.0
LOWER_AXES_HEIGHT = 6.5  # including AXES_GAP
AXES_GAP = 0.5
ROW_HEIGHT = 2.6
MIN_LEFT_MARGIN = 5.4
RIGHT_MARGIN = 1.4
BOTTOM_MARGIN = 3.8
ROW_NAME_PADDING = 1.5
TITLE_PADDING = 0.8
LINE_HEIGHT = 1.3
CHARACTER_WIDTH = 0.58
POINTS_PER_INCH = 72


@dataclass(frozen=True, eq=False)
class Panel:
    """The part of a figure that is drawn on one axes.

    Attributes:
        rows: The panel's rows of the figure's table, without the empty columns.
        painter: The function that draws `rows` and returns the legend handles.
    """

    rows: pd.DataFrame
    painter: Painter

    @property
    def title(self) -> str:
        """The title, formatted for Matplotlib."""
        return format_for_figure(self.rows["title"].iat[0]) if "title" in self.rows else ""

    def draw(self, axes: Axes, *, legend: bool = True) -> None:
        """Draw the panel in the active Matplotlib style.

        Args:
            axes: The axes to draw on.
            legend: Whether to add a legend.
        """
        handles = self.painter(self.rows, axes)
        axes.set_title(self.title, y=1)
        if legend and handles:
            add_legend(axes, handles)


@dataclass(frozen=True, eq=False)
class Plot:
    """A figure, which is a grid of equal cells. Each cell has one panel, or two if `is_paired`.

    Attributes:
        table: The data, with the columns `panel` and `inputs` and those that `painter` needs.
        painter: The function that draws the rows of one panel and returns the legend handles.
        columns: The maximum number of cells in a row of the grid.
        is_paired: Whether the second half of the panels is drawn below the first half, with shared x axes.
    """

    table: pd.DataFrame
    painter: Painter
    columns: int = 2
    is_paired: bool = False

    @classmethod
    def from_panels(cls, panels: Iterable[Iterable[pd.DataFrame]], painter: Painter, **layout: Any) -> Self:
        """Create a figure by concatenating rows.

        Args:
            panels: For each panel, the rows of each of its curves and sets of points.
            painter: The function that draws the rows of one panel.
            **layout: The attributes `columns` and `is_paired`.
        """
        panel_tables = [pd.concat(panel).assign(panel=number) for number, panel in enumerate(panels, 1)]
        table = pd.concat(panel_tables, ignore_index=True)
        column_order = ["panel", *table.columns.drop(["panel", "inputs"]), "inputs"]
        return cls(table[column_order], painter, **layout)

    @cached_property
    def panels(self) -> list[Panel]:
        """The panels, in the order of the column `panel`."""
        return [Panel(rows.dropna(axis=1, how="all"), self.painter) for _, rows in self.table.groupby("panel")]

    @property
    def cell_count(self) -> int:
        """The number of cells."""
        return len(self.panels) // (2 if self.is_paired else 1)

    @property
    def grid_shape(self) -> tuple[int, int]:
        """The numbers of rows and columns of cells, with which a page splits the image."""
        return math.ceil(self.cell_count / self.columns), min(self.columns, self.cell_count)

    def draw(self, axes: Axes | Sequence[Axes] | np.ndarray) -> None:
        """Draw the figure in the active Matplotlib style.

        Args:
            axes: One axes for each of `panels`, in an array of any shape.

        Raises:
            ArgumentError: If the numbers of axes and of panels differ.
        """
        flat_axes = np.ravel(np.array(axes, object))
        if len(flat_axes) != len(self.panels):
            raise ArgumentError(
                f"this figure has {len(self.panels)} panels, but axes has length {len(flat_axes)}; "
                "pass one axes for each panel, or draw a single panel"
            )
        previous_labels: list[str] = []
        for index, (panel, panel_axes) in enumerate(zip(self.panels, flat_axes, strict=True)):
            labels = list(panel.rows.get("label", pd.Series()).unique())
            panel.draw(panel_axes, legend=labels != previous_labels and index < self.cell_count)
            previous_labels = labels

    def create_figure(self) -> Figure:
        """Return a new Matplotlib figure with all panels drawn in the active style."""
        figure, upper_axes, lower_axes = self._create_empty_figure()
        self.draw(upper_axes + lower_axes)
        if self.is_paired:
            for main_axes, residual_axes in zip(upper_axes, lower_axes, strict=True):
                residual_axes.sharex(main_axes)
                main_axes.set_xlabel("")
                main_axes.tick_params(labelbottom=False)
        return figure

    def _create_empty_figure(self) -> tuple[Figure, list[Axes], list[Axes]]:
        """Return a figure, the upper axes of its cells, and their lower axes if `is_paired`."""
        row_names = self.table.get("row", pd.Series()).dropna().unique()
        name_lines = [line for name in row_names for line in format_for_figure(name, ROW_NAME_WIDTH).splitlines()]
        left_margin = max(MIN_LEFT_MARGIN, ROW_NAME_PADDING + CHARACTER_WIDTH * max(map(len, name_lines), default=0))
        top_margin = TITLE_PADDING + LINE_HEIGHT * max(len(panel.title.splitlines()) for panel in self.panels)
        upper_height = max(MIN_AXES_HEIGHT, ROW_HEIGHT * len(name_lines))
        lower_height = LOWER_AXES_HEIGHT if self.is_paired else 0
        cell_width = left_margin + AXES_WIDTH + RIGHT_MARGIN
        cell_height = BOTTOM_MARGIN + lower_height + upper_height + top_margin
        cell_size = np.array([cell_width, cell_height])
        row_count, column_count = self.grid_shape
        figure_size = cell_size * (column_count, row_count)
        font_points = FontProperties(size=matplotlib.rcParams["axes.labelsize"]).get_size_in_points()
        figure = Figure(tuple(figure_size * (font_points / POINTS_PER_INCH)))
        figure.set_layout_engine("none")

        def add_axes(cell_index: int, y_offset: float, height: float) -> Axes:
            row, column = divmod(cell_index, column_count)
            cell_origin = cell_size * (column, row_count - 1 - row)
            x, y = np.add(cell_origin, (left_margin, BOTTOM_MARGIN + y_offset)) / figure_size
            return figure.add_axes((x, y, AXES_WIDTH / figure_size[0], height / figure_size[1]))

        cell_indices = range(self.cell_count)
        upper_axes = [add_axes(index, lower_height, upper_height) for index in cell_indices]
        lower_axes = [add_axes(index, 0, lower_height - AXES_GAP) for index in cell_indices if self.is_paired]
        return figure, upper_axes, lower_axes

    def render_png(self) -> bytes:
        """Return the figure as a PNG image in gpdml's style."""
        buffer = io.BytesIO()
        with use_style():
            self.create_figure().savefig(buffer, format="png", dpi=130, pil_kwargs={"compress_level": 1})
        return buffer.getvalue()

    def save(self, stem: Path, style: str | None = None) -> list[Path]:
        """Write the figure as PNG and PDF, and its table as CSV.

        Args:
            stem: The path of the files without a suffix.
            style: The name or the path of a Matplotlib style.

        Returns:
            The paths of the PNG, PDF and CSV files.
        """
        png_path, pdf_path, csv_path = (stem.with_name(f"{stem.name}.{suffix}") for suffix in ("png", "pdf", "csv"))
        with use_style(style), matplotlib.rc_context({"savefig.bbox": "standard"}):
            figure = self.create_figure()
            figure.savefig(png_path, pil_kwargs={"compress_level": 1})
            figure.savefig(pdf_path, metadata={"CreationDate": None})
        write_csv(self.table, csv_path)
        return [png_path, pdf_path, csv_path]


def write_csv(table: pd.DataFrame, path: Path) -> None:
    """Write `table` to `path`, with empty cells for missing values."""
    columns = {str(name): column.astype(object).where(column.notna(), "").tolist() for name, column in table.items()}
    path.write_text(format_csv(columns), encoding="utf-8")
