"""Selecting the data sets of a study or a fit, and validating the selection."""

import logging
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cache
from itertools import chain, combinations
from pathlib import Path

import numpy as np

from gpdml.config import workspace
from gpdml.config.card import Card
from gpdml.config.loading import load_all_cards
from gpdml.data import catalogue
from gpdml.data.cuts import apply_cuts
from gpdml.data.dataset import HYPOTHETICAL, DataSet
from gpdml.data.problem import check_card_compatible, check_experiment_count
from gpdml.data.reader import read_dataset
from gpdml.readers.table import MAX_POINTS
from gpdml.support.errors import ArgumentError, CardError, DataError, GpdmlError, suggest_name

logger = logging.getLogger(__name__)
_warn_once = cache(logger.warning)  # One command may select its data several times.

MAX_SERIES = 500
SINGLE_T_REASON = "a curve whose size would come from the PDF has a free factor, which absorbs its only value of t"
# Two points are duplicates if t and the value agree to these decimals, and the errors to this relative tolerance.
DUPLICATE_DECIMALS = 5
DUPLICATE_ERROR_TOLERANCE = 1e-3


def survey_datasets(card: Card) -> list[tuple[DataSet, str | None]]:
    """Return each data set of `card`, with the reason why it is not selected by default, or None if it is."""
    datasets = []
    for directory in catalogue.list_data_directories(card):
        datasets += catalogue.read_directory(directory)
    candidates = [dataset for dataset in datasets if dataset.name not in card.data.exclude]
    return [(dataset, _find_exclusion_reason(card, dataset, candidates)) for dataset in datasets]


def select_datasets(card: Card, data: Sequence[str] = (), added_names: Sequence[str] = ()) -> tuple[DataSet, ...]:
    """Read, cut and validate the data sets of a study or a fit, and log the reader's caveats.

    Args:
        card: The run card.
        data: The sets that replace the card's default selection. Each is a set's name, a file or a directory.
        added_names: Further sets, specified in the same way.

    Returns:
        The sets as `validate_selection` returns them.

    Raises:
        ArgumentError: If a name in `data` or `added_names` is unknown.
        CardError: If `card` names a data directory or an excluded set that does not exist.
        DataError: If the sets cannot be fitted together.
    """
    selected = [] if data else _read_default_selection(card)
    for name in (*data, *added_names):
        selected += _read_named_datasets(card, name)
    datasets = validate_selection(card, apply_cuts(selected, card.data.cuts))
    for dataset in selected:
        if _is_replaced_stand_in(dataset, selected):
            _warn_once(f"Note: '{dataset.label}' is left out, as measured points replace it.")
        for caveat in dataset.parse_report.caveats:
            _warn_once(f"{dataset.name}: {caveat}")
    return datasets


def read_planned_dataset(name: str, card: Card) -> DataSet:
    """Read a planned measurement, which is a table of kinematics and errors.

    Args:
        name: Its file, or its name in data/planned/.
        card: The run card, which must be able to fit it.
    """
    planned_paths = workspace.find_files("data/planned", "*.*")
    is_file = Path(name).is_file()
    if not is_file and name not in planned_paths:
        suggestion = suggest_name(name, planned_paths)
        raise ArgumentError(f"'{name}' is neither a file nor a planned measurement; {suggestion}")
    dataset = read_dataset(Path(name) if is_file else planned_paths[name], planned=True)
    check_card_compatible(card, dataset)
    return replace(drop_uninformative_series(dataset), notes={**dataset.notes, "origin": HYPOTHETICAL})


def drop_uninformative_series(dataset: DataSet) -> DataSet:
    """Return `dataset` without its curves that constrain nothing.

    Raises:
        DataError: If it has no other curves.
    """
    uninformative = dataset.uninformative_series
    if not uninformative:
        return dataset
    if len(uninformative) == len(dataset.series):
        raise DataError(f"'{dataset.name}' constrains nothing: {SINGLE_T_REASON}. Give a second value of t")
    _warn_once(f"{dataset.name}: left out {', '.join(map(str, uninformative))}, as {SINGLE_T_REASON}")
    dropped_points = np.concatenate([dataset.series[series] for series in uninformative])
    return dataset.select_points(np.delete(np.arange(len(dataset)), dropped_points))


