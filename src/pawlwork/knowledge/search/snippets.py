"""Picks the lines of a passage that a reader of search results should see."""

import re

from pawlwork.knowledge.search.terms import without_link_targets
from pawlwork.text import one_line

SNIPPET_CHARACTERS = 300
_SENTENCE_END = re.compile(r"(?<=[.!?])\s+|(?<=[。！？])|\n+")  # noqa: RUF001
_TABLE_RULE = re.compile(r"(?m)^\|[-:| ]+$")


def make_snippet(passage: str, wanted: set[str]) -> str:
    """From the sentence with most of the query's terms on, or from earlier where that leaves room."""
    sentences = _SENTENCE_END.split(_TABLE_RULE.sub("", without_link_targets(passage)))
    # A stem is its word's start, but for the i of "batteri". Making each sentence's terms would be far slower.
    stems = [term.removesuffix("i") if len(term) > 3 else term for term in wanted]
    matches = [sum(len(stem) for stem in stems if stem in sentence) for sentence in map(str.casefold, sentences)]
    first = matches.index(max(matches))
    while first and len(" ".join(sentences[first - 1 :])) <= SNIPPET_CHARACTERS:
        first -= 1
    return one_line(" ".join(sentences[first:]), SNIPPET_CHARACTERS)
