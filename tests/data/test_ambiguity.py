"""Tables with two possible interpretations: normalisations, unlabelled errors, and forms of one measurement."""

import numpy as np
import pytest

from gpdml.support.errors import DataError
from tests.data.tables import read_table

STORED = "# imported_from: original.csv\n# hadron: proton\n"
EXPERIMENTS = "experiment,Q2,F,err\na,0.3,0.6,0.01\na,0.5,0.5,0.01\nb,0.7,0.4,0.01\n"
MINUS_T = np.array([0.15, 0.4, 0.8, 1.4])
DIPOLE = (1 + MINUS_T / 0.71) ** -2
NEUTRON_ELECTRIC = np.array([0.04, 0.053, 0.048, 0.036])


def build_norm_table(title, cells):
    points = [(1, 0.3), (1.2, 0.27)][: len(cells)]
    rows = [f"{minus_t},{value},0.01,{cell}\n" for (minus_t, value), cell in zip(points, cells, strict=True)]
    return f"Q2,F,err,{title}\n" + "".join(rows)


def build_form_table(title, values):
    rows = [f"{minus_t},{value},{value / 8}\n" for minus_t, value in zip(MINUS_T, values, strict=True)]
    return f"Q2,{title},err\n" + "".join(rows)


@pytest.mark.parametrize("cells", [(0.02, 0.02), (0.02,), (0.02, 0.021), (2, 2)])
def test_unitless_norm_is_rejected(cells):
    with pytest.raises(DataError, match=r"column 4 \(norm\).*norm \[fraction\]"):
        read_table(build_norm_table("norm", cells))


@pytest.mark.parametrize(
    "title, cells",
    [("norm [%]", (2, 2)), ("norm", ("2%", "2%")), ("norm [fraction]", (0.02, 0.02)), ("norm", (0.006, 0.0054))],
)
def test_norm_is_two_percent(title, cells):
    assert read_table(build_norm_table(title, cells)).normalisation == pytest.approx(0.02)


def test_norm_constant_per_experiment_is_rejected():
    with pytest.raises(DataError, match="has no unit"):
        read_table("experiment,Q2,F,err,norm\na,0.3,0.6,0.01,0.03\nb,0.7,0.4,0.01,0.02\n")


def build_experiment_table(first_name, second_name):
    return f"Q2,GEp,err,norm [%],experiment\n0.3,0.48,0.01,2,{first_name}\n0.5,0.34,0.01,2,{second_name}\n"


@pytest.mark.parametrize("spelling", ["HALL A", "Hall A.", "HallA"])
def test_similar_experiment_names_are_rejected(spelling):
    with pytest.raises(DataError, match="differ only in case"):
        read_table(build_experiment_table("Hall A", spelling))


def test_unicode_equivalent_names_share_one_factor():
    [factor] = read_table(build_experiment_table("J\u00fclich", "Ju\u0308lich")).factors
    assert factor.points.tolist() == [0, 1]


@pytest.mark.parametrize("spelling", ["J\u00dcLICH", "Ju\u0308lich"])
def test_stored_experiment_names_stay_distinct(spelling):
    assert len(read_table(STORED + build_experiment_table("J\u00fclich", spelling)).factors) == 2


def test_overridden_norm_column_is_reported():
    dataset = read_table(build_norm_table("norm [%]", (2, 2)), normalisation_uncertainty="3%")
    assert dataset.normalisation == pytest.approx(0.03)
    assert "`norm` is unused" in dataset.parse_report.remarks[0]


def test_norm_key_with_experiments_is_rejected():
    with pytest.raises(DataError, match="names 2 experiments"):
        read_table("# normalisation: 2%\n" + EXPERIMENTS)


def test_skipped_experiments_share_one_factor():
    [factor] = read_table(EXPERIMENTS, normalisation_uncertainty="2%", columns="skip,Q2,F,err").factors
    assert factor.points.tolist() == [0, 1, 2]


def test_single_experiment_accepts_norm_key():
    dataset = read_table(EXPERIMENTS.replace("\nb", "\na"), normalisation_uncertainty="2%")
    assert dataset.normalisation == pytest.approx(0.02)
    assert dataset.parse_report.columns.startswith("experiment → unused")


@pytest.mark.parametrize(
    "titles, cells",
    [
        ("delta,F,err", "0.1,0.3,0.01"),
        ("sigma,F,err", "0.1,0.3,0.01"),
        ("F,err,Δ", "0.3,0.01,0.1"),
        ("F,delta,sys", "0.3,0.1,0.01"),
        ("delta,F", "0.1,0.3"),
        ("F,err,unc", "0.3,0.01,0.1"),
        ("err,F,sys", "0.1,0.3,0.01"),
    ],
)
def test_ambiguous_error_is_rejected(titles, cells):
    with pytest.raises(DataError, match="title it `stat`, `sys` or `skip`"):
        read_table(f"Q2,{titles}\n1,{cells}\n")


