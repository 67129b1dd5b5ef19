"""The events of a round: the editor's work, its verdict and its score, and what the ratchet does about them."""

from pydantic import Field

from pawlwork.agent.events import describe_stall
from pawlwork.engine.events import Event
from pawlwork.engine.state import StallRemedy
from pawlwork.gate.check import CheckResult
from pawlwork.gate.report import TerminalLines, verdict_lines
from pawlwork.gate.verdict import Verdict
from pawlwork.text import one_line
from pawlwork.workflows.delivery.state import DeliveryState, DescribedChange, Round, Score


class RoundStarted(Event[DeliveryState]):
    tag = "delivery.round_started/1"
    number: int

    def apply(self, state: DeliveryState) -> None:
        if state.last_verdict:
            shown = [finding.identity for finding in state.last_verdict.objections]
            state.raised = list(dict.fromkeys([*state.raised, *shown]))
        if state.has_unread_instructions("editor"):
            state.reset_failure_counts()
            state.discard_partial_delivery()
        state.previous = state.round
        state.round = Round(number=self.number, heard_before=state.heard.get("editor", 0))

    def describe(self) -> TerminalLines:
        return [("plain", f"round {self.number}")]


class SnapshotSaved(Event[DeliveryState]):
    """A snapshot of the worktree, with the progress file, which is in no tree."""

    tag = "delivery.saved/1"
    tree: str
    progress: str

    def apply(self, state: DeliveryState) -> None:
        state.tree = self.tree
        state.progress = self.progress
        state.checkpoint = None


class CheckpointSaved(Event[DeliveryState]):
    """In a cluster, the files after a tool call. A worker that takes over the run starts from them."""

    tag = "delivery.checkpointed/1"
    tree: str
    progress: str

    def apply(self, state: DeliveryState) -> None:
        state.checkpoint = (self.tree, self.progress)


class ChangeDescribed(Event[DeliveryState]):
    tag = "delivery.change_described/1"
    change: DescribedChange

    def apply(self, state: DeliveryState) -> None:
        state.change = self.change

    def describe(self) -> TerminalLines:
        return [("warning", f"caveat: {one_line(caveat, 300)}") for caveat in self.change.caveats]


class RoundEnded(Event[DeliveryState]):
    tag = "delivery.round_ended/1"
    said: str
    fault: str | None
    refused: list[str]
    restored: list[str] = Field(default_factory=list)
    stall: str | None = None

    def apply(self, state: DeliveryState) -> None:
        outcome = self.model_dump(include={"said", "fault", "refused", "restored", "stall"})
        state.update_round(tree=state.tree, was_halted=bool(self.stall), **outcome)

    def describe(self) -> TerminalLines:
        lines: TerminalLines = []
        if self.fault:
            lines.append(("warning", f"the editor {self.fault}"))
        for name in self.restored[:10]:
            lines.append(("warning", f"put back, since a starting TODO cannot be changed: {one_line(name)}"))
        for reason in self.refused:
            lines.append(("warning", f"left out: {reason}"))
        return lines


class TreeJudged(Event[DeliveryState]):
    tag = "delivery.judged/1"
    verdict: Verdict

    def apply(self, state: DeliveryState) -> None:
        state.last_verdict = self.verdict
        state.tree = self.verdict.tree
        if state.judged_anew is not None:
            state.judged_anew.append(self.verdict.tree)
        if state.round.is_by_hand:
            for finding in self.verdict.objections:
                if finding.path in state.hand_edited and finding.definition.can_be_accepted:
                    state.hand_findings = [*state.hand_findings, finding.identity]
        elif state.change and state.change.round == state.round.number and not state.round.is_merge:
            state.change = state.change.model_copy(update={"tree": state.change.tree or self.verdict.tree})
        state.found |= _new_checks(self.verdict)
        state.update_round(verdict=self.verdict)

    def describe(self) -> TerminalLines:
        return verdict_lines(self.verdict)


class VerdictInvalidated(Event[DeliveryState]):
    """The gate's settings have changed, so no earlier verdict or score counts."""

    tag = "delivery.reconsidered/1"

    def apply(self, state: DeliveryState) -> None:
        state.update_round(verdict=None, stall=None, undone="", undone_briefly="", is_judged_again=True)
        state.best = None
        state.reset_failure_counts()
        state.discard_partial_delivery()


class RoundScored(Event[DeliveryState]):
    """The ratchet's counts after a round."""

    tag = "delivery.scored/1"
    best: Score | None
    failures: int
    best_round: int | None = None
    setbacks: int = 0

    def apply(self, state: DeliveryState) -> None:
        state.best = self.best
        state.best_round = self.best_round
        state.failures = self.failures
        state.setbacks = self.setbacks
        if not self.failures:
            state.reset_stall_counts()


class ReflectionRecorded(Event[DeliveryState]):
    """Advice for the next round: the reflector's diagnosis, or the user's feedback."""

    tag = "delivery.reflected/1"
    text: str

    def apply(self, state: DeliveryState) -> None:
        state.update_round(reflection=self.text)


class RoundStalled(Event[DeliveryState]):
    tag = "delivery.stagnated/1"
    rule: str
    evidence: str
    remedy: StallRemedy

    def apply(self, state: DeliveryState) -> None:
        state.add_intervention("editor", self.rule, self.evidence, self.remedy)
        state.stagnant_rounds += 1
        if self.remedy == "halt":
            state.update_round(stall=self.evidence)
        else:
            state.update_round(nudge=self.evidence)

    def describe(self) -> TerminalLines:
        return [describe_stall(self.rule, self.evidence, self.remedy)]


class StallCountsReset(Event[DeliveryState]):
    """The run ends as stalled. If it is resumed, every remedy is tried again."""

    tag = "delivery.gave_in/1"

    def apply(self, state: DeliveryState) -> None:
        state.reset_stall_counts()


class TreeRewound(Event[DeliveryState]):
    """The tree is that of an earlier round again, which becomes the round to beat."""

    tag = "delivery.rewound/1"
    to: int
    tree: str
    progress: str
    verdict: Verdict | None
    lesson: str
    brief_lesson: str = ""  # For a small model's prompt, if it is shorter.
    confirmed: list[str] = Field(default_factory=list)
    best: Score | None
    failures: int
    change: DescribedChange | None = None

    def apply(self, state: DeliveryState) -> None:
        state.change = self.change
        state.tree = self.tree
        state.progress = self.progress
        state.last_verdict = self.verdict
        state.found = _new_checks(self.verdict) if self.verdict else {}
        state.confirmed = self.confirmed
        state.best = self.best
        state.best_round = self.to
        state.failures = self.failures
        state.setbacks = 0
        state.discard_partial_delivery()

        reviews = [record for record in state.reviews if record.tree == self.tree]
        state.round = Round(
            number=state.round.number,
            tree=self.tree,
            verdict=self.verdict,
            review=reviews[-1] if reviews else None,
            undone=self.lesson,
            undone_briefly=self.brief_lesson,
        )

    def describe(self) -> TerminalLines:
        if self.to:
            return [("warning", f"back to the tree of round {self.to}")]
        return [("warning", "back to the base")]


class UnfinishedWorkCommitted(Event[DeliveryState]):
    tag = "delivery.left_on_branch/1"
    commit: str
    round: int

    def apply(self, state: DeliveryState) -> None:
        state.own_commits.append(self.commit)
        state.round_on_branch = self.round


def _new_checks(verdict: Verdict) -> dict[str, CheckResult]:
    return {check.command: check for check in verdict.checks if check.is_new}
