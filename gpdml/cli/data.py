"""gpdml data."""

import logging
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from gpdml import load
from gpdml.cli import options, output
from gpdml.config import workspace
from gpdml.physics.kinematics import Stage, select_variables
from gpdml.support.errors import GpdmlError

if TYPE_CHECKING:
    from gpdml.data.dataset import DataSet

logger = logging.getLogger(__name__)

MAX_PRINTED_ROWS = 200
READER_OPTIONS = {
    "observable": (
        "NAME",
        "F, F2 (for |F|^2), Q2F, A_g, A_q, A_20 and the like, H, H/H(0), or the nucleon's G_E^p, B_20...",
    ),
    "columns": ("NAMES", "The columns in order, such as Q2,F,stat,sys. `skip` leaves one out."),
    "units": ("UNITS", "Of t: GeV^2, fm^-2 or MeV^2."),
    "normalisation": ("ERROR", "The error common to all points, such as 0.9%."),
    "covariance": ("FILE", "The points' covariance matrix."),
    "correlation": ("FILE", "The points' correlation matrix."),
    "correlation-of": ("ERROR", "The error that the correlations belong to: stat or total."),
    "flavour": ("NAME", "Of a moment or H: valence (one valence quark), sea, quarks, gluon, or a sum such as u+d."),
    "scale": ("SCALE", "Of a moment or H, such as '3 GeV'."),
    "hadron": ("NAME", "Default: the pion."),
    **{
        name.replace("_", "-"): (
            "VALUE",
            f"The {variable.label} of a lattice calculation, such as '{variable.example}'.",
        )
        for name, variable in select_variables(Stage.MODEL).items()
    },
    "samples": ("METHOD", "jackknife or bootstrap, if the table holds samples."),
    "configurations": ("NUMBER", "Of the configurations that a bootstrap resampled."),
}


def _add_reader_options(command: Callable[..., None]) -> Callable[..., None]:
    for name, (metavar, help_text) in reversed(READER_OPTIONS.items()):
        command = click.option(f"--{name}", metavar=metavar, help=help_text)(command)
    return click.argument("file", type=options.PATH)(command)


def _read_table(file: Path, reader_options: dict[str, str | None]) -> DataSet:
    from gpdml.data.reader import read_dataset

    reader_options["normalisation_uncertainty"] = reader_options.pop("normalisation")
    return read_dataset(file, {name: value for name, value in reader_options.items() if value is not None})


def _compare_with_fit(dataset: DataSet, fit_directory: Path) -> tuple[dict[str, Any], dict[str, list]]:
    """Return the properties and the columns that compare `dataset` with the fit in `fit_directory`."""
    import numpy as np

    fit = load(fit_directory)
    goodness = fit.compare_with_data(dataset)
    properties = {"fit": f"{fit_directory} ({fit.label})", "chi2": goodness.chi2 / len(dataset)}
    properties["fitted_scale"] = float(goodness.factors.mean())
    fitted_error = replace(goodness.shapes, members=goodness.members_factors * goodness.shapes.members).error
    if fit.has_dataset(dataset):  # The curve was fitted to these points, so its error is not independent of theirs.
        pulls = goodness.pulls
        properties["pull_definition"] = "(value - fitted) / error, as the fit includes this table"
    else:
        pulls = (dataset.value - goodness.curve) / np.hypot(dataset.error, fitted_error)
        properties["pull_definition"] = "(value - fitted) / sqrt(error^2 + fitted_error^2); chi2 omits fitted_error"
    return properties, {
        "fitted": goodness.curve.tolist(),
        "fitted_error": fitted_error.tolist(),
        "pull": pulls.tolist(),
    }


def _print_properties(properties: dict[str, Any]) -> None:
    for name, value in properties.items():
        for item in value if isinstance(value, list) else [value]:
            click.echo(f"{name}: {item:.4g}" if isinstance(item, float) else f"{name}: {item}")


@click.group("data")
def data_group() -> None:
    """List, check and import tables of measurements."""


