"""gpdml closure, impact and leave-one-out."""

from dataclasses import asdict
from pathlib import Path
from typing import Any

import click

from gpdml import load
from gpdml.cli import options, output
from gpdml.config import workspace


@click.command("closure")
@options.card
@click.option("--pdf", metavar="NAME", help="Default: the card's first.")
@click.option(
    "--truth",
    "truths",
    metavar="NAME",
    multiple=True,
    help="A built-in truth, or FILE.py:FUNCTION. Default: all eight.",
)
@click.option(
    "--sets",
    "set_count",
    type=click.IntRange(1, 10_000),
    default=30,
    metavar="N",
    help="Pseudo-data sets for each truth.",
)
@click.option("--members", type=click.IntRange(4, 2000), default=40, metavar="N", help="Members for each set.")
@click.option("--planned", metavar="SET", multiple=True, help="A planned measurement that gets pseudo-data too.")
@options.data
@options.add_data
@options.config
@options.assignments
@options.seed
@options.create_output_option("Default: results/closure-CARD-PDF.")
@options.jobs
@options.tracking_uri
@options.device
@options.as_json
def run_closure(
    card: str,
    pdf: str | None,
    truths: tuple[str, ...],
    set_count: int,
    planned: tuple[str, ...],
    config: Path | None,
    assignments: tuple[str, ...],
    output_directory: Path | None,
    jobs: int | None,
    tracking_uri: str | None,
    as_json: bool,
    **plan_keywords: Any,
) -> None:
    """Test the error bands on pseudo-data from known GPDs."""
    from gpdml.analyses.closure import ClosureTest
    from gpdml.api.inputs import check_device
    from gpdml.config.loading import load_card
    from gpdml.fitting.workflow import plan_fits
    from gpdml.tracking.runs import run_and_log_closure

    check_device(plan_keywords["device"])
    loaded_card = load_card(card, options.build_config(config, assignments), replaces_data=bool(plan_keywords["data"]))
    [plan] = plan_fits(loaded_card, [pdf or loaded_card.pdfs[0]], **plan_keywords)
    test = ClosureTest.from_names(plan, truths, set_count, planned)
    output_directory = output_directory or workspace.get_results_directory() / f"closure-{plan.name}"
    rows = run_and_log_closure(test, output_directory, jobs, tracking_uri).to_dict("records")
    if as_json:
        output.print_json({"inputs": test.label, "sets": set_count, "members": plan.member_count, "coverage": rows})
        return
    click.echo(
        f"Closure test ({test.label}): {set_count} pseudo-data sets for each truth, {plan.member_count} members each"
    )
    output.print_table(rows, digits=2)
    click.echo(f"Bias and pulls are in quoted errors. The tables and the figure are in {output_directory}.")


@click.command("impact")
@options.fit_directory
@click.argument("planned", metavar="SET")
@options.create_output_option("Default: results/impact-FIT-SET.")
@options.jobs
@options.as_json
def estimate_impact(
    fit_directory: Path, planned: str, output_directory: Path | None, jobs: int | None, as_json: bool
) -> None:
    """Show what a planned measurement would do to a fit's bands.

    SET is a table of kinematics and errors, such as the example lattice_a20.
    """
    from gpdml.analyses.influence import Impact
    from gpdml.data.selection import read_planned_dataset
    from gpdml.report.analysis_outputs import write_impact

    fit = load(fit_directory)
    output.print_caveats(fit)
    dataset = read_planned_dataset(planned, fit.inputs.card)
    default_name = f"impact-{fit_directory.resolve().name}-{dataset.name}"
    output_directory = output_directory or workspace.get_results_directory() / default_name
    impact = Impact.compute(fit, dataset, jobs)
    write_impact(output_directory, impact)
    if as_json:
        output.print_json({"inputs": impact.label, "errors": impact.compare_errors()})
        return
    click.echo(f"Half the 68% band ({impact.label}, placed on the fit's central curve)")
    output.print_table(impact.compare_errors(), digits=2)
    click.echo(f"The table and the figure are in {output_directory}.")


@click.command("leave-one-out")
@options.fit_directory
@options.create_output_option("Default: results/leave-one-out-FIT.")
@options.jobs
@options.as_json
def run_leave_one_out(fit_directory: Path, output_directory: Path | None, jobs: int | None, as_json: bool) -> None:
    """Show a fit's radius with each data set left out."""
    from gpdml.analyses import influence
    from gpdml.report.analysis_outputs import write_leave_one_out

    fit = load(fit_directory)
    default_name = f"leave-one-out-{fit_directory.resolve().name}"
    output_directory = output_directory or workspace.get_results_directory() / default_name
    output.print_caveats(fit)
    results = influence.run_leave_one_out(fit, jobs)
    write_leave_one_out(output_directory, fit, results)
    if as_json:
        output.print_json({"inputs": fit.label, "radii": list(map(asdict, results))})
        return
    click.echo(f"The radius with each data set left out ({fit.label})")
    output.print_table(map(asdict, results), digits=3)
    click.echo(f"The shift is in units of the whole fit's error. The table and the figure are in {output_directory}.")
