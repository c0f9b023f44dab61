"""Function calls in a new interpreter, for compiled libraries that print, keep global state, or abort."""

import pickle
import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

from gpdml.support.errors import DataError, GpdmlError

# With multiprocessing, the user's own script would be run again.
_PROGRAM = (
    "import sys; sys.path[:] = sys.argv[2:]; "
    "from gpdml.support.isolated import _execute_call; _execute_call(sys.argv[1])"
)


def call_in_new_interpreter[T](library: str, function: Callable[..., T], *arguments: Any) -> T:
    """Return `function(*arguments)`, computed in a new Python process.

    Args:
        library: The name of the library that `function` uses, for the error message.
        function: A picklable function. A GpdmlError that it raises is raised again in this process.
        *arguments: Its picklable arguments.

    Raises:
        DataError: If the process exits without a result. The message has the last line of its output.
    """
    with tempfile.TemporaryDirectory() as temporary_directory:
        result_path = Path(temporary_directory, "result")
        command = [sys.executable, "-c", _PROGRAM, str(result_path), *sys.path]
        process = subprocess.run(command, input=pickle.dumps((function, arguments)), capture_output=True)
        if not result_path.exists():
            output = (process.stderr or process.stdout).decode(errors="replace").strip()
            last_line = output.rpartition("\n")[2].strip()
            raise DataError(f"{library} stopped: {last_line.removeprefix('what():').strip()}")
        result = pickle.loads(result_path.read_bytes())
    if isinstance(result, GpdmlError):
        raise result
    return result


def _execute_call(result_path: str) -> None:
    function, arguments = pickle.load(sys.stdin.buffer)
    try:
        result = function(*arguments)
    except GpdmlError as error:
        result = error
    Path(result_path).write_bytes(pickle.dumps(result))
