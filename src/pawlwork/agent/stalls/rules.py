"""The rules over an agent's steps. Each step costs the same, however many came before."""

from collections import Counter, deque
from collections.abc import Iterable
from typing import NamedTuple

from pawlwork.agent.stalls.steps import AgentStep
from pawlwork.config.settings import Settings

_MEMORY = 100  # Steps. What lies further back is not a loop.
_RECENT = 20
_GRACE = 2  # More of the same, after an intervention, before the next.
_WANDERING_GRACE = 10


class Stall(NamedTuple):
    rule: str
    evidence: str
    steps: list[int]  # Those that brought nothing new, by their numbers from 0.


class _Seen(NamedTuple):
    number: int
    step: AgentStep
    is_stale: bool  # The same call gave the same result before.
    is_idle: bool  # Any rule counts it against the agent.


class _Run(NamedTuple):
    """One call with one result, or one command with one failure."""

    times: int
    last: int
    failure: int | None = None


class StallRules:
    def __init__(self, settings: Settings, may_edit: bool = True) -> None:
        self._settings, self._may_edit = settings, may_edit
        self._memory: deque[_Seen] = deque()
        self._results: dict[tuple[int, int], _Run] = {}
        self._failures: dict[int, _Run] = {}
        self._targets, self._states = set[str](), Counter[str]()
        self._state: str | None = None
        self.count = self._refusals = self._misses = self._signs = 0
        self._last_edit = self._last_new_target = self._last_stall = -1

    def observe(self, step: AgentStep) -> Stall | None:
        number, self.count = self.count, self.count + 1
        times, failures, returns = (
            self._count_result(step, number),
            self._count_failure(step, number),
            self._count_state(step),
        )
        self._count_refusal(step)
        self._memory.append(_Seen(number, step, times > 1, max(times, failures, returns) > 1 or step.is_refused))
        self._count_edit(step, number)
        if len(self._memory) > _MEMORY:
            self._forget(self._memory.popleft())
        if not (found := self._broken_rule(step, times, failures, returns) or self._wandering(number)):
            return None
        self._signs += 1
        if self._last_stall >= 0 and self._signs < (_WANDERING_GRACE if found[0] == "wandering" else _GRACE):
            return None
        self._signs, self._last_stall = 0, number
        idle = [
            each.number
            for each in self._memory
            if each.is_idle or (found[0] == "wandering" and each.number > self._last_edit)
        ]
        return Stall(*found, idle)

    def forget_reads(self) -> None:
        """Once results have left the agent's context, it is right to fetch them again."""
        for each in self._memory:
            if each.step.kind == "read":
                self._results.pop((each.step.call, each.step.result), None)

    def _broken_rule(self, step: AgentStep, times: int, failures: int, returns: int) -> tuple[str, str] | None:
        settings, said = self._settings, f": {step.said}" if step.said else ""
        if _reaches(returns, settings.stall_returns):
            return "tree-returned", f"The files have been in this same state {returns} times, now after `{step.shown}`."
        if _reaches(times, settings.stall_repeats):
            rule = "re-reading" if step.kind == "read" else "repeated-call"
            return rule, f"`{step.shown}` gave the same result {times} times{said}"
        if _reaches(self._refusals, settings.stall_refusals):
            return "refused-calls", f"{self._refusals} calls in a row were refused, the last being `{step.shown}`{said}"
        if _reaches(self._misses // 2, settings.stall_refusals):
            return (
                "failing-calls",
                f"{self._misses} different calls in a row failed, the last being `{step.shown}`{said}",
            )
        if _reaches(failures, settings.stall_same_failure):
            return "same-failure", f"`{step.shown}` failed in the same way after {failures - 1} edits{said}"
        if times > 1 and _reaches(stale := self._stale_steps(), settings.stall_stale_steps):
            return (
                "nothing-new",
                f"{stale} of the last {_RECENT} steps repeated an earlier one, such as `{step.shown}`.",
            )
        return None

    def _wandering(self, number: int) -> tuple[str, str] | None:
        if self._may_edit and _reaches(steps := number - self._last_edit, self._settings.stall_wandering):
            return "wandering", f"{steps} steps have passed without an edit."
        return None

    def _count_result(self, step: AgentStep, number: int) -> int:
        """Checking again after an edit is no repeat while all is well, nor while the work moves on to other files."""
        earlier = self._results.get(key := (step.call, step.result), _Run(0, number))
        has_moved_on = earlier.last < (self._last_edit if step.is_success else self._last_new_target)
        is_excused = has_moved_on and step.failure is None and step.kind != "edit"
        self._results[key] = _Run(1 if is_excused else earlier.times + 1, number)
        return self._results[key].times

    def _count_failure(self, step: AgentStep, number: int) -> int:
        if step.kind != "run":
            return 0
        earlier = self._failures.pop(step.call, _Run(0, -2, step.failure))
        if step.failure is None:
            return 0
        times = earlier.times + (earlier.last < self._last_edit) if earlier.failure == step.failure else 1
        self._failures[step.call] = _Run(times, number, step.failure)
        return times

    def _count_refusal(self, step: AgentStep) -> None:
        """A poll may fail many times before it succeeds, so a call that is made again adds no miss."""
        is_new = not self._memory or self._memory[-1].step.call != step.call
        self._refusals = self._refusals + 1 if step.is_refused else 0
        self._misses = self._misses + is_new if step.failure is not None else 0

    def _count_state(self, step: AgentStep) -> int:
        if not step.state or step.state == self._state:
            return 0
        self._state = step.state
        self._states[step.state] += 1
        return self._states[step.state]

    def _count_edit(self, step: AgentStep, number: int) -> None:
        if step.kind == "edit" and not step.is_refused:
            self._last_edit = number
            self._last_new_target = self._last_new_target if step.target in self._targets else number
            self._targets.add(step.target)

    def _stale_steps(self) -> int:
        return sum(self._memory[-back].is_stale for back in range(1, min(_RECENT, len(self._memory)) + 1))

    def _forget(self, old: _Seen) -> None:
        key = old.step.call, old.step.result
        if key in self._results and self._results[key].last == old.number:
            del self._results[key]
        if old.step.call in self._failures and self._failures[old.step.call].last == old.number:
            del self._failures[old.step.call]


def _reaches(count: int, threshold: int | None) -> bool:
    return threshold is not None and count >= threshold


def find_first_stall(steps: Iterable[AgentStep], settings: Settings) -> tuple[int, Stall] | None:
    rules = StallRules(settings)
    return next(((number, stall) for number, step in enumerate(steps) if (stall := rules.observe(step))), None)
