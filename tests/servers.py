"""A real PostgreSQL and a real MLflow server on loopback, which tests can stop and start."""

import os
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import urllib.request
from pathlib import Path

from tests.helpers import wait_until

PASSWORD = "s3cret-pass"


def find_free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def is_reachable(url):
    try:
        with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(url, timeout=5):
            return True
    except OSError:
        return False


def find_postgres_directory():
    """Return the directory of PostgreSQL's programs, which Debian does not put on PATH, or None."""
    initdb_paths = [*sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb")), shutil.which("initdb")]
    return next((Path(path).parent for path in initdb_paths if path), None)


class Postgres:
    def __init__(self):
        self.directory = Path(tempfile.mkdtemp())
        self.port = find_free_port()
        self._user = "postgres" if os.geteuid() == 0 else None  # PostgreSQL does not run as root.
        (self.directory / "password").write_text(PASSWORD)
        if self._user:
            shutil.chown(self.directory, self._user)
        self._run_program(
            "initdb", "-U", "gpdml", "-A", "scram-sha-256", "--pwfile", "password", "-E", "UTF8", "--no-sync"
        )
        self.url = f"postgresql://gpdml:{PASSWORD}@127.0.0.1:{self.port}/postgres"
        self.start()

    def _run_program(self, program, *arguments):
        command = [find_postgres_directory() / program, "-D", "data", *arguments]
        subprocess.run(command, cwd=self.directory, user=self._user, check=True, stdout=subprocess.DEVNULL)

    def start(self):
        self._run_program(
            "pg_ctl", "start", "-w", "-l", "log", "-o", f"-p {self.port} -h 127.0.0.1 -k {self.directory}"
        )

    def stop(self):
        self._run_program("pg_ctl", "stop", "-w", "-m", "immediate")

    def close(self):
        self.stop()
        shutil.rmtree(self.directory)


class Mlflow:
    def __init__(self, directory):
        self.directory = directory
        self.port = find_free_port()
        self.url = f"http://127.0.0.1:{self.port}"
        self.start()

    def start(self):
        options = [
            "--backend-store-uri",
            "sqlite:///server.db",
            "--artifacts-destination",
            "artifacts",
            "--app-name",
            "gpdml",
            "--workers",
            "1",
        ]
        environment_overrides = {"MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false", "MLFLOW_DISABLE_TELEMETRY": "true"}
        self._process = subprocess.Popen(
            [sys.executable, "-m", "mlflow", "server", "--host", "127.0.0.1", "--port", str(self.port), *options],
            cwd=self.directory,
            env=os.environ | environment_overrides,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            start_new_session=True,
        )
        wait_until(lambda: is_reachable(f"{self.url}/health"))

    def stop(self):
        os.killpg(self._process.pid, signal.SIGKILL)
        self._process.wait()
