"""A run's rounds: what each was asked to mend, what it changed, and what the evidence then said."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from pawlwork.evidence.verdict import Verdict
from pawlwork.runs.events import Event, Told
from pawlwork.workflows.delivery.events import (
    BaseChecked,
    Judged,
    Reflected,
    Requested,
    Reviewed,
    Rewound,
    RoundEnded,
    RoundStarted,
    Saved,
)
from pawlwork.workflows.delivery.human_events import Declined, HandEdited
from pawlwork.workflows.delivery.shipping.events import CaughtUp, Troubled
from pawlwork.workflows.delivery.state import ReviewRecord


class Failure(NamedTuple):
    kind: str  # check, test, finding, review, ci, deploy, comment, merge or person.
    text: str
    identity: str = ""  # By which the gate's next verdict tells whether it is still there.


@dataclass
class RoundRecord:
    number: int
    before: str
    tree: str
    answers: list[Failure]
    reflection: str = ""  # Which came before it.
    said: str = ""
    verdict: Verdict | None = None
    review: ReviewRecord | None = None
    undone: str = ""
    hand_edited: list[str] = field(default_factory=list)

    def has_mended(self, failure: Failure) -> bool | None:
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


def failures_in(verdict: Verdict) -> Iterator[Failure]:
    for check in verdict.blocking_checks:
        yield Failure("check", check.command, f"check {check.command}")
    for test in [*verdict.tests.broken, *verdict.tests.still_failing * bool(verdict.blocking_checks)]:
        yield Failure("test", test, f"test {test}")
    for finding in verdict.objections:
        yield Failure("finding", f"{finding} ({finding.rule})", finding.identity)


def rounds_in(events: Sequence[Event[Any]]) -> list[RoundRecord]:
    rounds: list[RoundRecord] = []
    tree, reflection, gate, others = "", "", list[Failure](), list[Failure]()
    for event in events:
        others += _raised_by(event)
        match event:
            case Requested():
                tree = event.base_tree
            case BaseChecked() | Judged() | Rewound():
                gate = list(failures_in(event.verdict)) if event.verdict else []
            case Reflected():
                reflection = event.text
            case RoundStarted():
                rounds.append(RoundRecord(event.number, tree, tree, [*gate, *others], reflection))
                reflection, others = "", []
        tree = event.tree if isinstance(event, Saved | Rewound | HandEdited | CaughtUp) else tree
        if rounds:
            _note(rounds[-1], event)
    return rounds


def _raised_by(event: Event[Any]) -> list[Failure]:
    match event:
        case Reviewed():
            return [Failure("review", f"{each.place} {each.text}".strip()) for each in event.record.blocking]
        case Troubled() | CaughtUp():
            troubles = event.troubles if isinstance(event, Troubled) else [event.trouble]
            return [Failure(each.source, f"{each.title}: {each.gist}".rstrip(": ")) for each in troubles]
        case Told() | Declined():
            return [Failure("person", event.text if isinstance(event, Told) else event.feedback)]
    return []


def _note(record: RoundRecord, event: Event[Any]) -> None:
    match event:
        case Saved() if not record.verdict and not record.undone:
            record.tree = event.tree
        case RoundEnded():
            record.said = event.said
        case Judged() if not record.undone:
            record.verdict, record.tree = event.verdict, event.verdict.tree
        case Reviewed():
            record.review = event.record
        case HandEdited():
            record.hand_edited = [*record.hand_edited, *event.paths]
        case Rewound():
            record.undone = event.lesson or "It was undone."
