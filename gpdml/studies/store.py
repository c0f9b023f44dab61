"""Optuna's storage, on SQLite or PostgreSQL, shared by any number of workers."""

from pathlib import Path
from typing import Any

import optuna
from optuna.storages import RDBStorage
from sqlalchemy import URL, NullPool, create_engine, exc, inspect, make_url

from gpdml.studies.databases import check_databases_distinct, find_database_error, get_optuna_database_path
from gpdml.studies.locks import FileLocks, Locks, PostgresLocks, add_keepalives
from gpdml.support.errors import ArgumentError, StorageError, mask_passwords, summarise_error
from gpdml.support.files import replace_atomically

optuna.logging.set_verbosity(optuna.logging.ERROR)

URL_FORMATS = "postgresql://user@host/database or sqlite:///file.db"
SQLITE_TIMEOUT_SECONDS = 120


class StudyStore:
    """A connection to Optuna's database, whose schema is created if it is missing.

    Args:
        address: The database's URL. The default is the workspace's SQLite database.

    Attributes:
        locks: The locks that all users of this database share.
        storage: Optuna's storage.

    Raises:
        ArgumentError: If `address` is not a URL, or refers to the workspace's MLflow database.
        StorageError: If the database cannot be opened, or belongs to another program.
    """

    locks: Locks
    storage: RDBStorage

    def __init__(self, address: str | None = None) -> None:
        url = _parse_url(address or f"sqlite:///{get_optuna_database_path()}")
        check_databases_distinct(address, None)
        try:
            if url.get_backend_name() == "sqlite" and url.database not in (None, "", ":memory:"):
                self._connect_sqlite(url)
            elif url.get_backend_name() in ("postgresql", "postgres"):
                self._connect_postgres(url)
            else:
                raise ArgumentError(f"expected {URL_FORMATS}")
        except ImportError as error:
            raise StorageError(f"PostgreSQL needs a driver ({error}): pip install 'psycopg[binary]'") from None
        except Exception as error:
            masked_url = mask_passwords(url.render_as_string())
            cause = summarise_error(find_database_error(error))
            raise StorageError(f"cannot use the storage {masked_url}: {cause}") from error

    def load_descriptions(self) -> dict[str, dict[str, Any]]:
        """Return the `gpdml` attribute of each study that has one, by name, in the order of their last runs."""
        studies = sorted(self.storage.get_all_studies(), key=lambda study: study.user_attrs.get("last_run", 0))
        return {study.study_name: study.user_attrs["gpdml"] for study in studies if "gpdml" in study.user_attrs}

    def _connect_sqlite(self, url: URL) -> None:
        path = Path(url.database or "")
        self.locks = FileLocks(path.parent / "locks")
        with self.locks.lock("schema"):
            if not path.exists():
                with replace_atomically(path) as temporary_path:  # A killed process must not leave a partial schema.
                    temporary_url = url.set(database=str(temporary_path))
                    RDBStorage(temporary_url.render_as_string()).engine.dispose()
        self._open_storage(url, {"connect_args": {"timeout": SQLITE_TIMEOUT_SECONDS}})

    def _connect_postgres(self, url: URL) -> None:
        if "+" not in url.drivername:
            url = url.set(drivername="postgresql+psycopg")
        url = add_keepalives(url)
        self.locks = PostgresLocks(url)
        self._open_storage(url, {"pool_pre_ping": True})

    def _open_storage(self, url: URL, engine_options: dict[str, Any]) -> None:
        with self.locks.lock("schema"):
            table_names = inspect(create_engine(url, poolclass=NullPool)).get_table_names()
            if "alembic_version" in table_names and "studies" not in table_names:
                raise StorageError("it has the schema of MLflow or another program, and Optuna needs its own database")
            self.storage = RDBStorage(url.render_as_string(hide_password=False), engine_options)


def _parse_url(address: str) -> URL:
    try:
        url = make_url(address)
    except exc.ArgumentError, ValueError:
        url = None
    if url is None or "@" in (url.host or ""):  # The message omits `address`, which could leak part of a password.
        raise ArgumentError(f"--storage must be {URL_FORMATS}, with any @ in a password written as %40")
    return url
