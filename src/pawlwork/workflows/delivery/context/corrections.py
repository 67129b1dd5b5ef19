"""Extracts corrections from the journal of a delivered run. Only a fix that was seen to work becomes one."""

import hashlib
from collections.abc import Iterable
from contextlib import closing
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import TYPE_CHECKING, Any

from pawlwork.agent.stalls.steps import mask_volatile
from pawlwork.engine.events import Event
from pawlwork.errors import PawlError
from pawlwork.extras import has_knowledge_extra
from pawlwork.gate.check import CheckResult
from pawlwork.gate.runners.failures import error_lines
from pawlwork.gate.verdict import Verdict
from pawlwork.redaction import redact
from pawlwork.text import clip
from pawlwork.workflows.delivery.events import (
    BaseChecked,
    CiReported,
    DeliveryCompleted,
    DeployEnded,
    LiveCommandEnded,
    ReflectionRecorded,
    RemoteMerged,
    RepairRequested,
    RoundEnded,
    TreeJudged,
    TreeRewound,
)
from pawlwork.workflows.delivery.job import DeliveryJob
from pawlwork.workflows.delivery.state import RepairRequest
from pawlwork.workflows.knowledge.corrections_file import corrections_file

if TYPE_CHECKING:
    from pawlwork.knowledge.corrections import Correction


def failure_signature(checks: Iterable[CheckResult], requests: Iterable[RepairRequest] = ()) -> str:
    """The lines that tell one failure from another. A hidden check contributes none."""
    lines = []
    for check in checks:
        if check.kind != "hidden":
            lines += error_lines(check.output, 4)
    gists = [request.gist for request in requests if request.is_failure and request.gist]
    return mask_volatile("\n".join([*lines[:8], *gists]))


@dataclass
class _Fix:
    failure: str
    failed_tree: str
    fixed_tree: str = ""
    diagnosis: str = ""
    editor_reply: str = ""
    live_commands: list[str] = field(default_factory=list)


class _FixFinder:
    """Reads a run's events, and collects the fixes that were proven by a delivery, by CI or by a deployment.

    Of the gate's failures only the last counts. A failure of CI or of a deployment also counts as fixed
    if a different failure took its place.
    """

    def __init__(self) -> None:
        self.proven: list[_Fix] = []
        self._tree = ""
        self._unproven: dict[str, list[_Fix]] = {"gate": [], "ci": [], "deploy": []}

    def read(self, event: Event[Any]) -> None:
        match event:
            case BaseChecked() | TreeJudged():
                self._read_verdict(event.verdict)
            case TreeRewound() | RemoteMerged():
                self._unproven["gate"] = []
            case RepairRequested():
                self._read_repair_requests(event.troubles)
            case ReflectionRecorded() | RoundEnded() | LiveCommandEnded():
                for fix in self._latest_fixes():
                    _add_explanation(fix, event)
            case DeliveryCompleted():
                self._prove("gate")
            case CiReported() if event.report.state == "passed":
                self._prove("ci")
            case DeployEnded(failure=None):
                self._prove("deploy")

    def _latest_fixes(self) -> list[_Fix]:
        return [fixes[-1] for fixes in self._unproven.values() if fixes]

    def _read_verdict(self, verdict: Verdict) -> None:
        self._tree = verdict.tree
        if verdict.blocking_checks:
            self._unproven["gate"] = [_Fix(failure_signature(verdict.blocking_checks), self._tree)]
            return
        for fix in self._latest_fixes():
            fix.fixed_tree = self._tree

    def _read_repair_requests(self, all_requests: list[RepairRequest]) -> None:
        for source in ("ci", "deploy"):
            requests = [request for request in all_requests if request.source == source]
            if not requests:
                continue
            fixes = self._unproven[source]
            if requests[0].repeats:  # The last fix did not work.
                fixes = fixes[:-1]
            self._unproven[source] = [*fixes, _Fix(failure_signature([], requests), self._tree)]

    def _prove(self, source: str) -> None:
        self.proven += [fix for fix in self._unproven[source] if fix.failure and fix.fixed_tree]
        self._unproven[source] = []


def _add_explanation(fix: _Fix, event: ReflectionRecorded | RoundEnded | LiveCommandEnded) -> None:
    match event:
        case ReflectionRecorded():
            fix.diagnosis = fix.diagnosis or event.text
        case RoundEnded():
            fix.editor_reply = fix.editor_reply or event.said
        case LiveCommandEnded():
            fix.live_commands.append(event.operation.name)


async def save_corrections(job: DeliveryJob) -> None:
    if not job.settings.learn or not has_knowledge_extra():
        return
    finder = _FixFinder()
    for event in await job.run.journal.events(job.state.id):
        finder.read(event)
    fixes = [fix for fix in finder.proven if fix.failed_tree != fix.fixed_tree or fix.live_commands]
    if not fixes:
        return

    from pawlwork.knowledge.corrections import CorrectionStore  # NumPy is slow to import.

    try:
        with closing(CorrectionStore(corrections_file(job.repository))) as store:
            for fix in fixes:
                # A fix whose trees `pawl clean` has released was saved at an earlier delivery.
                if job.repository.has_tree(fix.failed_tree) and job.repository.has_tree(fix.fixed_tree):
                    store.add(_as_correction(job, fix))
    except (PawlError, OSError) as error:
        await job.run.note(f"What this run has learnt is not kept. {error}")


def _as_correction(job: DeliveryJob, fix: _Fix) -> "Correction":
    from pawlwork.knowledge.corrections import Correction

    def redact_and_clip(text: str, limit: int) -> str:
        redacted = redact(job.mask(text), job.run.journal.redactor.secrets)
        return clip(redacted.strip(), limit)

    change = job.repository.diff(fix.failed_tree, fix.fixed_tree).decode(errors="replace")
    if fix.live_commands:
        change = f"On the live system: {', '.join(fix.live_commands)}\n{change}"
    return Correction(
        hashlib.sha256((job.corrections_scope + fix.failure).encode()).hexdigest()[:8],
        redact_and_clip(fix.failure, 2000),
        redact_and_clip(fix.diagnosis or fix.editor_reply, 1500) or "Not stated.",
        redact_and_clip(change, 3000),
        job.state.id,
        datetime.now(UTC).isoformat(),
        job.corrections_scope,
    )
