"""Reads a file of queries."""

import json
from pathlib import Path

from pawlwork.errors import PawlError
from pawlwork.knowledge.ingest.readers.formats import UnreadableInput, text_in
from pawlwork.knowledge.ingest.readers.inputs import load_file


def read_required_text(file: Path) -> str:
    """For a file that a command cannot do without."""
    try:
        return text_in(load_file(file).data)
    except UnreadableInput as error:
        raise PawlError(f"{file} {error}.") from None


def read_queries(file: Path) -> dict[str, str]:
    lines = enumerate(read_required_text(file).split("\n"), 1)
    queries = {}
    for number, line in (each for each in lines if each[1].strip()):
        try:
            values = json.loads(line, strict=False)
            queries[str(values["_id"] if "_id" in values else values["id"])] = values["text"].strip()
        except (ValueError, KeyError, TypeError, AttributeError, RecursionError):
            raise PawlError(f"{file}:{number} needs a JSON object with `_id` and `text`. Correct that line.") from None
    return queries
