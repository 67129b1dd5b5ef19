"""Finds the section, or the PDF's page, that an answer came from."""

from collections.abc import Sequence

from pawlwork.knowledge.documents import Chunk
from pawlwork.knowledge.search.terms import extract_terms, without_link_targets

_CHARACTERS_COMPARED = 80


def likeliest_chunk(answer: str, text: str, chunks: Sequence[Chunk], shown: str) -> Chunk | None:
    """Of the chunks of `text` that the model was shown, the one with the most of the answer's terms."""
    shown = without_link_targets(shown)
    answer_terms = set(extract_terms(answer))
    overlaps = {}
    for chunk in chunks:
        passage = without_link_targets(text[chunk.start : chunk.end]).strip()
        if passage[:_CHARACTERS_COMPARED] in shown:
            overlaps[chunk] = len(answer_terms.intersection(extract_terms(f"{chunk.headings} {passage}")))
    return max(overlaps, key=overlaps.__getitem__, default=None)
