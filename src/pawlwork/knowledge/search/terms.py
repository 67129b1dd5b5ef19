"""Turns text into the terms of the keyword index. Every store gets these, so all of them match alike."""

import re
import unicodedata
from functools import lru_cache
from threading import local

import Stemmer

# Scripts that are written without spaces: Han, kana, Hangul (whose words carry particles), Thai.
_UNSPACED = "\u3040-\u30ff\u3400-\u9fff\uf900-\ufaff\uac00-\ud7af\u0e00-\u0e7f\U00020000-\U0002fa1f"
_LETTER = rf"(?:[^\W_{_UNSPACED}]|[\u0900-\u0963\u0966-\u0dff])"  # The range has India's vowel signs.
_PIECE = re.compile(rf"([{_UNSPACED}]+)|({_LETTER}+(?:[-._']{_LETTER}+)*(?:\+\+|#(?!\w))?)")
_HUMP = re.compile(r"(?<=[a-z]{2})(?=[A-Z])|(?<=[A-Z]{2})(?=[A-Z][a-z]{2})")
_ACCENTS = re.compile("[\u0300-\u036f]")
_LINK = re.compile(r"(?<=\])\([^()\s]{0,500}(?: \"[^\"\n]{0,200}\")?\)")
_LONGEST = 60
_STOP_WORDS = frozenset(
    re.findall(
        r"\w+",
        """a an and are as at be been but by did do does for from had has have how i if in into is it its my of on or
        such that the their then there these they this to was were what when where which who why will with""",
    )
)
_threads = local()  # A stemmer may not be shared.


def without_link_targets(markdown: str) -> str:
    """A link's words say what a page is about, and its address does not."""
    return _LINK.sub("", markdown)


def extract_terms(text: str, is_query: bool = False) -> list[str]:
    """Unspaced text is indexed by single characters and by pairs. A query uses pairs wherever it has them."""
    terms: list[str] = []
    for run, word in _PIECE.findall(unicodedata.normalize("NFKC", text).replace("\u2019", "'")):
        if word:
            terms += _forms(word[: _LONGEST * 4])
        else:
            terms += run if len(run) == 1 or not is_query else ()
            terms += map(str.__add__, run, run[1:])
    return terms


@lru_cache(maxsize=100_000)
def _forms(word: str) -> tuple[str, ...]:
    """`wi-fi`, `read_file` and `readFile` are found by their parts, and written as one word."""
    word = re.sub(r"(?i)'s$|'", "", word)
    if not word.isascii():
        word = unicodedata.normalize("NFC", _ACCENTS.sub("", unicodedata.normalize("NFD", word)))
    parts = [part.casefold() for part in re.split(r"[-_]|(?<!\d)\.|\.(?!\d)", _HUMP.sub("_", word))]
    versions = [part[1:] for part in parts if re.fullmatch(r"v\d[\d.]*", part)]
    forms = [*parts, *versions, *(["".join(parts)] if len(parts) > 1 else [])]
    if not hasattr(_threads, "stemmer"):
        _threads.stemmer = Stemmer.Stemmer("english")
    return tuple(_threads.stemmer.stemWords([form[:_LONGEST] for form in forms if form and form not in _STOP_WORDS]))
