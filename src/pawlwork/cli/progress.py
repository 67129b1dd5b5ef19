"""Shows long work that is no run: a bar in a terminal, and otherwise a line now and then."""

import asyncio
import sys
import time
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager
from typing import TypeVar

from pawlwork.redaction import Redactor
from pawlwork.text import one_line, printable

_SECONDS_BETWEEN_LINES, _QUIET_SECONDS = 5, 15

T = TypeVar("T")
Show = Callable[[str, float], None]  # What has been done, and its share of the whole.


def say(text: str) -> None:
    print(printable(text), file=sys.stderr, flush=True)


class Steps:
    """Each step, and during a long one what it last printed."""

    def __init__(self) -> None:
        self._redactor, self._last, self._activity = Redactor.for_environment(), time.monotonic(), ""

    async def say(self, step: str) -> None:
        self.tell(step)

    def tell(self, step: str) -> None:
        say(self._redactor.mask(step))
        self._last, self._activity = time.monotonic(), ""

    def working(self, line: str) -> None:
        self._activity = one_line(line) or self._activity

    async def during(self, work: Awaitable[T]) -> T:
        talking = asyncio.create_task(self._keep_talking())
        try:
            return await work
        finally:
            talking.cancel()

    async def _keep_talking(self) -> None:
        while True:
            await asyncio.sleep(self._last + _QUIET_SECONDS - time.monotonic())
            if time.monotonic() - self._last >= _QUIET_SECONDS:
                await self.say(f"  ... {self._activity or 'working'}")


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
