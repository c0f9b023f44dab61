"""Hashing and loading of the user's code: FILE.py:NAME or MODULE:NAME in a card, or a Python object.

Only `load_callable` and `load_from_snapshot` execute any of it.
"""

import importlib.util
import re
import traceback
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import cache
from importlib.machinery import PathFinder
from pathlib import Path
from types import ModuleType
from typing import Any

from gpdml.config import workspace
from gpdml.config.card import Card
from gpdml.config.objects import FrozenObject, is_object_reference
from gpdml.config.snapshot import PACKAGE_PREFIX, FileReader, Snapshot, SourceFile, is_library, read_snapshot
from gpdml.support import parallel
from gpdml.support.errors import UserCodeError, suggest_name
from gpdml.support.hashing import compute_hash

# Increment it whenever a change of gpdml moves a trained member by more than the solver's tolerance.
MODEL_VERSION = "3"
OBJECTS_KEY = "objects"  # in `parallel.inherited`


def is_user_defined(reference: str) -> bool:
    """Return whether `reference` names code other than gpdml's own networks and penalties."""
    return not reference.startswith(("gpdml.models:", "gpdml.losses:"))


def register_objects(objects: Mapping[str, FrozenObject]) -> None:
    """Make the user's `objects` available by their references, in this process and in workers that start afterwards."""
    parallel.inherited[OBJECTS_KEY] = dict(objects)


def _get_object(reference: str) -> FrozenObject:
    objects = parallel.inherited.get(OBJECTS_KEY, {})
    if reference not in objects:
        raise UserCodeError(
            f"{reference} was given from Python, and is not stored with a result; to use it here, "
            "save it in a file and give it as FILE.py:NAME"
        )
    return objects[reference]


def find_source_file(reference: str) -> Path:
    """Return the file of `reference` without executing it. FILE.py is relative to the workspace's root."""
    source = reference.rpartition(":")[0]
    if source.endswith(".py"):
        path = workspace.find_root() / source
        if not path.is_file():
            raise UserCodeError(f"{reference}: there is no file {path}")
        return path
    package_name, *submodule_names = source.split(".")
    spec = importlib.util.find_spec(package_name) if package_name.isidentifier() else None
    for name in submodule_names:
        spec = spec and PathFinder.find_spec(name, list(spec.submodule_search_locations or ()))
    if not (spec and spec.origin and spec.has_location):
        raise UserCodeError(f"{reference}: there is no module '{source}'; name a file of the workspace as FILE.py:NAME")
    return Path(spec.origin)


def compute_code_hashes(card: Card) -> dict[str, str]:
    """Return the model's version, and a hash of each file that the card names and of each local file that those import.

    The main process reads the files at each call. Workers that start afterwards hash and run those same bytes.
    """
    hashes = {"model": MODEL_VERSION}
    read_file = cache(Path.read_bytes)
    for reference in filter(is_user_defined, card.code_references):
        if is_object_reference(reference):
            hashes[reference] = _get_object(reference).hash
            continue
        snapshot = _get_snapshot(reference, read_file)
        parallel.inherited[_get_snapshot_key(reference)] = snapshot
        hashes |= _hash_files(reference.rpartition(":")[0], snapshot)
    return hashes


def select_user_hashes(hashes: Mapping[str, str]) -> dict[str, str]:
    """Return a result of `compute_code_hashes` without the model's version."""
    return {name: value for name, value in hashes.items() if name != "model"}


def check_code_unchanged(card: Card, expected_hashes: Mapping[str, str]) -> None:
    """Raise a UserCodeError unless the code that this process runs for `card` has the `expected_hashes`."""
    changed_files = list_changed_files(compute_code_hashes(card), expected_hashes)
    if changed_files:
        raise UserCodeError(f"{changed_files[0]} changed after it was hashed; run the command again")


def list_changed_files(hashes: Mapping[str, str], expected_hashes: Mapping[str, str]) -> list[str]:
    """Return the keys that differ between two results of `compute_code_hashes`, or that only one has."""
    return [name for name in {**hashes, **expected_hashes} if hashes.get(name) != expected_hashes.get(name)]


def load_callable(reference: str) -> Any:
    """Return the class or function that a card names."""
    if is_object_reference(reference):
        with wrap_user_errors(reference, "cannot be loaded in a worker"):
            return _get_object(reference).load()
    return load_from_snapshot(reference, _get_snapshot(reference) if is_user_defined(reference) else None)


