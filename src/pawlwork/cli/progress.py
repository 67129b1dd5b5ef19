"""Shows long work that is no run: a bar in a terminal, and otherwise a line now and then."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from pawlwork.text import printable

_SECONDS_BETWEEN_LINES = 5

Show = Callable[[str, float], None]  # What has been done, and its share of the whole.


def say(text: str) -> None:
    print(printable(text), file=sys.stderr, flush=True)


@contextmanager
def showing_progress() -> Iterator[Show]:
    if not sys.stderr.isatty():
        yield _lines()
        return
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TextColumn, TimeRemainingColumn

    columns = BarColumn(20), TimeRemainingColumn(), TextColumn("{task.description}", markup=False)
    with Progress(*columns, console=Console(stderr=True), transient=True, redirect_stdout=False) as bar:
        task = bar.add_task("", total=1)
        yield lambda text, share: bar.update(task, description=printable(text), completed=share)


def _lines() -> Show:
    due = time.monotonic() + 1

    def show(text: str, share: float) -> None:
        nonlocal due
        if time.monotonic() >= due:
            say(f"{share:4.0%}  {text}")
            due = time.monotonic() + _SECONDS_BETWEEN_LINES

    return show
