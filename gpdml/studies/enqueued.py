"""Validation of the parameters that a user passed to Optuna's `enqueue_trial`, which Optuna does not check."""

import math
from collections.abc import Mapping
from typing import Any

from pydantic import ValidationError

from gpdml.config.search import DEFAULT_RANGES, INTEGER_HYPERPARAMETERS, Choices, Hyperparameters, Range, SearchSpace
from gpdml.support.errors import suggest_name


def find_parameter_errors(parameters: Mapping[str, Any], space: SearchSpace) -> list[str]:
    """Return one message for each of the enqueued `parameters` with which no trial of `space` can be trained."""
    errors = []
    for name, value in parameters.items():
        dimension = space.dimensions.get(name)
        if dimension is None:
            error: str | None = f"is not in the card's search ({suggest_name(name, space.dimensions)})"
        elif isinstance(dimension, Choices):
            error = _find_choice_error(value, dimension)
        else:
            error = _find_range_error(name, value, dimension)
        if error:
            errors.append(f"{name}={value!r} {error}")
    return errors


def _find_choice_error(value: Any, dimension: Choices) -> str | None:
    """Return why `value` is not one of the choices, or None. A boolean does not match the number 0 or 1."""
    for choice in dimension.choices:
        if value == choice and isinstance(value, bool) == isinstance(choice, bool):
            return None
    return f"is not one of the card's choices {dimension.choices}"


def _find_range_error(name: str, value: Any, dimension: Range) -> str | None:
    """Return why `value` is invalid, or None.

    A built-in hyperparameter may lie outside the card's range, because its limits are known. Those of an argument of
    the user's code are not, and an exception during training would stop every later command.
    """
    low, high = dimension.extremes
    if isinstance(value, bool) or not isinstance(value, int | float) or not -math.inf < value < math.inf:
        return "is not a finite number"
    if dimension.whole and value % 1:
        return "is not an integer"
    if low == high and value != low:
        return f"differs from the card's fixed value {low}"
    if dimension.log and value <= 0:
        return "is not positive, which the log scale of its range requires"
    if name not in (*DEFAULT_RANGES, *INTEGER_HYPERPARAMETERS) and not low <= value <= high:
        return f"is outside the card's range [{low}, {high}]"
    try:
        Hyperparameters.model_validate({name: value})
    except ValidationError as error:
        return f"is invalid: {error.errors()[0]['msg']}"
    return None
