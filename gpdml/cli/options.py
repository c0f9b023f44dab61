"""The arguments and options that several commands share."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from gpdml.config import workspace
from gpdml.config.limits import DEVICES, LIMITS
from gpdml.config.recipes import RECIPES, TUNED
from gpdml.support.errors import suggest_name

if TYPE_CHECKING:
    from gpdml.config.loading import Config

PATH = click.Path(path_type=Path)
MAX_GRID_SIZE = 100_000


class Grid(click.ParamType):
    """Values written as 0.1,0.5 or FIRST:LAST:COUNT or FIRST:LAST:COUNT:log."""

    name = "values"

    def convert(self, value: str, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        """Return the array that the text `value` describes."""
        import numpy as np

        try:
            if ":" not in value:
                return np.array([float(number) for number in value.split(",")])
            first, last, count = value.removesuffix(":log").split(":")
            if not 0 < int(count) <= MAX_GRID_SIZE:
                self.fail(f"a range has from 1 to {MAX_GRID_SIZE:,} values")
            with np.errstate(all="ignore"):
                if value.endswith(":log"):
                    return np.geomspace(float(first), float(last), int(count))
                return np.linspace(float(first), float(last), int(count))
        except ValueError:
            self.fail(f"'{value}' is not like 0.1,0.5 or FIRST:LAST:COUNT or FIRST:LAST:COUNT:log")


def create_integer_option(name: str, **settings: Any) -> Callable:
    """Return the option --NAME, with the range that `LIMITS` gives for `name`."""
    return click.option(f"--{name}", type=click.IntRange(*LIMITS[name]), metavar="N", **settings)


def create_output_option(help_text: str, **settings: Any) -> Callable:
    """Return the option --out DIR, whose parameter is `output_directory`."""
    return click.option("--out", "output_directory", type=PATH, metavar="DIR", help=help_text, **settings)


def build_config(path: Path | None, assignments: Sequence[str]) -> Config | None:
    """Return the settings of --config with those of each --set laid over them, or None if there are none."""
    from gpdml.config.loading import Config, parse_assignment, read_config

    config = read_config(path) if path else None
    for assignment in assignments:
        config = (config or Config("--set", {})).merge(parse_assignment(assignment))
    return config


def _list_card_names(prefix: str = "") -> list[str]:
    return [name for name in workspace.find_files("studies", "*.yaml") if name != "paper" and name.startswith(prefix)]


def _validate_card(_: click.Context, __: click.Parameter, name: str) -> str:
    is_file = name.lower().endswith((".yaml", ".yml"))
    if not is_file and not {name, name.lower()} & set(_list_card_names()):
        raise click.BadParameter(f"there is no run card '{name}'; {suggest_name(name, _list_card_names())}")
    return name


def _validate_assignments(_: click.Context, __: click.Parameter, assignments: tuple[str, ...]) -> tuple[str, ...]:
    for assignment in assignments:
        key, _separator, value = assignment.partition("=")
        if not key.strip() or not value.strip():
            raise click.BadParameter(f"'{assignment}' is not KEY=VALUE, such as search.lambda=1")
    return assignments


card = click.argument("card", callback=_validate_card, shell_complete=lambda _, __, prefix: _list_card_names(prefix))
fit_directory = click.argument("fit_directory", metavar="DIR", type=PATH)
pdf = click.option(
    "--pdf",
    metavar="NAME",
    multiple=True,
    help="A PDF table, or an LHAPDF set's name or directory. Default: the card's.",
)
data = click.option(
    "--data", metavar="SET", multiple=True, help="A data set's name or a file, in place of the default selection."
)
add_data = click.option(
    "--add-data", metavar="SET", multiple=True, help="A data set's name or a file, beside the default selection."
)
config = click.option("--config", type=PATH, metavar="FILE", help="Settings that override those of the card.")
assignments = click.option(
    "--set",
    "assignments",
    metavar="KEY=VALUE",
    multiple=True,
    callback=_validate_assignments,
    help="One setting that overrides the card's, such as search.lambda=1 or data.cuts.minus_t=[0,1].",
)
recipe = click.option("--recipe", type=click.Choice(list(RECIPES)), default=TUNED.name)
seed = create_integer_option("seed", default=0)
jobs = create_integer_option("jobs", help="Worker processes. Default: one for each core.")
storage = click.option(
    "--storage",
    metavar="URL",
    envvar="GPDML_STORAGE",
    show_envvar=True,
    help="Optuna's database. Default: mlruns/optuna.db.",
)
tracking_uri = click.option(
    "--tracking-uri",
    metavar="URI",
    envvar="MLFLOW_TRACKING_URI",
    show_envvar=True,
    help="An MLflow server. Default: mlruns/mlflow.db.",
)
device = click.option("--device", type=click.Choice(DEVICES), default="cpu")
as_json = click.option("--json", "as_json", is_flag=True, help="Print one JSON document.")
