"""The events of a delivery run."""

from typing import Literal

from pydantic import Field

from pawlwork.agent.events import describe_stall
from pawlwork.config.settings import Settings
from pawlwork.engine.events import Event
from pawlwork.engine.state import StallRemedy
from pawlwork.gate.report import TerminalLines, check_line, finding_line, verdict_lines
from pawlwork.gate.verdict import LENT_SECRET, SANDBOX_HINT, Verdict
from pawlwork.text import one_line
from pawlwork.workflows.delivery.events.gate_settings import changes_the_gate
from pawlwork.workflows.delivery.progress.todos import Todo
from pawlwork.workflows.delivery.state import (
    DeliveryState,
    PlanVersion,
    RepositoryOrigin,
    ReviewRecord,
    Round,
    TickReview,
)
from pawlwork.workflows.delivery.state.plan import Plan
from pawlwork.workflows.delivery.state.review import ReviewIssue


class DeliveryRequested(Event[DeliveryState]):
    tag = "delivery.requested/1"
    goal: str
    settings: Settings
    approves_itself: bool
    checkout: str
    base: str
    base_tree: str
    left_out: int
    progress: str
    contract: list[Todo] = Field(default_factory=list)
    is_new_project: bool = False
    started_on: str = ""
    issue: int | None = None
    schedule: str | None = None

    def apply(self, state: DeliveryState) -> None:
        state.goal, state.settings, state.approves_itself = self.goal, self.settings, self.approves_itself
        state.checkout, state.base, state.left_out = self.checkout, self.base, self.left_out
        state.base_tree = state.tree = self.base_tree
        state.progress, state.contract = self.progress, self.contract
        state.is_new_project, state.started_on = self.is_new_project, self.started_on
        state.issue, state.schedule = self.issue, self.schedule


class SubmittedToCluster(Event[DeliveryState]):
    tag = "delivery.handed_over/1"
    checkout: str
    origins: dict[str, RepositoryOrigin]

    def apply(self, state: DeliveryState) -> None:
        state.submitted_from, state.origins = self.checkout, self.origins


class SettingsChanged(Event[DeliveryState]):
    tag = "delivery.reconfigured/1"
    settings: Settings

    def apply(self, state: DeliveryState) -> None:
        if changes_the_gate(state.settings, self.settings):
            state.judged_anew = []
            state.best = None
        state.settings = self.settings


class VerdictInvalidated(Event[DeliveryState]):
    """The checks now run in other surroundings, so no earlier verdict is a measure."""

    tag = "delivery.reconsidered/1"

    def apply(self, state: DeliveryState) -> None:
        state.round = state.round.model_copy(
            update={"verdict": None, "stall": None, "undone": "", "is_judged_again": True}
        )
        state.best = None
        state.reset_failure_counts()
        state.discard_partial_delivery()


class WorktreeAssigned(Event[DeliveryState]):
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

    def describe(self) -> TerminalLines:
        findings = [each for each in self.verdict.findings if each.rule != SANDBOX_HINT]
        lines = [*map(check_line, self.verdict.checks), *map(finding_line, findings)]
        hints: TerminalLines = [("warning", f"before any work: {hint}") for hint in self.verdict.hints]
        return [*(("plain", f"before any work: {line}") for _, line in lines), *hints]


class CodeAudited(Event[DeliveryState]):
    tag = "delivery.audited/1"
    todos: list[Todo]
    progress: str

    def apply(self, state: DeliveryState) -> None:
        state.progress, state.contract = self.progress, [*state.contract, *self.todos]

    def describe(self) -> TerminalLines:
        return [("plain", f"TODO: {one_line(todo.text, 200)}") for todo in self.todos] or [
            ("good", "the audit adds no TODO")
        ]


class PlanProposed(Event[DeliveryState]):
    tag = "delivery.plan_proposed/1"
    plan: Plan
    passing_on_base: list[str] = Field(default_factory=list)

    def apply(self, state: DeliveryState) -> None:
        state.plans.append(
            PlanVersion(version=len(state.plans) + 1, plan=self.plan, passing_on_base=self.passing_on_base)
        )

    def describe(self) -> TerminalLines:
        return [
            ("warning", f"`{one_line(each)}` passes already, so it proves nothing") for each in self.passing_on_base
        ]


