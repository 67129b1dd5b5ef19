"""The rules that detect a stall in an agent's steps. The work for each step does not grow with the number of steps."""

from collections import Counter, deque
from collections.abc import Iterable
from itertools import islice
from typing import NamedTuple, TypeVar

from pawlwork.agent.stalls.steps import AgentStep
from pawlwork.config.settings import Settings

_HISTORY_STEPS = 100  # A repeat of an older step is not a loop.
_RECENT_STEPS = 20
_WANDERING = "wandering"
# After a stall is reported, the rules must match this many more times before the next one is.
_MATCHES_BETWEEN_STALLS = 2
_MATCHES_BETWEEN_WANDERING_STALLS = 10

_Key = TypeVar("_Key")


class Stall(NamedTuple):
    rule: str
    evidence: str
    steps: list[int]  # The steps that brought nothing new, numbered from 0.


class _RuleMatch(NamedTuple):
    rule: str
    evidence: str


class _Repeats(NamedTuple):
    """How many times each of these has occurred, including in the current step."""

    result: int  # This call with this result.
    failure: int  # This command with this failure, with edits in between.
    attempts: int  # This command after an edit, without passing or failing less.
    files: int  # This state of the files.


class _PastStep(NamedTuple):
    number: int
    step: AgentStep
    is_repeat: bool  # The same call gave the same result before.
    is_unproductive: bool  # Some rule counts it against the agent.


class _Streak(NamedTuple):
    """The occurrences of one call with one result, or of one command with one failure."""

    times: int
    last_step: int
    failure_hash: int | None = None


class _Attempts(NamedTuple):
    """The runs of one command since it last passed or failed less."""

    times: int
    last_step: int
    fewest_failures: int


