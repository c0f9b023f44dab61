"""Time `run_fit` in one process, beside the command and the command's imports.

python -m benchmarks.python_calls
"""

import contextlib
import logging
import sys
import tempfile
import timeit
from collections.abc import Callable
from functools import partial

import gpdml
from tests.helpers import build_command, run_process

REPEAT_COUNT = 5
# A fit imports PyTorch before it trains. It imports MLflow while it trains, so that is not subtracted.
IMPORT_SCRIPT = (
    "import gc, os; gc.disable(); import gpdml.cli, gpdml.fitting.ensemble as ensemble; "
    "ensemble.preload_optimiser(); os._exit(0)"
)


def measure_seconds(function: Callable[[], object], repeat_count: int = REPEAT_COUNT) -> float:
    """Return the least wall time of `repeat_count` calls of `function`."""
    return min(timeit.repeat(function, number=1, repeat=repeat_count))


def main() -> None:
    """Print a Markdown row for each card, with 200 members."""
    logging.getLogger("gpdml").setLevel(logging.ERROR)
    with tempfile.TemporaryDirectory() as directory, contextlib.chdir(directory):
        import_seconds = measure_seconds(partial(run_process, [sys.executable, "-c", IMPORT_SCRIPT]))
        print("| Card | Command | Command less imports | Later `run_fit` |\n| --- | ---: | ---: | ---: |")
        for card in ("quark", "pion"):
            command_seconds = measure_seconds(partial(run_process, build_command("fit", card, "--pdf", "jam21")))
            call_seconds = measure_seconds(partial(gpdml.run_fit, card, pdf="jam21"), 1 + REPEAT_COUNT)
            print(f"| `{card}` | {command_seconds:.2f} | {command_seconds - import_seconds:.2f} | {call_seconds:.2f} |")


if __name__ == "__main__":
    main()
