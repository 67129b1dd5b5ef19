"""The events of a delivery run."""

from typing import Literal

from pawlwork.config.settings import Settings
from pawlwork.evidence.presenting import Lines, check_line, finding_line, verdict_lines
from pawlwork.evidence.verdict import Verdict
from pawlwork.runs.events import Event
from pawlwork.text import one_line
from pawlwork.workflows.delivery.plan import Plan
from pawlwork.workflows.delivery.state import DeliveryState, PlanVersion, ReviewRecord, Round


class Requested(Event[DeliveryState]):
    tag = "delivery.requested/1"
    goal: str
    settings: Settings
    approves_itself: bool
    checkout: str
    base: str
    base_tree: str
    left_out: int
    progress: str

    def apply(self, state: DeliveryState) -> None:
        state.goal, state.settings, state.approves_itself = self.goal, self.settings, self.approves_itself
        state.checkout, state.base, state.left_out = self.checkout, self.base, self.left_out
        state.base_tree = state.tree = self.base_tree
        state.progress = self.progress


class Reconfigured(Event[DeliveryState]):
    tag = "delivery.reconfigured/1"
    settings: Settings

    def apply(self, state: DeliveryState) -> None:
        state.settings = self.settings


class Placed(Event[DeliveryState]):
    tag = "delivery.placed/1"
    branch: str
    worktree: str
    hook: str | None

    def apply(self, state: DeliveryState) -> None:
        state.branch, state.worktree, state.hook = self.branch, self.worktree, self.hook


class BaseChecked(Event[DeliveryState]):
    tag = "delivery.base_checked/1"
    verdict: Verdict

    def apply(self, state: DeliveryState) -> None:
        state.baseline = self.verdict

    def describe(self) -> Lines:
        lines = [*map(check_line, self.verdict.checks), *map(finding_line, self.verdict.findings)]
        return [("plain", f"before any work: {line}") for _, line in lines]


class PlanProposed(Event[DeliveryState]):
    tag = "delivery.plan_proposed/1"
    plan: Plan

    def apply(self, state: DeliveryState) -> None:
        state.plans.append(PlanVersion(version=len(state.plans) + 1, plan=self.plan))


class PlanDecided(Event[DeliveryState]):
    tag = "delivery.plan_decided/1"
    status: Literal["approved", "revised", "rejected"]
    feedback: str = ""

    def apply(self, state: DeliveryState) -> None:
        state.plans[-1] = state.plans[-1].model_copy(update={"status": self.status, "feedback": self.feedback})

    def describe(self) -> Lines:
        return [("plain", f"plan {self.status}{': ' if self.feedback else ''}{one_line(self.feedback)}")]


class RoundStarted(Event[DeliveryState]):
    tag = "delivery.round_started/1"
    number: int

    def apply(self, state: DeliveryState) -> None:
        shown = state.last_verdict.objections if state.last_verdict else []
        state.raised = list(dict.fromkeys([*state.raised, *(each.identity for each in shown)]))
        state.previous, state.round = state.round, Round(number=self.number)

    def describe(self) -> Lines:
        return [("plain", f"round {self.number}")]


class Saved(Event[DeliveryState]):
    """A snapshot of the worktree, with the progress file, which is in no tree."""

    tag = "delivery.saved/1"
    tree: str
    progress: str

    def apply(self, state: DeliveryState) -> None:
        state.tree, state.progress = self.tree, self.progress


class RoundEnded(Event[DeliveryState]):
    tag = "delivery.round_ended/1"
    said: str
    fault: str | None
    refused: list[str]

    def apply(self, state: DeliveryState) -> None:
        facts = {"tree": state.tree, "said": self.said, "fault": self.fault, "refused": self.refused}
        state.round = state.round.model_copy(update=facts)

    def describe(self) -> Lines:
        faults = [f"the editor {self.fault}"] if self.fault else []
        return [("warning", line) for line in faults + [f"left out: {why}" for why in self.refused]]


class Judged(Event[DeliveryState]):
    tag = "delivery.judged/1"
    verdict: Verdict

    def apply(self, state: DeliveryState) -> None:
        state.last_verdict, state.tree = self.verdict, self.verdict.tree
        state.round = state.round.model_copy(update={"verdict": self.verdict})

    def describe(self) -> Lines:
        return verdict_lines(self.verdict)


class Reviewed(Event[DeliveryState]):
    tag = "delivery.reviewed/1"
    record: ReviewRecord

    def apply(self, state: DeliveryState) -> None:
        state.reviews.append(self.record)
        state.round = state.round.model_copy(update={"review": self.record})

    def describe(self) -> Lines:
        record = self.record
        issues: Lines = [("plain", f"  {each.place} {one_line(each.text, 200)}") for each in record.review.issues]
        return [("bad" if record.blocking else "good", f"review: {record.review.result}"), *issues]


class Scored(Event[DeliveryState]):
    """The controller's count after a round that was not the last."""

    tag = "delivery.scored/1"
    best: tuple[int, ...] | None
    failures: int
    best_round: int | None = None
    setbacks: int = 0

    def apply(self, state: DeliveryState) -> None:
        state.best, state.failures = self.best, self.failures
        state.best_round, state.setbacks = self.best_round, self.setbacks


class Rewound(Event[DeliveryState]):
    """The tree is that of an earlier round again, which is then the one to beat."""

    tag = "delivery.rewound/1"
    to: int
    tree: str
    progress: str
    verdict: Verdict | None
    lesson: str
    best: tuple[int, ...] | None
    failures: int

    def apply(self, state: DeliveryState) -> None:
        state.tree, state.progress, state.last_verdict = self.tree, self.progress, self.verdict
        state.best, state.best_round, state.failures, state.setbacks = self.best, self.to, self.failures, 0
        # A delivery that stopped halfway was of another tree.
        state.own_commits, state.commit = [*filter(None, [state.commit]), *state.own_commits], None
        state.accepted = False
        review = next((record for record in reversed(state.reviews) if record.tree == self.tree), None)
        state.round = Round(
            number=state.round.number, tree=self.tree, verdict=self.verdict, review=review, undone=self.lesson
        )

    def describe(self) -> Lines:
        return [("warning", f"back to the tree of round {self.to}" if self.to else "back to the base")]


class LeftOnBranch(Event[DeliveryState]):
    tag = "delivery.left_on_branch/1"
    commit: str
    round: int

    def apply(self, state: DeliveryState) -> None:
        state.own_commits.append(self.commit)
        state.round_on_branch = self.round


class Reflected(Event[DeliveryState]):
    tag = "delivery.reflected/1"
    text: str

    def apply(self, state: DeliveryState) -> None:
        state.round = state.round.model_copy(update={"reflection": self.text})


class Accepted(Event[DeliveryState]):
    tag = "delivery.accepted/1"

    def apply(self, state: DeliveryState) -> None:
        state.accepted = True

    def describe(self) -> Lines:
        return [("warning", "a person accepted what was still open")]


class Committed(Event[DeliveryState]):
    tag = "delivery.committed/1"
    commit: str

    def apply(self, state: DeliveryState) -> None:
        state.commit = self.commit


class Published(Event[DeliveryState]):
    tag = "delivery.published/1"
    patch: str
    description: str | None

    def apply(self, state: DeliveryState) -> None:
        state.patch, state.description = self.patch, self.description
