"""The gate's result: checks, findings, and the verdict that they add up to. `decide_verdict` is the final rule.

These models are stored in journals and printed by `--json`, so fields keep their names, and new ones need defaults.
"""

from collections.abc import Iterable, Sequence
from typing import Literal

from pydantic import Field, model_validator

from pawlwork.engine.state import FrozenModel
from pawlwork.gate import old_verdicts
from pawlwork.gate.finding_identity import build_identity
from pawlwork.gate.rule_table import RULES, Rule, Severity, rule_with_id
from pawlwork.quantities import count_of, format_lines
from pawlwork.text import one_line

StepStatus = Literal["passed", "failed", "not run"]

_SEVERITY_ORDER = ("fail", "suspect", "note")
_MAX_UNCHECKED_PATHS = 3


class Check(FrozenModel):
    command: str
    kind: Literal["check", "criterion", "hidden", "hook", "setup"] = "check"
    required: bool = True  # It must pass. Otherwise it only has to be no worse than on the base.
    subject: str | None = None  # The one script, chart or manifest that a detected check is about.
    is_new: bool = False  # It was detected in the change, and the base lacks it.
    is_detected: bool = False  # Nobody named it, so it may be the wrong command for this project.


class Location(FrozenModel):
    path: str
    line: int

    def __str__(self) -> str:
        return f"{self.path}:{self.line}"


class Step(FrozenModel):
    """One command of a compound check, such as `lint && vitest`."""

    command: str
    status: StepStatus
    is_linter: bool = False


class CheckResult(Check):
    passed: bool
    seconds: float
    ending: str  # For people, such as "exit status 1" or "timed out after 10m".
    exit_code: int | None = None  # None if Pawlwork stopped the command, or failed it despite its exit status.
    timed_out: bool = False
    log: str  # The file with the whole output.
    output: str = ""  # The start and the end of a failed check's output.
    locations: list[Location] = Field(default_factory=list)
    failures: int = 0  # Failed tests, or a linter's findings. It is 1 if neither can be counted.
    missing: str | None = None  # A program or runner that the command needs and the sandbox lacks.
    judged_by: Literal["tests", "findings", "exit status"] = "exit status"
    tests: int = 0
    skipped: int = 0  # How many of those tests were skipped.
    skip_reasons: list[str] = Field(default_factory=list)
    is_empty_pass: bool = False  # A test runner exited 0, but no test passed.
    steps: list[Step] = Field(default_factory=list)
    passed_on_base: bool | None = None
    tolerated: bool = False  # It failed, but that alone does not fail the verdict.

    @model_validator(mode="before")
    @classmethod
    def _upgrade_old_format(cls, data: object) -> object:
        if isinstance(data, dict) and "exit_code" not in data:
            return old_verdicts.check_result_fields(str(data.get("ending"))) | data
        return data

    @property
    def failed_steps(self) -> list[Step]:
        return [step for step in self.steps if step.status == "failed"]

    @property
    def tests_did_not_run(self) -> bool:
        """A linter's failure ended the check before any test had run."""
        was_cut_short = any(step.status == "not run" for step in self.steps)
        return was_cut_short and not self.tests and all(step.is_linter for step in self.failed_steps)

    @property
    def status_text(self) -> str:
        if self.passed:
            return "passed"
        if not self.tolerated:
            return f"failed, {self.ending}"
        if self.missing:
            return f"not checked, since {self.missing} is missing"
        return "fails, as on the base"

    @property
    def missing_program_message(self) -> str:
        return (
            f"`{one_line(self.command)}` needs {self.missing}, which the sandbox lacks. "
            "Put it on PATH, or install it with --setup. --readable shows a folder to the sandbox."
        )


class TestChanges(FrozenModel):
    """Test ids, grouped by how they differ from the base. A test that passes on both sides is in no list."""

    fixed: list[str] = Field(default_factory=list)
    broken: list[str] = Field(default_factory=list)
    still_failing: list[str] = Field(default_factory=list)
    added: list[str] = Field(default_factory=list)
    removed: list[str] = Field(default_factory=list)
    skipped: list[str] = Field(default_factory=list)
    flaky: list[str] = Field(default_factory=list)

    @property
    def groups(self) -> dict[str, list[str]]:
        """The lists that are not empty, by a name for display. A new test is in only one of them."""
        lists: dict[str, list[str]] = dict(self)
        listed_elsewhere = {*self.fixed, *self.broken, *self.skipped}
        lists["added"] = [test for test in self.added if test not in listed_elsewhere]
        return {name.replace("_", " "): tests for name, tests in lists.items() if tests}


