"""Discovery and loading of cards, which are merged with the recipe's overlay and the user's config."""

import logging
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, Self

from gpdml.config import workspace
from gpdml.config.card import CARD_CLASSES, FORMAT, Card
from gpdml.config.recipes import RECIPES
from gpdml.config.search import BUILT_IN
from gpdml.config.section import validate_section
from gpdml.support.errors import CardError, GpdmlError, suggest_name
from gpdml.support.files import read_text
from gpdml.support.yaml_files import Scalar, parse_yaml, read_yaml

logger = logging.getLogger(__name__)

Purpose = Literal["study", "fit"]
PAPER_OVERLAY_NAME = "paper"
ORIGINAL_CARD_NAMES = ("quark", "gluon")  # These files are cards even without a `hadron` key.
# Parameters of the models' constructors, which receive the hyperparameters as further keyword arguments.
RESERVED_SEARCH_KEYS = ("pdf", "seeds", "anchors")


@dataclass(frozen=True)
class Config:
    """Settings that override a card's.

    Attributes:
        source: Where they come from, such as a file's path, for error messages.
        settings: Only the keys that change, nested as in a card.
    """

    source: str
    settings: dict[str, Any]

    def merge(self, changes: dict[str, Any]) -> Self:
        """Return the config, recursively updated with `changes`."""
        return type(self)(self.source, _merge_settings(self.settings, changes))


def read_config(path: Path) -> Config:
    """Return the config in the YAML file `path`."""
    return Config(str(path), _read_settings(path))


def parse_assignment(assignment: str) -> dict[str, Any]:
    """Return the nested settings for `assignment`, such as `search.lambda=1`, whose value is YAML."""
    dotted_key, _, text = assignment.partition("=")
    settings = parse_yaml(text, f"--set {assignment}")
    if isinstance(settings, Scalar):
        settings.line = 0  # An error must not name a line of a file.
    for key in reversed(dotted_key.split(".")):
        settings = {key.strip(): settings}
    return settings


def find_card_files() -> dict[str, Path]:
    """Return the path of each card, by name. Any other file in studies/ without a `hadron` key is a config."""
    files = workspace.find_files("studies", "*.yaml")
    return {name: path for name, path in files.items() if name in ORIGINAL_CARD_NAMES or _read_hadron(path) is not None}


def _read_hadron(path: Path) -> str | None:
    """Return the value of the file's `hadron` key, or None if it has none.

    An invalid file is searched as text, so that a card with a syntax error is reported as a card of its hadron.
    """
    try:
        hadron = _read_settings(path).get("hadron")
    except GpdmlError:
        text = path.read_text(encoding="utf-8-sig", errors="replace")
        match = re.search(r"""^["']?hadron["']? *:\W*([\w+-]*)""", text, re.MULTILINE)
        hadron = match[1] if match else None
    return None if hadron is None else str(hadron)


def is_outdated(path: Path) -> bool:
    """Return whether the card at `path` may predate format 3, which changed the meaning of lambda."""
    settings = _read_settings(path)
    return "format" not in settings and (path.stem == PAPER_OVERLAY_NAME or "lambda" in settings.get("search", ()))


def load_card(
    name: str,
    config: Config | Path | None = None,
    recipe: str = "tuned",
    purpose: Purpose = "fit",
    *,
    replaces_data: bool = False,
) -> Card:
    """Load and validate a run card.

    Args:
        name: The card's name, or the path of its YAML file.
        config: The settings that override the card's, or their YAML file.
        recipe: "tuned" or "paper".
        purpose: Whether the card is for a "study" or a "fit". It determines which keys of `config` take effect.
        replaces_data: Whether the caller replaces the card's data selection, so that `config` may only cut it.

    Raises:
        CardError: If the card does not exist, if a setting is invalid, or if a key of `config` has no effect.
    """
    path = _find_card_path(name)
    settings = _read_current_settings(path) | {"name": path.stem}
    card = _validate_card(Card, settings, path)
    overlay_file = RECIPES[recipe].overlay_file
    if overlay_file:
        path = workspace.find_path(overlay_file)
        settings = _apply_overlay(settings, path, purpose)
        card = _validate_card(CARD_CLASSES[recipe], settings, path)
    if config is not None:
        config = config if isinstance(config, Config) else read_config(config)
        card = _apply_config(card, settings, config, purpose, replaces_data=replaces_data)
    return card.copy_for_study() if purpose == "study" else card


def _apply_overlay(settings: dict[str, Any], overlay_path: Path, purpose: Purpose) -> dict[str, Any]:
    """Return a card's `settings`, merged with its section of the recipe's overlay file."""
    name = settings["name"]
    sections = {key: section for key, section in _read_current_settings(overlay_path).items() if key != "format"}
    section = sections.get(name)
    if not isinstance(section, dict):
        raise CardError(f"the paper's recipe exists for {' and '.join(sections)}, not for {name}")
    study_settings = section.pop("study", {})
    settings = _merge_settings(settings, section)
    return _merge_settings(settings, study_settings if purpose == "study" else {})


