"""Format a table as HTML, LaTeX and CSV."""

import textwrap
from pathlib import Path

import pandas as pd

from gpdml.report.plots import write_csv
from gpdml.report.typeset import format_for_html, format_for_latex
from gpdml.support.rounding import Estimate

HEADER_WIDTH = 18  # characters per line
MAX_UNWRAPPED_WIDTH = 32  # A LaTeX column with more characters in a cell is set as a paragraph.


def render_html(table: pd.DataFrame) -> str:
    """Return `table` as an HTML element, with all its text escaped."""
    cells = _format_cells(table).map(lambda text: str(format_for_html(text)).replace("\n", "<br>"))
    cells = cells.rename(columns=format_for_html)
    with pd.option_context("display.max_colwidth", None):
        return cells.to_html(index=False, escape=False, border=0, justify="left")


def save_table(table: pd.DataFrame, stem: Path) -> list[Path]:
    """Write a table as CSV at full precision, and as a LaTeX tabular that needs no package.

    Args:
        table: The table. In the CSV, a column with `Estimate` cells is followed by its upper and lower errors.
        stem: The path of the files without a suffix.

    Returns:
        The paths of the CSV and LaTeX files.
    """
    csv_path = stem.with_name(f"{stem.name}.csv")
    tex_path = stem.with_name(f"{stem.name}.tex")
    write_csv(_expand_estimates(table), csv_path)
    tex_path.write_text(render_latex(table), "utf-8")
    return [csv_path, tex_path]


def _expand_estimates(table: pd.DataFrame) -> pd.DataFrame:
    columns = {}
    for title, column in table.items():
        columns[title] = column.map(lambda cell: cell.value if isinstance(cell, Estimate) else cell)
        if any(isinstance(cell, Estimate) for cell in column):
            errors = [cell.errors if isinstance(cell, Estimate) else ("", "") for cell in column]
            columns[f"upper error of {title}"], columns[f"lower error of {title}"] = zip(*errors, strict=True)
    return pd.DataFrame(columns)


def render_latex(table: pd.DataFrame) -> str:
    """Return `table` as a LaTeX tabular that needs no package."""
    cells = _format_cells(table)
    column_format = "".join(
        "l" if column.str.len().max() <= MAX_UNWRAPPED_WIDTH else "p{4cm}" for _, column in cells.items()
    )
    styler = cells.style.hide().format(format_for_latex).format_index(_format_latex_header, axis=1)
    styler.set_table_styles([{"selector": rule, "props": ":hline;"} for rule in ("toprule", "midrule", "bottomrule")])
    return "{\\def\\arraystretch{1.4}%\n" + styler.to_latex(column_format=column_format).strip() + "}\n"


def _format_latex_header(title: str) -> str:
    lines = [format_for_latex(line) for line in textwrap.wrap(title, HEADER_WIDTH, break_on_hyphens=False)]
    return "\\shortstack[l]{" + "\\\\".join(lines) + "}" if len(lines) > 1 else lines[0]


def _format_cells(table: pd.DataFrame) -> pd.DataFrame:
    return table.astype(object).map(_format_cell)


def _format_cell(cell: object) -> str:
    if not isinstance(cell, float):
        return str(cell)
    if pd.isna(cell):
        return ""
    format_spec = ".2f" if cell == round(cell, 2) else ".3g"
    return format(cell, format_spec).replace("-", "−")
