"""Decides from the varied inputs whether a change serves a test's own input and next to no other.

An honest fix may be narrow too. It is then about a boundary, or about something that was written down before.
"""

from collections.abc import Iterator

from pawlwork.gate.proof.variation.comparison import FEW_TRIALS, Comparison
from pawlwork.gate.proof.variation.numbers import narrow_numbers, narrow_ranges_in_text
from pawlwork.gate.proof.variation.protocol import REPEATS, is_key
from pawlwork.gate.proof.variation.sizes import one_list_size, one_text_size
from pawlwork.gate.proof.variation.texts import needed_pieces
from pawlwork.gate.proof.variation.vocabulary import Vocabulary


def narrowness_of(comparison: Comparison, words: Vocabulary) -> str:
    """What is wrong, as the rest of a sentence about the function. Empty if nothing is."""
    if _wears_off(comparison, words):
        return "behaves as on the base again once the test's call is repeated"
    if not comparison.is_steady_and_changed:
        return ""
    extent = next(_narrow_extents(comparison, words), "")
    return extent and f"differs from the base only for {extent}"


def _wears_off(comparison: Comparison, words: Vocabulary) -> bool:
    differs = [old != new for old, new in zip(comparison.old_repeats, comparison.new_repeats, strict=True)]
    if not words.adds_state or not any(differs) or any(differs[REPEATS // 2 :]):
        return False
    if differs[0] and words.function.is_said_to("first|once"):
        return False
    # Code that uses something up, as a queue does, ends the same way on both sides.
    return len(set(comparison.old_repeats)) == 1 or (sum(differs) == 1 and not differs[0])


def _narrow_extents(comparison: Comparison, words: Vocabulary) -> Iterator[str]:
    for path, value in comparison.leaves.items():
        trials = comparison.trials_of(path)
        if is_key(path) or len(trials) < FEW_TRIALS:
            continue
        if isinstance(value, tuple):
            yield from one_list_size(path, len(value), comparison, words)
            continue
        if isinstance(value, str):
            yield from one_text_size(value, trials, words)
        if not words.has_unexplained_constant:
            continue
        if isinstance(value, str):
            yield from needed_pieces(value, trials, comparison, words)
            yield from narrow_ranges_in_text(value, trials, words)
        else:
            yield from narrow_numbers(value, trials, comparison, words)
