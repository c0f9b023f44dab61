import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from gpdml import load
from tests import audit
from tests.forked import ForkedCommand
from tests.helpers import invoke_cli, run_gpdml, run_gpdml_json, wait_until, write_file

FIT = ["fit", "quark", "--pdf", "jam21", "--members", 4]


def test_resumed_fit_equals_single_run():
    write_file("studies/best/quark-jam21.yaml", "trials: {3: {width: 16, depth: 1}, 5: {width: 20}}\n")
    arguments = ["fit", "quark", "--pdf", "jam21", "--members", 260]
    summary = run_gpdml_json(*arguments, "--out", "whole")
    assert summary.keys() >= {
        "points",
        "chi2",
        "chi2_by_dataset",
        "members",
        "c",
        "charge_radius_fm",
        "charge_radius_error_fm",
    }

    run_gpdml(*arguments, "--out", "pieces", "--part", "2/4")
    run_gpdml(*FIT, "--out", "pieces")  # Another plan's fit must not modify these batches.
    [corrupted_path] = Path().glob(".pieces.batches/*/1.npz")
    with ForkedCommand(*arguments, "--out", "pieces", "--jobs", 1) as command:
        wait_until(lambda: list(Path().glob(".pieces.batches/*/0.npz")))
        workers = audit.wait_for_workers(command, 1)
    wait_until(lambda: audit.have_all_exited(workers))
    corrupted_path.write_bytes(corrupted_path.read_bytes()[:1000])
    remaining_count = 300 - 50 * len(list(Path().glob(".pieces.batches/*/[01234].npz")))
    stderr = run_gpdml(*arguments, "--out", "pieces").stderr
    assert f"{remaining_count}/{remaining_count}" in stderr
    assert f"{corrupted_path} is damaged" in stderr
    assert np.array_equal(load("pieces").members.parameters, load("whole").members.parameters)
    assert not Path(".pieces.batches").exists()


def test_mlflow_run_links_study_and_data(fitted, quark_fit):
    [run] = audit.create_client(f"sqlite:///{fitted}/mlruns/mlflow.db").search_runs(["1"])
    assert run.data.tags["study"] == quark_fit.plan.promoted.study
    assert quark_fit.inputs.datasets[0].hash in run.data.tags["data_sets"]
    assert run.data.metrics["charge_radius_fm"] == quark_fit.summary["charge_radius_fm"]


def test_paper_recipe_points_and_envelope():
    write_file("short.yaml", "training: {steps: 6000}")
    summary = run_gpdml_json("fit", "quark", "--recipe", "paper", "--pdf", "jam21", "--config", "short.yaml")
    assert summary["points"] == 117
    assert summary["members"] == 3
    assert summary["chi2"] < 1.3
    assert summary["chi2_by_dataset"]["dally_1981"] > 2
    band = load("results/paper-quark-jam21").pdf(0.1)
    assert 0.1 * band.members[:, 0] == pytest.approx(0.22218 + 0.00124 * np.array([0, 1, -1]), abs=2e-5)
    assert band.central == band.members[0]
    assert band.upper == band.members[1]


def test_config_takes_effect():
    write_file("c.yaml", "training: {steps: 16}\ncomponents: {valence: {log_c: {centre: -3, width: 0.001}}}")
    run_gpdml(*FIT, "--config", "c.yaml", "--out", "fit", "--force")
    assert load("fit").summary["c"] == pytest.approx(np.exp(-3), rel=0.01)
    assert load("fit").members.curves["step"].max() == 16


def test_poor_fit_is_rejected():
    write_file("typo.csv", "Q2,F,err\n0.55,0.45,0.01\n0.9,0.85,0.01\n1.4,0.25,0.01\n")
    run_gpdml(*FIT, "--out", "fit")
    stderr = run_gpdml(*FIT, "--out", "fit", "--add-data", "typo.csv", exit_code=1).stderr
    assert "does not describe its data" in stderr
    assert "'typo'" in stderr
    assert "worst: 0.85 at |t| = 0.9" in stderr
    assert load("fit").summary["points"] == 106
    assert "does not describe" in run_gpdml(*FIT, "--out", "fit", "--add-data", "typo.csv", "--force").stderr
    assert "does not describe" in invoke_cli("eval", "fit", "radius").stderr


def test_one_poorly_fitted_set_is_rejected():
    write_file("off.csv", "Q2,F,err\n0.9,0.52,0.02\n")
    stderr = run_gpdml(*FIT, "--out", "fit", "--add-data", "off.csv", exit_code=1).stderr
    assert "does not describe the set 'off'" in stderr
    assert not Path("fit").exists()


def test_tension_is_reported():
    write_file("off.csv", "Q2,F,err\n0.9,0.45,0.02\n")
    assert "tension with 'off'" in run_gpdml(*FIT, "--out", "fit", "--add-data", "off.csv").stderr
    assert "tension with 'off'" in invoke_cli("eval", "fit", "radius").stderr


def test_subdirectory_uses_workspace():
    invoke_cli("init", ".")
    write_file("data/quark/mine.csv", "Q2,F,err\n0.55,0.46,0.02\n")
    Path("notes/deep").mkdir(parents=True)
    assert run_gpdml_json(*FIT, cwd="notes/deep")["points"] == 107
    assert Path("mlruns/mlflow.db").exists()
    assert Path("results/quark-jam21").exists()
    assert not list(Path("notes/deep").iterdir())


def test_eval_matches_python(fitted, gluon_fit, pion_fit):
    shutil.copytree(fitted / "results/gluon-jam21", "fit")
    lines = invoke_cli("eval", "fit", "form-factor", "--minus-t", "1,3").stdout.splitlines()
    assert "stand-in" in lines[0]
    assert ["extrapolated" in line for line in lines[-2:]] == [False, True]

    invoke_cli("eval", "fit", "--x", "0.01:1:3:log", "--minus-t", "0:1:2", "--out", "h.csv")
    table = pd.read_csv("h.csv")
    assert table["upper"].tolist() == pytest.approx(gluon_fit.gpd([0.01, 0.1, 1], [0, 1]).upper.ravel())
    assert table["inputs"].str.contains("stand-in").all()

    invoke_cli("eval", "fit", "density", "--x", 0.1, "--b", 0.3, "--rescaled", "--out", "rho.npz")
    with np.load("rho.npz") as saved:
        assert saved["members"] == pytest.approx(gluon_fit.rescaled().density(0.1, 0.3).members)
    assert "does not depend on x" in invoke_cli("eval", "fit", "radius", "--x", 0.1, exit_code=1).stderr

    invoke_cli(
        "eval", fitted / "results/pion-jam21", "moment", "--flavour", "quarks", "--n", 2, "--mu", 3.2, "--out", "h.csv"
    )
    table = pd.read_csv("h.csv")
    assert table["central"].tolist() == pytest.approx(
        pion_fit.moment(2, table["minus_t"], flavour="quarks", mu=3.2).central
    )


def test_replacement_reports_changed_inputs():
    run_gpdml(*FIT)
    assert "replaced" not in run_gpdml(*FIT).stderr
    assert "had other inputs (left out: bebek_1978" in run_gpdml(*FIT, "--data", "na7_1986").stderr
