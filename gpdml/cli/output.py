"""What commands print."""

import json
import logging
from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any

import click

if TYPE_CHECKING:
    from gpdml.results.fit import Fit

logger = logging.getLogger(__name__)


def print_table(
    rows: Iterable[Mapping[str, Any]] | Mapping[str, Iterable], digits: int = 4, *, parse_numbers: bool = True
) -> None:
    """Print `rows`, or a mapping of columns, with `digits` significant digits.

    Without `parse_numbers`, text that looks like a number is printed unchanged.
    """
    from tabulate import tabulate

    click.echo(tabulate(rows, headers="keys", floatfmt=f".{digits}g", disable_numparse=not parse_numbers))


def print_json(value: object) -> None:
    """Print `value` as one JSON document."""
    click.echo(json.dumps(value, indent=2))


def print_caveats(fit: Fit) -> None:
    """Print the caveats of `fit` to stderr."""
    for caveat in fit.labelled_caveats:
        logger.warning(caveat)
