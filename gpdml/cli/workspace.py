"""gpdml init, add-stages, upgrade and inputs."""

from pathlib import Path

import click

from gpdml.cli import options


@click.command("init")
@click.argument("directory", metavar="[DIR]", type=options.PATH, default=".")
def initialise_workspace(directory: Path) -> None:
    """Make a workspace that is ready for `dvc repro`."""
    from gpdml.config import initialise

    existing_files = initialise.initialise_workspace(directory)
    remark = f"; {len(existing_files)} files were there already and are unchanged" if existing_files else ""
    click.echo(f"{directory} is a workspace{remark}")
    click.echo("Next: `dvc repro` in it.")


@click.command("add-stages")
@options.card
@options.pdf
def add_stages(card: str, pdf: tuple[str, ...]) -> None:
    """Add a card's data and fits to dvc.yaml, so that `dvc repro` makes them."""
    from gpdml.formats.pipeline import add_card_stages

    stages = add_card_stages(card, pdf)
    if stages:
        click.echo(f"Added the stages {', '.join(stages)} to dvc.yaml.\nNext: `dvc repro`.")
    else:
        click.echo("dvc.yaml already has these stages.")


@click.command("upgrade")
@click.argument("cards", metavar="[CARD_FILE]...", type=options.PATH, nargs=-1)
def upgrade_workspace(cards: tuple[Path, ...]) -> None:
    """Bring a workspace of an earlier release up to date, and keep your edits, data, fits and runs.

    Name any card that lies outside studies/.
    """
    from gpdml.formats import upgrade

    changed_files, backup_directory = upgrade.upgrade_workspace(cards)
    if not changed_files:
        click.echo("This workspace is up to date.")
        return
    click.echo(f"Changed these files. Each is kept as it was in {backup_directory}/.")
    click.echo("\n".join(f"  {path}" for path in changed_files))
    if backup_directory.name.startswith(upgrade.MODEL_BACKUP_NAME):
        click.echo(
            "Lambda is now the strength of the network's prior, so its ranges are new, and the trials of old studies "
            "gave way to the bundled ones.\nNext: study and promote any card or data of your own, and run `dvc repro`."
        )


@click.command("inputs")
@click.option("--report", "for_report", is_flag=True, help="Hash the report's inputs in place of the cards'.")
def hash_inputs(for_report: bool) -> None:
    """Hash the settings, tables, code and software that each stage uses. `dvc repro` runs this."""
    from gpdml.config.stages import write_inputs, write_report_inputs

    if for_report:
        write_report_inputs()
    else:
        write_inputs()
