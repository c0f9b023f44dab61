import json
import sys
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pytest
import yaml

from gpdml import load
from gpdml.config.loading import load_card
from gpdml.data.pdf import PdfTable
from gpdml.data.problem import Problem
from gpdml.data.reader import read_dataset
from gpdml.export import hepdata_submission, lhapdf_sets
from gpdml.physics.knots import KNOTS
from gpdml.physics.observables import create_observable
from gpdml.support import outputs
from gpdml.support.errors import GpdmlError
from tests.helpers import ROOT, create_dataset, invoke_cli, run_gpdml, run_process, skip_unless, train_fit, write_file

X = [1e-4, 0.013, 0.27, 0.63]
LHAPDF_SCRIPT = """
import json, sys, lhapdf
lhapdf.setVerbosity(0)
pdf_set = lhapdf.getPDFSet(sys.argv[1])
mu = float(sys.argv[2])
x_grid = json.loads(sys.argv[3])
members = pdf_set.mkPDFs()
members[0].xfxQ2(21, 0.1, round(members[0].q2Min, 6))
values = {}
for pdg_id in [*range(-5, 0), *range(1, 6), 21]:
    values[pdg_id] = [[member.xfxQ(pdg_id, x, mu) for x in x_grid] for member in members]
print(json.dumps([values, pdf_set.errorType, pdf_set.description, members[0].alphasQ(2.0)]))
"""


def read_with_lhapdf(name, mu):
    """Return x f by PDG ID with shape (members, x), the error type, the description, and alpha_s at 2 GeV."""
    skip_unless(find_spec("lhapdf"), "LHAPDF")
    process = run_process(
        [sys.executable, "-c", LHAPDF_SCRIPT, name, str(mu), json.dumps(X)],
        env={"LHAPDF_DATA_PATH": str(Path("sets").resolve())},
    )
    values, *metadata = json.loads(process.stdout)
    return {int(pdg_id): np.array(xf) for pdg_id, xf in values.items()}, *metadata


def test_lhapdf_round_trip_at_all_scales(fitted, pion_fit):
    invoke_cli("export", fitted / "results/pion-jam21", "lhapdf", "--minus-t", "1.5", "--out", "sets")
    for mu in (2.0, 1.3, 57.0):
        xf, error_type, description, alpha_s = read_with_lhapdf("pion-jam21_t1.5", mu)
        values_by_flavour = {
            "gluon": xf[21],
            "valence": (xf[2] - xf[-2]) / X,
            "quarks": (sum(xf.values()) - xf[21]) / X,
        }
        for flavour, values in values_by_flavour.items():
            expected = pion_fit.gpd(X, 1.5, flavour=flavour, mu=mu).members[..., 0]
            assert (np.abs(values[1:] - expected) < 2e-3 * np.abs(expected).max(0)).all(), (flavour, mu)
            assert values[0] == pytest.approx(values[1:].mean(0), rel=1e-3)
    assert error_type == "replicas"
    assert pion_fit.caveats
    assert all(caveat in description for caveat in pion_fit.caveats)
    info = yaml.safe_load(Path("sets/pion-jam21_t1.5/pion-jam21_t1.5.info").read_text())
    assert info.keys() >= {"SetIndex", "Authors"}
    assert info["Particle"] == 211
    assert info["XMin"] == 1e-9
    assert info["QMin"] == 1.3
    assert info["AlphaS_MZ"] == pytest.approx(0.118, abs=1e-4)
    assert alpha_s == pytest.approx(pion_fit.inputs.pdf.qcd.alpha_s, rel=1e-4)


def test_lhapdf_exports_partial_fit(fitted, gluon_fit, kaon_fit):
    invoke_cli("export", fitted / "results/gluon-jam21", "lhapdf", "--minus-t", 1, "--out", "sets")
    xf, _, description, _ = read_with_lhapdf("gluon-jam21_t1", 2.0)
    expected = gluon_fit.gpd(X, 1).members[..., 0]
    assert (np.abs(xf[21][1:] - expected) < 2e-3 * expected.max(0)).all()
    assert not xf[2].any()
    assert "2 GeV alone" in description
    invoke_cli("export", fitted / "results/kaon-grs", "lhapdf", "--minus-t", 1, "--out", "sets")
    xf, _, description, _ = read_with_lhapdf("kaon-grs_t1", 10.0)
    assert xf[-3][1:] / X == pytest.approx(kaon_fit.gpd(X, 1, flavour="sbar_v", mu=10).members[..., 0], rel=3e-3)
    assert sorted(path.name for path in Path("sets").iterdir()) == ["gluon-jam21_t1", "kaon-grs_t1"]
    assert "Particle: 321" in Path("sets/kaon-grs_t1/kaon-grs_t1.info").read_text()
    assert "a model, no errors" in description
    assert "only the components u_v, sbar_v" in description


