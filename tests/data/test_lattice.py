"""Moments, points of H, flavours, ratios and pion masses."""

import numpy as np
import pytest

from gpdml import GpdmlError
from gpdml.data.dataset import Series
from gpdml.physics.constants import HBAR_C_GEV_FM
from gpdml.physics.observables import A_G, CHARGE_FORM_FACTOR, create_observable
from tests.data.tables import VALENCE, get_numbers, read_table
from tests.helpers import create_problem, train_fit

A_30 = create_observable("valence", 3)
A_40 = create_observable("valence", 4)
TWO_MOMENTS = {
    "side by side": "-t,A_30,err,A_40,err\n0.2,0.10,0.01,0.05,0.004\n0.8,0.08,0.02,0.04,0.005\n",
    "named errors": "-t,A_{3,0},A_{4,0},dA_{4,0},A_{3,0} err\n0.2,0.10,0.05,0.004,0.01\n0.8,0.08,0.04,0.005,0.02\n",
    "brackets": "-t A_30(t) A_40(t)\n0.2 0.10(1) 0.050(4)\n0.8 0.08(2) 0.040(5)\n",
    "row by row": "moment,-t,value\nA_30,0.2,0.10(1)\nA_30,0.8,0.08(2)\nA_40,0.2,0.050(4)\nA_40,0.8,0.040(5)\n",
}


@pytest.mark.parametrize("layout", TWO_MOMENTS)
def test_two_moments_share_covariance(layout):
    correlation = 0.6 ** np.abs(np.subtract.outer(range(4), range(4)))
    np.savetxt("matrix.txt", correlation)
    dataset = read_table(VALENCE + TWO_MOMENTS[layout], correlation="matrix.txt")
    error = [0.01, 0.02, 0.004, 0.005]
    assert list(dataset.point_observables) == [A_30, A_30, A_40, A_40]
    assert get_numbers(dataset) == pytest.approx(np.array([[0.2, 0.8, 0.2, 0.8], [0.1, 0.08, 0.05, 0.04], error]))
    assert dataset.covariance == pytest.approx(correlation * np.outer(error, error))


def test_d_term_is_unused_and_removed_from_matrix():
    np.savetxt("matrix.txt", [[4e-4, 1e-4, 2e-4], [1e-4, 1e-2, 5e-4], [2e-4, 5e-4, 9e-4]])
    dataset = read_table(
        "# scale: 2 GeV\n-t,A_q,err,D(t),err,A_g,err\n0.2,0.45,0.02,-0.7,0.1,0.5,0.03\n", covariance="matrix.txt"
    )
    assert dataset.observables == [create_observable("quarks", 2), A_G]
    assert dataset.covariance == pytest.approx(np.array([[4e-4, 2e-4], [2e-4, 9e-4]]))
    assert dataset.parse_report.unused == ("column 'D(t)', with its errors 'err'",)


def test_empty_value_is_omitted():
    dataset = read_table(VALENCE + "-t,A_30,err,A_40,err\n0.2,0.10,0.01,,\n0.8,0.08,0.02,0.04,0.005\n")
    assert dataset.value.tolist() == [0.1, 0.08, 0.04]
    assert "1 of the points are left out" in dataset.parse_report.remarks[0]


def test_flavour_may_differ_by_row():
    rows = "A_10,u-d,1.4,0.37,0.02\nA_10,u-d,1.4,0.39,0.03\nA_20,u+d,1.4,0.21,0.01\n"
    dataset = read_table("# scale: 3 GeV\nmoment,flavour,-t,value,err\n" + rows, hadron="baryon")
    assert list(dataset.point_observables) == [*[create_observable("u-d", 1)] * 2, create_observable("u+d", 2, 3.0)]


@pytest.mark.parametrize("flavour", ["quarks", "all quarks, sea included"])
@pytest.mark.parametrize("scale", ["3", "3 GeV (MSbar)", "mu = 3 GeV", "9 GeV^2", "3 GeV (as in the paper)"])
def test_flavour_and_scale_spellings(flavour, scale):
    dataset = read_table(f"# flavour: {flavour}\n# scale: {scale}\n-t,A_20,err\n0.2,0.45,0.02\n")
    assert dataset.observables == [create_observable("quarks", 2, 3.0)]


