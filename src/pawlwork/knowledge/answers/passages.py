"""What a model without tools is given of a search, and which part of it an answer came from."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from pawlwork.knowledge.documents import Hit
from pawlwork.knowledge.search.terms import extract_terms, without_link_targets
from pawlwork.models.messages import BYTES_PER_TOKEN
from pawlwork.models.model import Model

_SMALL_ROOM, _LARGE_ROOM, _SHORT_PAGE = 2000, 40_000, 6000  # Bytes.
_LEAST_BORNE_OUT = 0.6
_NAME = re.compile(r"(?<=[\w,] )[A-Z]\w+")


class Passage(NamedTuple):
    hit: Hit
    text: str
    section: str

    @property
    def heading(self) -> str:
        return " > ".join(filter(None, [self.hit.document.title, self.section]))

    @property
    def words(self) -> str:
        return f"{self.heading}\n{self.text}"


def select_passages(model: Model, hits: Sequence[Hit]) -> list[Passage]:
    """Those of the best hits that it has room for. A short page comes whole: its best chunk may be the wrong one."""
    room = min(_SMALL_ROOM if model.spec.is_small else _LARGE_ROOM, model.context_window * BYTES_PER_TOKEN // 4)
    passages: list[Passage] = []
    for hit in hits:
        is_whole = len(hit.document.text.encode()) <= min(_SHORT_PAGE, room * 3 // 4)
        text = without_link_targets(hit.document.text.strip() if is_whole else "\n\n".join(hit.passages)).encode()
        if passages and len(text) > room:
            break
        passages.append(Passage(hit, text[:room].decode(errors="ignore"), "" if is_whole else hit.headings))
        room -= len(text)
    return passages


def likeliest_source(claims: str, question: str, texts: Sequence[str]) -> int | None:
    """The position of the text that has most of the answer's words, and most of those that it adds to the question.

    A small model often says yes to a question by repeating its words, so the text must also have the names in it.
    """
    said, asked = set(extract_terms(claims, is_query=True)), set(extract_terms(question))
    news, found = (said - asked) or said, [set(extract_terms(text)) for text in texts]
    best = max(range(len(found)), key=lambda n: (len(news & found[n]), len(said & found[n])), default=None)
    names = said & set(extract_terms(" ".join(_NAME.findall(question))))
    if best is None or not said or not names <= found[best]:
        return None
    return best if all(len(words & found[best]) >= _LEAST_BORNE_OUT * len(words) for words in (news, said)) else None
