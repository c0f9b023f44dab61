"""The bytes of a user's Python file and of the local files that it imports, read once and imported from memory.

A snapshot's modules are submodules of a private package whose name is a hash of their contents. So two versions of a
file can be loaded in one process, and no local file shadows a library for any other code.
"""

import ast
import builtins
import importlib
import importlib.util
import site
import sys
import sysconfig
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from importlib.abc import Loader, MetaPathFinder
from importlib.machinery import ModuleSpec
from pathlib import Path
from types import ModuleType
from typing import Any

from gpdml.config import workspace
from gpdml.support.hashing import compute_hash
from gpdml.support.randomness import seed_global_generators

PACKAGE_PREFIX = "_gpdml_user_"
type FileReader = Callable[[Path], bytes]


@dataclass(frozen=True)
class SourceFile:
    """A module's source file.

    Attributes:
        path: The absolute path of the file, or of the directory of a namespace package.
        content: The file's bytes, or None for a namespace package.
    """

    path: Path
    content: bytes | None

    @property
    def package_directory(self) -> Path | None:
        """The directory of the module's submodules, or None if it is not a package."""
        if self.content is None:
            return self.path
        return self.path.parent if self.path.name == "__init__.py" else None

    @property
    def has_statements(self) -> bool:
        """Whether it holds more than comments and a docstring, unlike a typical `__init__.py`."""
        try:
            tree = ast.parse(self.content or b"", self.path)
        except SyntaxError:
            return True
        return len(tree.body) > (ast.get_docstring(tree) is not None)


@dataclass(frozen=True)
class Snapshot:
    """A module and the local modules that it imports.

    Attributes:
        entry_name: The dotted name of the importing module.
        files: The source of each module, including the entry, by its dotted name.
    """

    entry_name: str
    files: Mapping[str, SourceFile]

    @cached_property
    def package_name(self) -> str:
        """The name of the private package, which includes a hash of each module's name, path and content."""
        parts: list[object] = []
        for name, file in self.files.items():
            parts += [name, str(file.path), file.content]
        return PACKAGE_PREFIX + compute_hash(*parts)

    def import_entry(self) -> ModuleType:
        """Return the entry module. It is executed once per process, with seeded global generators."""
        if self.package_name not in sys.modules:
            sys.meta_path.insert(0, _SnapshotImporter(self))
            package_spec = ModuleSpec(self.package_name, None, is_package=True)
            sys.modules[self.package_name] = importlib.util.module_from_spec(package_spec)
        return importlib.import_module(f"{self.package_name}.{self.entry_name}")  # noqa: TID251


def read_snapshot(path: Path, module_name: str | None = None, read_file: FileReader = Path.read_bytes) -> Snapshot:
    """Read a file and, transitively, the local files that its import statements name. No code is executed.

    An import is local if it is found beside the file (for a module, beside its top-level package), in the workspace's
    root, or in an entry of `sys.path` inside the workspace.

    Args:
        path: The file to read.
        module_name: Its dotted name, if it is named as a module and not by its path.
        read_file: The function that returns a file's bytes.
    """
    path = path.absolute()
    directory = path.resolve().parent
    if module_name:
        directory = path.parents[module_name.count(".") + (path.name == "__init__.py")]
    search_path = [directory, workspace.find_root().resolve(), *filter(_is_local, map(Path, sys.path))]
    entry_name = module_name or path.stem.replace(".", "_")
    files: dict[str, SourceFile] = {}

    def add_module(name: str) -> None:
        parent_name, _, last_name = name.rpartition(".")
        if parent_name:
            add_module(parent_name)
        if name in files:
            return
        if name == entry_name:
            location: Path | None = path
        elif not parent_name:
            location = _find_top_level_module(name, search_path)
        else:
            package_directory = files[parent_name].package_directory if parent_name in files else None
            location = _find_module(last_name, [package_directory]) if package_directory else None
        if location is None:
            return
        files[name] = SourceFile(location, None if location.is_dir() else read_file(location))
        for imported_name in _list_imports(name, files[name]):
            add_module(imported_name)

    add_module(entry_name)
    return Snapshot(entry_name, files)


