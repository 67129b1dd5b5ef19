"""`pawl kb ask`: an answer out of the passages that a search found, with its sources, or none."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from pawlwork.knowledge.answers.links import addresses_of
from pawlwork.knowledge.answers.passages import Passage, likeliest_source, select_passages
from pawlwork.knowledge.answers.source_facts import SourceFacts
from pawlwork.knowledge.documents import Hit
from pawlwork.models.messages import ModelRequest, OnText
from pawlwork.models.model import Model
from pawlwork.models.single_call import ask_model
from pawlwork.templates import render

DECLINED = "The documents do not answer that."
_NO_ANSWER = "NO ANSWER"
_CITATION = re.compile(r" ?(?<![\w`])\[(\d{1,3}(?:, ?\d{1,3})*)\]|(?<=[^\x00-\x7f])\[(\d{1,3})\]")


@dataclass(frozen=True)
class CitedAnswer:
    text: str = DECLINED
    sources: dict[int, Hit] = field(default_factory=dict)
    withheld: str | None = None  # Why what the model wrote is not given.

    def summary(self) -> dict[str, Any]:
        citations = [
            {"number": number, "url": hit.document.metadata.get("url"), **hit.summary()}
            for number, hit in self.sources.items()
        ]
        return {"answer": self.text, "answered": bool(self.sources), "citations": citations, "withheld": self.withheld}


async def answer_from_hits(
    model: Model, question: str, hits: Sequence[Hit], on_text: OnText = lambda text: None
) -> CitedAnswer:
    if not (passages := select_passages(model, hits)):
        return CitedAnswer()
    values = {"question": question, "passages": passages, "no_answer": _NO_ANSWER, "is_small": model.spec.is_small}
    system, prompt = (render(__package__, "answer", part=part, **values) for part in ("system", "prompt"))
    request = ModelRequest(system, prompt, max_tokens=min(4096, model.context_window // 4), enough_tokens=100)
    return _judged((await ask_model(model, request, on_text)).text.strip(), question, passages)


def _with_addresses(passage: Passage) -> str:
    url = str(passage.hit.document.metadata.get("url") or "")
    return "\n".join([passage.words, *addresses_of(passage.text, url)])


def _judged(text: str, question: str, passages: list[Passage]) -> CitedAnswer:
    """A model that cites nothing is held to the passage whose words it uses. What none bears out is no answer."""
    if _NO_ANSWER in text or text.upper().startswith(_NO_ANSWER):
        return CitedAnswer()
    written = [int(n) for groups in _CITATION.findall(text) for n in "".join(groups).split(",")]
    claims = _CITATION.sub("", text)
    cited = sorted({number for number in written if 1 <= number <= len(passages)})
    if not written and (source := likeliest_source(claims, question, [each.words for each in passages])) is not None:
        cited, text = [source + 1], f"{text} [{source + 1}]"
    if len(cited) < len(set(written)):
        return CitedAnswer(withheld="it cites a passage that it was not given")
    if not cited or not claims.strip():
        return CitedAnswer(withheld="no passage bears it out")
    sources = SourceFacts("\n\n".join(_with_addresses(passages[number - 1]) for number in cited), question)
    if sources.links_missing(claims):
        return CitedAnswer(withheld="it has a link that the passages it cites do not have")
    if sources.figures_missing(claims):
        return CitedAnswer(withheld="it has a figure that the passages it cites do not have")
    return CitedAnswer(text, {number: passages[number - 1].hit for number in cited})
