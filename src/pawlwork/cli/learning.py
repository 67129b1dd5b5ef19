"""`pawl learn`."""

import textwrap
from argparse import Namespace
from dataclasses import asdict
from pathlib import Path

from pawlwork.cli.asking import ask_line, has_terminal
from pawlwork.cli.progress import Steps, say
from pawlwork.cli.report import DONE, NOT_DONE, WAITING, show
from pawlwork.cli.suites import sit, sitting_of
from pawlwork.evals.notes import NoteProposal, accept_note, propose_notes, proposed_notes_folder, reject_note
from pawlwork.workflows.skills import Skill, accepted_skill_folders, read_skills


def learn(arguments: Namespace) -> int:
    if arguments.suite:
        return _propose(arguments)
    said = ""
    if arguments.accept:
        said = f"New runs get {accept_note(arguments.accept)}.\n\n"
    elif arguments.reject:
        reject_note(arguments.reject)
    shelves = {"proposed": list(read_skills(proposed_notes_folder())), "accepted": []}
    for shelf in accepted_skill_folders(Path.cwd()):
        shelves["accepted"] += read_skills(shelf)
    text = "\n\n".join(_described(skill, standing) for standing, skills in shelves.items() for skill in skills)
    value = {standing: list(map(asdict, skills)) for standing, skills in shelves.items()}
    show(value, said + (text or "There are no notes. `pawl learn SUITE` proposes some."), arguments.json)
    return DONE


def _propose(arguments: Namespace) -> int:
    baseline, proposals = sit(propose_notes(sitting_of(arguments, steps := Steps())), steps)
    standings = [_decided(each) if each.is_kept else "dropped" for each in proposals]
    notes = [
        asdict(each.skill) | {"standing": standing, "drawn_from": each.drawn_from, "report": each.report}
        for each, standing in zip(proposals, standings, strict=True)
    ]
    blocks = [_described(each.skill, standing) for each, standing in zip(proposals, standings, strict=True)]
    nothing = "No note was drawn, since no two cases fail in the same way." if baseline.failures else "No case fails."
    show({"report": baseline.id, "notes": notes}, "\n" + ("\n\n".join(blocks) or nothing), arguments.json)
    return (
        WAITING if "proposed" in standings else DONE if "accepted" in standings or not baseline.failures else NOT_DONE
    )


def _decided(proposal: NoteProposal) -> str:
    if has_terminal():
        say(f"\n{_described(proposal.skill, 'it helps')}")
        if (ask_line("Give this note to every later run here? [y/N]") or "").lower() in ("y", "yes"):
            accept_note(proposal.skill.name)
            return "accepted"
    return "proposed"


def _described(skill: Skill, standing: str) -> str:
    lines = [f"{skill.name} ({skill.workflow}, {standing}): {skill.description}"]
    lines += [textwrap.fill(skill.text, 100, initial_indent="  ", subsequent_indent="  ")]
    lines += [f"  Measured: {skill.evidence}."] * bool(skill.evidence)
    return "\n".join(lines + [f"  Next: pawl learn --accept {skill.name}"] * (standing == "proposed"))
