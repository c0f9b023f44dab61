"""Linear functionals of the GPDs.

Each fitted function is its forward limit times a ratio R(x, t), so a linear functional is a weighted sum of the ratios
over nodes in x. Moments, flavour sums and evolution change only the weights.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np

from gpdml.config.card import SEA, Card, FunctionKey
from gpdml.physics import flavours
from gpdml.physics.constants import INPUT_SCALE_GEV
from gpdml.physics.evolution import get_evolution
from gpdml.physics.flavours import CHARGE
from gpdml.physics.kinematics import Kinematics
from gpdml.physics.knots import KNOTS, compute_knot_weights, get_moment_weights
from gpdml.physics.pdf import Pdf
from gpdml.support.arrays import Array, convert_like, get_array_namespace
from gpdml.support.errors import ArgumentError, DataError

GPDS = ("H", "E")


@dataclass(frozen=True, eq=False)
class NodeWeights:
    """The weights of one fitted function in a functional.

    Attributes:
        nodes: The values of x at which the ratio is needed.
        weights: The weights, as (members, rows, nodes). A row is one set of the functional's coordinates.
    """

    nodes: Array
    weights: Array

    def apply(self, ratio: Array) -> Array:
        """Return the weighted sum (members, rows, points) of `ratio`, which is (members, nodes, points)."""
        return convert_like(self.weights, ratio) @ ratio

    @property
    def forward_limit(self) -> Array:
        """The weighted sum for a ratio of 1, as (members, rows, 1)."""
        return self.weights.sum(2)[..., None]


class DiagonalWeights(NodeWeights):
    """The weights (members, rows, 1) of a functional whose row k needs the ratio at node k alone."""

    def apply(self, ratio: Array) -> Array:
        """Return `ratio` with each row multiplied by its weight."""
        return self.weights * ratio


@dataclass(frozen=True, kw_only=True)
class LinearFunctional(ABC):
    """A quantity that is linear in one GPD of one flavour.

    Attributes:
        gpd: One of `GPDS`.
        flavour: A name that `flavours.is_flavour` accepts.
        mu: The MS-bar scale in GeV.
        relative: Whether it is divided by its value at t = 0.
        variables: The names of its coordinates, which are the variables that its weights depend on.
    """

    variables: ClassVar[tuple[str, ...]] = ()
    gpd: str = "H"
    flavour: str = CHARGE
    mu: float = INPUT_SCALE_GEV
    relative: bool = False

    def __str__(self) -> str:
        flavour = "" if self.symbol.startswith(("F", "A_g", "A_q")) else f" of {self.flavour}"
        scale = "" if self.mu == INPUT_SCALE_GEV else f" at {self.mu:g} GeV"
        return self.symbol + flavour + scale

    @property
    def symbol(self) -> str:
        """Its title in a table, which leaves out the flavour and the scale."""
        symbol = self._absolute_symbol
        return f"{symbol}/{symbol}(0)" if self.relative else symbol

    @property
    def is_conserved(self) -> bool:
        """Whether it is the form factor of a conserved current, which has no scale and a known value at t = 0."""
        return False

    @property
    def is_lowest_moment(self) -> bool:
        """Whether it is the flavour's form factor."""
        return False

    @property
    def constrains_x(self) -> bool:
        """Whether it weights x otherwise than the form factor of valence quarks or of the gluon does."""
        return True

    @property
    def is_normalised(self) -> bool:
        """Whether its value at t = 0 is known without a PDF or a fit."""
        return self.is_conserved or self.relative

    def get_parton_weights(self, card: Card) -> dict[str, float]:
        """Return the weight of each column of the PDF table, without the seas if `is_sea_neglected`."""
        weights = self._get_all_parton_weights(card)
        if self.is_sea_neglected(card):
            return {column: weight for column, weight in weights.items() if column not in SEA}
        return weights

    def is_sea_neglected(self, card: Card) -> bool:
        """Return whether it is a difference such as u-d, whose seas `card` does not fit and takes to cancel."""
        if not card.has_e or (self.gpd == "H" and "sea" in card.components):
            return False
        weights = self._get_all_parton_weights(card)
        sea_weights = [weight for column, weight in weights.items() if column in SEA]
        return 0 < len(sea_weights) < len(weights) and sum(sea_weights) == 0

    def list_columns(self, card: Card) -> list[str]:
        """Return the columns of the PDF table that it depends on, with those that evolution mixes in."""
        columns = list(self.get_parton_weights(card))
        if self.mu == INPUT_SCALE_GEV or card.is_non_singlet(columns):
            return columns
        return list(card.hadron_columns)

    def list_functions(self, card: Card) -> list[FunctionKey]:
        """Return the fitted functions that it depends on.

        Raises:
            ArgumentError: If `card` does not fit all of them.
        """
        columns = self.list_columns(card)
        if self.gpd == "E" and not card.has_e:
            raise ArgumentError(f"{self} needs the GPD E, which the {card.name} card lacks; see docs/nucleon.md")
        if self.gpd == "E" and not card.is_non_singlet(columns):
            raise ArgumentError(f"{self} needs the sea's E, which is not fitted; name valence quarks, such as u_v+d_v")
        flavours.check_columns_fitted(card, columns, str(self))
        return [
            FunctionKey(self.gpd, name)
            for name in card.components
            if set(columns) & set(card.get_component_columns(name))
        ]

    def compute_weights(self, pdf: Pdf, coordinates: Kinematics) -> dict[FunctionKey, NodeWeights]:
        """Return the weights of each fitted function.

        Args:
            pdf: The members' forward limits.
            coordinates: A column for each of `variables`, with one entry for each row of the result.
        """
        card = pdf.card
        self.list_functions(card)
        if self.mu == INPUT_SCALE_GEV:
            by_column = {
                column: self._compute_column_weights(pdf, column, weight, coordinates)
                for column, weight in self.get_parton_weights(card).items()
            }
        else:
            by_column = self._compute_evolved_weights(pdf, coordinates)
        by_function = {}
        for component in card.components:
            parts = [by_column[column] for column in card.get_component_columns(component) if column in by_column]
            if parts:
                total = sum(part.weights for part in parts)
                by_function[FunctionKey(self.gpd, component)] = replace(parts[0], weights=total)
        return _divide_by_forward_limit(by_function) if self.relative else by_function

    def compute_forward_limit(self, pdf: Pdf, coordinates: Kinematics) -> np.ndarray:
        """Return its value at t = 0, as (members, rows). The arguments are those of `compute_weights`."""
        first, *others = (part.forward_limit[..., 0] for part in self.compute_weights(pdf, coordinates).values())
        return sum(others, start=first)

    def _compute_evolved_weights(self, pdf: Pdf, coordinates: Kinematics) -> dict[str, NodeWeights]:
        if pdf.qcd is None:
            raise DataError(
                f"{self} needs the PDF set's coupling, which this table lacks; import the set again with "
                "`gpdml pdf import --force`, and fit again"
            )
        card = pdf.card
        rows = self._compute_knot_weights(coordinates)
        operator = get_evolution(pdf.qcd, self.mu)
        matrices = operator.compute_column_matrices(
            self.get_parton_weights(card), self.list_columns(card), card.valence
        )
        flavours.check_columns_fitted(card, matrices, str(self))  # From NNLO on, the valence quarks mix.
        by_column = {}
        for column, matrix in matrices.items():
            forward_limit = convert_like(pdf.evaluate(column, KNOTS, self.gpd)[:, None], rows)
            by_column[column] = NodeWeights(KNOTS, rows @ convert_like(matrix, rows) * forward_limit)
        return by_column

    @property
    @abstractmethod
    def _absolute_symbol(self) -> str:
        """Its symbol if it is not `relative`."""

    @abstractmethod
    def _get_all_parton_weights(self, card: Card) -> dict[str, float]:
        """Return the weight of each column of the PDF table, whether or not `card` fits that column."""

    @abstractmethod
    def _compute_column_weights(self, pdf: Pdf, column: str, weight: float, coordinates: Kinematics) -> NodeWeights:
        """Return the weights of one `column` at the input scale, multiplied by its parton `weight`."""

    @abstractmethod
    def _compute_knot_weights(self, coordinates: Kinematics) -> Array:
        """Return the matrix (rows, knots) that takes x times the GPD at the knots to this functional."""