@cache
def is_library(path: Path) -> bool:
    """Return whether the absolute `path` belongs to the standard library, to an installed package or to gpdml."""
    installation_paths = [sysconfig.get_path("stdlib"), *site.getsitepackages(), site.getusersitepackages()]
    directories = [*map(Path, installation_paths), workspace.PACKAGE_DIRECTORY]
    return any(path.resolve().is_relative_to(directory.resolve()) for directory in directories)


def _is_local(path: Path) -> bool:
    return not is_library(path.absolute()) and path.resolve().is_relative_to(workspace.find_root().resolve())


def _find_module(name: str, directories: Sequence[Path]) -> Path | None:
    """Return the file of the module `name`, or else the directory of a namespace package, in Python's order."""
    bases = [directory.absolute() / name for directory in directories]
    for base in bases:
        for file in (base / "__init__.py", base.with_suffix(".py")):
            if file.is_file():
                return file
    return next(filter(Path.is_dir, bases), None)


def _find_top_level_module(name: str, search_path: Sequence[Path]) -> Path | None:
    if name in ("gpdml", "__main__", *sys.builtin_module_names):  # A clone of gpdml is itself a workspace.
        return None
    location = _find_module(name, search_path)
    if location and location.is_file():
        return location
    spec = importlib.util.find_spec(name)
    if not (spec and spec.origin):  # Any regular package takes precedence over a namespace package.
        return location
    origin = Path(spec.origin)
    return origin if origin.suffix == ".py" and _is_local(origin) else None  # such as an editable installation


def _list_imports(name: str, file: SourceFile) -> Iterator[str]:
    """Yield the absolute name of each module that an import statement in `file` may load."""
    try:
        tree = ast.parse(file.content or b"", file.path)
    except SyntaxError:  # Executing the module reports it.
        return
    package_parts = name.split(".") if file.package_directory else name.split(".")[:-1]
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            base_parts = package_parts[: len(package_parts) + 1 - node.level] if node.level else []
            yield from (".".join(filter(None, [*base_parts, node.module, alias.name])) for alias in node.names)


class _SnapshotImporter(MetaPathFinder, Loader):
    """Imports the modules of a snapshot's private package from the snapshot's bytes."""

    def __init__(self, snapshot: Snapshot) -> None:
        self._files = snapshot.files
        self._prefix = f"{snapshot.package_name}."

    def find_spec(self, fullname: str, path: Sequence[str] | None, target: object = None) -> ModuleSpec | None:
        if not fullname.startswith(self._prefix):
            return None
        file = self._files.get(fullname.removeprefix(self._prefix))
        if file is None:
            location = _find_module(fullname.rpartition(".")[2], list(map(Path, path or ())))
            if location:
                raise _create_unhashed_error(location)
            return None
        spec = ModuleSpec(fullname, self, origin=str(file.path))
        spec.has_location = file.content is not None
        spec.submodule_search_locations = [str(file.package_directory)] if file.package_directory else None
        return spec

    def exec_module(self, module: ModuleType) -> None:
        name = module.__name__.removeprefix(self._prefix)
        file = self._files[name]
        vars(module)["__builtins__"] = vars(builtins) | {"__import__": self._import_module}
        with seed_global_generators(int(compute_hash(name), 16)):  # Every worker must draw the same constants.
            exec(compile(file.content or b"", file.path, "exec", dont_inherit=True), vars(module))

    def _import_module(
        self, name: str, globals: Any = None, locals: Any = None, fromlist: Sequence[str] = (), level: int = 0
    ) -> ModuleType:
        """Replace `__import__` for the snapshot's modules, and resolve local names in the private package."""
        top_name = name.partition(".")[0]
        if level:
            return builtins.__import__(name, globals, locals, fromlist, level)
        if top_name in self._files:
            module = builtins.__import__(self._prefix + name, globals, locals, fromlist)
            return module if fromlist else sys.modules[self._prefix + top_name]
        module = builtins.__import__(name, globals, locals, fromlist)
        filename = vars(module).get("__file__") or ""
        if filename.endswith(".py") and _is_local(Path(filename)):
            raise _create_unhashed_error(Path(filename))
        return module


def _create_unhashed_error(path: Path) -> RuntimeError:
    return RuntimeError(
        f"{path} cannot be hashed with the code that imports it; name it in an import statement, "
        "by its path from the workspace's root (as in 'import lib.layers'), without changing sys.path"
    )
