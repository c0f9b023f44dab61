from types import SimpleNamespace

import optuna
import pytest

from gpdml.config.search import Choices, SearchSpace
from gpdml.studies.enqueued import find_parameter_errors
from tests import audit
from tests.helpers import run_gpdml, write_file

DIMENSIONS = SearchSpace.model_validate({"depth": 2, "scale": [1.0, 2.0]}).dimensions
SPACE = SimpleNamespace(dimensions=DIMENSIONS | {"mode": Choices.model_construct(choices=[None, True, 0, "tanh"])})


@pytest.mark.parametrize(
    "name, value, expected",
    [
        ("widht", 32, "did you mean 'width'"),
        ("mode", "gelu", "not one of the card's choices"),
        ("mode", 1, "not one of the card's choices"),
        ("mode", False, "not one of the card's choices"),
        ("width", 17.5, "not an integer"),
        ("width", "wide", "not a finite number"),
        ("width", None, "not a finite number"),
        ("width", True, "not a finite number"),
        ("width", 5000, "less than or equal to 1024"),
        ("dropout", float("nan"), "not a finite number"),
        ("dropout", 1.0, "less than 1"),
        ("lambda", 0, "not positive"),
        ("depth", 3, "fixed value 2"),
        ("scale", 3.0, "outside the card's range"),
    ],
)
def test_invalid_parameter(name, value, expected):
    [error] = find_parameter_errors({name: value}, SPACE)
    assert error.startswith(f"{name}={value!r} ")
    assert expected in error


@pytest.mark.parametrize("mode", [None, True, 0, "tanh"])
def test_valid_parameters(mode):
    assert not find_parameter_errors({"mode": mode, "width": 256, "depth": 2, "scale": 2, "lambda": 0.3}, SPACE)


def test_study_continues_after_invalid_trials():
    search = "search: {width: 8, depth: 1, activation: {choices: [silu, tanh]}}"
    write_file("c.yaml", f"training: {{steps: 8}}\nfolds: 2\n{search}\n")
    arguments = ["study", "quark", "--name", "mine", "--config", "c.yaml", "--pdf", "jam21", "--jobs", 1, "--trials"]
    run_gpdml(*arguments, 1)
    study = optuna.load_study(study_name="mine-quark-jam21", storage="sqlite:///mlruns/optuna.db")
    for parameters in ({"activation": "gelu"}, {"activation": "gelu"}, {"lr": 0.01}, {"activation": "tanh"}):
        study.enqueue_trial(parameters)
    study.ask()  # Trial 1 is left running, as after a command that failed on it.

    stderr = run_gpdml(*arguments, 6).stderr
    assert "trial 1 of 'mine-quark-jam21' is rejected" in stderr
    assert "MLflow lacks" not in stderr
    trials = audit.load_trials("mine-quark-jam21")
    assert [trial.state.name for trial in trials] == ["COMPLETE", "FAIL", "FAIL", "FAIL", "COMPLETE", "COMPLETE"]
    assert trials[4].params["activation"] == "tanh"
    _, runs = audit.load_runs("mine-quark-jam21")
    assert runs[2].info.status == "FAILED"
    assert "activation='gelu' is not one of" in runs[2].data.tags["reason"]
    assert "lr=0.01 is not in the card's search" in runs[3].data.tags["reason"]
