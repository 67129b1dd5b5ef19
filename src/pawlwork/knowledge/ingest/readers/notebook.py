"""Reads a Jupyter notebook: its text, its code, and what the code printed."""

import json
from typing import Any

from pawlwork.knowledge.ingest.readers.content import ParsedContent, UnreadableInput, decode_text
from pawlwork.knowledge.ingest.readers.hidden_text import without_hidden_parts
from pawlwork.knowledge.ingest.readers.markdown import leading_heading
from pawlwork.quantities import count_of
from pawlwork.templates import code_block
from pawlwork.text import printable


def read_notebook(data: bytes, url: str = "") -> ParsedContent:
    try:
        return _read_cells(json.loads(decode_text(data))["cells"])
    except (ValueError, LookupError, TypeError, AttributeError):
        raise UnreadableInput("is damaged, or no notebook of format 4. Open it in Jupyter, and save it") from None


def _read_cells(cells: list[Any]) -> ParsedContent:
    parts = []
    pictures = 0
    for cell in cells:
        source = "".join(cell["source"])
        parts.append(without_hidden_parts(source) if cell["cell_type"] == "markdown" else source and code_block(source))
        for output in cell.get("outputs", []):
            forms = output.get("data", {})
            if any(form.startswith("image/") for form in forms):
                pictures += 1
            elif printed := "".join(output.get("text") or forms.get("text/plain") or output.get("evalue", "")):
                parts.append(code_block(printable(printed).rstrip()))
    text = "\n\n".join(part for part in parts if part)
    return ParsedContent(
        leading_heading(text), text, {}, omissions=(count_of(pictures, "picture"),) if pictures else ()
    )
