"""The errors that gpdml raises, and helpers that format their messages."""

import re
from collections.abc import Iterable
from difflib import get_close_matches


class GpdmlError(ValueError):
    """The base of all of gpdml's errors. The command line shows its message without a traceback."""


class ArgumentError(GpdmlError):
    """An argument of a function or a command is invalid, or asks for a result that the fit does not have."""


class UsageError(ArgumentError):
    """An option is out of range, or conflicts with another. The command line exits with 2."""


class CardError(GpdmlError):
    """A run card, a config or a file of promoted trials is invalid."""


class DataError(GpdmlError):
    """A data table or a PDF set cannot be read, or cannot be fitted with the card."""


class UserCodeError(GpdmlError):
    """A network, a penalty or a closure truth that the user wrote cannot be loaded or run."""


class FitError(GpdmlError):
    """Training gave no usable result."""


class StorageError(GpdmlError):
    """A saved fit, an output or a database cannot be read or written."""


def suggest_name(name: str, known_names: Iterable[str]) -> str:
    """Return a clause that offers the one of `known_names` that is closest to `name`, or else lists them all."""
    known_names = sorted(known_names)
    matches = get_close_matches(name, known_names, n=1)
    return f"did you mean '{matches[0]}'?" if matches else f"known: {', '.join(known_names) or 'none'}"


def mask_passwords(text: str) -> str:
    """Return `text` with the password or token of every URL in it masked."""
    text = re.sub(r"(://[^/:\s]*:)\S+@", r"\1***@", text)
    return re.sub(r"(?i)\b((?:password|token)=)[^&\s]+", r"\1***", text)


def summarise_error(error: BaseException) -> str:
    """Return the first line of another library's `error`, with passwords masked."""
    return mask_passwords((str(error).strip() or type(error).__name__).splitlines()[0])
