"""The check that a user's network, batched over members, equals the ensemble of the user's plain modules."""

import torch
from torch import Tensor, nn

from gpdml.config import code
from gpdml.config.card import Card
from gpdml.config.search import Hyperparameters
from gpdml.models.network import BatchedNetwork, build_members, convert_points, get_tensors
from gpdml.support.errors import UserCodeError
from gpdml.support.hashing import create_rng

SEEDS = (0, 1, 2)
POINT_COUNT = 7
RELATIVE_TOLERANCE = 1e-4  # of the largest feature
INPUT_PERTURBATION = 1e-5  # The features' response to it bounds the float32 rounding error that a network amplifies.


def check_network(card: Card, input_count: int, point: Hyperparameters) -> None:
    """Check that the batched members equal the plain modules, differ from each other, and repeat with their seeds.

    Args:
        card: The card that names the network.
        input_count: The number of inputs for each point.
        point: The hyperparameters with which the network is built.

    Raises:
        UserCodeError: With the network's reference and the cause, if any of these conditions fails.
    """
    points = torch.tensor(create_rng("network check").uniform(0.05, 0.95, (POINT_COUNT, input_count)).tolist())
    batched_features = BatchedNetwork(card, input_count, point, SEEDS).eval()(points)
    members = build_members(card, input_count, point, SEEDS)
    rebuilt_members = build_members(card, input_count, point, SEEDS)
    with code.wrap_user_errors(card.network):
        for member, rebuilt, features in zip(members, rebuilt_members, batched_features, strict=True):
            inputs = convert_points(member.parameters(), points)
            fault = _find_fault(member.eval(), rebuilt.eval(), features, inputs)
            if fault:
                raise UserCodeError(f"{card.network} {fault}")
    is_trainable = any(parameter.requires_grad for parameter in members[0].parameters())
    if is_trainable and all(_have_equal_tensors(members[0], member) for member in members[1:]):
        raise UserCodeError(
            f"{card.network} gives every member the same initial weights; draw them from the global generator of "
            "PyTorch, NumPy or Python, and do not seed it"
        )


def _find_fault(member: nn.Module, rebuilt: nn.Module, batched_features: Tensor, points: Tensor) -> str | None:
    """Return why a member cannot be batched, or None if it can.

    Args:
        member: The plain module, in evaluation mode.
        rebuilt: A second module that was built with the same seed.
        batched_features: The member's output in the batch, as (points, features).
        points: The inputs, as (points, inputs).
    """
    features = member(points)
    rounding_error = (member(points + INPUT_PERTURBATION) - features).nan_to_num(0, 0, 0).abs().max()
    relative_error = RELATIVE_TOLERANCE * features.nan_to_num(0, 0, 0).abs().max()

    def is_close(other: Tensor, tolerance: Tensor = relative_error + rounding_error) -> bool:
        return torch.allclose(other.double(), features.double(), rtol=0, atol=tolerance.item(), equal_nan=True)

    if not is_close(member(points), relative_error):
        return "gives random outputs in evaluation mode; in forward, draw random numbers only if self.training"
    if _has_unregistered_weights(member, points):
        return (
            "uses a layer or a weight that is not registered, and so would not be trained; "
            "keep it in an attribute as nn.Parameter, nn.ModuleList, nn.ModuleDict or nn.ParameterList"
        )
    if not is_close(rebuilt(points)):
        return (
            "differs between two builds with the same seed; draw from the global generator of PyTorch, NumPy or "
            "Python, and not from a separate one such as numpy.random.default_rng()"
        )
    if not is_close(torch.cat([member(row) for row in points.split(1)])):
        return "mixes points: its output for a point depends on the other points, but each point is passed by itself"
    if not is_close(batched_features):
        return (
            "has random state that cannot be batched over members, such as a NumPy array, a Python number or a tensor "
            "in a list; store each such value as a tensor attribute in __init__, and layers in nn.ModuleList"
        )
    return None


def _has_unregistered_weights(member: nn.Module, points: Tensor) -> bool:
    """Return whether the output still requires a gradient when all registered parameters are detached."""
    tensors = get_tensors(member)
    parameters = {name: tensor.detach() for name, tensor in tensors.items() if isinstance(tensor, nn.Parameter)}
    return torch.func.functional_call(member, parameters, points, tie_weights=False).requires_grad


def _have_equal_tensors(first: nn.Module, second: nn.Module) -> bool:
    return all(map(torch.equal, get_tensors(first).values(), get_tensors(second).values(), strict=True))
