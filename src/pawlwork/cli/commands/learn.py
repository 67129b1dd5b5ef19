"""`pawl learn`."""

from __future__ import annotations

import textwrap
from argparse import ArgumentParser, Namespace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from pawlwork.cli.command import Command, Section
from pawlwork.cli.commands.eval._suites import add_runner_arguments, build_runner, run_until_signal
from pawlwork.cli.output import (
    DONE,
    NOT_DONE,
    WAITING,
    join_blocks,
    say,
    show,
)

if TYPE_CHECKING:
    from pawlwork.evals.notes import NoteProposal
    from pawlwork.workflows.skills import Skill


def add_arguments(parser: ArgumentParser) -> None:
    action = parser.add_mutually_exclusive_group()
    action.add_argument("suite", nargs="?", metavar="SUITE", help="the suite to learn from; without it, list the notes")
    action.add_argument("--accept", metavar="NOTE", help="give this note to the agent from now on")
    action.add_argument("--reject", metavar="NOTE", help="remove a note, even an accepted one")
    add_runner_arguments(parser)


def handle(arguments: Namespace) -> int:
    from pawlwork.evals.notes import accept_note, reject_note

    if arguments.suite:
        return _propose_notes(arguments)
    preface = ""
    if arguments.accept:
        preface = f"New runs get {accept_note(arguments.accept)}."
    elif arguments.reject:
        reject_note(arguments.reject)
    _list_notes(preface, arguments.json)
    return DONE


def _list_notes(preface: str, as_json: bool) -> None:
    from dataclasses import asdict

    from pawlwork.evals.notes import proposed_notes_folder
    from pawlwork.workflows.skills import accepted_skill_folders, read_skills

    folders = {"proposed": [proposed_notes_folder()], "accepted": accepted_skill_folders(Path.cwd())}
    notes: dict[str, list[dict[str, Any]]] = {"proposed": [], "accepted": []}
    blocks = []
    for status in notes:
        for folder in folders[status]:
            for skill in read_skills(folder):
                notes[status].append(asdict(skill))
                blocks.append(_describe(skill, status))
    text = join_blocks(blocks) or "There are no notes. `pawl learn SUITE` proposes some."
    show(notes, join_blocks([preface, text]), as_json)


def _propose_notes(arguments: Namespace) -> int:
    from dataclasses import asdict

    from pawlwork.cli.step_log import StepLog
    from pawlwork.evals.notes import propose_notes

    log = StepLog()
    baseline, proposals = run_until_signal(propose_notes(build_runner(arguments, log)), log)
    statuses = set()
    notes = []
    blocks = []
    for proposal in proposals:
        status = _decide_on(proposal)
        statuses.add(status)
        details = {"standing": status, "drawn_from": proposal.drawn_from, "report": proposal.report}
        notes.append(asdict(proposal.skill) | details)
        blocks.append(_describe(proposal.skill, status))

    if blocks:
        text = join_blocks(blocks)
    elif baseline.failures:
        text = "No note was drawn, since no two cases fail in the same way."
    else:
        text = "No case fails."
    show({"report": baseline.id, "notes": notes}, f"\n{text}", arguments.json)
    if "proposed" in statuses:
        return WAITING
    if "accepted" in statuses or not baseline.failures:
        return DONE
    return NOT_DONE


def _decide_on(proposal: NoteProposal) -> str:
    from pawlwork.cli.questions import ask_line, has_terminal
    from pawlwork.evals.notes import accept_note

    if not proposal.is_kept:
        return "dropped"
    if has_terminal():
        say(f"\n{_describe(proposal.skill, 'it helps')}")
        answer = ask_line("Give this note to every later run here? [y/N]") or ""
        if answer.lower() in ("y", "yes"):
            accept_note(proposal.skill.name)
            return "accepted"
    return "proposed"


def _describe(skill: Skill, status: str) -> str:
    lines = [
        f"{skill.name} ({skill.workflow}, {status}): {skill.description}",
        textwrap.fill(skill.text, 100, initial_indent="  ", subsequent_indent="  "),
    ]
    if skill.evidence:
        lines.append(f"  Measured: {skill.evidence}.")
    if status == "proposed":
        lines.append(f"  Next: pawl learn --accept {skill.name}")
    return "\n".join(lines)


COMMAND = Command(
    name="learn",
    summary="propose notes for the agent from a suite's failed cases",
    handler=handle,
    add_arguments=add_arguments,
    section=Section.EVALUATE,
    position=2,
)
