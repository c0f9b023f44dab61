"""The upgrade of a card of release 0.1 or 0.2 to the current format, which preserves its user's edits."""

from pathlib import Path
from typing import Any

import yaml

from gpdml.config.card import FORMAT, get_quark_charge
from gpdml.config.loading import PAPER_OVERLAY_NAME, is_outdated
from gpdml.config.search import DEFAULT_RANGES, LINEAR_HYPERPARAMETERS
from gpdml.config.workspace import BUNDLED_DIRECTORY
from gpdml.formats.editing import dump_edited_yaml, load_editable_yaml, parse_editable_yaml
from gpdml.support.errors import CardError

OLD_DEFAULTS = yaml.safe_load(Path(__file__).with_name("old_defaults.yaml").read_text())
FIELD_WIDTH_FACTOR = 0.55 / 0.4  # the current default over that of 0.2
OBSOLETE_MARKER = "gone"  # in old_defaults.yaml, for a setting that is deleted whatever its value


def upgrade_card(path: Path) -> str:
    """Return the text of the card `path` in the current format. The file is not changed.

    Raises:
        CardError: If the file is not a card of release 0.1 or 0.2.
    """
    card = load_editable_yaml(path)
    if is_outdated(path):
        upgrade = _upgrade_paper if path.stem == PAPER_OVERLAY_NAME else _upgrade_tuned
        try:
            upgrade(card, path.stem)
        except (AttributeError, KeyError, TypeError, ValueError) as error:
            raise CardError(f"{path} is not a card of gpdml 0.1 or 0.2 ({error!r}); nothing was changed") from None
    card.insert(0, "format", FORMAT)
    return dump_edited_yaml(path, card)


def _upgrade_paper(sections: Any, name: str) -> None:
    """Upgrade the paper's recipe, in which lambda has kept its meaning."""
    release = "0.2"
    for section in sections.values():
        if "trials" in section:
            release = "0.1"
            section["hyperparameters"] = next(iter(section.pop("trials").values()))
    _merge_defaults(sections, OLD_DEFAULTS[release][name], _load_bundled_settings(name))
    for section in sections.values():
        study = section.get("study", {})
        if "steps" in study.get("training", ()):  # The user chose the steps, so they are not searched.
            study.get("search", {}).pop("steps", None)


def _upgrade_tuned(card: Any, name: str) -> None:
    release = "0.2" if "hadron" in card else "0.1"
    _upgrade_search(card["search"], release)
    _upgrade_defaults(card, name, release)
    _rescale_field_widths(card["components"])
    for quark in card.get("charges", ()):
        card["charges"][quark] = f"{round(3 * get_quark_charge(quark))}/3"


def _upgrade_search(search: Any, release: str) -> None:
    """Keep the scale of each range, and reset the range of lambda, whose meaning has changed."""
    if release == "0.1":  # Its ranges were linear by default.
        for key, entry in search.items():
            if key not in LINEAR_HYPERPARAMETERS and isinstance(entry, list | dict) and "log" not in entry:
                search[key] = _create_range_entry(*_parse_range(key, entry)[:2], is_log=False)
    low, high, is_log = _parse_range("lambda", search["lambda"])
    search["lambda"] = _create_range_entry(*DEFAULT_RANGES["lambda"], is_log=is_log or low == high)


def _upgrade_defaults(card: Any, name: str, release: str) -> None:
    origin = _find_origin(card, name, release)
    old_defaults = dict(OLD_DEFAULTS[release][origin or "quark"])
    if origin is None:  # The bundled cards differed only in their steps, so any value may be the user's choice.
        del old_defaults["training"]
    new_defaults = _load_bundled_settings(origin or "quark")
    if release != "0.1":
        new_defaults = {key: new_defaults[key] for key in old_defaults if key in new_defaults}
    _merge_defaults(card, old_defaults, new_defaults)


def _rescale_field_widths(components: Any) -> None:
    # All widths are read before any is written, as components may share their prior through a YAML alias.
    old_widths = [(prior, float(prior["field_width"])) for prior in components.values() if "field_width" in prior]
    for prior, width in old_widths:
        prior["field_width"] = round(width * FIELD_WIDTH_FACTOR, 6)


def _find_origin(card: Any, name: str, release: str) -> str | None:
    """Return the name of the bundled card that `card` is a copy of, or None if none has its name or components."""
    origins = [origin for origin in OLD_DEFAULTS[release] if origin != PAPER_OVERLAY_NAME]
    if name in origins:
        return name
    if release == "0.1":  # Its cards had no components, and equal defaults.
        return "quark"
    for origin in origins:
        if set(_load_bundled_settings(origin)["components"]) == set(card["components"]):
            return origin
    return None


def _merge_defaults(settings: Any, old_defaults: Any, new_defaults: Any) -> None:
    """Give its new default to each of the user's `settings` that still has the old default, or that is new."""
    for key in dict.fromkeys([*new_defaults, *old_defaults]):
        value = settings.get(key)
        old_default = old_defaults.get(key)
        new_default = new_defaults.get(key)
        if all(map(_is_section, (value, old_default, new_default))):
            _merge_defaults(value, old_default, new_default)
        elif old_default == OBSOLETE_MARKER or (
            _parse_range(key, value) == _parse_range(key, old_default) != _parse_range(key, new_default)
        ):
            if new_default is None:
                settings.pop(key, None)
            else:
                settings[key] = new_default


def _is_section(entry: Any) -> bool:
    """Return whether `entry` is a mapping of settings, and not a range."""
    return isinstance(entry, dict) and "low" not in entry


def _parse_range(key: str, entry: Any) -> Any:
    """Return (low, high, is_log) if `key` is a hyperparameter, and otherwise `entry` unchanged."""
    if key not in DEFAULT_RANGES or entry is None:
        return entry
    if not isinstance(entry, dict):
        bounds = entry if isinstance(entry, list) else [entry, entry]
        entry = dict(zip(("low", "high"), bounds, strict=False))  # A user's list may have any length.
    low = float(entry["low"])
    high = float(entry["high"])
    return low, high, entry.get("log", key not in LINEAR_HYPERPARAMETERS and low > 0)


def _create_range_entry(low: float, high: float, *, is_log: bool) -> Any:
    """Return a range as a YAML mapping that is written on one line."""
    return parse_editable_yaml(f"{{low: {low:g}, high: {high:g}, log: {str(is_log).lower()}}}")


def _load_bundled_settings(name: str) -> dict[str, Any]:
    card = load_editable_yaml(BUNDLED_DIRECTORY / f"studies/{name}.yaml")
    return {key: value for key, value in card.items() if key != "format"}