def can_fit(card: Card, dataset: DataSet) -> bool:
    """Return whether `dataset` passes `check_card_compatible`."""
    try:
        check_card_compatible(card, dataset)
    except GpdmlError:
        return False
    return True


def find_smallest_card(dataset: DataSet) -> Card | None:
    """Return the first card of its hadron that can fit `dataset`, or None."""
    return next((card for card in load_all_cards(dataset.hadron) if can_fit(card, dataset)), None)


def validate_selection(card: Card, datasets: Sequence[DataSet]) -> tuple[DataSet, ...]:
    """Return `datasets` sorted by name, without replaced stand-ins and without curves that constrain nothing.

    Raises:
        DataError: If no set remains, the selection is too large, `card` cannot fit a set, or points would count twice.
    """
    retained = [dataset for dataset in datasets if not _is_replaced_stand_in(dataset, datasets)]
    selected = sorted(map(drop_uninformative_series, retained), key=lambda dataset: dataset.name)
    if not selected:
        raise DataError(f"the {card.name} card has no data; add some with `gpdml data import`, or give --data")
    _check_selection_size(selected)
    _check_unique_names(selected)
    for dataset in selected:
        check_card_compatible(card, dataset)
        if card.is_baryon and any(observable.is_squared for observable in dataset.observables):
            raise DataError(f"'{dataset.name}' is read as |F|^2, which no baryon has; title Pauli's form factor F_2^p")
        successor = find_successor(dataset, selected)
        if successor and not card.data.keep_superseded:
            raise DataError(f"'{successor}' supersedes '{dataset.name}'; with both, the same events would count twice")
    _check_no_duplicate_points(selected, keep_superseded=card.data.keep_superseded)
    return tuple(selected)


def describe_dataset_changes(recorded_hashes: Mapping[str, str], datasets: Sequence[DataSet]) -> str:
    """Return how `datasets` differ from the sets with `recorded_hashes`, or an empty string if they do not."""
    current_hashes = {dataset.name: dataset.hash for dataset in datasets}
    common_names = current_hashes.keys() & recorded_hashes.keys()
    names_by_change = {
        "added": current_hashes.keys() - recorded_hashes.keys(),
        "changed": {name for name in common_names if current_hashes[name] != recorded_hashes[name]},
        "left out": recorded_hashes.keys() - current_hashes.keys(),
    }
    return "; ".join(f"{change}: {', '.join(sorted(names))}" for change, names in names_by_change.items() if names)


def find_successor(dataset: DataSet, others: Sequence[DataSet]) -> str | None:
    """Return the name of the first of `others` that supersedes `dataset`, by the notes of either, or None."""
    for other in others:
        if other.name == dataset.notes.get("superseded_by"):
            return other.name
        superseded_names = other.notes.get("supersedes", "").replace(",", " ").split()
        if dataset.name in superseded_names and other is not dataset:
            return other.name
    return None


def _find_exclusion_reason(card: Card, dataset: DataSet, candidates: Sequence[DataSet]) -> str | None:
    if dataset not in candidates:
        return "excluded in the config"
    if dataset.is_hypothetical:
        return HYPOTHETICAL
    successor = dataset.notes.get("superseded_by") or find_successor(dataset, candidates)
    if successor and not card.data.keep_superseded:
        return f"superseded by {successor}"
    if _is_replaced_stand_in(dataset, candidates):
        return "a stand-in, replaced by real points"
    return None


def _read_default_selection(card: Card) -> list[DataSet]:
    catalogue.check_data_directories(card)
    table_paths = catalogue.find_card_tables(card)
    unknown_names = set(card.data.exclude) - table_paths.keys()
    if unknown_names and card.recipe.checks_exclusions:  # The paper's list names sets that a workspace need not have.
        name = min(unknown_names)
        raise CardError(f"data.exclude: unknown data set '{name}'; {suggest_name(name, table_paths)}")
    return [dataset for dataset, exclusion_reason in survey_datasets(card) if exclusion_reason is None]


