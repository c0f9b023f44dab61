import json
import os
import re
import shutil
import socket
import sqlite3
import threading
from contextlib import closing, contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest
from sqlalchemy import Engine, event

from gpdml import load
from gpdml.support import retry
from gpdml.support.errors import ArgumentError
from gpdml.tracking import pages, tracker
from gpdml.tracking.ui import list_ui_addresses
from tests import audit, servers
from tests.helpers import run_gpdml, run_process

FIT_COMMAND = ["fit", "quark", "--pdf", "jam21", "--members", 2, "--json"]
TRUNCATED = 0  # in place of an HTTP status: the connection closes in the middle of the response
RUN_RESPONSE = {"run": {"info": {"run_id": "a", "experiment_id": "1", "artifact_uri": "mlflow-artifacts:/1/a"}}}
RESPONSES = {
    "experiments/get-by-name": {"experiment": {"experiment_id": "1", "name": "quark", "lifecycle_stage": "active"}},
    "runs/create": RUN_RESPONSE,
    "runs/get": RUN_RESPONSE,
}


@contextmanager
def start_mock_server(get_status):
    """Yield the URL of a minimal MLflow server, and its list of requests as (endpoint, body).

    `get_status` takes the endpoints requested so far, and returns the HTTP status for the last one.
    """
    requests = []

    class Handler(BaseHTTPRequestHandler):
        def send_mock_response(self):
            body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            endpoint = self.path.partition("?")[0].removeprefix("/api/2.0/mlflow/")
            requests.append((endpoint, body))
            status = get_status(list_endpoints(requests))
            self.send_response(200 if status == TRUNCATED else status)
            if status == TRUNCATED:
                self.send_header("Content-Length", "100")
            self.end_headers()
            self.wfile.write(json.dumps(RESPONSES.get(endpoint, {})).encode() if status == 200 else b"no")

        do_GET = do_POST = do_PUT = send_mock_response

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}", requests
        server.shutdown()


def list_endpoints(requests):
    return [endpoint for endpoint, _ in requests]


def get_final_run_status(requests):
    return [json.loads(body)["status"] for endpoint, body in requests if endpoint == "runs/update"][-1]


def fail_every_batch(endpoints):
    return 500 if endpoints[-1] == "runs/log-batch" else 200


@pytest.mark.parametrize("status, failing_attempts", [(503, [1, 2, 3]), (TRUNCATED, [1])])
def test_transient_error_is_retried(status, failing_attempts):
    def get_status(endpoints):
        return status if endpoints.count("runs/log-batch") in failing_attempts else 200

    with start_mock_server(get_status) as (url, requests):
        process = run_gpdml(*FIT_COMMAND, "--tracking-uri", url)
    assert json.loads(process.stdout)["members"] == 2
    assert "Warning" not in process.stderr
    assert list_endpoints(requests).count("runs/create") == 1
    assert get_final_run_status(requests) == "FINISHED"


def test_permanent_error_keeps_fit():
    with start_mock_server(fail_every_batch) as (url, requests):
        process = run_gpdml(*FIT_COMMAND, "--tracking-uri", url)
    assert json.loads(process.stdout)["members"] == len(load("results/quark-jam21"))
    assert "not in MLflow" in process.stderr
    assert list_endpoints(requests).count("runs/log-batch") == 2
    assert get_final_run_status(requests) == "FAILED"


def test_permanent_error_stops_study():
    with start_mock_server(fail_every_batch) as (url, requests):
        process = run_gpdml("study", "quark", "--pdf", "jam21", "--tracking-uri", url, exit_code=1)
    assert "cannot use MLflow" in process.stderr
    assert list_endpoints(requests).count("runs/create") == 1
    assert get_final_run_status(requests) == "FAILED"


def test_truncated_database_is_reported(fitted):
    Path("mlruns").mkdir()
    Path("mlruns/mlflow.db").write_bytes((fitted / "mlruns/mlflow.db").read_bytes()[:20_000])
    for command in (FIT_COMMAND, ["ui"]):
        assert "cannot read mlruns/mlflow.db" in run_gpdml(*command, exit_code=1).stderr


