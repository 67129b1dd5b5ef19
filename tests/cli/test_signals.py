"""A signal always ends the work, and a second one leaves its clean-up alone."""

import asyncio
import signal
from contextlib import suppress

from pawlwork.cli.signals import cancel_on_signals


async def is_cancelled_by_its_signal(work):
    task = asyncio.create_task(work)
    cancel_on_signals(task, [signal.SIGUSR1])
    await asyncio.wait([task])
    return task.cancelled()


async def take_a_signal():
    signal.raise_signal(signal.SIGUSR1)
    await asyncio.sleep(0.05)


def test_a_signal_that_lands_while_a_timeout_is_handled_is_not_lost():
    async def work():
        with suppress(TimeoutError):
            async with asyncio.timeout(0):
                try:
                    await asyncio.Event().wait()
                finally:
                    await take_a_signal()

    assert asyncio.run(is_cancelled_by_its_signal(work()))


def test_a_second_signal_does_not_interrupt_the_clean_up():
    cleaned = []

    async def work():
        try:
            await take_a_signal()
        finally:
            await take_a_signal()
            cleaned.append(True)

    assert asyncio.run(is_cancelled_by_its_signal(work())) and cleaned
