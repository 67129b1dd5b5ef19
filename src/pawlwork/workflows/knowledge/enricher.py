"""Has a model clean a document, and draw a summary and metadata from it.

It cleans by naming lines to drop, so it cannot put words into the knowledge base's text.
"""

import asyncio
from dataclasses import replace
from typing import Any

from pydantic import BaseModel, Field, JsonValue, ValidationError

from pawlwork.config.settings import Settings
from pawlwork.errors import PawlError
from pawlwork.knowledge.documents import Document, digest_of
from pawlwork.knowledge.ingest.readers.formats import UnreadableInput
from pawlwork.models.factory import require_prices
from pawlwork.models.messages import ModelReply, ModelRequest, TokenUsage
from pawlwork.models.model import Model
from pawlwork.models.single_call import ask_model
from pawlwork.quantities import count_of, format_cost
from pawlwork.templates import render
from pawlwork.text import clip, one_line

_MOST_SHOWN = 30_000
_MOST_DROPPED = 0.7


class _Notes(BaseModel):
    drop: list[tuple[int, int]] = []
    summary: str = Field(min_length=1)
    metadata: dict[str, JsonValue] = {}


class ModelEnricher:
    def __init__(self, model: Model, settings: Settings) -> None:
        require_prices([model], settings, "max_cost", "set max_tokens")
        self._model, self._settings, self.key = model, settings, digest_of("enriched/1", settings.kb_schema)
        self._loop = asyncio.Runner()  # A model's client belongs to the loop that first used it.
        self._tokens, self._cost = 0, 0.0

    def close(self) -> None:
        self._loop.close()

    def __call__(self, document: Document) -> Document:
        lines = document.text.split("\n")
        numbered = "\n".join(f"{number}: {line}" for number, line in enumerate(lines, 1) if line.strip())
        shown = clip(numbered, min(_MOST_SHOWN, self._model.context_window // 2))
        notes = self._notes(document.title, shown)
        seen = {int(number) for line in shown.split("\n") if (number := line.partition(": ")[0]).isdecimal()}
        dropped = {number for number in seen if any(first <= number <= last for first, last in notes.drop)}
        text = "\n".join(line for number, line in enumerate(lines, 1) if number not in dropped)
        if document.format == "code" or len(text) < len(document.text) * (1 - _MOST_DROPPED):
            text = document.text
        # What the document says of itself outranks a model's guess.
        metadata = {"summary": one_line(notes.summary, 500), **self._within_schema(notes.metadata), **document.metadata}
        return replace(
            document, text=text, metadata=metadata, original=document.text if text != document.text else None
        )

    def _notes(self, title: str, lines: str) -> _Notes:
        values = {"title": title, "lines": lines, "schema": self._settings.kb_schema}
        system, prompt = (render(__package__, "enrich", part=part, **values) for part in ("system", "prompt"))
        text = self._ask(
            ModelRequest(system, prompt, max_tokens=min(4096, self._model.context_window // 4), enough_tokens=300)
        ).text
        try:
            return _Notes.model_validate_json(text[text.find("{") : text.rfind("}") + 1])
        except ValidationError:
            raise UnreadableInput(
                "is indexed as it is, since the model's notes on it were not the JSON asked for"
            ) from None

    def _ask(self, request: ModelRequest) -> ModelReply:
        most_tokens, most_cost = self._settings.max_tokens, self._settings.cost_limit
        if (most_tokens and self._tokens >= most_tokens) or (most_cost and self._cost >= most_cost):
            spent = f"{count_of(self._tokens, 'token')} and {format_cost(self._cost)}"
            raise PawlError(f"Enriching has used {spent}, which is the limit of one pass. Run it again to go on.")
        reply = self._loop.run(ask_model(self._model, request))
        usage = reply.usage or TokenUsage(input_tokens=request.tokens, output_tokens=reply.tokens)
        self._tokens += usage.input_tokens + usage.output_tokens
        self._cost += self._model.pricing(usage) if self._model.pricing else 0
        return reply

    def _within_schema(self, metadata: dict[str, JsonValue]) -> dict[str, Any]:
        kept = {}
        for key, rule in self._settings.kb_schema.items():
            values = given if isinstance(given := metadata.get(key), list) else [given]
            fitting = [
                each
                for each in values
                if isinstance(each, str | int | float) and (isinstance(rule, str) or each in rule)
            ]
            if fitting:
                kept[key] = fitting[:20] if isinstance(given, list) else fitting[0]
        return kept