def load_from_snapshot(reference: str, snapshot: Snapshot | None) -> Any:
    """Return the class or function `reference` from the bytes of `snapshot`, which is None for gpdml's own code.

    Raises:
        UserCodeError: If the module raises an exception, or has no callable of that name.
    """
    source, _, name = reference.rpartition(":")
    with wrap_user_errors(reference):
        module = _import_source(source, snapshot)
        attribute = getattr(module, name, None)
    if not callable(attribute):
        known_names = [key for key, value in vars(module).items() if callable(value) and not key.startswith("_")]
        raise UserCodeError(
            f"{reference}: {source} has no class or function '{name}'; {suggest_name(name, known_names)}"
        )
    return attribute


@contextmanager
def wrap_user_errors(reference: str, failure_description: str = "failed") -> Iterator[None]:
    """Convert an exception in user-defined code to a UserCodeError with the user's part of the traceback.

    Args:
        reference: The code that runs in the context. An exception in gpdml's own code propagates unchanged.
        failure_description: The text that follows `reference` in the message.
    """
    try:
        yield
    except (Exception, SystemExit) as error:
        if not is_user_defined(reference) or str(error).startswith(reference):
            raise
        module_names = (PACKAGE_PREFIX, "__main__" if is_object_reference(reference) else reference.rpartition(":")[0])
        frames = traceback.StackSummary.extract(
            (frame, line_number)
            for frame, line_number in traceback.walk_tb(error.__traceback__)
            if frame.f_globals.get("__name__", "").startswith(module_names)
        )
        lines = ["Traceback (most recent call last):\n", *frames.format()] if frames else []
        traceback_text = "".join([*lines, *traceback.format_exception_only(error)]).rstrip()
        message = re.sub(rf"{PACKAGE_PREFIX}\w+\.", "", traceback_text)
        raise UserCodeError(f"{reference} {failure_description}:\n{message}") from None


def _get_snapshot_key(reference: str) -> tuple[Path, str]:
    return workspace.find_root().resolve(), reference.rpartition(":")[0]


def _get_snapshot(reference: str, read_file: FileReader = Path.read_bytes) -> Snapshot:
    """Return the files of `reference`. The main process reads them at each call, and a worker at most once."""
    if not parallel.is_worker():
        return _read_reference(reference, read_file)
    key = _get_snapshot_key(reference)
    if key not in parallel.inherited:
        parallel.inherited[key] = _read_reference(reference, read_file)
    return parallel.inherited[key]


def _read_reference(reference: str, read_file: FileReader) -> Snapshot:
    source = reference.rpartition(":")[0]
    path = find_source_file(reference).absolute()
    if source.endswith(".py"):
        return read_snapshot(path, read_file=read_file)
    if _is_library_module(path):
        return Snapshot(source, {source: SourceFile(path, read_file(path))})
    return read_snapshot(path, source, read_file)


def _is_library_module(path: Path) -> bool:
    """Return whether the module at `path` is installed or compiled, so that Python's own import must load it."""
    return is_library(path) or path.suffix != ".py"


def _import_source(source: str, snapshot: Snapshot | None) -> ModuleType:
    if snapshot is None:
        return importlib.import_module(source)
    entry = snapshot.files[snapshot.entry_name]
    if source != snapshot.entry_name or not _is_library_module(entry.path):
        return snapshot.import_entry()
    if entry.path.read_bytes() != entry.content:
        raise UserCodeError(f"{entry.path} changed after it was hashed; run the command again")
    return importlib.import_module(source)


def _hash_files(source: str, snapshot: Snapshot) -> dict[str, str]:
    """Return each file's hash: the entry's by `source`, and an imported file's by its path in the workspace."""
    root = workspace.find_root().resolve()
    hashes = {source: compute_hash(snapshot.files[snapshot.entry_name].content)}
    for name, file in sorted(snapshot.files.items()):
        if name != snapshot.entry_name and file.has_statements:
            is_in_workspace = file.path.is_relative_to(root)
            key = file.path.relative_to(root).as_posix() if is_in_workspace else f"{name} (imported by {source})"
            hashes[key] = compute_hash(file.content)
    return hashes
