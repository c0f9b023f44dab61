"""The forward limits H(x, 0) and E(x, 0) of a batch of members."""

import copy
from typing import Self

import numpy as np
import scipy  # It loads `special` only when that is used, which the data commands never do.

from gpdml.config.card import Card
from gpdml.physics import flavours
from gpdml.physics.evolution import Qcd
from gpdml.physics.knots import KNOTS, compute_knot_weights, get_cumulative_weights, get_moment_weights
from gpdml.support.arrays import Array, convert_like, get_array_namespace
from gpdml.support.errors import ArgumentError

MAX_NORMAL_SCORE = 4.0  # Beyond it lies 3e-5 of a PDF, and H / PDF no longer changes with x.
TINY = 1e-300  # It replaces zero in a logarithm or a denominator.


def compute_tilt(x: Array, delta: Array, eta: Array) -> Array:
    """Return x^delta (1 - x)^eta, by which the forward limit of E differs in shape from the PDF."""
    return x**delta * (1 - x.clip(max=KNOTS[-2])) ** eta


class Pdf:
    """The forward limits of a batch of members. That of an E has the shape of its PDF until `apply_tilt` changes it.

    Args:
        card: The run card, which names the columns.
        x: The knots of a PDF table.
        table: x f(x), as (members, the card's columns, knots). One member needs no first axis.
        qcd: The PDF set's coupling and order, which evolution needs.
        normalise: Whether each valence column is rescaled to its number of quarks, which a table meets only to the
            accuracy of its grid.
    """

    def __init__(
        self, card: Card, x: np.ndarray, table: np.ndarray, qcd: Qcd | None = None, *, normalise: bool = True
    ) -> None:
        if not np.array_equal(x, KNOTS):
            raise ArgumentError("x must be the knots of gpdml's PDF tables")
        self.card = card
        self.qcd = qcd
        self.table = np.array(table, dtype=float).reshape(-1, len(card.columns), len(KNOTS))
        self._columns = {("H", column): self.table[:, index] for index, column in enumerate(card.columns)}
        for column, number in card.valence_numbers.items():
            if normalise and column in card.columns:
                self._columns["H", column][:] = _normalise(self._columns["H", column], number)
        for name, component in card.components.items():
            if component.E:
                self._columns["E", name] = _normalise(self._columns["H", name], component.E.kappa)

    def __len__(self) -> int:
        return len(self.table)

    def evaluate(self, column: str, x: Array, gpd: str = "H") -> Array:
        """Return x times the forward limit of `gpd` for one `column`, as (members, x)."""
        knot_values = self._columns[gpd, column]
        if x is KNOTS:
            return knot_values
        # Where a member falls to zero, the interpolating polynomial may be negative.
        floor = np.where(knot_values.min(1, keepdims=True) >= 0, 0, -np.inf)
        return (convert_like(knot_values, x) @ compute_knot_weights(x).T).clip(min=convert_like(floor, x))

    def rescale(self, column: str, factors: np.ndarray) -> Self:
        """Return a copy in which each member's PDF `column` is multiplied by its entry of `factors`."""
        return self._replace_column("H", column, factors[:, None] * self._columns["H", column])

    def apply_tilt(self, column: str, delta: np.ndarray, eta: np.ndarray) -> Self:
        """Return a copy in which the E of `column` has each member's exponents, and an unchanged integral."""
        knot_values = self._columns["E", column]
        shape = knot_values * compute_tilt(KNOTS, delta[:, None], eta[:, None])
        return self._replace_column("E", column, _normalise(shape, (knot_values @ get_moment_weights(1))[:, None]))

    def compute_moment_rule(self, column: str, n: int, gpd: str = "H") -> tuple[np.ndarray, np.ndarray]:
        """Return the nodes in x and the weights (members, nodes) that take a ratio R(x) to the moment `n` of f R."""
        return KNOTS, self._columns[gpd, column] * get_moment_weights(n)

    def compute_normal_scores(self, component: str, x: Array) -> Array:
        """Return the normal score of x, as (members, x), which is standard normal under the PDF of `component`.

        That PDF is the number density of a valence quark, and the momentum density of the sea or the gluon.
        """
        density = np.abs(sum(self.evaluate(column, KNOTS) for column in self.card.get_component_columns(component)))
        cumulative = density @ get_cumulative_weights(flavours.get_lowest_moment(component) - 2).T
        probabilities = cumulative / cumulative[:, -1:].clip(min=TINY)
        if x is not KNOTS:
            probabilities = convert_like(probabilities, x) @ compute_knot_weights(x).T
        special = scipy.special if get_array_namespace(x) is np else get_array_namespace(x).special
        limits = scipy.special.ndtr([-MAX_NORMAL_SCORE, MAX_NORMAL_SCORE]).tolist()
        return special.ndtri(probabilities.clip(*limits))

    def _replace_column(self, gpd: str, column: str, values: np.ndarray) -> Self:
        changed = copy.copy(self)
        changed._columns = self._columns | {(gpd, column): values}
        return changed


def _normalise(knot_values: np.ndarray, integral: np.ndarray | float) -> np.ndarray:
    return knot_values * (integral / (knot_values @ get_moment_weights(1))[:, None])
