"""Which tests reach each changed statement, from what the probes reported during the run on the change."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Literal

from pawlwork.gate.changed_code import ChangedCode, ChangedStatement
from pawlwork.gate.execution.check_runs import CheckRuns
from pawlwork.gate.summaries import Reach
from pawlwork.toolchains import commands
from pawlwork.toolchains.results import CaseResult

# "excused" means that only tests that fail or are skipped reach it.
ReachStatus = Literal["reached", "excused", "unreached", "unmeasured"]
_BEFORE_A_NAME = re.compile(r" |::")


@dataclass
class Reachers:
    """The tests of one check that reach one statement."""

    runs: CheckRuns
    cases: list[CaseResult] = field(default_factory=list)
    has_unnamed: bool = False  # It also ran outside any test, or in one that the probe could not name.

    @property
    def passing(self) -> list[CaseResult]:
        return [case for case in self.cases if case.outcome == "passed"]

    @property
    def may_include_a_pass(self) -> bool:
        head = self.runs.head
        return bool(self.passing) or (self.has_unnamed and (head.has_passing_test or head.result.passed))


class ReachMap:
    def __init__(self, code: ChangedCode, all_runs: Sequence[CheckRuns]) -> None:
        self.code = code
        self.checks = [runs for runs in all_runs if _may_run_code(runs)]
        # A build that rejects an edit is no test that notices it.
        self.checks = [runs for runs in self.checks if _runs_code(runs)] or self.checks
        self.loaded_paths: set[str] = set()
        self._reachers: dict[ChangedStatement, list[Reachers]] = {statement: [] for statement in code.statements}
        unseen_paths: set[str] = set()
        for runs in self.checks:
            if runs.head.hits:
                self.loaded_paths |= runs.head.hits.loaded_paths
                unseen_paths |= runs.head.hits.unseen_paths
                self._add_hits(runs, runs.head.hits.tests_by_site)

        if not all(map(_ran_whole_with_probes, self.checks)):
            unseen_paths = {statement.path for statement in code.statements}
            self.loaded_paths = set()
        unseen_paths -= self.loaded_paths
        self._unmeasured = {statement for statement in code.statements if statement.path in unseen_paths}

    def reachers_of(self, statement: ChangedStatement) -> list[Reachers]:
        return self._reachers.get(statement, [])

    def status_of(self, statement: ChangedStatement) -> ReachStatus:
        if any(reachers.may_include_a_pass for reachers in self._reachers[statement]):
            return "reached"
        if statement in self._unmeasured:
            return "unmeasured"
        return "excused" if self._reachers[statement] else "unreached"

    def with_status(self, *statuses: ReachStatus) -> list[ChangedStatement]:
        return [statement for statement in self.code.statements if self.status_of(statement) in statuses]

    def distrust(self, statements: Iterable[ChangedStatement]) -> None:
        """For when an experiment has shown that the probes missed a test."""
        self._unmeasured.update(statements)

    def summary(self) -> Reach:
        unreached = lines_by_path(self.with_status("unreached", "excused"))
        measured = lines_by_path(self.with_status("reached", "unreached", "excused"))
        unmeasured = [*lines_by_path(self.with_status("unmeasured")), *self.code.unread_paths]
        lines = sum(map(len, measured.values()))
        reached = lines - sum(map(len, unreached.values()))
        return Reach(lines=lines, reached=reached, unreached=unreached, unmeasured=sorted(unmeasured))

    def _add_hits(self, runs: CheckRuns, tests_by_site: dict[int, set[str]]) -> None:
        cases_by_name: dict[str, list[CaseResult]] = {}
        for case in runs.head.cases.values():
            cases_by_name.setdefault(case.name, []).append(case)
        cases_by_name.pop("", None)

        for site, statement in enumerate(self.code.statements):
            if site not in tests_by_site:
                continue
            reachers = Reachers(runs)
            for test in sorted(tests_by_site[site]):
                cases = [runs.head.cases[test]] if test in runs.head.cases else _cases_named(test, cases_by_name)
                reachers.cases += cases
                reachers.has_unnamed |= not cases
            self._reachers[statement].append(reachers)


def lines_by_path(statements: Iterable[ChangedStatement]) -> dict[str, list[int]]:
    lines: dict[str, set[int]] = {}
    for statement in statements:
        lines.setdefault(statement.path, set()).update(statement.lines)
    return {path: sorted(lines[path]) for path in sorted(lines)}


def _cases_named(test: str, cases_by_name: dict[str, list[CaseResult]]) -> list[CaseResult]:
    """A probe may put the test's groups or modules before its name."""
    for start in [0, *(separator.end() for separator in _BEFORE_A_NAME.finditer(test))]:
        if test[start:] in cases_by_name:
            return cases_by_name[test[start:]]
    return []


def _may_run_code(runs: CheckRuns) -> bool:
    return not runs.check.subject and not commands.is_only_a_linter(runs.check.command)


def _runs_code(runs: CheckRuns) -> bool:
    return runs.runs_tests or bool(runs.head.hits and runs.head.hits.tests_by_site)


def _ran_whole_with_probes(runs: CheckRuns) -> bool:
    head = runs.head
    if head.was_stopped or head.is_incomplete or not head.hits:
        return False
    return head.result.passed or any(not case.is_suite for case in head.cases.values())
