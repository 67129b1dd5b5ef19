"""Shows the progress of long work: a bar in a terminal, and otherwise a line now and then."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from pawlwork.cli.output import say
from pawlwork.text import printable

_SECONDS_BETWEEN_LINES = 5

ShowProgress = Callable[[str, float], None]  # Takes what has been done, and its share of the whole.


@contextmanager
def progress_bar() -> Iterator[ShowProgress]:
    if not sys.stderr.isatty():
        yield _progress_lines()
        return
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TextColumn, TimeRemainingColumn

    columns = BarColumn(20), TimeRemainingColumn(), TextColumn("{task.description}", markup=False)
    with Progress(*columns, console=Console(stderr=True), transient=True, redirect_stdout=False) as bar:
        task = bar.add_task("", total=1)
        yield lambda text, share: bar.update(task, description=printable(text), completed=share)


def counter(show_progress: ShowProgress, label: str) -> Callable[[int, int], None]:
    """Adapts a bar to work that reports how many items are done, and of how many."""
    return lambda done, total: show_progress(f"{done:,} {label}", done / total)


def _progress_lines() -> ShowProgress:
    next_line_at = time.monotonic() + 1

    def show_progress(text: str, share: float) -> None:
        nonlocal next_line_at
        if time.monotonic() >= next_line_at:
            say(f"{share:4.0%}  {text}")
            next_line_at = time.monotonic() + _SECONDS_BETWEEN_LINES

    return show_progress