class PlanDecided(Event[DeliveryState]):
    tag = "delivery.plan_decided/1"
    status: Literal["approved", "revised", "rejected"]
    feedback: str = ""

    def apply(self, state: DeliveryState) -> None:
        state.plans[-1] = state.plans[-1].model_copy(update={"status": self.status, "feedback": self.feedback})

    def describe(self) -> TerminalLines:
        return [("plain", f"plan {self.status}{': ' if self.feedback else ''}{one_line(self.feedback)}")]


class RoundStarted(Event[DeliveryState]):
    tag = "delivery.round_started/1"
    number: int

    def apply(self, state: DeliveryState) -> None:
        shown = state.last_verdict.blocking_findings if state.last_verdict else []
        state.raised = list(dict.fromkeys([*state.raised, *(each.identity for each in shown)]))
        if state.has_unread_instructions("editor"):
            state.reset_failure_counts()
            state.discard_partial_delivery()
        state.previous, state.round = state.round, Round(number=self.number)

    def describe(self) -> TerminalLines:
        return [("plain", f"round {self.number}")]


class SnapshotSaved(Event[DeliveryState]):
    """A snapshot of the worktree, with the progress file, which is in no tree."""

    tag = "delivery.saved/1"
    tree: str
    progress: str

    def apply(self, state: DeliveryState) -> None:
        state.tree, state.progress, state.checkpoint = self.tree, self.progress, None


class CheckpointSaved(Event[DeliveryState]):
    """In a cluster, what a tool call has left. Whoever takes the run over starts from it."""

    tag = "delivery.checkpointed/1"
    tree: str
    progress: str

    def apply(self, state: DeliveryState) -> None:
        state.checkpoint = self.tree, self.progress


class RoundEnded(Event[DeliveryState]):
    tag = "delivery.round_ended/1"
    said: str
    fault: str | None
    refused: list[str]
    restored: list[str] = Field(default_factory=list)
    stall: str | None = None

    def apply(self, state: DeliveryState) -> None:
        facts = self.model_dump(include={"said", "fault", "refused", "restored", "stall"})
        state.round = state.round.model_copy(update=facts | {"tree": state.tree})

    def describe(self) -> TerminalLines:
        faults = [f"the editor {self.fault}"] if self.fault else []
        restored = [
            f"put back, since a starting TODO cannot be changed: {one_line(each)}" for each in self.restored[:10]
        ]
        return [("warning", line) for line in faults + restored + [f"left out: {why}" for why in self.refused]]


class TreeJudged(Event[DeliveryState]):
    tag = "delivery.judged/1"
    verdict: Verdict

    def apply(self, state: DeliveryState) -> None:
        state.last_verdict, state.tree = self.verdict, self.verdict.tree
        if state.judged_anew is not None:
            state.judged_anew.append(self.verdict.tree)
        theirs = [
            each for each in self.verdict.blocking_findings if state.round.is_by_hand and each.path in state.hand_edited
        ]
        state.hand_findings = [*state.hand_findings, *(each.identity for each in theirs if each.rule != LENT_SECRET)]
        state.found |= {check.command: check for check in self.verdict.checks if check.is_new}
        state.round = state.round.model_copy(update={"verdict": self.verdict})

    def describe(self) -> TerminalLines:
        return verdict_lines(self.verdict)


class ChangeReviewed(Event[DeliveryState]):
    tag = "delivery.reviewed/1"
    record: ReviewRecord

    def apply(self, state: DeliveryState) -> None:
        state.reviews.append(self.record)
        state.round = state.round.model_copy(update={"review": self.record})

    def describe(self) -> TerminalLines:
        record = self.record
        issues: TerminalLines = [
            ("plain", f"  {each.place} {one_line(each.text, 200)}") for each in record.review.issues
        ]
        return [("bad" if record.blocking else "good", f"review: {record.review.result}"), *issues]


class TicksJudged(Event[DeliveryState]):
    tag = "delivery.ticks_judged/1"
    confirmed: list[str]
    refused: list[str]
    issues: list[ReviewIssue]
    reviewer: str | None  # None where no reviewer was asked.
    progress: str

    def apply(self, state: DeliveryState) -> None:
        state.progress = self.progress
        state.confirmed = [name for name in (*state.confirmed, *self.confirmed) if name not in self.refused]
        state.unreviewed = [name for name in state.unreviewed if name not in (*self.confirmed, *self.refused)]
        if not self.reviewer:
            state.unreviewed += self.confirmed
        ticks = TickReview(confirmed=self.confirmed, refused=self.refused, issues=self.issues)
        state.round = state.round.model_copy(update={"ticks": ticks})

    def describe(self) -> TerminalLines:
        lines: TerminalLines
        if self.reviewer:
            lines = [("good", f"TODO confirmed: {one_line(name)}") for name in self.confirmed]
        else:
            lines = [("plain", f"TODO claimed, and not reviewed: {one_line(name)}") for name in self.confirmed]
        lines += [("bad", f"TODO not done, so open again: {one_line(name)}") for name in self.refused]
        return lines + [("plain", f"  {each.place} {one_line(each.text, 200)}") for each in self.issues]


