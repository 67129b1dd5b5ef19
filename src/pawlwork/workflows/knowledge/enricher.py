"""Has a model clean a document, summarize it and give it metadata.

The model cleans by naming the lines to drop, so it cannot put words of its own into the document's text.
"""

import asyncio
from collections.abc import Container
from dataclasses import replace
from typing import Any

from pydantic import BaseModel, Field, JsonValue, ValidationError

from pawlwork.config.settings import Settings
from pawlwork.errors import PawlError
from pawlwork.knowledge.documents import Document, digest_of
from pawlwork.knowledge.ingest.readers.content import UnreadableInput
from pawlwork.models.factory import require_prices
from pawlwork.models.messages import ModelReply, ModelRequest, TokenUsage
from pawlwork.models.model import Model
from pawlwork.models.single_call import ask_model
from pawlwork.quantities import count_of, format_cost
from pawlwork.templates import render
from pawlwork.text import clip, one_line

_MAX_SHOWN_CHARACTERS = 30_000
_MAX_DROPPED_SHARE = 0.7
_MAX_VALUES_PER_KEY = 20


class _Enrichment(BaseModel):
    drop: list[tuple[int, int]] = []  # Ranges of line numbers, with both ends included.
    summary: str = Field(min_length=1)
    metadata: dict[str, JsonValue] = {}


class ModelEnricher:
    def __init__(self, model: Model, settings: Settings) -> None:
        require_prices([model], settings, "max_cost", "set max_tokens")
        self.key = digest_of("enriched/1", settings.kb_schema)
        self._model = model
        self._settings = settings
        self._runner = asyncio.Runner()  # A model's client is bound to the event loop that first used it.
        self._tokens_used = 0
        self._cost = 0.0

    def close(self) -> None:
        self._runner.close()

    def __call__(self, document: Document) -> Document:
        lines = document.text.split("\n")
        numbered = "\n".join(f"{number}: {line}" for number, line in enumerate(lines, 1) if line.strip())
        shown = clip(numbered, min(_MAX_SHOWN_CHARACTERS, self._model.context_window // 2))
        enrichment = self._request_enrichment(document.title, shown)

        # The document's own metadata wins over the model's guess.
        metadata = {
            "summary": one_line(enrichment.summary, 500),
            **self._allowed_by_schema(enrichment.metadata),
            **document.metadata,
        }
        dropped = _lines_to_drop(shown, enrichment)
        cleaned = "\n".join(line for number, line in enumerate(lines, 1) if number not in dropped)
        drops_too_much = len(cleaned) < len(document.text) * (1 - _MAX_DROPPED_SHARE)
        if document.format == "code" or drops_too_much or cleaned == document.text:
            return replace(document, metadata=metadata, original=None)
        return replace(document, text=cleaned, metadata=metadata, original=document.text)

    def _request_enrichment(self, title: str, numbered_lines: str) -> _Enrichment:
        values = {"title": title, "lines": numbered_lines, "schema": self._settings.kb_schema}
        request = ModelRequest(
            render(__package__, "enrich", part="system", **values),
            render(__package__, "enrich", part="prompt", **values),
            max_tokens=min(4096, self._model.context_window // 4),
            enough_tokens=300,
        )
        text = self._ask_within_limits(request).text
        json_object = text[text.find("{") : text.rfind("}") + 1]  # Models wrap it in a code block, or in prose.
        try:
            return _Enrichment.model_validate_json(json_object)
        except ValidationError:
            raise UnreadableInput("is indexed as it is, since the model's reply was not the JSON asked for") from None

    def _ask_within_limits(self, request: ModelRequest) -> ModelReply:
        token_limit = self._settings.max_tokens
        cost_limit = self._settings.cost_limit
        if (token_limit and self._tokens_used >= token_limit) or (cost_limit and self._cost >= cost_limit):
            spent = f"{count_of(self._tokens_used, 'token')} and {format_cost(self._cost)}"
            raise PawlError(f"Enriching has used {spent}, which is the limit of one pass. Run it again to continue.")
        reply = self._runner.run(ask_model(self._model, request))
        usage = reply.usage or TokenUsage(input_tokens=request.tokens, output_tokens=reply.tokens)
        self._tokens_used += usage.input_tokens + usage.output_tokens
        if self._model.pricing:
            self._cost += self._model.pricing(usage)
        return reply

    def _allowed_by_schema(self, metadata: dict[str, JsonValue]) -> dict[str, Any]:
        allowed: dict[str, Any] = {}
        for key, rule in self._settings.kb_schema.items():
            given = metadata.get(key)
            if isinstance(given, list):
                values = [value for value in given if _is_allowed(value, rule)]
                if values:
                    allowed[key] = values[:_MAX_VALUES_PER_KEY]
            elif _is_allowed(given, rule):
                allowed[key] = given
        return allowed


def _is_allowed(value: JsonValue, rule: str | Container[object]) -> bool:
    """A rule is either a description, which allows any scalar, or a list of choices."""
    if not isinstance(value, str | int | float):
        return False
    return isinstance(rule, str) or value in rule


def _lines_to_drop(shown: str, enrichment: _Enrichment) -> set[int]:
    """A long document is clipped, and the model may only drop lines that it was shown."""
    dropped = set()
    for line in shown.split("\n"):
        number, _, _ = line.partition(": ")
        if number.isdecimal() and any(first <= int(number) <= last for first, last in enrichment.drop):
            dropped.add(int(number))
    return dropped
