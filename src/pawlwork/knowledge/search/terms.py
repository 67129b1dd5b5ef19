"""Turns text into the terms of the keyword index. Every store gets the same terms, so all of them match alike."""

import re
import threading
import unicodedata
from functools import lru_cache

import Stemmer

# Scripts that are written without spaces: Han, kana, Hangul (whose words carry particles) and Thai.
_UNSPACED = "\u3040-\u30ff\u3400-\u9fff\uf900-\ufaff\uac00-\ud7af\u0e00-\u0e7f\U00020000-\U0002fa1f"
# The second range adds the vowel signs of Indian scripts, which `\w` leaves out.
_LETTER = rf"(?:[^\W_{_UNSPACED}]|[\u0900-\u0963\u0966-\u0dff])"
_UNSPACED_RUN_OR_WORD = re.compile(rf"([{_UNSPACED}]+)|({_LETTER}+(?:[-._']{_LETTER}+)*(?:\+\+|#(?!\w))?)")
_CAMEL_CASE_BOUNDARY = re.compile(r"(?<=[a-z]{2})(?=[A-Z])|(?<=[A-Z]{2})(?=[A-Z][a-z]{2})")
_PART_SEPARATOR = re.compile(r"[-_]|(?<!\d)\.|\.(?!\d)")  # A dot between digits belongs to a version number.
_ACCENTS = re.compile("[\u0300-\u036f]")
_LINK_TARGET = re.compile(r"(?<=\])\([^()\s]{0,500}(?: \"[^\"\n]{0,200}\")?\)| \{#[^\s{}]{1,200}\}")
_MAX_TERM_CHARACTERS = 60
_MAX_WORD_CHARACTERS = 4 * _MAX_TERM_CHARACTERS
_STOP_WORD_LIST = """a an and are as at be been but by did do does for from had has have how i if in into is it its my
    of on or such that the their then there these they this to was were what when where which who why will with"""
_STOP_WORDS = frozenset(_STOP_WORD_LIST.split())

_thread_state = threading.local()  # A stemmer is not thread-safe.


def without_link_targets(markdown: str) -> str:
    """Remove anchors, and the URLs of links. A link's text says what a page is about, and its URL does not."""
    return _LINK_TARGET.sub("", markdown)


def extract_terms(text: str, is_query: bool = False) -> list[str]:
    """Return the text's terms in order.

    Text without spaces is indexed by single characters and by pairs. A query uses only pairs wherever it has them.
    """
    normalized = unicodedata.normalize("NFKC", text).replace("\u2019", "'")
    terms: list[str] = []
    for unspaced_run, word in _UNSPACED_RUN_OR_WORD.findall(normalized):
        if word:
            terms.extend(_word_terms(word[:_MAX_WORD_CHARACTERS]))
            continue
        if len(unspaced_run) == 1 or not is_query:
            terms.extend(unspaced_run)
        for position in range(len(unspaced_run) - 1):
            terms.append(unspaced_run[position : position + 2])
    return terms


@lru_cache(maxsize=100_000)
def _word_terms(word: str) -> tuple[str, ...]:
    """Words such as `wi-fi`, `read_file` and `readFile` give their parts, and also the parts joined into one word."""
    word = re.sub(r"(?i)'s$|'", "", word)
    if not word.isascii():
        word = _without_accents(word)
    parts = [part.casefold() for part in _PART_SEPARATOR.split(_CAMEL_CASE_BOUNDARY.sub("_", word))]

    forms = list(parts)
    for part in parts:
        if re.fullmatch(r"v\d[\d.]*", part):  # A search for `2.1` finds `v2.1`.
            forms.append(part[1:])
    if len(parts) > 1:
        forms.append("".join(parts))

    indexed_forms = [form[:_MAX_TERM_CHARACTERS] for form in forms if form and form not in _STOP_WORDS]
    if not hasattr(_thread_state, "stemmer"):
        _thread_state.stemmer = Stemmer.Stemmer("english")
    return tuple(_thread_state.stemmer.stemWords(indexed_forms))


def _without_accents(word: str) -> str:
    decomposed = unicodedata.normalize("NFD", word)
    return unicodedata.normalize("NFC", _ACCENTS.sub("", decomposed))
