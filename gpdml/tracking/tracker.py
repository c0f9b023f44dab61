"""One card's MLflow experiment, in the workspace or on a server."""

import json
import logging
import os
import re
import shlex
import shutil
import sqlite3
import tempfile
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any
from urllib.parse import quote, unquote, urlsplit

from filelock import FileLock
from requests.exceptions import ChunkedEncodingError, ConnectionError, Timeout
from sqlalchemy.exc import OperationalError

from gpdml.config import workspace
from gpdml.studies.databases import check_databases_distinct, find_database_error, get_mlflow_database_path
from gpdml.support.errors import GpdmlError, StorageError, mask_passwords, summarise_error
from gpdml.support.files import replace_atomically
from gpdml.support.hashing import compute_hash
from gpdml.support.retry import call_with_retry
from gpdml.support.versions import get_versions
from gpdml.tracking import pages
from gpdml.tracking.relocation import get_artifact_root_uri

# MLflow reads these as it is imported, and the server of `gpdml ui` inherits them. They are not in __init__.py, because
# any program that uses MLflow imports that with the plugin of relocation.py.
os.environ["MLFLOW_DISABLE_TELEMETRY"] = "true"
os.environ.setdefault("MLFLOW_LOGGING_LEVEL", "CRITICAL")  # It logs a traceback for errors that it also raises.
os.environ.setdefault("MLFLOW_SUPPRESS_PRINTING_URL_TO_STDOUT", "true")
os.environ.setdefault("MLFLOW_ENABLE_ARTIFACTS_PROGRESS_BAR", "false")
os.environ.setdefault("MLFLOW_HTTP_REQUEST_MAX_RETRIES", "1")  # By default its retries take minutes, for any error.
os.environ.setdefault("MLFLOW_HTTP_REQUEST_BACKOFF_FACTOR", "0")
logging.getLogger("urllib3").setLevel(logging.ERROR)

from mlflow import MlflowClient  # noqa: E402
from mlflow.entities import Dataset, DatasetInput, Metric, Param, Run, RunTag  # noqa: E402

if TYPE_CHECKING:
    from gpdml.data.dataset import DataSet
    from gpdml.data.problem import Problem

FIRST_REQUEST_TIMEOUT_SECONDS = 5
REQUEST_TIMEOUT_SECONDS = 60
REQUEST_TIMEOUT_VARIABLE = "MLFLOW_HTTP_REQUEST_TIMEOUT"
SERVER_RETRY_SECONDS = 20
SQLITE_RETRY_SECONDS = 600
MAX_PARAM_LENGTH = 6000  # MLflow's limit, in characters
MAX_TAG_LENGTH = 8000  # MLflow's limit, in characters
# MLflow's errors give the HTTP status only in their text, as a number or as its own name for it.
_BUSY_PATTERN = re.compile(
    r"(?:code|too many) (?:408|429|50[234])\b|TEMPORARILY_UNAVAILABLE|DEADLINE_EXCEEDED|LIMIT_EXCEEDED"
)


class TrackingError(StorageError):
    """MLflow rejected a request, or stayed unreachable."""


@dataclass(frozen=True)
class RunRecord:
    """The contents of one run.

    Attributes:
        status: MLflow's run status.
        tags: The tags. Those that are None are omitted.
        params: The parameters. Those that are None are omitted.
        curves: The metrics by step.
        artifacts: The contents of the artifacts by file name.
        start_time: The Unix time in seconds at which the computation started, not its logging.
        end_time: The Unix time in seconds at which it ended.
        datasets: The data sets to log as the run's inputs.
    """

    status: str = "FINISHED"
    tags: Mapping[str, object] = field(default_factory=dict)
    params: Mapping[str, object] = field(default_factory=dict)
    curves: Mapping[int, Mapping[str, float]] = field(default_factory=dict)
    artifacts: Mapping[str, bytes] = field(default_factory=dict)
    start_time: float = field(default_factory=time.time)
    end_time: float = field(default_factory=time.time)
    datasets: Sequence[DataSet] = ()


