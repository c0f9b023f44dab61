"""Checks for unphysical and duplicate points, which indicate a mistake in a table or in its interpretation."""

from collections.abc import Iterator

import numpy as np

from gpdml.data.dataset import DataSet
from gpdml.physics import nucleon
from gpdml.physics.flavours import CHARGE, FLAVOUR_NAMES
from gpdml.physics.functionals import MellinMoment
from gpdml.physics.kinematics import Stage

IMPLAUSIBLE_SIGMAS = 5
VALUE_TOLERANCE = 0.1  # absolute; allows for a normalisation error that is not stated
MAX_FORWARD_MINUS_T = 1e-3  # GeV^2. Below it, a point counts as being at t = 0.
MAX_ESTIMATE_MINUS_T = 1  # GeV^2. Up to it, the estimates of nucleon form factors hold within a factor of two.


def find_implausible_points(dataset: DataSet) -> Iterator[tuple[int, str]]:
    """Yield the index and an error message for each point whose value is impossible for its observable."""
    for (observable, _), points in dataset.series.items():
        minus_t = dataset.minus_t[points]
        value = dataset.value[points]
        margin = IMPLAUSIBLE_SIGMAS * dataset.error[points]
        is_charge_form_factor = (observable.kind, observable.flavour) == ("H", CHARGE)
        is_moment_of_h = observable.kind == "H" and isinstance(observable.functional, MellinMoment)
        masks_by_message = {}
        if is_charge_form_factor or (is_moment_of_h and observable.depends_on_scale):
            message = "the value is far above 1, so not spacelike; timelike data cannot be fitted"
            masks_by_message[message] = value - margin > 1 + VALUE_TOLERANCE
        if is_moment_of_h and observable.flavour in (CHARGE, *FLAVOUR_NAMES):
            masks_by_message[f"the value is far below zero, but {observable} is positive"] = value + margin < 0
        if is_charge_form_factor or observable.functional.relative:
            tolerance = np.maximum(margin + IMPLAUSIBLE_SIGMAS * dataset.normalisation, VALUE_TOLERANCE)
            message = "F is 1 at t = 0, as is a ratio, so this must be another observable; name it with --observable"
            masks_by_message[message] = (np.abs(value - 1) > tolerance) & (minus_t < MAX_FORWARD_MINUS_T)
        if observable.symbol in nucleon.MEASUREMENTS:
            estimate = nucleon.estimate_measurement(observable.symbol, dataset.kinematics)[points]
            lower_bound, upper_bound = np.sort([estimate / 2, 2 * estimate], axis=0)
            is_too_low = value + margin < lower_bound - VALUE_TOLERANCE
            is_too_high = value - margin > upper_bound + VALUE_TOLERANCE
            message = (
                f"over a factor of two from any {observable}; check its sign and units, "
                "and whether it is divided by mu or G_D"
            )
            masks_by_message[message] = (is_too_low | is_too_high) & (minus_t <= MAX_ESTIMATE_MINUS_T)
        for message, is_implausible in masks_by_message.items():
            for point in points[is_implausible]:
                yield point, message


def find_repeated_points(dataset: DataSet, column_numbers: np.ndarray) -> Iterator[tuple[int, str]]:
    """Find points that duplicate an earlier row, or a point of another column, as F and Q2F would.

    Args:
        dataset: The points.
        column_numbers: The number of the value column of each point in the file.

    Yields:
        The index of a duplicate point, and the error message.
    """
    seen_rows = set()
    first_columns: dict[tuple[object, ...], float] = {}
    kinematics = dataset.select_columns(Stage.AXIS, Stage.FORMULA).values()
    rows = np.column_stack([*kinematics, dataset.value, dataset.error, column_numbers])
    for series, points in dataset.series.items():
        curve = (str(series.observable.to_absolute()), series.values)
        for point, (*coordinates, value, error, column) in zip(points.tolist(), rows[points].tolist(), strict=True):
            if first_columns.setdefault((curve, *coordinates), column) != column:
                yield point, "an earlier column gives this point too; `skip` one with --columns"
            row = (curve, *coordinates, value, error)
            if row in seen_rows:
                yield point, "this point repeats an earlier row"
            seen_rows.add(row)
