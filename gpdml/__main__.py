"""The entry point of the `gpdml` executable and of `python -m gpdml`."""

import atexit
import os
import sys
from contextlib import suppress

from gpdml.cli import main


def run_command_line() -> None:
    """Run the command in `sys.argv`, then exit without the interpreter's teardown.

    Freeing the objects of PyTorch and MLflow takes seconds, and the operating system reclaims their memory anyway.
    """
    exit_code = 1

    @atexit.register  # It is registered first, so it runs after the libraries' exit handlers.
    def exit_process() -> None:
        for stream in (sys.stdout, sys.stderr):
            with suppress(BrokenPipeError):
                stream.flush()
        os._exit(exit_code)

    try:
        main(prog_name="gpdml")
    except SystemExit as request:
        exit_code = int(request.code or 0)


if __name__ == "__main__":
    run_command_line()
