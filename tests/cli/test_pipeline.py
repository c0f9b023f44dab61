"""DVC versions the data sets, and reruns a fit if and only if one of its inputs has changed."""

import hashlib
import json
import re
import sys
from pathlib import Path
from unittest.mock import ANY

import numpy as np
import pytest
import yaml

from gpdml import load
from gpdml.config import code, stages
from tests import audit
from tests.helpers import ROOT, edit_file, invoke_cli, run_gpdml_json, run_process, write_file

PENALTY = "def small(model):\n    return 0.001 * model.integral([1.0])\n"
PIPELINE_0_3 = ROOT / "tests/cli/workspace-0.3/pipeline.yaml"
both_pipelines = pytest.mark.parametrize("pipeline_path", [ROOT / "dvc.yaml", PIPELINE_0_3], ids=["current", "0.3"])


@pytest.fixture
def pipeline(shell):
    """A workspace in git, with small fits. The value is a function that returns the stages which `dvc repro` ran."""
    shell("git init --quiet")
    invoke_cli("init", ".")
    edit_file("dvc.yaml", "--metrics", "--metrics --members 4 --force")
    return lambda targets: set(re.findall(r"Running stage '(.*@.*)'", shell(f"dvc repro {targets}")))


def read_locked_parameters(stage, file, directory=Path()):
    return yaml.safe_load((directory / "dvc.lock").read_text())["stages"][stage]["params"][file]


def test_checkout_restores_data_and_fit(pipeline, shell):
    fit = "fit@quark-jam21"
    table_path = write_file("data/quark/big.csv", "Q2,F,err\n0.55,0.46,0.02\n")
    shell(f"dvc add {table_path}")
    assert pipeline(f"{fit} data@gluon") == {"data@quark", "data@gluon", fit}
    shell("git add . && git commit --quiet -m first")
    assert str(table_path) not in shell("git ls-files").split()
    first_fit = load("results/quark-jam21")
    locked_hashes = read_locked_parameters(fit, "results/data/tuned-quark.json")["data_sets"]
    [mlflow_run] = audit.create_client("sqlite:///mlruns/mlflow.db").search_runs(["1"])
    assert "big" in locked_hashes
    assert all(dataset_hash in str(mlflow_run.data.tags) for dataset_hash in locked_hashes.values())

    hidden_paths = [
        write_file(f"{directory}/.ipynb_checkpoints/a.csv", "mine")
        for directory in ("results/quark-jam21", "data/quark")
    ]
    hidden_paths.append(write_file("results/data/tuned-quark/.ipynb_checkpoints/a.csv", "mine"))
    assert pipeline(fit) == set()
    assert "results" not in shell("git status --short")
    write_file(table_path, "Q2,F,err\n0.55,0.46,0.02\n0.8,0.38,0.02\n")
    shell(f"dvc add {table_path}")
    assert pipeline(f"{fit} data@gluon") == {"data@quark", fit}
    assert load("results/quark-jam21").summary["points"] == first_fit.summary["points"] + 1

    shell("git commit --quiet -am second && git checkout --quiet HEAD~ && dvc checkout --allow-missing")
    assert np.array_equal(load("results/quark-jam21").gpd(0.5, 1).members, first_fit.gpd(0.5, 1).members)
    assert "0.38" not in table_path.read_text()
    assert pipeline(fit) == set()
    assert [path.read_text() for path in hidden_paths] == ["mine"] * 3

    table_path.unlink()
    assert "run `dvc pull`" in invoke_cli("fit", "quark", exit_code=1).stderr


def test_stage_depends_on_user_code(pipeline, shell, monkeypatch):
    fit = "fit@gluon-jam21"
    write_file("mine.py", PENALTY)
    edit_file("studies/gluon.yaml", "\npdfs:", "\npenalties: {small: mine.py:small}\npdfs:")
    edit_file("studies/kaon.yaml", "hadron: kaon", "hadron: kaon\nbroken: [")
    pipeline(fit)
    edit_file("mine.py", "0.001", "0.002")
    assert pipeline(fit) == {fit}

    monkeypatch.setattr(code, "MODEL_VERSION", "next")
    invoke_cli("inputs")
    assert "results/inputs/fit-gluon-jam21.json" in shell(f"dvc status {fit}")


def test_paper_stage_uses_promoted_trial(pipeline):
    edit_file("studies/paper.yaml", "steps: 100000", "steps: 30")
    pipeline("paper@gluon")
    write_file("studies/best/paper-gluon-jam21.yaml", "format: 3\ntrials: {7: {width: 5}}\n")
    assert pipeline("paper@gluon") == {"paper@gluon"}
    widths = []
    for pdf in ("jam21", "xfitter"):
        widths += [trial.width for trial in load(f"results/paper-gluon-{pdf}").plan.trials.values()]
    assert widths == [5, 64]


def test_clone_reproduces_fit_and_report(pipeline, shell):
    edit_file("dvc.yaml", "cmd: gpdml report", "cmd: gpdml report results/kaon-grs")
    repro = "dvc repro fit@kaon-grs && dvc repro --single-item report-inputs report"
    shell(f"{repro} && git add . && git commit --quiet -m first && git clone --quiet . clone")
    assert "Running stage 'report'" in shell(repro, "clone")
    assert shell("git status --short", "clone") == ""


def test_fit_hash_covers_the_imported_source():
    script = "import sys, gpdml.fitting.workflow, gpdml.losses\n"
    script += "print(*(module.__file__ for name, module in sys.modules.items() if name.startswith('gpdml.')))"
    imported = set(map(Path, run_process([sys.executable, "-c", script], cwd=ROOT).stdout.split()))
    assert imported <= set(stages.list_source_files(stages.NON_FITTING_PACKAGES))


