import json
import resource
import shutil
from functools import partial
from pathlib import Path

import numpy as np
import optuna
import pytest

from gpdml.config.loading import load_card
from gpdml.config.promoted import load_promoted
from tests import audit
from tests.helpers import QUICK_CONFIG, edit_file, run_gpdml, run_gpdml_json, write_file

STUDY_ARTIFACTS = {"trials.csv", "answer.json", "settings.json", "history.png", "effects.png", "good_trials.png"}
MIN_HISTORY_LENGTHS = {"loss": 30, "cv_chi2": 5, "chi2_F": 5, "prior": 5, "annealed_rate": 5, "c": 5}
DESCRIPTION_TAG = "mlflow.note.content"


def test_default_study_records():
    jam, xfitter = run_gpdml_json("study", "quark", "--trials", 2)
    assert (jam["pdf"], xfitter["pdf"], jam["trials"]) == ("jam21", "xfitter", 2)
    best = jam["best"]
    assert jam["tied"][0] == best["trial"]
    assert best["cv_chi2"] < 1.2
    assert best["chi2"] < 1.2
    assert 0.62 < best["charge_radius_fm"] < 0.67
    assert best["c"] > 0
    first_point = audit.assert_study_complete(jam["study"], 2)[0].params
    assert (first_point["width"], first_point["depth"], first_point["dropout"]) == (64, 3, 0.05)

    client = audit.create_client()
    parent, children = audit.load_runs(jam["study"])
    best_run = children[best["trial"]]
    for metric_name, min_length in MIN_HISTORY_LENGTHS.items():
        assert len(client.get_metric_history(best_run.info.run_id, metric_name)) >= min_length
    assert best_run.data.tags.keys() >= {"data_hash", "data_sets", "pdf_hash", "code", "code_version"}
    dataset_hashes = {entry.dataset.name: entry.dataset.digest for entry in parent.inputs.dataset_inputs}
    assert dataset_hashes == json.loads(best_run.data.tags["data_sets"])
    assert "na7_1986" in dataset_hashes
    with np.load(client.download_artifacts(best_run.info.run_id, "gpd.npz")) as grid:
        assert (np.diff(grid["H"][:-1]) < 0).all()
        assert grid["minus_t"][0] == 0
    metrics = best_run.data.metrics
    assert not metrics.keys() & best_run.data.params.keys()
    assert 79 * metrics["chi2_F2"] + 27 * metrics["chi2_F"] == pytest.approx(106 * best["chi2"])
    assert [audit.get_trial_number(run) for run in children if "best" in run.data.tags] == [best["trial"]]
    assert {audit.get_trial_number(run) for run in children if "tied" in run.data.tags} == set(jam["tied"])

    assert parent.data.metrics["best_cv_chi2"] == best["cv_chi2"]
    assert audit.list_artifact_paths(client, parent) == STUDY_ARTIFACTS
    assert parent.data.params.items() >= {"pdf": "jam21", "folds": "5", "search.depth": "1 to 5"}.items()
    assert best_run.info.run_id in parent.data.tags[DESCRIPTION_TAG]
    assert "from jam21 to xfitter" in parent.data.tags[DESCRIPTION_TAG]
    assert not [name for name in parent.data.metrics if name.startswith("importance")]
    assert json.loads(Path("results/studies/quark-jam21.json").read_text())["study"] == jam["study"]


def test_study_is_reproducible_and_stored(quick):
    arguments = ["study", "quark", "--trials", 16, "--jobs", 1, *quick]
    [study] = run_gpdml_json(*arguments)
    trials = audit.assert_study_complete(study["study"], 16)
    radius = study["answer"]["charge_radius_fm"]
    assert 0 < radius["seed_noise"] < radius["error"] < 0.02
    assert radius["error_effects"]["lambda"]
    assert all(list(trial.intermediate_values) == [8, 16, 32] for trial in trials)
    optuna_study = optuna.load_study(study_name=study["study"], storage="sqlite:///mlruns/optuna.db")
    assert optuna_study.best_params == study["best"]["params"]
    parent, _ = audit.load_runs(study["study"])
    logged_importances = {name: parent.data.metrics[f"importance_{name}"] for name in optuna_study.best_params}
    assert logged_importances == optuna_study.user_attrs["conclusion"]["importances"]
    assert "importances.png" in audit.list_artifact_paths(audit.create_client(), parent)
    assert not Path("results/studies").exists()  # A study with --config is not saved for the report.

    write_file("rerun/quick.yaml", QUICK_CONFIG)
    assert run_gpdml_json(*arguments, cwd="rerun") == [study]


