"""The same guarantees on SQLite, and on PostgreSQL with an MLflow server."""

import json
import os
import random
import signal
import socket
import time
import uuid
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from traceback import walk_stack

import optuna
import pytest
from sqlalchemy import Engine, create_engine, event, inspect, text

from gpdml.config.loading import load_card
from gpdml.studies.runner import StudyRunner
from gpdml.studies.spec import create_study_specs
from gpdml.support import parallel, retry
from gpdml.tracking.study_log import MlflowStudyLogger
from tests import audit, servers
from tests.forked import ForkedCommand, run_twice_concurrently
from tests.helpers import run_gpdml, run_gpdml_json, skip_unless, wait_until, write_file

pytestmark = pytest.mark.xdist_group("servers")
TINY_CONFIG = "training: {steps: 8}\nsearch: {width: [2, 4], depth: 1}\n"
INTERRUPTIONS = [
    ("parent", signal.SIGINT),
    ("parent", signal.SIGKILL),
    ("worker", signal.SIGKILL),
    ("parent", signal.SIGTERM),
]


@dataclass
class Backend:
    storage: str | None
    tracking_uri: str | None
    prefix: str

    @property
    def options(self):
        server_options = ["--storage", self.storage, "--tracking-uri", self.tracking_uri] if self.storage else []
        return ["--name", self.prefix, "--config", "quick.yaml", "--pdf", "jam21", *server_options]

    @property
    def study_name(self):
        return f"{self.prefix}-quark-jam21"

    def load_finished_trials(self):
        if not self.storage and not Path("mlruns/optuna.db").exists():
            return []
        try:
            return [trial for trial in audit.load_trials(self.study_name, self.storage) if trial.state.is_finished()]
        except KeyError:
            return []

    def start_long_study(self):
        """Start a study with so many trials that it is still running when the test interrupts it."""
        return ForkedCommand("study", "quark", "--trials", 100_000, "--jobs", 2, *self.options)

    def wait_for_new_trials(self, previous_trials):
        """Wait until more trials are finished than `previous_trials`, and return all finished trials."""

        def find_new_trials():
            trials = self.load_finished_trials()
            return trials if len(trials) > len(previous_trials) else None

        return wait_until(find_new_trials)

    def assert_resumable(self, previous_trials):
        trial_count = len(audit.load_trials(self.study_name, self.storage)) + 1
        run_gpdml("study", "quark", "--trials", trial_count, *self.options)
        self.assert_complete(trial_count, previous_trials)

    def assert_complete(self, trial_count, previous_trials=()):
        stored_trials = audit.assert_study_complete(self.study_name, trial_count, self.storage, self.tracking_uri)
        for trial in previous_trials:
            assert stored_trials[trial.number] == trial


@pytest.fixture(scope="module")
def running_servers(tmp_path_factory):
    skip_unless(servers.find_postgres_directory(), "PostgreSQL")
    postgres = servers.Postgres()
    mlflow = servers.Mlflow(tmp_path_factory.mktemp("server"))
    optuna.storages.RDBStorage(audit.add_psycopg_driver(postgres.url)).engine.dispose()
    yield postgres, mlflow
    mlflow.stop()
    postgres.close()


@pytest.fixture
def tiny_config():
    write_file("quick.yaml", TINY_CONFIG + "folds: 2\n")


@pytest.fixture
def server_backend(running_servers, tiny_config):
    postgres, mlflow = running_servers
    return Backend(postgres.url, mlflow.url, f"s{uuid.uuid4().hex[:6]}")


@pytest.fixture(params=["sqlite", "servers"])
def backend(request, tiny_config):
    return request.getfixturevalue("server_backend") if request.param == "servers" else Backend(None, None, "local")


def test_concurrent_commands_share_trials(backend):
    first, second = run_twice_concurrently("study", "quark", "--trials", 16, "--jobs", 4, *backend.options, "--json")
    assert first.returncode == 0, first
    assert second.returncode == 0, second
    assert json.loads(first.stdout) == json.loads(second.stdout)
    backend.assert_complete(16)


def test_resume_after_signals(backend):
    rng = random.Random(0)
    finished_trials = []
    for target, signal_number in INTERRUPTIONS:
        with backend.start_long_study() as command:
            backend.wait_for_new_trials(finished_trials)
            workers = audit.wait_for_workers(command)
            time.sleep(rng.uniform(0, 0.1))
            os.kill(command.pid if target == "parent" else workers[0].pid, signal_number)
            result = command.finish()
        wait_until(partial(audit.have_all_exited, workers))
        if (target, signal_number) != ("parent", signal.SIGKILL):
            assert result.returncode == 1
            assert "same command" in result.stderr
            assert "Traceback" not in result.stderr
        previous_trials = finished_trials
        finished_trials = backend.load_finished_trials()
        assert all(trial in finished_trials for trial in previous_trials)
    backend.assert_resumable(finished_trials)