def test_paper_fit_is_hessian_set():
    write_file("short.yaml", "training: {steps: 300}")
    run_gpdml("fit", "gluon", "--recipe", "paper", "--pdf", "jam21", "--config", "short.yaml", "--out", "fit")
    invoke_cli("export", "fit", "lhapdf", "--minus-t", 1, "--out", "sets")
    xf, error_type, *_ = read_with_lhapdf("paper-gluon-jam21_t1", 2.0)
    assert error_type == "hessian"
    assert xf[21] == pytest.approx(load("fit").gpd(X, 1).members[..., 0], rel=2e-3)


@pytest.mark.parametrize("name", ["pion-jam21", "kaon-grs"])
def test_hepdata_round_trip(fitted, name):
    invoke_cli("export", fitted / "results" / name, "hepdata", "--out", "submission")
    assert "is valid" in run_process(["hepdata-validate", "--directory", "submission"]).stdout
    fit = load(fitted / "results" / name)
    points = read_dataset(Path("submission/form_factor_charge.yaml"))
    band = fit.form_factor(points.minus_t)
    assert points.value == pytest.approx(band.central, rel=1e-5)
    assert points.error == pytest.approx(band.error, rel=1e-5)
    _, *tables = yaml.safe_load_all(Path("submission/submission.yaml").read_text())
    assert all(fit.label in table["description"] for table in tables)


def test_hepdata_archive_is_valid(quark_fit):
    hepdata_submission.export_submission(quark_fit, Path("submission"))
    run_process(["bash", "-c", "tar czf ../s.tar.gz *"], cwd="submission")
    assert "is valid" in run_process(["hepdata-validate", "--archive", "s.tar.gz"]).stdout


def test_hepdata_export_replaces_only_unedited_files(quark_fit):
    directory = Path("submission")
    hepdata_submission.export_submission(quark_fit, directory)
    hepdata_submission.export_submission(quark_fit, directory, minus_t=[0.5])
    assert read_dataset(directory / "form_factor_charge.yaml").minus_t.tolist() == [0.5]
    write_file(directory / "submission.yaml", "edited")
    contents = {path: path.read_bytes() for path in directory.iterdir()}
    with pytest.raises(GpdmlError, match=r"submission\.yaml was changed"):
        hepdata_submission.export_submission(quark_fit, directory)
    assert {path: path.read_bytes() for path in directory.iterdir()} == contents


def test_hepdata_export_replaces_hidden_checksums(quark_fit):
    with outputs.write_directory(Path("submission"), "a HEPData submission") as directory:
        write_file(directory / "submission.yaml", "from an earlier release")
    hepdata_submission.export_submission(quark_fit, Path("submission"))
    assert not list(Path("submission").glob(".*"))


def test_export_gpd_e():
    shape = KNOTS**0.7 * (1 - KNOTS) ** 3
    members = {"u_v": shape[None], "d_v": (shape * (1 - KNOTS))[None], "g": shape[None]}
    header = {"source": "made up", "valence": "u u d", "error_type": "none", "confidence_level": "68", "loops": "3"}
    header |= {"x_min": "1e-9", "x_max": "1", "alpha_s": "0.3", "masses_gev": "1.3 4.75 172"}
    minus_t = np.array([0.1, 0.5, 1.0])
    card = load_card(str(ROOT / "examples/nucleon/nucleon.yaml"))
    dipole = create_dataset(minus_t, (1 + minus_t / 0.71) ** -2, 0.02, create_observable(kind="G_E^p"), hadron="proton")
    fit = train_fit(Problem(card, (dipole,), PdfTable("made", members, header)), 2)

    assert lhapdf_sets.export_sets(fit, [0.5], Path("sets"), 1, "E") == ["nucleon-made_E_t0.5"]
    xf, *_ = read_with_lhapdf("nucleon-made_E_t0.5", 10.0)
    assert xf[1][1:] / X == pytest.approx(fit.gpd(X, 0.5, flavour="d_v", mu=10, kind="E").members[..., 0], rel=3e-3)
    table_names = hepdata_submission.export_submission(fit, Path("submission"))
    assert {"gpd_E_u_v", "spin_d_v", "radius_squared_G_En"} <= set(table_names)
    assert "is valid" in run_process(["hepdata-validate", "--directory", "submission"]).stdout
    points = read_dataset(Path("submission/form_factor_G_Mn.yaml"))
    assert points.value == pytest.approx(fit.form_factor(points.minus_t, kind="G_M^n").central, rel=1e-5)
