"""The versions of the software that computes a result."""

import platform
from importlib.metadata import distributions

from gpdml import __version__

NUMERICAL_LIBRARIES = ("torch", "numpy", "scipy", "scikit-learn", "optuna", "hoppet")


def get_versions() -> dict[str, str]:
    """Return the versions of gpdml, Python and each installed numerical library, without importing a library."""
    versions = {"gpdml": __version__, "python": platform.python_version()}
    for name in NUMERICAL_LIBRARIES:
        for distribution in distributions(name=name):
            versions.setdefault(name, distribution.version)
    return versions
