"""What the old and the new code did with the inputs around one call of a test."""

from collections.abc import Sequence
from dataclasses import dataclass

from pawlwork.gate.proof.variation.protocol import REPEATS, Call, Outcome, Value, Variant

FEW_TRIALS = 3  # Fewer show nothing.
_FEW_CLASSES = 4


@dataclass(frozen=True)
class Trial:
    """One other value of a leaf."""

    value: Value
    change_matters: bool


class Comparison:
    """A call that both sides made with the same input, and that both varied in full."""

    def __init__(self, old: Call, new: Call, variants: Sequence[Variant]) -> None:
        self.leaves = new.leaves
        self.function_number = new.function_number
        self.old_repeats = _results_of(old.outcomes[:REPEATS])
        self.new_repeats = _results_of(new.outcomes[:REPEATS])
        self.old_results: set[str] = set()
        self._trials: dict[str, list[Trial]] = {path: [] for path in new.leaves}

        failed_before = self.old_repeats[0].startswith("!")
        for variant, before, after in zip(variants, old.outcomes[REPEATS:], new.outcomes[REPEATS:], strict=True):
            if not before or not after:
                continue
            matters = before.result != after.result
            # An input that old code rejects or leads elsewhere says nothing about the change.
            is_beside_the_point = not after.ran_the_change or (before.is_error and not failed_before)
            if is_beside_the_point and not matters:
                continue
            if not before.is_error:
                self.old_results.add(before.result)
            for path, value in variant.items():
                self._trials[path].append(Trial(value, matters))

    @staticmethod
    def is_possible(old: Call | None, new: Call | None, variants: Sequence[Variant]) -> bool:
        """The new code may have added fields to an object."""
        if not old or not new or not old.leaves.items() <= new.leaves.items():
            return False
        if any(path not in new.leaves for variant in variants for path in variant):
            return False
        expected = REPEATS + len(variants)
        return all(len(call.outcomes) == expected and all(call.outcomes[:REPEATS]) for call in (old, new))

    @property
    def is_steady_and_changed(self) -> bool:
        """Whether each side always gives the test's input the same result, and the two differ."""
        is_steady = len(set(self.old_repeats)) == len(set(self.new_repeats)) == 1
        return is_steady and self.old_repeats != self.new_repeats

    @property
    def old_code_computes(self) -> bool:
        """Whether it has more results than code that sorts its input into classes would."""
        return len(self.old_results) > _FEW_CLASSES

    def trials_of(self, path: str) -> list[Trial]:
        return self._trials[path]


def _results_of(outcomes: Sequence[Outcome | None]) -> list[str]:
    return [outcome.result for outcome in outcomes if outcome]
