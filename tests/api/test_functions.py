"""`run_study`, `promote_trials` and `run_fit`, beside the commands."""

import logging
import os
import random
import signal
from pathlib import Path

import matplotlib
import numpy as np
import pandas as pd
import pytest
import torch
from threadpoolctl import threadpool_info

import gpdml
from gpdml.support.yaml_files import read_yaml
from tests.helpers import run_gpdml_json, write_file

pytestmark = pytest.mark.xdist_group("engine")
QUICK = {"training": {"steps": 32}, "search": {"width": [16, 24], "depth": [1, 2]}}


@pytest.fixture(autouse=True)
def _keep_engine(monkeypatch):
    """Remove the variable that differs between tests, because a changed environment restarts the engine."""
    monkeypatch.setattr("gpdml.support.engine._get_caller_settings", dict)


def get_process_state():
    return {
        "environment": dict(os.environ),
        "directory": Path.cwd(),
        "generators": (random.getstate(), np.random.get_state()[1].tolist(), torch.get_rng_state().tolist()),
        "threads": (torch.get_num_threads(), [pool["num_threads"] for pool in threadpool_info()]),
        "style": dict(matplotlib.rcParams),
        "signals": [signal.getsignal(number) for number in (signal.SIGINT, signal.SIGTERM)],
        "logging": (logging.root.level, list(logging.root.handlers)),
    }


def test_fit_equals_the_command_and_leaves_the_process_unchanged(quark_fit, caplog):
    state = get_process_state()
    fit = gpdml.run_fit("quark", pdf="jam21", members=40)
    assert get_process_state() == state
    assert fit.summary == quark_fit.summary
    assert np.array_equal(fit.gpd(0.5, 1).members, quark_fit.gpd(0.5, 1).members)
    assert fit.directory == Path("results/quark-jam21")
    assert caplog.messages == fit.labelled_caveats
    assert Path("mlruns/mlflow.db").exists()


def test_study_equals_the_command(quick):
    [study] = gpdml.run_study("quark", pdf="jam21", trials=4, config=QUICK, jobs=1)
    Path("command").mkdir()
    write_file("command/quick.yaml", Path("quick.yaml").read_text())
    Path("command/.git").mkdir()  # It ends the search for a workspace.
    [document] = run_gpdml_json("study", "quark", "--trials", 4, "--jobs", 1, *quick, cwd="command")
    assert study.to_dict() == document
    assert len(study.trials) == 4
    assert study.name in study._repr_html_()


def test_objects_are_studied_promoted_and_fitted(caplog):
    gain = 2.0

    class Soft(torch.nn.Linear):
        def __init__(self, inputs, width):
            super().__init__(inputs, width)

        def forward(self, points):
            return torch.nn.functional.softsign(gain * super().forward(points))

    def limit_radius(model):
        return model.mean_square_b(0.95) / 0.01

    config = {"training": {"steps": 32}, "search": {"width": [16, 24], "depth": 1, "dropout": 0}}
    keywords = {"pdf": "jam21", "network": Soft, "penalties": {"small": limit_radius}}
    [study] = gpdml.run_study("quark", trials=4, config=config, jobs=2, **keywords)
    [promotion] = gpdml.promote_trials("quark", config=config, **keywords)
    assert promotion.path == Path("studies/best/Soft+small/quark-jam21.yaml")
    assert read_yaml(promotion.path)["study"] == study.name

    fit = gpdml.run_fit("quark", members=8, **keywords)
    assert fit.plan.promoted.study == study.name
    assert fit.mean_square_b(0.95).upper < 0.04
    assert any("<network object>:Soft" in caveat for caveat in fit.caveats)

    assert "other inputs" not in caplog.text
    gain = 3.0
    assert gpdml.run_fit("quark", members=8, **keywords).summary["inputs_hash"] != fit.summary["inputs_hash"]
    assert "a study of other inputs (code: <network object>:Soft)" in caplog.text
    with pytest.raises(gpdml.ArgumentError, match="other inputs"):
        gpdml.promote_trials("quark", config=config, **keywords)


def test_error_in_an_object_names_it():
    def divide(model):
        return 1 / 0

    with pytest.raises(gpdml.UserCodeError, match=r"(?s)<penalty object>:bad failed.*ZeroDivisionError"):
        gpdml.run_fit("quark", pdf="jam21", members=8, penalties={"bad": divide})


def test_dataframe_equals_its_file():
    frame = pd.DataFrame({"Q2": [3.0, 4.0], "F": [0.14, 0.11], "error": [0.02, 0.02]})
    frame.attrs = {"name": "extra", "normalisation": "2%", "correlation": [[1, 0.5], [0.5, 1]]}
    write_file("matrix.csv", "1,0.5\n0.5,1\n")
    path = write_file("extra.csv", "# normalisation: 2%\n# correlation: matrix.csv\n" + frame.to_csv(index=False))
    fits = [gpdml.run_fit("quark", pdf="jam21", members=4, add_data=[table]) for table in (frame, path)]
    assert fits[0].summary["points"] == 108
    assert fits[0].summary == fits[1].summary


def test_invalid_dataframe_is_named():
    frame = pd.DataFrame({"Q2": [3.0, 4.0], "F": [0.14, 0.11], "error": [0.02, -0.02]})
    with pytest.raises(gpdml.DataError, match="the DataFrame 'frame_1'"):
        gpdml.run_fit("quark", pdf="jam21", add_data=frame)


def test_matrix_of_a_reordered_dataframe_is_refused():
    frame = pd.DataFrame({"Q2": [4.0, 3.0], "F": [0.11, 0.14]})
    frame.attrs["covariance"] = np.diag([1e-4, 4e-4])
    with pytest.raises(gpdml.DataError, match="rows were reordered"):
        gpdml.run_fit("quark", pdf="jam21", add_data=frame.sort_values("Q2"))


def test_fixed_value_overrides_the_promoted_trials(caplog):
    fit = gpdml.run_fit("quark", pdf="jam21", members=8, config={"search": {"lambda": np.float64(1)}})
    assert {trial.lambda_ for trial in fit.plan.trials.values()} == {1}
    assert "lambda is fixed at 1" in caplog.text


@pytest.mark.parametrize(
    "keywords, message",
    [
        ({"members": 1.5}, "members must be an integer"),
        ({"recipe": "papr"}, "did you mean 'paper'"),
        ({"config": {"serch": {}}}, "did you mean 'search'"),
        ({"config": {"network": torch.nn.Linear}}, "Give code as `network`"),
        ({"network": torch.nn.Linear(2, 2)}, "not an instance"),
        ({"config": {"lambda": 3}}, "did you mean 'search.lambda'"),
        ({"data": {"Q2": [1]}}, "not a dict"),
        ({"data": [3]}, "a name, a path or a DataFrame"),
        ({"output_directory": "both"}, "holds one fit"),
    ],
)
def test_invalid_keyword_is_refused(keywords, message):
    with pytest.raises(gpdml.GpdmlError, match=message):
        gpdml.run_fit("quark", **keywords)
    assert not Path("results/quark-jam21").exists()
