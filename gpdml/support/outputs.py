"""Overwrite protection: gpdml replaces a file only if it still has the checksum that gpdml recorded.

An output directory has a file that lists the checksums of its files. A standalone file embeds its own checksum.
"""

import hashlib
import json
import re
import shutil
import zipfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import numpy as np

from gpdml.support.errors import StorageError
from gpdml.support.files import check_writable, replace_atomically, write_text

CHECKSUM_FILE_NAME = ".gpdml-files.json"
CHECKSUM_PATTERN = re.compile(rb"gpdml-([0-9a-f]{16})")
PLACEHOLDER_CHECKSUM = "0" * 16  # It replaces a standalone file's checksum while the file is hashed.


def compute_file_hash(path: Path) -> str:
    """Return the first 16 hexadecimal digits of the SHA-256 of the file at `path`."""
    return _compute_checksum(path.read_bytes())


def find_overwrite_conflict(path: Path) -> str | None:
    """Return the reason why the standalone file `path` must not be replaced, or None."""
    return _describe_conflict(path, *_read_checksums(path)) if path.exists() else None


def check_file_unmodified(path: Path) -> None:
    """Raise a StorageError if gpdml did not write the standalone file `path`, or if it was modified."""
    conflict = find_overwrite_conflict(path)
    if conflict:
        raise StorageError(f"{conflict}; move it away or delete it")


def write_file(path: Path, text: str, *, force: bool = False) -> None:
    """Write a standalone CSV, JSON or YAML file, with its checksum.

    Raises:
        StorageError: If `path` exists and is not an unmodified output of gpdml, unless `force` is set.
    """
    if not force:
        check_file_unmodified(path)
    write_text(path, add_checksum(text, path.suffix.lower()))


def write_arrays(path: Path, arrays: Mapping[str, Any]) -> None:
    """Write a standalone NPZ file, with its checksum as the archive's comment."""
    check_file_unmodified(path)
    with replace_atomically(path) as temporary_path, temporary_path.open("w+b") as file:
        np.savez(file, allow_pickle=False, **arrays)
        with zipfile.ZipFile(file, "a") as archive:
            archive.comment = f"gpdml-{_compute_archive_hash(archive)}".encode()


def add_checksum(text: str, suffix: str) -> str:
    """Return `text` with its checksum embedded, in the format that the file name's `suffix` implies."""
    placeholder = f"gpdml-{PLACEHOLDER_CHECKSUM}"
    template = _insert_checksum(text, suffix, placeholder)
    return template.replace(placeholder, f"gpdml-{_compute_checksum(template.encode())}")


def check_directory_unmodified(directory: Path, output_type: str, origin: str = "") -> None:
    """Check that replacing `directory` would lose nothing but an unmodified output of the same type.

    Args:
        directory: The output directory, which need not exist.
        output_type: The type of output, such as "a fit". It is stored in the directory, and appears in messages.
        origin: For an export, the hash of its fit, so that it does not replace the export of another fit.

    Raises:
        StorageError: If `directory` is not writable, has another output, or has a file that was added or modified.
    """
    check_writable(directory.absolute().parent)
    if directory.is_file():
        raise StorageError(f"{directory} is a file, and {output_type} is a directory; choose another --out")
    try:
        listing = json.loads((directory / CHECKSUM_FILE_NAME).read_bytes())
        stored_type = listing["holds"]
        stored_origin = listing.get("origin", "")
        stored_checksums = dict(listing["files"])
    except OSError, ValueError, TypeError, KeyError:
        stored_type = output_type
        stored_origin = origin
        stored_checksums = {}
    if stored_type != output_type or stored_origin != origin:
        description = f"{output_type} of another fit" if stored_type == output_type else stored_type
        raise StorageError(f"{directory} holds {description}, which would be lost; delete it, or choose another --out")
    for name, path in _list_files(directory).items():
        if name in stored_checksums:
            conflict = _describe_conflict(path, stored_checksums[name], compute_file_hash(path))
        elif stored_checksums:
            conflict = f"{path} would be lost, and is not part of {output_type}"
        else:
            conflict = (
                f"{path} would be lost, and no {CHECKSUM_FILE_NAME} shows that gpdml wrote it as part of {output_type}"
            )
        if conflict:
            raise StorageError(f"{conflict}; move it away, or choose another --out")


