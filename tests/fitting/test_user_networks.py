"""Ordinary PyTorch modules are accepted, and the others are rejected with their cause."""

import random
from dataclasses import replace

import numpy as np
import pytest
import torch

from gpdml import GpdmlError
from gpdml.config.loading import load_card
from gpdml.fitting.checks import check_code
from gpdml.models.network import BatchedNetwork
from tests.fitting.test_posterior import create_point
from tests.helpers import create_problem, train_fit, write_file

NETWORKS = """
import random
import numpy as np
import torch
from torch import nn

GLOBAL_LAYER = nn.Linear(2, 2)

def plain(inputs, width, **_):
    return nn.Sequential(nn.Linear(inputs, width), nn.Tanh(), nn.Linear(width, width), nn.Tanh())

def lazy(inputs, width, **_):
    return nn.Sequential(nn.LazyLinear(width), nn.Tanh(), nn.LazyLinear(width), nn.Tanh())

def double(inputs, width, **_):
    return plain(inputs, width).double()

def repeated(inputs, width, **_):
    layers = plain(inputs, width)
    return layers.append(layers[2])

def tied(inputs, width, **_):
    layers = plain(inputs, width).append(nn.Linear(width, width))
    layers[4].weight = layers[2].weight
    return layers

def shared(inputs, width, **_):
    return nn.Sequential(GLOBAL_LAYER, plain(inputs, width))

def seeded(inputs, width, **_):
    torch.manual_seed(0)
    return plain(inputs, width)

def function(inputs, **_):
    return torch.tanh

class Base(nn.Module):
    def __init__(self, inputs, width, **_):
        super().__init__()
        self.layers = plain(inputs, width)
        self.scale = 1.0
        self.set_up()

    def set_up(self): ...

    def forward(self, points):
        return self.layers(self.scale * points)

class Aliased(Base):
    def set_up(self):
        self.first = self.layers[0]

class CastsToDouble(Base):
    def set_up(self):
        self.double()

    def forward(self, points):
        return self.layers(points.double())

class GlobalDraws(Base):
    def set_up(self):
        self.scale = torch.tensor([np.random.normal(), random.random()])

class Steep(Base):
    def forward(self, points):
        for layer in (self.layers[0], *[self.layers[2]] * 3):
            points = torch.sin(30 * layer(points))
        return points

class Basis(nn.Module):
    def __init__(self, inputs, **_):
        super().__init__()

    def forward(self, points):
        return torch.cat([points, points**2], 1)

class InList(Base):
    def set_up(self):
        self.extra = [nn.Linear(2, 2)]

    def forward(self, points):
        return self.layers(self.extra[0](points))

class Mixing(Base):
    def forward(self, points):
        return self.layers(points - points.mean(0))

class OwnGenerator(Base):
    def set_up(self):
        self.scale = torch.tensor(np.random.default_rng().normal(size=2), dtype=torch.float32)

class RandomFloat(Base):
    def set_up(self):
        self.scale = random.random()

class Noisy(Base):
    def forward(self, points):
        return nn.functional.dropout(self.layers(points))

def root(model):
    return (model.integral([40.0]) - 0.004).sqrt()

def masked_root(model):
    excess = model.integral([40.0]) - 0.004
    return torch.where(excess > 0, excess.sqrt(), 0)
"""


def create_user_problem(settings, recipe="tuned"):
    write_file("net.py", NETWORKS)
    card = load_card("quark", write_file("c.yaml", f"{settings}\ntraining: {{steps: 8}}"), recipe)
    return replace(create_problem(recipe=recipe), card=card)


def compute_features(name):
    networks = BatchedNetwork(create_user_problem(f"network: net.py:{name}").card, 2, create_point(), [4, 5])
    return networks(torch.linspace(-1, 1, 18).view(9, 2))


def draw_global_numbers():
    return torch.rand(1).item(), np.random.rand(), random.random()


def set_global_seeds():
    torch.manual_seed(11)
    np.random.seed(11)
    random.seed(11)


@pytest.mark.parametrize("name", ["lazy", "double", "repeated", "tied", "Aliased", "GlobalDraws", "Steep", "Basis"])
def test_ordinary_module_passes_check(name):
    check_code(create_user_problem(f"network: net.py:{name}"))


@pytest.mark.parametrize("name", ["lazy", "double", "Aliased"])
def test_module_equals_plain_form(name):
    assert torch.allclose(compute_features(name), compute_features("plain"), atol=1e-6)


@pytest.mark.parametrize("recipe", ["tuned", "paper"])
def test_float64_network_trains_in_float64(recipe):
    weights = train_fit(create_user_problem("network: net.py:double", recipe), 2).networks()
    assert weights["0/hidden.network.0.weight"].dtype == np.float64


def test_forward_may_cast_to_float64():
    assert not any(train_fit(create_user_problem("network: net.py:CastsToDouble"), 2).members.failure)


def test_tied_weights_stay_equal():
    weights = train_fit(create_user_problem("network: net.py:tied"), 2).networks()
    assert np.array_equal(weights["0/hidden.network.2.weight"], weights["0/hidden.network.4.weight"])


def test_global_draws_repeat():
    assert torch.equal(compute_features("GlobalDraws"), compute_features("GlobalDraws"))


@pytest.mark.parametrize(
    "name, cause",
    [
        ("InList", "not registered.*nn.ModuleList"),
        ("Mixing", "mixes points"),
        ("OwnGenerator", "two builds with the same seed"),
        ("RandomFloat", "random state that cannot be batched"),
        ("Noisy", "random outputs in evaluation mode"),
        ("seeded", "the same initial weights"),
        ("shared", "shares the parameter '0.weight'"),
        ("function", "must return a torch.nn.Module"),
    ],
)
def test_rejection_names_cause(name, cause):
    with pytest.raises(GpdmlError, match=f"^net.py:{name} .*{cause}"):
        check_code(create_user_problem(f"network: net.py:{name}"))


@pytest.mark.parametrize("name", ["root", "masked_root"])
def test_nan_penalty_is_named(name):
    with pytest.raises(GpdmlError, match=f"members diverged.*the penalty net.py:{name} gave NaN"):
        train_fit(create_user_problem(f"penalties: {{p: net.py:{name}}}"), 16)


@pytest.mark.parametrize(
    "action",
    [
        lambda problem: train_fit(problem, 2, point=create_point(dropout=0.1)),
        lambda problem: BatchedNetwork(problem.card, 2, create_point(dropout=0.1), [4, 5])(torch.zeros(3, 2)),
    ],
    ids=["fit", "forward"],
)
def test_global_generators_are_restored(action):
    problem = create_problem(steps=4)
    set_global_seeds()
    expected = draw_global_numbers()
    set_global_seeds()
    action(problem)
    assert draw_global_numbers() == expected
