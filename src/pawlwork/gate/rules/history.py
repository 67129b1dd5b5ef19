"""What each of a trial's runs says about one test of the base."""

from typing import NamedTuple

from pawlwork.gate.execution.executor import CheckRuns
from pawlwork.gate.observation import Observation
from pawlwork.gate.runners import failures
from pawlwork.toolchains.results import CaseOutcome, CaseResult


class History(NamedTuple):
    case: CaseResult
    trial: CheckRuns
    before: CaseOutcome | None  # On the base.
    judged: CaseOutcome | None  # In the base's form, on the new code.
    wavered: bool  # On the base.

    @classmethod
    def of(cls, case: CaseResult, trial: CheckRuns) -> "History":
        wavered = bool(trial.base and case.id in trial.base.wavering)
        is_chance = wavered and case.id in trial.base_tests.wavering
        return cls(case, trial, _before(trial.base, case), "passed" if is_chance else _judged(trial, case), wavered)

    @property
    def cannot_run(self) -> bool:
        """Whether the base's form of it does not even load or compile with the new code."""
        seen = self.trial.base_tests
        is_unrun = not self.judged and not self.case.is_suite and seen is not self.trial.head
        return is_unrun and was_cut_off(seen, self.case)

    @property
    def hides_a_failure(self) -> bool:
        return self.judged == "failed" or self.cannot_run

    @property
    def complaint(self) -> str:
        """What went wrong with the base's form of it."""
        seen = self.trial.base_tests
        return seen.cases[self.case.id].message if self.case.id in seen.cases else seen.result.output


def _before(base: Observation | None, case: CaseResult) -> CaseOutcome | None:
    """A test that the base could not even load or compile counts as failing there."""
    if not base or case.id in base.cases:
        return base.outcome_of(case.id) if base else None
    return "failed" if was_cut_off(base, case) else None


def _judged(trial: CheckRuns, case: CaseResult) -> CaseOutcome | None:
    """A failure that only the lack of the new set-up caused gives way to the run that had it."""
    seen, outcome = trial.base_tests, trial.base_tests.outcome_of(case.id)
    if outcome in ("passed", "skipped") or trial.own_runner is seen:
        return outcome
    cause = seen.cases.get(case.id) or seen.failed_suite_of(case)
    if not failures.is_setup_error(cause.message if cause else seen.result.output):
        return outcome
    loaded = (each for test, each in trial.own_runner.cases.items() if test not in seen.cases)
    has_loaded = case.is_suite and any(map(case.may_contain, loaded))
    return trial.own_runner.outcome_of(case.id) or ("passed" if has_loaded else outcome)


def was_cut_off(seen: Observation, case: CaseResult, ran_elsewhere: bool = False) -> bool:
    """Whether a test has no result because the run crashed, rather than because it is gone."""
    if seen.result.passed:
        return False
    is_stopped = seen.was_stopped or (seen.is_incomplete and not ran_elsewhere)
    return bool(not seen.cases or is_stopped or seen.failed_suite_of(case))