@contextmanager
def write_directory(directory: Path, output_type: str, origin: str = "") -> Iterator[Path]:
    """Yield an empty temporary directory, which atomically replaces `directory` on success.

    Hidden files of `directory` are preserved. The arguments and errors are those of `check_directory_unmodified`.
    """
    check_directory_unmodified(directory, output_type, origin)
    with replace_atomically(directory) as temporary_path:
        temporary_path.mkdir()
        yield temporary_path
        hashes = {name: compute_file_hash(path) for name, path in _list_files(temporary_path).items()}
        (temporary_path / CHECKSUM_FILE_NAME).write_text(
            json.dumps({"holds": output_type, "origin": origin, "files": hashes})
        )
        check_directory_unmodified(directory, output_type, origin)  # It may have changed while the output was written.
        _copy_user_entries(directory, temporary_path)


def _copy_user_entries(source: Path, destination: Path) -> None:
    """Copy what an output's listing does not cover: hidden files, and all directories with their permissions."""
    directories = [path for path in (source, *sorted(source.rglob("*"))) if path.is_dir()]
    directories = [path for path in directories if path == source or not path.is_symlink()]
    for directory in directories:
        (destination / directory.relative_to(source)).mkdir(parents=True, exist_ok=True)
    for name, path in _list_files(source, is_hidden=True).items():
        if name != CHECKSUM_FILE_NAME:
            shutil.copy2(path, destination / name, follow_symlinks=False)
    for directory in directories:
        with suppress(FileNotFoundError):  # Another process may be replacing `source` concurrently.
            shutil.copymode(directory, destination / directory.relative_to(source))


def _describe_conflict(path: Path, stored_checksum: str | None, actual_checksum: str) -> str | None:
    if stored_checksum is None:
        return f"{path} would be lost, and has no checksum to show that gpdml wrote it"
    if stored_checksum != actual_checksum:
        return f"{path} was changed since gpdml wrote it, and the change would be lost"
    return None


def _read_checksums(path: Path) -> tuple[str | None, str]:
    """Return the checksum that is embedded in a standalone file, or None, and the checksum of its current content."""
    with suppress(zipfile.BadZipFile, NotImplementedError, OSError), zipfile.ZipFile(path) as archive:
        match = CHECKSUM_PATTERN.search(archive.comment)
        if match and archive.testzip() is None:
            return match[1].decode(), _compute_archive_hash(archive)
    content = path.read_bytes()
    match = CHECKSUM_PATTERN.search(content)
    if match:
        return match[1].decode(), _compute_checksum(content.replace(match[1], PLACEHOLDER_CHECKSUM.encode()))
    return None, ""


def _compute_archive_hash(archive: zipfile.ZipFile) -> str:
    """Return a hash of the names and CRCs of the entries of `archive`."""
    return _compute_checksum(repr([(entry.filename, entry.CRC) for entry in archive.infolist()]).encode())


def _insert_checksum(text: str, suffix: str, checksum: str) -> str:
    """Add `checksum` where the format's parsers ignore it: in a comment, a last key or a last column."""
    if suffix == ".json":
        return f'{text.rstrip().removesuffix("}").rstrip()},\n  "checksum": "{checksum}"\n}}\n'
    if suffix == ".csv":
        return text.replace("\n", f",{checksum}\n").replace(checksum, "checksum", 1)
    return f"{text}# checksum: {checksum}\n"


def _compute_checksum(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:16]


def _list_files(directory: Path, *, is_hidden: bool = False) -> dict[str, Path]:
    """Return either the visible or the hidden files under `directory`, by their relative paths."""
    paths = sorted(path for path in directory.rglob("*") if path.is_symlink() or not path.is_dir())
    paths_by_name = {path.relative_to(directory).as_posix(): path for path in paths}
    return {name: path for name, path in paths_by_name.items() if ("/." in f"/{name}") == is_hidden}
