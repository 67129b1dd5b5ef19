"""Draws corrections from the journal of a delivered run. Only a repair that was seen to work becomes one."""

import hashlib
from collections.abc import Iterable, Iterator
from contextlib import closing
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Any

from pawlwork.agent.stalls.steps import mask_volatile
from pawlwork.engine.events import Event
from pawlwork.errors import PawlError
from pawlwork.extras import has_knowledge_extra
from pawlwork.gate.runners.failures import error_lines
from pawlwork.gate.verdict import CheckResult
from pawlwork.redaction import redact
from pawlwork.text import clip
from pawlwork.workflows.delivery.events import (
    BaseChecked,
    DeliveryCompleted,
    ReflectionRecorded,
    RoundEnded,
    TreeJudged,
    TreeRewound,
)
from pawlwork.workflows.delivery.events.publish import (
    CiReported,
    DeployEnded,
    LiveCommandEnded,
    RemoteMerged,
    RepairRequested,
)
from pawlwork.workflows.delivery.job import DeliveryJob
from pawlwork.workflows.delivery.state.publish import RepairRequest
from pawlwork.workflows.knowledge.corrections_file import corrections_file


def failure_signature(checks: Iterable[CheckResult], troubles: Iterable[RepairRequest] = ()) -> str:
    """The lines by which one failure is told from another. A hidden check has none."""
    lines = [line for check in checks if check.kind != "hidden" for line in error_lines(check.output, 4)]
    return mask_volatile("\n".join([*lines[:8], *(each.gist for each in troubles if each.is_failure and each.gist)]))


@dataclass
class _Attempt:
    failure: str
    before: str  # The tree that failed,
    after: str = ""  # and the one that followed it.
    cause: str = ""
    said: str = ""
    commands: list[str] = field(default_factory=list)


class _Reader:
    """Of the gate's failures only the last counts. One from outside also does once another has taken its place."""

    def __init__(self) -> None:
        self._tree = ""
        self._open: dict[str, list[_Attempt]] = {"gate": [], "ci": [], "deploy": []}

    def mended(self, events: Iterable[Event[Any]]) -> Iterator[_Attempt]:
        for event in events:
            self._note(event)
            is_green = isinstance(event, CiReported) and event.report.state == "passed"
            is_verified = isinstance(event, DeployEnded) and not event.failure
            if (
                source := "gate"
                if isinstance(event, DeliveryCompleted)
                else "ci"
                if is_green
                else is_verified and "deploy"
            ):
                yield from (each for each in self._open[source] if each.failure and each.after)
                self._open[source] = []

    def _note(self, event: Event[Any]) -> None:
        latest = [attempts[-1] for attempts in self._open.values() if attempts]
        match event:
            case BaseChecked() | TreeJudged():
                self._tree = event.verdict.tree
                if failed := event.verdict.blocking_checks:
                    self._open["gate"] = [_Attempt(failure_signature(failed), self._tree)]
                for each in () if failed else latest:
                    each.after = self._tree
            case TreeRewound() | RemoteMerged():
                self._open["gate"] = []
            case RepairRequested():
                for source in ("ci", "deploy"):
                    if new := [each for each in event.troubles if each.source == source]:
                        kept = self._open[source][: -1 if new[0].repeats else None]
                        self._open[source] = [*kept, _Attempt(failure_signature([], new), self._tree)]
            case ReflectionRecorded() | RoundEnded() | LiveCommandEnded():
                for each in latest:
                    _explain(each, event)


def _explain(attempt: _Attempt, event: ReflectionRecorded | RoundEnded | LiveCommandEnded) -> None:
    if isinstance(event, ReflectionRecorded):
        attempt.cause = attempt.cause or event.text
    elif isinstance(event, RoundEnded):
        attempt.said = attempt.said or event.said
    else:
        attempt.commands.append(event.operation.name)


async def save_corrections(job: DeliveryJob) -> None:
    if not job.settings.learn or not has_knowledge_extra():
        return
    attempts = _Reader().mended(await job.run.journal.events(job.state.id))
    if not (mended := [each for each in attempts if each.before != each.after or each.commands]):
        return
    from pawlwork.knowledge.corrections import Correction, CorrectionStore  # NumPy is slow to import.

    def safe(text: str, limit: int) -> str:
        return clip(redact(job.mask(text), job.run.journal.redactor.secrets).strip(), limit)

    try:
        with closing(CorrectionStore(corrections_file(job.repository))) as kept:
            for each in mended:
                if not all(job.repository.resolve(f"{tree}^{{tree}}") for tree in (each.before, each.after)):
                    continue  # It was kept at an earlier delivery, and `pawl clean` has let its rounds go.
                ran = f"On the live system: {', '.join(each.commands)}\n" if each.commands else ""
                fix = ran + job.repository.diff(each.before, each.after).decode(errors="replace")
                name = hashlib.sha256((job.corrections_scope + each.failure).encode()).hexdigest()[:8]
                texts = safe(each.failure, 2000), safe(each.cause or each.said, 1500) or "Not stated.", safe(fix, 3000)
                kept.add(Correction(name, *texts, job.state.id, datetime.now(UTC).isoformat(), job.corrections_scope))
    except (PawlError, OSError) as error:
        await job.run.note(f"What this run has learnt is not kept. {error}")
