"""The plan that the user approves, and its versions.

The docstrings of `Plan` and `Question`, and the descriptions of their fields, are what the planner reads.
"""

import re
from collections.abc import Iterable
from difflib import unified_diff
from typing import Annotated, Any, Literal

from pydantic import ConfigDict, Field, field_validator

from pawlwork.engine.state import FrozenModel, RunState

_HostCommand = Annotated[str, Field(max_length=10_000, pattern=r"^[^\x00]*\S[^\x00]*$")]


class Criterion(FrozenModel):
    text: str = Field(min_length=1, max_length=2000, description="What must be true when the work is done")
    check: str | None = Field(
        None,
        max_length=10_000,
        pattern=r"^[^\x00]*$",
        description="A shell command that exits 0 only if it is true. Leave it out if none can tell",
    )

    @field_validator("check")
    @classmethod
    def _blank_is_none(cls, check: str | None) -> str | None:
        if check is None:
            return None
        return check.strip() or None


class DeployCommands(FrozenModel):
    run: _HostCommand = Field(description="Deploys, or replaces what it deployed before, and returns")
    verify: _HostCommand = Field(description="Exits 0 only if the deployment does what the task asks")
    logs: _HostCommand | None = Field(None, description="Prints its latest logs, and returns")
    teardown: _HostCommand | None = Field(None, description="Takes it down")


class Plan(FrozenModel):
    """Submit the plan for a person's approval. This ends your turn."""

    model_config = ConfigDict(str_max_length=20_000)

    summary: str = Field(min_length=1, description="One paragraph: what will change, and why")
    assumptions: list[str] = Field(
        default_factory=list, max_length=50, description="What you chose where the task left a choice"
    )
    diagram: str = Field(description="A Mermaid flowchart of the parts involved, without a code fence")
    steps: list[str] = Field(min_length=1, max_length=100)
    files: list[str] = Field(max_length=500, description="Globs of the files that may change")
    criteria: list[Criterion] = Field(min_length=1, max_length=50)
    test_changes: list[str] = Field(default_factory=list, description="Globs of existing tests that must change")
    setup: str | None = Field(
        None,
        pattern=r"^[^\x00]*$",
        description="Only if the checks need it: a shell command that installs what the project's manifests do not",
    )
    checks: list[Annotated[str, Field(pattern=r"^[^\x00]*\S[^\x00]*$")]] = Field(
        default_factory=list, max_length=50, description="Commands to add to the project's checks, such as a new linter"
    )
    deploy: DeployCommands | None = Field(None, description="Only if you are asked for deployment commands")

    @property
    def criterion_commands(self) -> list[str]:
        return [criterion.check for criterion in self.criteria if criterion.check]

    @property
    def commands(self) -> list[str]:
        """Every command that must pass because the plan names it."""
        return list(dict.fromkeys([*self.checks, *self.criterion_commands]))

    @property
    def statements(self) -> list[str]:
        """Each thing that the plan says, on a line of its own, so that two versions can be compared."""
        criteria = [f"{item.text} ($ {item.check})" if item.check else item.text for item in self.criteria]
        parts: dict[str, Iterable[str | None]] = {
            "Summary": [self.summary],
            "Assumed": self.assumptions,
            "Step": self.steps,
            "File": self.files,
            "Test that may change": self.test_changes,
            "Criterion": criteria,
            "Set-up": [self.setup],
            "New check": self.checks,
            "Deployment": [f"{name}: {command}" for name, command in self.deploy or [] if command],
        }
        return [f"{label}: {text}" for label, texts in parts.items() for text in texts if text]

    @field_validator("diagram")
    @classmethod
    def _strip_code_fence(cls, diagram: str) -> str:
        return re.sub(r"^```\w*\n|\n?```$", "", diagram.strip())


class PlanVersion(FrozenModel):
    version: int
    plan: Plan
    status: Literal["proposed", "approved", "revised", "rejected"] = "proposed"
    feedback: str = ""
    passing_on_base: list[str] = Field(default_factory=list)  # Commands of criteria, which therefore prove nothing.
    setup_works_on_base: bool | None = None  # None if the plan has no set-up, or the base has nothing to try it on.
    replaced_checks: list[str] = Field(default_factory=list)  # Detected checks that do not work, and that it drops.

    def criteria_summary(self) -> list[dict[str, Any]]:
        criteria = []
        for criterion in self.plan.criteria:
            passes_on_base = criterion.check in self.passing_on_base
            criteria.append(criterion.model_dump() | {"passes_on_base": passes_on_base})
        return criteria

    def summary(self, previous: "PlanVersion | None") -> dict[str, Any]:
        version = self.model_dump(exclude={"plan", "passing_on_base"})
        changes = self._changes_since(previous) if previous else []
        return version | self.plan.model_dump() | {"criteria": self.criteria_summary(), "changes": changes}

    def _changes_since(self, previous: "PlanVersion") -> list[str]:
        """Lines that start with + or -."""
        lines = list(unified_diff(previous.plan.statements, self.plan.statements, n=0))[2:]
        return [f"{line[0]} {line[1:]}" for line in lines if not line.startswith("@@")]


class Question(FrozenModel):
    """Ask the person, if the task could mean different changes and the code does not settle it. This ends your turn."""

    question: str = Field(min_length=1, max_length=2000, description="One question, with the choices that you see")


class AskedQuestion(FrozenModel):
    question: str
    answer: str = ""  # Empty also if the person left the choice to the planner.


class PlanState(RunState):
    plans: list[PlanVersion] = Field(default_factory=list)
    questions: list[AskedQuestion] = Field(default_factory=list)

    @property
    def plan_summaries(self) -> list[dict[str, Any]]:
        return [version.summary(previous) for version, previous in zip(self.plans, [None, *self.plans], strict=False)]

    @property
    def plan(self) -> Plan | None:
        """The approved plan, if there is one."""
        if self.plans and self.plans[-1].status == "approved":
            return self.plans[-1].plan
        return None

    @property
    def planned_setup(self) -> str | None:
        return self.plan.setup if self.plan else None

    @property
    def sets_up_base_as_planned(self) -> bool:
        return bool(self.plan and self.plans[-1].setup_works_on_base)
