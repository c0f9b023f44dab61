"""Tables as `gpdml data import` of release 0.1 stored them, with every line of the original that had a key."""

import numpy as np
import pytest

from gpdml import GpdmlError
from gpdml.physics.observables import A_G, create_observable
from tests.data.tables import CLEAN, POINTS, get_numbers, read_table
from tests.helpers import F


def format_stored_table(notes, observable="F", flavour="valence", extra_keys=""):
    rows = CLEAN.replace("Q2,F,err", "minus_t,value,error").splitlines()
    if observable == "H":
        rows = [f"{x},{row}" for x, row in zip(["x", 0.2, 0.2, 0.4], rows, strict=True)]
    header = f"{notes}\n# imported_from: original.csv\n# observable: {observable}\n# flavour: {flavour}\n{extra_keys}"
    return header + "\n".join(rows)


@pytest.mark.parametrize(
    "symbol, flavour, observable",
    [
        ("F", "valence", F),
        ("F2", "valence", create_observable(squared=True)),
        ("A_30", "valence", create_observable("valence", 3)),
        ("H", "valence", create_observable("valence", None)),
        ("A_g", "gluon", A_G),
        ("H", "gluon", create_observable("gluon", None)),
    ],
)
@pytest.mark.parametrize("scale", ["2", "mu=2 GeV", "4 GeV^2", "2,0"])
def test_observables_keep_numbers(symbol, flavour, observable, scale):
    dataset = read_table(format_stored_table(f"# scale: {scale}", symbol, flavour))
    assert dataset.observables == [observable]
    assert get_numbers(dataset).tolist() == POINTS.tolist()


@pytest.mark.parametrize(
    "note",
    [
        *("accuracy: 5%", "samples: 200", "cov: not available", "moment: first", "xi: zero", "scale: none"),
        *("m_pi: 300 MeV, a = 0.09 fm", "particle: a light meson", "hadron: charged pion", "unit: GeV^2"),
        *("re: E- P --> E- N X", "norm: see the paper", "covariance_matrix: gone.csv"),
    ],
)
def test_free_text_has_no_effect(note):
    covariance = np.outer(POINTS[2], POINTS[2]) * (np.eye(3) + 1) / 2
    np.save("original.covariance.npy", covariance)
    extra_keys = "# normalisation_uncertainty: 0.02\n# covariance: original.covariance.npy\n"
    dataset = read_table(format_stored_table(f"# {note}", extra_keys=extra_keys))
    assert dataset.hadron == "pion"
    assert dataset.observables == [F]
    assert dataset.normalisation == 0.02
    assert "pion_mass" not in dataset.conditions
    assert get_numbers(dataset) == pytest.approx(POINTS)
    assert dataset.covariance.tolist() == covariance.tolist()


def test_pion_mass_takes_effect():
    assert read_table(format_stored_table("# m_pi: 0.3")).conditions.get("pion_mass") == 0.3


def test_ignored_unit_requires_reimport():
    with pytest.raises(GpdmlError, match=r"line 1.*import the original again"):
        read_table(format_stored_table("# unit: fm^-2"))
