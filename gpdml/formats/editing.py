"""Round-trip editing of a user's YAML file, which preserves its comments and layout."""

import io
import re
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML, YAMLError

from gpdml.support.errors import CardError, summarise_error
from gpdml.support.files import read_text

COMMENTED_LINE_PATTERN = re.compile(r"(?m)^ *((?:.* )?(#.*?)) *$")  # Its groups are the line and its comment.

_yaml = YAML()
_yaml.width = 200
_yaml.preserve_quotes = True
_yaml.indent(mapping=2, sequence=4, offset=2)
parse_editable_yaml = _yaml.load


def load_editable_yaml(path: Path) -> Any:
    """Return the document in `path` with its comments, or raise a `CardError` if it is not valid YAML."""
    try:
        return parse_editable_yaml(read_text(path))
    except YAMLError as error:
        raise CardError(f"{path}: not valid YAML ({summarise_error(error)}); nothing was changed") from None


def dump_edited_yaml(path: Path, document: Any) -> str:
    """Return `document` as the new text of `path`. A removed line that had a comment is appended as a comment."""
    buffer = io.StringIO()
    _yaml.dump(document, buffer)
    text = buffer.getvalue()
    commented_lines = COMMENTED_LINE_PATTERN.findall(read_text(path))
    removed_lines = [f"# {line}\n" for line, comment in commented_lines if comment not in text]
    if not removed_lines:
        return text
    return "".join([text, "\n# Before `gpdml upgrade`, this file also contained:\n", *removed_lines])
