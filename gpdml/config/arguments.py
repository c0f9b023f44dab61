"""Routing of hyperparameters to the network and the penalties that a card names.

The network receives `width`, `depth` and `dropout`, and a penalty receives `lambda_`. The trainer uses the other
built-in hyperparameters. A user-defined key goes to each callable that has a parameter of that name.
"""

import inspect
from annotationlib import Format
from collections.abc import Collection
from inspect import Parameter
from typing import Any

from gpdml.config import code
from gpdml.config.card import Card
from gpdml.config.search import BUILT_IN, Hyperparameters
from gpdml.support.errors import CardError, suggest_name

NETWORK_HYPERPARAMETERS = ("width", "depth", "dropout")
PENALTY_HYPERPARAMETERS = ("lambda_",)
BUILT_IN_PARAMETERS = (*Hyperparameters.model_fields, "steps")  # as Python spells them, with `lambda_`


def select_network_arguments(card: Card, point: Hyperparameters) -> dict[str, Any]:
    """Return the keyword arguments of the card's network at `point`.

    A `**kwargs` parameter receives those of `width`, `depth` and `dropout` that the signature does not name.
    """
    arguments = _select_arguments(card.network, point, NETWORK_HYPERPARAMETERS)
    if any(parameter.kind is Parameter.VAR_KEYWORD for parameter in _list_parameters(card.network)):
        return point.model_dump(include=set(NETWORK_HYPERPARAMETERS)) | arguments
    return arguments


def select_penalty_arguments(card: Card, name: str, point: Hyperparameters) -> dict[str, Any]:
    """Return the keyword arguments of the card's penalty `name` at `point`."""
    return _select_arguments(card.all_penalties[name], point, PENALTY_HYPERPARAMETERS)


def check_arguments_used(card: Card, point: Hyperparameters) -> None:
    """Check that the hyperparameters of `point` match the signatures of the card's network and penalties.

    Raises:
        CardError: If no signature names a user-defined key, if a required parameter has the name of a built-in
            hyperparameter that is for other code, or if a study searches one that the network does not name.
    """
    check_names_known(card, point)
    _check_required_parameters(card.network, NETWORK_HYPERPARAMETERS)
    for reference in card.penalties.values():
        _check_required_parameters(reference, PENALTY_HYPERPARAMETERS)
    if card.is_searched:
        _check_ranges_used(card)


def check_names_known(card: Card, point: Hyperparameters) -> None:
    """Raise an error if `point` has a key that is neither built in nor a parameter of the network or of a penalty."""
    references = card.code_references
    known_names = set(BUILT_IN)
    for reference in references:
        known_names.update(_get_keyword_parameters(reference))
    for name in point.extras:
        if name not in known_names:
            raise CardError(
                f"the hyperparameter '{name}' is no argument of {' or '.join(references)} "
                f"({suggest_name(name, known_names)}). "
                "Correct it where it is set; if that is a promoted trial, study and promote again"
            )


def _check_required_parameters(reference: str, received_names: Collection[str]) -> None:
    for name, parameter in _get_keyword_parameters(reference).items():
        if name in BUILT_IN_PARAMETERS and name not in received_names and parameter.default is Parameter.empty:
            raise CardError(
                f"{reference}: the parameter '{name}' has the name of a built-in hyperparameter, of which this code "
                f"receives only {', '.join(received_names)}; rename the parameter, or give it a default"
            )


def _check_ranges_used(card: Card) -> None:
    """Reject a range that the network's signature does not name. `**kwargs` does not count: it can discard values."""
    parameters = _get_keyword_parameters(card.network)
    for name in NETWORK_HYPERPARAMETERS:
        dimension = card.search.dimensions[name]
        if name not in parameters and not dimension.is_fixed:
            raise CardError(
                f"search.{name} is searched, but {card.network} has no parameter named '{name}'; add the parameter, "
                f"or fix the value in `search`, as in '{name}: {dimension.extremes[0]}'"
            )


def _list_parameters(reference: str) -> list[Parameter]:
    signature = inspect.signature(code.load_callable(reference), annotation_format=Format.FORWARDREF)
    return list(signature.parameters.values())


def _get_keyword_parameters(reference: str) -> dict[str, Parameter]:
    """Return the parameters that can be passed by name. The first parameter is the input count or the model."""
    keyword_kinds = (Parameter.POSITIONAL_OR_KEYWORD, Parameter.KEYWORD_ONLY)
    return {
        parameter.name: parameter for parameter in _list_parameters(reference)[1:] if parameter.kind in keyword_kinds
    }


def _select_arguments(reference: str, point: Hyperparameters, received_names: Collection[str]) -> dict[str, Any]:
    parameters = _get_keyword_parameters(reference)
    return {
        name: value
        for name, value in point.model_dump(by_alias=False).items()
        if name in parameters and (name in received_names or name not in BUILT_IN_PARAMETERS)
    }
