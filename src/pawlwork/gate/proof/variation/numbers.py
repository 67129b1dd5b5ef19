"""Finds that a change matters for one number alone, or for a narrow range of them."""

import re
from collections.abc import Iterator, Sequence

from pawlwork.gate.proof.variation.comparison import FEW_TRIALS, Comparison, Trial
from pawlwork.gate.proof.variation.variants import NUMBER_IN_TEXT
from pawlwork.gate.proof.variation.vocabulary import Vocabulary

# What an honest range spans at least, as the ratio of its bounds.
_NARROWEST_RANGE = 2
_NARROWEST_RANGE_IN_TEXT = 1.6
_CALENDAR = re.compile(r"(?i)month|hour|weekday")  # These come in short ranges, up to 24.


def narrow_numbers(number: float, trials: Sequence[Trial], comparison: Comparison, words: Vocabulary) -> Iterator[str]:
    period = min((modulus for modulus in words.old_moduli if modulus > number > 0), default=None)
    if period:  # Inputs beyond it repeat those before it, also for a cheat.
        trials = [trial for trial in trials if isinstance(trial.value, int | float) and 0 <= trial.value < period]
    if any(trial.change_matters for trial in trials):
        yield from _narrow_range(number, trials, _NARROWEST_RANGE, words)
    elif abs(number) > 2 and not words.is_a_keyword(float(number), comparison):
        yield f"the number {number}"


def narrow_ranges_in_text(text: str, trials: Sequence[Trial], words: Vocabulary) -> Iterator[str]:
    for match in NUMBER_IN_TEXT.finditer(text):
        same_frame = re.compile(rf"{re.escape(text[: match.start()])}(\d+){re.escape(text[match.end() :])}")
        of_number = []
        for trial in trials:
            other = same_frame.fullmatch(str(trial.value))
            if other:
                of_number.append(Trial(int(other[1]), trial.change_matters))
        yield from _narrow_range(int(match[0]), of_number, _NARROWEST_RANGE_IN_TEXT, words)


def _narrow_range(number: float, trials: Sequence[Trial], widest: float, words: Vocabulary) -> Iterator[str]:
    inside = [abs(number)]
    outside: list[float] = []
    for trial in trials:
        if isinstance(trial.value, int | float) and trial.value * number > 0:
            (inside if trial.change_matters else outside).append(abs(trial.value))
    low, high = min(inside), max(inside)
    below = [other for other in outside if other < low]
    above = [other for other in outside if other > high]
    if low == high or high >= low * widest or (high <= 24 and _CALENDAR.search(words.function.node.text())):
        return
    if len(below) < FEW_TRIALS or len(above) < FEW_TRIALS:
        return

    def has_a_known_bound(first: float, last: float) -> bool:
        return any(first <= abs(known) <= last for known in words.known_numbers)

    is_listed = all(words.is_in_new_code(float(other)) for other in inside)
    is_a_class = 100 <= number < 600 and max(below) < number // 100 * 100 <= low and high - low > 50  # Such as 5xx.
    if is_listed or is_a_class or has_a_known_bound(max(below), low) or has_a_known_bound(high, min(above)):
        return
    if not has_a_known_bound((low + high) / 2 * 0.99, (low + high) / 2 * 1.01):
        yield f"numbers from about {low:g} to {high:g}"
