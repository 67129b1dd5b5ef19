"""What a delivery run's events add up to."""

from typing import Any, Literal

from pydantic import Field

from pawlwork.config.settings import Settings
from pawlwork.evidence.verdict import Check, Verdict
from pawlwork.runs.state import RunState, Value
from pawlwork.workflows.delivery.plan import Plan
from pawlwork.workflows.delivery.review import Issue, Review


class PlanVersion(Value):
    version: int
    plan: Plan
    status: Literal["proposed", "approved", "revised", "rejected"] = "proposed"
    feedback: str = ""


class ReviewRecord(Value):
    tree: str
    reviewer: str
    review: Review
    blocking: list[Issue]


class Round(Value):
    """What is known about the latest round."""

    number: int = 0
    tree: str | None = None  # The snapshot, once the editor is done.
    said: str = ""
    fault: str | None = None
    refused: list[str] = Field(default_factory=list)
    verdict: Verdict | None = None
    review: ReviewRecord | None = None
    reflection: str = ""


class DeliveryState(RunState):
    goal: str = ""
    settings: Settings = Settings()
    approves_itself: bool = False
    checkout: str = ""
    base: str = ""
    base_tree: str = ""
    branch: str = ""
    worktree: str = ""
    left_out: int = 0  # Uncommitted paths in the checkout.
    hook: str | None = None

    baseline: Verdict | None = None
    plans: list[PlanVersion] = Field(default_factory=list)
    round: Round = Round()
    previous: Round = Round()
    tree: str = ""  # The latest snapshot.
    progress: str = ""
    last_verdict: Verdict | None = None
    reviews: list[ReviewRecord] = Field(default_factory=list)
    best: tuple[int, ...] | None = None  # The smallest distance from done so far.
    failures: int = 0
    accepted: bool = False  # A person accepted the review's open issues.

    commit: str | None = None
    description: str | None = None
    patch: str | None = None

    @property
    def plan(self) -> Plan | None:
        return self.plans[-1].plan if self.plans and self.plans[-1].status == "approved" else None

    @property
    def checks(self) -> list[Check]:
        criteria = [criterion.check for criterion in self.plan.criteria if criterion.check] if self.plan else []
        commands = dict.fromkeys([*self.settings.checks, *criteria])
        return [Check(command=each, kind="check" if each in self.settings.checks else "criterion") for each in commands]

    @property
    def criteria(self) -> list[dict[str, Any]]:
        """Each criterion, and whether the latest verdict proves it."""
        passed = {check.command for check in self.last_verdict.checks if check.passed} if self.last_verdict else set()
        criteria = self.plan.criteria if self.plan else []
        return [{**criterion.model_dump(), "proven": criterion.check in passed} for criterion in criteria]

    def summary(self) -> dict[str, Any]:
        plans = [{**each.model_dump(exclude={"plan"}), **each.plan.model_dump()} for each in self.plans]
        return super().summary() | {
            "checkout": self.checkout,
            "base": self.base,
            "branch": self.branch,
            "tree": self.tree,
            "commit": self.commit,
            "worktree": self.worktree,
            "pull_request": None,
            "description": self.description,
            "patch": self.patch,
            "rounds": self.round.number,
            "plans": plans,
            "criteria": self.criteria,
            "verdict": self.last_verdict and self.last_verdict.model_dump(),
            "review": self.reviews[-1].review.model_dump() if self.reviews else None,
        }
