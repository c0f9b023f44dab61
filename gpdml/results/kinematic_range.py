"""The kinematic range that a fit's inputs cover. A result beyond it is marked as extrapolated."""

import re
from dataclasses import replace

import numpy as np

from gpdml.config.card import FunctionKey
from gpdml.data.problem import Problem
from gpdml.physics.constants import HBAR_C_GEV_FM, INPUT_SCALE_GEV
from gpdml.physics.functionals import LinearFunctional
from gpdml.physics.observables import Observable

KNOWN_DIVISOR = re.compile(r"/\(?(?:mu_. ?)?(?:G_D)?\)?$")  # as in G_M^p/(mu_p G_D), which measures G_M^p


class KinematicRange:
    """The ranges of x, t and b that the data and the PDF set of `problem` cover."""

    def __init__(self, problem: Problem) -> None:
        self._card = problem.card
        self._min_x = float(problem.pdf.notes["x_min"])
        self._max_x = float(problem.pdf.notes["x_max"])
        self._data_ranges = [item for dataset in problem.datasets for item in dataset.max_minus_t.items()]

    def is_x_extrapolated(self, functional: LinearFunctional, x: np.ndarray) -> np.ndarray:
        """Return a mask of `x` outside the PDF's grid. Evolving the sea or the gluon down is unstable at every x."""
        is_singlet = not self._card.is_non_singlet(functional.list_columns(self._card))
        return (x < self._min_x) | (x > self._max_x) | (is_singlet and functional.mu < INPUT_SCALE_GEV)

    def get_max_minus_t(self, quantity: Observable | LinearFunctional) -> float:
        """Return the largest |t| in GeV^2 up to which the data constrain `quantity`, or 0 if none do.

        A form factor that was measured has the range of its own data. Any other quantity has the smallest range among
        its fitted functions, each of which has the range of all data that depend on it.
        """
        observable = quantity if isinstance(quantity, Observable) else Observable.from_functional(quantity)
        key = _get_quantity_key(observable)
        direct_ranges = [maximum for measured, maximum in self._data_ranges if _get_quantity_key(measured) == key]
        if direct_ranges and observable.functional.is_lowest_moment:
            return max(direct_ranges)
        return min(map(self._get_function_range, self._list_functions(observable)))

    def get_min_b_fm(self, functional: LinearFunctional) -> float:
        """Return the smallest b in fm that the data resolve, the reciprocal of their largest momentum transfer."""
        max_minus_t = self.get_max_minus_t(functional)
        return HBAR_C_GEV_FM / max_minus_t**0.5 if max_minus_t else np.inf

    def _get_function_range(self, function: FunctionKey) -> float:
        ranges = (maximum for observable, maximum in self._data_ranges if function in self._list_functions(observable))
        return max(ranges, default=0)

    def _list_functions(self, observable: Observable) -> list[FunctionKey]:
        """Return the fitted functions in `observable`, without those that only evolution mixes in."""
        unevolved = (replace(functional, mu=INPUT_SCALE_GEV) for functional in observable.inputs.values())
        return [function for functional in unevolved for function in functional.list_functions(self._card)]


def _get_quantity_key(observable: Observable) -> Observable | str:
    """Return a key that is equal for all forms and scales of one measured quantity."""
    return KNOWN_DIVISOR.sub("", observable.symbol) if observable.is_composite else observable.quantity
