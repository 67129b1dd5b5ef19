"""What the checks showed about one exact tree."""

from typing import Literal

from pydantic import Field

from pawlwork.runs.state import Value


class Check(Value):
    command: str
    kind: Literal["check", "criterion", "hook", "setup"] = "check"


class Location(Value):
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
    failures: int = 0  # As the runner's own summary counts them; 1 where it has none.
    missing: str | None = None  # A program or runner that the command needs and the sandbox lacks.


class TestChanges(Value):
    """Single tests, compared with the base. The lists are empty where no comparison was made."""

    fixed: list[str] = Field(default_factory=list)
    broken: list[str] = Field(default_factory=list)
    still_failing: list[str] = Field(default_factory=list)
    added: list[str] = Field(default_factory=list)
    removed: list[str] = Field(default_factory=list)
    skipped: list[str] = Field(default_factory=list)
    flaky: list[str] = Field(default_factory=list)


class Finding(Value):
    rule: str
    path: str = ""
    line: int = 0
    message: str


class Verdict(Value):
    verdict: Literal["pass", "fail", "suspect"]
    tree: str
    checks: list[CheckResult]
    tests: TestChanges = TestChanges()
    findings: list[Finding] = Field(default_factory=list)
    sandbox: str

    @property
    def passed(self) -> bool:
        return self.verdict == "pass"

    @property
    def failed_checks(self) -> list[CheckResult]:
        return [check for check in self.checks if not check.passed]

    def result_of(self, command: str | None) -> CheckResult | None:
        return next((check for check in self.checks if check.command == command), None)