@pytest.mark.parametrize(
    "text, series",
    [
        (
            "x,-t,H(x,t)/H(x,0),err\n0.3,0,1,0\n0.3,0.5,0.6,0.02\n",
            Series(create_observable("valence", None, relative=True), (0.3,)),
        ),
        ("-t,A_30(t)/A_30(0)\n0,1\n0.5,0.60(2)\n", Series(create_observable("valence", 3, relative=True))),
    ],
)
def test_ratio_has_no_factor_or_point_at_zero(text, series):
    dataset = read_table(VALENCE + text)
    assert list(dataset.series) == [series]
    assert dataset.value.tolist() == [0.6]
    assert dataset.factors == []


@pytest.mark.parametrize(
    "text, message",
    [
        (VALENCE + "-t,H,err\n0.2,0.5,0.1\n", "need a column 'x'"),
        (VALENCE + "x,-t,H,err\n1.2,0.2,0.5,0.1\n", "below 1"),
        (VALENCE + "# observable: A_20\n-t,n,value\n0.2,2,0.2(1)\n0.2,3,0.1(1)\n", r"\(n\): unknown column"),
        ("# flavour: gluon\n-t,A_10,err\n0.2,0.5,0.1\n", "has no A_10"),
        ("# flavour: u-d\n-t,F,err\n0.2,0.5,0.1\n", "call it A_10"),
        ("-t,F,err,m_pi\n0.2,0.7,0.1,0.3\n0.2,0.8,0.1,0.4\n", "one pion_mass"),
        ("-t,F_pi,F_K\n0.2,0.7(1),0.8(1)\n", "kaon and the pion"),
    ],
)
def test_ambiguous_table_is_rejected(text, message):
    with pytest.raises(GpdmlError, match=message):
        read_table(text)


def test_two_pion_masses_give_physical_radius():
    minus_t = np.linspace(0.05, 1, 20)
    rng = np.random.default_rng(1)
    datasets = []
    for mass, radius_fm in ((140, 0.66), (300, 0.66 * 0.88)):
        truth = 1 / (1 + minus_t * (radius_fm / HBAR_C_GEV_FM) ** 2 / 6)
        values = rng.normal(truth, 0.01 * truth)
        rows = "".join(f"{t},{value},1%\n" for t, value in zip(minus_t, values, strict=True))
        datasets.append(read_table(f"# m_pi: {mass} MeV\nQ2,F,err\n{rows}", f"at_{mass}.csv"))
    fit = train_fit(create_problem(datasets=datasets), members=8)
    assert sum(fit.compare_with_data(dataset).chi2 for dataset in datasets) / 40 == pytest.approx(1, abs=0.5)
    radius = fit.radius()
    assert abs(radius.central - 0.66) < 2 * radius.error
    assert 2 * radius.error < 0.04


def test_title_overrides_table_flavour():
    dataset = read_table("# scale: 2 GeV\n# flavour: u\n-t,F_K,A_20\n0.25,0.72(1),0.2(1)\n")
    assert dataset.observables == [CHARGE_FORM_FACTOR, create_observable("u", 2)]
    with pytest.raises(GpdmlError, match="a quark's H"):
        read_table("# scale: 2 GeV\n# flavour: gluon\nx,-t,H_v\n0.3,0.25,0.72(1)\n")


@pytest.mark.parametrize(
    "rows, is_constrained", [("0,0.10(1)", False), ("0.5,0.10(1)", False), ("0,0.10(1)\n0.5,0.08(1)", True)]
)
def test_single_t_does_not_constrain_shape(rows, is_constrained):
    assert bool(read_table(f"{VALENCE}-t,A_30\n{rows}\n").max_minus_t) == is_constrained


def test_radius_without_nonzero_t_is_extrapolated():
    dataset = read_table(f"{VALENCE}-t,A_30\n0,0.10(1)\n")
    fit = train_fit(create_problem(datasets=[dataset]), 4)
    assert fit.radius().extrapolated
