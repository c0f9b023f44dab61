"""Plain tables: the spellings of cells, titles and units."""

import numpy as np
import pytest

from gpdml.data.reader import read_dataset
from gpdml.support.errors import DataError
from tests.data.tables import CLEAN, POINTS, SAME_POINTS, get_numbers, read_table
from tests.helpers import write_file

GEV2_PER_FM2 = 0.1973269804**2


@pytest.mark.parametrize("name", SAME_POINTS)
def test_spellings_give_same_points(name):
    dataset = read_dataset(write_file(name, SAME_POINTS[name]))
    assert dataset.observable_names == "F"
    assert np.array([dataset.minus_t, dataset.value, dataset.error]) == pytest.approx(POINTS, rel=1e-6)


@pytest.mark.parametrize(
    "text, message",
    [
        (CLEAN.replace(",F,", ",value,"), "--observable"),
        (CLEAN.replace("0.75", "#DIV/0!"), "line 3, column 1.*not a finite number"),
        ("# columns: Q2,F,err\n0.6,NaN,NaN\n0.75,0.341,0.022\n", "line 2, column 2"),
        (CLEAN.partition("\n")[2], "--columns"),
        ("# observable: F2\n" + CLEAN, "choose with --observable"),
        (CLEAN.replace("0.022", ""), "line 3, column 3.*missing"),
        (CLEAN.replace("0.022", "0"), "line 3, column 3.*above zero"),
        (CLEAN.replace("0.341", "NaN"), "line 3, column 2.*not a finite number"),
        (CLEAN.replace("Q2", "t").replace("0.75", "-0.75"), "line 3, column 1.*mixed signs"),
        (CLEAN.replace("Q2", "s"), "timelike"),
        ("# process: e+e- -> pi+pi-\n" + CLEAN, "timelike"),
        (CLEAN.replace("0.341", "6.5"), "line 3, column 2.*timelike"),
        ("Q2,F\n0.6,0.433\n", "line 2.*needs an error"),
        (CLEAN + "0.6,0.433,0.017\n", "line 5.*repeats"),
        (CLEAN.replace(".", ","), "line 2.*decimal commas"),
        ("Q2,F,err,foo\n0.6,0.433,0.017,0.1\n", "column 4.*unknown column"),
        (CLEAN.replace(",F,", ",A_20,"), "flavour content and scale"),
        ("Q2,F,err,theory\n0.6,0.433,0.017,0.45\n", "column 4.*unknown column"),
        ("Q2,F,stat,sys_rel\n0.6,0.433,0.017,0.05\n", "column 4.*unknown column"),
        ("Q2,F,stat,sys x100\n0.6,0.433,0.017,1.5\n", "column 4.*unknown column"),
        ("Q2,F,stat,sys (95% CL)\n0.6,0.433,0.017,0.05\n", "column 4.*95% CL"),
        ("Q2,F,stat,scale\n0.6,0.433,0.017,0.01\n", "scale '0.01'"),
        ("Q2,F,stat,err\n0.6,0.433,0.017,0.05\n", "name it `sys` or `total`"),
        ("Q2,F,stat,sys,total\n0.6,0.433,0.03,0.04,0.03\n", "a total error is less"),
        ("Q2 [MeV^2];F;err\n15,000;0.96;0.01\n", "line 2, column 1.*thousands"),
        ("-t,f,err\n0.3,0.44,0.02\n", "--observable"),
        ("Gluon gravitational form factor\n" + CLEAN, "# observable:"),
        ("Proton form factor\n" + CLEAN, "# hadron:"),
        ("-t,F,err\n0,0.55,0.02\n0.3,0.44,0.02\n", "line 2.*F is 1 at t = 0"),
        ("Q2,F,Q2F\n0.5,0.5(1),0.25(5)\n", "an earlier column gives this point"),
        (CLEAN + CLEAN, "line 5.*second table"),
        ("Q2,F,err\n" + "1,0.3,0.1\n" * 100_001, "100,000"),
    ],
    ids=lambda text: text[-20:],
)
def test_invalid_table_is_rejected(text, message):
    with pytest.raises(DataError, match=f"bad.csv.*{message}"):
        read_dataset(write_file("bad.csv", text))


