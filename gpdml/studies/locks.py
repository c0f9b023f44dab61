"""Named inter-process locks that are released when their owner exits. study.py describes the locking protocol."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import BaseFileLock, FileLock, Timeout
from sqlalchemy import URL, Connection, NullPool, create_engine, text
from sqlalchemy.exc import DBAPIError

from gpdml.support.hashing import compute_hash

# Client and server both time out after about 40 s, which releases the trials of a host that crashed or is suspended.
CLIENT_KEEPALIVE_OPTIONS = {
    "connect_timeout": 5,
    "keepalives_idle": 20,
    "keepalives_interval": 5,
    "keepalives_count": 4,
    "tcp_user_timeout": 40_000,
}
SERVER_KEEPALIVE_OPTIONS = "-c tcp_keepalives_idle=20 -c tcp_keepalives_interval=5 -c tcp_keepalives_count=4"
POLL_INTERVAL_SECONDS = 0.01
_LOCK_QUERY = "SELECT pg_advisory_lock(CAST(:key AS bigint))"
_TRY_LOCK_QUERY = "SELECT pg_try_advisory_lock(CAST(:key AS bigint))"
_UNLOCK_QUERY = "SELECT pg_advisory_unlock(CAST(:key AS bigint))"
_PING_QUERY = "SELECT 1"


def add_keepalives(url: URL) -> URL:
    """Return the PostgreSQL `url` with TCP keepalive options. The options that it already has take precedence."""
    client_options = {name: str(value) for name, value in CLIENT_KEEPALIVE_OPTIONS.items() if name not in url.query}
    server_options = " ".join([SERVER_KEEPALIVE_OPTIONS, *url.normalized_query.get("options", ())])
    return url.update_query_dict(client_options | {"options": server_options})


class Locks(ABC):
    """A set of exclusive locks. A lock's name is any hashable value that `compute_hash` accepts."""

    @abstractmethod
    def acquire(self, name: object, *, blocking: bool = False) -> bool:
        """Try to acquire the lock `name`, and return whether this object holds it. The call is idempotent."""

    @abstractmethod
    def release(self, name: object) -> None:
        """Release the lock `name`."""

    @contextmanager
    def lock(self, name: object) -> Iterator[None]:
        """Block until the lock `name` is acquired, and hold it for the body of the `with` statement."""
        self.acquire(name, blocking=True)
        try:
            yield
        finally:
            self.release(name)


class FileLocks(Locks):
    """File locks, with one file in `directory` for each name."""

    def __init__(self, directory: Path) -> None:
        self._directory = directory
        self._held_locks: dict[object, BaseFileLock] = {}

    def acquire(self, name: object, *, blocking: bool = False) -> bool:
        """Try to lock the file of `name`, and return whether this object holds the lock."""
        if name not in self._held_locks:
            lock = FileLock(self._directory / compute_hash(name))
            try:
                lock.acquire(blocking=blocking, poll_interval=POLL_INTERVAL_SECONDS)
            except Timeout:
                return False
            self._held_locks[name] = lock
        return True

    def release(self, name: object) -> None:
        """Release the lock `name`, which this object must hold."""
        self._held_locks.pop(name).release()


class PostgresLocks(Locks):
    """PostgreSQL's advisory locks, on a dedicated connection. All are released if that connection fails."""

    def __init__(self, url: URL) -> None:
        self._engine = create_engine(url, poolclass=NullPool, isolation_level="AUTOCOMMIT")
        self._connection: Connection | None = None
        self._held_names: set[object] = set()

    def acquire(self, name: object, *, blocking: bool = False) -> bool:
        """Try to acquire the advisory lock of `name`, and return whether this object holds it."""
        query = _LOCK_QUERY if blocking else _TRY_LOCK_QUERY
        if name in self._held_names:
            self._execute_query(_PING_QUERY)  # It raises if the connection, and with it the lock, is lost.
        elif self._execute_query(query, name) is not False:
            self._held_names.add(name)
        return name in self._held_names

    def release(self, name: object) -> None:
        """Release the lock `name`, unless it was already lost with the connection."""
        if name in self._held_names:
            self._held_names.remove(name)
            self._execute_query(_UNLOCK_QUERY, name)

    def _execute_query(self, query: str, lock_name: object = None) -> object:
        self._connection = self._connection or self._engine.connect()
        key = int(compute_hash(lock_name), 16) >> 1  # A bigint is signed, so the key has 63 bits.
        try:
            return self._connection.scalar(text(query), {"key": key})
        except DBAPIError:
            self._connection.invalidate()
            self._connection = None
            self._held_names = set()
            raise
