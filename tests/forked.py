"""Runs a gpdml command in its own process, which is forked from a server that has done the slow imports."""

import json
import multiprocessing
import os
import runpy
import signal
import socketserver
import subprocess
import sys
import tempfile
import threading
from contextlib import contextmanager
from pathlib import Path

from gpdml.cli import main

CONTEXT = multiprocessing.get_context("forkserver")
CONTEXT.set_forkserver_preload(["tests.preload", __name__])


class ForkedCommand:
    """A command that starts on construction. As a context manager, it is killed on exit.

    If the first argument is a Python script, that runs in place of gpdml.
    """

    def __init__(self, *arguments, cwd=".", env=None):
        self._arguments = list(map(str, arguments))
        self._output_directory = tempfile.TemporaryDirectory()
        self._output_paths = [Path(self._output_directory.name, name) for name in ("stdout", "stderr")]
        for path in self._output_paths:
            path.touch()
        process_arguments = (self._arguments, Path(cwd).resolve(), env or {}, self._output_paths)
        self._process = CONTEXT.Process(target=_run_command, args=process_arguments)
        self._process.start()
        self.pid = self._process.pid

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._process.kill()
        self._process.join()
        self._output_directory.cleanup()

    @property
    def stderr(self):
        """The text that it has written to stderr until now."""
        return self._output_paths[1].read_text(errors="replace")

    def finish(self):
        self._process.join(600)
        stdout = self._output_paths[0].read_text()
        return subprocess.CompletedProcess(self._arguments, self._process.exitcode, stdout, self.stderr)


def run_twice_concurrently(*arguments):
    with ForkedCommand(*arguments) as first, ForkedCommand(*arguments) as second:
        return first.finish(), second.finish()


@contextmanager
def serve_shim():
    """Yield the environment in which a shell or DVC runs `gpdml` as a `ForkedCommand`."""

    class Handler(socketserver.StreamRequestHandler):
        def handle(self):
            arguments, env, cwd = json.loads(self.rfile.readline())
            with ForkedCommand(*arguments, cwd=cwd, env=env) as command:
                result = command.finish()
            self.wfile.write(json.dumps([result.returncode, result.stdout, result.stderr]).encode())

    with tempfile.TemporaryDirectory() as directory:
        program = Path(directory, "gpdml")
        address = f"{directory}/socket"
        program.write_text(f'#!/bin/sh\nexec "{sys.executable}" -IS "{Path(__file__).with_name("shim.py")}" "$@"\n')
        program.chmod(0o755)
        with socketserver.ThreadingUnixStreamServer(address, Handler) as server:
            threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
            path = os.pathsep.join([directory, str(Path(sys.executable).parent), os.environ["PATH"]])
            yield {"PATH": path, "GPDML_TEST_SOCKET": address}
            server.shutdown()


def _run_command(arguments, cwd, env, output_paths):
    os.environ.update(env)
    os.chdir(cwd)
    signal.signal(signal.SIGINT, signal.default_int_handler)  # A shell ignores SIGINT in background jobs.
    for descriptor, path in enumerate(output_paths, 1):
        os.dup2(os.open(path, os.O_WRONLY | os.O_APPEND), descriptor)
    if arguments and arguments[0].endswith(".py"):
        sys.argv = arguments
        runpy.run_path(arguments[0], run_name="__main__")
    else:
        main(arguments, prog_name="gpdml")
