"""The output directories of `gpdml closure`, `gpdml impact`, `gpdml leave-one-out` and `gpdml compare`."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import pandas as pd

from gpdml.report import check_plots, gpd_plots
from gpdml.report.labels import format_pdf_label, mark_stand_in
from gpdml.report.plots import write_csv
from gpdml.report.table_formats import render_latex, save_table
from gpdml.results.comparison import format_comparison
from gpdml.results.fit import Fit
from gpdml.support import outputs
from gpdml.support.rounding import Estimate

if TYPE_CHECKING:
    from gpdml.analyses.influence import Impact, LeaveOneOutResult

CLOSURE_DESCRIPTION = "a closure test"


def write_closure(output_directory: Path, points: pd.DataFrame, coverage: pd.DataFrame, label: str) -> list[Path]:
    """Write the figure and the tables of a closure test.

    Args:
        output_directory: The directory to create or replace.
        points: The result at each point, for each truth and each set of pseudo-data.
        coverage: The coverage that `compute_coverage` computes from `points`.
        label: The description of the inputs.

    Returns:
        The paths of the files that are small enough to log.
    """
    with outputs.write_directory(output_directory, CLOSURE_DESCRIPTION) as temporary_directory:
        write_csv(points.assign(inputs=label), temporary_directory / "points.csv")
        stem = temporary_directory / "closure"
        *image_paths, csv_path = check_plots.plot_closure(points, coverage, label).save(stem)
        csv_path.rename(temporary_directory / "closure-figure.csv")
        table_paths = save_table(coverage.assign(inputs=label), stem)
    return [output_directory / path.name for path in image_paths + table_paths]


def write_impact(output_directory: Path, impact: Impact) -> None:
    """Write a figure and a table that compare the fits with and without the hypothetical points."""
    fits = {f"today: {impact.before.inputs.label}": impact.before, "with the hypothetical points": impact.after}
    with outputs.write_directory(output_directory, "an impact") as temporary_directory:
        stem = temporary_directory / "impact"
        *_, csv_path = gpd_plots.plot_comparison(fits).save(stem)
        csv_path.rename(temporary_directory / "impact-figure.csv")
        save_table(pd.DataFrame(impact.compare_errors()).assign(inputs=impact.label), stem)


def write_leave_one_out(output_directory: Path, fit: Fit, results: Sequence[LeaveOneOutResult]) -> None:
    """Write a figure and a table of the radius of `fit` with each data set left out."""
    table = pd.DataFrame(
        {
            "left out": result.dataset,
            "points": result.points,
            "radius (fm)": Estimate(result.radius_fm, result.error_fm),
            "shift / error": round(result.shift, 1),
            "fit": fit.label,
        }
        for result in results
    )
    with outputs.write_directory(output_directory, "radii with a set left out") as temporary_directory:
        check_plots.plot_leave_one_out(fit, results).save(temporary_directory / "leave-one-out")
        save_table(table, temporary_directory / "radii")


def write_comparison(output_directory: Path, fits: Mapping[str, Fit], table: pd.DataFrame) -> None:
    """Write one figure of `fits`, their `table` from `tabulate_fits`, and their labels and caveats."""
    plot = gpd_plots.plot_any_fits(
        {mark_stand_in(f"{name}, {format_pdf_label(fit)}", fit): fit for name, fit in fits.items()}
    )
    descriptions = pd.DataFrame(
        {"fit": name, "inputs": fit.label, "caveats": " ".join(fit.caveats)} for name, fit in fits.items()
    )
    with outputs.write_directory(output_directory, "a comparison of fits") as temporary_directory:
        stem = temporary_directory / "comparison"
        *_, csv_path = plot.save(stem)
        csv_path.rename(temporary_directory / "comparison-figure.csv")
        write_csv(table.reset_index(), temporary_directory / "comparison.csv")
        (temporary_directory / "comparison.tex").write_text(render_latex(format_comparison(table)), "utf-8")
        write_csv(descriptions, temporary_directory / "fits.csv")