def test_changed_inputs_are_rejected(backend):
    run_gpdml("study", "quark", "--trials", 2, *backend.options)
    write_file("quick.yaml", TINY_CONFIG + "folds: 4\n")
    stderr = run_gpdml("study", "quark", "--trials", 3, *backend.options, "--data", "na7_1986", exit_code=1).stderr
    assert "dally_1981" in stderr
    assert "folds (stored 2, requested 4)" in stderr
    backend.assert_complete(2)


def test_server_outages_lose_no_trials(running_servers, server_backend):
    with server_backend.start_long_study() as command:
        finished_trials = server_backend.wait_for_new_trials([])
        for server, message in zip(running_servers, ("for a server", "for a server: API request"), strict=True):
            server.stop()
            try:
                wait_until(lambda message=message: message in command.stderr)
            finally:
                server.start()
            finished_trials = server_backend.wait_for_new_trials(server_backend.load_finished_trials())
        os.kill(command.pid, signal.SIGTERM)
        stderr = command.finish().stderr
    assert "Error: stopped" in stderr
    assert servers.PASSWORD not in stderr
    server_backend.assert_resumable(finished_trials)
    assert not Path("mlruns").exists()


def test_disconnect_at_every_query(server_backend):
    """A real outage hits one random query. Here the connection fails once for each query and call site in gpdml."""
    [spec] = create_study_specs(load_card("quark", Path("quick.yaml"), purpose="study"), ["jam21"])
    failed_call_sites = set()

    def disconnect_once(connection, cursor, query, *_):
        line_numbers = [line for frame, line in walk_stack(None) if frame.f_globals["__name__"].startswith("gpdml")]
        call_site = (query, *line_numbers[:2])
        if call_site not in failed_call_sites:
            failed_call_sites.add(call_site)
            with socket.fromfd(cursor.connection.fileno(), socket.AF_INET, socket.SOCK_STREAM) as database_socket:
                database_socket.shutdown(socket.SHUT_RDWR)

    def run_worker():
        retry.RETRY_INTERVAL_SECONDS = 0
        event.listen(Engine, "before_cursor_execute", disconnect_once)
        create_logger = partial(MlflowStudyLogger, uri=server_backend.tracking_uri)
        runner = StudyRunner({server_backend.study_name: spec}, 3, create_logger, server_backend.storage)
        runner._run_worker(0, 1)
        return len(failed_call_sites)

    [failure_count] = parallel.run_tasks([run_worker])
    assert failure_count > 50
    server_backend.assert_complete(3)


def test_password_is_not_recorded(running_servers, server_backend):
    _, mlflow = running_servers
    server_backend.tracking_uri = server_backend.tracking_uri.replace("//", f"//someone:{servers.PASSWORD}@")
    studies = run_gpdml_json("study", "quark", "--trials", 3, *server_backend.options)
    stdout = run_gpdml("promote", "quark", "--name", server_backend.prefix, "--storage", server_backend.storage).stdout
    assert servers.PASSWORD not in str(studies)
    assert servers.PASSWORD not in stdout
    paths = [*Path().rglob("*"), *mlflow.directory.rglob("*")]
    written_files = [path for path in paths if path.is_file()]
    assert Path("studies/best/quark-jam21.yaml") in written_files
    assert not [path for path in written_files if servers.PASSWORD.encode() in path.read_bytes()]


@pytest.mark.parametrize(
    "option, url_template",
    [("--storage", "postgresql://me:{}@127.0.0.1:{}/x"), ("--tracking-uri", "http://me:{}@127.0.0.1:{}")],
)
def test_unreachable_server_error(option, url_template):
    url = url_template.format(servers.PASSWORD, servers.find_free_port())
    stderr = run_gpdml("study", "quark", option, url, exit_code=1).stderr
    assert stderr.count("\n") == 1
    assert "refused" in stderr
    assert servers.PASSWORD not in stderr
    assert not list(Path().iterdir())


def test_url_options_take_effect(server_backend):
    engine = create_engine(audit.add_psycopg_driver(server_backend.storage))
    with engine.begin() as connection:
        connection.execute(text("CREATE SCHEMA mine"))
    server_backend.storage += "?options=-csearch_path%3Dmine"
    run_gpdml("study", "quark", "--trials", 1, *server_backend.options)
    assert "trials" in inspect(engine).get_table_names("mine")
    engine.dispose()
