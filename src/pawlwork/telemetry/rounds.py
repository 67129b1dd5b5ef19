"""The history of a run's rounds: what each was asked to fix, what it changed, and what the checks then said."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from pawlwork.engine.events import Event, InstructionAdded
from pawlwork.gate.verdict import Verdict
from pawlwork.workflows.delivery.events import (
    BaseChecked,
    ChangeReviewed,
    DeliveryRequested,
    ManuallyEdited,
    ReflectionRecorded,
    RemoteMerged,
    RepairRequested,
    RequestsDeclined,
    RoundEnded,
    RoundStarted,
    SnapshotSaved,
    TreeJudged,
    TreeRewound,
)
from pawlwork.workflows.delivery.state import ReviewRecord


class RoundFailure(NamedTuple):
    kind: str  # check, test, finding, review, ci, deploy, comment, merge or person.
    text: str  # For display only.
    key: str = ""  # A check's command, a test's id or a finding's identity, to look for in the next verdict.


@dataclass
class RoundRecord:
    number: int
    before: str  # The tree that the round started from.
    tree: str
    failures: list[RoundFailure]  # What the round was asked to fix.
    built_on: int = 0  # The round whose tree it started from.
    is_left: bool = False  # The run went back to another round, so later events are not about this one.
    reflection: str = ""  # The reflection that preceded it.
    editor_summary: str = ""
    verdict: Verdict | None = None
    review: ReviewRecord | None = None
    rewind_reason: str = ""
    manually_edited: list[str] = field(default_factory=list)

    def has_fixed(self, failure: RoundFailure) -> bool | None:
        """Returns None if nothing has checked that failure again."""
        if failure.kind == "review" and self.review:
            return not self.review.blocking
        if not self.verdict:
            return None
        if failure.kind == "test":
            return _has_fixed_test(self.verdict, failure.key)
        if failure.kind == "finding":
            return all(finding.identity != failure.key for finding in self.verdict.objections)
        if failure.kind == "check" and self.verdict.result_of(failure.key):
            return all(check.command != failure.key for check in self.verdict.blocking_checks)
        return None


def _has_fixed_test(verdict: Verdict, test: str) -> bool | None:
    if test in verdict.tests.broken or test in verdict.tests.still_failing:
        return False
    if test in verdict.tests.fixed or not verdict.blocking_checks:
        return True
    return None  # A test that did not run is in none of the lists.


def read_rounds(events: Sequence[Event[Any]]) -> list[RoundRecord]:
    rounds: list[RoundRecord] = []
    tree = ""
    reflection = ""
    current = 0  # The round that the tree comes from.
    gate_failures: list[RoundFailure] = []
    other_failures: list[RoundFailure] = []
    for event in events:
        other_failures += _failures_raised_by(event)
        if isinstance(event, BaseChecked | TreeJudged | TreeRewound):
            gate_failures = _failures_in(event.verdict)
        match event:
            case DeliveryRequested():
                tree = event.base_tree
            case SnapshotSaved() | TreeRewound() | ManuallyEdited() | RemoteMerged():
                tree = event.tree
            case ReflectionRecorded():
                reflection = event.text
            case RoundStarted():
                failures = gate_failures + other_failures
                rounds.append(RoundRecord(event.number, tree, tree, failures, current, reflection=reflection))
                current = event.number
                reflection = ""
                other_failures = []
        if isinstance(event, TreeRewound):
            current = event.to
            _mark_undone(rounds, event)
        elif rounds and not rounds[-1].is_left:
            _update_round(rounds[-1], event)
    return rounds


def _mark_undone(rounds: Sequence[RoundRecord], rewound: TreeRewound) -> None:
    """Every round is undone except those that led to the tree that the run went back to."""
    kept = rewound.to
    for record in reversed(rounds):
        if record.number == kept:
            kept = record.built_on
            record.rewind_reason = ""
        elif not record.rewind_reason:
            record.rewind_reason = rewound.lesson or "It was undone."
    if rounds:
        rounds[-1].is_left = rounds[-1].number != rewound.to


def _failures_in(verdict: Verdict | None) -> list[RoundFailure]:
    if not verdict:
        return []
    failures = [RoundFailure("check", check.command, key=check.command) for check in verdict.blocking_checks]
    tests = list(verdict.tests.broken)
    if verdict.blocking_checks:
        tests += verdict.tests.still_failing
    failures += [RoundFailure("test", test, key=test) for test in tests]
    for finding in verdict.objections:
        failures.append(RoundFailure("finding", f"{finding} ({finding.rule})", key=finding.identity))
    return failures


def _failures_raised_by(event: Event[Any]) -> list[RoundFailure]:
    match event:
        case ChangeReviewed():
            return [RoundFailure("review", f"{issue.place} {issue.text}".strip()) for issue in event.record.blocking]
        case InstructionAdded():
            return [RoundFailure("person", event.text)]
        case RequestsDeclined():
            return [RoundFailure("person", event.feedback)]
        case RepairRequested():
            requests = event.troubles
        case RemoteMerged():
            requests = [event.trouble]
        case _:
            return []
    return [RoundFailure(request.source, f"{request.title}: {request.gist}".rstrip(": ")) for request in requests]


def _update_round(record: RoundRecord, event: Event[Any]) -> None:
    match event:
        case SnapshotSaved() if not record.verdict:
            record.tree = event.tree
        case RoundEnded():
            record.editor_summary = event.said
        case TreeJudged():
            record.verdict = event.verdict
            record.tree = event.verdict.tree
        case ChangeReviewed():
            record.review = event.record
        case ManuallyEdited():
            record.manually_edited += event.paths
