"""The slow imports, which the fork server does once for all commands of the tests."""

import pkgutil
from importlib import import_module

import gpdml.tracking.tracker  # It sets the environment variables that MLflow reads on import.
from gpdml.fitting.trainer import preload_optimiser
from gpdml.tracking.relocation import preload_store

preload_optimiser()
preload_store()
for module in pkgutil.walk_packages(gpdml.__path__, "gpdml."):
    if module.name not in ("gpdml.__main__", "gpdml.tracking.server"):
        import_module(module.name)
