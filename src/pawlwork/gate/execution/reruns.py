"""Runs tests again, to tell a flaky one from one that a change broke or fixed."""

import time
from collections.abc import Awaitable, Callable, Collection, Iterable
from typing import NamedTuple

from pawlwork.gate.observation import Observation

# Runs the check again, on the tests of these names.
Rerun = Callable[[Collection[str]], Awaitable[Observation]]
# So many tests do not fail by chance.
_MOST_TESTS = 25
_BOTH = {"passed", "failed"}


class Effort(NamedTuple):
    runs: int
    seconds: float  # No run is begun after this.


def to_confirm_a_failure(runs: int) -> Effort:
    """A test that fails one time in three fails five more times with a chance of 0.4%."""
    return Effort(runs, runs * 4)


def to_find_a_failure(runs: int) -> Effort:
    """It passes twenty times with a chance of 0.03%."""
    return Effort(runs * 4, runs * 24)


def unsettled(seen: Observation, tests: Iterable[str], effort: Effort) -> list[str]:
    wanted = [test for test in tests if not seen.cases[test].is_suite]
    if seen.was_stopped or len(wanted) > _MOST_TESTS:
        return []
    return [test for test in wanted if test not in seen.wavering and seen.repeats.get(test, 0) < effort.runs]


async def repeat(seen: Observation, tests: Iterable[str], effort: Effort, rerun: Rerun) -> None:
    """Note in `seen` which of its tests ever give the other outcome."""
    asked = open_ones = unsettled(seen, tests, effort)
    deadline = time.monotonic() + effort.seconds
    for _ in range(effort.runs):
        if not open_ones or time.monotonic() > deadline:
            break
        again = await rerun({seen.cases[test].name for test in open_ones})
        seen.wavering |= {test for test in open_ones if {seen.outcome_of(test), again.outcome_of(test)} == _BOTH}
        open_ones = [test for test in open_ones if test not in seen.wavering and test in again.cases]
    seen.repeats |= dict.fromkeys(asked, effort.runs)
