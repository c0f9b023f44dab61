"""The descriptions of data sets that `gpdml data` prints."""

from typing import Any

from gpdml.config.loading import load_all_cards
from gpdml.data.dataset import STAND_IN, DataSet
from gpdml.data.selection import SINGLE_T_REASON, find_smallest_card, survey_datasets
from gpdml.physics.kinematics import Stage


def list_datasets() -> list[dict[str, object]]:
    """Return one row for each data set, with the smallest card that reads its directory."""
    rows: dict[tuple[str, str], dict[str, object]] = {}
    for card in load_all_cards():
        for dataset, exclusion_reason in survey_datasets(card):
            row = {
                "set": dataset.name,
                "sector": card.name,
                "observable": dataset.observable_names,
                "points": len(dataset),
                "minus_t": f"{dataset.minus_t.min():.3g} to {dataset.minus_t.max():.3g}",
                "selected": _describe_selection(dataset, exclusion_reason),
            }
            rows.setdefault((dataset.name, dataset.hash), row)
    return list(rows.values())


def describe_dataset(dataset: DataSet) -> dict[str, Any]:
    """Return how the file of `dataset` was interpreted, by the keys of `gpdml data check --json`."""
    card = find_smallest_card(dataset)
    description: dict[str, Any] = {
        "name": dataset.label,
        "hadron": dataset.hadron,
        "observable": dataset.observable_names,
        "sector": card.name if card else "none of the cards can fit it",
        "points": len(dataset),
        "columns": dataset.parse_report.columns,
        "units": dataset.parse_report.units,
        "range": f"|t| from {dataset.minus_t.min():g} to {dataset.minus_t.max():g} GeV^2",
        "normalisation_uncertainty": dataset.normalisation,
    }
    widths = {factor.name: factor.width for factor in dataset.factors if not factor.series}
    if dataset.experiments and widths:
        description["factor"] = [f"{name}, 1 ± {width:.3g}" for name, width in widths.items()]
    description["covariance"] = dataset.covariance is not None
    description |= dataset.conditions
    description["unused"] = list(dataset.parse_report.unused)
    description["note"] = _list_notes(dataset)
    return description


def tabulate_points(dataset: DataSet) -> dict[str, list]:
    """Return the points of `dataset` as columns. A coordinate is None where the observable does not depend on it."""
    columns: dict[str, list] = {}
    if len(dataset.observables) > 1:
        columns["of"] = list(map(str, dataset.point_observables))
    for name, column in dataset.select_columns(Stage.FUNCTIONAL).items():
        rows = zip(dataset.point_observables, column.tolist(), strict=True)
        columns[name] = [value if name in observable.variables else None for observable, value in rows]
    for name, column in dataset.select_columns(Stage.FORMULA).items():
        columns[name] = column.tolist()
    columns["minus_t"] = dataset.minus_t.tolist()
    columns["value"] = dataset.value.tolist()
    columns["error"] = dataset.error.tolist()
    return columns


def _describe_selection(dataset: DataSet, exclusion_reason: str | None) -> str:
    if exclusion_reason:
        return f"no: {exclusion_reason}"
    return f"yes ({STAND_IN})" if dataset.is_stand_in else "yes"


def _list_notes(dataset: DataSet) -> list[str]:
    notes = list(dataset.parse_report.remarks)
    if any(observable.is_squared for observable in dataset.observables):
        notes.append("F2 is the form factor squared, |F|^2")
    if dataset.uninformative_series:
        notes.append(f"no fit uses {', '.join(map(str, dataset.uninformative_series))}, as {SINGLE_T_REASON}")
    return notes
