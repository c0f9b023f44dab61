import shutil
from pathlib import Path

import numpy as np
import yaml

from gpdml.config.loading import load_card
from gpdml.config.workspace import find_path
from gpdml.studies.promotion import select_diverse_trials
from tests import audit
from tests.helpers import run_gpdml, run_gpdml_json, write_file
from tests.studies.test_summary import create_trial

PROMOTED_PATH = Path("studies/best/quark-jam21.yaml")
FIT_ARGUMENTS = ["fit", "quark", "--pdf", "jam21", "--members", 2]


def load_last_fit_provenance():
    """Return the ID of the study's run, or None, and the description of the last fit's run."""
    tags = audit.create_client().search_runs(["1"], "tags.kind = 'fit'")[0].data.tags
    return tags.get("study_run"), tags["mlflow.note.content"]


def test_provenance_and_overwrite_protection(quick):
    run_gpdml(*FIT_ARGUMENTS)
    run_id, description = load_last_fit_provenance()
    assert run_id is None
    assert "came with gpdml" in description

    [study] = run_gpdml_json("study", "quark", "--trials", 3, *quick)
    run_gpdml("promote", "quark")
    assert set(yaml.safe_load(PROMOTED_PATH.read_text())["trials"]) == set(study["good"])
    assert "a study of other inputs (left out: bebek_1978" in run_gpdml(*FIT_ARGUMENTS, "--data", "na7_1986").stderr
    run_id, description = load_last_fit_provenance()
    parent, _ = audit.load_runs(study["study"])
    assert run_id == parent.info.run_id
    assert f"(#/experiments/1/runs/{run_id})" in description

    edited_text = PROMOTED_PATH.read_text().replace("depth: ", "depth: 1")
    PROMOTED_PATH.write_text(edited_text)
    assert "was changed" in run_gpdml("promote", "quark", "--force", exit_code=1).stderr
    assert PROMOTED_PATH.read_text() == edited_text


def test_other_data_need_force(quick):
    run_gpdml("study", "quark", "--trials", 1, "--data", "na7_1986", *quick)
    assert "other inputs than the pipeline's: data (" in run_gpdml("promote", "quark", exit_code=1).stderr
    assert not PROMOTED_PATH.exists()
    assert "Warning" in run_gpdml("promote", "quark", "--force").stderr
    assert PROMOTED_PATH.exists()


def test_trials_outside_card_are_reported():
    write_file("narrow.yaml", "training: {steps: 32}\nsearch: {width: 8, depth: 1}\n")
    run_gpdml("study", "quark", "--trials", 1, "--pdf", "jam21", "--config", "narrow.yaml")
    assert "search.width, and is kept (8 in trial 0)" in run_gpdml("promote", "quark").stderr


def test_poor_fit_is_rejected(quick):
    shutil.copytree(find_path("data/quark"), "data/quark")
    write_file("data/quark/typo.csv", "Q2,F,err\n0.9,0.85,0.01\n")
    assert "No trial describes the data" in run_gpdml("study", "quark", "--trials", 1, *quick).stdout
    assert "does not describe its data" in run_gpdml("promote", "quark", exit_code=1).stderr
    assert not PROMOTED_PATH.exists()


def test_select_diverse_trials():
    space = load_card("quark").search
    rng = np.random.default_rng(0)
    trials = []
    for number in range(400):
        position = float(number % 10 == 9)
        point = {name: dimension.get_value(position) for name, dimension in space.dimensions.items()}
        point["lambda"] = 0.2 * 10 ** rng.random() ** 2  # Most values are near the lower bound.
        trials.append(create_trial(number, 1.0, **point))
    selected_trials = select_diverse_trials(trials, space, 5)
    log_lambda = np.log10([trial.params["lambda"] / 0.2 for trial in selected_trials])
    assert np.abs(log_lambda - np.linspace(0, 1, 5)).max() < 0.06
    assert len({trial.params["width"] for trial in selected_trials[:2]}) == 2
