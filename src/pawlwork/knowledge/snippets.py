"""Picks the lines of a passage that a reader of search results should see."""

import re

from pawlwork.knowledge.terms import terms_of, without_addresses
from pawlwork.text import one_line

SNIPPET_CHARACTERS = 300
_SENTENCE_END = re.compile(r"(?<=[.!?])\s+|(?<=[。！？])|\n+")  # noqa: RUF001
_TABLE_RULE = re.compile(r"(?m)^\|[-:| ]+$")


def snippet_of(passage: str, wanted: set[str]) -> str:
    """From the sentence with the most of the query's terms on, or from earlier where that leaves room."""
    sentences = _SENTENCE_END.split(_TABLE_RULE.sub("", without_addresses(passage)))
    matches = [len(wanted.intersection(terms_of(sentence))) for sentence in sentences]
    first = matches.index(max(matches))
    while first and len(" ".join(sentences[first - 1 :])) <= SNIPPET_CHARACTERS:
        first -= 1
    return one_line(" ".join(sentences[first:]), SNIPPET_CHARACTERS)
