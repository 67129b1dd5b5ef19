"""All that one check showed on one tree."""

from collections.abc import Sequence
from functools import cached_property

from pydantic import BaseModel, ConfigDict

from pawlwork.engine.state import FrozenModel
from pawlwork.gate.runners.tally import Tally
from pawlwork.gate.verdict import CheckResult, Finding
from pawlwork.toolchains.diagnostics import Diagnostic
from pawlwork.toolchains.results import CaseOutcome, CaseResult


class Gap(FrozenModel):
    """Tests that fail or are skipped for want of something that the gate lacks."""

    tests: Sequence[str]
    unseen: Sequence[str] = ()  # Those that have no result at all without it.
    advice: str


class Observation(BaseModel):
    model_config = ConfigDict(defer_build=True)

    result: CheckResult
    cases: dict[str, CaseResult] = {}
    diagnostics: list[Diagnostic] = []
    findings: list[Finding] = []
    was_stopped: bool = False  # At a limit on time, output, memory or processes.
    is_test_run: bool = False  # A runner was seen, if only to say that it found no test.
    is_incomplete: bool = False  # Its failure may have kept tests or later steps from running.
    tally: Tally | None = None  # Where there are no single results.
    # Filled in by running tests again.
    repeats: dict[str, int] = {}
    wavering: set[str] = set()
    gaps: list[Gap] = []
    gaps_key: str = ""  # Of the experiments that found them.

    @cached_property
    def failing(self) -> list[str]:
        return [test for test, case in self.cases.items() if case.outcome == "failed"]

    @cached_property
    def skipped(self) -> list[str]:
        return [test for test, case in self.cases.items() if case.outcome == "skipped"]

    @property
    def has_failed(self) -> bool:
        return not self.result.passed or bool(self.failing)

    @property
    def has_a_pass(self) -> bool:
        return any(case.outcome == "passed" for case in self.cases.values())

    def outcome_of(self, test: str) -> CaseOutcome | None:
        return self.cases[test].outcome if test in self.cases else None

    def failed_suite_of(self, case: CaseResult) -> CaseResult | None:
        """The file, class or package around a test, if it failed as a whole."""
        return next((suite for suite in self._failed_suites if suite.may_contain(case)), None)

    @cached_property
    def _failed_suites(self) -> list[CaseResult]:
        return [case for case in self.cases.values() if case.is_suite and case.outcome == "failed"]

    @property
    def is_empty_pass(self) -> bool:
        """As `go test -run` and `cargo test` give for a test that is not written yet."""
        return self.result.passed and self.is_test_run and not self.has_a_pass