class Tracker:
    """A client that retries while the store is unavailable or busy, and raises failures as one-line `TrackingError`s.

    Args:
        card_name: The name of the card, and of its experiment.
        uri: The tracking URI, or None for the workspace's own store.
        retry_seconds: For how long to retry a request. None selects the default for SQLite or for a server.
    """

    def __init__(self, card_name: str, uri: str | None = None, retry_seconds: float | None = None) -> None:
        check_databases_distinct(None, uri)
        self._card_name = card_name
        self._uri = uri
        is_sqlite = not uri or uri.startswith("sqlite")
        if not is_sqlite:  # A server that is down at the start is reported within seconds.
            self._retry_seconds = FIRST_REQUEST_TIMEOUT_SECONDS / 2
            with _use_default_request_timeout(FIRST_REQUEST_TIMEOUT_SECONDS):
                self.experiment_id  # noqa: B018
        default_retry_seconds = SQLITE_RETRY_SECONDS if is_sqlite else SERVER_RETRY_SECONDS
        self._retry_seconds = default_retry_seconds if retry_seconds is None else retry_seconds
        if uri:  # The workspace's own store is created lazily.
            self.experiment_id  # noqa: B018

    @cached_property
    def client(self) -> MlflowClient:
        """MLflow's client. Pass its methods to `call` to get retries."""
        if self._uri:
            return self.call(MlflowClient, _move_credentials_to_environment(self._uri))
        return self.call(create_workspace_client, self._retry_seconds)

    @cached_property
    def experiment_id(self) -> str:
        """The ID of the card's experiment, which is created if it does not exist."""
        experiment = self._find_experiment() or self._create_experiment()
        experiment_id = experiment.experiment_id
        if experiment.lifecycle_stage == "deleted":
            quoted_uri = shlex.quote(mask_passwords(self._uri or get_workspace_uri()))
            raise TrackingError(
                f"the MLflow experiment '{self._card_name}' is deleted; restore it with "
                f"`MLFLOW_TRACKING_URI={quoted_uri} mlflow experiments restore --experiment-id {experiment_id}`"
            )
        if pages.DESCRIPTION_TAG not in experiment.tags:
            description = pages.format_experiment_description(experiment_id)
            self.call(self.client.set_experiment_tag, experiment_id, pages.DESCRIPTION_TAG, description)
        return experiment_id

    def create_run(self, name: str, record: RunRecord) -> str:
        """Log a new run, and return its ID. It is created with its tags, so that an interrupted run can be found."""
        tags = _format_values(record.tags, MAX_TAG_LENGTH)
        run = self.call(self.client.create_run, self.experiment_id, _to_milliseconds(record.start_time), tags, name)
        run_id = run.info.run_id
        try:
            self.update_run(run_id, replace(record, tags={}))
        except TrackingError:
            with suppress(Exception):
                self.client.set_terminated(run_id, "FAILED")
            raise
        return run_id

    def update_run(self, run_id: str, record: RunRecord) -> None:
        """Add the contents of `record` to a run, and set the run's status to the record's."""
        end_time_ms = _to_milliseconds(record.end_time)
        metrics = []
        for step, values in record.curves.items():
            metrics += [Metric(name, value, end_time_ms, step) for name, value in values.items()]
        params = [Param(name, text) for name, text in _format_values(record.params, MAX_PARAM_LENGTH).items()]
        self.call(self.client.log_batch, run_id, metrics, params)
        self.set_tags(run_id, record.tags)
        if record.datasets:
            self.call(self.client.log_inputs, run_id, list(map(_to_dataset_input, record.datasets)))
        if record.artifacts:
            self._log_artifacts(run_id, record.artifacts)
        if record.status == "RUNNING":
            self.call(self.client.update_run, run_id, record.status)
        else:
            self.call(self.client.set_terminated, run_id, record.status, end_time_ms)

    def set_tags(self, run_id: str, tags: Mapping[str, object]) -> None:
        """Set those of `tags` that are not None on a run, truncated to `MAX_TAG_LENGTH` characters."""
        run_tags = [RunTag(name, text) for name, text in _format_values(tags, MAX_TAG_LENGTH).items()]
        self.call(self.client.log_batch, run_id, tags=run_tags)

    def search_runs(self, filter_string: str) -> Iterator[Run]:
        """Yield the experiment's runs that match `filter_string`, which must not contain user input."""
        page_token = None
        while True:
            page = self.call(self.client.search_runs, [self.experiment_id], filter_string, page_token=page_token)
            yield from page
            page_token = page.token
            if not page_token:
                return

    def call[T](self, request: Callable[..., T], *arguments: Any, **keywords: Any) -> T:
        """Return `request(*arguments, **keywords)`, with retries after transient errors.

        Raises:
            TrackingError: The error is permanent, or it lasted longer than `retry_seconds`.
        """
        try:
            with _use_default_request_timeout(REQUEST_TIMEOUT_SECONDS):
                return call_with_retry(lambda: request(*arguments, **keywords), _is_transient, self._retry_seconds)
        except GpdmlError:
            raise
        except Exception as error:
            location = mask_passwords(self._uri) if self._uri else get_mlflow_database_path()
            reason = _describe_error(error, self._uri or get_workspace_uri())
            raise TrackingError(f"cannot use MLflow at {location}: {reason}") from None

    def _log_artifacts(self, run_id: str, artifacts: Mapping[str, bytes]) -> None:
        with tempfile.TemporaryDirectory() as temporary_directory:
            for name, content in artifacts.items():
                Path(temporary_directory, name).write_bytes(content)
            self.call(self.client.log_artifacts, run_id, temporary_directory)

    def _find_experiment(self) -> Any:
        return self.call(self.client.get_experiment_by_name, self._card_name)

    def _create_experiment(self) -> Any:
        artifact_uri = None if self._uri else f"{get_artifact_root_uri(workspace.find_root())}/{quote(self._card_name)}"
        tags = {"mlflow.experimentKind": "custom_model_development"}  # The UI then shows runs, not language models.
        try:
            self.call(self.client.create_experiment, self._card_name, artifact_uri, tags)
        except TrackingError:
            if self._find_experiment() is None:  # Otherwise a concurrent command has just created it.
                raise
        return self._find_experiment()


