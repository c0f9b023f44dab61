"""Dispatch between NumPy and PyTorch, so that one formula serves both training and saved fits."""

import sys
from types import ModuleType
from typing import Any

import numpy as np

type Array = Any


def get_array_namespace(array: Array) -> ModuleType:
    """Return the module `numpy` or `torch` to which `array` belongs. PyTorch is never imported here."""
    return np if isinstance(array, np.ndarray | np.generic) else sys.modules["torch"]


def convert_like(values: Array, array: Array) -> Array:
    """Return `values` as a tensor on the device of `array` if that is a tensor, and otherwise unchanged."""
    namespace = get_array_namespace(array)
    return values if namespace is np else namespace.as_tensor(values, device=array.device)


def is_tensor(values: object) -> bool:
    """Return whether `values` is a PyTorch tensor, without importing PyTorch."""
    return "torch" in sys.modules and isinstance(values, sys.modules["torch"].Tensor)
