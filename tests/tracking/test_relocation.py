import shutil
from pathlib import Path

import pytest

from gpdml.tracking.tracker import MlflowClient, RunRecord, Tracker
from tests import audit, servers
from tests.helpers import run_process


@pytest.fixture
def run_id(fitted):
    """The ID of a run in the workspaces `original` and `a copy`, whose artifact note.txt holds the workspace's name."""
    Path("original/mlruns/locks").mkdir(parents=True)
    shutil.copy(fitted / "mlruns/mlflow.db", "original/mlruns")
    new_run_id = Tracker("quark", get_uri("original")).create_run("run", RunRecord(artifacts={"note.txt": b"original"}))
    shutil.copytree("original", "a copy")
    get_note_path("a copy", new_run_id).write_text("a copy")
    return new_run_id


def get_uri(workspace_name):
    return f"sqlite:///{Path(workspace_name).resolve()}/mlruns/mlflow.db"


def get_note_path(workspace_name, run_id):
    return Path(workspace_name, "mlruns/artifacts/quark", run_id, "artifacts/note.txt").resolve()


def download_text(**arguments):
    from mlflow.artifacts import download_artifacts

    return Path(download_artifacts(dst_path="download", **arguments)).read_text()


@pytest.mark.parametrize("name", ["original", "a copy"])
def test_run_reads_own_artifacts(run_id, name):
    assert download_text(run_id=run_id, artifact_path="note.txt", tracking_uri=get_uri(name)) == name


def test_explicit_uri_is_unchanged(run_id):
    uri = get_note_path("original", run_id).as_uri()
    assert download_text(artifact_uri=uri, tracking_uri=get_uri("a copy")) == "original"


def test_copy_writes_own_artifacts(run_id):
    new_run_id = Tracker("quark", get_uri("a copy")).create_run("run", RunRecord(artifacts={"note.txt": b"new"}))
    assert get_note_path("a copy", new_run_id).read_text() == "new"
    assert not get_note_path("original", new_run_id).exists()


def test_gc_deletes_own_artifacts(run_id):
    audit.create_client(get_uri("a copy")).delete_run(run_id)
    server_uri = f"http://127.0.0.1:{servers.find_free_port()}"  # It is required, but unused for local artifacts.
    options = ["--backend-store-uri", get_uri("a copy"), "--tracking-uri", server_uri]
    run_process(["mlflow", "gc", *options], env={"MLFLOW_DISABLE_TELEMETRY": "true"})
    assert not get_note_path("a copy", run_id).exists()
    assert get_note_path("original", run_id).exists()


def test_other_database_is_unchanged(run_id):
    shutil.copy("original/mlruns/mlflow.db", "a copy/mlruns/other.db")
    client = MlflowClient(get_uri("a copy").replace("mlflow.db", "other.db"))
    assert client.get_run(run_id).info.artifact_uri == get_note_path("original", run_id).parent.as_uri()
