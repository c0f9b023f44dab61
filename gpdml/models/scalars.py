"""The mixture's scalar parameters by name, with their priors. docs/method.md defines them."""

import math
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from gpdml.config.card import Card, FunctionKey, Prior
from gpdml.physics.constants import PION_MASS_GEV
from gpdml.support.arrays import Array, convert_like
from gpdml.support.hashing import create_rng

SHAPE_SCALARS = ("log_c", "log_sigma", "theta")  # of a function's dependence on t
TILT_SCALARS = ("delta", "eta")  # of its forward limit. An H keeps them fixed at zero.
FUNCTION_SCALARS = (*SHAPE_SCALARS, *TILT_SCALARS)


class Dependence(NamedTuple):
    """A global scalar: the slope by which a variable of `Stage.MODEL` lowers one scalar of every function.

    Attributes:
        variable: The name of the kinematic variable.
        target: The name of the scalar that it shifts.
        compute_excess: Takes the variable's value to the factor on the slope, which is zero in the physical world.
        width: The width of the slope's Gaussian prior about zero.
        rng_key: The key of the random stream of its anchors.
    """

    variable: str
    target: str
    compute_excess: Callable[[float], float]
    width: float
    rng_key: str


DEPENDENCES = {
    # In GeV^-2. The rho's mass makes the scale of t grow by about 2.5 m_pi^2, so this width lets the data decide.
    "pion_mass_slope": Dependence("pion_mass", "log_c", lambda mass: mass**2 - PION_MASS_GEV**2, 4.0, "mass slope"),
}


class Scalar(NamedTuple):
    """One scalar parameter of a fitted `function`, or of the whole model if that is None, with its Gaussian prior."""

    name: str
    function: FunctionKey | None
    centre: float
    width: float


class ScalarLayout:
    """The order of the scalars along the last axis of an array. This is also the order in a saved fit.

    Attributes:
        functions: The card's fitted functions.
        centres: The centre of each scalar's prior.
        widths: How far each scalar may move from its anchor. One of width zero is fixed.
    """

    def __init__(self, card: Card) -> None:
        self._priors = card.functions
        self.functions = list(self._priors)
        self._scalars = [
            scalar for function, prior in self._priors.items() for scalar in _list_scalars(function, prior)
        ]
        self._scalars += [Scalar(name, None, 0.0, dependence.width) for name, dependence in DEPENDENCES.items()]
        self._indices = {(scalar.name, scalar.function): index for index, scalar in enumerate(self._scalars)}
        self.centres = np.array([scalar.centre for scalar in self._scalars])
        self.widths = np.array([scalar.width for scalar in self._scalars])

    def __len__(self) -> int:
        return len(self._scalars)

    def get_index(self, name: str, function: FunctionKey | None = None) -> int:
        """Return the index of the scalar `name` of `function`, or of the global scalar `name`."""
        return self._indices[name, function]

    def get_indices(self, names: Sequence[str], function: FunctionKey) -> list[int]:
        """Return the indices of the scalars `names` of `function`."""
        return [self._indices[name, function] for name in names]

    def select_shapes(self, scalars: Array) -> Array:
        """Return the `SHAPE_SCALARS` of `scalars` (members, scalars), as (members, functions, SHAPE_SCALARS)."""
        return scalars[:, np.array([self.get_indices(SHAPE_SCALARS, function) for function in self.functions])]

    def apply_conditions(self, scalars: Array, conditions: Mapping[str, float]) -> Array:
        """Return `scalars` (members, scalars) at these values of the model's variables. The map is linear."""
        for name, dependence in DEPENDENCES.items():
            if dependence.variable in conditions:
                excess = dependence.compute_excess(conditions[dependence.variable])
                is_target = np.array([scalar.name == dependence.target for scalar in self._scalars])
                scalars = scalars - scalars[:, self.get_index(name), None] * convert_like(excess * is_target, scalars)
        return scalars

    def draw_anchors(self, member_count: int, seed: int) -> np.ndarray:
        """Return anchors (members, scalars) from the prior. Each function has its own random stream in any card."""
        anchors = np.empty((member_count, len(self)))
        for function, prior in self._priors.items():
            rng = create_rng("anchors", seed, function.name)
            indices = self.get_indices(FUNCTION_SCALARS, function)
            anchors[:, indices] = rng.normal(self.centres[indices], self.widths[indices], (member_count, len(indices)))
            # Stratified sampling lets even a small ensemble reach both ends of the range of theta.
            quantiles = (rng.permutation(member_count) + rng.random(member_count)) / member_count
            anchors[:, self.get_index("theta", function)] = _compute_theta(prior, quantiles)
        for name, dependence in DEPENDENCES.items():
            rng = create_rng(dependence.rng_key, seed)
            anchors[:, self.get_index(name)] = rng.normal(0, dependence.width, member_count)
        return anchors

    def compute_initial_values(self, anchors: np.ndarray) -> np.ndarray:
        """Return the scalars at the start of training: `anchors`, but the centres of the widest priors."""
        has_wide_prior = [scalar.name in ("log_c", *DEPENDENCES) for scalar in self._scalars]
        return np.where(has_wide_prior, self.centres, anchors)


def _compute_theta(prior: Prior, quantile: Array) -> Array:
    """Return the anchor of theta at `quantile`, from the Regge-like end at 0. The power favours that end."""
    low, high = prior.theta_range
    return high - (high - low) * quantile**1.5


def _list_scalars(function: FunctionKey, prior: Prior) -> list[Scalar]:
    theta_width = prior.theta_width * np.ptp(prior.theta_range) / (math.pi / 2)
    gaussians = {"theta": (_compute_theta(prior, 0.5), theta_width)}
    for name in FUNCTION_SCALARS:
        gaussian = getattr(prior, name, None)
        if gaussian:
            gaussians[name] = gaussian.centre, gaussian.width
    return [Scalar(name, function, *gaussians.get(name, (0.0, 0.0))) for name in FUNCTION_SCALARS]
