"""The one definition of each result, for a model in training, a saved fit and the truth of a closure test."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from functools import cached_property

import numpy as np

from gpdml.config.card import Card, FunctionKey
from gpdml.physics import queries, transverse
from gpdml.physics.constants import INPUT_SCALE_GEV as MU
from gpdml.physics.functionals import LinearFunctional, MellinMoment
from gpdml.physics.kinematics import Kinematics
from gpdml.physics.nucleon import NEUTRAL_FORM_FACTORS
from gpdml.physics.observables import Observable, list_form_factors
from gpdml.physics.pdf import Pdf
from gpdml.physics.queries import validate_argument
from gpdml.physics.transverse import SLOPE_MINUS_T, Kernel, compute_distortion, compute_exponential, compute_gaussian
from gpdml.support.arrays import Array, convert_like


class Model(ABC):
    """The GPDs of some members, whose forward limits are in `pdf`. The first axis of every result is the members.

    A subclass implements `apply_functional`. The methods that users call share these arguments:

    - `x`, `minus_t` in GeV^2 and `b_fm` in fm are numbers or one-dimensional arrays. In training they may be tensors.
    - `flavour` is by default the card's only component, or else `valence`.
    - `kind` is H or E, and `mu` is the scale in GeV.

    An argument outside its physical range raises an `ArgumentError`.
    """

    pdf: Pdf

    @abstractmethod
    def apply_functional(
        self, functional: LinearFunctional, coordinates: Kinematics, kernel: Kernel, points: Array
    ) -> Array:
        """Return a linear functional of the model, as (members, rows, points).

        Args:
            functional: The weights over x.
            coordinates: A column for each of the functional's variables. Without any there is one row.
            kernel: One of the kernels of `transverse`, which selects the GPD, its density or its distortion.
            points: The values of |t| in GeV^2 or of b in fm that `kernel` takes.
        """

    @property
    def card(self) -> Card:
        """The run card."""
        return self.pdf.card

    @cached_property
    def main_form_factor(self) -> Observable:
        """The form factor that `integral` gives."""
        return list_form_factors(self.card)[0]

    def get_regge_slope(self, function: FunctionKey) -> Array:
        """Return each member's c of one fitted `function` in GeV^-2, or NaN if the model has none."""
        return np.full(len(self.pdf), np.nan)

    def apply_conditions(self, conditions: Mapping[str, float]) -> Model:
        """Return the model at these values of the variables of `Stage.MODEL`. By default it depends on none."""
        return self

    def __call__(self, x: Array, minus_t: Array, flavour: str | None = None, kind: str = "H", mu: float = MU) -> Array:
        """Return the GPD, as (members, x, t)."""
        functional = queries.select_gpd(self.card, flavour, kind, mu)
        return self._evaluate_gpd(functional, x, compute_exponential, self._convert_argument("minus_t", minus_t))

    def ratio(self, x: Array, minus_t: Array, flavour: str | None = None, kind: str = "H", mu: float = MU) -> Array:
        """Return the GPD over its forward limit, as (members, x, t)."""
        functional = queries.select_gpd(self.card, flavour, kind, mu, relative=True)
        return self._evaluate_gpd(functional, x, compute_exponential, self._convert_argument("minus_t", minus_t))

    def integral(self, minus_t: Array) -> Array:
        """Return the card's main form factor, as (members, t)."""
        return self.predict_curve(self.main_form_factor, self._convert_argument("minus_t", minus_t))

    def moment(self, n: int, minus_t: Array, flavour: str | None = None, kind: str = "H", mu: float = MU) -> Array:
        """Return the Mellin moment A_n0(t), or B_n0(t) for the kind E, as (members, t)."""
        functional = queries.select_moment(self.card, n, flavour, kind, mu)
        queries.check_sea_fitted(self.card, functional)
        return self.apply_functional(functional, {}, compute_exponential, self._convert_argument("minus_t", minus_t))[
            :, 0
        ]

    def mean_square_b(self, x: Array, flavour: str | None = None, kind: str = "H", mu: float = MU) -> Array:
        """Return the mean squared impact parameter <b^2>(x) in fm^2, as (members, x)."""
        ratios = self.ratio(x, SLOPE_MINUS_T, flavour, kind, mu)
        return 4 * transverse.compute_slope_fm2(ratios) / ratios[..., 0]

    def density(self, x: Array, b_fm: Array, flavour: str | None = None, kind: str = "H", mu: float = MU) -> Array:
        """Return the transverse density rho(x, b) per fm^2, as (members, x, b). It integrates to the forward limit."""
        functional = queries.select_gpd(self.card, flavour, kind, mu)
        return self._evaluate_gpd(functional, x, compute_gaussian, self._convert_argument("b", b_fm))

    def density_ratio(
        self, x: Array, b_fm: Array, flavour: str | None = None, kind: str = "H", mu: float = MU
    ) -> Array:
        """Return rho(x, b) over the forward limit, per fm^2, as (members, x, b). It integrates to 1."""
        functional = queries.select_gpd(self.card, flavour, kind, mu, relative=True)
        return self._evaluate_gpd(functional, x, compute_gaussian, self._convert_argument("b", b_fm))

    def compute_distortion(self, x: Array, b_fm: Array, flavour: str | None = None, mu: float = MU) -> Array:
        """Return the term that polarisation along b_x adds to rho, over b_y, per fm^3, as (members, x, b)."""
        functional = queries.select_gpd(self.card, flavour, "E", mu)
        return self._evaluate_gpd(functional, x, compute_distortion, self._convert_argument("b", b_fm))

    def polarised_density(self, x: Array, b_x: Array, b_y: Array, flavour: str | None = None, mu: float = MU) -> Array:
        """Return rho per fm^2 in a proton that is polarised along b_x, as (members, x, b_x, b_y), with b in fm."""
        b_x, b_y = np.meshgrid(validate_argument("b_x", b_x), validate_argument("b_y", b_y), indexing="ij")
        b_fm, indices = np.unique(np.hypot(b_x, b_y), return_inverse=True)
        distortion = self.compute_distortion(x, b_fm, flavour, mu)[..., indices]
        return self.density(x, b_fm, flavour, "H", mu)[..., indices] + convert_like(b_y, distortion) * distortion

    def predict(self, observable: Observable, minus_t: Array, **coordinates: Array) -> Array:
        """Return `observable` on the grid of its `coordinates`, such as x, and `minus_t`, as (members, rows, t)."""
        return observable.evaluate(
            lambda functional: self.apply_functional(functional, coordinates, compute_exponential, minus_t),
            {"minus_t": minus_t},
        )

    def predict_curve(self, observable: Observable, minus_t: Array) -> Array:
        """Return an `observable` that depends on t alone, as (members, t)."""
        return self.predict(observable, minus_t)[:, 0]

    def compute_radius_squared(self, form_factor: Observable) -> Array:
        """Return -6 d ln F / d|t| at t = 0 in fm^2, or -6 dF / d|t| for the neutron's charge, which has F(0) = 0."""
        values = self.predict_curve(form_factor, SLOPE_MINUS_T)
        normalisation = 1 if form_factor.symbol in NEUTRAL_FORM_FACTORS else values[:, 0]
        return 6 * transverse.compute_slope_fm2(values) / normalisation

    def compute_radius(self, form_factor: Observable) -> Array:
        """Return the root of `compute_radius_squared` in fm, with the sign of the square."""
        return transverse.compute_signed_root(self.compute_radius_squared(form_factor))

    def compute_spin(self, flavour: str | None = None, mu: float = MU) -> Array:
        """Return Ji's angular momentum of `flavour`, at the scale `mu` in GeV."""
        return compute_spin(
            lambda moment: self.moment(moment.n, SLOPE_MINUS_T, moment.flavour, moment.gpd, mu)[:, 0],
            self.card,
            flavour,
            mu,
        )

    def _evaluate_gpd(self, functional: LinearFunctional, x: Array, kernel: Kernel, points: Array) -> Array:
        queries.check_sea_fitted(self.card, functional)
        return self.apply_functional(functional, {"x": self._convert_argument("x", x)}, kernel, points)

    def _convert_argument(self, name: str, values: Array) -> Array:
        """Return the argument `name` as a validated array that this model can compute with."""
        return np.asarray(validate_argument(name, values), dtype=float)


def compute_spin(
    evaluate_at_zero: Callable[[MellinMoment], Array], card: Card, flavour: str | None, mu: float
) -> Array:
    """Return Ji's angular momentum J = (A_20(0) + B_20(0)) / 2.

    Args:
        evaluate_at_zero: Returns each member's value of a moment at t = 0.
        card: The run card.
        flavour: The flavour, by default the sum of the nucleon's valence quarks.
        mu: The scale in GeV.
    """
    a_20, b_20 = (queries.select_moment(card, 2, flavour or "u_v+d_v", kind, mu) for kind in ("H", "E"))
    b_20.list_functions(card)  # A card without this E gets that error, and not one on its H.
    return (evaluate_at_zero(a_20) + evaluate_at_zero(b_20)) / 2
