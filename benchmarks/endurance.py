"""Twenty kills in one study on each storage, and the overhead in a long study: `python -m benchmarks.endurance`."""

import contextlib
import os
import random
import signal
import tempfile
import time
from pathlib import Path

import numpy as np
import psutil

from tests import audit, servers
from tests.helpers import QUICK_CONFIG, run_gpdml, wait_until, write_file

KILL_COUNT = 20
EARLY_KILL_COUNT = 3  # These occur while the stores are being created, and the rest while the workers train and log.
FIRST_AUDITED_KILL = 5  # The study may not exist before this kill.
EXIT_TIMEOUT_SECONDS = 5
LONG_TRIAL_COUNT = 2000
# With these trial counts, a study outlasts the kills.
LOCAL_TRIAL_COUNT = 800
REMOTE_TRIAL_COUNT = 500
STUDY_COMMAND = ["study", "quark", "--pdf", "jam21", "--config", "quick.yaml"]


def interrupt_study(arguments: list[object], rng: random.Random, *, is_early: bool) -> bool:
    """Start a study, and signal its parent or a worker after a random delay. Return whether it was still running."""
    process = audit.start_command(*arguments)
    workers = audit.wait_for_workers(process, 1 if is_early else 2)
    time.sleep(rng.uniform(0, 1.5 if is_early else 3))
    is_running = process.poll() is None
    if is_running:
        workers += psutil.Process(process.pid).children()
        signal_number = rng.choice([signal.SIGINT, signal.SIGTERM, signal.SIGKILL, signal.SIGKILL])
        is_worker_target = signal_number == signal.SIGKILL and rng.random() < 0.5
        os.kill(workers[-1].pid if is_worker_target else process.pid, signal_number)
    _, stderr = process.communicate()
    assert "Traceback" not in stderr
    wait_until(lambda: audit.have_all_exited(workers), EXIT_TIMEOUT_SECONDS)
    return is_running


def check_kill_recovery(trial_count: int, storage: str | None = None, tracking_uri: str | None = None) -> None:
    """Kill a study `KILL_COUNT` times, finish it, and check that no finished trial was lost or changed."""
    write_file("quick.yaml", QUICK_CONFIG)
    study_name = "killed-quark-jam21"
    arguments: list[object] = [*STUDY_COMMAND, "--name", "killed", "--trials", trial_count]
    if tracking_uri:
        arguments += ["--storage", storage, "--tracking-uri", tracking_uri]
    rng = random.Random(0)
    finished_trials = []
    delivered_count = 0
    for kill_index in range(KILL_COUNT):
        delivered_count += interrupt_study(arguments, rng, is_early=kill_index < EARLY_KILL_COUNT)
        if kill_index >= FIRST_AUDITED_KILL:
            finished_trials += [trial for trial in audit.load_trials(study_name, storage) if trial.state.is_finished()]
    run_gpdml(*arguments)
    stored_trials = audit.assert_study_complete(study_name, trial_count, storage, tracking_uri)
    assert all(stored_trials[trial.number] == trial for trial in finished_trials)
    print(f"{'PostgreSQL and a server' if tracking_uri else 'SQLite'}: whole after {delivered_count} kills", flush=True)


def measure_overhead() -> None:
    """Print whether sampling, storage and logging get slower as a study of the cheapest trials grows."""
    write_file("quick.yaml", "training: {steps: 1}\nfolds: 2\nsearch: {width: [2, 4], depth: 1}\n")
    run_gpdml(*STUDY_COMMAND, "--name", "long", "--trials", LONG_TRIAL_COUNT, "--jobs", 1)
    end_times = [trial.datetime_complete.timestamp() for trial in audit.load_trials("long-quark-jam21")]
    intervals_ms = 1000 * np.diff(end_times)
    early_ms = intervals_ms[99:199].mean()
    late_ms = intervals_ms[-100:].mean()
    print(f"ms for each trial: {early_ms:.0f} in the second hundred, {late_ms:.0f} in the last", flush=True)


def main() -> None:
    """Run the checks on SQLite, and then on PostgreSQL with an MLflow server."""
    with tempfile.TemporaryDirectory() as directory, contextlib.chdir(directory), contextlib.ExitStack() as stack:
        check_kill_recovery(LOCAL_TRIAL_COUNT)
        measure_overhead()
        postgres = servers.Postgres()
        stack.callback(postgres.close)
        mlflow_server = servers.Mlflow(Path(directory))
        stack.callback(mlflow_server.stop)
        check_kill_recovery(REMOTE_TRIAL_COUNT, postgres.url, mlflow_server.url)


if __name__ == "__main__":
    main()
