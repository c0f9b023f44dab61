"""Observables: linear functionals of the GPDs, and a formula that combines them point by point.

Training, saved fits and closure truths all predict through this one definition.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import chain
from typing import Any

import numpy as np

from gpdml.config.card import Card, FunctionKey
from gpdml.physics import flavours
from gpdml.physics.constants import INPUT_SCALE_GEV
from gpdml.physics.flavours import CHARGE
from gpdml.physics.functionals import GPDS, GpdValue, LinearFunctional, MellinMoment
from gpdml.physics.kinematics import Kinematics
from gpdml.physics.nucleon import MEASUREMENTS, evaluate_measurement
from gpdml.support.arrays import Array
from gpdml.support.errors import ArgumentError, suggest_name

type Formula = Callable[[Mapping[str, Array], Kinematics], Array]

SACHS_FORM_FACTORS = ("G_E^p", "G_M^p", "G_E^n", "G_M^n")
MIN_PLOTTED_SQUARE = 1e-6  # A measured |F|^2 may be zero or negative.


def apply_identity(values: Mapping[str, Array], kinematics: Kinematics) -> Array:
    """Return the only input. This is the formula of a linear observable."""
    return values["value"]


def apply_square(values: Mapping[str, Array], kinematics: Kinematics) -> Array:
    """Return the square of the only input. This is the formula of |F|^2."""
    return values["value"] ** 2


@dataclass(frozen=True)
class Observable:
    """A quantity that can be measured or predicted.

    Attributes:
        symbol: Its title in a table, which leaves out the flavour and the scale.
        inputs: The linear functionals that it depends on, by the names that `formula` uses.
        formula: Takes the inputs' values and the kinematics, both with the points along the last axis.
        formula_variables: The kinematic variables beside t that `formula` needs.
    """

    symbol: str
    inputs: Mapping[str, LinearFunctional]
    formula: Formula = field(default=apply_identity, compare=False, repr=False)
    formula_variables: tuple[str, ...] = ()

    @classmethod
    def from_functional(cls, functional: LinearFunctional) -> Observable:
        """Return the linear observable that is `functional` itself."""
        return cls(functional.symbol, {"value": functional})

    def __hash__(self) -> int:
        return hash(self.symbol)

    def __str__(self) -> str:
        return str(self.functional) if self.is_linear else self.symbol

    @property
    def functional(self) -> LinearFunctional:
        """Its first input, which has the flavour, the scale and the coordinates of the whole observable."""
        return next(iter(self.inputs.values()))

    @property
    def flavour(self) -> str:
        """The `flavour` by which users select it."""
        return self.functional.flavour

    @property
    def kind(self) -> str:
        """The `kind` by which users select it: its GPD if it has one input, and otherwise its symbol."""
        return self.symbol if self.is_composite else self.functional.gpd

    @property
    def variables(self) -> tuple[str, ...]:
        """The kinematic variables beside t for which a table of it needs columns. None has a default."""
        return (*self.functional.variables, *self.formula_variables)

    @property
    def is_linear(self) -> bool:
        """Whether it is a linear functional."""
        return self.formula is apply_identity

    @property
    def is_squared(self) -> bool:
        """Whether it is the square of a linear functional."""
        return self.formula is apply_square

    @property
    def is_composite(self) -> bool:
        """Whether it combines several linear functionals."""
        return len(self.inputs) > 1

    @property
    def depends_on_scale(self) -> bool:
        """Whether it evolves with the scale."""
        return not self.functional.is_conserved

    @property
    def constrains_x(self) -> bool:
        """Whether data on it constrain how the dependence on t varies with x."""
        return self.functional.constrains_x

    @property
    def is_sized_by_pdf(self) -> bool:
        """Whether the PDF sets its value at t = 0, so that data give only its dependence on t."""
        return self.kind == "H" and not self.functional.is_normalised

    @property
    def quantity(self) -> Observable:
        """The observable at the input scale, neither squared nor relative, which all its forms have in common."""
        return self._replace_functional(relative=False, mu=INPUT_SCALE_GEV)

    def to_relative(self) -> Observable:
        """Return the observable unsquared, and divided by its value at t = 0. A composite one is unchanged."""
        return self._replace_functional(relative=True)

    def to_absolute(self) -> Observable:
        """Return the observable unsquared, and not divided by its value at t = 0. A composite one is unchanged."""
        return self._replace_functional(relative=False)

    def list_functions(self, card: Card) -> list[FunctionKey]:
        """Return the fitted functions that it depends on.

        Raises:
            ArgumentError: If `card` does not fit all of them.
        """
        if not card.has_e and any(functional.gpd == "E" for functional in self.inputs.values()):
            raise ArgumentError(f"{self} needs the GPD E, which the {card.name} card lacks; see docs/nucleon.md")
        keys = chain.from_iterable(functional.list_functions(card) for functional in self.inputs.values())
        return list(dict.fromkeys(keys))

    def evaluate(self, evaluate_input: Callable[[LinearFunctional], Array], kinematics: Kinematics) -> Array:
        """Return its values.

        Args:
            evaluate_input: Returns the values of one functional, with the points along the last axis.
            kinematics: The columns of those points.
        """
        for name in self.formula_variables:
            if name not in kinematics:
                raise ArgumentError(f"{self} depends on {name} too, so it is predicted only at the points of a table")
        values = {name: evaluate_input(functional) for name, functional in self.inputs.items()}
        return self.formula(values, kinematics)

    def _replace_functional(self, **changes: Any) -> Observable:
        return self if self.is_composite else Observable.from_functional(replace(self.functional, **changes))


def create_observable(
    flavour: str = CHARGE,
    n: int | None = 1,
    mu: float = INPUT_SCALE_GEV,
    relative: bool = False,
    squared: bool = False,
    kind: str = "H",
) -> Observable:
    """Return the observable that users describe with these arguments.

    Args:
        flavour: A name that `flavours.is_flavour` accepts.
        n: The order of a Mellin moment, or None for the GPD at x.
        mu: The scale in GeV.
        relative: Whether it is divided by its value at t = 0.
        squared: Whether it is squared, as |F|^2 is.
        kind: H, E, or one of the nucleon's `MEASUREMENTS`, which takes none of the other arguments.
    """
    if kind in MEASUREMENTS:
        if (flavour, n) != (CHARGE, 1):
            raise ArgumentError(f"{kind} is a form factor of the whole nucleon; a flavour has the kinds H and E")
        measurement = MEASUREMENTS[kind]
        return Observable(kind, measurement.inputs, partial(evaluate_measurement, kind), measurement.variables)
    if kind not in GPDS:
        raise ArgumentError(f"unknown kind '{kind}'; {suggest_name(kind, [*GPDS, *MEASUREMENTS])}")
    functional_class = GpdValue if n is None else partial(MellinMoment, n=n)
    functional = functional_class(gpd=kind, flavour=flavour, mu=mu, relative=relative)
    if squared:
        return Observable("F2", {"value": functional}, apply_square)
    return Observable.from_functional(functional)


CHARGE_FORM_FACTOR = create_observable()
A_G = create_observable("gluon", 2)


def create_form_factor(flavour: str, mu: float = INPUT_SCALE_GEV, kind: str = "H") -> Observable:
    """Return the lowest moment of `flavour`, at the scale `mu` in GeV."""
    return create_observable(flavour, flavours.get_lowest_moment(flavour), mu, kind=kind)


def list_form_factors(card: Card) -> list[Observable]:
    """Return the main form factors of `card`. The first is the default."""
    electromagnetic = [create_observable(kind=kind) for kind in (SACHS_FORM_FACTORS if card.has_e else ["H"])]
    gravitational = [create_form_factor(flavour) for flavour in ("quarks", "gluon", "total")]
    fitted = [
        observable
        for observable in (*electromagnetic, *gravitational)
        if set(observable.functional.list_columns(card)) <= set(card.columns)
    ]
    return fitted or [create_form_factor(component) for component in card.components]


def compute_roots(squares: np.ndarray, errors: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return points of |F|^2 as F, with their errors. This is for figures; a fit squares its prediction instead."""
    roots = np.sqrt(squares.clip(min=MIN_PLOTTED_SQUARE))
    return roots, errors / (2 * roots)
