"""gpdml fit and compare."""

import json
import re
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from gpdml.cli import options, output
from gpdml.config import workspace

if TYPE_CHECKING:
    from gpdml.results.fit import Fit


def _parse_part(_: click.Context, __: click.Parameter, text: str | None) -> tuple[int, int] | None:
    if text is None:
        return None
    match = re.fullmatch(r"(\d+)/(\d+)", text)
    if not match or not 1 <= int(match[1]) <= int(match[2]):
        raise click.BadParameter("expected K/N, with K from 1 to N")
    return int(match[1]), int(match[2])


@click.command("fit")
@options.card
@options.pdf
@options.recipe
@options.create_integer_option("members", help="Default: 200. The paper's recipe has 3.")
@options.data
@options.add_data
@options.config
@options.assignments
@options.seed
@options.create_output_option("Default: results/CARD-PDF, or results/paper-CARD-PDF.")
@click.option("--force", is_flag=True, help="Keep a fit that does not describe its data.")
@click.option("--metrics", is_flag=True, help="Also write results/metrics/, which DVC compares.")
@click.option(
    "--part",
    metavar="K/N",
    callback=_parse_part,
    help="Train only this share of the batches. A run without it merges them.",
)
@options.jobs
@options.tracking_uri
@options.device
@options.as_json
def run_fit(config: Path | None, assignments: tuple[str, ...], as_json: bool, **keywords: Any) -> None:
    """Train an ensemble with the promoted trials, and save it.

    CARD is a run card of studies/, such as quark, gluon or pion.
    The same command resumes a fit that was stopped.
    """
    from gpdml.api import fits

    result = fits.run_fit(config=options.build_config(config, assignments), **keywords)
    saved_fits = result if isinstance(result, list) else [result]
    if not as_json:
        for fit in saved_fits:
            _print_fit(fit)
    elif saved_fits:
        summaries = [fit.summary for fit in saved_fits]
        output.print_json(summaries[0] if len(summaries) == 1 else summaries)


def _print_fit(fit: Fit) -> None:
    summary = fit.summary
    rows = [{"quantity": name, "value": value} for name, value in summary.items() if isinstance(value, int | float)]
    for name, chi2 in summary["chi2_by_dataset"].items():
        rows.append({"quantity": f"chi2 of {json.dumps(name, ensure_ascii=False)}", "value": chi2})
    click.echo(f"Saved {fit.directory} ({fit.label})")
    output.print_table(rows)
    if summary["factors"]:
        click.echo()
        output.print_table({"factor on": name} | factor for name, factor in summary["factors"].items())
    click.echo()


@click.command("compare")
@click.argument("fit_directories", metavar="DIR DIR...", type=options.PATH, nargs=-1)
@options.create_output_option("For the table and the figure. Default: results/comparison.")
@options.as_json
def compare_fits(fit_directories: tuple[Path, ...], output_directory: Path | None, as_json: bool) -> None:
    """Set saved fits side by side: their results, their chi^2 by data set, and a figure.

    A shift is the difference from the first fit, in units of the first fit's error.
    """
    from gpdml.api import comparison
    from gpdml.results.comparison import format_comparison

    output_directory = output_directory or workspace.get_results_directory() / "comparison"
    table = comparison.compare_fits(*fit_directories, output_directory=output_directory)
    if as_json:
        rows = json.loads(table.reset_index().to_json(orient="records", double_precision=15))
        output.print_json({"fits": table.attrs["fits"], "results": rows, "caveats": table.attrs["caveats"]})
        return
    for name, label in table.attrs["fits"].items():
        click.echo(f"{name}: {label}")
    output.print_table(format_comparison(table).to_dict("records"), parse_numbers=False)
    click.echo(f"A shift is in units of the first fit's error. The table and the figure are in {output_directory}.")