def _validate_card(card_class: type[Card], settings: dict[str, Any], path: Path | str) -> Card:
    """Return the card for `settings`. The rules here apply to a card's file, and not to the card of a saved fit."""
    card = validate_section(card_class, settings, path)
    for name, reference in card.built_in_penalties.items():
        if card.all_penalties[name] != reference:
            raise CardError(
                f"{path}: penalties.{name}: {card.penalties[name]} would replace the built-in penalty '{name}'; "
                "give it another name"
            )
    if "lambda_" in card.search.dimensions:
        raise CardError(f"{path}: search: unknown key 'lambda_'; did you mean 'lambda'?")
    for name in RESERVED_SEARCH_KEYS:
        if name in card.search.dimensions:
            raise CardError(f"{path}: search.{name}: the name '{name}' is reserved; rename the parameter")
    return card


def _apply_config(
    card: Card, settings: dict[str, Any], config: Config, purpose: Purpose, *, replaces_data: bool
) -> Card:
    """Return `card`, which was made from `settings`, with the changes of `config`."""
    changes = config.settings
    for key in changes:
        if key in BUILT_IN:
            raise CardError(f"{config.source}: unknown key '{key}'; did you mean 'search.{key}'?")
        if key == "name" or key in card.recipe.ignored_config_keys[purpose]:
            raise CardError(
                f"{config.source}: key '{key}' has no effect on a {purpose} with --recipe {card.recipe}; remove it"
            )
    settings = _merge_settings(settings, changes)
    card = _validate_card(type(card), settings, config.source)
    if replaces_data and changes.get("data", {}).keys() - {"cuts"}:
        raise CardError(
            f"{config.source}: key 'data' has no effect with --data, which replaces the selection, except for "
            "data.cuts; give only one of them"
        )
    if purpose == "fit":
        for name in changes.get("search", ()):
            _check_fit_override(card, name, config.source)
    if "steps" in changes.get("training", ()) and "steps" not in changes.get("search", ()):
        settings.get("search", {}).pop("steps", None)  # `training.steps` in a config replaces their search.
        return _validate_card(type(card), settings, config.source)
    return card


def _check_fit_override(card: Card, name: str, source: str) -> None:
    """Raise an error unless `search.<name>` of a fit's config takes effect.

    A range takes effect only for an argument of the user's code, which it declares, as it did for the study.
    """
    if not card.search.dimensions[name].is_fixed and name in (*BUILT_IN, "activation"):
        raise CardError(f"{source}: search.{name}: a fit does not search a range or choices; give one fixed value")
    if name not in card.get_fit_constraints():
        section = "training" if name == "steps" else "hyperparameters"
        raise CardError(
            f"{source}: search.{name} has no effect on a fit with --recipe {card.recipe}; set {section}.{name}"
        )


def load_all_cards(hadron: str | None = None) -> list[Card]:
    """Return the cards of `hadron`, or all cards if it is None.

    They are sorted by their number of components, and then with the bundled cards first. An invalid card raises an
    error only if it is a card of `hadron`. Otherwise it is skipped with a warning.
    """

    def get_sort_key(card: Card) -> tuple[int, bool, bool]:
        is_user_defined = not (workspace.BUNDLED_DIRECTORY / "studies" / f"{card.name}.yaml").exists()
        return len(card.components), is_user_defined, "gluon" in card.components

    cards = []
    for name, path in sorted(find_card_files().items()):
        try:
            cards.append(load_card(name))
        except GpdmlError as error:
            if hadron and _read_hadron(path) == hadron:
                raise
            logger.warning(f"The card '{name}' is left out: {error}")
    return sorted((card for card in cards if hadron in (None, card.hadron)), key=get_sort_key)


def load_bundled_card(name: str) -> Card:
    """Return the bundled card `name`, ignoring the workspace's copy."""
    path = workspace.BUNDLED_DIRECTORY / "studies" / f"{name}.yaml"
    return validate_section(Card, _read_settings(path) | {"name": name}, path)


def _find_card_path(name: str) -> Path:
    paths_by_name = workspace.find_files("studies", "*.yaml")
    if name.lower().endswith((".yaml", ".yml")):
        same_name_path = paths_by_name.get(Path(name).stem)
        if same_name_path and read_text(same_name_path) != read_text(Path(name)):
            raise CardError(f"{name} has the name of another card, whose results it would replace; rename it")
        return Path(name)
    path = paths_by_name.get(name) or paths_by_name.get(name.lower())
    if name == PAPER_OVERLAY_NAME or not path:
        raise CardError(f"there is no run card '{name}'; {suggest_name(name, find_card_files())}")
    return path


def _read_current_settings(path: Path) -> dict[str, Any]:
    """Return the settings in `path`, or raise a CardError if the file must be upgraded first."""
    if is_outdated(path):
        is_in_studies = path in workspace.find_files("studies", "*.yaml").values()
        command = "gpdml upgrade" if is_in_studies else f"gpdml upgrade {path}"
        raise CardError(
            f"{path} has no `format` key, and the meaning of lambda changed in gpdml 0.3: run `{command}`, "
            f"which keeps your edits. If you wrote it for this release, add the line 'format: {FORMAT}'"
        )
    return _read_settings(path)


def _read_settings(path: Path) -> dict[str, Any]:
    settings = read_yaml(path)
    if not isinstance(settings, dict):
        raise CardError(f"{path}: expected 'key: value' settings")
    return settings


def _merge_settings(settings: Any, changes: Any) -> Any:
    """Return `settings`, recursively updated with `changes`."""
    if not (isinstance(settings, dict) and isinstance(changes, dict)):
        return changes
    if changes.keys() >= {"low", "high"} or "choices" in changes:  # A complete dimension inherits no key.
        return changes
    return settings | {key: _merge_settings(settings.get(key), change) for key, change in changes.items()}
