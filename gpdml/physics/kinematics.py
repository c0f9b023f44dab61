"""The registry of kinematic variables. Readers, data sets and models take all that they know of a variable from it."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import Enum, auto
from typing import TYPE_CHECKING

from gpdml.physics.constants import PION_MASS_GEV

if TYPE_CHECKING:  # The command line builds its options from this module, and `--help` must not import NumPy.
    from gpdml.support.arrays import Array

type Kinematics = Mapping[str, Array]  # one column for each variable, by its name in VARIABLES


class Stage(Enum):
    """The stage of a prediction that depends on a variable."""

    AXIS = auto()  # The model is evaluated along it.
    FUNCTIONAL = auto()  # The weights of a linear functional depend on it, so it labels a curve in t.
    FORMULA = auto()  # Only an observable's formula depends on it.
    MODEL = auto()  # The model's scalars depend on it. A table states it as a key, for all of its points.


@dataclass(frozen=True)
class Variable:
    """A kinematic variable.

    Attributes:
        label: Its name in messages and figures.
        stage: The stage of a prediction that depends on it.
        limits: The range that a table may hold, in `unit`.
        unit: Its unit, or an empty string for a pure number.
        includes_upper_limit: Whether a table may hold the upper limit itself.
        spellings: Its other names as a column's title or as a key, in lower case.
        example: A value as users type it, for help texts.
        named_values: Words that a table may write in place of a number.
        text_pattern: A regular expression for free text that may state it, and so must not be ignored.
    """

    label: str
    stage: Stage
    limits: tuple[float, float]
    unit: str = ""
    includes_upper_limit: bool = True
    spellings: tuple[str, ...] = ()
    example: str = ""
    named_values: Mapping[str, float] = field(default_factory=dict)
    text_pattern: str = ""

    def contains(self, values: Array) -> Array:
        """Return a mask of the `values` that a table may hold."""
        low, high = self.limits
        is_below = values <= high if self.includes_upper_limit else values < high
        return (low <= values) & is_below

    def describe_limits(self) -> str:
        """Return the limits as they complete the words "must be"."""
        low, high = self.limits
        text = f"from {low:g} to {high:g}" if self.includes_upper_limit else f"at least {low:g} and below {high:g}"
        return f"{text} {self.unit}".strip()


# Append new variables: a data set's hash takes its columns in this order.
VARIABLES = {
    "minus_t": Variable("|t|", Stage.AXIS, (0, 100), "GeV^2"),
    "x": Variable("x", Stage.FUNCTIONAL, (1e-4, 1), includes_upper_limit=False),
    "epsilon": Variable("epsilon", Stage.FORMULA, (0, 1), spellings=("eps", "ε", "varepsilon")),
    "pion_mass": Variable(
        "pion mass",
        Stage.MODEL,
        (0.1, 1),
        "GeV",
        spellings=("m_pi", "mpi"),
        example="0.3 GeV",
        named_values={"physical": PION_MASS_GEV},
        text_pattern=r"\b(?:m ?pi|m ?ps|pion mass)\b.*\d|\d ?mev pion|\bpions? (?:of|at) [\d.]+ ?mev",
    ),
}


def select_variables(*stages: Stage) -> dict[str, Variable]:
    """Return the variables of these `stages`, by name."""
    return {name: variable for name, variable in VARIABLES.items() if variable.stage in stages}