@pytest.mark.parametrize(
    "titles, cells",
    [
        ("F,sigma", "0.3,0.05"),
        ("err,F", "0.05,0.3"),
        ("F,delta+,delta-", "0.3,0.06,0.04"),
        ("F,sigma_F,sys", "0.3,0.03,0.04"),
        ("F,stat,sys,sigma", "0.3,0.03,0.04,0.05"),
        ("F,stat,sys [fraction]", "0.4,0.03,0.1"),
    ],
)
def test_unambiguous_error_is_read(titles, cells):
    assert read_table(f"Q2,{titles}\n1,{cells}\n").error == pytest.approx([0.05])


@pytest.mark.parametrize(
    "text",
    [
        "Q2,GEp,GEp/GD\n0.3,0.48(1),0.97(2)\n",
        "Q2,GEp,GMp,mu GEp/GMp\n0.3,0.48(1),1.36(2),0.98(2)\n",
        "Q2,GEp,GMp,F1p\n0.3,0.48(1),1.36(2),0.55(2)\n",
        "Q2,eps,sigma_R,GEp,GMp\n0.3,0.5,0.27(1),0.48(1),1.36(2)\n",
        "# hadron: proton\nQ2,observable,value\n0.3,GMn,-0.93(1)\n0.3,GMn/mu,0.49(1)\n",
    ],
)
def test_dependent_forms_are_rejected(text):
    with pytest.raises(DataError, match="is not independent of"):
        read_table(text)


@pytest.mark.parametrize(
    "text, point_count",
    [
        ("Q2,GEp,GMp,GEn,GMn\n0.3,0.48(1),1.36(2),0.05(1),-0.93(2)\n", 4),
        ("Q2,GMp,mu GEp/GMp\n0.3,1.36(2),0.98(2)\n", 2),
        ("Q2,GEp,GEp/GD\n0.3,0.48(1),\n0.4,,0.97(2)\n", 2),
        ("Q2,GEp,GEp/GD,experiment\n0.3,0.48(1),,a\n0.3,,0.97(2),b\n", 2),
        ("Q2,eps,sigma_R\n0.3,0.2,0.20(1)\n0.3,0.5,0.27(1)\n0.3,0.9,0.36(1)\n", 3),
    ],
)
def test_independent_forms_are_read(text, point_count):
    assert len(read_table(text)) == point_count


def test_moment_beside_its_ratio_is_rejected():
    with pytest.raises(DataError, match="an earlier column gives this point"):
        read_table("# flavour: valence\n# scale: 2\n-t,A_30,A_30(t)/A_30(0)\n0.5,0.08(1),0.8(1)\n")


@pytest.mark.parametrize(
    "title, wrong_title, values",
    [
        ("G_E^n", "G_E^n/G_D", NEUTRON_ELECTRIC),
        ("G_E^n/G_D", "G_E^n", NEUTRON_ELECTRIC / DIPOLE),
        ("mu_n G_E^n/G_M^n", "G_E^n/G_M^n", NEUTRON_ELECTRIC / DIPOLE),
    ],
)
def test_swapped_title_is_rejected(title, wrong_title, values):
    assert read_table(build_form_table(title, values)).observable_names == title
    with pytest.raises(DataError, match=r"have the size of|factor of two"):
        read_table(build_form_table(wrong_title, values))


@pytest.mark.parametrize(
    "rows, values",
    [("G_E^p,0.3,0.48,0.01\nG_E^p/G_D,0.3,0.97,0.02\n", [0.48, 0.97]), ("G_E^n/G_D,0.8,0.048,0.004\n", [0.048])],
)
def test_stored_table_is_exempt(rows, values):
    text = f"observable,minus_t,value,error\n{rows}"
    assert read_table(STORED + text).value.tolist() == values
    with pytest.raises(DataError, match=r"not independent|have the size of"):
        read_table(text, hadron="proton")


@pytest.mark.parametrize("delimiter", [",", " ", "\t"])
@pytest.mark.parametrize(
    "title, expected",
    [
        ("mu*G_Ep/G_Mp", "mu_p G_E^p/G_M^p"),
        ("μ G_E^p/G_M^p", "mu_p G_E^p/G_M^p"),
        ("mu_p G_E/G_M", "mu_p G_E^p/G_M^p"),
        ("GMp/(muGD)", "G_M^p/(mu_p G_D)"),
        ("GMp/(mu G_D)", "G_M^p/(mu_p G_D)"),
        ("G_Mp/mu", "G_M^p/mu_p"),
        ("G_Mn/mu/G_D", "G_M^n/(mu_n G_D)"),
    ],
)
def test_subscript_applies_to_all_factors(title, expected, delimiter):
    assert read_table(f"Q2,{title},err\n0.01,0.98,0.02\n".replace(",", delimiter)).observable_names == expected


@pytest.mark.parametrize("title", ["mu*G_E/G_M", "mu*G_En/G_Mp", "mu_n G_Ep/G_Mp"])
def test_ambiguous_nucleon_is_rejected(title):
    with pytest.raises(DataError, match="unknown column"):
        read_table(f"Q2,{title},err\n0.3,0.98,0.02\n")