def test_rerun_keeps_user_notes_and_tags(quick):
    arguments = ["study", "quark", "--name", "noted", *quick, "--trials"]
    run_gpdml(*arguments, 1)
    client = audit.create_client()
    parent, [first_run] = audit.load_runs("noted-quark-jam21")
    edited_description = parent.data.tags[DESCRIPTION_TAG].replace("So far,", "I think that")
    client.set_tag(parent.info.run_id, DESCRIPTION_TAG, f"Above.\n\n{edited_description}\nBelow.")
    client.set_tag(first_run.info.run_id, "best", "my favourite")
    run_gpdml(*arguments, 3)
    parent, children = audit.load_runs("noted-quark-jam21")
    worst_run = max(children[1:], key=lambda run: run.data.metrics["cv_chi2"])
    client.set_tag(worst_run.info.run_id, "best", "true")
    run_gpdml(*arguments, 3)
    description = client.get_run(parent.info.run_id).data.tags[DESCRIPTION_TAG]
    for text in ("Above.", "Below.", "I think that 1 of 1", "of 3 complete", "is the best"):
        assert description.count(text) == 1
    assert client.get_run(first_run.info.run_id).data.tags["best"] == "my favourite"
    assert client.get_run(worst_run.info.run_id).data.tags["best"] == "true"


@pytest.mark.parametrize(
    "options",
    [
        ["study", "--storage", "sqlite:///mlruns/mlflow.db"],
        ["study", "--storage", "sqlite:///one.db", "--tracking-uri", "sqlite:///./one.db"],
        ["study", "--tracking-uri", "sqlite:///mlruns/optuna.db"],
        ["promote", "--storage", "sqlite:///mlruns/mlflow.db"],
    ],
)
def test_shared_database_is_rejected(options):
    assert "need separate databases" in run_gpdml(*options, "quark", exit_code=1).stderr
    assert not list(Path().iterdir())


def test_mlflow_database_is_rejected(fitted):
    shutil.copy(fitted / "mlruns/mlflow.db", "server.db")
    assert (
        "needs its own database" in run_gpdml("study", "quark", "--storage", "sqlite:///server.db", exit_code=1).stderr
    )
    assert Path("server.db").read_bytes() == (fitted / "mlruns/mlflow.db").read_bytes()


def test_old_study_is_rejected(quick):
    Path("mlruns").mkdir()
    old_study = optuna.create_study(study_name="old-quark-jam21", storage="sqlite:///mlruns/optuna.db")
    old_study.set_user_attr("gpdml", {"format_version": 2, "identity": {"card": "quark", "pdf": {"jam21": ""}}})
    assert "another model" in run_gpdml("study", "quark", "--name", "old", *quick, exit_code=1).stderr
    assert not old_study.trials
    assert "another model" in run_gpdml("promote", "quark", exit_code=1).stderr


def test_gluon_stand_in_label(quick):
    assert "stand-in" in run_gpdml("study", "gluon", "--trials", 2, *quick).stdout
    [name] = {run.data.tags["study"] for run in audit.create_client().search_runs(["1"])}
    parent, children = audit.load_runs(name, experiment_name="gluon")
    for run in (parent, *children):
        assert "stand-in" in run.info.run_name
        assert "noise" in run.data.tags["caveat"]
    assert children[0].data.metrics.keys() >= {"c_g", "normalisation", "momentum_fraction", "gluon_radius_fm"}
    assert 0.3 < children[0].data.metrics["chi2"] < 2

    rows = "".join(f"{minus_t},{0.6 / (1 + minus_t):.3f},0.03\n" for minus_t in np.linspace(0.1, 2, 12))
    write_file("points.csv", "-t,A_g,err\n" + rows)
    [study] = run_gpdml_json("study", "gluon", "--trials", 2, *quick, "--add-data", "points.csv")
    assert "stand-in" not in str(study)
    assert study["best"]["normalisation"] == pytest.approx(0.6 / 0.3693, rel=0.05)


def test_failed_trials_are_rejected(quick):
    write_file("quick.yaml", "training: {steps: 20}\nsearch: {width: 32, depth: 5, learning_rate: [1e+12, 2e+12]}\n")
    stderr = run_gpdml("study", "quark", "--trials", 2, "--name", "diverging", *quick, exit_code=1).stderr
    assert "passed the checks" in stderr
    assert {trial.state.name for trial in audit.load_trials("diverging-quark-jam21")} == {"FAIL"}
    _, children = audit.load_runs("diverging-quark-jam21")
    for run in children:
        assert run.info.status == "FAILED"
        assert run.data.tags["reason"].startswith(("diverged", "grid"))
        assert run.info.run_name.endswith("(rejected)")


