"""Generalized parton distributions of the pion and other hadrons, from neural networks."""

from importlib import import_module
from os import PathLike
from typing import TYPE_CHECKING, Any

from gpdml.support.errors import ArgumentError, CardError, DataError, FitError, GpdmlError, StorageError, UserCodeError

if TYPE_CHECKING:
    from gpdml.api.comparison import compare_fits
    from gpdml.api.fits import run_fit
    from gpdml.api.studies import promote_trials, run_study
    from gpdml.results.fit import Fit

__version__ = "0.4.0"
__all__ = [
    "ArgumentError",
    "CardError",
    "DataError",
    "FitError",
    "GpdmlError",
    "StorageError",
    "UserCodeError",
    "compare_fits",
    "load",
    "promote_trials",
    "run_fit",
    "run_study",
]

# These are imported on first use, so that `gpdml --help` starts at once.
_LAZY_MODULES = ("losses", "models", "report")
_LAZY_FUNCTIONS = {"run_study": "studies", "promote_trials": "studies", "run_fit": "fits", "compare_fits": "comparison"}


def load(directory: str | PathLike[str]) -> Fit:
    """Open a saved fit. This needs no PyTorch, and runs no code of the user's.

    Args:
        directory: The fit's directory, such as `results/quark-jam21`.

    Raises:
        StorageError: If `directory` holds no fit, or a damaged one.
    """
    from gpdml.results.saved import load_fit

    return load_fit(directory)


def __getattr__(name: str) -> Any:
    if name in _LAZY_MODULES:
        return import_module(f"gpdml.{name}")
    if name in _LAZY_FUNCTIONS:
        return getattr(import_module(f"gpdml.api.{_LAZY_FUNCTIONS[name]}"), name)
    raise AttributeError(f"module 'gpdml' has no attribute {name!r}")


def __dir__() -> list[str]:
    return [*__all__, *_LAZY_MODULES, "__version__"]
