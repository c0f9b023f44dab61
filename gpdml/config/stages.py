"""The hashes that the DVC stages depend on.

DVC compares parameters without their order, and cannot detect a card's tables and code or the installed
software. So each stage depends on an order-sensitive hash of all that determines its result.
"""

import json
from collections.abc import Collection, Iterable
from contextlib import suppress
from importlib.metadata import version
from itertools import product
from pathlib import Path
from typing import Any

from gpdml.config import workspace
from gpdml.config.card import Card
from gpdml.config.code import compute_code_hashes
from gpdml.config.loading import find_card_files, load_card
from gpdml.config.promoted import get_promoted_path, load_promoted
from gpdml.config.recipes import RECIPES, TUNED
from gpdml.support import outputs
from gpdml.support.errors import GpdmlError
from gpdml.support.hashing import compute_hash
from gpdml.support.versions import get_versions

NON_FITTING_PACKAGES = ("analyses", "export", "report", "studies", "tracking")
REPORT_LIBRARIES = ("matplotlib", "seaborn", "pandas", "jinja2")
# From these files a report draws the studies and the published values, and finds the fits whose inputs have changed.
REPORT_PATTERNS = ("studies/*.yaml", "studies/best/*", "data/comparison/*", "data/pdfs/*", "matplotlibrc")
UNREADABLE = "unreadable"  # The stages of an invalid card then run and report the error, and no others are blocked.


def write_inputs() -> None:
    """Write results/inputs/, with RECIPE-CARD.json for each card and fit-CARD-PDF.json for each tuned fit."""
    software_hash = _compute_software_hash(NON_FITTING_PACKAGES)
    documents = {}
    for name in find_card_files():
        for recipe in RECIPES:
            documents[f"{recipe}-{name}"] = _collect_card_inputs(name, recipe, software_hash)
        for pdf, fit_hash in _compute_fit_hashes(name, software_hash).items():
            documents[f"fit-{TUNED.format_fit_name(name, pdf)}"] = {"hash": fit_hash}
    output_directory = workspace.get_results_directory() / "inputs"
    with outputs.write_directory(output_directory, "the cards' inputs") as temporary_directory:
        for stem, document in documents.items():
            (temporary_directory / f"{stem}.json").write_text(json.dumps(document, indent=2) + "\n")


def write_report_inputs() -> None:
    """Write results/report-inputs.json, with the hashes of all that `gpdml report` reads. It runs after the fits."""
    paths = []
    for pattern in REPORT_PATTERNS:
        paths += _list_visible_files(workspace.BUNDLED_DIRECTORY, pattern)
        paths += _list_visible_files(workspace.find_root(), pattern)
    paths += _list_visible_files(workspace.get_results_directory(), "studies/*.json")
    library_versions = [version(name) for name in REPORT_LIBRARIES]
    software_hash = compute_hash(_compute_software_hash(), library_versions)
    cards = [_collect_card_inputs(name, recipe, "") for name, recipe in product(find_card_files(), RECIPES)]
    document = {
        "software": software_hash,
        "cards": compute_hash(cards),
        "files": _compute_files_hash(paths),
        # A manifest has the hashes of its fit's inputs and members.
        "fits": {
            fit.name: outputs.compute_file_hash(fit / workspace.MANIFEST_NAME) for fit in workspace.list_saved_fits()
        },
    }
    outputs.write_file(workspace.get_results_directory() / "report-inputs.json", json.dumps(document, indent=2))


def list_source_files(excluded_packages: Collection[str] = ()) -> list[Path]:
    """Return gpdml's source files and templates, in a fixed order.

    Args:
        excluded_packages: The names of the subpackages to omit.
    """
    excluded_directories = [workspace.PACKAGE_DIRECTORY / name for name in (*excluded_packages, "bundled")]
    paths = [
        path for path in _list_visible_files(workspace.PACKAGE_DIRECTORY, "**/*") if "__pycache__" not in path.parts
    ]
    return [path for path in paths if not any(map(path.is_relative_to, excluded_directories))]


def _collect_card_inputs(name: str, recipe: str, software_hash: str) -> dict[str, Any]:
    """Return the parameters of a card's stages. The dvc.yaml of release 0.3 names these keys, so they must stay.

    Returns:
        `tables`, for the stage that builds the data sets, and `code` and `trials`, for a stage that fits the card
        with any PDF sets.
    """
    try:
        card = load_card(name, recipe=recipe)
        card_hash = _compute_card_hash(card, software_hash)
    except GpdmlError:
        return dict.fromkeys(("tables", "code", "trials"), UNREADABLE)
    tables = {}
    for directory in card.data_directories:
        for path in sorted(workspace.find_path(f"data/{directory}").glob("[!.]*[!~]")):
            tables[f"data/{directory}/{path.name}"] = outputs.compute_file_hash(path) if path.is_file() else ""
    tables["settings"] = compute_hash(software_hash, card.dump_settings())
    promoted_files = workspace.find_files("studies/best", get_promoted_path(card, "*").name)
    trials = {path.name: outputs.compute_file_hash(path) for path in promoted_files.values()}
    return {"tables": tables, "code": compute_hash(card_hash, trials), "trials": trials}


def _compute_fit_hashes(name: str, software_hash: str) -> dict[str, str]:
    """Return, by PDF set, a hash of all that determines a card's tuned fit, except its data sets and PDF table."""
    hashes = dict.fromkeys(workspace.find_files("data/pdfs", "*.csv"), UNREADABLE)
    try:
        card = load_card(name)
        card_hash = _compute_card_hash(card, software_hash)
    except GpdmlError:
        return hashes
    for pdf in hashes:
        with suppress(GpdmlError):
            hashes[pdf] = compute_hash(card_hash, load_promoted(card, pdf).model_dump())
    return hashes


def _compute_card_hash(card: Card, software_hash: str) -> str:
    """Return a hash of the software, the user's code, and the card's settings that can affect the training."""
    return compute_hash(software_hash, compute_code_hashes(card), card.dump_settings("data", "folds", "sampler"))


def _compute_software_hash(excluded_packages: Collection[str] = ()) -> str:
    """Return a hash of the installed versions and of gpdml's source, which distinguishes commits of one version."""
    return compute_hash(get_versions(), _compute_files_hash(list_source_files(excluded_packages)))


def _compute_files_hash(paths: Iterable[Path]) -> str:
    """Return a hash of the files' names and contents, which does not depend on their directories."""
    return compute_hash([(path.name, outputs.compute_file_hash(path)) for path in paths])


def _list_visible_files(directory: Path, pattern: str) -> list[Path]:
    """Return the sorted files that match `pattern`, without hidden files and editors' backups."""
    paths = [path for path in sorted(directory.glob(pattern)) if path.is_file() and not path.name.endswith("~")]
    return [path for path in paths if not any(part.startswith(".") for part in path.relative_to(directory).parts)]
