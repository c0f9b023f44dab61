"""Writing a data set in gpdml's own format, which reads back to the same numbers and the same hash."""

from pathlib import Path

import numpy as np

from gpdml.data.dataset import DataSet
from gpdml.physics.flavours import CHARGE
from gpdml.physics.kinematics import VARIABLES, Stage
from gpdml.support.files import format_comment_header, format_csv, replace_atomically, write_text


def get_covariance_path(table_path: Path) -> Path:
    """Return the path of the covariance matrix that belongs to the table at `table_path`."""
    return table_path.with_suffix(".covariance.npy")


def write_dataset(dataset: DataSet, path: Path) -> None:
    """Write `dataset` as a CSV file at `path`, and any covariance beside it."""
    # The first key tells the reader that the notes were checked, and may describe the original file's units.
    keys: dict[str, object] = {"imported_from": dataset.name, **dataset.notes, "hadron": dataset.hadron}
    columns: dict[str, list] = {}
    for name, attribute in (("observable", "symbol"), ("flavour", "flavour")):
        texts = {observable: getattr(observable, attribute) for observable in dataset.observables}
        if len(set(texts.values())) == 1:
            keys[name] = next(iter(texts.values()))
        else:
            columns[name] = [texts[observable] for observable in dataset.point_observables]
    if keys.get("flavour") == CHARGE and all(observable.kind != "E" for observable in dataset.observables):
        del keys["flavour"]
    scales = [observable.functional.mu for observable in dataset.observables if observable.depends_on_scale]
    if scales:
        keys["scale"] = f"{scales[0]!r} GeV"
    for name, value in dataset.conditions.items():
        keys[name] = f"{value!r} {VARIABLES[name].unit}"
    if dataset.normalisation:
        keys["normalisation_uncertainty"] = dataset.normalisation
    if dataset.covariance is not None:
        keys["covariance"] = get_covariance_path(path).name
        with replace_atomically(get_covariance_path(path)) as temporary_path:
            np.save(temporary_path, dataset.covariance)
    write_text(path, format_comment_header(keys) + format_csv(columns | _collect_numeric_columns(dataset)))


def _collect_numeric_columns(dataset: DataSet) -> dict[str, list]:
    columns: dict[str, list] = {}
    for name, column in dataset.select_columns(Stage.FUNCTIONAL).items():
        rows = zip(dataset.point_observables, column.tolist(), strict=True)
        columns[name] = [value if name in observable.variables else "" for observable, value in rows]
    columns["minus_t"] = dataset.minus_t.tolist()
    columns["value"] = dataset.value.tolist()
    columns["error"] = dataset.error.tolist()
    for name, column in dataset.select_columns(Stage.FORMULA).items():
        columns[name] = column.tolist()
    if dataset.experiments:
        columns["norm [%]"] = [f"{100 * experiment.normalisation:.12g}" for experiment in dataset.experiments]
        columns["experiment"] = [experiment.name for experiment in dataset.experiments]
    return columns
