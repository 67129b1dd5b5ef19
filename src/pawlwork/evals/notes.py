"""Drafts notes from failed cases, and keeps a note only if it helps on the cases that it was not drawn from."""

import hashlib
import re
import tempfile
from collections.abc import Collection
from contextlib import closing
from dataclasses import dataclass, replace
from itertools import islice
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

_MAX_NOTES = 3
_MAX_EXAMPLES = 3
_MAX_NOTE_LENGTH = 800
_NOTE_REPLY = re.compile(r"(?is)title\W{1,5}(?P<title>[^\n]+)\n.*?note\W{1,5}(?P<text>\S.*)")

_RunsByCase = dict[str, str]


@dataclass(frozen=True)
class NoteProposal:
    skill: Skill
    drawn_from: list[str]
    gain: MetricGain | None
    report: str
    is_kept: bool


def proposed_notes_folder() -> Path:
    return state_folder() / "skills-proposed"


async def propose_notes(runner: EvalRunner) -> tuple[EvalReport, list[NoteProposal]]:
    """Returns the report of the suite without a new note, and each note that was tried."""
    suite = runner.suite
    settings = runner.conditions.settings(suite, runner.conditions.checkout)
    if suite.workflow not in SKILL_WORKFLOWS:
        raise PawlError(f"No agent works on a {suite.workflow} suite, so no note could help. Name another.")
    model_name = settings.reviewer_model or settings.model
    if not model_name:
        raise PawlError("A model must write the notes. Pass --model PROVIDER:NAME, or --reviewer-model.")
    writer = open_model(model_name, settings)
    baseline = await measure(runner)
    _require_scores(baseline)

    proposals = []
    for cause, failed_runs in _most_common_failures(baseline):
        # At least half of the failed cases are held back, to test the note on.
        examples = dict(islice(failed_runs.items(), min(_MAX_EXAMPLES, len(failed_runs) // 2)))
        if not examples:
            continue
        skill = await _draft_note(writer, runner, cause, examples)
        if skill:
            runner.log(f"Trying the note '{skill.description}' on the cases that it was not drawn from.")
            proposals.append(await _try_note(skill, runner, baseline, examples))
    return baseline, proposals


def _require_scores(report: EvalReport) -> None:
    for cause in UNSCORED:
        if cause in report.failures:
            first = report.failures[cause][0]
            raise PawlError(f"Case {first.case} could not be scored ({first.detail}). Fix that, and run this again.")


def _most_common_failures(report: EvalReport) -> list[tuple[str, _RunsByCase]]:
    runs_by_cause = {}
    for cause, failures in report.failures.items():
        runs_by_cause[cause] = {failure.case: failure.run for failure in failures if failure.run}
    return sorted(runs_by_cause.items(), key=lambda entry: -len(entry[1]))[:_MAX_NOTES]


async def _draft_note(writer: Model, runner: EvalRunner, cause: str, runs: _RunsByCase) -> Skill | None:
    """The writer sees what the agent saw and did, and nothing of how cases are scored."""
    tasks = {case.id: case.task for case in runner.suite.cases}
    examples = []
    with closing(Journal(state_folder())) as journal:
        for case_id, run_id in runs.items():
            timelines = await TimelineTree(run_id).catch_up(journal)
            examples.append({"task": tasks[case_id], "steps": _describe_steps(timelines)})
    values = {"cause": cause, "examples": examples, "room": 600 if writer.spec.is_small else 8000}
    request = ModelRequest(
        render(__package__, "note", part="system", **values),
        render(__package__, "note", part="prompt", **values),
        max_tokens=4096,
        pattern=r"Title: [^\n]{5,60}\nNote: [^\n]{20,400}",
    )
    reply = await ask_model(writer, request)
    note = _NOTE_REPLY.search(reply.text)
    if not note:
        runner.log(f"{writer.spec} wrote no note on '{cause}'.")
        return None
    title = one_line(note["title"].strip("*# "), 80)
    text = one_line(note["text"], _MAX_NOTE_LENGTH)
    title_words = re.findall("[a-z0-9]+", title.lower())[:5]
    name = "-".join([*title_words, hashlib.sha256(text.encode()).hexdigest()[:4]])
    return Skill(name, title or cause, text, runner.suite.workflow)


def _describe_steps(timelines: TimelineTree) -> str:
    lines = []
    for _, span in timelines.rows():
        if span.reply and span.reply.text.strip():
            lines.append(f"said: {one_line(span.reply.text, 400)}")
        elif span.kind in ("tool", "retrieval", "check"):
            lines.append(f"{span.label} -> {span.error or 'ok'} {one_line(span.result, 200)}".strip())
    return "\n".join(lines)


async def _try_note(
    skill: Skill, runner: EvalRunner, baseline: EvalReport, drawn_from: Collection[str]
) -> NoteProposal:
    other_cases = [case for case in runner.suite.cases if case.id not in drawn_from]
    suite = replace(runner.suite, cases=other_cases, minimums={}, maximums={})
    with tempfile.TemporaryDirectory() as folder:
        skill.write(Path(folder))
        conditions = replace(runner.conditions, trial_skills=Path(folder))
        report = await measure(replace(runner, suite=suite, conditions=conditions), baseline)
    _require_scores(report)
    gain = report.baseline.gains.get(PASS_RATE) if report.baseline else None
    is_kept = False
    if gain:
        skill = replace(skill, evidence=_describe_gain(gain, report))
        is_kept = gain.verdict == "better" and not report.missed
    if is_kept:
        skill.write(proposed_notes_folder())
    return NoteProposal(skill, list(drawn_from), gain, report.id, is_kept)


def _describe_gain(gain: MetricGain, report: EvalReport) -> str:
    value = format_metric(PASS_RATE, gain.value, signed=True)
    low = format_metric(PASS_RATE, gain.low or 0, signed=True)
    high = format_metric(PASS_RATE, gain.high or 0, signed=True)
    cases = count_of(gain.of, "other case")
    return f"pass rate {value} ({low} to {high}) on {cases}, with {report.worker}; report {report.id}"


def accept_note(name: str) -> Path:
    """Accepts the note as it is on disk now, since a person may have edited it."""
    for skill in read_skills(proposed_notes_folder()):
        if skill.name == name:
            file = skill.write(accepted_skill_folders(Path.cwd())[-1])
            remove_path(proposed_notes_folder() / name)
            return file
    raise PawlError(f"No note called '{one_line(name)}' waits. `pawl learn` lists them.")


def reject_note(name: str) -> None:
    """Removes a note, whether it is proposed or already accepted."""
    matches = []
    for folder in (proposed_notes_folder(), *accepted_skill_folders(Path.cwd())):
        matches += [path for path in folder.glob("*") if path.name == name]
    if not matches:
        raise PawlError(f"No note is called '{one_line(name)}'. `pawl learn` lists them.")
    for path in matches:
        remove_path(path)
