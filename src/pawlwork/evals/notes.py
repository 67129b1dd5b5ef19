"""Drafts notes from failed cases, and keeps one only if it helps on the cases that it was not drawn from."""

import hashlib
import re
import tempfile
from collections import defaultdict
from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from pathlib import Path

from pawlwork.engine.journal import Journal
from pawlwork.errors import PawlError
from pawlwork.evals.attempts import UNSCORED
from pawlwork.evals.measurement import measure
from pawlwork.evals.reports import PASS_RATE, EvalReport, MetricGain, format_metric
from pawlwork.evals.runner import EvalRunner
from pawlwork.home import state_folder
from pawlwork.models.factory import open_model
from pawlwork.models.messages import ModelRequest
from pawlwork.models.model import Model
from pawlwork.models.single_call import ask_model
from pawlwork.quantities import count_of
from pawlwork.telemetry.timeline import TimelineTree
from pawlwork.templates import render
from pawlwork.text import one_line
from pawlwork.workflows.skills import SKILL_WORKFLOWS, Skill, accepted_skill_folders, read_skills
from pawlwork.workspace.filesystem import remove_path

_MOST_NOTES, _MOST_EXAMPLES, _LONGEST_NOTE = 3, 3, 800
_NOTE = re.compile(r"(?is)title\W{1,5}([^\n]+)\n.*?note\W{1,5}(\S.*)")


@dataclass(frozen=True)
class NoteProposal:
    skill: Skill
    drawn_from: list[str]
    gain: MetricGain | None
    report: str
    is_kept: bool


def proposed_notes_folder() -> Path:
    return state_folder() / "skills-proposed"


async def propose_notes(sitting: EvalRunner) -> tuple[EvalReport, list[NoteProposal]]:
    """The suite as it stands, and each note that was tried."""
    suite, settings = sitting.suite, sitting.conditions.settings(sitting.suite, sitting.conditions.checkout)
    if suite.workflow not in SKILL_WORKFLOWS:
        raise PawlError(f"No agent works on a {suite.workflow} suite, so no note could help. Name another.")
    if not (name := settings.reviewer_model or settings.model):
        raise PawlError("A model must write the notes. Pass --model PROVIDER:NAME, or --reviewer-model.")
    writer, baseline, proposals = open_model(name, settings), await measure(sitting), []
    _require_scores(baseline)
    failed = defaultdict[str, dict[str, str]](dict)
    for cause, failures in baseline.failures.items():
        failed[cause] |= {each.case: each.run for each in failures if each.run}
    for cause in sorted(failed, key=lambda cause: -len(failed[cause]))[:_MOST_NOTES]:
        drawn = dict(list(failed[cause].items())[: min(_MOST_EXAMPLES, len(failed[cause]) // 2)])
        if drawn and (skill := await _draft(writer, sitting, cause, drawn)):
            sitting.say(f"Trying the note '{skill.description}' on the cases that it was not drawn from.")
            proposals.append(await _tried(skill, sitting, baseline, list(drawn)))
    return baseline, proposals


def _require_scores(report: EvalReport) -> None:
    for cause in (cause for cause in UNSCORED if cause in report.failures):
        first = report.failures[cause][0]
        raise PawlError(f"Case {first.case} could not be scored ({first.detail}). Mend that, and run this again.")


async def _draft(writer: Model, sitting: EvalRunner, cause: str, runs: dict[str, str]) -> Skill | None:
    """The writer sees what the agent saw and did, and nothing of the scorers."""
    tasks = {case.id: case.task for case in sitting.suite.cases}
    with closing(Journal(state_folder())) as journal:
        families = {name: await TimelineTree(run).catch_up(journal) for name, run in runs.items()}
    examples = [{"task": tasks[name], "steps": "\n".join(_steps_of(family))} for name, family in families.items()]
    values = {"cause": cause, "examples": examples, "room": 600 if writer.spec.is_small else 8000}
    system, prompt = (render(__package__, "note", part=part, **values) for part in ("system", "prompt"))
    request = ModelRequest(system, prompt, max_tokens=4096, pattern=r"Title: [^\n]{5,60}\nNote: [^\n]{20,400}")
    if not (note := _NOTE.search((await ask_model(writer, request)).text)):
        sitting.say(f"{writer.spec} wrote no note on '{cause}'.")
        return None
    title, text = one_line(note[1].strip("*# "), 80), one_line(note[2], _LONGEST_NOTE)
    words = [*re.findall("[a-z0-9]+", title.lower())[:5], hashlib.sha256(text.encode()).hexdigest()[:4]]
    return Skill("-".join(words), title or cause, text, sitting.suite.workflow)


def _steps_of(family: TimelineTree) -> Sequence[str]:
    lines = []
    for _, span in family.rows():
        if span.reply and span.reply.text.strip():
            lines.append(f"said: {one_line(span.reply.text, 400)}")
        elif span.kind in ("tool", "retrieval", "check"):
            lines.append(f"{span.label} -> {span.error or 'ok'} {one_line(span.result, 200)}".strip())
    return lines


async def _tried(skill: Skill, sitting: EvalRunner, baseline: EvalReport, drawn: list[str]) -> NoteProposal:
    others = replace(sitting.suite, cases=[c for c in sitting.suite.cases if c.id not in drawn], least={}, most={})
    with tempfile.TemporaryDirectory() as shelf:
        skill.write(Path(shelf))
        conditions = replace(sitting.conditions, trial_skills=Path(shelf))
        report = await measure(replace(sitting, suite=others, conditions=conditions), baseline)
    _require_scores(report)
    gain = report.baseline.gains.get(PASS_RATE) if report.baseline else None
    is_kept = bool(gain and gain.verdict == "better" and not report.missed)
    if gain:
        sizes = [format_metric(PASS_RATE, each or 0, signed=True) for each in (gain.value, gain.low, gain.high)]
        evidence = f"pass rate {sizes[0]} ({sizes[1]} to {sizes[2]}) on {count_of(gain.of, 'other case')}"
        skill = replace(skill, evidence=f"{evidence}, with {report.worker}; report {report.id}")
    if is_kept:
        skill.write(proposed_notes_folder())
    return NoteProposal(skill, drawn, gain, report.id, is_kept)


def accept_note(name: str) -> Path:
    """As it is now: a person may have edited it."""
    file = _named(name, proposed_notes_folder()).write(accepted_skill_folders(Path.cwd())[-1])
    remove_path(proposed_notes_folder() / name)
    return file


def reject_note(name: str) -> None:
    """Also one that was accepted."""
    shelves = (proposed_notes_folder(), *accepted_skill_folders(Path.cwd()))
    if not (found := [each for shelf in shelves for each in shelf.glob("*") if each.name == name]):
        raise PawlError(f"No note is called '{one_line(name)}'. `pawl learn` lists them.")
    for folder in found:
        remove_path(folder)


def _named(name: str, shelf: Path) -> Skill:
    if not (skill := next((each for each in read_skills(shelf) if each.name == name), None)):
        raise PawlError(f"No note called '{one_line(name)}' waits. `pawl learn` lists them.")
    return skill
