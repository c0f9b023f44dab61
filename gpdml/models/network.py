"""The hidden layers: the default network, and a wrapper that runs any network for many members at once."""

from collections.abc import Iterable, Sequence
from functools import partial
from itertools import pairwise

import torch
from torch import Tensor, nn

from gpdml.config import code
from gpdml.config.arguments import select_network_arguments
from gpdml.config.card import Card
from gpdml.config.search import Hyperparameters
from gpdml.support.errors import ArgumentError, UserCodeError, suggest_name
from gpdml.support.randomness import seed_global_generators

ACTIVATIONS = {
    **{name: getattr(nn.functional, name) for name in ("silu", "gelu", "relu", "elu", "mish", "softplus")},
    **{name: getattr(torch, name) for name in ("tanh", "sigmoid", "sin")},
}
# Standard deviations of the initial parameters. Xavier's are smaller, and would make the features nearly linear.
FIRST_WEIGHT_STD = 3.0
FIRST_BIAS_STD = 1.0
HIDDEN_WEIGHT_GAIN = 1.6  # It is divided by the root of the layer's number of inputs.
HIDDEN_BIAS_STD = 0.3
PROBE_POINT_COUNT = 7  # of the call that checks the shape of a network's output
SEED_LIMIT = 2**63


class MLP(nn.Module):
    """The default network: a multilayer perceptron without an output layer, which gpdml adds.

    Its dropout mask is the same at every point, so its features stay smooth functions of the inputs.

    Args:
        inputs: The number of inputs for each point.
        width: The number of units in each layer.
        depth: The number of layers.
        dropout: The probability that a unit is dropped in training mode.
        activation: One of silu, gelu, relu, elu, mish, softplus, tanh, sigmoid and sin.

    Attributes:
        weights: Each layer's matrix, as (the layer's inputs, width).
        biases: Each layer's bias, as (1, width).

    Raises:
        ArgumentError: If `activation` is unknown.
    """

    def __init__(self, inputs: int, width: int, depth: int, dropout: float, activation: str = "silu") -> None:
        super().__init__()
        if activation not in ACTIVATIONS:
            raise ArgumentError(f"unknown activation '{activation}'; {suggest_name(str(activation), ACTIVATIONS)}")
        self.activation = ACTIVATIONS[activation]
        self.dropout = dropout
        self.weights = nn.ParameterList()
        self.biases = nn.ParameterList()
        for layer_index, (fan_in, fan_out) in enumerate(pairwise([inputs, *[width] * depth])):
            weight_std = FIRST_WEIGHT_STD if layer_index == 0 else HIDDEN_WEIGHT_GAIN / fan_in**0.5
            bias_std = FIRST_BIAS_STD if layer_index == 0 else HIDDEN_BIAS_STD
            self.weights.append(weight_std * torch.randn(fan_in, fan_out))
            self.biases.append(bias_std * torch.randn(1, fan_out))

    def forward(self, points: Tensor) -> Tensor:
        """Return the activations of the last layer.

        Args:
            points: The inputs, as (points, inputs).

        Returns:
            A tensor of shape (points, width).
        """
        for weight, bias in zip(self.weights.parameters(), self.biases.parameters(), strict=True):
            # `BatchedNetwork` stacks the members' weights along a further axis.
            apply_linear = torch.addmm if weight.ndim == 2 else torch.baddbmm
            points = self.activation(apply_linear(bias, points, weight))
            if self.training and self.dropout:
                points = points * nn.functional.dropout(torch.ones_like(bias), self.dropout)
        return points

    def initialise_xavier(self) -> None:
        """Reset the weights by Xavier's uniform initialisation, and the biases to zero, as the paper does."""
        for weight, bias in zip(self.weights, self.biases, strict=True):
            nn.init.xavier_uniform_(weight)
            nn.init.zeros_(bias)


class BatchedNetwork(nn.Module):
    """One network for each seed, from (points, inputs) to (members, points, features).

    It holds one copy of the module that the card names, with the members along a new first axis of each tensor. Its
    arguments are those of `build_members`.
    """

    seeds: Tensor

    def __init__(
        self,
        card: Card,
        input_count: int,
        hyperparameters: Hyperparameters,
        seeds: Sequence[int],
        *,
        xavier: bool = False,
    ) -> None:
        super().__init__()
        self.reference = card.network
        self.input_count = input_count
        members = build_members(card, input_count, hyperparameters, seeds, xavier=xavier)
        if len(members) > 1:
            _check_parameters_unshared(self.reference, members[0], members[1])
        with seed_global_generators(seeds[0]), code.wrap_user_errors(self.reference, "could not be built"):
            self.feature_count = _count_features(self.reference, members[0], input_count, hyperparameters.width)
            self.network = _stack_members(members)
        self._built_dtypes = {name: tensor.dtype for name, tensor in get_tensors(self.network).items()}
        self._has_dropout = hyperparameters.dropout > 0
        self._dropout_seeds = iter(range(seeds[0] + 1, SEED_LIMIT))
        self.register_buffer("seeds", torch.tensor(seeds))

    def forward(self, points: Tensor) -> Tensor:
        """Return the features (members, points, features) at `points` (points, inputs)."""
        if not (self.training and self._has_dropout):
            return self._compute_features(points)
        caller_rng_state = torch.get_rng_state()
        try:  # Its dropout must not depend on which other networks are in the batch.
            torch.default_generator.manual_seed(next(self._dropout_seeds))
            return self._compute_features(points)
        finally:
            torch.set_rng_state(caller_rng_state)

    def _compute_features(self, points: Tensor) -> Tensor:
        if type(self.network) is MLP:  # It accepts a batch of members, which is faster than vmap.
            return self.network(points.expand(len(self.seeds), -1, -1))
        # A float64 network runs in float64 even after `to(float32)`, as its forward may cast to that dtype itself.
        stacks = {
            name: tensor.to(torch.promote_types(tensor.dtype, self._built_dtypes[name]))
            for name, tensor in get_tensors(self.network).items()
        }
        inputs = convert_points([stacks[name] for name, _ in self.network.named_parameters()], points)

        def compute_member_features(tensors: dict[str, Tensor], _seed: Tensor) -> Tensor:
            # Point by point with the same random numbers, so that dropout leaves a smooth function of the inputs.
            call_network = partial(torch.func.functional_call, self.network, tensors, tie_weights=False)
            return torch.vmap(call_network, randomness="same")(inputs[:, None]).flatten(0, 1)

        with code.wrap_user_errors(
            self.reference, "failed, or has a layer that torch.vmap cannot run for many members"
        ):
            features = torch.vmap(compute_member_features, randomness="different")(stacks, self.seeds)
        return features.to(points.dtype)


