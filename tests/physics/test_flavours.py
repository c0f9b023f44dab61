"""A flavour's moments, against integrals of its H."""

import numpy as np
import pytest
from scipy.integrate import simpson

from gpdml import GpdmlError
from gpdml.physics.observables import create_observable
from tests.helpers import create_problem

X = np.geomspace(1e-9, 1, 2001)


@pytest.fixture
def pdf():
    return create_problem("pion").central_pdf


def compute_moment(pdf, flavour, n):
    return create_observable(flavour, n).functional.compute_forward_limit(pdf, {})


def integrate_gpd(pdf, flavour, n):
    [values] = create_observable(flavour, None).functional.compute_forward_limit(pdf, {"x": X})
    return simpson(X**n * values, x=np.log(X))


@pytest.mark.parametrize(
    "flavour, n", [("u-ubar", 1), ("u-ubar", 3), ("u+ubar", 2), ("u+ubar", 3), ("d+dbar", 2), ("ubar", 2), ("u_v", 2)]
)
def test_explicit_antiquarks_use_positive_x(pdf, flavour, n):
    assert compute_moment(pdf, flavour, n) == pytest.approx(integrate_gpd(pdf, flavour, n), rel=1e-4)


@pytest.mark.parametrize("quark", ["u", "d"])
@pytest.mark.parametrize("n", [2, 3])
def test_quark_moment_includes_negative_x(pdf, quark, n):
    expected = integrate_gpd(pdf, quark, n) + (-1) ** n * integrate_gpd(pdf, f"{quark}bar", n)
    assert compute_moment(pdf, quark, n) == pytest.approx(expected, rel=1e-4)


def test_infinite_sea_number_is_rejected(pdf):
    with pytest.raises(GpdmlError, match="infinite"):
        compute_moment(pdf, "u+ubar", 1)
