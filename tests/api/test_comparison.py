"""`compare_fits`, `gpdml compare`, and results as tables."""

import json
import pickle
from pathlib import Path

import numpy as np
import pytest

import gpdml
from tests.helpers import ROOT, invoke_cli


def test_shift_is_in_errors_of_the_first_fit(quark_fit, pion_fit):
    table = gpdml.compare_fits(quark_fit, pion_fit)
    row = table.loc["charge radius (fm)"]
    first = quark_fit.summary
    assert row["quark-jam21 error"] == pytest.approx(first["charge_radius_error_fm"])
    difference = pion_fit.summary["charge_radius_fm"] - first["charge_radius_fm"]
    assert row["pion-jam21 shift"] == pytest.approx(difference / first["charge_radius_error_fm"])
    assert np.isnan(table.loc["gluon radius (fm)", "quark-jam21"])
    assert table.loc["chi2/N of all data", "pion-jam21"] == pion_fit.summary["chi2"]
    assert table.attrs["caveats"]["pion-jam21"] == pion_fit.caveats
    assert not list(Path().iterdir())


def test_fits_of_one_name_are_numbered(quark_fit):
    table = gpdml.compare_fits(quark_fit, quark_fit.directory)
    assert set(table["quark-jam21 (2) shift"].dropna()) == {0}


def test_command_compares_any_fits(fitted):
    directories = sorted(fitted.glob("results/*-*"))
    directories += [path.parent for path in sorted((ROOT / "tests/formats").glob("**/fit.json"))]
    document = json.loads(invoke_cli("compare", *directories, "--json").stdout)
    assert len(document["fits"]) == len(directories)
    assert "stand-in" in document["fits"]["gluon-jam21"]
    assert {path.suffix for path in Path("results/comparison").glob("comparison.*")} == {".csv", ".pdf", ".png", ".tex"}


def test_one_fit_is_a_usage_error(quark_fit):
    assert "two or more fits" in invoke_cli("compare", quark_fit.directory, exit_code=2).output


def test_band_dataframe_has_a_row_for_each_point(quark_fit):
    band = quark_fit.gpd([0.2, 0.5], minus_t=[0.1, 1, 2])
    table = band.to_dataframe()
    assert list(table) == ["x", "minus_t", "central", "lower", "upper", "error", "extrapolated"]
    assert table.query("x == 0.5 and minus_t == 0.1")["upper"].item() == band.upper[1, 0]
    assert table.attrs == {"inputs": quark_fit.label, "caveats": quark_fit.caveats}
    assert len(quark_fit.radius().to_dataframe()) == 1
    assert pickle.loads(pickle.dumps(band)).to_dataframe().equals(table)


def test_html_has_the_caveats(gluon_fit):
    for result in (gluon_fit, gluon_fit.form_factor(1)):
        assert "rests on a stand-in" in result._repr_html_()
