"""Adding a user's table to the workspace."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from gpdml.config import workspace
from gpdml.config.card import Card
from gpdml.config.loading import load_all_cards
from gpdml.data import catalogue, pdf_sets
from gpdml.data.dataset import DataSet
from gpdml.data.problem import check_card_compatible, check_pdf_compatible
from gpdml.data.selection import (
    drop_uninformative_series,
    find_smallest_card,
    find_successor,
    survey_datasets,
    validate_selection,
)
from gpdml.data.writer import get_covariance_path, write_dataset
from gpdml.support.errors import ArgumentError, DataError, StorageError
from gpdml.support.files import check_writable, sanitise_file_name

logger = logging.getLogger(__name__)


def annotate_import(dataset: DataSet, source_path: Path, name: str | None) -> DataSet:
    """Return `dataset` renamed to `name`, with notes of its `source_path` and of the reader's caveats."""
    notes = {**dataset.notes, "imported_from": source_path.name}
    caveats = dataset.parse_report.caveats
    if caveats:
        notes["note"] = "; ".join(filter(None, [notes.get("note"), *caveats]))
    return replace(dataset, name=name or sanitise_file_name(dataset.name), notes=notes)


def choose_card(dataset: DataSet) -> Card:
    """Return the smallest card that can fit `dataset`, or else the closest, whose check then names what it lacks.

    Raises:
        DataError: If no card has the hadron of `dataset`.
    """
    cards = load_all_cards(dataset.hadron)
    if not cards:
        raise DataError(f"no card in studies/ has the hadron '{dataset.hadron}'; write one first (docs/cards.md)")
    is_e_required = any(observable.kind != "H" for observable in dataset.observables)
    return find_smallest_card(dataset) or max(reversed(cards), key=lambda card: card.has_e and is_e_required)


def check_fittable(dataset: DataSet, *, has_fit: bool) -> None:
    """Check that a card can fit `dataset`.

    Args:
        dataset: The set to check.
        has_fit: Whether a saved fit has predicted the set. Its card can then fit it, even if it is not in studies/.

    Raises:
        DataError: If no card can fit the set, or none of its curves constrains a fit.
    """
    drop_uninformative_series(dataset)
    if has_fit:
        return
    if dataset.hadron == "proton" and not load_all_cards("proton"):  # gpdml supplies this card as an example.
        logger.warning(
            "Note: studies/ has no card of the proton. To fit this table, copy the nucleon's there (docs/nucleon.md)."
        )
        return
    check_card_compatible(choose_card(dataset), dataset)


def store_dataset(dataset: DataSet, card: Card, source_path: Path, *, force: bool = False) -> Path:
    """Write `dataset` to the last data directory of `card`, if the card's selection can then be fitted.

    Args:
        dataset: The set to store, whose name becomes the stem of the file.
        card: The card that is to read it.
        source_path: The file that it was read from, which is never overwritten.
        force: Whether a stored .csv file of the same name may be replaced.

    Returns:
        The path of the stored table.

    Raises:
        ArgumentError: If the set's name is not a valid file name.
        DataError: If `card` cannot fit the set together with its other data.
        StorageError: If another file would be overwritten.
    """
    _check_first_imported_pdf(dataset, card)
    _check_name(dataset.name)
    directory = Path("data", card.data_directories[-1])
    file_name = f"{dataset.name}.csv"
    target_path = workspace.find_path(directory) / file_name
    _check_table_conflict(card, target_path, source_path, force=force)
    survey = [(other, reason) for other, reason in survey_datasets(card) if other.name != dataset.name]
    _check_matrix_conflict(get_covariance_path(target_path), [other for other, _ in survey])
    selected = [other for other, reason in survey if reason is None]
    retained = [other for other in selected if not find_successor(other, [dataset])]
    validate_selection(card, [dataset] if "superseded_by" in dataset.notes else [dataset, *retained])
    check_writable(workspace.find_root() / directory)
    path = workspace.ensure_local_directory(directory) / file_name
    write_dataset(dataset, path)
    if dataset.covariance is None:
        get_covariance_path(path).unlink(missing_ok=True)  # The replaced set may have had one.
    return path


def _check_first_imported_pdf(dataset: DataSet, card: Card) -> None:
    """Check `dataset` against the first PDF set of `card` that is already imported, if there is one."""
    imported_names = [name for name in card.pdfs if name in pdf_sets.find_pdf_tables()]
    for pdf in pdf_sets.resolve(imported_names[:1], card):
        check_pdf_compatible(card, pdf, dataset)


def _check_name(name: str) -> None:
    sanitised_name = sanitise_file_name(name)
    if name != sanitised_name or name.endswith(catalogue.MATRIX_SUFFIXES):
        raise ArgumentError(f"'{name}' is not a valid file name; try --name {sanitised_name.replace('.', '_')}")


def _check_table_conflict(card: Card, target_path: Path, source_path: Path, *, force: bool) -> None:
    existing_path = catalogue.find_card_tables(card).get(target_path.stem)
    if not existing_path:
        return
    if existing_path.samefile(source_path):
        raise StorageError(
            f"{source_path} is already among the card's data, and a copy in gpdml's format would overwrite it"
        )
    if not force or existing_path != target_path:
        raise StorageError(f"{existing_path} exists; choose another --name, or replace a .csv with --force")


def _check_matrix_conflict(matrix_path: Path, others: Sequence[DataSet]) -> None:
    owners = {other.parse_report.matrix.resolve(): other.name for other in others if other.parse_report.matrix}
    owner = owners.get(matrix_path.resolve())
    if owner:
        raise StorageError(f"{matrix_path} belongs to '{owner}', and would be lost; choose another --name")
