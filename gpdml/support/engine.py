"""The engine: a separate Python process in which the studies and fits of a script or a notebook run.

Training changes a process's thread counts, random generators, environment and signal handlers, and forks workers, which
is unsafe in a notebook's kernel. So none of it happens in the caller's process. The engine keeps its imports from call
to call, and starts a child process for each job, so that no other state is carried over.
"""

import atexit
import json
import logging
import os
import pickle
import subprocess
import sys
import tempfile
import threading
import traceback
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

from gpdml.support import messages, parallel
from gpdml.support.errors import FitError, GpdmlError
from gpdml.support.process import dedicate_process, is_dedicated

# multiprocessing is not used to start it, because that would run the user's script again.
PROGRAM = "import sys; sys.path[:] = sys.argv[1:]; from gpdml.support.engine import serve_jobs; serve_jobs()"
STOP_TIMEOUT_SECONDS = 30
JOB_FILE = "job.pickle"
RESULT_FILE = "result.pickle"


class Engine:
    """The caller's handle on a running engine, which has the caller's current environment and `sys.path`."""

    def __init__(self) -> None:
        self._settings = _get_caller_settings()
        self._process = subprocess.Popen(
            [sys.executable, "-u", "-c", PROGRAM, *sys.path],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            env=os.environ | {messages.FORWARDING_VARIABLE: "1", "PYTHONIOENCODING": "utf-8"},
            encoding="utf-8",
            errors="replace",
            start_new_session=True,  # Ctrl-C reaches the caller alone, which then stops the job.
        )

    @property
    def is_reusable(self) -> bool:
        """Whether it still runs, and the caller's environment and `sys.path` are those that it started with."""
        return self._process.poll() is None and self._settings == _get_caller_settings()

    def run_job[T](self, job: Callable[[], T], preload: Callable[[], object]) -> T:
        """Return the result of `job`, or raise its exception. The arguments are those of `run_isolated`."""
        assert self._process.stdin is not None
        with tempfile.TemporaryDirectory() as directory:
            Path(directory, JOB_FILE).write_bytes(pickle.dumps((preload, Path.cwd(), pickle.dumps(job))))
            try:
                self._process.stdin.write(json.dumps(directory) + "\n")
                self._process.stdin.flush()
                self._relay_messages()
            except BaseException:
                self.stop()
                raise
            if not Path(directory, RESULT_FILE).exists():
                raise FitError(
                    "the process of this call was killed, perhaps because memory ran out; call again to resume"
                )
            result = pickle.loads(Path(directory, RESULT_FILE).read_bytes())
        if isinstance(result, Exception):
            raise result
        return result

    def stop(self) -> None:
        """Interrupt any job as Ctrl-C would, and wait for the engine to exit."""
        self._process.terminate()
        try:
            self._process.communicate(timeout=STOP_TIMEOUT_SECONDS)
        except subprocess.TimeoutExpired:
            self._process.kill()

    def _relay_messages(self) -> None:
        """Show the engine's output, log records and progress in this process, until its job ends."""
        from gpdml.support.progress import ProgressBar

        assert self._process.stdout is not None
        bar = None
        try:
            for line in self._process.stdout:
                text, kind, payload = messages.parse_line(line)
                sys.stderr.write(text)
                if kind == messages.DONE:
                    return
                if kind == messages.LOG:
                    name, level, message = json.loads(payload)
                    logging.getLogger(name).log(level, message)
                if kind == messages.PROGRESS:
                    total, initial, unit, count = json.loads(payload)
                    bar = ProgressBar(total, initial, unit) if bar is None else bar
                    bar.set_count(count)
                    if count == total:
                        bar.close()
        finally:
            if bar is not None:
                bar.close()


_engines: dict[int, Engine] = {}  # by the caller's process ID, so that a forked caller starts its own
_lock = threading.Lock()


def run_isolated[T](job: Callable[[], T], preload: Callable[[], object]) -> T:
    """Return the result of `job`, which runs in the engine unless this process is dedicated to gpdml.

    Args:
        job: A picklable function without arguments, which runs in the caller's working directory.
        preload: A picklable function that does the job's slow imports, which the engine then keeps.
    """
    if is_dedicated():
        return job()
    with _lock:
        engine = _engines.get(os.getpid())
        if engine is None or not engine.is_reusable:
            stop_engine()
            engine = _engines[os.getpid()] = Engine()
        return engine.run_job(job, preload)


@atexit.register
def stop_engine() -> None:
    """Stop this process's engine, if it has one."""
    engine = _engines.pop(os.getpid(), None)
    if engine is not None:
        engine.stop()


def serve_jobs() -> None:
    """Run in the engine: start a child for the directory on each line of stdin, until stdin closes or SIGTERM comes."""
    context = parallel.get_context()
    with dedicate_process(), suppress(KeyboardInterrupt, BrokenPipeError):
        for line in sys.stdin:
            directory = Path(json.loads(line))
            preload, working_directory, pickled_job = pickle.loads((directory / JOB_FILE).read_bytes())
            if context.get_start_method() == "fork":
                preload()
            child = context.Process(target=_run_job, args=(pickled_job, working_directory, directory / RESULT_FILE))
            child.start()
            try:
                child.join()
            finally:
                child.terminate()
                child.join()
            messages.send(messages.DONE)
    os._exit(0)  # The interpreter's teardown would take seconds.


def _run_job(pickled_job: bytes, working_directory: Path, result_path: Path) -> None:
    logging.getLogger("gpdml").addHandler(messages.ForwardingHandler())
    with dedicate_process(), suppress(KeyboardInterrupt):
        try:
            os.chdir(working_directory)
            result = pickle.loads(pickled_job)()
        except (GpdmlError, OSError) as error:
            result = error
        except Exception as error:  # Another library's exception may not survive pickling.
            result = RuntimeError("".join(traceback.format_exception(error)))
        result_path.write_bytes(pickle.dumps(result))


def _get_caller_settings() -> tuple[dict[str, str], list[Any]]:
    return dict(os.environ), list(sys.path)
