"""The events of a delivery run."""

from typing import Literal

from pawlwork.config.settings import Settings
from pawlwork.evidence.failures import error_lines
from pawlwork.evidence.verdict import Verdict
from pawlwork.quantities import show_duration
from pawlwork.runs.events import Event, Tone
from pawlwork.text import one_line
from pawlwork.workflows.delivery.plan import Plan
from pawlwork.workflows.delivery.state import DeliveryState, PlanVersion, ReviewRecord, Round

Lines = list[tuple[Tone, str]]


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
        return [("plain", f"before any work: {line}") for _, line in _check_lines(self.verdict, errors=0)]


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
        return _check_lines(self.verdict, errors=2)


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

    def apply(self, state: DeliveryState) -> None:
        state.best, state.failures = self.best, self.failures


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
        return [("warning", "a person accepted the review's open issues")]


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


def _check_lines(verdict: Verdict, errors: int) -> Lines:
    lines: Lines = []
    for check in verdict.checks:
        outcome = "passed" if check.passed else f"failed, {check.ending}"
        summary = f"{one_line(check.command)}: {outcome} ({show_duration(check.seconds)})"
        lines.append(("good" if check.passed else "bad", summary))
        lines += [("detail", f"  {line}") for line in error_lines(check.output, 2)[:errors]]
    return lines + [("warning", finding.message) for finding in verdict.findings]
