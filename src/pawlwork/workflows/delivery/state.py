"""What a delivery run's events add up to."""

from typing import Any, Literal

from pydantic import Field

from pawlwork.config.settings import Settings
from pawlwork.evidence.assembly import checks_of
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
    undone: str = ""  # Why the tree was put back to an earlier round's.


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
    best_round: int | None = None  # Whose tree that was. 0 is the base.
    failures: int = 0
    setbacks: int = 0  # Rounds in a row that were worse than the best.
    raised: list[str] = Field(default_factory=list)  # The findings that an editor was shown.
    accepted: bool = False  # A person accepted the review's open issues and the verdict's findings.

    own_commits: list[str] = Field(default_factory=list)  # Of unfinished work. The last is on the branch.
    round_on_branch: int | None = None
    commit: str | None = None
    description: str | None = None
    patch: str | None = None

    @property
    def plan(self) -> Plan | None:
        return self.plans[-1].plan if self.plans and self.plans[-1].status == "approved" else None

    @property
    def checks(self) -> list[Check]:
        criteria = [criterion.check for criterion in self.plan.criteria if criterion.check] if self.plan else []
        return checks_of(self.settings, criteria)

    @property
    def criteria(self) -> list[dict[str, Any]]:
        """Each criterion, and whether the latest verdict proves it."""
        passed = {check.command for check in self.last_verdict.checks if check.passed} if self.last_verdict else set()
        criteria = self.plan.criteria if self.plan else []
        return [{**criterion.model_dump(), "proven": criterion.check in passed} for criterion in criteria]

    def summary(self) -> dict[str, Any]:
        plans = [{**each.model_dump(exclude={"plan"}), **each.plan.model_dump()} for each in self.plans]
        is_unfinished = self.round_on_branch and not self.commit
        return super().summary() | {
            "checkout": self.checkout,
            "base": self.base,
            "branch": self.branch,
            "tree": self.tree,
            "commit": self.commit,
            "unfinished": {"round": self.round_on_branch, "commit": self.own_commits[-1]} if is_unfinished else None,
            "accepted": self.accepted,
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