class Finding(FrozenModel):
    """Something that a rule reports. Create one with `Finding.of`.

    `message` is only for people and models to read. Whatever code needs to know is in the other fields.
    """

    rule: str
    path: str = ""
    line: int = 0
    message: str
    severity: Severity = "note"
    accepted: bool = False  # A person accepted it earlier, so it is now a note.
    flag: str = ""  # The command-line flag that `advice` recommends, such as "--check-port 5432".
    diff: str = ""  # An edit that the message speaks of.

    # With the rule and the path, these make up the identity.
    test: str = ""  # The id of the test that it is about.
    check: str = ""  # The command of the check that it is about.
    variant: str = ""  # Which form it takes, if the rule has several.
    subject: str = ""  # Anything else that it is about, such as a function, a package or a program.
    detail: str = ""  # What the rule saw, such as a linter's message.
    advice: str = ""  # What the sandbox lacks, and the setting that provides it.

    @classmethod
    def of(
        cls,
        rule: Rule,
        message: str,
        *,
        severity: Severity | None = None,
        path: str = "",
        line: int = 0,
        test: str = "",
        check: str = "",
        variant: str = "",
        subject: str = "",
        detail: str = "",
        advice: str = "",
        flag: str = "",
    ) -> "Finding":
        """Put each value that varies in `message` into a field too. Otherwise a consent covers every value."""
        return cls(
            rule=rule.id,
            message=message,
            severity=severity or rule.severity,
            path=path,
            line=line,
            test=test,
            check=check,
            variant=variant,
            subject=subject,
            detail=detail,
            advice=advice,
            flag=flag,
        )

    @model_validator(mode="before")
    @classmethod
    def _upgrade_old_format(cls, data: object) -> object:
        if isinstance(data, dict) and "variant" not in data:
            return old_verdicts.finding_fields(str(data.get("rule")), str(data.get("message"))) | data
        return data

    @property
    def definition(self) -> Rule:
        """Its row in the rule table."""
        return rule_with_id(self.rule)

    @property
    def identity(self) -> str:
        """The same for as long as this is the same finding, however its line shifts or its message is worded."""
        fields = {
            "test": self.test,
            "check": one_line(self.check),
            "variant": self.variant,
            "subject": self.subject,
            "detail": self.detail,
            "advice": self.advice,
        }
        return build_identity(self.definition, self.path, fields)

    @property
    def place(self) -> str:
        if self.line:
            return f"{self.path}:{self.line}"
        return self.path

    def as_accepted(self) -> "Finding":
        message = f"{self.message} A person accepted that."
        return self.model_copy(update={"accepted": True, "severity": "note", "message": message})

    def __str__(self) -> str:
        return f"{self.place} {self.message}".strip()


class Dependency(FrozenModel):
    name: str
    version: str  # As the manifest has it, so it may be a range or empty.
    manifest: str
    was: str | None = None  # The base's version, if the base has the package.

    def __str__(self) -> str:
        return f"{self.name} {self.version}".strip()


class Reach(FrozenModel):
    """Counts the changed lines that have a statement."""

    lines: int
    reached: int
    unreached: dict[str, list[int]] = Field(default_factory=dict)  # By path.
    unmeasured: list[str] = Field(default_factory=list)  # Paths whose reach could not be recorded.


