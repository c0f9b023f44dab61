"""Reads a study from Optuna and MLflow as a user's script would, and checks that the two agree."""

import subprocess
from collections import Counter
from pathlib import Path

import psutil

from gpdml.tracking.tracker import MlflowClient  # That module disables MLflow's telemetry.
from tests.helpers import build_command, wait_until

RUN_STATUS_BY_TRIAL_STATE = {"COMPLETE": "FINISHED", "PRUNED": "KILLED", "FAIL": "FAILED"}
TRIAL_ARTIFACTS = {"weights.npz", "gpd.npz", "gpd.png"}
MAX_RUN_COUNT = 5000


def load_trials(name, storage=None):
    import optuna

    url = storage or f"sqlite:///{Path('mlruns/optuna.db').resolve()}"
    database = optuna.storages.RDBStorage(add_psycopg_driver(url))
    try:
        return optuna.load_study(study_name=name, storage=database).trials
    finally:
        database.remove_session()
        database.engine.dispose()


def add_psycopg_driver(url):
    return url.replace("postgresql:", "postgresql+psycopg:")


def create_client(uri=None):
    return MlflowClient(uri or f"sqlite:///{Path('mlruns/mlflow.db').resolve()}")


def get_trial_number(run):
    return int(run.data.tags["trial_number"])


def list_artifact_paths(client, run):
    return {artifact.path for artifact in client.list_artifacts(run.info.run_id)}


def load_runs(name, uri=None, experiment_name="quark"):
    """Return the study's parent run, and its child runs in order of trial number."""
    client = create_client(uri)
    experiment_id = client.get_experiment_by_name(experiment_name).experiment_id
    runs = client.search_runs([experiment_id], f"tags.study = '{name}'", max_results=MAX_RUN_COUNT)
    [parent] = [run for run in runs if run.data.tags["kind"] == "study"]
    children = [run for run in runs if run.data.tags["kind"] == "trial"]
    return parent, sorted(children, key=get_trial_number)


def assert_study_complete(name, count, storage=None, uri=None):
    """Check that Optuna and MLflow have the same `count` distinct trials, and return Optuna's."""
    trials = load_trials(name, storage)
    parent, children = load_runs(name, uri)
    assert [trial.number for trial in trials] == list(range(count))
    assert [get_trial_number(run) for run in children] == list(range(count))
    point_counts = Counter(tuple(sorted(trial.params.items())) for trial in trials)
    assert max(point_counts.values()) == 1
    assert parent.info.status == "FINISHED"
    for trial, run in zip(trials, children, strict=True):
        assert run.info.status == RUN_STATUS_BY_TRIAL_STATE[trial.state.name]
        assert run.data.tags["mlflow.parentRunId"] == parent.info.run_id
        assert run.data.params == {key: str(value) for key, value in trial.params.items()}
        if trial.state.name == "COMPLETE":
            assert run.data.metrics["cv_chi2"] == trial.value
            assert list_artifact_paths(create_client(uri), run) == TRIAL_ARTIFACTS
    return trials


def start_command(*arguments, **options):
    return subprocess.Popen(
        build_command(*arguments), stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True, **options
    )


def wait_for_workers(process, count=2):
    """Wait until `process` has at least `count` child processes, and return them."""

    def find_workers():
        workers = psutil.Process(process.pid).children()
        return workers if len(workers) >= count else None

    return wait_until(find_workers)


def have_all_exited(processes):
    return not any(map(_is_running, processes))


def _is_running(process):
    try:
        return process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False
