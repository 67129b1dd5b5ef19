"""`pawl trace`."""

from __future__ import annotations

from argparse import ArgumentParser, Namespace
from contextlib import closing
from typing import TYPE_CHECKING

from pawlwork.cli import flags
from pawlwork.cli.command import Command, Section
from pawlwork.cli.output import (
    DONE,
    show_json,
)
from pawlwork.cli.report import describe_status
from pawlwork.engine.summaries import find_run
from pawlwork.errors import PawlError
from pawlwork.home import state_folder
from pawlwork.text import one_line

if TYPE_CHECKING:
    from pawlwork.engine.journal import Journal
    from pawlwork.telemetry.timeline import Timeline, TimelineTree


def add_arguments(parser: ArgumentParser) -> None:
    flags.add_run_id(parser)
    parser.add_argument("--all", action="store_true", help="show every step, even of a long conversation")
    parser.add_argument("--export", action="store_true", help="also send the collector the spans that it lacks")


def handle(arguments: Namespace) -> int:
    import asyncio

    from pawlwork.cli.waterfall import print_waterfall
    from pawlwork.engine.journal import Journal
    from pawlwork.telemetry.timeline import TimelineTree

    run = find_run(state_folder(), arguments.run, with_turns=True)
    with closing(Journal(state_folder())) as journal:
        tree = asyncio.run(TimelineTree(run["id"]).catch_up(journal))
        trace_id = asyncio.run(_trace_id_of(journal, tree.root))
        if arguments.export:
            asyncio.run(_export(journal, tree))

    seconds = {use: round(amount, 3) for use, amount in tree.seconds.items()}
    if arguments.json:
        spans = [span.summary() for _, span in tree.rows()]
        show_json({"id": run["id"], "trace_id": trace_id, "seconds": seconds, "spans": spans})
    else:
        heading = f"Run {run['id']}: {describe_status(run)}. {one_line(run['title'])}\nTrace {trace_id}\n"
        print_waterfall(heading, tree, seconds, show_all=arguments.all)
    return DONE


async def _trace_id_of(journal: Journal, timeline: Timeline) -> str:
    """A child run belongs to the trace of its topmost ancestor."""
    from pawlwork.telemetry.otlp.conventions import trace_id
    from pawlwork.telemetry.timeline import Timeline

    while timeline.started.parent:
        timeline = Timeline(timeline.started.parent)
        await timeline.catch_up(journal)
    return f"{trace_id(timeline.started):032x}"


async def _export(journal: Journal, tree: TimelineTree) -> None:
    from pawlwork.telemetry.otlp.collector import Collector
    from pawlwork.telemetry.otlp.environment import is_signal_enabled
    from pawlwork.telemetry.otlp.sender import TraceSender

    if not is_signal_enabled("TRACES"):
        raise PawlError("No collector is named. Set OTEL_EXPORTER_OTLP_ENDPOINT.")
    run_ids = dict.fromkeys(span.run for _, span in tree.rows())
    with closing(Collector()) as collector:
        if not await TraceSender(journal, collector).send(run_ids):
            raise PawlError("The collector does not take traces. Check OTEL_EXPORTER_OTLP_ENDPOINT, and try again.")


COMMAND = Command(
    name="trace",
    summary="draw a run's timeline, and show where its time went",
    handler=handle,
    add_arguments=add_arguments,
    section=Section.INSPECT,
    position=4,
)
