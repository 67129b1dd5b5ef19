"""`pawl trace`."""

import asyncio
import shutil
from argparse import Namespace
from collections.abc import Iterator, Mapping
from contextlib import closing
from itertools import groupby

from rich.console import Console
from rich.text import Text

from pawlwork.cli.report import DONE, show, state_of
from pawlwork.engine.journal import Journal
from pawlwork.engine.summaries import find_run
from pawlwork.errors import PawlError
from pawlwork.home import state_folder
from pawlwork.quantities import count_of, format_duration
from pawlwork.telemetry.otlp.conventions import trace_id
from pawlwork.telemetry.otlp.environment import is_signal_enabled
from pawlwork.telemetry.scale import TimeScale
from pawlwork.telemetry.spans import Span, TimeUse
from pawlwork.telemetry.timeline import Timeline, TimelineTree
from pawlwork.text import one_line

_MARKS: dict[TimeUse, tuple[str, str]] = {
    "waiting": ("·", "dim"),
    "executing": ("█", "blue"),
    "verifying": ("▒", "green"),
}
_STEPS_OF_AN_AGENT = 24


def trace(arguments: Namespace) -> int:
    run = find_run(state_folder(), arguments.run, with_turns=True)
    with closing(Journal(state_folder())) as journal:
        family = asyncio.run(TimelineTree(run["id"]).catch_up(journal))
        name = f"{trace_id(asyncio.run(_top_of(journal, family.root)).started):032x}"
        if arguments.export:
            asyncio.run(_export(journal, family))
    seconds, rows = {use: round(each, 3) for use, each in family.seconds.items()}, list(family.rows())
    if arguments.json:
        spans = [span.summary() for _, span in rows]
        show({"id": run["id"], "trace_id": name, "seconds": seconds, "spans": spans}, "", True)
        return DONE
    console = Console(highlight=False, width=min(160, shutil.get_terminal_size((110, 24)).columns))
    console.print(Text(f"Run {run['id']}: {state_of(run)}. {one_line(run['title'])}\nTrace {name}\n"), soft_wrap=True)
    for line in _waterfall(rows, TimeScale(family.root.spans), console.width, arguments.all):
        console.print(line, soft_wrap=True)
    console.print(Text("\n").join([Text(), *_split(seconds)]))
    return DONE


async def _top_of(journal: Journal, timeline: Timeline) -> Timeline:
    while timeline.started.parent:
        await (timeline := Timeline(timeline.started.parent)).catch_up(journal)
    return timeline


async def _export(journal: Journal, family: TimelineTree) -> None:
    from pawlwork.telemetry.otlp.collector import Collector
    from pawlwork.telemetry.otlp.sender import TraceSender

    if not is_signal_enabled("TRACES"):
        raise PawlError("No collector is named. Set OTEL_EXPORTER_OTLP_ENDPOINT.")
    with closing(Collector()) as collector:
        if not await TraceSender(journal, collector).send(dict.fromkeys(span.run for _, span in family.rows())):
            raise PawlError("The collector does not take traces. Check OTEL_EXPORTER_OTLP_ENDPOINT, and try again.")


def _waterfall(rows: list[tuple[int, Span]], scale: TimeScale, width: int, shows_all: bool) -> Iterator[Text]:
    names = max(24, width * 45 // 100)
    room = max(10, width - names - 10)
    for parent, siblings in groupby(rows, key=lambda row: row[1].parent):
        steps, half = list(siblings), _STEPS_OF_AN_AGENT // 2
        left_out = len(steps) - _STEPS_OF_AN_AGENT if parent and parent.kind == "agent" and not shows_all else 0
        for number, (depth, span) in enumerate(steps):
            if left_out > 1 and half <= number < half + left_out:
                yield from [Text(f"{'  ' * depth}… {count_of(left_out, 'more step')}; --all shows them", "dim")] * (
                    number == half
                )
                continue
            ending = f" ({span.error})" if span.error else " (open)" if span.closed_at is None else ""
            label = Text("  " * depth + one_line(span.label, max(8, names - 2 * depth - len(ending))))
            label.append(ending, "red" if span.error else "dim")
            label.stylize("bold" if span.kind in ("run", "phase") else "")
            label.truncate(names, overflow="ellipsis", pad=True)
            start, end = (min(room, round(scale.share(each) * room)) for each in (span.start, span.end))
            mark, style = _MARKS[span.use] if span.kind != "run" else ("─", "dim")
            bar = " " * min(start, room - 1) + mark * max(1, end - start)
            yield Text.assemble(label, f" {format_duration(span.seconds, precise=True):>8} ", (bar, style))


def _split(seconds: Mapping[TimeUse, float]) -> Iterator[Text]:
    for use, (mark, style) in _MARKS.items():
        share = seconds[use] / (sum(seconds.values()) or 1)
        yield Text.assemble((mark, style), f" {use:<10} {format_duration(seconds[use]):>8} {share:5.0%}")