def read_stage_inputs(pipeline_path):
    """Run `gpdml inputs`, and return by stage what DVC compares of its output."""
    invoke_cli("inputs")
    inputs = {}
    for name, stage in yaml.safe_load(pipeline_path.read_text())["stages"].items():
        for key in stage.get("foreach", ()):
            text = yaml.safe_dump(stage["do"]).replace("${item}", key)
            text = text.replace("${item.card}", key.partition("-")[0]).replace("${item.pdf}", key.partition("-")[2])
            body = yaml.safe_load(text)
            values = [Path(path).read_text() for path in body.get("deps", ()) if path.startswith("results/inputs")]
            for [(path, parameters)] in (entry.items() for entry in body["params"]):
                if path.startswith("results/inputs"):
                    values += [json.loads(Path(path).read_text())[parameter] for parameter in parameters]
            inputs[f"{name}@{key}"] = values
    return inputs


def find_changed_stages(change, pipeline_path=ROOT / "dvc.yaml"):
    invoke_cli("init", ".")
    before = read_stage_inputs(pipeline_path)
    change()
    after = read_stage_inputs(pipeline_path)
    return {name for name in before if before[name] != after[name]}


def write_reversed_mapping(path, key):
    settings = yaml.safe_load(Path(path).read_text())
    settings[key] = dict(reversed(settings[key].items()))
    write_file(path, yaml.safe_dump(settings, sort_keys=False))


def write_reversed_trials():
    write_reversed_mapping("studies/best/quark-jam21.yaml", "trials")


@both_pipelines
def test_card_edit_changes_only_its_stages(pipeline_path):
    changed = find_changed_stages(
        lambda: edit_file("studies/quark.yaml", "  depth:", "  activation: tanh\n  depth:"), pipeline_path
    )
    assert changed == {"data@quark", "fit@quark-jam21", "fit@quark-xfitter", "paper-data@quark", "paper@quark"}


@both_pipelines
def test_component_order_changes_the_fit(pipeline_path):
    changed = find_changed_stages(lambda: write_reversed_mapping("studies/kaon.yaml", "components"), pipeline_path)
    assert changed == {"data@kaon", "fit@kaon-grs"}


def test_trial_order_changes_only_its_fit():
    assert find_changed_stages(write_reversed_trials) == {"fit@quark-jam21"}


def test_trial_order_changes_the_fit_in_release_0_3():
    assert find_changed_stages(write_reversed_trials, PIPELINE_0_3) == {"fit@quark-jam21", "fit@quark-xfitter"}


@both_pipelines
@pytest.mark.parametrize("package", ["gpdml", "torch"])
def test_new_version_changes_every_stage(pipeline_path, package, monkeypatch):
    versions = stages.get_versions() | {package: "next"}
    changed = find_changed_stages(lambda: monkeypatch.setattr(stages, "get_versions", lambda: versions), pipeline_path)
    assert changed == read_stage_inputs(pipeline_path).keys()


@pytest.mark.parametrize("path, expected_count", [("support/rows.py", 15), ("report/page.py", 0)])
def test_source_edit_changes_dependent_stages(path, expected_count, monkeypatch):
    monkeypatch.setattr(stages.workspace, "PACKAGE_DIRECTORY", Path("package").absolute())
    assert len(find_changed_stages(lambda: write_file(f"package/{path}", "edited"))) == expected_count


@pytest.mark.parametrize(
    "path",
    [
        "results/studies/quark-jam21.json",
        "results/manual/fit.json",
        "studies/best/quark-jam21.json",
        "data/quark/new.csv",
        "matplotlibrc",
        "package/report/templates/card.html",
    ],
)
def test_report_hash_covers_its_inputs(path, monkeypatch):
    monkeypatch.setattr(stages.workspace, "PACKAGE_DIRECTORY", Path("package").absolute())
    invoke_cli("init", ".")
    invoke_cli("inputs", "--report")
    before = Path("results/report-inputs.json").read_text()
    write_file(path, "edited")
    invoke_cli("inputs", "--report")
    assert Path("results/report-inputs.json").read_text() != before


def test_the_committed_lock_is_current():
    """If this fails, run `make lock`."""
    invoke_cli("inputs")
    locked_stages = yaml.safe_load((ROOT / "dvc.lock").read_text())["stages"]
    for card in ("quark", "gluon", "pion", "kaon"):
        invoke_cli("data", "build", card)
        inputs_path = f"results/inputs/tuned-{card}.json"
        datasets_path = f"results/data/tuned-{card}.json"
        tables = read_locked_parameters(f"data@{card}", inputs_path, ROOT)["tables"]
        tables["settings"] = ANY  # It depends on the installed versions.
        assert tables == json.loads(Path(inputs_path).read_text())["tables"]
        locked_hashes = {output["path"]: output["md5"] for output in locked_stages[f"data@{card}"]["outs"]}
        assert locked_hashes[datasets_path] == hashlib.md5(Path(datasets_path).read_bytes()).hexdigest()


@pytest.mark.parametrize("card, radius", [("quark", "charge_radius"), ("gluon", "gluon_radius")])
def test_the_committed_metrics_reproduce(card, radius):
    """If this fails after an intended change, run `make lock`."""
    committed = json.loads((ROOT / f"results/metrics/{card}-jam21.json").read_text())
    summary = run_gpdml_json("fit", card, "--pdf", "jam21")
    error = committed[f"{radius}_error_fm"]
    for name in (f"{radius}_fm", f"{radius}_error_fm"):
        assert summary[name] == pytest.approx(committed[name], abs=0.2 * error)
    assert summary["chi2"] * summary["points"] == pytest.approx(committed["chi2"] * committed["points"], abs=0.5)
    assert summary["inputs_hash"] == committed["inputs_hash"]