class StallRules:
    def __init__(self, settings: Settings, may_edit: bool = True) -> None:
        self._settings = settings
        self._may_edit = may_edit
        self.step_count = 0
        self._history: deque[_PastStep] = deque()

        self._result_streaks: dict[tuple[int, int], _Streak] = {}  # By the hashes of the call and the result.
        self._failure_streaks: dict[int, _Streak] = {}  # By the hash of the call.
        self._attempts: dict[int, _Attempts] = {}  # Likewise.
        self._refusals_in_a_row = 0
        self._refusals_since_progress = 0
        self._failures_in_a_row = 0

        self._files_hash: str | None = None
        self._files_hash_counts: Counter[str] = Counter()
        self._edited_files: set[str] = set()
        self._last_edit = -1  # A step number, like the next one.
        self._last_edit_of_new_file = -1

        self._has_stalled = False
        self._matches_since_stall = 0

    def observe(self, step: AgentStep) -> Stall | None:
        """Take the agent's next step, and return the stall that it shows, if any."""
        number = self.step_count
        self.step_count += 1
        repeats = _Repeats(
            result=self._count_result(step, number),
            failure=self._count_failure(step, number),
            attempts=self._count_attempts(step, number),
            files=self._count_files_state(step),
        )
        self._count_errors_in_a_row(step)
        self._track_edit(step, number)
        self._count_refusals_since_progress(step, number)
        is_unproductive = max(repeats) > 1 or step.is_refused
        self._remember(_PastStep(number, step, repeats.result > 1, is_unproductive))

        match = self._match_repetition(step, repeats) or self._match_wandering(number)
        if not match:
            return None
        return self._report(match)

    def forget_reads(self) -> None:
        """Call this when results have left the agent's context. Reading them again is then not a repeat."""
        for past in self._history:
            if past.step.kind == "read":
                self._result_streaks.pop(_result_key(past.step), None)

    # The rules

    def _match_repetition(self, step: AgentStep, repeats: _Repeats) -> _RuleMatch | None:
        settings = self._settings
        call = f"`{step.label}`"
        excerpt = f": {step.excerpt}" if step.excerpt else ""

        if _reaches(repeats.files, settings.stall_returns):
            evidence = f"The files have been in this same state {repeats.files} times, now after {call}."
            return _RuleMatch("tree-returned", evidence)
        if _reaches(repeats.result, settings.stall_repeats):
            rule = "re-reading" if step.kind == "read" else "repeated-call"
            return _RuleMatch(rule, f"{call} gave the same result {repeats.result} times{excerpt}")
        if _reaches(self._refusals_in_a_row, settings.stall_refusals):
            evidence = f"{self._refusals_in_a_row} calls in a row were refused, the last being {call}{excerpt}"
            return _RuleMatch("refused-calls", evidence)
        if step.is_refused and _reaches(self._refusals_since_progress, settings.stall_scattered_refusals):
            evidence = f"{self._refusals_since_progress} calls were refused, the last being {call}{excerpt}"
            return _RuleMatch("refused-calls", evidence)
        if _reaches(self._failures_in_a_row // 2, settings.stall_refusals):
            evidence = f"{self._failures_in_a_row} different calls in a row failed, the last being {call}{excerpt}"
            return _RuleMatch("failing-calls", evidence)
        if _reaches(repeats.failure, settings.stall_same_failure):
            evidence = f"{call} failed in the same way after {repeats.failure - 1} edits{excerpt}"
            return _RuleMatch("same-failure", evidence)
        if _reaches(repeats.attempts, settings.stall_attempts):
            evidence = f"{call} ran {repeats.attempts} times between edits, and neither passed nor failed less{excerpt}"
            return _RuleMatch("no-improvement", evidence)
        if repeats.result > 1:
            recent_repeats = sum(past.is_repeat for past in islice(reversed(self._history), _RECENT_STEPS))
            if _reaches(recent_repeats, settings.stall_stale_steps):
                evidence = (
                    f"{recent_repeats} of the last {_RECENT_STEPS} steps repeated an earlier one, such as {call}."
                )
                return _RuleMatch("nothing-new", evidence)
        return None

    def _match_wandering(self, number: int) -> _RuleMatch | None:
        steps_since_edit = number - self._last_edit
        if self._may_edit and _reaches(steps_since_edit, self._settings.stall_wandering):
            return _RuleMatch(_WANDERING, f"{steps_since_edit} steps have passed without an edit.")
        return None

    def _report(self, match: _RuleMatch) -> Stall | None:
        """Turn a match into a stall, unless the agent is still being given time to react to the last one."""
        is_wandering = match.rule == _WANDERING
        matches_needed = _MATCHES_BETWEEN_WANDERING_STALLS if is_wandering else _MATCHES_BETWEEN_STALLS
        self._matches_since_stall += 1
        if self._has_stalled and self._matches_since_stall < matches_needed:
            return None
        self._has_stalled = True
        self._matches_since_stall = 0
        steps = []
        for past in self._history:
            if past.is_unproductive or (is_wandering and past.number > self._last_edit):
                steps.append(past.number)
        return Stall(match.rule, match.evidence, steps)

    # The counters

    def _count_result(self, step: AgentStep, number: int) -> int:
        """A check that passes again after an edit is no repeat. Nor is a step after the work reached another file."""
        key = _result_key(step)
        streak = self._result_streaks.get(key, _Streak(times=0, last_step=number))
        last_progress = self._last_edit if step.is_success else self._last_edit_of_new_file
        is_justified = streak.last_step < last_progress and step.failure_hash is None and step.kind != "edit"
        times = 1 if is_justified else streak.times + 1
        self._result_streaks[key] = _Streak(times, number)
        return times

    def _count_failure(self, step: AgentStep, number: int) -> int:
        if step.kind != "run":
            return 0
        streak = self._failure_streaks.pop(step.call_hash, None)
        if step.failure_hash is None:
            return 0
        if streak is None or streak.failure_hash != step.failure_hash:
            times = 1
        elif streak.last_step < self._last_edit:
            times = streak.times + 1
        else:
            times = streak.times
        self._failure_streaks[step.call_hash] = _Streak(times, number, step.failure_hash)
        return times

    def _count_attempts(self, step: AgentStep, number: int) -> int:
        """The count starts again when fewer things fail than ever, or when the work reaches another file."""
        if step.kind != "run":
            return 0
        earlier = self._attempts.pop(step.call_hash, None)
        if step.has_passed:
            return 0
        if (
            earlier is None
            or earlier.last_step < self._last_edit_of_new_file
            or 0 < step.failure_count < earlier.fewest_failures
        ):
            attempts = _Attempts(1, number, step.failure_count)
        else:
            times = earlier.times + (earlier.last_step < self._last_edit)
            attempts = _Attempts(times, number, earlier.fewest_failures or step.failure_count)
        self._attempts[step.call_hash] = attempts
        return attempts.times

    def _count_files_state(self, step: AgentStep) -> int:
        if not step.files_hash or step.files_hash == self._files_hash:
            return 0
        self._files_hash = step.files_hash
        self._files_hash_counts[step.files_hash] += 1
        return self._files_hash_counts[step.files_hash]

    def _count_errors_in_a_row(self, step: AgentStep) -> None:
        if step.is_refused:
            self._refusals_in_a_row += 1
        else:
            self._refusals_in_a_row = 0
        # A poll can fail many times before it succeeds, so repeating the previous call is not another failure.
        is_new_call = not self._history or self._history[-1].step.call_hash != step.call_hash
        if step.failure_hash is None:
            self._failures_in_a_row = 0
        elif is_new_call:
            self._failures_in_a_row += 1

    def _count_refusals_since_progress(self, step: AgentStep, number: int) -> None:
        if step.is_refused:
            self._refusals_since_progress += 1
        elif number == self._last_edit_of_new_file or (step.kind == "run" and step.has_passed):
            self._refusals_since_progress = 0

    def _track_edit(self, step: AgentStep, number: int) -> None:
        if step.kind != "edit" or step.is_refused:
            return
        self._last_edit = number
        if step.target not in self._edited_files:
            self._last_edit_of_new_file = number
            self._edited_files.add(step.target)

    def _remember(self, past: _PastStep) -> None:
        self._history.append(past)
        if len(self._history) <= _HISTORY_STEPS:
            return
        # The oldest step leaves the history, and so does any streak that ended with it.
        oldest = self._history.popleft()
        _drop_if_ended(self._result_streaks, _result_key(oldest.step), oldest.number)
        _drop_if_ended(self._failure_streaks, oldest.step.call_hash, oldest.number)
        _drop_if_ended(self._attempts, oldest.step.call_hash, oldest.number)


def find_first_stall(steps: Iterable[AgentStep], settings: Settings) -> tuple[int, Stall] | None:
    """The number of the first step that shows a stall, and that stall."""
    rules = StallRules(settings)
    for number, step in enumerate(steps):
        stall = rules.observe(step)
        if stall:
            return number, stall
    return None


def _drop_if_ended(streaks: dict[_Key, _Streak] | dict[_Key, _Attempts], key: _Key, number: int) -> None:
    if key in streaks and streaks[key].last_step == number:
        del streaks[key]


def _result_key(step: AgentStep) -> tuple[int, int]:
    return step.call_hash, step.result_hash


def _reaches(count: int, threshold: int | None) -> bool:
    """A threshold of None turns its rule off."""
    return threshold is not None and count >= threshold