def _read_named_datasets(card: Card, name: str) -> list[DataSet]:
    """Read `name` as a file, or else as one of the sets of `card`, or else as a directory."""
    if Path(name).is_file():
        return [read_dataset(Path(name))]
    table_paths = catalogue.find_card_tables(card)
    if name in table_paths:
        return [read_dataset(table_paths[name])]
    if name and Path(name).is_dir():
        return catalogue.read_directory(Path(name))
    raise ArgumentError(f"'{name}' is neither a file nor a {card.name} data set; {suggest_name(name, table_paths)}")


def _is_replaced_stand_in(dataset: DataSet, others: Sequence[DataSet]) -> bool:
    """Return whether `dataset` is a stand-in for a quantity that measured points of `others` constrain."""
    measured_observables = chain.from_iterable(other.max_minus_t for other in others if other.is_measured)
    measured_quantities = {observable.quantity for observable in measured_observables}
    return dataset.is_stand_in and any(observable.quantity in measured_quantities for observable in dataset.observables)


def _check_selection_size(datasets: Sequence[DataSet]) -> None:
    point_count = sum(map(len, datasets))
    if point_count > MAX_POINTS:
        raise DataError(f"{point_count:,} points are selected; a fit takes up to {MAX_POINTS:,}")
    series_count = sum(len(dataset.series) for dataset in datasets)
    if series_count > MAX_SERIES:
        raise DataError(f"the data hold {series_count:,} moments and values of x; a fit takes up to {MAX_SERIES}")
    factors = chain.from_iterable(dataset.factors for dataset in datasets)
    check_experiment_count(sum(factor.series is None for factor in factors), "the selection")


def _check_unique_names(datasets: Sequence[DataSet]) -> None:
    for name, count in Counter(dataset.name for dataset in datasets).items():
        if count > 1:
            raise DataError(f"the data set '{name}' is selected twice (or two files have that name)")


def _check_no_duplicate_points(datasets: Sequence[DataSet], *, keep_superseded: bool) -> None:
    """Reject a point that two sets hold with the same error, and sets that share half their points with any error.

    Value and t alone can agree by chance: NA7 and Dally 1982 both have |F|^2 = 0.857 at 0.039 GeV^2. With
    `keep_superseded`, a set may share points with its successor.
    """
    errors = {dataset: _collect_errors_by_point(dataset) for dataset in datasets}
    for first, second in combinations(datasets, 2):
        common_points = errors[first].keys() & errors[second].keys()
        if not common_points:
            continue
        if keep_superseded and (find_successor(first, [second]) or find_successor(second, [first])):
            continue
        error_ratios = (errors[first][point] / errors[second][point] for point in common_points)
        has_duplicate = any(abs(ratio - 1) < DUPLICATE_ERROR_TOLERANCE for ratio in error_ratios)
        if has_duplicate or 2 * len(common_points) >= min(len(first), len(second)):
            min_minus_t = min(minus_t for minus_t, _, _ in common_points)
            raise DataError(
                f"'{first.name}' and '{second.name}' hold the same points (one at -t = {min_minus_t:g} GeV^2), "
                "which would count twice; select one of them"
            )


def _collect_errors_by_point(dataset: DataSet) -> dict[tuple, float]:
    """Return each error by its point's |t|, value and curve. Points at t = 0 are omitted, as every F is 1 there."""
    errors: dict[tuple, float] = {}
    for series, all_points in dataset.series.items():
        points = all_points[dataset.minus_t[all_points] > 0]
        values = np.abs(dataset.value[points]) ** 0.5 if series.observable.is_squared else dataset.value[points]
        curve_key = (str(series.observable.quantity), series.values)
        rows = zip(dataset.minus_t[points].tolist(), values.tolist(), dataset.error[points].tolist(), strict=True)
        for minus_t, value, error in rows:
            errors[round(minus_t, DUPLICATE_DECIMALS), round(value, DUPLICATE_DECIMALS), curve_key] = error
    return errors
