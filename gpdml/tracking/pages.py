"""The URLs of pages in the MLflow UI, relative to the server, and the Markdown of the descriptions that it shows."""

import json
import re
from collections.abc import Iterable, Sequence
from urllib.parse import quote

from gpdml.support.hashing import compute_hash

DESCRIPTION_TAG = "mlflow.note.content"
RUN_KIND_LABELS = {"study": "studies", "fit": "fits", "closure": "closure tests"}
CELL_PADDING = "\N{NO-BREAK SPACE}" * 2 + "\N{WORD JOINER}"  # Markdown would strip the spaces without the joiner.
PARAGRAPH_HASH_LENGTH = 8
_HASHES_COMMENT = re.compile(r"<!-- gpdml wrote:([ 0-9a-f]*) -->")


def get_run_url(experiment_id: str, run_id: str) -> str:
    """Return the URL of a run's page."""
    return f"#/experiments/{experiment_id}/runs/{run_id}"


def get_filter_url(experiment_id: str, run_kind: str) -> str:
    """Return the URL of the list of an experiment's runs whose `kind` tag is `run_kind`."""
    filter_string = f"tags.kind = '{run_kind}'"
    return f"#/experiments/{experiment_id}/runs?searchFilter={quote(filter_string)}"


def get_comparison_url(experiment_id: str, run_ids: Sequence[str]) -> str:
    """Return the URL of the page that compares the runs `run_ids`."""
    return f"#/compare-runs?runs={_encode_ids(run_ids)}&experiments={_encode_ids([experiment_id])}"


def format_experiment_description(experiment_id: str) -> str:
    """Return an experiment's description, whose links filter out its many trial runs."""
    links = [f"[{label}]({get_filter_url(experiment_id, run_kind)})" for run_kind, label in RUN_KIND_LABELS.items()]
    return f"Show only the {', '.join(links)}."


def escape_markdown(text: str) -> str:
    """Return Markdown that renders `text` literally, on one line."""
    single_line = " ".join(text.split())
    return re.sub(r"[\\`*_\[\]<>|~&#]", lambda match: f"&#{ord(match[0])};", single_line)


def format_markdown_table(rows: Sequence[dict[str, str]]) -> str:
    """Return `rows` as a Markdown table, with the keys of the first row as its header."""
    column_titles = [name.replace("_", " ") for name in rows[0]]
    separator = "|" + "---|" * len(column_titles)
    body_lines = [_format_table_row(row.values()) for row in rows]
    return "\n".join([_format_table_row(column_titles), separator, *body_lines])


def merge_description(generated_paragraphs: Sequence[str], previous_description: str, max_length: int) -> str:
    """Return a description with new generated paragraphs, followed by those that the user has written or edited.

    A final HTML comment holds the hashes of the generated paragraphs, so that the next merge can identify them.

    Args:
        generated_paragraphs: The Markdown paragraphs that replace the previously generated ones.
        previous_description: The run's current description.
        max_length: The maximum number of characters. Generated paragraphs are dropped from the end until the result
            fits, two at a time so that no caption remains without its table.

    Returns:
        The merged description, or `previous_description` if the user's paragraphs alone are too long.
    """
    previous_hashes = " ".join(_HASHES_COMMENT.findall(previous_description)).split()
    user_paragraphs = [
        paragraph
        for paragraph in _HASHES_COMMENT.sub("", previous_description).split("\n\n")
        if paragraph.strip() and _hash_paragraph(paragraph) not in previous_hashes
    ]
    hashes_comment = f"<!-- gpdml wrote: {' '.join(map(_hash_paragraph, generated_paragraphs))} -->"
    description = "\n\n".join([*generated_paragraphs, *user_paragraphs, hashes_comment])
    if len(description) <= max_length:
        return description
    if not generated_paragraphs:
        return previous_description
    return merge_description(generated_paragraphs[:-2], previous_description, max_length)


def _encode_ids(ids: Sequence[str]) -> str:
    return quote(json.dumps(ids, separators=(",", ":")))


def _format_table_row(cells: Iterable[str]) -> str:
    """Return one line of a table. Each cell is padded, because the UI has no space between cells."""
    return "|" + "".join(f"{escape_markdown(cell)}{CELL_PADDING}|" for cell in cells)


def _hash_paragraph(paragraph: str) -> str:
    return compute_hash(paragraph.split())[:PARAGRAPH_HASH_LENGTH]
