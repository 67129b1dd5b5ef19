"""A check, and how one run of it ended.

These models are stored in journals and printed by `--json`, so fields keep their names, and new ones need defaults.
"""

from typing import Literal

from pydantic import Field, model_validator

from pawlwork.engine.state import FrozenModel
from pawlwork.gate import old_verdicts
from pawlwork.text import one_line

StepStatus = Literal["passed", "failed", "not run"]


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
