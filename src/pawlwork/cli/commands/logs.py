"""`pawl logs`."""

from __future__ import annotations

from argparse import Namespace
from collections.abc import Sequence
from contextlib import closing
from itertools import zip_longest
from typing import TYPE_CHECKING, Any

from pawlwork.cli import flags
from pawlwork.cli.command import Command, Section
from pawlwork.cli.output import (
    DONE,
    show,
)
from pawlwork.engine.summaries import SUPPORT_WORKFLOW, find_run
from pawlwork.home import state_folder

if TYPE_CHECKING:
    from pawlwork.engine.events import Event


def handle(arguments: Namespace) -> int:
    import asyncio

    from pawlwork.engine.journal import Journal
    from pawlwork.workflows import catalogue  # noqa: F401 - it registers every workflow's events.

    run = find_run(state_folder(), arguments.run, with_turns=True)
    with closing(Journal(state_folder())) as journal:
        events = asyncio.run(journal.events(run["id"], sealed=True))
    lines = _describe(events)
    if run["workflow"] != SUPPORT_WORKFLOW and not run.get("queue"):
        lines.append(f"\nEach command's whole output is under {run['folder']}/logs.")
    value = [{"type": event.tag, **event.model_dump(mode="json")} for event in events]
    show(value, "\n".join(lines), arguments.json)
    return DONE


def _describe(events: Sequence[Event[Any]]) -> list[str]:
    from pawlwork.cli.live import format_event_line
    from pawlwork.engine.events import PhaseEntered

    visible = [event for event in events if event.describe()]
    lines = []
    for event, next_event in zip_longest(visible, visible[1:]):
        if isinstance(event, PhaseEntered) and isinstance(next_event, PhaseEntered):
            continue  # A phase that showed nothing needs no heading.
        for tone, text in event.describe():
            lines.append(f"{event.at.astimezone():%H:%M:%S} {format_event_line(tone, text)}")
    return lines


COMMAND = Command(
    name="logs",
    summary="show every step of a run; with --json, its events in full",
    handler=handle,
    add_arguments=flags.add_run_id,
    section=Section.INSPECT,
    position=3,
)
