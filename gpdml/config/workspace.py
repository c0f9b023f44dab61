"""The paths of the workspace. A file that the workspace lacks is taken from the installed package."""

import os
import shutil
from functools import cache
from pathlib import Path

from gpdml import __version__

PACKAGE_DIRECTORY = Path(__file__).parent.parent
BUNDLED_DIRECTORY = (
    PACKAGE_DIRECTORY / "bundled" if (PACKAGE_DIRECTORY / "bundled").is_dir() else PACKAGE_DIRECTORY.parent
)
MANIFEST_NAME = "fit.json"  # marks a directory as a saved fit
# Paths that identify a workspace. `mlruns` or `data` alone could belong to another program.
MARKER_PATTERNS = ("studies/paper.yaml", "studies/best", "mlruns/locks", "data/quark", "data/gluon", "data/pdfs/*.csv")


def find_root() -> Path:
    """Return the nearest workspace at or above the working directory, or else the working directory.

    The search stops at the root of a git repository. The path is relative to the working directory.
    """
    for directory in (Path.cwd(), *Path.cwd().parents):
        if any(any(directory.glob(pattern)) for pattern in MARKER_PATTERNS):
            return Path(os.path.relpath(directory))
        if (directory / ".git").exists():
            break
    return Path()


def get_store_directory() -> Path:
    """Return the directory of the MLflow and Optuna databases."""
    return find_root() / "mlruns"


def get_results_directory() -> Path:
    """Return the default directory of fits, study summaries and reports."""
    return find_root() / "results"


def find_path(relative_path: str | Path) -> Path:
    """Return `relative_path` in the workspace if it exists there, or else in the bundled directory."""
    path = find_root() / relative_path
    return path if path.exists() else BUNDLED_DIRECTORY / relative_path


def find_files(directory: str, pattern: str) -> dict[str, Path]:
    """Return the files in `directory` that match `pattern`, by stem. The workspace's override the bundled."""
    bundled_paths = sorted((BUNDLED_DIRECTORY / directory).glob(pattern))
    local_paths = sorted((find_root() / directory).glob(pattern))
    return {path.stem: path for path in bundled_paths + local_paths}


def ensure_local_directory(relative_path: str | Path) -> Path:
    """Return the workspace's directory `relative_path`. If it is missing, copy the bundled one first."""
    directory = find_root() / relative_path
    if not directory.exists() and (BUNDLED_DIRECTORY / relative_path).exists():
        shutil.copytree(BUNDLED_DIRECTORY / relative_path, directory, copy_function=shutil.copyfile)
    return directory


def list_saved_fits() -> list[Path]:
    """Return the directories of the saved fits in results/, sorted by name."""
    return sorted(path.parent for path in get_results_directory().glob(f"[!.]*/{MANIFEST_NAME}"))


@cache
def get_code_version() -> str:
    """Return the release and a hash of the source, which distinguishes edited copies."""
    from gpdml.support.hashing import compute_hash  # It imports NumPy, which shell completion must not wait for.

    sources = [path.read_bytes() for path in sorted(PACKAGE_DIRECTORY.rglob("*.py"))]
    return f"{__version__}+{compute_hash(*sources)[:8]}"
