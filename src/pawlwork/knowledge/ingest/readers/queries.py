"""Reads a file of queries, for `pawl kb search --queries` and for retrieval evals."""

import json
from pathlib import Path

from pawlwork.errors import PawlError
from pawlwork.knowledge.ingest.readers.content import UnreadableInput, decode_text
from pawlwork.knowledge.ingest.readers.inputs import load_file


def read_required_text(file: Path) -> str:
    """Read a file that the command cannot do without. Any problem with it ends the command."""
    try:
        return decode_text(load_file(file).data)
    except UnreadableInput as error:
        raise PawlError(f"{file} {error}.") from None


def read_queries(file: Path) -> dict[str, str]:
    """Return the text of each query by its id."""
    queries = {}
    for number, line in enumerate(read_required_text(file).split("\n"), 1):
        if not line.strip():
            continue
        try:
            values = json.loads(line, strict=False)
            query_id = values["_id"] if "_id" in values else values["id"]
            queries[str(query_id)] = values["text"].strip()
        except (ValueError, KeyError, TypeError, AttributeError, RecursionError):
            raise PawlError(f"{file}:{number} needs a JSON object with `_id` and `text`. Correct that line.") from None
    return queries
