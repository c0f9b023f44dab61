"""Hyperparameters, and the ranges or choices in which a study searches them."""

import math
from typing import Annotated, Any, Self

from pydantic import BeforeValidator, ConfigDict, Discriminator, Field, Tag, model_validator

from gpdml.config.section import NonNegative, Positive, Section
from gpdml.support.yaml_files import Scalar, parse_number, parse_unquoted

LINEAR_HYPERPARAMETERS = ("depth", "dropout")  # All others are searched on a log scale by default.
INTEGER_HYPERPARAMETERS = ("width", "depth", "steps")
MAX_STEPS = 10_000_000
# Cross-validation cannot detect a prior that is too narrow outside the data, so these ranges bound lambda and the rate.
DEFAULT_RANGES: dict[str, list[float]] = {
    "width": [16, 128],
    "depth": [1, 5],
    "learning_rate": [1e-4, 3e-3],
    "c_learning_rate": [0.01, 0.15],
    "lambda": [0.1, 3.0],
    "dropout": [0.0, 0.2],
    "weight_decay": [1e-7, 1e-2],
}
BUILT_IN = (*DEFAULT_RANGES, "steps")  # All are numbers. Any other name is an argument of the network or of a penalty.


def _parse_value(value: Any) -> Any:
    """Return a YAML scalar with its type. A value from Python or from a saved fit has its type already."""
    if not isinstance(value, Scalar):
        return value
    if value.is_quoted or value.has_string_tag:
        return str(value)
    parsed = parse_unquoted(value)
    if parsed is None:
        raise ValueError("a null or empty value is not supported; write false, a number, or a string in quotes")
    return parsed


def _parse_numeric(value: Any) -> Any:
    """Return a value that must be a number as one, whether or not it is quoted. Other text stays text."""
    return parse_number(value) if isinstance(value, str) else value


def _reject_ambiguous(value: Any) -> Any:
    """Reject a quoted number, `true` or `false`: some editors quote every value, and the string 'false' is truthy."""
    if not isinstance(value, Scalar) or not value.is_quoted or value.has_string_tag:
        return value
    if value in ("true", "false") or not isinstance(parse_number(value), str):
        raise ValueError(f"the type of a quoted {value} is ambiguous; remove the quotes, or write !!str {value}")
    return value


Value = Annotated[bool | int | float | str, BeforeValidator(_parse_value)]
Choice = Annotated[Value, BeforeValidator(_reject_ambiguous)]


class Hyperparameters(Section):
    """One point of the search space. Further keys are `steps`, and arguments of the network or of a penalty."""

    model_config = ConfigDict(extra="allow")
    __pydantic_extra__: dict[str, Value] = Field(init=False)

    width: int = Field(default=64, ge=1, le=1024)
    depth: int = Field(default=3, ge=1, le=16)
    learning_rate: Positive = 1e-3
    c_learning_rate: Positive = 0.05
    lambda_: NonNegative = Field(default=0.5, alias="lambda")
    dropout: float = Field(default=0.05, ge=0, lt=1)
    weight_decay: NonNegative = 1e-5

    @model_validator(mode="before")
    @classmethod
    def _parse_steps(cls, raw_input: Any) -> Any:
        if isinstance(raw_input, dict) and "steps" in raw_input:
            return raw_input | {"steps": _parse_numeric(raw_input["steps"])}
        return raw_input

    @model_validator(mode="after")
    def _check_steps(self) -> Self:
        steps = self.extras.get("steps", 1)
        if not (isinstance(steps, int) and 1 <= steps <= MAX_STEPS):
            raise ValueError(f"steps must be an integer from 1 to {MAX_STEPS:,}")
        return self

    @property
    def extras(self) -> dict[str, Any]:
        """The values of the keys that are not fields: `steps` and the user-defined hyperparameters."""
        return self.model_extra or {}


class Range(Section):
    """An interval from `low` to `high`. It is sampled on a log scale if `log`, and has only integers if `whole`."""

    low: float
    high: float
    log: bool = False
    whole: bool = False

    @model_validator(mode="after")
    def _check_bounds(self) -> Self:
        if self.low > self.high:
            raise ValueError(f"the range is reversed: low {self.low:g} is above high {self.high:g}")
        if self.log and self.low <= 0:
            raise ValueError(f"low must be above 0 in a log range, but is {self.low:g}")
        if self.whole and (self.low % 1 or self.high % 1):
            raise ValueError(f"low and high must be integers, but are {self.low:g} and {self.high:g}")
        return self

    @property
    def extremes(self) -> list[Any]:
        """The values that bound the dimension: `low` and `high`."""
        return [int(bound) if self.whole else bound for bound in (self.low, self.high)]

    @property
    def is_fixed(self) -> bool:
        """Whether the range has only one value."""
        return self.low == self.high

    def find_nearest(self, value: Any) -> Any:
        """Return the value of the range that is nearest to `value`, or the midpoint if `value` is not a number."""
        if isinstance(value, bool | str):
            return self.get_value(0.5)
        low, high = self.extremes
        return min(max(round(value) if self.whole else value, low), high)

    def get_value(self, position: float) -> Any:
        """Return the value at `position`, which is 0 at `low` and 1 at `high`."""
        if self.log:
            value = self.low * (self.high / self.low) ** position
        else:
            value = self.low + (self.high - self.low) * position
        return round(value) if self.whole else value

    def get_position(self, value: Any) -> float:
        """Return the position of `value`, which is 0 at `low` and 1 at `high`."""
        if self.low == self.high:
            return 0.0
        if self.log:
            return math.log(value / self.low) / math.log(self.high / self.low)
        return (value - self.low) / (self.high - self.low)


