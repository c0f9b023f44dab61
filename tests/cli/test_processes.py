"""Commands in new interpreters: their stderr, their start methods and the versions that they record."""

import json
import platform
import re
from pathlib import Path

import numpy as np
import pytest
import torch

from gpdml import __version__, load
from gpdml.support import parallel
from tests import audit
from tests.helpers import run_gpdml

SHOW_WARNINGS = {"PYTHONWARNINGS": "default:This process:DeprecationWarning"}
FIT = ("fit", "quark", "--pdf", "jam21", "--members", 4)


def list_unexpected_lines(stderr):
    return [line for line in stderr.splitlines() if line and not re.match(r" *\d+%\||Caveat: |Note: ", line)]


@pytest.mark.parametrize("start_method", ["fork", "spawn"])
def test_study_has_clean_stderr(quick, start_method):
    environment = SHOW_WARNINGS | {"GPDML_START_METHOD": start_method}
    result = run_gpdml("study", "quark", "--trials", 2, "--jobs", 1, "--json", *quick, env=environment)
    assert list_unexpected_lines(result.stderr) == []
    audit.assert_study_complete(json.loads(result.stdout)[0]["study"], 2)


def test_spawn_matches_fork():
    spawned = run_gpdml(*FIT, "--out", "spawned", env={"GPDML_START_METHOD": "spawn"})
    run_gpdml(*FIT, "--out", "forked")
    assert list_unexpected_lines(spawned.stderr) == []
    assert np.array_equal(load("spawned").radius().members, load("forked").radius().members)


def test_studies_and_fits_record_versions(quick):
    import optuna

    run_gpdml("study", "quark", "--trials", 1, *quick)
    run_gpdml(*FIT, "--out", "fit")
    versions = json.loads(Path("fit/fit.json").read_text())["versions"]
    expected = {"gpdml": __version__, "python": platform.python_version(), "numpy": np.__version__}
    assert versions.items() >= expected.items()
    assert torch.__version__.startswith(versions["torch"])
    assert load("fit").versions == versions

    runs = audit.create_client().search_runs(["1"])
    assert {run.data.tags["kind"] for run in runs} == {"study", "trial", "fit"}
    assert all(json.loads(run.data.tags["versions"]) == versions for run in runs)
    storage = optuna.storages.RDBStorage("sqlite:///mlruns/optuna.db")
    [study] = storage.get_all_studies()
    storage.engine.dispose()
    assert study.user_attrs["versions"] == [versions]


@pytest.mark.parametrize("affinity, quota", [(8, 3), (3, 8)])
def test_core_count_respects_affinity_and_quota(monkeypatch, affinity, quota):
    monkeypatch.setattr("os.process_cpu_count", lambda: affinity)
    monkeypatch.setattr("joblib.cpu_count", lambda: quota)
    assert parallel.count_cores() == 3