def test_resume_after_full_disk_and_move(quick, workspace, monkeypatch):
    arguments = ["study", "quark", "--name", "full", *quick]
    run_gpdml(*arguments, "--trials", 2)
    max_file_size = Path("mlruns/mlflow.db").stat().st_size + 100_000
    limit_file_size = partial(resource.setrlimit, resource.RLIMIT_FSIZE, (max_file_size, max_file_size))
    stderr = run_gpdml(*arguments, "--trials", 12, exit_code=1, preexec_fn=limit_file_size).stderr
    assert "Finished trials are kept" in stderr

    new_directory = workspace / "moved % here"
    new_directory.mkdir()
    shutil.move("mlruns", new_directory)
    shutil.copy("quick.yaml", new_directory)
    run_gpdml(*arguments, "--trials", 12, cwd=new_directory)
    assert not Path("mlruns").exists()
    monkeypatch.chdir(new_directory)
    audit.assert_study_complete("full-quark-jam21", 12)


def test_paper_study_promotion_and_fit(quick):
    search = "search: {width: 24, depth: 3, learning_rate: 0.008, dropout: 0, steps: [1030, 1040]}"
    write_file("quick.yaml", f"{search}\nfolds: 2\n")
    options = ["--recipe", "paper", "--name", "mine"]
    [study] = run_gpdml_json("study", "quark", *options, "--trials", 4, "--jobs", 1, *quick)
    parent, children = audit.load_runs(study["study"])
    best = study["best"]
    assert study["study"] == "mine-paper-quark-jam21"
    assert "tadevosyan_2007" in parent.data.tags["data_sets"]
    assert best["chi2"] < 3
    assert 0.5 < best["c"] < 1.5
    trials_by_state = {trial.state.name: trial for trial in audit.assert_study_complete(study["study"], 4)}
    pruned_trial = trials_by_state["PRUNED"]
    assert pruned_trial.last_step == 1024
    assert children[pruned_trial.number].info.run_name.endswith("(pruned)")
    unphysical_runs = [run for run in children if "unphysical" in run.data.tags]
    assert unphysical_runs
    for run in unphysical_runs:
        assert run.info.status == "FINISHED"
        assert "unphysical" in run.info.run_name

    assert "needs --recipe paper" in run_gpdml("promote", "quark", "--name", study["study"], exit_code=1).stderr
    run_gpdml("promote", "quark", *options)
    run_gpdml("fit", "quark", "--recipe", "paper", "--pdf", "jam21")
    client = audit.create_client()
    [fit_run] = client.search_runs(["1"], "tags.kind = 'fit'")
    assert fit_run.info.run_name.startswith("paper fit")
    assert fit_run.data.params["trials"] == str([best["trial"]])
    last_step = max(metric.step for metric in client.get_metric_history(fit_run.info.run_id, "loss"))
    assert last_step == best["params"]["steps"]
    assert fit_run.data.tags["study_run"] == parent.info.run_id
    assert fit_run.data.tags["unphysical"]
    assert "PDF's alone" in fit_run.data.tags["caveat"]
    config_path = write_file("steps.yaml", "training: {steps: 7}")
    assert load_promoted(load_card("quark", config_path, "paper"), "jam21").study is None


def test_missing_runs_are_reported(quick):
    arguments = ["study", "quark", "--name", "lost", "--trials", 3, *quick]
    assert "lacks" not in run_gpdml(*arguments).stderr
    _, children = audit.load_runs("lost-quark-jam21")
    audit.create_client().delete_run(children[0].info.run_id)
    assert "MLflow lacks 1 of the 3 trials" in run_gpdml(*arguments).stderr
    Path("mlruns/mlflow.db").unlink()
    assert "MLflow lacks 3 of the 3 trials" in run_gpdml(*arguments).stderr


def test_user_code_is_checked_and_hashed(quick):
    write_file("quick.yaml", QUICK_CONFIG + "penalties: {flat: mine.py:flat}\n")
    write_file("mine.py", "import torch\n\n\ndef flat(model):\n    return model.integral(torch.ones(1)) / 0\n")
    arguments = ["study", "quark", "--name", "mine", "--trials", 1, *quick]
    assert "mine.py:flat gives values" in run_gpdml(*arguments, exit_code=1).stderr
    assert not Path("mlruns").exists()
    edit_file("mine.py", "/ 0", "/ 10")
    run_gpdml(*arguments)
    _, [run] = audit.load_runs("mine-quark-jam21")
    assert run.data.metrics["flat"] > 0
    assert "mine.py" in run.data.tags["code"]
    edit_file("mine.py", "/ 10", "/ 20")
    assert "other inputs: code (mine.py)" in run_gpdml(*arguments, exit_code=1).stderr
