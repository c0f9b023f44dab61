"""The example notebook, and an interrupted script."""

import signal
import subprocess
import sys
from pathlib import Path

import nbformat
import psutil
from nbclient import NotebookClient

from tests.helpers import ROOT, wait_until, write_file

NOTEBOOK_PATH = ROOT / "examples/own_network.ipynb"


def test_notebook_is_stored_without_outputs():
    assert not any(cell.get("outputs") for cell in nbformat.read(NOTEBOOK_PATH, 4).cells)


def test_notebook_runs_in_a_kernel(workspace):
    notebook = nbformat.read(NOTEBOOK_PATH, 4)
    notebook.cells.insert(2, nbformat.v4.new_code_cell("TRIALS = 4\nMEMBERS = 8"))
    NotebookClient(notebook, timeout=600, resources={"metadata": {"path": workspace}}).execute()
    outputs = [output.get("data", {}) for cell in notebook.cells for output in cell.get("outputs", [])]
    pages = "".join(output.get("text/html", "") for output in outputs)
    assert "Study quark-jam21" in pages
    assert "&lt;network object&gt;:Waves" in pages
    assert "waves shift" in pages
    assert "image/png" in outputs[-1]
    assert Path("notebook-output/waves.pdf").exists()


def test_interrupt_stops_the_workers():
    script = write_file("script.py", "import gpdml\ngpdml.run_fit('quark', pdf='jam21', members=5000)")
    with subprocess.Popen(
        [sys.executable, script],
        stderr=subprocess.PIPE,
        text=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        wait_until(lambda: list(Path("results").glob("**/*.npz")))
        descendants = psutil.Process(process.pid).children(recursive=True)
        process.send_signal(signal.SIGINT)
        assert process.communicate(timeout=60)[1].endswith("KeyboardInterrupt\n")
    wait_until(lambda: not any(child.is_running() and child.status() != psutil.STATUS_ZOMBIE for child in descendants))
    assert not Path("results/quark-jam21").exists()
