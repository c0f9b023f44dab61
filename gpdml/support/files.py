"""Size-limited reading of text files, CSV formatting, and atomic writes."""

import csv
import errno
import io
import os
import re
import shutil
import tempfile
import time
import uuid
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path

from gpdml.support.errors import GpdmlError, StorageError

MAX_BYTES = 50_000_000
TEMPORARY_PREFIX = ".gpdml-scratch-"
CAPACITY_ERRORS = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
MAX_FILE_NAME_LENGTH = 100
LOCK_GRACE_SECONDS = 1  # The process that owns a newer temporary directory may not have acquired its lock yet.
FORMULA_PREFIXES = ("=", "+", "-", "@")


def read_text(path: Path, max_bytes: int = MAX_BYTES) -> str:
    """Return a UTF-8 file's text, with or without a byte-order mark.

    Raises:
        GpdmlError: If `path` is not a file, is larger than `max_bytes`, or is not UTF-8.
    """
    if not path.is_file():
        raise GpdmlError(f"{path}: no such file")
    if path.stat().st_size > max_bytes:
        raise GpdmlError(f"{path}: larger than the limit of {max_bytes / 1e6:g} MB")
    try:
        return path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError:
        raise GpdmlError(f"{path}: not UTF-8 text; save it as UTF-8 (in a spreadsheet, 'CSV UTF-8')") from None


def format_comment_header(fields: Mapping[str, object]) -> str:
    """Return a `# key: value` line for each of the `fields`, as the header of a table."""
    return "".join(f"# {key}: {' '.join(str(value).split())}\n" for key, value in fields.items())


def format_csv(columns: Mapping[str, Iterable]) -> str:
    """Return `columns` of equal length as CSV. Text that a spreadsheet would evaluate gets a leading apostrophe."""

    def escape_formula(value: object) -> object:
        return f"'{value}" if isinstance(value, str) and value.lstrip().startswith(FORMULA_PREFIXES) else value

    buffer = io.StringIO()
    rows = [list(columns), *zip(*columns.values(), strict=True)]
    csv.writer(buffer, lineterminator="\n").writerows(map(escape_formula, row) for row in rows)
    return buffer.getvalue()


def sanitise_file_name(text: str) -> str:
    """Return `text` as a valid file name, with unsafe characters replaced by underscores."""
    return re.sub(r"[^\w.+-]+", "_", text).strip("._-")[:MAX_FILE_NAME_LENGTH] or "unnamed"


def check_writable(directory: Path) -> None:
    """Raise a StorageError if files cannot be written in `directory`. It need not exist, and is not created."""
    ancestors = (directory.absolute(), *directory.absolute().parents)
    existing_ancestor = next(filter(os.path.lexists, ancestors))
    try:
        tempfile.TemporaryFile(dir=existing_ancestor).close()
    except OSError as error:
        raise StorageError(f"cannot write in {directory}: {error.strerror}") from None


def write_text(path: Path, text: str) -> None:
    """Replace a file's text atomically."""
    with replace_atomically(path) as temporary_path:
        temporary_path.write_text(text, encoding="utf-8", newline="\n")


@contextmanager
def replace_atomically(target: Path) -> Iterator[Path]:
    """Yield a temporary path for a file or a directory, which replaces `target` if no exception is raised."""
    from filelock import FileLock  # It is slow to import, and commands that only read need none.

    target = target.resolve()
    remove_stale_temporary_directories(target.parent)
    temporary_directory = target.with_name(TEMPORARY_PREFIX + uuid.uuid4().hex[:8])
    temporary_path = temporary_directory / "new" / target.name
    try:
        for part in ("new", "earlier"):
            (temporary_directory / part).mkdir(parents=True)
        with FileLock(temporary_directory / "lock"):
            yield temporary_path
            if not temporary_path.is_dir():
                temporary_path.replace(target)
            elif Path.cwd().is_relative_to(target):  # A swap would leave the shell in a deleted directory.
                _replace_contents(temporary_path, target)
            else:
                _swap_directories(temporary_path, target, temporary_directory / "earlier" / target.name)
    except OSError as error:
        if error.errno in CAPACITY_ERRORS:  # A failed write names no path, or only a temporary one.
            raise OSError(error.errno, error.strerror, str(target)) from error
        raise
    finally:
        _remove_temporary_directory(temporary_directory)


def remove_stale_temporary_directories(directory: Path) -> None:
    """Remove from `directory` the temporary directories of processes that were killed.

    A running process holds the lock of its temporary directory, which is therefore kept.
    """
    from filelock import FileLock

    for temporary_directory in directory.glob(f"{TEMPORARY_PREFIX}*"):
        with suppress(OSError):  # A lock that is held raises TimeoutError, a subclass of OSError.
            if time.time() - temporary_directory.stat().st_mtime > LOCK_GRACE_SECONDS:
                FileLock(temporary_directory / "lock").acquire(blocking=False).lock.release()
                _remove_temporary_directory(temporary_directory)


def _replace_contents(source: Path, target: Path) -> None:
    """Make the files under `target` those under `source`, by renaming each. Existing directories are kept."""
    names = {path.relative_to(source) for path in source.rglob("*")}
    for path in list(target.rglob("*")):
        if path.relative_to(target) not in names and not path.is_dir(follow_symlinks=False):
            path.unlink()
    for name in sorted(names):
        if (source / name).is_dir(follow_symlinks=False):
            (target / name).mkdir(exist_ok=True)
        else:
            (source / name).replace(target / name)


def _swap_directories(source: Path, target: Path, backup_path: Path) -> None:
    """Rename `target` to `backup_path` and `source` to `target`, retrying if another process does the same."""
    while True:
        with suppress(FileNotFoundError):
            target.rename(backup_path)
        try:
            source.rename(target)
            return
        except OSError:
            if not target.is_dir():
                raise
            shutil.rmtree(backup_path, ignore_errors=True)


def _remove_temporary_directory(temporary_directory: Path) -> None:
    for backup_path in temporary_directory.glob("earlier/*"):
        target = temporary_directory.parent / backup_path.name
        if not target.exists():  # The process stopped between the two renames of `_swap_directories`.
            backup_path.rename(target)
    shutil.rmtree(temporary_directory, ignore_errors=True)
