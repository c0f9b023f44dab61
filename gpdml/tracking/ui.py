"""The MLflow UI on the workspace's store."""

import os
import socket
import sys
from collections.abc import Iterator
from typing import NoReturn

from gpdml.studies.databases import get_mlflow_database_path
from gpdml.support.errors import ArgumentError, StorageError
from gpdml.tracking import pages
from gpdml.tracking.tracker import create_workspace_client, get_workspace_uri

LOOPBACK_HOST = "127.0.0.1"
MAX_SEARCH_RESULTS = 50_000  # MLflow's limit for one request
# These tags of a study's run hold the URLs of further pages.
PAGE_LABELS_BY_TAG = {"best_trial_page": "its best trial", "comparison_page": "its ten best, compared"}
SERVER_ENVIRONMENT = {
    # These features are for language models. They start half a dozen processes and download a catalogue.
    "MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false",
    "MLFLOW_ENABLE_AI_GATEWAY": "false",
    "MLFLOW_MODEL_CATALOG_URI": "",
    "PYTHONWARNINGS": "ignore",
}


def list_ui_addresses(port: int) -> list[str]:
    """Check that the UI can start on `port`, and return the lines of text that give the URLs of its main pages.

    Args:
        port: The TCP port on the loopback interface.

    Returns:
        A line for the list of experiments, and then lines for each card's studies, the latest last, and for its fits.
        Those that start a paragraph begin with a newline.

    Raises:
        StorageError: The workspace has no MLflow database, or it cannot be read.
        ArgumentError: `port` is unavailable.
    """
    _check_server_can_start(port)
    return list(_format_addresses(f"http://{LOOPBACK_HOST}:{port}/"))


def serve_ui(port: int) -> NoReturn:
    """Replace this process with MLflow's server. Output that the caller has not flushed is lost.

    Args:
        port: The TCP port on the loopback interface.

    Raises:
        StorageError: The workspace has no MLflow database, or it cannot be read.
        ArgumentError: `port` is unavailable.
    """
    _check_server_can_start(port)
    command = [sys.executable, "-m", "mlflow", "server", "--backend-store-uri", get_workspace_uri()]
    command += ["--host", LOOPBACK_HOST, "--port", str(port), "--workers", "1"]
    command += ["--app-name", "gpdml", "--no-serve-artifacts", "--uvicorn-opts", "--log-level warning"]
    os.execve(sys.executable, command, os.environ | SERVER_ENVIRONMENT)


def _check_server_can_start(port: int) -> None:
    database_path = get_mlflow_database_path()
    if not database_path.exists():
        raise StorageError(
            f"there is no {database_path} here; run `gpdml study quark` first, or change to your workspace directory"
        )
    try:
        socket.create_server((LOOPBACK_HOST, port)).close()
    except OSError as error:
        reason = os.strerror(error.errno or 0)
        raise ArgumentError(f"cannot listen on port {port} ({reason}); choose another --port") from None
    create_workspace_client()  # It raises if the database is damaged, or has another schema.


def _format_addresses(server_url: str) -> Iterator[str]:
    client = create_workspace_client()
    yield f"The MLflow UI is starting at {server_url}#/experiments (Ctrl-C stops it)"
    for experiment in client.search_experiments(order_by=["name"]):
        experiment_id = experiment.experiment_id
        study_runs = client.search_runs(
            [experiment_id], "tags.kind = 'study'", max_results=MAX_SEARCH_RESULTS, order_by=["start_time"]
        )
        for run in study_runs:
            yield f"\nStudy {run.info.run_name}: {server_url}{pages.get_run_url(experiment_id, run.info.run_id)}"
            for tag, label in PAGE_LABELS_BY_TAG.items():
                if tag in run.data.tags:
                    yield f"  {label}: {server_url}{run.data.tags[tag]}"
        if client.search_runs([experiment_id], "tags.kind = 'fit'", max_results=1):
            yield f"\nFits of {experiment.name}: {server_url}{pages.get_filter_url(experiment_id, 'fit')}"
