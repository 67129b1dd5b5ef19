"""Turns a signal into the cancellation of a task."""

import asyncio
import signal
from collections.abc import Iterable
from typing import Any


def cancel_on_signals(task: asyncio.Task[Any], signals: Iterable[signal.Signals]) -> None:
    """Cancels only once, so that a second signal does not interrupt the task's clean-up."""
    is_cancelled = False  # `task.cancelling()` is also true for a moment at each timeout, and each new connection.

    def cancel_once() -> None:
        nonlocal is_cancelled
        if not is_cancelled:
            is_cancelled = True
            task.cancel()

    for number in signals:
        asyncio.get_running_loop().add_signal_handler(number, cancel_once)
