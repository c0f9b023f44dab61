"""Hashes of inputs, and the random streams that are keyed by them. Stored files depend on both."""

import hashlib

import numpy as np

SCALAR_TYPES = (type(None), int, float, str, np.generic)


def compute_hash(*parts: object) -> str:
    """Return the first 16 hexadecimal digits of a SHA-256 of `parts`.

    Args:
        *parts: Arrays, bytes, or plain data: numbers, strings, None, and tuples, lists and dicts of those.

    Raises:
        TypeError: For any other object, because its text would change when its class is renamed.
    """
    hasher = hashlib.sha256()
    for part in parts:
        hasher.update(hashlib.sha256(_serialise(part)).digest())
    return hasher.hexdigest()[:16]


def create_rng(*key: object) -> np.random.Generator:
    """Return a random number generator that depends on `key` alone, and not on the order of other draws."""
    return np.random.default_rng(int(compute_hash(*key), 16))


def _serialise(part: object) -> bytes | memoryview:
    if isinstance(part, np.ndarray):
        return np.ascontiguousarray(part, "<f8").data
    if isinstance(part, bytes | memoryview):
        return part
    _check_plain_data(part)
    return repr(part).encode()


def _check_plain_data(value: object) -> None:
    if type(value) is dict:
        value = list(value.items())
    if type(value) is tuple or type(value) is list:
        for item in value:
            _check_plain_data(item)
    elif not isinstance(value, SCALAR_TYPES):
        raise TypeError(f"cannot hash an object of type {type(value).__name__}; serialise it explicitly")