def get_workspace_uri() -> str:
    """Return the tracking URI of the workspace's own store."""
    return f"sqlite:///{get_mlflow_database_path()}"


def create_workspace_client(retry_seconds: float = SQLITE_RETRY_SECONDS) -> MlflowClient:
    """Return a client of the workspace's own store, which is created if there is none.

    Args:
        retry_seconds: For how long to retry while another process has locked the database.
    """
    database_path = get_mlflow_database_path()
    with FileLock(workspace.get_store_directory() / "locks" / "mlflow"):
        if not database_path.exists():
            _create_database(database_path)
        try:
            return call_with_retry(lambda: MlflowClient(get_workspace_uri()), _is_transient, retry_seconds)
        except Exception as error:
            message = f"cannot read {database_path}: {_describe_error(error, get_workspace_uri())}"
            if not _is_transient(error) and not _is_schema_mismatch(error):
                message += (
                    ". If it is damaged, restore it from a copy, or move it away to start a new one; "
                    "saved fits and Optuna's studies do not need it"
                )
            raise TrackingError(message) from None


def _create_database(path: Path) -> None:
    """Create MLflow's schema at `path` atomically, because MLflow cannot open a partial schema.

    The client keeps its database open, and Windows cannot rename an open file, so a copy is renamed.
    """
    with replace_atomically(path) as temporary_path:
        template_path = temporary_path.with_name("template.db")
        MlflowClient(f"sqlite:///{os.path.relpath(template_path)}")
        shutil.copyfile(template_path, temporary_path)


