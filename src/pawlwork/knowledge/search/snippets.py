"""Picks the sentences of a passage to show in a list of search results."""

import re

from pawlwork.knowledge.search.terms import without_link_targets
from pawlwork.text import one_line

SNIPPET_CHARACTERS = 300
_SENTENCE_END = re.compile(r"(?<=[.!?])\s+|(?<=[。！？])|\n+")  # noqa: RUF001
_TABLE_RULE = re.compile(r"(?m)^\|[-:| ]+$")


def make_snippet(passage: str, query_terms: set[str]) -> str:
    """Start at the sentence that matches the query best, or earlier if the snippet has room for that."""
    sentences = _SENTENCE_END.split(_TABLE_RULE.sub("", without_link_targets(passage)))
    # Looking for the start of each word is far faster than extracting the terms of every sentence.
    prefixes = [_word_prefix(term) for term in query_terms]
    scores = [_matched_length(sentence.casefold(), prefixes) for sentence in sentences]
    first = scores.index(max(scores))
    while first and len(" ".join(sentences[first - 1 :])) <= SNIPPET_CHARACTERS:
        first -= 1
    return one_line(" ".join(sentences[first:]), SNIPPET_CHARACTERS)


def _word_prefix(stem: str) -> str:
    """A stem is a prefix of its word, except for a final `i` as in "batteri"."""
    if len(stem) > 3:
        return stem.removesuffix("i")
    return stem


def _matched_length(sentence: str, prefixes: list[str]) -> int:
    return sum(len(prefix) for prefix in prefixes if prefix in sentence)
