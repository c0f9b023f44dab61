"""Checks between the forms in which one nucleon form factor is published, such as G_E^n and G_E^n/G_D."""

from collections.abc import Iterator, Sequence
from functools import cache

import numpy as np

from gpdml.data.dataset import DataSet
from gpdml.physics.nucleon import MEASUREMENTS, NEUTRON_INPUTS, estimate_measurement, evaluate_measurement

type Form = tuple[str, int]  # a key of MEASUREMENTS, and its number of distinct kinematics at one t, up to 2

MAX_DIPOLE_MINUS_T = 2.0  # GeV^2. Above it, G_E^p falls far below the dipole.
DIPOLE_ACCURACY = 0.2  # relative
MIN_CHI2_DIFFERENCE = 16
MAX_CHI2_PER_POINT = 2


def find_dependent_points(dataset: DataSet, experiments: Sequence[str]) -> Iterator[tuple[int, str]]:
    """Find points that are functions of other forms of the same experiment at the same t.

    Args:
        dataset: The points. Those that are not among the nucleon's `MEASUREMENTS` are ignored.
        experiments: Each point's experiment name, which may be empty.

    Yields:
        The index of a point that would be counted twice, and the error message.
    """
    groups: dict[tuple[str, float], dict[str, list[int]]] = {}
    minus_t = dataset.minus_t
    kinematics = np.column_stack(list(dataset.kinematics.values()))
    for index, observable in enumerate(dataset.point_observables):
        symbol = observable.symbol
        if symbol in MEASUREMENTS:
            indices_by_symbol = groups.setdefault((experiments[index], minus_t[index]), {})
            indices_by_symbol.setdefault(symbol, []).append(index)
    for indices_by_symbol in groups.values():
        earlier_forms: tuple[Form, ...] = ()
        for symbol, indices in indices_by_symbol.items():
            distinct_kinematics = set(map(tuple, kinematics[indices].tolist()))
            point_count = min(2, len(distinct_kinematics))
            form = (symbol, point_count)
            if earlier_forms and _compute_rank(*earlier_forms, form) < _compute_rank(*earlier_forms) + point_count:
                earlier_symbols = " and ".join(earlier_symbol for earlier_symbol, _ in earlier_forms)
                message = (
                    f"{symbol} is not independent of {earlier_symbols} at Q2 = {minus_t[indices[0]]:g} GeV^2, so one "
                    "measurement would count twice; `skip` one column with --columns, or delete one row. If they are "
                    "separate measurements, name them in a column `experiment`"
                )
                yield indices[0], message
                break
            earlier_forms += (form,)


def find_mislabelled_points(dataset: DataSet) -> Iterator[tuple[int, str]]:
    """Find forms whose values contradict their title, and match a form that differs by a factor of mu or G_D.

    Yields:
        The index of the first compared point of such a form, and the error message.
    """
    for series, points in dataset.series.items():
        symbol = series.observable.symbol
        if symbol not in MEASUREMENTS:
            continue
        indices = points[dataset.minus_t[points] <= MAX_DIPOLE_MINUS_T]
        equivalents = [candidate for candidate in MEASUREMENTS if _compute_rank((symbol, 1), (candidate, 1)) == 1]
        if len(equivalents) == 1 or not len(indices):
            continue
        kinematics = {"minus_t": dataset.minus_t[indices]}
        value = dataset.value[indices]
        error = dataset.error[indices]
        chi2 = {
            candidate: _compute_chi2(value, error, estimate_measurement(candidate, kinematics))
            for candidate in equivalents
        }
        best_symbol = min(chi2, key=chi2.__getitem__)
        is_decisive = chi2[symbol] - chi2[best_symbol] > MIN_CHI2_DIFFERENCE
        if is_decisive and chi2[best_symbol] < MAX_CHI2_PER_POINT * len(indices) < chi2[symbol]:
            message = (
                f"the values are titled {symbol}, but have the size of {best_symbol}: against dipole and Galster form "
                f"factors, chi^2 is {chi2[symbol]:.0f} and {chi2[best_symbol]:.0f} for {len(indices)} points. Correct "
                "the title, in the file or with --columns"
            )
            yield int(indices[0]), message


def _compute_chi2(value: np.ndarray, error: np.ndarray, expected: np.ndarray) -> float:
    """Return chi^2 against the dipole model's `expected` values, with DIPOLE_ACCURACY added to each `error`."""
    model_error = DIPOLE_ACCURACY * np.minimum(np.abs(value), np.abs(expected))
    return float(np.square((value - expected) / np.hypot(error, model_error)).sum())


@cache
def _compute_rank(*forms: Form) -> int:
    """Return the number of independent functions of the four nucleon form factors among `forms`."""
    jacobian = np.vstack([_compute_jacobian(symbol)[:point_count] for symbol, point_count in forms])
    return int(np.linalg.matrix_rank(jacobian, rtol=1e-6))


@cache
def _compute_jacobian(symbol: str) -> np.ndarray:
    """Return a measurement's derivatives at generic kinematics, with shape (2 points at one t, 4 form factors)."""
    kinematics = {"minus_t": np.full(2, 0.5)} | dict.fromkeys(MEASUREMENTS[symbol].variables, np.array([0.3, 0.8]))

    def evaluate_at(form_factors: np.ndarray) -> np.ndarray:
        values = {name: np.full(2, value) for name, value in zip(NEUTRON_INPUTS, form_factors, strict=True)}
        return evaluate_measurement(symbol, values, kinematics)

    centre = np.array([0.4, 1.2, 0.6, -0.2])
    step = 1e-5
    differences = [evaluate_at(centre + shift) - evaluate_at(centre - shift) for shift in step * np.eye(4)]
    return np.column_stack(differences) / (2 * step)
