"""Chooses the passages that a model without tools is shown, and finds the one that an uncited answer came from."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from pawlwork.knowledge.documents import Hit
from pawlwork.knowledge.search.terms import extract_terms, without_link_targets
from pawlwork.models.messages import BYTES_PER_TOKEN
from pawlwork.models.model import Model

_SMALL_MODEL_BYTES = 2000
_LARGE_MODEL_BYTES = 40_000
_SHORT_PAGE_BYTES = 6000
_MIN_SUPPORTED_SHARE = 0.6
_MIN_CONTENTS_ENTRIES = 4
_LINK_LABEL = re.compile(r"\[([^\[\]]+)\]\(")
_PROPER_NAME = re.compile(r"(?<=[\w,] )[A-Z]\w+")  # A capitalized word that does not start a sentence.


class Passage(NamedTuple):
    hit: Hit
    text: str
    section: str

    @property
    def heading(self) -> str:
        return " > ".join(part for part in (self.hit.document.title, self.section) if part)

    @property
    def text_with_heading(self) -> str:
        return f"{self.heading}\n{self.text}"


def select_passages(model: Model, hits: Sequence[Hit]) -> list[Passage]:
    """Return passages from the best hits, as many as the model has room for.

    A short page is given whole, because its best chunk may not be the one with the answer.
    """
    size_limit = _SMALL_MODEL_BYTES if model.spec.is_small else _LARGE_MODEL_BYTES
    bytes_left = min(size_limit, model.context_window * BYTES_PER_TOKEN // 4)
    passages: list[Passage] = []
    for hit in hits:
        if len(hit.document.text.encode()) <= min(_SHORT_PAGE_BYTES, bytes_left * 3 // 4):
            text = hit.document.text.strip()
            section = ""
        else:
            text = "\n\n".join(hit.passages)
            section = hit.headings
        encoded = without_link_targets(text).encode()
        if passages and (len(encoded) > bytes_left or _is_table_of_contents(text)):
            continue
        passages.append(Passage(hit, encoded[:bytes_left].decode(errors="ignore"), section))
        bytes_left -= len(encoded)
    return passages


def _is_table_of_contents(text: str) -> bool:
    """It answers nothing, and a small model makes up the sections that it names."""
    labels = _LINK_LABEL.findall(text)
    if len(labels) < _MIN_CONTENTS_ENTRIES:
        return False
    in_labels, in_all = (len(re.findall(r"\w", part)) for part in ("".join(labels), without_link_targets(text)))
    return in_labels > 0.7 * in_all


def likeliest_source(answer: str, question: str, texts: Sequence[str]) -> int | None:
    """Return the position of the text that the answer came from, or None if none supports it.

    That text must contain most of the answer's terms, and most of the terms that the answer adds to the question.
    """
    answer_terms = set(extract_terms(answer, is_query=True))
    if not answer_terms or not texts:
        return None
    added_terms = (answer_terms - set(extract_terms(question))) or answer_terms
    terms_by_text = [set(extract_terms(text)) for text in texts]

    def overlap(position: int) -> tuple[int, int]:
        return len(added_terms & terms_by_text[position]), len(answer_terms & terms_by_text[position])

    best = max(range(len(texts)), key=overlap)
    source_terms = terms_by_text[best]

    # A small model often says yes to a question by repeating its words, so the text must contain those names too.
    names_in_question = set(extract_terms(" ".join(_PROPER_NAME.findall(question))))
    if not (answer_terms & names_in_question) <= source_terms:
        return None
    for terms in (added_terms, answer_terms):
        if len(terms & source_terms) < _MIN_SUPPORTED_SHARE * len(terms):
            return None
    return best
