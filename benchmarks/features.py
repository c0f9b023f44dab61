"""Time every feature in one run, and print the table of docs/benchmarks.md.

    python -m benchmarks.features [--earlier BIN] [PART]...

BIN is the bin directory of an environment with any earlier release, which is then timed on every row. A command that
fails in that release is marked in its cell. benchmarks/workloads.py defines the parts.
"""

import argparse
import contextlib
import os
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor, wait
from pathlib import Path
from typing import NamedTuple

import psutil

from benchmarks.baselines import measure_bare_fits, measure_peak_gflops, measure_plain_fit, measure_plain_study
from benchmarks.workloads import PARTS, WORKSPACE_NAMES, Workload
from tests.helpers import ENVIRONMENT

REPEAT_COUNT = 5
MAX_REPEATED_SECONDS = 8
MEMORY_SAMPLING_SECONDS = 1
MIN_SECONDS_FOR_MEMORY = 5  # A shorter command has too few samples of its memory.


class Measurement(NamedTuple):
    """A command's wall time, and the peak memory of all its processes, with shared pages counted once."""

    seconds: float
    peak_gigabytes: float


def measure_command(command: str, workspace_name: str, search_path: str) -> Measurement:
    """Run a shell `command` in the directory `workspace_name`, with `search_path` as its PATH.

    Raises:
        subprocess.CalledProcessError: The command failed. The exception's note is its output.
    """
    environment = os.environ | {"PATH": search_path}
    peak_bytes = 0
    start_time = time.perf_counter()
    with tempfile.TemporaryFile() as log, ThreadPoolExecutor(1) as executor:
        process = subprocess.Popen(command, shell=True, cwd=workspace_name, env=environment, stdout=log, stderr=log)
        exit_future = executor.submit(process.wait)
        while not wait([exit_future], MEMORY_SAMPLING_SECONDS).done:
            with contextlib.suppress(psutil.Error):
                peak_bytes = max(peak_bytes, _measure_memory_bytes(process.pid))
        seconds = time.perf_counter() - start_time
        if process.returncode:
            log.seek(0)
            error = subprocess.CalledProcessError(process.returncode, command)
            error.add_note(log.read().decode())
            raise error
    return Measurement(seconds, peak_bytes / 1e9)


def _measure_memory_bytes(pid: int) -> int:
    parent = psutil.Process(pid)
    return sum(process.memory_full_info().pss for process in (parent, *parent.children(recursive=True)))


def measure_workload(workload: Workload, earlier_bin: Path | None) -> tuple[Measurement, Measurement | None]:
    """Time the current and the earlier release in turn. A short workload is repeated, and its fastest run counts.

    Returns:
        The measurement of each release. The earlier one is None if there is no `earlier_bin`, or if it failed.
    """
    current_workspace, earlier_workspace = WORKSPACE_NAMES
    current_runs = []
    earlier_runs = []
    for _ in range(REPEAT_COUNT):
        current_runs.append(measure_command(workload.command, current_workspace, ENVIRONMENT["PATH"]))
        if earlier_bin:
            search_path = f"{earlier_bin}{os.pathsep}{ENVIRONMENT['PATH']}"
            try:
                earlier_runs.append(measure_command(workload.command, earlier_workspace, search_path))
            except subprocess.CalledProcessError as error:
                print(f"In the earlier release: {error}", *error.__notes__, sep="\n", file=sys.stderr)
                earlier_bin = None
        if workload.is_setup or not workload.is_repeatable or current_runs[0].seconds >= MAX_REPEATED_SECONDS:
            break
    return min(current_runs), min(earlier_runs) if earlier_bin else None


def run_workload(workload: Workload, plain_fit_seconds: float, earlier_bin: Path | None) -> str:
    """Time `workload`, and return its Markdown row."""
    current, earlier = measure_workload(workload, earlier_bin)
    title = workload.title or f"`{workload.command.partition(' >')[0].replace('../', '')}`"
    speedup = plain_fit_seconds / current.seconds
    fraction_cell = f"1/{speedup:,.0f}" if speedup > 20 else f"1/{speedup:.1f}"
    if earlier:
        earlier_cells = f"{earlier.seconds:.3g} | {current.seconds / earlier.seconds:.2f}"
    else:
        earlier_cells = "fails | " if earlier_bin else " | "
    memory_cell = f"{current.peak_gigabytes:.1f}" if current.seconds > MIN_SECONDS_FOR_MEMORY else ""
    return f"| {title} | {current.seconds:.3g} | {fraction_cell} | {earlier_cells} | {memory_cell} |"


def run_part(part_name: str, directory: Path, plain_fit_seconds: float, earlier_bin: Path | None) -> None:
    """Print the rows of a part's baseline, if it has one, and of its workloads, which run in `directory`."""
    if part_name == "studies":
        seconds, _ = measure_plain_study()
        print(f"| The plain study | {seconds:.0f} | | | | |", flush=True)
    if part_name == "pipeline":
        seconds = measure_bare_fits()
        print(f"| The bare loops | {seconds:.0f} | 1/{plain_fit_seconds / seconds:.1f} | | | |", flush=True)
    for workspace_name in WORKSPACE_NAMES:
        (directory / workspace_name).mkdir(parents=True)
    with contextlib.chdir(directory):
        for workload in PARTS[part_name]():
            row = run_workload(workload, plain_fit_seconds, earlier_bin)
            if not workload.is_setup:
                print(row, flush=True)


def main() -> None:
    """Time the selected parts, by default all of them."""
    parser = argparse.ArgumentParser()
    parser.add_argument("--earlier", metavar="BIN", type=lambda directory: Path(directory).resolve())
    parser.add_argument("parts", nargs="*", choices=PARTS)
    arguments = parser.parse_args()
    plain_fit_seconds = measure_plain_fit()
    output_directory = Path(tempfile.mkdtemp(prefix="gpdml-benchmark-"))
    print(f"One core multiplies matrices at {measure_peak_gflops():.0f} GFLOP/s.", file=sys.stderr)
    print(f"The outputs stay in {output_directory}", file=sys.stderr)
    print("| Work | Seconds | Of a plain fit | Earlier | Ratio | GB |\n| --- |" + " ---: |" * 5)
    print(f"| The plain fit | {plain_fit_seconds:.0f} | 1 | | | |")
    for part_name in arguments.parts or PARTS:
        run_part(part_name, output_directory / part_name, plain_fit_seconds, arguments.earlier)


if __name__ == "__main__":
    main()
