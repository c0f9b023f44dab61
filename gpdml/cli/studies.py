"""gpdml study, ui and promote."""

import shlex
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from gpdml.cli import options, output
from gpdml.config.limits import DEFAULT_TRIALS
from gpdml.config.recipes import RECIPES

if TYPE_CHECKING:
    from gpdml.studies.results import StudyResult

SHORT_NAMES = {"learning_rate": "rate", "c_learning_rate": "c rate", "weight_decay": "decay"}


@click.command("study")
@options.card
@options.create_integer_option("trials", default=DEFAULT_TRIALS, help="The total for each study.")
@options.pdf
@options.recipe
@options.data
@options.add_data
@options.config
@options.assignments
@click.option("--name", help="Names the studies NAME-CARD-PDF. Default: a name made from the inputs.")
@options.jobs
@options.seed
@options.storage
@options.tracking_uri
@options.device
@options.as_json
def run_study(config: Path | None, assignments: tuple[str, ...], as_json: bool, **keywords: Any) -> None:
    """Search the hyperparameters, with one study for each PDF set, and say whether they change the physics.

    CARD is a run card of studies/, such as quark, gluon or pion.
    The same command resumes a study, or joins it if it is running.
    """
    from gpdml.api import studies
    from gpdml.studies.summary import compare_pdf_sets

    results = studies.run_study(config=options.build_config(config, assignments), **keywords)
    if as_json:
        output.print_json([result.to_dict() for result in results])
        return
    for result in results:
        _print_study(result)
    for sentence in compare_pdf_sets([result.summary for result in results]):
        click.echo(sentence)
    command = f"gpdml promote {shlex.quote(keywords['card'])}{RECIPES[keywords['recipe']].command_option}"
    if keywords["name"]:
        command += f" --name {shlex.quote(keywords['name'])}"
    if keywords["storage"]:
        command += " --storage URL"
    click.echo(f"Next: `gpdml ui` to compare trials; `{command}`, then fit.")


def _print_study(result: StudyResult) -> None:
    from gpdml.studies.effects import format_hyperparameter
    from gpdml.studies.results import BEST_TRIAL_COUNT, NOISE_CAVEAT

    ranking = result.ranking
    click.echo(result.title)
    if result.summary.stand_in:
        click.echo(f"Its data hold a {NOISE_CAVEAT}.")
    click.echo("\n".join([*result.sentences, ""]))
    for caption, rows in result.summary.format_tables().items():
        click.echo(caption)
        short_rows = ({SHORT_NAMES.get(name, name): cell for name, cell in row.items()} for row in rows)
        output.print_table(short_rows, parse_numbers=False)
        click.echo()
    output.print_table(
        {"trial": trial.number}
        | {name: trial.values[name] for name in result.main_metrics}
        | {SHORT_NAMES.get(name, name): format_hyperparameter(value) for name, value in trial.params.items()}
        for trial in ranking.sorted_trials[:BEST_TRIAL_COUNT]
    )
    click.echo(
        f"Trial {ranking.sorted_trials[0].number} is the best. Other seeds move a score by {ranking.seed_noise:.2g}; "
        f"trials tied with it within twice that: {len(ranking.tied_trials) - 1}.\n"
    )


@click.command("ui")
@click.option("--port", type=click.IntRange(1, 65535), default=5000, metavar="N")
def serve_ui(port: int) -> None:
    """Open the MLflow UI on this workspace, on loopback."""
    from gpdml.tracking import ui

    for line in ui.list_ui_addresses(port):
        click.echo(line)
    ui.serve_ui(port)


@click.command("promote")
@options.card
@click.option("--pdf", metavar="NAME", multiple=True, help="Default: every PDF set that has a study.")
@click.option("--name", help="The study's name. Default: the study that was run last.")
@click.option("--force", is_flag=True, help="Also a study of other data, or one that does not describe its data.")
@options.storage
@options.recipe
def promote_trials(**keywords: Any) -> None:
    """Write a study's good trials to studies/best/, for the final fits.

    It takes up to eight that fit well, evenly spread in log λ and otherwise as different as possible.
    Of a study of the paper's recipe it takes the best trial.
    """
    from gpdml.api import studies

    for promotion in studies.promote_trials(**keywords):
        click.echo(promotion.title)
    command = f"gpdml fit {shlex.quote(keywords['card'])}{RECIPES[keywords['recipe']].command_option}"
    click.echo(f"Next: `{command}`, or `dvc repro` if dvc.yaml has this card.")
