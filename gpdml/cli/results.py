"""gpdml eval, report and export."""

from pathlib import Path
from typing import Any

import click

from gpdml import load
from gpdml.cli import options, output
from gpdml.config import workspace

QUANTITIES = ["gpd", "ratio", "pdf", "form-factor", "moment", "radius", "density", "mean-square-b"]
QUANTITIES += ["radius-squared", "spin", "polarised-density"]

_mu_option = click.option("--mu", type=float, metavar="GEV", help="The scale, from 1.3 to 100. Default: 2.")
_rescaled_option = click.option(
    "--rescaled", is_flag=True, help="Multiply the gluon by its factor to the data, as the paper does."
)


@click.command("eval")
@options.fit_directory
@click.argument("quantity", metavar="[QUANTITY]", type=click.Choice(QUANTITIES, case_sensitive=False), default="gpd")
@click.option("--x", type=options.Grid(), help="Default: the paper's values.")
@click.option("--minus-t", type=options.Grid(), help="|t| in GeV^2. Default: the paper's values.")
@click.option("--b", "b_fm", type=options.Grid(), help="In fm. Default: 0.1:1:10.")
@click.option("--b-x", type=options.Grid(), help="In fm, along the proton's spin. Default: 0.")
@click.option("--b-y", type=options.Grid(), help="In fm, across the proton's spin. Default: -1:1:5.")
@click.option("--kind", metavar="KIND", help="For the nucleon: H or E, or a form factor such as G_M^n.")
@click.option("--n", type=int, help="The moment A_n0. Default: the first after the form factor.")
@click.option("--flavour", metavar="NAME", help="valence, sea, quarks, gluon, total, or a sum such as u+d.")
@_mu_option
@_rescaled_option
@click.option(
    "--out", "output_path", type=options.PATH, metavar="FILE", help="A .csv file, or a .npz file with every member."
)
def evaluate_fit(
    fit_directory: Path, quantity: str, rescaled: bool, output_path: Path | None, **arguments: Any
) -> None:
    """Tabulate a saved fit, with its 68% bands.

    QUANTITY is gpd (the default), ratio (H over the PDF), pdf, form-factor, moment, radius, radius-squared,
    density or mean-square-b, and for the nucleon also spin or polarised-density.
    VALUES are written 0.1,0.5 or FIRST:LAST:COUNT or FIRST:LAST:COUNT:log.
    """
    from gpdml.results.tabulation import evaluate_quantity, write_band

    fit = load(fit_directory)
    explicit_arguments = {name: value for name, value in arguments.items() if value is not None}
    band, label = evaluate_quantity(fit.rescaled() if rescaled else fit, quantity.replace("-", "_"), explicit_arguments)
    output.print_caveats(fit)
    if output_path:
        write_band(output_path, band, label, fit.caveats)
        click.echo(f"Wrote {output_path} ({label})")
        return
    columns = band.tabulate()
    click.echo(label)
    marks = ["extrapolated" if is_extrapolated else "" for is_extrapolated in columns["extrapolated"]]
    output.print_table(columns | {"extrapolated": marks}, digits=5)


@click.command("report")
@click.argument("fit_directories", metavar="[FIT]...", type=options.PATH, nargs=-1)
@click.option(
    "--overlay",
    type=options.PATH,
    metavar="FILE",
    multiple=True,
    help="A data table to draw with the fits.",
)
@_rescaled_option
@click.option("--style", metavar="STYLE", help="A Matplotlib style's name or file.")
@options.create_output_option("Default: results/report.")
@options.jobs
def write_report(
    fit_directories: tuple[Path, ...],
    overlay: tuple[Path, ...],
    rescaled: bool,
    style: str | None,
    output_directory: Path | None,
    jobs: int | None,
) -> None:
    """Write a front page and a page for each card, with figures as PDF, PNG and CSV, and tables as CSV and LaTeX.

    By default it shows all the fits in results/. Fits of one card are compared with the first.
    """
    from gpdml.report import page
    from gpdml.report.inputs import ReportInputs

    inputs = ReportInputs.load(fit_directories, overlay, rescaled)
    output_directory = output_directory or workspace.get_results_directory() / "report"
    click.echo(f"Wrote {page.write_report(inputs, output_directory, style, jobs)}")


@click.command("export")
@options.fit_directory
@click.argument("format_name", metavar="FORMAT", type=click.Choice(["lhapdf", "hepdata"], case_sensitive=False))
@click.option("--minus-t", type=options.Grid(), help="|t| in GeV^2, as for `gpdml eval`. lhapdf needs it.")
@_mu_option
@click.option("--kind", type=click.Choice(["H", "E"]), help="The GPD that lhapdf writes. Default: H.")
@options.create_output_option("The directory to write.", required=True)
@options.jobs
def export_fit(
    fit_directory: Path, format_name: str, kind: str | None, output_directory: Path, jobs: int | None, **arguments: Any
) -> None:
    """Write a saved fit for other programs.

    FORMAT is lhapdf, for a set at each value of t with the members as replicas, or hepdata, for a submission.
    """
    from gpdml.export import hepdata_submission, lhapdf_sets

    explicit_arguments = {name: value for name, value in arguments.items() if value is not None}
    if format_name == "lhapdf" and explicit_arguments.keys() != {"minus_t"}:
        raise click.UsageError("lhapdf needs --minus-t, and takes no --mu, as a set holds all scales")
    if format_name == "hepdata" and kind:
        raise click.UsageError("hepdata takes no --kind, as a submission holds both H and E")
    fit = load(fit_directory)
    output.print_caveats(fit)
    if format_name == "lhapdf":
        names = lhapdf_sets.export_sets(fit, explicit_arguments["minus_t"], output_directory, jobs, kind or "H")
    else:
        names = hepdata_submission.export_submission(fit, output_directory, **explicit_arguments)
    click.echo(f"Wrote {output_directory} ({fit.label}):\n" + "\n".join(f"  {name}" for name in names))
