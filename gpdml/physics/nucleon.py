"""The nucleon's electromagnetic form factors, in the forms in which experiments publish them.

Strange quarks are neglected, and the neutron follows from isospin symmetry.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from gpdml.physics.constants import NUCLEON_MASS_GEV
from gpdml.physics.functionals import MellinMoment
from gpdml.physics.kinematics import Kinematics
from gpdml.support.arrays import Array, convert_like

MU_P = 2.792847  # the magnetic moments, in nuclear magnetons
MU_N = -1.913043
DIPOLE_GEV2 = 0.71
NEUTRAL_FORM_FACTORS = ("G_E^n", "F_1^n")  # These vanish at t = 0, so their radii are not divided by that value.

PROTON_INPUTS = {"proton_dirac": MellinMoment(gpd="H"), "proton_pauli": MellinMoment(gpd="E")}
NEUTRON_INPUTS = {
    "proton_dirac": MellinMoment(gpd="H"),
    "isoscalar_dirac": MellinMoment(gpd="H", flavour="u_v+d_v"),
    "proton_pauli": MellinMoment(gpd="E"),
    "isoscalar_pauli": MellinMoment(gpd="E", flavour="u_v+d_v"),
}


@dataclass(frozen=True)
class FormFactors:
    """One nucleon's form factors at some points.

    Attributes:
        dirac: F_1, with the points along the last axis.
        pauli: F_2, of the same shape.
        kinematics: The columns of the points, in the array library of `dirac`.
    """

    dirac: Array
    pauli: Array
    kinematics: Kinematics

    @property
    def tau(self) -> Array:
        """|t| / 4 M^2."""
        return self.kinematics["minus_t"] / (4 * NUCLEON_MASS_GEV**2)

    @property
    def electric(self) -> Array:
        """The Sachs form factor G_E."""
        return self.dirac - self.tau * self.pauli

    @property
    def magnetic(self) -> Array:
        """The Sachs form factor G_M."""
        return self.dirac + self.pauli

    @property
    def dipole(self) -> Array:
        """The standard dipole G_D."""
        return (1 + self.kinematics["minus_t"] / DIPOLE_GEV2) ** -2

    @property
    def reduced_cross_section(self) -> Array:
        """The reduced cross section of elastic scattering by the exchange of one photon."""
        return self.kinematics["epsilon"] * self.electric**2 + self.tau * self.magnetic**2


class Measurement(NamedTuple):
    """A function of one nucleon's form factors, which may depend on further kinematic `variables` than t."""

    inputs: Mapping[str, MellinMoment]
    function: Callable[[FormFactors], Array]
    variables: tuple[str, ...] = ()


MEASUREMENTS = {
    "G_E^p": Measurement(PROTON_INPUTS, lambda proton: proton.electric),
    "G_M^p": Measurement(PROTON_INPUTS, lambda proton: proton.magnetic),
    "G_E^n": Measurement(NEUTRON_INPUTS, lambda neutron: neutron.electric),
    "G_M^n": Measurement(NEUTRON_INPUTS, lambda neutron: neutron.magnetic),
    "F_1^p": Measurement(PROTON_INPUTS, lambda proton: proton.dirac),
    "F_2^p": Measurement(PROTON_INPUTS, lambda proton: proton.pauli),
    "F_1^n": Measurement(NEUTRON_INPUTS, lambda neutron: neutron.dirac),
    "F_2^n": Measurement(NEUTRON_INPUTS, lambda neutron: neutron.pauli),
    "G_E^p/G_M^p": Measurement(PROTON_INPUTS, lambda proton: proton.electric / proton.magnetic),
    "G_E^n/G_M^n": Measurement(NEUTRON_INPUTS, lambda neutron: neutron.electric / neutron.magnetic),
    "mu_p G_E^p/G_M^p": Measurement(PROTON_INPUTS, lambda proton: MU_P * proton.electric / proton.magnetic),
    "mu_n G_E^n/G_M^n": Measurement(NEUTRON_INPUTS, lambda neutron: MU_N * neutron.electric / neutron.magnetic),
    "G_E^p/G_D": Measurement(PROTON_INPUTS, lambda proton: proton.electric / proton.dipole),
    "G_E^n/G_D": Measurement(NEUTRON_INPUTS, lambda neutron: neutron.electric / neutron.dipole),
    "G_M^p/mu_p": Measurement(PROTON_INPUTS, lambda proton: proton.magnetic / MU_P),
    "G_M^n/mu_n": Measurement(NEUTRON_INPUTS, lambda neutron: neutron.magnetic / MU_N),
    "G_M^p/(mu_p G_D)": Measurement(PROTON_INPUTS, lambda proton: proton.magnetic / (MU_P * proton.dipole)),
    "G_M^n/(mu_n G_D)": Measurement(NEUTRON_INPUTS, lambda neutron: neutron.magnetic / (MU_N * neutron.dipole)),
    "sigma_R": Measurement(PROTON_INPUTS, lambda proton: proton.reduced_cross_section, ("epsilon",)),
}


def evaluate_measurement(symbol: str, values: Mapping[str, Array], kinematics: Kinematics) -> Array:
    """Return the measurement `symbol`, from the `values` of its inputs at the points of `kinematics`."""
    measurement = MEASUREMENTS[symbol]
    dirac = values["proton_dirac"]
    pauli = values["proton_pauli"]
    if measurement.inputs is NEUTRON_INPUTS:
        dirac = values["isoscalar_dirac"] / 3 - dirac
        pauli = values["isoscalar_pauli"] / 3 - pauli
    columns = {name: convert_like(kinematics[name], dirac) for name in ("minus_t", *measurement.variables)}
    return measurement.function(FormFactors(dirac, pauli, columns))


def estimate_measurement(symbol: str, kinematics: Kinematics) -> np.ndarray:
    """Return the measurement `symbol` for a rough nucleon, with dipole form factors and Galster's G_E^n."""
    minus_t = kinematics["minus_t"]
    tau = minus_t / (4 * NUCLEON_MASS_GEV**2)
    dipole = (1 + minus_t / DIPOLE_GEV2) ** -2
    sachs_over_dipole = {"proton": (1, MU_P), "isoscalar": (3 * (1 - MU_N * tau / (1 + 5.6 * tau)), 3 * (MU_P + MU_N))}
    values = {}
    for name, (electric, magnetic) in sachs_over_dipole.items():
        values[f"{name}_dirac"] = dipole * (electric + tau * magnetic) / (1 + tau)
        values[f"{name}_pauli"] = dipole * (magnetic - electric) / (1 + tau)
    return evaluate_measurement(symbol, values, kinematics)
