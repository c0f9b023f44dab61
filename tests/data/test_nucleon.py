"""The nucleon's tables, made from closed forms."""

import sys
from pathlib import Path

import numpy as np
import pytest

from gpdml import GpdmlError
from gpdml.config.loading import load_card
from gpdml.data.dataset import Experiment
from gpdml.data.problem import check_card_compatible
from gpdml.data.reader import read_dataset
from gpdml.data.writer import write_dataset
from gpdml.physics.observables import create_observable
from tests.data.tables import read_table
from tests.helpers import ROOT, run_process, write_file

PROTON = "# hadron: proton\n"
# By kind: its approximate value at 0.3 GeV^2, and its other spellings.
TITLES = {
    "G_E^p": (0.48, "GEp", "G_{Ep}", "$G^p_E(Q^2)$"),
    "G_M^p": (1.36, "GMp"),
    "G_E^n": (0.05, "GEn"),
    "G_M^n": (-0.93, "GMn"),
    "F_1^p": (0.55, "F1p"),
    "F_2^p": (0.81, "F2p"),
    "F_1^n": (-0.03, "F1n"),
    "F_2^n": (-0.9, "F2n"),
    "G_E^p/G_M^p": (0.34, "GEp/GMp"),
    "mu_p G_E^p/G_M^p": (0.95, "μ_p G_E^p / G_M^p", r"$\mu_p G_{Ep}/G_{Mp}$", "mu_p*GEp/GMp"),
    "mu_n G_E^n/G_M^n": (0.11,),
    "G_E^p/G_D": (0.97,),
    "G_M^p/mu_p": (0.49,),
    "G_M^n/(mu_n G_D)": (0.98, "GMn/mu_n/GD", "G_M^n/(G_D mu_n)"),
}
CROSS_SECTIONS = """\
Q2,epsilon,sigma_R,err,norm [%],experiment
0.3,0.2,0.20,0.004,2.2,"Lab, 1970"
0.3,0.9,0.36,0.004,2.2,"Lab, 1970"
0.3,0.5,0.27,0.004,0,other
"""


def write_and_read(dataset):
    write_dataset(dataset, Path("stored.csv"))
    return read_dataset(Path("stored.csv"))


@pytest.mark.parametrize("kind", TITLES)
def test_measurement_round_trip(kind):
    value, *spellings = TITLES[kind]
    for title in (kind, *spellings):
        dataset = read_table(f"Q2,{title},err\n0.3,{value},0.01\n")
        assert dataset.observables == [create_observable(kind=kind)]
        assert dataset.hadron == "proton"
    assert write_and_read(dataset).hash == dataset.hash
    assert not dataset.factors


def test_space_separated_titles():
    dataset = read_table("Q2 mu_p G_E^p/G_M^p G_M^p dG_M^p\n0.3 0.95(2) 1.36 0.03\n")
    assert dataset.observable_names == "mu_p G_E^p/G_M^p, G_M^p"
    assert dataset.error == pytest.approx([0.02, 0.03])


def test_cross_sections_keep_epsilon_and_normalisation():
    dataset = read_table(CROSS_SECTIONS)
    assert dataset.kinematics["epsilon"].tolist() == [0.2, 0.9, 0.5]
    assert dataset.error.tolist() == [0.004] * 3
    assert [(factor.points.tolist(), factor.width) for factor in dataset.factors] == [([0, 1], 0.022)]
    assert write_and_read(dataset).hash == dataset.hash
    assert write_and_read(dataset).experiments[0] == Experiment("Lab, 1970", 0.022)
    assert read_table(CROSS_SECTIONS.replace("0.9,", "0.8,")).hash != dataset.hash


def test_no_break_space_in_experiment_name():
    text = CROSS_SECTIONS.replace("Lab, ", "Lab,\N{NO-BREAK SPACE}", 1)
    assert read_table(text).hash == read_table(CROSS_SECTIONS).hash


def test_magnetic_moment_point_is_omitted():
    assert read_table("Q2,G_M^n,err\n0,-1.913,0\n0.3,-0.93,0.02\n").value.tolist() == [-0.93]


def test_gpd_e_has_no_free_factor():
    rows = "B_10,u-d,,0.5,1.3(1)\nB_20,d_v,,0.5,-0.2(1)\nE,u_v,0.3,0.5,1.1(1)\n"
    dataset = read_table(f"{PROTON}# scale: 3 GeV\nobservable,flavour,x,-t,value\n{rows}")
    expected = [
        create_observable("u-d", 1, kind="E"),
        create_observable("d_v", 2, 3.0, kind="E"),
        create_observable("u_v", None, 3.0, kind="E"),
    ]
    assert dataset.observables == expected
    assert not dataset.factors
    assert write_and_read(dataset).hash == dataset.hash
    wide_dataset = read_table(f"{PROTON}# scale: 3 GeV\n# flavour: u_v\nx,-t,E(x,t),err\n0.3,0.5,1.1,0.1\n")
    assert wide_dataset.observables == expected[2:]