@data_group.command("list")
@options.as_json
def print_datasets(as_json: bool) -> None:
    """Show every data set, whether it is selected, and why not."""
    from gpdml.data.overview import list_datasets

    (output.print_json if as_json else output.print_table)(list_datasets())


@data_group.command("check")
@_add_reader_options
@click.option(
    "--fit", "fit_directory", type=options.PATH, metavar="DIR", help="For the pulls. Default: one in results/."
)
@options.as_json
def check_table(file: Path, fit_directory: Path | None, as_json: bool, **reader_options: str | None) -> None:
    """Show how a file is understood, and its pulls against the current fit.

    The exit status is 1 if the file is refused, or if no card can fit it.
    """
    from gpdml.data import overview
    from gpdml.data.importing import check_fittable

    dataset = _read_table(file, reader_options)
    properties = overview.describe_dataset(dataset)
    columns = overview.tabulate_points(dataset)
    card_fits = (path for path in workspace.list_saved_fits() if path.name.startswith(f"{properties['sector']}-"))
    compared_directory = fit_directory or next(card_fits, None)
    if compared_directory:
        try:
            fit_properties, fit_columns = _compare_with_fit(dataset, compared_directory)
            properties |= fit_properties
            columns |= fit_columns
        except GpdmlError as error:
            if fit_directory:
                raise
            logger.warning(f"No pulls against {compared_directory}: {error}")
    if as_json:
        output.print_json(properties | columns)
    else:
        _print_properties(properties)
        output.print_table({name: values[:MAX_PRINTED_ROWS] for name, values in columns.items()})
        if len(dataset) > MAX_PRINTED_ROWS:
            click.echo(f"... and {len(dataset) - MAX_PRINTED_ROWS} more, which --json lists")
    check_fittable(dataset, has_fit="fit" in properties)


@data_group.command("import")
@_add_reader_options
@click.option("--name", help="Default: the file's name.")
@click.option("--reference", metavar="TEXT", help="The publication. Default: the one that the file gives.")
@click.option("--supersedes", metavar="SETS", help="Data sets that this one replaces, with commas between them.")
@click.option("--card", metavar="CARD", help="Whose directory takes it. Default: the smallest card that can fit it.")
@click.option("--force", is_flag=True, help="Replace a data set of the same name.")
def import_table(file: Path, name: str | None, card: str | None, force: bool, **reader_options: str | None) -> None:
    """Store a file under data/, where the next study and `dvc repro` find it."""
    from gpdml.config.loading import load_card
    from gpdml.data.importing import annotate_import, choose_card, store_dataset
    from gpdml.data.overview import describe_dataset

    dataset = annotate_import(_read_table(file, reader_options), file, name)
    target_card = load_card(card) if card else choose_card(dataset)
    path = store_dataset(dataset, target_card, file, force=force)
    _print_properties(describe_dataset(dataset))
    click.echo(f"Stored {len(dataset)} points of {dataset.observable_names} as {path}, for the {target_card.name} card")
    if not dataset.reference:
        logger.warning("It has no reference: add a line '# reference: ...' at its top, and the report will cite it.")


@data_group.command("build")
@options.card
@options.recipe
def build_datasets(card: str, recipe: str) -> None:
    """Write the selected sets, validated, to results/data/. `dvc repro` runs this."""
    from gpdml.config.loading import load_card
    from gpdml.data.catalogue import check_matrices_tracked, write_datasets
    from gpdml.data.selection import select_datasets

    loaded_card = load_card(card, recipe=recipe)
    datasets = select_datasets(loaded_card)
    check_matrices_tracked(loaded_card, datasets)
    output_directory = workspace.get_results_directory() / "data" / f"{recipe}-{loaded_card.name}"
    write_datasets(datasets, output_directory)
    labels = ", ".join(dataset.label for dataset in datasets)
    click.echo(f"{output_directory}: {sum(map(len, datasets))} points of {labels}")
