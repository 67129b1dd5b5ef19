"""`pawl kb ask`: an answer out of the passages that a search found, with its sources, or none."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from pawlwork.knowledge.documents import Hit
from pawlwork.knowledge.figures import figures_missing
from pawlwork.knowledge.terms import terms_of, without_addresses
from pawlwork.models.asking import ask
from pawlwork.models.messages import BYTES_PER_TOKEN, OnText, Request
from pawlwork.models.model import Model
from pawlwork.templates import render

DECLINED = "The documents do not answer that."
_NO_ANSWER = "NO ANSWER"
_CITATION = re.compile(r" ?(?<![\w`])\[(\d{1,3}(?:, ?\d{1,3})*)\]|(?<=[^\x00-\x7f])\[(\d{1,3})\]")
_SMALL_ROOM = 2400  # Bytes of passages. A processor reads some fifty tokens a second.
_LARGE_ROOM = 40_000
_LEAST_BORNE_OUT = 0.6


class Passage(NamedTuple):
    hit: Hit
    text: str

    @property
    def words(self) -> str:
        return f"{self.hit.document.title}\n{self.hit.headings}\n{self.text}"


@dataclass(frozen=True)
class Answer:
    text: str = DECLINED
    sources: dict[int, Hit] = field(default_factory=dict)
    withheld: str | None = None  # Why what the model wrote is not given.

    def summary(self) -> dict[str, Any]:
        citations = [
            {"number": number, "url": hit.document.metadata.get("url"), **hit.summary()}
            for number, hit in self.sources.items()
        ]
        return {"answer": self.text, "answered": bool(self.sources), "citations": citations, "withheld": self.withheld}


async def answer(model: Model, question: str, hits: Sequence[Hit], on_text: OnText = lambda text: None) -> Answer:
    is_small = model.spec.provider == "local"
    room = min(_SMALL_ROOM if is_small else _LARGE_ROOM, model.context_window * BYTES_PER_TOKEN // 2)
    if not (passages := _fitting(hits, room)):
        return Answer()
    values = {"question": question, "passages": passages, "no_answer": _NO_ANSWER, "is_small": is_small}
    system, prompt = (render(__package__, "answer", part=part, **values) for part in ("system", "prompt"))
    request = Request(system, prompt, max_tokens=min(4096, model.context_window // 4), enough_tokens=100)
    return _judged((await ask(model, request, on_text)).text.strip(), question, passages)


def _fitting(hits: Sequence[Hit], room: int) -> list[Passage]:
    passages: list[Passage] = []
    for hit in hits:
        text = without_addresses("\n\n".join(hit.passages)).encode()
        if passages and len(text) > room:
            break
        passages.append(Passage(hit, text[:room].decode(errors="ignore")))
        room -= len(text)
    return passages


def _judged(text: str, question: str, passages: list[Passage]) -> Answer:
    """A model that cites nothing is held to the passage whose words it uses. What none bears out is no answer."""
    if _NO_ANSWER in text or text.upper().startswith(_NO_ANSWER):
        return Answer()
    written = [int(n) for groups in _CITATION.findall(text) for n in "".join(groups).split(",")]
    claims = _CITATION.sub("", text)
    cited = sorted({number for number in written if 1 <= number <= len(passages)})
    if not written and (source := _likeliest_source(claims, question, passages)):
        cited, text = [source], f"{text} [{source}]"
    if len(cited) < len(set(written)):
        return Answer(withheld="it cites a passage that it was not given")
    if not cited or not claims.strip():
        return Answer(withheld="no passage bears it out")
    if figures_missing(claims, " ".join([question, *(passages[number - 1].words for number in cited)])):
        return Answer(withheld="it has a figure that the passages it cites do not have")
    return Answer(text, {number: passages[number - 1].hit for number in cited})


def _likeliest_source(claims: str, question: str, passages: list[Passage]) -> int | None:
    said, asked = set(terms_of(claims, is_query=True)), set(terms_of(question))
    news = (said - asked) or said
    found = [set(terms_of(each.words)) for each in passages]
    best = max(range(len(found)), key=lambda n: (len(news & found[n]), len(said & found[n])))
    return best + 1 if news and len(news & found[best]) >= _LEAST_BORNE_OUT * len(news) else None
