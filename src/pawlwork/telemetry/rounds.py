"""A run's rounds: what each was asked to mend, what it changed, and what the evidence then said."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from pawlwork.engine.events import Event, InstructionAdded
from pawlwork.gate.verdict import Verdict
from pawlwork.workflows.delivery.events import (
    BaseChecked,
    ChangeReviewed,
    DeliveryRequested,
    ReflectionRecorded,
    RoundEnded,
    RoundStarted,
    SnapshotSaved,
    TreeJudged,
    TreeRewound,
)
from pawlwork.workflows.delivery.events.publish import RemoteMerged, RepairRequested
from pawlwork.workflows.delivery.events.steering import ManuallyEdited, RequestsDeclined
from pawlwork.workflows.delivery.state import ReviewRecord


class RoundFailure(NamedTuple):
    kind: str  # check, test, finding, review, ci, deploy, comment, merge or person.
    text: str
    identity: str = ""  # By which the gate's next verdict tells whether it is still there.


@dataclass
class RoundRecord:
    number: int
    before: str
    tree: str
    answers: list[RoundFailure]
    reflection: str = ""  # Which came before it.
    said: str = ""
    verdict: Verdict | None = None
    review: ReviewRecord | None = None
    undone: str = ""
    hand_edited: list[str] = field(default_factory=list)

    def has_mended(self, failure: RoundFailure) -> bool | None:
        """None where nothing has looked again."""
        if failure.kind == "review":
            return not self.review.blocking if self.review else None
        if not failure.identity or not self.verdict:
            return None
        if failure.kind == "test":  # One that did not run is in no list.
            tests = self.verdict.tests
            is_seen = failure.text in tests.fixed or not self.verdict.blocking_checks
            return False if failure.text in (*tests.broken, *tests.still_failing) else is_seen or None
        left = {each.identity for each in failures_in(self.verdict)}
        has_run = failure.kind != "check" or self.verdict.result_of(failure.text)
        return failure.identity not in left if has_run else None


def failures_in(verdict: Verdict) -> Iterator[RoundFailure]:
    for check in verdict.blocking_checks:
        yield RoundFailure("check", check.command, f"check {check.command}")
    for test in [*verdict.tests.broken, *verdict.tests.still_failing * bool(verdict.blocking_checks)]:
        yield RoundFailure("test", test, f"test {test}")
    for finding in verdict.blocking_findings:
        yield RoundFailure("finding", f"{finding} ({finding.rule})", finding.identity)


def read_rounds(events: Sequence[Event[Any]]) -> list[RoundRecord]:
    rounds: list[RoundRecord] = []
    tree, reflection, gate, others = "", "", list[RoundFailure](), list[RoundFailure]()
    for event in events:
        others += _raised_by(event)
        match event:
            case DeliveryRequested():
                tree = event.base_tree
            case BaseChecked() | TreeJudged() | TreeRewound():
                gate = list(failures_in(event.verdict)) if event.verdict else []
            case ReflectionRecorded():
                reflection = event.text
            case RoundStarted():
                rounds.append(RoundRecord(event.number, tree, tree, [*gate, *others], reflection))
                reflection, others = "", []
        tree = event.tree if isinstance(event, SnapshotSaved | TreeRewound | ManuallyEdited | RemoteMerged) else tree
        if rounds:
            _note(rounds[-1], event)
    return rounds


def _raised_by(event: Event[Any]) -> list[RoundFailure]:
    match event:
        case ChangeReviewed():
            return [RoundFailure("review", f"{each.place} {each.text}".strip()) for each in event.record.blocking]
        case RepairRequested() | RemoteMerged():
            troubles = event.troubles if isinstance(event, RepairRequested) else [event.trouble]
            return [RoundFailure(each.source, f"{each.title}: {each.gist}".rstrip(": ")) for each in troubles]
        case InstructionAdded() | RequestsDeclined():
            return [RoundFailure("person", event.text if isinstance(event, InstructionAdded) else event.feedback)]
    return []


def _note(record: RoundRecord, event: Event[Any]) -> None:
    match event:
        case SnapshotSaved() if not record.verdict and not record.undone:
            record.tree = event.tree
        case RoundEnded():
            record.said = event.said
        case TreeJudged() if not record.undone:
            record.verdict, record.tree = event.verdict, event.verdict.tree
        case ChangeReviewed():
            record.review = event.record
        case ManuallyEdited():
            record.hand_edited = [*record.hand_edited, *event.paths]
        case TreeRewound():
            record.undone = event.lesson or "It was undone."
