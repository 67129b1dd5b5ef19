"""Reads Markdown, with its front matter."""

import json
import re
import tomllib
from contextlib import suppress
from typing import Any

from pawlwork.knowledge.ingest.readers.content import ParsedContent, decode_text
from pawlwork.knowledge.ingest.readers.hidden_text import without_hidden_parts

_FRONT_MATTER = re.compile(r"\s*(---|\+\+\+)[ \t]*\n(.{0,50000}?\n)??(?:\1|\.\.\.)[ \t]*(?:\n|\Z)", re.S)
_LEADING_HEADING = re.compile(r"\s*(?:# +([^\n]+)|([^\n]+)\n={3,}\s)", re.S)


def read_markdown(data: bytes, url: str = "", is_mdx: bool = False) -> ParsedContent:
    front_matter, body = split_front_matter(decode_text(data))
    metadata = front_matter or {}
    body = without_hidden_parts(body, is_mdx)
    title = metadata.pop("title", "") or leading_heading(body)
    return ParsedContent(str(title), body, metadata)


def split_front_matter(text: str) -> tuple[dict[str, Any] | None, str]:
    """Return the front matter and the rest of the text. Front matter that is not valid stays part of the text."""
    match = _FRONT_MATTER.match(text)
    if match:
        metadata = _parse_front_matter(delimiter=match[1], text=match[2] or "")
        if metadata is None:
            return None, text
        return metadata, text[match.end() :]
    if re.match(r'\{\s*"', text):  # Hugo also accepts JSON.
        with suppress(ValueError, RecursionError):
            metadata, end = json.JSONDecoder().raw_decode(text)
            if text[end:].strip():
                return metadata, text[end:]
    return None, text


def _parse_front_matter(delimiter: str, text: str) -> dict[str, Any] | None:
    import yaml

    with suppress(yaml.YAMLError, ValueError, TypeError, RecursionError):
        values = tomllib.loads(text) if delimiter == "+++" else _parse_yaml(text)
        if isinstance(values, dict):
            return dict(json.loads(json.dumps(values, default=str)))  # Dates and the like become strings.
    return None


def _parse_yaml(text: str) -> object:
    import yaml

    if any(isinstance(event, yaml.AliasEvent) for event in yaml.parse(text)):
        return None  # Aliases can make a few lines expand to gigabytes.
    if not text.strip():
        return {}

    class Loader(yaml.SafeLoader):
        pass

    for kind in ("bool", "int", "float", "timestamp"):
        Loader.add_constructor(f"tag:yaml.org,2002:{kind}", lambda _, node: _scalar_as_written(node.value))
    return yaml.load(text, Loader)


def _scalar_as_written(scalar: str) -> object:
    """Convert a scalar only if that loses nothing, since a filter names a value as the file writes it.

    YAML would turn `2.10` into 2.1, `01234` into 668 and `no` into false.
    """
    with suppress(ValueError):
        value = json.loads(scalar.lower())
        if json.dumps(value) == scalar.lower():
            return value
    return scalar


def leading_heading(markdown: str) -> str:
    match = _LEADING_HEADING.match(markdown[:5000])
    if not match:
        return ""
    heading = (match[1] or match[2]).strip()
    return re.sub(r" (?:#+|\{ ?#[^{}]*\})$", "", heading).strip()