class Choices(Section):
    """A categorical dimension of the search space."""

    choices: list[Choice] = Field(min_length=1)

    @property
    def extremes(self) -> list[Any]:
        """The values that bound the dimension: all choices."""
        return self.choices

    @property
    def is_fixed(self) -> bool:
        """Whether there is only one choice."""
        return len(self.choices) == 1

    def find_nearest(self, value: Any) -> Any:
        """Return the choice that equals `value`, or the nearest number among the choices, or else the middle choice."""
        if value in self.choices:
            return self.choices[self.choices.index(value)]
        numbers = [choice for choice in self.choices if not isinstance(choice, bool | str)]
        if isinstance(value, bool | str) or not numbers:
            return self.get_value(0.5)
        return min(numbers, key=lambda number: abs(number - value))

    def get_value(self, position: float) -> Any:
        """Return the choice at `position`, which is 0 for the first and 1 for the last."""
        return self.choices[round(position * (len(self.choices) - 1))]

    def get_position(self, value: Any) -> float:
        """Return the position of the choice `value`, which is 0 for the first and 1 for the last."""
        return self.choices.index(value) / max(len(self.choices) - 1, 1)


def _get_dimension_tag(raw_input: Any) -> str:
    return "Choices" if "choices" in getattr(raw_input, "__dict__", raw_input) else "Range"


Dimension = Annotated[
    Annotated[Range, Tag("Range")] | Annotated[Choices, Tag("Choices")], Discriminator(_get_dimension_tag)
]


class SearchSpace(Section):
    """A range or a list of choices for each hyperparameter."""

    model_config = ConfigDict(extra="allow")
    __pydantic_extra__: dict[str, Dimension] = Field(init=False)

    @model_validator(mode="before")
    @classmethod
    def _expand_dimensions(cls, raw_input: Any) -> Any:
        if not isinstance(raw_input, dict):
            return raw_input
        return {name: _expand_dimension(name, entry) for name, entry in (DEFAULT_RANGES | raw_input).items()}

    @model_validator(mode="after")
    def _check_extremes(self) -> Self:
        for name, dimension in self.dimensions.items():
            for value in dimension.extremes:
                Hyperparameters.model_validate({name: value})
        return self

    @property
    def dimensions(self) -> dict[str, Range | Choices]:
        """The range or the choices of each hyperparameter, by name."""
        return self.model_extra or {}

    def complete_point(self, point: Hyperparameters) -> Hyperparameters:
        """Return `point` with a value from the search space for each hyperparameter that it does not set.

        A built-in hyperparameter gets the allowed value that is nearest to its default, and an argument of the user's
        code gets the midpoint of its range. `steps` is not added, as its default is the card's `training.steps`.
        """
        defaults = Hyperparameters().model_dump()
        values = {
            name: dimension.find_nearest(defaults[name]) if name in defaults else dimension.get_value(0.5)
            for name, dimension in self.dimensions.items()
            if name != "steps"
        }
        return Hyperparameters.model_validate(values | point.model_dump(exclude_unset=True))


def _expand_dimension(name: str, entry: Any) -> dict[str, Any]:
    """Return the long form of `[low, high]` or of one fixed value, with the hyperparameter's default scale."""
    if isinstance(entry, list):
        if len(entry) != 2 or any(isinstance(_parse_numeric(bound), str) for bound in entry):
            raise ValueError(f"{name}: a list is a range [low, high]; write other values as {{choices: [a, b]}}")
        entry = {"low": entry[0], "high": entry[1]}
    elif not isinstance(entry, dict):
        entry = {"low": entry, "high": entry} if name in BUILT_IN else {"choices": [entry]}
    if "choices" in entry:
        if name in BUILT_IN and isinstance(entry["choices"], list):
            return entry | {"choices": [_parse_numeric(choice) for choice in entry["choices"]]}
        return entry
    low = _parse_numeric(entry.get("low"))
    is_positive = isinstance(low, int | float) and low > 0
    return {"log": is_positive and name not in LINEAR_HYPERPARAMETERS, "whole": name in INTEGER_HYPERPARAMETERS} | entry
