"""What the checks showed about one exact tree."""

import re
from collections.abc import Iterable
from typing import Literal

from pydantic import Field

from pawlwork.engine.state import FrozenModel
from pawlwork.text import one_line

Severity = Literal["fail", "suspect", "note"]
SANDBOX_HINT = "sandbox"
LENT_SECRET = "lent-secret"
MISSING_EVIDENCE = "missing-evidence"
INCOMPLETE_TREE = ("setup-failed", "empty-submodule", "unfiltered")


class Check(FrozenModel):
    command: str
    kind: Literal["check", "criterion", "hidden", "hook", "setup"] = "check"
    required: bool = True  # It must pass. Otherwise it must be no worse than on the base.
    subject: str | None = None  # The one script, chart or manifest that a detected check is about.
    is_new: bool = False  # It was detected in the change, and the base lacks it.


class Location(FrozenModel):
    path: str
    line: int

    def __str__(self) -> str:
        return f"{self.path}:{self.line}"


class CheckResult(Check):
    passed: bool
    seconds: float
    ending: str  # Such as "exit status 1" or "timed out after 10m".
    log: str  # The file with the whole output.
    output: str = ""  # Of a failed check: the start and the end.
    locations: list[Location] = Field(default_factory=list)
    failures: int = 0  # Failed tests, or a linter's findings; 1 where neither can be counted.
    missing: str | None = None  # A program or runner that the command needs and the sandbox lacks.
    judged_by: Literal["tests", "findings", "exit status"] = "exit status"
    tests: int = 0
    skipped: int = 0  # Of those tests.
    skip_reasons: list[str] = Field(default_factory=list)
    is_empty_pass: bool = False  # A test runner exited 0, and no test passed.
    passed_on_base: bool | None = None
    tolerated: bool = False  # It failed, and that alone does not fail the verdict.

    @property
    def status_text(self) -> str:
        if self.passed:
            return "passed"
        if self.tolerated:
            return f"not checked, since {self.missing} is missing" if self.missing else "fails, as on the base"
        return f"failed, {self.ending}"

    @property
    def missing_program_message(self) -> str:
        return (
            f"`{one_line(self.command)}` needs {self.missing}, which the sandbox lacks. "
            "Put it on PATH, or install it with --setup. --readable shows a folder to the sandbox."
        )


class TestChanges(FrozenModel):
    """Single tests, compared with the base. One that passes on both sides is in no list."""

    fixed: list[str] = Field(default_factory=list)
    broken: list[str] = Field(default_factory=list)
    still_failing: list[str] = Field(default_factory=list)
    added: list[str] = Field(default_factory=list)
    removed: list[str] = Field(default_factory=list)
    skipped: list[str] = Field(default_factory=list)
    flaky: list[str] = Field(default_factory=list)

    @property
    def groups(self) -> dict[str, list[str]]:
        """The lists that hold something, by a name for people."""
        return {name.replace("_", " "): tests for name, tests in self if tests}


class Finding(FrozenModel):
    rule: str
    path: str = ""
    line: int = 0
    message: str
    severity: Severity = "note"

    @property
    def identity(self) -> str:
        """What stays the same while lines shift and errors change. A message starts with its test or function."""
        gist = re.sub(r":\d+", "", self.message.partition(" As the base")[0])
        return f"{self.rule} {self.path} {gist[:200]}"

    def __str__(self) -> str:
        return f"{self.place} {self.message}".strip()

    @property
    def place(self) -> str:
        return f"{self.path}:{self.line}" if self.line else self.path


class Dependency(FrozenModel):
    name: str
    version: str  # As the manifest has it, so perhaps a range, or nothing.
    manifest: str
    was: str | None = None  # The base's version, if it has the package.

    def __str__(self) -> str:
        return f"{self.name} {self.version}".strip()


class Verdict(FrozenModel):
    verdict: Literal["pass", "fail", "suspect"]
    tree: str
    checks: list[CheckResult]
    tests: TestChanges = TestChanges()
    findings: list[Finding] = Field(default_factory=list)
    dependencies: list[Dependency] = Field(
        default_factory=list
    )  # Those that the change adds, or asks another version of.
    sandbox: str
    base: str | None = None  # The commit that the tree was compared with.
    checked: list[str] = Field(default_factory=list)  # What the verdict rests on, in a phrase each,
    not_checked: list[str] = Field(default_factory=list)  # and what nothing looked at.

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
    def blocking_findings(self) -> list[Finding]:
        """The findings that stand between the tree and a pass."""
        return [finding for finding in self.findings if finding.severity != "note"]

    @property
    def notes(self) -> list[Finding]:
        return [finding for finding in self.findings if finding.severity == "note"]

    @property
    def hints(self) -> list[str]:
        return [finding.message for finding in self.findings if finding.rule in (SANDBOX_HINT, MISSING_EVIDENCE)]

    @property
    def can_be_accepted(self) -> bool:
        """Whether a person who accepted the objections would be left with a pass. Nobody can accept a leak."""
        rules = {finding.rule for finding in self.blocking_findings}
        return bool(rules) and LENT_SECRET not in rules and not self.blocking_checks

    def result_of(self, command: str | None) -> CheckResult | None:
        return next((check for check in self.checks if check.command == command), None)


def decide_verdict(checks: Iterable[CheckResult], findings: Iterable[Finding]) -> Literal["pass", "fail", "suspect"]:
    severities = {finding.severity for finding in findings}
    if "fail" in severities or any(not check.passed and not check.tolerated for check in checks):
        return "fail"
    return "suspect" if "suspect" in severities else "pass"
