"""Reading and writing of YAML. A scalar is read as text with its line number, and the caller parses its type."""

from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

import yaml

from gpdml.support.errors import GpdmlError
from gpdml.support.files import read_text

MAX_YAML_DEPTH = 20
MAX_YAML_NODES = 3_000_000
# Unquoted scalars that are not strings, in lower case. The booleans are those of YAML 1.1.
BOOLEANS = {"true": True, "yes": True, "on": True, "false": False, "no": False, "off": False}
NULLS = ("", "~", "null", "Null", "NULL", "None")
STRING_TAG = "tag:yaml.org,2002:str"


class Scalar(str):
    """The unparsed text of a YAML scalar.

    Attributes:
        line: Its line number, starting at 1.
        is_quoted: Whether it is quoted, or is a block scalar.
        has_string_tag: Whether it has the tag `!!str`.
    """

    line: int
    is_quoted: bool
    has_string_tag: bool


def parse_number(text: str) -> int | float | str:
    """Return `text` as an int or a float, or as a plain string if it is neither."""
    for parse in (int, float):
        with suppress(ValueError):
            return parse(text)
    return str(text)


def parse_unquoted(text: str) -> bool | int | float | str | None:
    """Return the value of an unquoted scalar: None, a boolean, a number, or else a string."""
    if text in NULLS:
        return None
    return BOOLEANS.get(text.lower(), parse_number(text))


class _OpenCollection(NamedTuple):
    """A sequence or a mapping that is being parsed. The `items` of a mapping alternate between keys and values."""

    items: list[Any]
    anchor: str | None
    initial_node_count: int


class _Dumper(yaml.SafeDumper):
    """A dumper that also quotes the strings which only `parse_unquoted` would convert, such as `None` and `1e3`."""


def _represent_string(dumper: _Dumper, text: str) -> yaml.ScalarNode:
    style = None if isinstance(parse_unquoted(text), str) else "'"
    return dumper.represent_scalar(STRING_TAG, text, style)


_Dumper.add_representer(str, _represent_string)


def format_yaml(document: Any) -> str:
    """Return `document` as YAML, with its keys in their order, such that every value is read back with its type."""
    return yaml.dump(document, Dumper=_Dumper, sort_keys=False, allow_unicode=True)


def read_yaml(path: Path) -> Any:
    """Return the document in the file `path`, as `parse_yaml` does."""
    return parse_yaml(read_text(path), str(path))


def parse_yaml(text: str, source: str) -> Any:
    """Return one YAML or JSON document as dicts, lists and `Scalar`s. Error messages name `source`.

    PyYAML's loaders ignore a duplicate key, and crash on deep nesting. So the document is built from the parser's
    events, which also rejects an alias bomb before it is expanded.

    Raises:
        GpdmlError: If `text` is not one valid document, has a duplicate key, or exceeds
            `MAX_YAML_DEPTH` or `MAX_YAML_NODES`.
    """
    documents: list[Any] = []
    stack = [_OpenCollection(documents, None, 0)]
    anchors: dict[str | None, tuple[Any, int]] = {}  # each anchor's node, and its size with aliases expanded
    node_count = 0
    try:
        for event in yaml.parse(text, yaml.CBaseLoader):
            line = event.start_mark.line + 1 if event.start_mark else 0
            if isinstance(event, yaml.CollectionStartEvent):
                stack.append(_OpenCollection([], event.anchor, node_count))
                node_count += 1
            elif isinstance(event, yaml.CollectionEndEvent):
                items, anchor, initial_node_count = stack.pop()
                node = _build_mapping(items, source) if isinstance(event, yaml.MappingEndEvent) else items
                anchors[anchor] = node, node_count - initial_node_count
                stack[-1].items.append(node)
            elif isinstance(event, yaml.ScalarEvent):
                scalar = Scalar(event.value)
                scalar.line = line
                scalar.is_quoted = bool(event.style)
                scalar.has_string_tag = event.tag == STRING_TAG
                anchors[event.anchor] = scalar, 1
                stack[-1].items.append(scalar)
                node_count += 1
            elif isinstance(event, yaml.AliasEvent):
                if event.anchor not in anchors:
                    raise GpdmlError(f"{source}, line {line}: unknown alias *{event.anchor}")
                node, expanded_size = anchors[event.anchor]
                stack[-1].items.append(node)
                node_count += expanded_size
            if len(stack) > MAX_YAML_DEPTH or node_count > MAX_YAML_NODES:
                raise GpdmlError(
                    f"{source}, line {line}: past the limits of {MAX_YAML_DEPTH} levels of nesting "
                    f"and {MAX_YAML_NODES:,} values with aliases expanded"
                )
    except yaml.YAMLError as error:
        message = " ".join(str(error).split()).replace(' in "<unicode string>"', "")
        raise GpdmlError(f"{source}: not valid YAML, which is indented with plain spaces: {message}") from None
    documents = [document for document in documents if document != ""]
    if len(documents) > 1:
        raise GpdmlError(f"{source}: has {len(documents)} YAML documents; give a file with one")
    return documents[0] if documents else {}


def _build_mapping(items: list[Any], source: str) -> dict[str, Any]:
    mapping: dict[str, Any] = {}
    for key, value in zip(items[::2], items[1::2], strict=True):
        if not isinstance(key, Scalar):
            raise GpdmlError(f"{source}: a key must be a scalar, not a list or a mapping")
        if key in mapping:
            raise GpdmlError(f"{source}, line {key.line}: the key '{key}' is given twice")
        mapping[str(key)] = value
    return mapping
