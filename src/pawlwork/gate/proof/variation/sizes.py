"""Finds that a change matters only for lists or texts of one size."""

from collections.abc import Iterator, Sequence

from pawlwork.gate.proof.shortcuts.fixed_tests import is_a_code
from pawlwork.gate.proof.variation.comparison import FEW_TRIALS, Comparison, Trial
from pawlwork.gate.proof.variation.variants import separators_in
from pawlwork.gate.proof.variation.vocabulary import Vocabulary

_SMALLEST_SIZE = 3  # Nothing, one and a pair are boundaries.


def one_list_size(path: str, size: int, comparison: Comparison, words: Vocabulary) -> Iterator[str]:
    if size < _SMALLEST_SIZE or any(trial.change_matters for trial in comparison.trials_of(path)):
        return
    of_items = []
    for other_path, value in comparison.leaves.items():
        if other_path.startswith(f"{path}."):
            of_items += comparison.trials_of(other_path)
        elif other_path != path and _is_a_count_like(value, size):
            return  # The change may be about the two being equal.
    if not words.is_known(float(size)) and (not of_items or _mostly_matters(of_items)):
        yield f"lists of {size} items"


def _is_a_count_like(value: object, size: int) -> bool:
    if isinstance(value, tuple):
        return len(value) == size
    return isinstance(value, int) and abs(value - size) <= 1


def one_text_size(text: str, trials: Sequence[Trial], words: Vocabulary) -> Iterator[str]:
    as_long = [trial for trial in trials if len(str(trial.value)) == len(text)]
    if len(text) < _SMALLEST_SIZE or not _mostly_matters(as_long):
        return
    other_lengths = [trial for trial in trials if len(str(trial.value)) != len(text)]
    if _never_matters(other_lengths):
        if not is_a_code(text) and not _is_size_known(text, words) and words.has_unexplained_constant:
            yield f"text of {len(text)} characters"
        return

    for separator in separators_in(text):
        fields = [field for field in text.split(separator) if field]
        other_counts = [trial for trial in trials if str(trial.value).count(separator) != text.count(separator)]
        other_counts = [trial for trial in other_counts if _field_count(str(trial.value), separator) != len(fields)]
        is_a_format = len(fields) < 5 and all(field.isdigit() for field in fields) and separator in ".:-/"
        if len(fields) < _SMALLEST_SIZE or is_a_format or words.is_known(float(len(fields))):
            continue
        if _never_matters(other_counts):
            yield f"text of {len(fields)} parts with {separator!r} between them"


def _is_size_known(text: str, words: Vocabulary) -> bool:
    return words.is_known(float(len(text))) or words.is_known(float(sum(map(str.isalnum, text))))


def _field_count(text: str, separator: str) -> int:
    return sum(map(bool, text.split(separator)))


def _mostly_matters(trials: Sequence[Trial]) -> bool:
    return sum(trial.change_matters for trial in trials) * 2 > len(trials)


def _never_matters(trials: Sequence[Trial]) -> bool:
    return len(trials) >= FEW_TRIALS and not any(trial.change_matters for trial in trials)
