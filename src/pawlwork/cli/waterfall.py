"""Draws a run's spans as a waterfall chart, for `pawl trace`."""

import shutil
from collections.abc import Iterator, Mapping
from itertools import groupby
from typing import NamedTuple

from rich.console import Console
from rich.text import Text

from pawlwork.quantities import count_of, format_duration
from pawlwork.telemetry.scale import TimeScale
from pawlwork.telemetry.spans import Span, TimeUse
from pawlwork.telemetry.timeline import TimelineTree
from pawlwork.text import one_line

_STEPS_AT_EACH_END = 12  # Of a long conversation.


class _Mark(NamedTuple):
    character: str
    style: str


_RUN_MARK = _Mark("─", "dim")
_MARKS: dict[TimeUse, _Mark] = {
    "waiting": _Mark("·", "dim"),
    "executing": _Mark("█", "blue"),
    "verifying": _Mark("▒", "green"),
}


def print_waterfall(heading: str, tree: TimelineTree, seconds: Mapping[TimeUse, float], show_all: bool) -> None:
    columns = shutil.get_terminal_size((110, 24)).columns
    console = Console(highlight=False, width=min(160, columns))
    console.print(Text(heading), soft_wrap=True)
    for line in _Chart(tree, console.width).lines(show_all):
        console.print(line, soft_wrap=True)
    console.print(Text("\n").join([Text(), *_legend(seconds)]))


class _Chart:
    def __init__(self, tree: TimelineTree, width: int) -> None:
        self._tree = tree
        self._scale = TimeScale(tree.root.spans)
        self._label_width = max(24, width * 45 // 100)
        self._bar_width = max(10, width - self._label_width - 10)

    def lines(self, show_all: bool) -> Iterator[Text]:
        for parent, siblings in groupby(self._tree.rows(), key=lambda row: row[1].parent):
            rows = list(siblings)
            omitted = len(rows) - 2 * _STEPS_AT_EACH_END
            is_conversation = parent and parent.kind == "agent"
            if show_all or not is_conversation or omitted <= 1:
                yield from self._draw(rows)
                continue
            depth, _ = rows[_STEPS_AT_EACH_END]
            yield from self._draw(rows[:_STEPS_AT_EACH_END])
            yield Text(f"{'  ' * depth}… {count_of(omitted, 'more step')}; --all shows them", "dim")
            yield from self._draw(rows[-_STEPS_AT_EACH_END:])

    def _draw(self, rows: list[tuple[int, Span]]) -> Iterator[Text]:
        for depth, span in rows:
            duration = f" {format_duration(span.seconds, precise=True):>8} "
            yield Text.assemble(self._label(span, depth), duration, self._bar(span))

    def _label(self, span: Span, depth: int) -> Text:
        suffix = ""
        if span.error:
            suffix = f" ({span.error})"
        elif span.closed_at is None:
            suffix = " (open)"
        room = max(8, self._label_width - 2 * depth - len(suffix))
        label = Text("  " * depth + one_line(span.label, room))
        label.append(suffix, "red" if span.error else "dim")
        if span.kind in ("run", "phase"):
            label.stylize("bold")
        label.truncate(self._label_width, overflow="ellipsis", pad=True)
        return label

    def _bar(self, span: Span) -> Text:
        width = self._bar_width
        start = min(width, round(self._scale.share(span.start) * width))
        end = min(width, round(self._scale.share(span.end) * width))
        mark = _RUN_MARK if span.kind == "run" else _MARKS[span.use]
        return Text(" " * min(start, width - 1) + mark.character * max(1, end - start), mark.style)


def _legend(seconds: Mapping[TimeUse, float]) -> Iterator[Text]:
    total = sum(seconds.values()) or 1
    for use, mark in _MARKS.items():
        amount = f" {use:<10} {format_duration(seconds[use]):>8} {seconds[use] / total:5.0%}"
        yield Text.assemble((mark.character, mark.style), amount)