@pytest.mark.parametrize(
    "text, message",
    [
        ("Q2,sigma_R,err\n0.3,0.2,0.01\n", "need a column 'epsilon'"),
        ("Q2,epsilon,sigma_R,err\n0.3,1.2,0.2,0.01\n", "from 0 to 1"),
        ("Q2,epsilon,sigma_R,err\n0.3,0.5,187,3\n", "factor of two"),
        ("Q2,G_M^n,err\n0.3,0.93,0.01\n", "check its sign"),
        ("Q2,G_M^p,err\n0.1,0.76,0.01\n", "factor of two"),
        ("Q2,G_E^p/G_M^p,err\n0.3,0.95,0.01\n", "factor of two"),
        ("# hadron: neutron\nQ2,G_E^n,err\n0.3,0.05,0.01\n", "for the neutron too"),
        (PROTON + "# scale: 2\n# flavour: u_v\nx,-t,E,err\n0.3,0.5,1.1,0.1\n", r"\(E\): unknown column"),
        (PROTON + "Q2,F_2,err\n0.3,0.81,0.01\n", "Pauli form factor and no square"),
        (CROSS_SECTIONS.replace("0.36,0.004,2.2", "0.36,0.004,4"), "of the experiment Lab, 1970"),
        (CROSS_SECTIONS.replace("other", "=1+1"), "starts with a letter"),
        ("# norm: 1%\n" + CROSS_SECTIONS, "keep one"),
    ],
)
def test_invalid_nucleon_table_is_rejected(text, message):
    with pytest.raises(GpdmlError, match=message):
        read_table(text)


@pytest.mark.parametrize("table", ["Q2,G_E^p\n0.3,0.48(1)\n", "# flavour: u-d\n-t,B_10\n0.3,1.6(1)\n"])
def test_card_without_e_rejects_table(table):
    with pytest.raises(GpdmlError, match="needs the GPD E"):
        check_card_compatible(load_card(str(ROOT / "examples/proton.yaml")), read_table(PROTON + table))


def test_example_converts_world_data():
    mass = 0.938272
    energy = np.array([0.5, 2.0])
    angle = np.radians([150, 20])
    recoil = 1 / (1 + energy / mass * (1 - np.cos(angle)))
    q2 = 2 * energy**2 * recoil * (1 - np.cos(angle))
    tau = q2 / (4 * mass**2)
    electric = (1 + q2 / 0.71) ** -2
    magnetic = 2.793 * electric
    tangent_squared = np.tan(angle / 2) ** 2
    mott = 389379.4 * (np.cos(angle / 2) / (137.036 * 2 * energy * np.sin(angle / 2) ** 2)) ** 2 * recoil
    sigma = 1.02 * mott * ((electric**2 + tau * magnetic**2) / (1 + tau) + 2 * tau * magnetic**2 * tangent_squared)
    rows = zip(1000 * energy, np.degrees(angle), sigma, sigma / 50, (1, 2), (0.02, 0.03), strict=True)
    files = {
        "ep_CrossSections": "".join("{} {} 0.4 {} {} 1.02 1.01 {}. {}\n".format(*row) for row in rows),
        "GEpGMp_Polarization": "0.5 0.97 0.03 0.04 1\t Nobody, et al. (2000)\n1.5 0.85 0.03 0.04 1\n",
        "GEn": "0.451 0.05 0.01 4. 1 0.0\n   \n",
        "GMn": "0.5 1.01 0.02 1. 7 0.01\n",
    }
    for name, text in files.items():
        write_file(f"ye/World_{name}.dat", f"! titles\n{text}")
    run_process([sys.executable, ROOT / "examples/nucleon/convert.py", "ye", "tables"])
    reduced, ratio, g_e, g_m = map(read_dataset, sorted(Path("tables").iterdir()))
    epsilon = 1 / (1 + 2 * (1 + tau) * tangent_squared)
    assert reduced.minus_t == pytest.approx(q2, rel=1e-5)
    assert reduced.kinematics["epsilon"] == pytest.approx(epsilon, rel=1e-5)
    assert reduced.value == pytest.approx(epsilon * electric**2 + tau * magnetic**2, rel=1e-5)
    assert reduced.error == pytest.approx(reduced.value / 50)
    assert [factor.width for factor in reduced.factors] == [0.02, 0.03]
    assert ratio.observable_names == "mu_p G_E^p/G_M^p"
    assert ratio.error == pytest.approx([0.05, 0.05])
    assert g_e.observable_names == "G_E^n"
    assert g_e.minus_t.tolist() == [0.415]
    assert g_m.observable_names == "G_M^n/(mu_n G_D)"
    assert [factor.width for factor in g_m.factors] == [0.01]