@dataclass(frozen=True, kw_only=True)
class GpdValue(LinearFunctional):
    """The value of a GPD at x. The gluon's forward limit is x g(x), and a quark's is q(x)."""

    variables = ("x",)

    @property
    def _absolute_symbol(self) -> str:
        return self.gpd

    def _get_all_parton_weights(self, card: Card) -> dict[str, float]:
        return flavours.get_parton_weights(card, self.flavour, None)

    def _compute_column_weights(self, pdf: Pdf, column: str, weight: float, coordinates: Kinematics) -> NodeWeights:
        x = coordinates["x"]
        return DiagonalWeights(x, weight * self._compute_table_factor(x) * pdf.evaluate(column, x, self.gpd)[..., None])

    def _compute_knot_weights(self, coordinates: Kinematics) -> Array:
        return self._compute_table_factor(coordinates["x"]) * compute_knot_weights(coordinates["x"])

    def _compute_table_factor(self, x: Array) -> Array:
        """Return the factor (x, 1) that takes a PDF table's x f(x) to the forward limit."""
        return x[:, None] ** (0 if self.flavour == "gluon" else -1)


@dataclass(frozen=True, kw_only=True)
class MellinMoment(LinearFunctional):
    """The integral of x^(n-1) times a quark GPD, or of x^(n-2) times the gluon's. The default is the form factor F."""

    n: int = 1

    @property
    def is_conserved(self) -> bool:
        """Whether n is 1."""
        return self.n == 1

    @property
    def is_lowest_moment(self) -> bool:
        """Whether no lower moment of the flavour is finite."""
        return self.n == flavours.get_lowest_moment(self.flavour)

    @property
    def constrains_x(self) -> bool:
        """Whether it is neither a first moment nor the gluon's second."""
        return not self.is_conserved and (self.flavour, self.n) != ("gluon", 2)

    @property
    def _absolute_symbol(self) -> str:
        if self.gpd == "E":
            return f"B_{self.n}0"
        named_moments = {(CHARGE, 1): "F", ("gluon", 2): "A_g", ("quarks", 2): "A_q"}
        return named_moments.get((self.flavour, self.n), f"A_{self.n}0")

    def _get_all_parton_weights(self, card: Card) -> dict[str, float]:
        return flavours.get_parton_weights(card, self.flavour, self.n)

    def _compute_column_weights(self, pdf: Pdf, column: str, weight: float, coordinates: Kinematics) -> NodeWeights:
        nodes, weights = pdf.compute_moment_rule(column, self.n, self.gpd)
        return NodeWeights(nodes, weight * weights[:, None])

    def _compute_knot_weights(self, coordinates: Kinematics) -> Array:
        return get_moment_weights(self.n)[None]


def _divide_by_forward_limit(by_function: dict[FunctionKey, NodeWeights]) -> dict[FunctionKey, NodeWeights]:
    first, *others = by_function.values()
    if isinstance(first, DiagonalWeights) and not others:  # The result is R itself, also where the PDF is zero.
        unit_weights = get_array_namespace(first.weights).ones_like(first.weights)
        return dict.fromkeys(by_function, replace(first, weights=unit_weights))
    forward_limit = sum(part.forward_limit for part in by_function.values())
    with np.errstate(invalid="ignore", divide="ignore"):
        return {key: replace(part, weights=part.weights / forward_limit) for key, part in by_function.items()}
