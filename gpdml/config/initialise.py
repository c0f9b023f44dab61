"""Creation of a workspace, as a copy of the bundled data, cards and pipeline."""

import shutil
from collections.abc import Iterable
from pathlib import Path

from gpdml.config.workspace import BUNDLED_DIRECTORY
from gpdml.support.files import check_writable, read_text, replace_atomically, write_text

INPUT_DIRECTORIES = ("data", "studies")
SETTINGS_FILES = ("dvc.yaml", ".dvc/config", ".dvcignore", ".gitattributes", ".gitignore")
DVC_IGNORED_PATHS = ("/config.local", "/tmp", "/cache")


def initialise_workspace(directory: Path) -> list[Path]:
    """Copy the bundled files that are missing from `directory`, and return the paths of those that already existed."""
    check_writable(directory)
    existing_paths = []
    for relative_path in _list_bundled_files():
        source = BUNDLED_DIRECTORY / relative_path
        target = directory / relative_path
        if target.exists():
            existing_paths.append(target)
        elif source.is_file():
            with replace_atomically(target) as temporary_path:
                shutil.copyfile(source, temporary_path)
    _configure_dvc(directory)
    return existing_paths


def append_missing_lines(path: Path, required_lines: Iterable[str]) -> str:
    """Return the text of `path`, followed by the `required_lines` that it lacks. The file is not modified."""
    lines = read_text(path).splitlines() if path.exists() else []
    missing_lines = [line for line in required_lines if line not in lines]
    return "".join(f"{line}\n" for line in lines + missing_lines)


def _list_bundled_files() -> list[Path]:
    """Return the files of a new workspace, relative to its root."""
    relative_paths = []
    for name in INPUT_DIRECTORIES:
        paths = sorted((BUNDLED_DIRECTORY / name).rglob("*.*"))
        relative_paths += [path.relative_to(BUNDLED_DIRECTORY) for path in paths]
    return [*relative_paths, *map(Path, SETTINGS_FILES)]


def _configure_dvc(directory: Path) -> None:
    """Let DVC run outside a git repository, and make git ignore DVC's local files."""
    local_config_path = directory / ".dvc/config.local"
    is_in_git = any((path / ".git").exists() for path in (directory.resolve(), *directory.resolve().parents))
    if not local_config_path.exists() and not is_in_git:
        write_text(local_config_path, "[core]\n    no_scm = true\n")
    gitignore_path = directory / ".dvc/.gitignore"
    write_text(gitignore_path, append_missing_lines(gitignore_path, DVC_IGNORED_PATHS))