class Proof(FrozenModel):
    lines: int
    proved: int  # A test failed when the line was made wrong, and no mutant of it survived.
    without_mutants: int  # Lines that tests reach, and that had no telling way to be wrong.
    mutants: int
    left_out: dict[str, list[int]] = Field(default_factory=dict)  # Lines for which the time ran out, by path.

    def __str__(self) -> str:
        return f"{self.proved} of {count_of(self.lines, 'changed line')} proved"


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
        update = {
            "verdict": decide_verdict(checks, findings),
            "checks": checks,
            "findings": findings,
            "checked": [*_describe_checked(checks), *self._describe_proved()],
            "not_checked": [*_describe_unchecked(checks, self.tests, findings), *self._describe_unproved(findings)],
        }
        return self.model_copy(update=update)

    def _describe_proved(self) -> list[str]:
        if self.proof and self.proof.lines:
            return [str(self.proof)]
        if self.reach and self.reach.lines:
            return [f"{self.reach.reached} of {count_of(self.reach.lines, 'changed line')} reached by a passing test"]
        return []

    def _describe_unproved(self, findings: Sequence[Finding]) -> list[str]:
        reach = self.reach or Reach(lines=0, reached=0)
        named_already = _unchecked_paths(findings)
        unreached = {path: lines for path, lines in reach.unreached.items() if path not in named_already}
        unmeasured = [path for path in reach.unmeasured if path not in named_already]
        phrases = []
        if unreached:
            phrases.append(f"{_describe_lines(unreached)}, which no passing test reaches")
        if unmeasured:
            phrases.append(f"whether a test reaches the change to {_list_some(unmeasured)}")
        if self.proof and self.proof.left_out:
            phrases.append(f"mutants of {_describe_lines(self.proof.left_out)}, since --prove-timeout ran out")
        if self.proof and self.proof.without_mutants:
            phrases.append(f"{count_of(self.proof.without_mutants, 'reached line')} without a telling mutant")
        return phrases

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


def sort_by_severity(findings: Iterable[Finding]) -> list[Finding]:
    """The most severe come first. Duplicates are dropped."""
    distinct = dict.fromkeys(findings)
    return sorted(distinct, key=lambda finding: _SEVERITY_ORDER.index(finding.severity))


def _describe_lines(lines_by_path: dict[str, list[int]]) -> str:
    return _list_some([f"{format_lines(lines, max_ranges=4)} of {path}" for path, lines in lines_by_path.items()])


def _list_some(names: Sequence[str]) -> str:
    shown = [one_line(name, 150) for name in names[:_MAX_UNCHECKED_PATHS]]
    if len(names) > _MAX_UNCHECKED_PATHS:
        shown.append(count_of(len(names) - _MAX_UNCHECKED_PATHS, "more file"))
    return " and ".join(shown)


def _describe_checked(results: Sequence[CheckResult]) -> list[str]:
    phrases = []
    checked_files = set()
    for result in results:
        if result.missing:
            continue
        command = one_line(result.command, 60)
        if result.subject:
            checked_files.add(result.subject)
        elif result.tests:
            phrases.append(f"{count_of(result.tests - result.skipped, 'test')} by `{command}`")
        else:
            phrases.append(f"the {result.judged_by} of `{command}`")
    if checked_files:
        phrases.append(f"the form of {count_of(len(checked_files), 'deployment file')}")
    return phrases


def _unchecked_paths(findings: Sequence[Finding]) -> set[str]:
    return {finding.path for finding in findings if finding.definition.leaves_path_unchecked} - {""}


def _describe_unchecked(results: Sequence[CheckResult], tests: TestChanges, findings: Sequence[Finding]) -> list[str]:
    paths = sorted(_unchecked_paths(findings))
    phrases = [one_line(path, 100) for path in paths[:_MAX_UNCHECKED_PATHS]]
    if len(paths) > _MAX_UNCHECKED_PATHS:
        phrases.append(count_of(len(paths) - _MAX_UNCHECKED_PATHS, "more path"))

    reported_rules = {finding.rule for finding in findings}
    for rule in RULES.values():
        if rule.leaves_unchecked and rule.id in reported_rules:
            phrases.append(rule.leaves_unchecked)

    missing_programs = dict.fromkeys(result.missing for result in results if result.missing)
    for program in missing_programs:
        phrases.append(f"what needs {program}")

    skipped = sum(result.skipped for result in results)
    if skipped:
        phrases.append(count_of(skipped, "skipped test"))
    if any(result.tests_did_not_run for result in results):
        phrases.append("the tests that come after a failed linter")
    if tests.still_failing:
        phrases.append(f"what lies behind {count_of(len(tests.still_failing), 'old failure')}")
    return phrases
