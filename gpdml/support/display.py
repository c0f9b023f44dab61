"""HTML with which results show themselves in a notebook. All text is escaped."""

from collections.abc import Iterable
from html import escape
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from pandas import DataFrame

MAX_ROWS = 30


class DisplayList[T](list[T]):
    """A list that a notebook shows item by item."""

    def _repr_html_(self) -> str:
        return "".join(getattr(item, "_repr_html_", lambda: "")() for item in self)


def format_html(
    title: str,
    paragraphs: Iterable[str],
    tables: Iterable[DataFrame],
    caveats: Iterable[str],
    max_rows: int | None = MAX_ROWS,
) -> str:
    """Return HTML with a `title`, `paragraphs` of text, `tables` of up to `max_rows` rows, and `caveats`."""
    parts = [f"<p><strong>{escape(title)}</strong></p>", *(f"<p>{escape(text)}</p>" for text in paragraphs)]
    parts += [
        table.to_html(index=False, max_rows=max_rows, na_rep="", float_format="{:.4g}".format) for table in tables
    ]
    items = "".join(f"<li>{escape(caveat)}</li>" for caveat in caveats)
    if items:
        parts.append(f"<p>Caveats:</p><ul>{items}</ul>")
    # These classes stop MathJax from reading a name with dollar signs as a formula.
    return f'<div class="tex2jax_ignore mathjax_ignore">{"".join(parts)}</div>'
