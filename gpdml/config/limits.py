"""The ranges of the integer options, which the commands and the Python functions share."""

from numbers import Integral

from gpdml.support.errors import UsageError

LIMITS = {"trials": (1, 100_000), "members": (2, 20_000), "seed": (0, 2**62), "jobs": (1, 1024)}
DEVICES = ("cpu", "cuda")
DEFAULT_TRIALS = 200
DEFAULT_MEMBERS = 200


def validate_integer(name: str, value: object) -> int:
    """Return the option `name` as an int, if `value` is an integer within its `LIMITS`."""
    low, high = LIMITS[name]
    if isinstance(value, bool) or not isinstance(value, Integral) or not low <= int(value) <= high:
        raise UsageError(f"{name} must be an integer from {low:,} to {high:,}, not {value!r}")
    return int(value)
