"""What the runs of one check say about one of the base's tests."""

from dataclasses import dataclass

from pawlwork.gate.execution.check_runs import CheckRuns
from pawlwork.gate.observation import Observation
from pawlwork.gate.runners import failures
from pawlwork.toolchains.results import CaseOutcome, CaseResult


@dataclass(frozen=True)
class TestHistory:
    """A test's "old form" is the test as the base has it, run on the change's source."""

    case: CaseResult
    runs: CheckRuns
    on_base: CaseOutcome | None
    in_old_form: CaseOutcome | None
    was_flaky_on_base: bool

    @classmethod
    def of(cls, case: CaseResult, runs: CheckRuns, relocated: CaseResult | None = None) -> "TestHistory":
        """`relocated` is its old form, if the change's source gives that another id."""
        was_flaky_on_base = bool(runs.base and case.id in runs.base.flaky)
        is_still_flaky = was_flaky_on_base and case.id in runs.with_base_tests.flaky
        in_old_form = "passed" if is_still_flaky else _outcome_in_old_form(runs, relocated or case)
        return cls(case, runs, _outcome_on_base(runs.base, case), in_old_form, was_flaky_on_base)

    @property
    def old_form_cannot_run(self) -> bool:
        """Whether the old form does not even load or compile."""
        observation = self.runs.with_base_tests
        if self.in_old_form or self.case.is_suite or observation is self.runs.head:
            return False
        return was_cut_off(observation, self.case)

    @property
    def old_form_fails(self) -> bool:
        return self.in_old_form == "failed" or self.old_form_cannot_run

    @property
    def old_form_fails_as_expected(self) -> bool:
        old_form = self.runs.with_base_tests.cases.get(self.case.id)
        return self.in_old_form == "skipped" and old_form is not None and old_form.is_expected_failure

    @property
    def old_form_is_newly_skipped(self) -> bool:
        """Whether it ran on the base, and is skipped on the change's source, alone or with its whole file."""
        if self.on_base not in ("passed", "failed") or self.case.id not in self.runs.base_cases:
            return False
        if self.in_old_form:
            return self.in_old_form == "skipped"
        observation = self.runs.with_base_tests
        skipped = [observation.cases[test] for test in observation.skipped]
        return any(suite.is_suite and suite.may_contain(self.case) for suite in skipped)

    @property
    def breaks_with_deleted_files(self) -> bool:
        """Whether a case of the same function passed on the base, and fails once the deleted files are back."""
        observation = self.runs.with_deleted_files
        base = self.runs.base
        if not observation or not base:
            return False
        for test in observation.failing:
            failure = observation.cases[test]
            is_same_function = (failure.file, failure.name) == (self.case.file, self.case.name)
            if is_same_function and base.outcome_of(test) == "passed" and test not in base.flaky:
                return True
        return False

    @property
    def old_form_error(self) -> str:
        observation = self.runs.with_base_tests
        if self.case.id in observation.cases:
            return observation.cases[self.case.id].message
        return observation.result.output


def was_cut_off(observation: Observation, case: CaseResult, ran_elsewhere: bool = False) -> bool:
    """Whether a test has no result because the run crashed or stopped, rather than because the test is gone."""
    if observation.result.passed:
        return False
    if not observation.cases or observation.was_stopped:
        return True
    if observation.is_incomplete and not ran_elsewhere:
        return True
    return observation.failed_suite_of(case) is not None


def _outcome_on_base(base: Observation | None, case: CaseResult) -> CaseOutcome | None:
    """A test that the base could not even load or compile counts as failing there."""
    if not base:
        return None
    if case.id in base.cases:
        return base.outcome_of(case.id)
    if was_cut_off(base, case):
        return "failed"
    return None


def _outcome_in_old_form(runs: CheckRuns, case: CaseResult) -> CaseOutcome | None:
    """If the test fails only for lack of the runner's new set-up, the run with that set-up counts instead."""
    old_runner = runs.with_base_tests
    new_runner = runs.with_new_runner
    outcome = old_runner.outcome_of(case.id)
    if outcome in ("passed", "skipped") or new_runner is old_runner:
        return outcome

    failure = old_runner.cases.get(case.id) or old_runner.failed_suite_of(case)
    error = failure.message if failure else old_runner.result.output
    if not failures.is_setup_error(error):
        return outcome

    if case.id in new_runner.cases:
        return new_runner.outcome_of(case.id)

    # A file that failed to load has no result of its own once it loads. Its tests have.
    newly_loaded = [loaded for test, loaded in new_runner.cases.items() if test not in old_runner.cases]
    if case.is_suite and any(case.may_contain(loaded) for loaded in newly_loaded):
        return "passed"
    return outcome