def build_members(
    card: Card, input_count: int, hyperparameters: Hyperparameters, seeds: Sequence[int], *, xavier: bool = False
) -> list[nn.Module]:
    """Build the card's network once for each seed, as plain modules.

    Args:
        card: The card that names the network.
        input_count: The number of inputs for each point.
        hyperparameters: The source of the network's arguments.
        seeds: Each member's seed of the global generators.
        xavier: Whether the default network starts with Xavier's initialisation.

    Raises:
        UserCodeError: If the user's code fails, or does not return a module.
    """
    factory = code.load_callable(card.network)
    arguments = select_network_arguments(card, hyperparameters)
    members = []
    for seed in seeds:
        with seed_global_generators(seed), code.wrap_user_errors(card.network, "could not be built"):
            member = factory(input_count, **arguments)
            if not isinstance(member, nn.Module):
                raise UserCodeError(f"{card.network} must return a torch.nn.Module, not {type(member).__name__}")
            _register_plain_tensors(member)
            members.append(member)
            if xavier and isinstance(member, MLP):
                member.initialise_xavier()
            if any(map(nn.parameter.is_lazy, get_tensors(member).values())):
                # The first call initialises lazy layers.
                _count_features(card.network, member, input_count, hyperparameters.width)
    return members


def get_tensors(network: nn.Module) -> dict[str, Tensor]:
    """Return the parameters and buffers by name, once for each attribute that holds them.

    So a tied weight is listed for each of its layers, and a layer with two names is listed once.
    """
    tensors: dict[str, Tensor] = {}
    for prefix, layer in network.named_modules():
        tensors.update(layer.named_parameters(prefix, recurse=False, remove_duplicate=False))
        tensors.update(layer.named_buffers(prefix, recurse=False, remove_duplicate=False))
    return tensors


def convert_points(parameters: Iterable[Tensor], points: Tensor) -> Tensor:
    """Return `points` in the dtype of a network's `parameters`, if those have a single floating-point dtype."""
    dtypes = {parameter.dtype for parameter in parameters if parameter.is_floating_point()}
    return points.to(dtypes.pop()) if len(dtypes) == 1 else points


def _check_parameters_unshared(reference: str, first: nn.Module, second: nn.Module) -> None:
    second_parameters = set(second.parameters())
    for name, parameter in first.named_parameters():
        if parameter in second_parameters:
            raise UserCodeError(f"{reference} shares the parameter '{name}' between members; create it in __init__")


def _stack_members(members: list[nn.Module]) -> nn.Module:
    """Return the first member, with each tensor replaced by the stack of all members'. Tied tensors stay tied."""
    network = members[0]
    parameters, buffers = torch.func.stack_module_state(members)
    tensors = get_tensors(network)
    stacks = {tensors[name]: nn.Parameter(stack, stack.requires_grad) for name, stack in parameters.items()}
    stacks_by_tensor = stacks | {tensors[name]: stack for name, stack in buffers.items()}
    for name, tensor in tensors.items():
        owner, _, attribute = name.rpartition(".")
        setattr(network.get_submodule(owner), attribute, stacks_by_tensor[tensor])
    return network


def _register_plain_tensors(network: nn.Module) -> None:
    """Register tensor attributes, such as random frequencies, as buffers, so that each member keeps its own."""
    for layer in network.modules():
        for name, value in list(vars(layer).items()):
            if isinstance(value, Tensor):
                delattr(layer, name)
                layer.register_buffer(name, value)


@torch.no_grad()
def _count_features(reference: str, network: nn.Module, input_count: int, width: int) -> int:
    """Return the number of features of `network`, or raise a `UserCodeError` if its output has another shape."""
    points = convert_points(network.parameters(), torch.zeros(PROBE_POINT_COUNT, input_count))
    features = network.eval()(points)
    network.train()
    if not (isinstance(features, Tensor) and features.ndim == 2 and len(features) == PROBE_POINT_COUNT):
        actual = f"the shape {tuple(features.shape)}" if isinstance(features, Tensor) else type(features).__name__
        raise UserCodeError(
            f"{reference} must return (points, width), but for {PROBE_POINT_COUNT} points it returns {actual}"
        )
    if features.shape[1] == 1 < width:
        raise UserCodeError(f"{reference} must return (points, width), not one number: gpdml adds the output layer")
    return features.shape[1]
