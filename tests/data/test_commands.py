"""The commands of `gpdml data`."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest

from gpdml import load
from gpdml.config.loading import load_card
from gpdml.data.reader import read_dataset
from gpdml.data.selection import select_datasets
from tests.data.tables import NEW
from tests.helpers import ROOT, invoke_cli, write_file


def test_import_adds_table_without_overwriting():
    write_file("my points.csv", NEW)
    invoke_cli("data", "import", "my points.csv", "--reference", "Our group (2026)")
    stored = Path("data/quark/my_points.csv").read_text()
    assert "Our group (2026)" in stored
    assert sum(map(len, select_datasets(load_card("quark")))) == 108
    write_file("my points.csv", NEW.replace("0.44", "0.45"))
    assert "--force" in invoke_cli("data", "import", "my points.csv", exit_code=1).stderr
    assert (
        "is not a valid file name"
        in invoke_cli("data", "import", "my points.csv", "--name", "../x", exit_code=1).stderr
    )
    assert Path("data/quark/my_points.csv").read_text() == stored
    invoke_cli("data", "import", "my points.csv", "--force")
    assert "0.45" in Path("data/quark/my_points.csv").read_text()


def test_check_shows_points_and_pulls(fitted):
    report = json.loads(invoke_cli("data", "check", write_file("new.csv", NEW), "--json").stdout)
    assert report["observable"] == "F"
    assert report["points"] == 2
    assert report["minus_t"] == [0.55, 2.1]
    assert report["value"] == [0.44, 0.19]
    assert report["error"] == [0.02, 0.01]
    shutil.copytree(fitted / "results/quark-jam21", "results/quark-jam21")
    pulls = json.loads(invoke_cli("data", "check", "new.csv", "--json").stdout)["pull"]
    band = load("results/quark-jam21").form_factor([0.55, 2.1])
    assert pulls == pytest.approx(([0.44, 0.19] - band.central) / np.hypot([0.02, 0.01], band.error))


def test_pull_of_precise_point_uses_band():
    directory = ROOT / "tests/results/format-1"
    band = load(directory).form_factor([6.0])
    write_file("new.csv", f"Q2,F,err\n6,{band.central[0] + 3 * band.error[0]},1e-7\n")
    report = json.loads(invoke_cli("data", "check", "new.csv", "--fit", directory, "--json").stdout)
    assert report["pull"] == pytest.approx([3], rel=1e-3)


def test_pulls_of_fitted_table_omit_band():
    directory = ROOT / "tests/results/format-1"
    report = json.loads(
        invoke_cli("data", "check", directory / "data/huber_2008.csv", "--fit", directory, "--json").stdout
    )
    assert report["pull"] == pytest.approx(np.subtract(report["value"], report["fitted"]) / report["error"])


@pytest.mark.parametrize(
    "text, message",
    [
        ("# hadron: rho\n" + NEW, "no card in studies/ has the hadron 'rho'"),
        ("# flavour: valence\n-t,B_10,err\n0.3,1.6,0.1\n", "needs the GPD E"),
        ("# flavour: valence\n# scale: 2\n-t,A_30,err\n0.3,0.1,0.01\n", "second value of t"),
    ],
)
def test_check_fails_for_unfittable_table(text, message):
    result = invoke_cli("data", "check", write_file("new.csv", text), exit_code=1)
    assert message in result.stderr
    assert "columns: " in result.stdout


def test_check_points_to_nucleon_card():
    assert "docs/nucleon.md" in invoke_cli("data", "check", write_file("new.csv", "Q2,GEp,err\n0.3,0.48,0.01\n")).stderr


def test_check_skips_pulls_of_unpredictable_table():
    shutil.copytree(ROOT / "tests/results/format-1", "results/quark-xfitter")
    write_file("table.csv", "# flavour: valence\n# scale: 3 GeV\n-t,A_30,err\n0.5,0.08,0.01\n1,0.07,0.01\n")
    result = invoke_cli("data", "check", "table.csv")
    assert "A_30 of valence at 3 GeV" in result.stdout
    assert "No pulls" in result.stderr
    assert "coupling" in invoke_cli("data", "check", "table.csv", "--fit", "results/quark-xfitter", exit_code=1).stderr


def test_import_reports_and_stores_settings():
    write_file("matrix.txt", "1 0.5\n0.5 1\n")
    write_file("table.csv", "# collaboration: table\n-t,A_20,err,D,err\n0.2,0.4,0.02,-1,0.1\n0.9,0.3,0.01,-0.5,0.1\n")
    options = "--flavour", "quarks", "--scale", "3 GeV", "--pion-mass", "300 MeV", "--correlation", "matrix.txt"
    stdout = invoke_cli("data", "import", "table.csv", *options).stdout
    assert "observable: A_q at 3 GeV" in stdout
    assert "unused: column 'D'" in stdout
    assert "for the pion card" in stdout
    stored = read_dataset(Path("data/pion/table.csv"))
    assert stored.conditions.get("pion_mass") == 0.3
    assert "collaboration: table" in stored.notes["note"]
    assert stored.covariance == pytest.approx(np.array([[4e-4, 1e-4], [1e-4, 1e-4]]))


def test_import_uses_hadron_directory():
    write_file("table.csv", NEW)
    assert "data/kaon/table.csv" in invoke_cli("data", "import", "table.csv", "--hadron", "kaon").stdout
    assert "no card" in invoke_cli("data", "import", "table.csv", "--hadron", "rho", exit_code=1).stderr


def test_build_rejects_untracked_matrix():
    write_file("matrix.txt", "1 0.5\n0.5 1\n")
    write_file("data/quark/table.csv", "# correlation: ../../matrix.txt\n" + NEW)
    assert "`dvc repro` would miss a change" in invoke_cli("data", "build", "quark", exit_code=1).stderr


def test_release_0_1_json_keys_remain():
    write_file("h.csv", "# flavour: valence\n# scale: 2\nx,-t,H,err\n0.3,0.5,0.6,0.02\n0.3,1,0.4,0.02\n")
    report = json.loads(invoke_cli("data", "check", "h.csv", "--json").stdout)
    description_keys = {"name", "observable", "sector", "points", "columns", "units", "range"}
    numeric_keys = {"normalisation_uncertainty", "covariance", "x", "minus_t", "value", "error"}
    assert report.keys() >= description_keys | numeric_keys
    data_rows = json.loads(invoke_cli("data", "list", "--json").stdout)
    assert data_rows[0].keys() >= {"set", "sector", "observable", "points", "minus_t", "selected"}
    pdf_rows = json.loads(invoke_cli("pdf", "list", "--json").stdout)
    assert pdf_rows[0].keys() >= {"pdf", "members", "errors", "source"}


def test_import_never_overwrites_source():
    source = write_file("data/quark/raw.csv", NEW)
    assert "overwrite" in invoke_cli("data", "import", source, "--force", exit_code=1).stderr
    assert source.read_text() == NEW


def test_import_keeps_other_tables_matrix():
    write_file("data/quark/lat_2023.csv", f"# covariance: lat.covariance.npy\n{NEW}")
    np.save("data/quark/lat.covariance.npy", np.diag([0.02, 0.01]) ** 2)
    write_file("lat.csv", "Q2,F,err\n0.9,0.35,0.02\n")
    assert "belongs to 'lat_2023'" in invoke_cli("data", "import", "lat.csv", "--force", exit_code=1).stderr
    assert read_dataset(Path("data/quark/lat_2023.csv")).error == pytest.approx([0.02, 0.01])


def test_check_notes_f2_is_squared():
    assert "squared" in invoke_cli("data", "check", write_file("new.csv", NEW.replace("F", "F2"))).stdout


def test_invalid_card_affects_only_its_hadron():
    write_file("studies/kaon.yaml", (ROOT / "studies/kaon.yaml").read_text() + "colour: [red\n")
    assert "'kaon' is left out" in invoke_cli("data", "list").stderr
    assert "data/quark/new.csv" in invoke_cli("data", "import", write_file("new.csv", NEW)).stdout
    assert "kaon.yaml" in invoke_cli("data", "import", "new.csv", "--hadron", "kaon", exit_code=1).stderr
