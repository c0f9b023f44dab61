import sys
from pathlib import Path

import pytest
from click.testing import CliRunner

from gpdml.cli import main
from tests.helpers import ROOT, run_gpdml, run_process, write_file

FILES = {
    "key.yaml": "search:\n  widht: 32\n",
    "range.yaml": "search:\n  depth: {low: 5, high: 2}\n",
    "searched.yaml": "search:\n  depth: {low: 2, high: 5}\n",
    "folds.yaml": "folds: 3\n",
    "off.yaml": "search:\n  shape_weight: 0\n",
    "model.yaml": "model: {start_c: 2}\n",
    "pion.csv": "Q2,F,err\n0.5,0.5,0.01\n",
    "directories.yaml": "data: {folders: [quark, gluons]}\n",
    "quark.yaml": "hadron: other\n",
    "twice.yaml": "folds: 3\nfolds: 4\n",
    "negative.csv": "Q2,F,err\n0.5,0.5,0.01\n1.0,0.3,-0.01\n",
}


@pytest.mark.parametrize(
    "arguments, exit_code, message",
    [
        ("study quark --pdf jam12", 1, "did you mean 'jam21'"),
        ("study quark --data na7", 1, "neither a file nor a quark data set"),
        ("study quark --config key.yaml", 1, "unknown key 'widht'; did you mean 'width'"),
        ("study quark --config range.yaml", 1, "search.depth: the range is reversed"),
        ("study quark --config off.yaml", 1, "unknown key 'shape_weight'"),
        ("study quark --config twice.yaml", 1, "line 2: the key 'folds' is given twice"),
        ("study quark --add-data negative.csv", 1, "negative.csv, line 3, column 3"),
        ("study quark --add-data horn_2006", 1, "count twice"),
        ("study quark --data horn_2008", 1, "needs at least 7 points"),
        ("promote quark --storage postgresql://me:p@ss@127.0.0.1/x", 1, "%40"),
        ("study koan", 2, "did you mean 'kaon'"),
        ("study pion --recipe paper", 1, "exists for quark and gluon"),
        ("study kaon --pdf jam21", 1, "is not a kaon's"),
        ("fit pion --config directories.yaml", 1, "did you mean 'gluon'"),
        ("fit pion --config directories.yaml --data na7_1986", 1, "'data' has no effect with --data"),
        ("fit ./quark.yaml", 1, "has the name of another card"),
        ("fit kaon --add-data pion.csv", 1, "is of the pion"),
        ("fit quark --config model.yaml", 1, "takes effect only with --recipe paper"),
        ("fit quark --config searched.yaml", 1, "search.depth: a fit does not search a range"),
        ("fit quark --config folds.yaml", 1, "'folds' has no effect on a fit"),
        ("closure quark --config model.yaml", 1, "takes effect only with --recipe paper"),
        ("export nowhere lhapdf --out sets", 2, "needs --minus-t"),
        ("study quark --trials 0", 2, "--trials"),
        ("fit quark --pdf jam21 --out key.yaml/fit", 1, "cannot write in"),
        ("fit quark --pdf jam21 --out .", 1, "would be lost"),
        ("fit quark --out both", 2, "choose its PDF set"),
        ("fit quark --part 5/4", 2, "K/N"),
        ("promote quark", 1, "run `gpdml study quark` first"),
        ("eval nowhere", 1, "not a saved fit"),
        ("eval nowhere --x 1:2", 2, "FIRST:LAST:COUNT"),
        ("report", 1, "there is no fit"),
        ("ui", 1, "there is no mlruns/mlflow.db"),
        ("closure quark --truth rege", 1, "did you mean 'regge'"),
    ],
)
def test_invalid_input(arguments, exit_code, message):
    for name, text in FILES.items():
        write_file(name, text)
    result = CliRunner().invoke(main, arguments.split())
    assert result.exit_code == exit_code
    assert result.stdout == ""
    assert message in result.stderr.splitlines()[-1]
    if exit_code != 2:  # A usage error also prints the usage.
        assert result.stderr.count("\n") == 1
    assert {path.name for path in Path().iterdir()} == FILES.keys()


def test_unwritable_store():
    write_file("mlruns", "a file in the way")
    assert "cannot write in mlruns" in CliRunner().invoke(main, ["study", "quark"]).stderr


def test_cuda_without_gpu():
    result = run_gpdml("study", "quark", "--device", "cuda", exit_code=1, env={"CUDA_VISIBLE_DEVICES": ""})
    assert "finds no GPU" in result.stderr


def test_help_skips_slow_imports():
    module_names = run_process([sys.executable, "-c", "import sys, gpdml.cli; print(*sys.modules)"]).stdout.split()
    assert not {"numpy", "torch", "mlflow", "optuna", "pydantic"} & set(module_names)


def test_card_completion():
    environment = {"_GPDML_COMPLETE": "bash_complete", "COMP_WORDS": "gpdml study q", "COMP_CWORD": "2"}
    assert run_gpdml(env=environment).stdout == "plain,quark\n"


def test_saved_fit_needs_no_pytorch(fitted):
    script = "import sys, gpdml; gpdml.load(sys.argv[1]).gpd(0.5, 1, mu=3); print(*sys.modules)"
    assert "torch" not in run_process([sys.executable, "-c", script, fitted / "results/quark-jam21"]).stdout.split()


def test_mlflow_telemetry_is_disabled():
    script = "import gpdml.tracking.tracker, mlflow.telemetry as telemetry; print(telemetry.get_telemetry_client())"
    assert run_process(["env", "-i", sys.executable, "-c", script], cwd=ROOT).stdout == "None\n"
