"""What a model without tools is given of a search, and which part of it an answer came from."""

from collections.abc import Sequence
from typing import NamedTuple

from pawlwork.knowledge.documents import Hit
from pawlwork.knowledge.terms import terms_of, without_addresses
from pawlwork.models.messages import BYTES_PER_TOKEN
from pawlwork.models.model import Model

_SMALL_ROOM, _LARGE_ROOM = 2000, 40_000  # Bytes.
_LEAST_BORNE_OUT = 0.6


class Passage(NamedTuple):
    hit: Hit
    text: str

    @property
    def heading(self) -> str:
        return " > ".join(filter(None, [self.hit.document.title, self.hit.headings]))

    @property
    def words(self) -> str:
        return f"{self.heading}\n{self.text}"


def passages_for(model: Model, hits: Sequence[Hit]) -> list[Passage]:
    """Those of the best hits that it has room for."""
    room = min(_SMALL_ROOM if model.spec.is_small else _LARGE_ROOM, model.context_window * BYTES_PER_TOKEN // 4)
    passages: list[Passage] = []
    for hit in hits:
        text = without_addresses("\n\n".join(hit.passages)).encode()
        if passages and len(text) > room:
            break
        passages.append(Passage(hit, text[:room].decode(errors="ignore")))
        room -= len(text)
    return passages


def likeliest_source(claims: str, question: str, texts: Sequence[str]) -> int | None:
    """The position of the text that has most of the words that the answer adds to the question, if one does."""
    said, asked = set(terms_of(claims, is_query=True)), set(terms_of(question))
    news, found = (said - asked) or said, [set(terms_of(text)) for text in texts]
    best = max(range(len(found)), key=lambda n: (len(news & found[n]), len(said & found[n])), default=None)
    return best if best is not None and news and len(news & found[best]) >= _LEAST_BORNE_OUT * len(news) else None
