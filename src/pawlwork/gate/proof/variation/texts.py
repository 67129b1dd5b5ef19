"""Finds that a change matters for one text alone, or only for texts that have a piece of it."""

import re
from collections.abc import Iterator, Sequence

from pawlwork.gate.proof.variation.comparison import Comparison, Trial
from pawlwork.gate.proof.variation.vocabulary import SHORT_TABLE, Vocabulary
from pawlwork.text import one_line

_EDGE_OF_THE_CALENDAR = re.compile(r"0?2\W29|29\W0?2|12\W31|31\W12|01\W01|(00|12|24)(:00)+|23(:59)+")
_TOKEN = re.compile(r"[^\W\d_]+|\d+")


def needed_pieces(text: str, trials: Sequence[Trial], comparison: Comparison, words: Vocabulary) -> Iterator[str]:
    needed = _needed_positions(text, trials)
    pieces = _pieces_at(text, needed)
    characters = sum(map(str.isalnum, text))
    if characters > 1 and len(needed) == characters:
        tokens = _TOKEN.findall(text)
        is_made_of_keywords = len(tokens) > 1 and all(map(words.is_in_old_code, tokens))
        if not is_made_of_keywords and not words.is_a_keyword(text.strip(), comparison):
            yield f"the text {one_line(text, 60)!r}"
        return
    for start, end in pieces:
        piece = text[start:end]
        if not words.is_known(piece) and _is_data(text, start, end, comparison, words):
            yield f"text with {one_line(piece, 60)!r} in it"


def _needed_positions(text: str, trials: Sequence[Trial]) -> set[int]:
    """Where the change stops mattering as soon as the character there is another."""
    tried: set[int] = set()
    free: set[int] = set()
    for trial in trials:
        other = str(trial.value)
        if len(other) == len(text):
            edited = {at for at, character in enumerate(text) if other[at] != character and character.isalnum()}
            (free if trial.change_matters else tried).update(edited)
    return tried - free


def _pieces_at(text: str, positions: set[int]) -> list[tuple[int, int]]:
    """Runs of those positions, with the signs between them."""
    mask = "".join("x" if at in positions else " " if character.isalnum() else "-" for at, character in enumerate(text))
    return [match.span() for match in re.finditer(r"x([x-]*x)?", mask)]


def _is_data(text: str, start: int, end: int, comparison: Comparison, words: Vocabulary) -> bool:
    """A format's marker is short, or is a word, such as "0x", "kg" or "Bearer". A piece of one value is neither."""
    piece = text[start:end]
    size = sum(map(str.isalnum, piece))
    tokens = _TOKEN.findall(piece)
    if _EDGE_OF_THE_CALENDAR.fullmatch(piece):
        return False
    if words.is_in_data(piece):
        return len(words.data_rows) <= SHORT_TABLE and size > 2
    if piece.isdigit():
        # A few digits may mark a class, such as a card's issuer. They are no reason to compute in another way.
        bends_a_result = comparison.old_code_computes and words.is_in_new_text(piece) and not words.takes_off(piece)
        return size > 3 or (size > 1 and bends_a_result and int(piece) > 0)
    cuts_a_word_short = text[end : end + 1].isalnum()
    if len(tokens) > 1:
        return size > 4 or (size > 2 and cuts_a_word_short) or sum(map(str.isdigit, piece)) > 3
    if cuts_a_word_short:
        return size > 2
    return size > 3 and not words.takes_off(piece) and words.new_word_count < 3