def test_suggested_command_restores_experiment():
    run_gpdml(*FIT_COMMAND)
    audit.create_client().delete_experiment("1")
    restore_command = re.search("`(.*)`", run_gpdml(*FIT_COMMAND, exit_code=1).stderr)[1]
    run_process(["bash", "-c", restore_command], env={"MLFLOW_DISABLE_TELEMETRY": "true"})
    run_gpdml(*FIT_COMMAND)
    assert len(audit.create_client().search_runs(["1"])) == 2


@pytest.mark.parametrize("user_timeout, expected", [(None, ["5", "60"]), ("17", ["17", "17"])])
def test_request_timeout(user_timeout, expected, monkeypatch):
    monkeypatch.delenv(tracker.REQUEST_TIMEOUT_VARIABLE, raising=False)
    if user_timeout:
        monkeypatch.setenv(tracker.REQUEST_TIMEOUT_VARIABLE, user_timeout)
    timeouts = []

    def record_timeout(_endpoints):
        timeouts.append(os.environ[tracker.REQUEST_TIMEOUT_VARIABLE])
        return 200

    with start_mock_server(record_timeout) as (url, _):
        tracker.Tracker("quark", url).create_run("run", tracker.RunRecord())
    assert [timeouts[0], timeouts[-1]] == expected
    assert os.environ.get(tracker.REQUEST_TIMEOUT_VARIABLE) == user_timeout


@pytest.fixture
def database(fitted):
    Path("mlruns").mkdir()
    return Path(shutil.copy(fitted / "mlruns/mlflow.db", "mlruns")).resolve()


@contextmanager
def lock_database(database, monkeypatch):
    """Hold an exclusive lock until the first retry, with SQLite's own wait disabled. Yield the list of retries."""
    connection = sqlite3.connect(database)
    connection.execute("BEGIN EXCLUSIVE")
    retries = []

    def disable_busy_timeout(_connection, cursor, *_):
        cursor.execute("PRAGMA busy_timeout = 0")

    def release_lock(state):
        retries.append(state.attempt_number)
        connection.rollback()
        return 0

    monkeypatch.setattr(retry, "wait_fixed", lambda _: release_lock)
    event.listen(Engine, "before_cursor_execute", disable_busy_timeout)
    try:
        yield retries
    finally:
        event.remove(Engine, "before_cursor_execute", disable_busy_timeout)
        connection.close()


def test_locked_database_is_retried_on_open(database, monkeypatch):
    with lock_database(database, monkeypatch) as retries:
        assert tracker.Tracker("quark", f"sqlite:///{database}").experiment_id == "1"
    assert retries == [1]


def test_locked_database_is_retried_on_write(database, monkeypatch):
    store = tracker.Tracker("quark", f"sqlite:///{database}")
    with lock_database(database, monkeypatch) as retries:
        run_id = store.create_run("run", tracker.RunRecord())
    assert retries == [1]
    assert store.client.get_run(run_id).info.status == "FINISHED"


def test_schema_mismatch_gives_upgrade_command(database):
    with closing(sqlite3.connect(database)) as connection, connection:
        connection.execute("UPDATE alembic_version SET version_num = 'e7f8a9b0c1d2'")  # an earlier revision
    message = run_gpdml("ui", exit_code=1).stderr
    assert "`mlflow db upgrade sqlite:///mlruns/mlflow.db`" in message
    assert "move it away" not in message
    message = run_gpdml(*FIT_COMMAND, "--tracking-uri", f"sqlite:///{database}", exit_code=1).stderr
    assert f"`mlflow db upgrade sqlite:///{database}`" in message


def test_ui_addresses_list_fits(database):
    port = servers.find_free_port()
    lines = list_ui_addresses(port)
    assert f"http://127.0.0.1:{port}/#/experiments " in lines[0]
    assert f"\nFits of quark: http://127.0.0.1:{port}/{pages.get_filter_url('1', 'fit')}" in lines


def test_ui_addresses_reject_used_port(database):
    with socket.create_server(("127.0.0.1", 0)) as listener, pytest.raises(ArgumentError, match="cannot listen"):
        list_ui_addresses(listener.getsockname()[1])
