"""From the keywords that studies, promotions and fits share to picklable inputs of a job."""

import json
import os
import re
import tempfile
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from gpdml.config import code
from gpdml.config.card import Card
from gpdml.config.limits import DEVICES, validate_integer
from gpdml.config.loading import Config, Purpose, load_card, read_config
from gpdml.config.objects import NETWORK_SOURCE, PENALTY_SOURCE, FrozenObject, freeze_object
from gpdml.config.recipes import RECIPES
from gpdml.support.errors import GpdmlError, UsageError, suggest_name

if TYPE_CHECKING:
    from pandas import DataFrame

type PathName = str | PathLike[str]
type Names = PathName | Iterable[PathName] | None
type Tables = PathName | DataFrame | Iterable[PathName | DataFrame] | None
type Settings = Mapping[str, Any] | PathName | Config | None
type UserCode = Callable[..., Any] | str


@dataclass(frozen=True)
class Inputs:
    """What a study or a fit is of.

    Attributes:
        card_name: The card's name or file.
        recipe_name: A key of `RECIPES`.
        pdfs: The PDF sets, or none for the card's.
        data: The data sets or files that replace the card's selection.
        add_data: The data sets or files that extend it.
        config: The settings that override the card's, with the references of any user's code.
        objects: The user's Python objects, by their references.
    """

    card_name: str
    recipe_name: str
    pdfs: tuple[str, ...]
    data: tuple[str, ...]
    add_data: tuple[str, ...]
    config: Config | None
    objects: Mapping[str, FrozenObject] = field(default_factory=dict)

    @property
    def is_card_unchanged(self) -> bool:
        """Whether they are the card's own settings and data."""
        return not (self.config or self.data or self.add_data)

    def load_card(self, purpose: Purpose) -> Card:
        """Return the card with its config, and make the user's objects available to this process and its workers."""
        code.register_objects(self.objects)
        return load_card(self.card_name, self.config, self.recipe_name, purpose, replaces_data=bool(self.data))


@dataclass(frozen=True)
class RunOptions:
    """The keywords that `run_study` and `run_fit` share, beside their `Inputs`."""

    seed: int
    jobs: int | None
    tracking_uri: str | None
    device: str

    @classmethod
    def from_keywords(cls, seed: int, jobs: int | None, tracking_uri: str | None, device: str) -> Self:
        """Validate `seed` and `jobs`, and take the default `tracking_uri` from the caller's environment."""
        return cls(
            seed=validate_integer("seed", seed),
            jobs=None if jobs is None else validate_integer("jobs", jobs),
            tracking_uri=tracking_uri or os.environ.get("MLFLOW_TRACKING_URI"),
            device=device,
        )


@contextmanager
def prepare_inputs(
    card: PathName,
    recipe: str,
    pdf: Names,
    data: Tables,
    add_data: Tables,
    config: Settings,
    network: UserCode | None,
    penalties: Mapping[str, UserCode] | None,
) -> Iterator[Inputs]:
    """Yield the inputs that the keywords of `run_study` describe. DataFrames are files until the context ends."""
    check_choice("recipe", recipe, RECIPES)
    objects: dict[str, FrozenObject] = {}
    full_config = _add_user_code(_convert_config(config), network, penalties, objects)
    pdfs = tuple(map(os.fspath, _list_items(pdf)))
    with tempfile.TemporaryDirectory(prefix="gpdml-") as directory:
        tables = _list_items(data)
        names = _convert_tables([*tables, *_list_items(add_data)], Path(directory))
        try:
            yield Inputs(
                os.fspath(card), recipe, pdfs, names[: len(tables)], names[len(tables) :], full_config, objects
            )
        except GpdmlError as error:
            error.args = (
                re.sub(rf"{re.escape(directory + os.sep)}(\S+)\.csv", r"the DataFrame '\1' as CSV", str(error)),
            )
            raise


def check_choice(name: str, value: object, choices: Iterable[str]) -> None:
    """Raise a `UsageError` unless the option `name` has one of the `choices` as its `value`."""
    if value not in list(choices):
        raise UsageError(f"unknown {name} {value!r}; {suggest_name(str(value), choices)}")


def check_device(device: str) -> None:
    """Raise an error unless `device` is known and present."""
    check_choice("device", device, DEVICES)
    if device == "cuda":
        from gpdml.fitting.trainer import check_gpu_available

        check_gpu_available()


def _list_items(items: Any) -> list[Any]:
    """Return a list of names or tables, from None, one of them or an iterable of them."""
    if items is None:
        return []
    is_single = isinstance(items, str | PathLike | Mapping) or hasattr(items, "columns")
    return [items] if is_single else list(items)


def _convert_tables(tables: list[Any], directory: Path) -> tuple[str, ...]:
    """Return the name or the path of each table. A DataFrame is written to `directory`."""
    names = []
    frame_count = 0
    for table in tables:
        if isinstance(table, str | PathLike):
            names.append(os.fspath(table))
            continue
        from gpdml.data.frames import write_frame  # It imports pandas.

        frame_count += 1
        names.append(str(write_frame(table, directory, f"frame_{frame_count}")))
    return tuple(names)


def _convert_config(config: Settings) -> Config | None:
    if config is None or isinstance(config, Config):
        return config
    if isinstance(config, str | PathLike):
        return read_config(Path(config))
    try:
        settings = json.loads(json.dumps(dict(config), default=_convert_to_json))
    except (TypeError, ValueError) as error:
        raise UsageError(f"config must be a path, or a dict of numbers, text, lists and dicts: {error}") from None
    return Config("config", settings) if settings else None


def _convert_to_json(value: Any) -> Any:
    if hasattr(value, "tolist"):
        return value.tolist()
    raise TypeError(f"it holds a {type(value).__name__}. Give code as `network` or `penalties`")


def _add_user_code(
    config: Config | None,
    network: UserCode | None,
    penalties: Mapping[str, UserCode] | None,
    objects: dict[str, FrozenObject],
) -> Config | None:
    """Return `config` with the references of `network` and `penalties`, and add those that are objects to `objects`."""

    def get_reference(value: UserCode, source: str, name: str) -> str:
        if isinstance(value, str):
            return value
        reference = f"{source}:{re.sub(r'\W', '', name)}"
        if not callable(value):
            raise UsageError(f"{reference} must be a class or a function, and is a {type(value).__name__}")
        objects[reference] = freeze_object(value, reference)
        return reference

    changes: dict[str, Any] = {}
    if network is not None:
        if hasattr(network, "state_dict") and not isinstance(network, type):
            raise UsageError(
                f"network must be the class {type(network).__name__}, not an instance: each member builds its own"
            )
        definition = getattr(network, "func", network)  # of a functools.partial
        changes["network"] = get_reference(network, NETWORK_SOURCE, getattr(definition, "__name__", "network"))
    if penalties:
        if not isinstance(penalties, Mapping):
            raise UsageError("penalties must be a dict of functions by name, such as {'flat': flat}")
        changes["penalties"] = {name: get_reference(value, PENALTY_SOURCE, name) for name, value in penalties.items()}
    if not changes:
        return config
    return (config or Config("config", {})).merge(changes)
