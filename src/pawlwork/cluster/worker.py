"""Serves a queue until it is told to stop. It then hands its runs back, as they are."""

import asyncio
import logging
import signal
import socket
from collections.abc import Awaitable, Callable
from contextlib import suppress
from datetime import timedelta

from temporalio.runtime import Runtime, TelemetryConfig
from temporalio.worker import Worker

from pawlwork.cluster import temporal
from pawlwork.cluster.activity import AdvanceActivity
from pawlwork.cluster.cleanup import remove_old_run_files
from pawlwork.cluster.recovery import restart_lost_workflows
from pawlwork.cluster.workflows import BatchWorkflow, RunWorkflow
from pawlwork.engine.engine import Engine
from pawlwork.engine.journal import Journal
from pawlwork.engine.run import RunObserver
from pawlwork.engine.storage.postgres import lease_seconds
from pawlwork.errors import PawlError
from pawlwork.workflows.catalogue import WORKFLOWS

_SECONDS_TO_FINISH = 10  # Kubernetes kills after 30.
_SECONDS_BETWEEN_CHORES = 600


async def serve(
    journal: Journal,
    queue: str,
    slots: int,
    own_settings: dict[str, object],
    health: socket.socket | None,
    say: Callable[[str], None],
) -> None:
    Runtime.set_default(Runtime(telemetry=TelemetryConfig(logging=None)))
    logging.getLogger("temporalio").setLevel(logging.ERROR)  # It would print a traceback for each retry.
    worker = Worker(
        client := await temporal.connect(),
        task_queue=queue,
        workflows=[RunWorkflow, BatchWorkflow],
        activities=[AdvanceActivity(Engine(journal, WORKFLOWS, RunObserver()), own_settings, say).advance],
        max_concurrent_activities=slots,
        max_heartbeat_throttle_interval=timedelta(seconds=lease_seconds() / 4),
        sticky_queue_schedule_to_start_timeout=timedelta(seconds=min(10, lease_seconds())),
        graceful_shutdown_timeout=timedelta(seconds=_SECONDS_TO_FINISH),
    )
    stopping = set[asyncio.Task[None]]()
    for number in (signal.SIGTERM, signal.SIGINT):
        asyncio.get_running_loop().add_signal_handler(
            number, lambda: stopping.add(asyncio.create_task(worker.shutdown()))
        )
    if health:
        await asyncio.start_server(_answer_a_probe, sock=health)
    sweeping = asyncio.create_task(_repeat(lambda: remove_old_run_files(journal)))
    reviving = asyncio.create_task(_repeat(lambda: restart_lost_workflows(client, journal, queue, say)))
    say(f"Serving the queue '{queue}' with {slots} slots, and the journal {journal.database.location}.")
    with temporal.explain_errors():
        await worker.run()
    sweeping.cancel()
    reviving.cancel()


async def _answer_a_probe(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
    """It shows that the event loop turns. No restart would mend an outage of Temporal or of the journal."""
    with suppress(OSError, EOFError, asyncio.LimitOverrunError):
        request = await asyncio.wait_for(reader.readuntil(b"\r\n\r\n"), 5)
        status = b"200 OK" if request.startswith(b"GET /healthz") else b"404 Not Found"
        writer.write(b"HTTP/1.1 " + status + b"\r\nContent-Length: 0\r\nConnection: close\r\n\r\n")
        await writer.drain()
    writer.close()


async def _repeat(chore: Callable[[], Awaitable[None]]) -> None:
    while True:
        with suppress(PawlError, OSError):
            await chore()
        await asyncio.sleep(_SECONDS_BETWEEN_CHORES)
