"""What the executor hands to the rules: one check's observations on every tree that it ran on."""

from dataclasses import dataclass

from pawlwork.gate.check import Check
from pawlwork.gate.finding import Finding
from pawlwork.gate.observation import Observation
from pawlwork.gate.rule_table import Rule, Severity
from pawlwork.text import one_line
from pawlwork.toolchains import commands
from pawlwork.toolchains.results import CaseResult


@dataclass
class CheckRuns:
    """Where two trees are the same, their fields hold the same object. Rules test for that with `is`."""

    check: Check
    base: Observation | None  # None if the base lacks the check, or the file that it is about.
    head: Observation  # The change.
    with_base_tests: Observation  # The change's source, with the base's tests and the base's runner set-up.
    with_new_runner: Observation  # The change's source, with the base's tests and the change's runner set-up.
    with_base_settings: Observation  # The change, without its edits to the settings of runners and linters.
    with_deleted_files: Observation | None = None  # Tests that lost parameters, with what the change deletes put back.

    @property
    def runs_tests(self) -> bool:
        return self.head.is_test_run or commands.runs_tests(self.check.command)

    @property
    def base_cases(self) -> dict[str, CaseResult]:
        return self.base.cases if self.base else {}

    @property
    def base_findings(self) -> list[Finding]:
        return self.base.findings if self.base else []

    @property
    def cases_on_both_sides(self) -> list[CaseResult]:
        return [*self.base_cases.values(), *self.head.cases.values()]

    def finding(
        self,
        rule: Rule,
        predicate: str,
        *,
        severity: Severity | None = None,
        path: str = "",
        line: int = 0,
        variant: str = "",
        subject: str = "",
        detail: str = "",
    ) -> Finding:
        """A finding about this check. Its message is the command, followed by `predicate`."""
        return Finding.of(
            rule,
            f"`{one_line(self.check.command)}` {predicate}",
            severity=severity,
            path=path,
            line=line,
            check=self.check.command,
            variant=variant,
            subject=subject,
            detail=detail,
        )