def test_options_resolve_ambiguity():
    options = {"columns": "Q2,value,err", "observable": "|F|^2", "normalisation_uncertainty": "0.9%"}
    dataset = read_dataset(write_file("bare.dat", CLEAN.partition("\n")[2].replace(",", " ")), options)
    assert dataset.observable_names == "F2"
    assert len(dataset) == 3
    assert dataset.normalisation == pytest.approx(0.009)


@pytest.mark.parametrize(
    "header, options",
    [
        ("Q2 [fm^-2]  G  stat  sys [%]", {"columns": "Q2,F,stat,sys"}),
        ("Q2  F  stat  sys\nfm^-2  -  -  %", {}),
        ("Q2  F  stat  sys\nfm^-2  1  1  %", {}),
        ("# Q2  F  stat  sys\n# fm^-2  1  1  %", {}),
        ("Q2,F,stat,sys\nfm^-2,1,1,%", {}),
        ("Q2  F  stat  sys [%]", {"units": "fm^-2"}),
    ],
)
def test_units_apply_in_any_position(header, options):
    rows = "4 0.8 0.012 2\n12 0.5 0.036 3\n"
    dataset = read_table(f"{header}\n{rows.replace(' ', ',') if ',' in header else rows}", **options)
    assert get_numbers(dataset) == pytest.approx(
        np.array([[4 * GEV2_PER_FM2, 12 * GEV2_PER_FM2], [0.8, 0.5], [0.02, 0.039]])
    )


def test_total_replaces_components():
    dataset = read_table("Q2,F,stat,sys_a,sys_b,sys_tot\n0.6,0.433,0.005,0.0072,0.0096,0.012\n")
    assert dataset.error == pytest.approx([0.013])


def test_norm_column_applies_to_all_points():
    dataset = read_table("Q2,F,stat,norm\n0.6,0.4,0.02,0.008\n1.6,0.2,0.01,0.004\n")
    assert dataset.error == pytest.approx([0.02, 0.01])
    assert dataset.normalisation == pytest.approx(0.02)


def test_skipped_column_keeps_title():
    dataset = read_table("Q2,F,theory,err\n0.6,0.433,0.45,0.017\n", columns="Q2,F,skip,err")
    assert dataset.error.tolist() == [0.017]
    assert dataset.parse_report.unused == ("column 'theory'",)


@pytest.mark.parametrize(
    "name, text, message",
    [
        ("record.zip", "PK\x03\x04\x14\0", "Unpack an archive"),
        ("table.xlsx", "PK", "save its sheet as 'CSV UTF-8'"),
        ("table.txt", "Q2 & F \\\\\n0.6 & 0.433(17) \\\\\n", "LaTeX.*copy its rows"),
        ("table.txt", "{{0.6, 0.433, 0.017}}", "Mathematica.*Export"),
    ],
)
def test_unsupported_format_has_advice(name, text, message):
    with pytest.raises(DataError, match=message):
        read_table(text, name)


def test_directory_is_rejected():
    with pytest.raises(DataError, match="is a directory; give one of the tables"):
        read_dataset(write_file("submission/table.csv", CLEAN).parent)


def test_t_errors_are_unused():
    dataset = read_table("Q2,F\n0.1120(13),0.829(6)\n0.221 ± 0.003,0.712(7)\n")
    assert dataset.minus_t.tolist() == [0.112, 0.221]
    assert dataset.parse_report.remarks == ("the errors of t are unused",)


def test_spaced_percent_sign_joins_title():
    assert read_table("Q2  F  err %\n0.6  0.4  5\n").error == pytest.approx([0.02])
