"""Everything that one check showed on one tree."""

from collections.abc import Sequence
from functools import cached_property

from pydantic import BaseModel, ConfigDict

from pawlwork.engine.state import FrozenModel
from pawlwork.gate.check import CheckResult
from pawlwork.gate.finding import Finding
from pawlwork.gate.gaps.advice import Advice
from pawlwork.gate.runners.tally import Tally
from pawlwork.toolchains.diagnostics import Diagnostic
from pawlwork.toolchains.results import CaseOutcome, CaseResult


class Gap(FrozenModel):
    """Tests that fail or are skipped because the sandbox lacks something."""

    tests: Sequence[str]
    missing_tests: Sequence[str] = ()  # Tests that have no result at all without it.
    advice: Advice


class Hits(BaseModel):
    """What the changed statements reported during one run."""

    model_config = ConfigDict(defer_build=True)

    tests_by_site: dict[int, set[str]] = {}  # As the probes name them. An empty name is any test, or none.
    loaded_paths: set[str] = set()
    unseen_paths: set[str] = set()  # These may have run without their probes.


class Observation(BaseModel):
    """The result cache stores these. Raise its format number when a field changes."""

    model_config = ConfigDict(defer_build=True)

    result: CheckResult
    cases: dict[str, CaseResult] = {}  # By test id.
    diagnostics: list[Diagnostic] = []
    findings: list[Finding] = []
    was_stopped: bool = False  # It hit a limit on time, output, memory or processes.
    is_test_run: bool = False  # A test runner ran, even if it found no test.
    is_incomplete: bool = False  # Its failure may have kept tests or later steps from running.
    tally: Tally | None = None  # The runner's own counts, if there are no per-test results.
    hits: Hits | None = None  # Only the run on the change has these.

    # These are filled in later, by running tests again.
    rerun_counts: dict[str, int] = {}
    flaky: set[str] = set()  # Tests that both passed and failed on this tree.
    gaps: list[Gap] = []
    gaps_key: str = ""  # Identifies the experiments that found the gaps.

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
    def has_passing_test(self) -> bool:
        return any(case.outcome == "passed" for case in self.cases.values())

    @property
    def has_counted_skips(self) -> bool:
        """Whether a runner without per-test results says that it skipped some."""
        return bool(self.tally and self.tally.skipped)

    @property
    def is_empty_pass(self) -> bool:
        """`go test -run` and `cargo test` exit 0 for a test that has not been written yet."""
        return self.result.passed and self.is_test_run and not self.has_passing_test

    def outcome_of(self, test: str) -> CaseOutcome | None:
        if test not in self.cases:
            return None
        return self.cases[test].outcome

    def failed_suite_of(self, case: CaseResult) -> CaseResult | None:
        """The file, class or package that contains a test, if it failed as a whole."""
        for suite in self._failed_suites:
            if suite.may_contain(case):
                return suite
        return None

    @cached_property
    def _failed_suites(self) -> list[CaseResult]:
        return [case for case in self.cases.values() if case.is_suite and case.outcome == "failed"]
