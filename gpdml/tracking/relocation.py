"""An MLflow plugin that resolves a workspace's artifact locations relative to its database.

MLflow stores the absolute artifact location of each experiment, run and logged model, and has no API to change it.
After a workspace is moved or copied, those locations refer to the original. pyproject.toml therefore registers
`open_store` for `sqlite:` URIs. It rebases the locations as they are read, so clients, the server and `mlflow gc` all
get the directory beside the database. The database is not modified, and explicit `file:` URIs keep their meaning.

MLflow imports this module during its own import, in every program, so the functions import their dependencies.
"""

from functools import partial
from pathlib import Path
from typing import Any

ARTIFACT_DIRECTORY = "mlruns/artifacts"
LOCATION_COLUMN_SUFFIXES = ("artifact_uri", "artifact_location")


def preload_store() -> None:
    """Import what `open_store` needs, so that a forked process does not."""
    import sqlalchemy.dialects.sqlite  # noqa: F401


def open_store(store_uri: str, artifact_uri: str | None = None) -> Any:
    """Return MLflow's own SQL store, with rebased artifact locations if its database is a gpdml workspace's.

    Args:
        store_uri: The `sqlite:` URI of the database.
        artifact_uri: The default artifact root of new experiments, or None for MLflow's default.
    """
    from mlflow.environment_variables import MLFLOW_ENABLE_WORKSPACES
    from mlflow.store.tracking import DEFAULT_LOCAL_FILE_AND_ARTIFACT_PATH
    from mlflow.store.tracking.sqlalchemy_store import SqlAlchemyStore
    from mlflow.store.tracking.sqlalchemy_workspace_store import WorkspaceAwareSqlAlchemyStore
    from sqlalchemy import event

    store_class = WorkspaceAwareSqlAlchemyStore if MLFLOW_ENABLE_WORKSPACES.get() else SqlAlchemyStore
    store = store_class(store_uri, artifact_uri or DEFAULT_LOCAL_FILE_AND_ARTIFACT_PATH)
    database_path = Path(store.engine.url.database or "").absolute()
    if database_path.match("mlruns/mlflow.db") and database_path.with_name("locks").is_dir():
        root_uri = get_artifact_root_uri(database_path.parent.parent)
        event.listen(store.engine, "after_cursor_execute", partial(_set_row_factory, root_uri), named=True)
    return store


def get_artifact_root_uri(workspace_directory: Path) -> str:
    """Return the `file:` URI of the directory that holds the artifacts of the workspace at `workspace_directory`."""
    return (workspace_directory.resolve() / ARTIFACT_DIRECTORY).as_uri()


def _set_row_factory(root_uri: str, cursor: Any, **_: Any) -> None:
    """Make an executed sqlite3 `cursor` rebase the values of its artifact location columns onto `root_uri`."""
    location_mask = [name.endswith(LOCATION_COLUMN_SUFFIXES) for name, *_ in cursor.description or ()]

    def rebase_row(_cursor: Any, row: tuple[Any, ...]) -> tuple[Any, ...]:
        columns = zip(row, location_mask, strict=True)
        return tuple(_rebase_uri(value, root_uri) if is_location else value for value, is_location in columns)

    cursor.row_factory = rebase_row if any(location_mask) else None


def _rebase_uri(uri: str | None, root_uri: str) -> str | None:
    """Return `uri` under `root_uri` if it is in the artifact directory of any workspace, and otherwise unchanged."""
    if uri is None or not uri.startswith("file:"):
        return uri
    _, separator, relative_uri = uri.rpartition(f"/{ARTIFACT_DIRECTORY}/")
    return f"{root_uri}/{relative_uri}" if separator else uri
