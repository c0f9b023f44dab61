"""A workspace of release 0.3.0 opens whole. workspace-0.3.json has the results that this release gave."""

import json
from pathlib import Path

import pytest

from gpdml import load
from tests import audit
from tests.formats.queries import compute_results
from tests.helpers import run_gpdml

EXPECTED = json.loads(Path(__file__).with_name("workspace-0.3.json").read_text())
STUDY = "kaon-grs-9d88d443"


@pytest.mark.parametrize(
    "name, flavour", [("nucleon-toy", "d_v"), ("kaon-grs", "sbar_v"), ("paper-quark-xfitter", "valence")]
)
def test_fit_has_released_numbers(released_workspace, name, flavour):
    fit = load(f"results/{name}")
    results = compute_results(fit, flavour)
    assert results.keys() == EXPECTED[name].keys()
    for query, expected in EXPECTED[name].items():
        assert results[query] == pytest.approx(expected, rel=1e-7, abs=1e-12), query
    for dataset in fit.inputs.datasets:
        chi2 = fit.compare_with_data(dataset).chi2 / len(dataset)
        assert chi2 == pytest.approx(fit.summary["chi2_by_dataset"][dataset.name], rel=1e-9)
    assert {key.partition("/")[0] for key in fit.networks()} == set(map(str, fit.members.trial))


def test_study_resumes_and_promotes(released_workspace):
    [result] = json.loads(run_gpdml("study", "kaon", "--trials", 4, "--jobs", 1, "--json").stdout)
    assert result["study"] == STUDY
    assert len(audit.load_trials(STUDY)) == 4
    _, trial_runs = audit.load_runs(STUDY, experiment_name="kaon")
    assert len(trial_runs) == 4
    assert STUDY in run_gpdml("promote", "kaon").stdout


@pytest.mark.parametrize("card, name", [("kaon", "kaon-grs"), ("nucleon", "nucleon-toy")])
def test_new_fit_reproduces_and_replaces_released_fit(released_workspace, card, name):
    released = load(f"results/{name}")
    run_gpdml("fit", card, "--members", 2, "--jobs", 1, "--force")
    fit = load(f"results/{name}")
    assert fit.versions != released.versions
    assert fit.summary["inputs_hash"] == released.summary["inputs_hash"]
    assert fit.radius().members == pytest.approx(released.radius().members, abs=2e-3)  # the solver's tolerance
