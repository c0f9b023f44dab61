"""The databases of Optuna and MLflow. Each has a table named alembic_version, so they cannot share a database."""

from contextlib import suppress
from pathlib import Path

from sqlalchemy import exc, make_url

from gpdml.config import workspace
from gpdml.support.errors import ArgumentError

DEFAULT_POSTGRES_PORT = 5432


def get_optuna_database_path() -> Path:
    """Return the path of the workspace's SQLite database for Optuna."""
    return workspace.get_store_directory() / "optuna.db"


def get_mlflow_database_path() -> Path:
    """Return the path of the workspace's SQLite database for MLflow."""
    return workspace.get_store_directory() / "mlflow.db"


def check_databases_distinct(storage: str | None, tracking_uri: str | None) -> None:
    """Check that neither library is configured with the other's database.

    Args:
        storage: The URL of Optuna's database, or None for the workspace's.
        tracking_uri: MLflow's tracking URI, or None for the workspace's database.

    Raises:
        ArgumentError: If both URLs refer to one database, or either refers to the other library's default database.
    """
    optuna_databases = {_get_database_key(storage), get_optuna_database_path().resolve()}
    mlflow_databases = {_get_database_key(tracking_uri), get_mlflow_database_path().resolve()}
    if (optuna_databases & mlflow_databases) - {None}:
        raise ArgumentError("Optuna and MLflow need separate databases; pass another --storage or --tracking-uri")


def find_database_error(error: BaseException) -> BaseException:
    """Return the first `DBAPIError` in the exception chain of `error`, or `error` itself if there is none.

    A library may wrap the driver's error, or fail in another query while it handles the first failure.
    """
    cause: BaseException | None = error
    while cause and not isinstance(cause, exc.DBAPIError):
        cause = cause.__cause__ or cause.__context__
    return cause or error


def _get_database_key(address: str | None) -> object:
    """Return a hashable value that is equal for URLs of the same database, or None if `address` is not a URL."""
    with suppress(exc.ArgumentError, ValueError):
        url = make_url(address or "")
        if url.get_backend_name() == "sqlite":
            return Path(url.database or "").resolve()
        return url.host, url.port or DEFAULT_POSTGRES_PORT, url.database, url.query.get("options")
    return None
