"""The gate's result: checks, findings, and the verdict that they add up to. `decide_verdict` is the final rule.

These models are stored in journals and printed by `--json`, so fields keep their names, and new ones need defaults.
"""

from collections.abc import Iterable
from typing import Literal

from pydantic import Field

from pawlwork.engine.state import FrozenModel
from pawlwork.gate.check import CheckResult
from pawlwork.gate.finding import Finding
from pawlwork.gate.summaries import Proof, Reach, TestChanges
from pawlwork.gate.verdict_scope import describe_checked, describe_proved, describe_unchecked, describe_unproved


class Dependency(FrozenModel):
    name: str
    version: str  # As the manifest has it, so it may be a range or empty.
    manifest: str
    was: str | None = None  # The base's version, if the base has the package.

    def __str__(self) -> str:
        return f"{self.name} {self.version}".strip()


class Verdict(FrozenModel):
    verdict: Literal["pass", "fail", "suspect"]
    tree: str
    checks: list[CheckResult]
    tests: TestChanges = TestChanges()
    findings: list[Finding] = Field(default_factory=list)
    dependencies: list[Dependency] = Field(default_factory=list)  # Those that the change adds or changes.
    sandbox: str
    base: str | None = None  # The commit that the tree was compared with.
    reach: Reach | None = None
    proof: Proof | None = None  # Only with --prove.
    checked: list[str] = Field(default_factory=list)  # Phrases that say what the verdict is based on.
    not_checked: list[str] = Field(default_factory=list)  # Phrases that say what no check covered.

    def with_results(self, checks: list[CheckResult], findings: list[Finding]) -> "Verdict":
        """A copy with these checks and findings, in which everything that follows from them is decided again."""
        unchecked = describe_unchecked(checks, self.tests, findings)
        update = {
            "verdict": decide_verdict(checks, findings),
            "checks": checks,
            "findings": findings,
            "checked": [*describe_checked(checks), *describe_proved(self.reach, self.proof)],
            "not_checked": [*unchecked, *describe_unproved(self.reach, self.proof, findings)],
        }
        return self.model_copy(update=update)

    @property
    def passed(self) -> bool:
        return self.verdict == "pass"

    @property
    def failed_checks(self) -> list[CheckResult]:
        return [check for check in self.checks if not check.passed]

    @property
    def blocking_checks(self) -> list[CheckResult]:
        return [check for check in self.failed_checks if not check.tolerated]

    @property
    def objections(self) -> list[Finding]:
        """The findings that prevent a pass."""
        return [finding for finding in self.findings if finding.severity != "note"]

    @property
    def notes(self) -> list[Finding]:
        return [finding for finding in self.findings if finding.severity == "note"]

    @property
    def hints(self) -> list[str]:
        return [finding.message for finding in self.findings if finding.definition.is_hint]

    @property
    def can_be_accepted(self) -> bool:
        """Whether only findings prevent a pass, and a person is allowed to accept all of them."""
        if not self.objections or self.blocking_checks:
            return False
        return all(finding.definition.can_be_accepted for finding in self.objections)

    def result_of(self, command: str | None) -> CheckResult | None:
        for check in self.checks:
            if check.command == command:
                return check
        return None


def decide_verdict(checks: Iterable[CheckResult], findings: Iterable[Finding]) -> Literal["pass", "fail", "suspect"]:
    severities = {finding.severity for finding in findings}
    if "fail" in severities:
        return "fail"
    if any(not check.passed and not check.tolerated for check in checks):
        return "fail"
    if "suspect" in severities:
        return "suspect"
    return "pass"