class RoundScored(Event[DeliveryState]):
    """The controller's count after a round that was not the last."""

    tag = "delivery.scored/1"
    best: tuple[int, ...] | None
    failures: int
    best_round: int | None = None
    setbacks: int = 0

    def apply(self, state: DeliveryState) -> None:
        state.best, state.failures = self.best, self.failures
        state.best_round, state.setbacks = self.best_round, self.setbacks
        if not self.failures:
            state.reset_stall_counts()


class RoundStalled(Event[DeliveryState]):
    tag = "delivery.stagnated/1"
    rule: str
    evidence: str
    remedy: StallRemedy

    def apply(self, state: DeliveryState) -> None:
        state.add_intervention("editor", self.rule, self.evidence, self.remedy)
        state.stagnant_rounds += 1
        state.round = state.round.model_copy(update={"stall" if self.remedy == "halt" else "nudge": self.evidence})

    def describe(self) -> TerminalLines:
        return [describe_stall(self.rule, self.evidence, self.remedy)]


class StallCountsReset(Event[DeliveryState]):
    """The run ends as stalled. Whoever resumes it gets every remedy again."""

    tag = "delivery.gave_in/1"

    def apply(self, state: DeliveryState) -> None:
        state.reset_stall_counts()


class TreeRewound(Event[DeliveryState]):
    """The tree is that of an earlier round again, which is then the one to beat."""

    tag = "delivery.rewound/1"
    to: int
    tree: str
    progress: str
    verdict: Verdict | None
    lesson: str
    confirmed: list[str] = Field(default_factory=list)
    best: tuple[int, ...] | None
    failures: int

    def apply(self, state: DeliveryState) -> None:
        state.tree, state.progress, state.last_verdict = self.tree, self.progress, self.verdict
        state.best, state.best_round, state.failures, state.setbacks = self.best, self.to, self.failures, 0
        state.found = {each.command: each for each in self.verdict.checks if each.is_new} if self.verdict else {}
        state.confirmed = self.confirmed
        state.discard_partial_delivery()
        review = next((record for record in reversed(state.reviews) if record.tree == self.tree), None)
        state.round = Round(
            number=state.round.number, tree=self.tree, verdict=self.verdict, review=review, undone=self.lesson
        )

    def describe(self) -> TerminalLines:
        return [("warning", f"back to the tree of round {self.to}" if self.to else "back to the base")]


class UnfinishedWorkCommitted(Event[DeliveryState]):
    tag = "delivery.left_on_branch/1"
    commit: str
    round: int

    def apply(self, state: DeliveryState) -> None:
        state.own_commits.append(self.commit)
        state.round_on_branch = self.round


class ReflectionRecorded(Event[DeliveryState]):
    tag = "delivery.reflected/1"
    text: str

    def apply(self, state: DeliveryState) -> None:
        state.round = state.round.model_copy(update={"reflection": self.text})


class ChangeCommitted(Event[DeliveryState]):
    tag = "delivery.committed/1"
    commit: str

    def apply(self, state: DeliveryState) -> None:
        state.commit = self.commit

    def describe(self) -> TerminalLines:
        return [("plain", f"the commit is {self.commit[:10]}")]


class DeliveryCompleted(Event[DeliveryState]):
    tag = "delivery.published/1"
    patch: str
    description: str | None
    edited: list[str] = Field(default_factory=list)  # Since the last delivery,
    recoveries: list[str] = Field(default_factory=list)  # and the recovery commands that ran meanwhile.

    def apply(self, state: DeliveryState) -> None:
        state.patch, state.description = self.patch, self.description
        is_changed = state.tree != state.unchanged_tree
        answer = state.commit, is_changed, state.round.said, self.edited, self.recoveries
        answered = [each.to_repair(*answer) for each in state.troubles]
        state.repairs, state.troubles, state.merged = [*state.repairs, *answered], [], []
