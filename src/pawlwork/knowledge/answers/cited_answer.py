"""Asks a model to answer from the passages that a search found, and withholds an answer that they do not support."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from pawlwork.knowledge.answers.links import page_urls
from pawlwork.knowledge.answers.passages import Passage, likeliest_source, select_passages
from pawlwork.knowledge.answers.places import likeliest_chunk
from pawlwork.knowledge.answers.source_facts import SourceFacts
from pawlwork.knowledge.documents import Hit
from pawlwork.models.messages import ModelRequest, OnText
from pawlwork.models.model import Model
from pawlwork.models.single_call import ask_model
from pawlwork.templates import render

DECLINED = "The documents do not answer that."
_NO_ANSWER = "NO ANSWER"
# `[1]` or `[1, 2]`, but not an index as in `a[1]`. The second form follows Chinese text, which has no spaces.
_CITATION = re.compile(r" ?(?<![\w`])\[(\d{1,3}(?:, ?\d{1,3})*)\]|(?<=[^\x00-\x7f])\[(\d{1,3})\]")


@dataclass(frozen=True)
class CitedAnswer:
    text: str = DECLINED
    sources: dict[int, Hit] = field(default_factory=dict)  # By the number that the text cites.
    withheld: str | None = None  # Why the model's text is not given to the user.

    def summary(self) -> dict[str, Any]:
        citations = []
        for number, hit in self.sources.items():
            citations.append({"number": number, **hit.summary()})
        return {"answer": self.text, "answered": bool(self.sources), "citations": citations, "withheld": self.withheld}


async def answer_from_hits(
    model: Model, question: str, hits: Sequence[Hit], on_text: OnText = lambda text: None
) -> CitedAnswer:
    passages = select_passages(model, hits)
    if not passages:
        return CitedAnswer()
    values = {"question": question, "passages": passages, "no_answer": _NO_ANSWER, "is_small": model.spec.is_small}
    request = ModelRequest(
        render(__package__, "answer", part="system", **values),
        render(__package__, "answer", part="prompt", **values),
        max_tokens=min(4096, model.context_window // 4),
        enough_tokens=100,
    )
    reply = await ask_model(model, request, on_text)
    return _check_answer(reply.text.strip(), question, passages)


def _check_answer(text: str, question: str, passages: list[Passage]) -> CitedAnswer:
    cited = _cited_numbers(text)
    if _NO_ANSWER in text or (text.upper().startswith(_NO_ANSWER) and not cited):
        return CitedAnswer()

    if not all(1 <= number <= len(passages) for number in cited):
        return CitedAnswer(withheld="it cites a passage that it was not given")
    claims = _CITATION.sub("", text)
    if not cited:
        # An answer without citations is checked against the passage whose words it uses.
        position = likeliest_source(claims, question, [passage.text_with_heading for passage in passages])
        if position is not None:
            cited = [position + 1]
            text = f"{text} [{position + 1}]"
    if not cited or not claims.strip():
        return CitedAnswer(withheld="no passage supports it")

    source_texts = [_text_with_urls(passages[number - 1]) for number in cited]
    facts = SourceFacts("\n\n".join(source_texts), question)
    if facts.missing_links(claims):
        return CitedAnswer(withheld="it has a link that the passages it cites do not have")
    if facts.missing_figures(claims):
        return CitedAnswer(withheld="it has a figure that the passages it cites do not have")
    return CitedAnswer(text, {number: _cited_hit(passages[number - 1], claims) for number in cited})


def _cited_hit(passage: Passage, answer: str) -> Hit:
    hit = passage.hit
    chunk = likeliest_chunk(answer, hit.document.text, hit.chunks, passage.text)
    return replace(hit, headings=chunk.headings, anchor=chunk.anchor) if chunk else hit


def _cited_numbers(text: str) -> list[int]:
    numbers = set()
    for citation in _CITATION.finditer(text):
        for number in (citation[1] or citation[2]).split(","):
            numbers.add(int(number))
    return sorted(numbers)


def _text_with_urls(passage: Passage) -> str:
    url = str(passage.hit.document.metadata.get("url") or "")
    return "\n".join([passage.text_with_heading, *page_urls(passage.text, url)])