def get_provenance_tags(problem: Problem) -> dict[str, object]:
    """Return the tags that identify the inputs, the code and the library versions of a run."""
    return {
        "inputs": problem.label,
        "pdf": problem.pdf.name,
        "pdf_hash": problem.pdf.hash,
        "data_sets": json.dumps(problem.dataset_hashes, ensure_ascii=False),
        "data_hash": compute_hash(*problem.dataset_hashes.values()),
        "code": json.dumps(problem.code_hashes, ensure_ascii=False),
        "code_version": workspace.get_code_version(),
        "versions": json.dumps(get_versions()),
    }


def _to_milliseconds(seconds: float) -> int:
    return int(1000 * seconds)


def _format_values(values: Mapping[str, object], max_length: int) -> dict[str, str]:
    """Return those of `values` that are not None as strings, truncated to `max_length` characters."""
    return {name: str(value)[:max_length] for name, value in values.items() if value is not None}


def _to_dataset_input(dataset: DataSet) -> DatasetInput:
    source = json.dumps({"uri": dataset.notes.get("reference", dataset.name)}, ensure_ascii=False)
    profile = json.dumps({"num_rows": len(dataset)})
    return DatasetInput(Dataset(dataset.name, dataset.hash, "local", source, profile=profile))


def _is_transient(error: BaseException) -> bool:
    """Return whether `error` means that the store is unreachable or busy. A rejected request is not retried."""
    if isinstance(error, GpdmlError):  # It was already retried.
        return False
    database_error = find_database_error(error)
    if isinstance(database_error, OperationalError):
        # MLflow's error code is the same for a locked SQLite file and for a full disk, so SQLite's own code decides.
        if isinstance(database_error.orig, sqlite3.Error):
            return database_error.orig.sqlite_errorname.startswith(("SQLITE_BUSY", "SQLITE_LOCKED"))
        return True
    is_unreachable = isinstance(error.__context__, ConnectionError | Timeout | ChunkedEncodingError)
    return is_unreachable or bool(_BUSY_PATTERN.search(str(error)))


def _is_schema_mismatch(error: BaseException) -> bool:
    return "out-of-date database schema" in str(error)


def _describe_error(error: BaseException, uri: str) -> str:
    """Return one line with the cause of `error` from the store at `uri`, and with its remedy if that is known."""
    if _is_schema_mismatch(error):
        return (
            "its schema is that of another MLflow version. If that version is older, back up the database and run "
            f"`mlflow db upgrade {shlex.quote(mask_passwords(uri))}`; if it is newer, upgrade MLflow"
        )
    if isinstance(error.__context__, Timeout) or "timed out" in str(error):
        return f"{summarise_error(error)} ({REQUEST_TIMEOUT_VARIABLE} sets the timeout in seconds)"
    return summarise_error(error)


@contextmanager
def _use_default_request_timeout(timeout_seconds: int) -> Iterator[None]:
    """Set MLflow's HTTP timeout to `timeout_seconds` within the block, unless the user or an outer block has set it."""
    if REQUEST_TIMEOUT_VARIABLE in os.environ:
        yield
        return
    os.environ[REQUEST_TIMEOUT_VARIABLE] = str(timeout_seconds)
    try:
        yield
    finally:
        del os.environ[REQUEST_TIMEOUT_VARIABLE]


def _move_credentials_to_environment(uri: str) -> str:
    """Move the user name and password from `uri` to MLflow's environment variables, and return the remaining URI.

    MLflow includes the URI in its error messages.
    """
    parts = urlsplit(uri)
    if parts.scheme not in ("http", "https") or parts.password is None:
        return uri
    os.environ["MLFLOW_TRACKING_USERNAME"] = unquote(parts.username or "")
    os.environ["MLFLOW_TRACKING_PASSWORD"] = unquote(parts.password)
    return parts._replace(netloc=parts.netloc.rpartition("@")[2]).geturl()
