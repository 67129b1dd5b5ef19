"""Serves a queue until SIGTERM or SIGINT, and then hands its unfinished runs back to Temporal."""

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
from pawlwork.cluster.activity import AdvanceActivity, WorkerLog
from pawlwork.cluster.cleanup import remove_old_run_files
from pawlwork.cluster.health import answer_health_probes
from pawlwork.cluster.recovery import restart_lost_workflows
from pawlwork.cluster.workflows import BatchWorkflow, RunWorkflow
from pawlwork.engine.engine import Engine
from pawlwork.engine.journal import Journal
from pawlwork.engine.run import RunObserver
from pawlwork.engine.storage.postgres import lease_seconds
from pawlwork.errors import PawlError
from pawlwork.workflows.catalogue import WORKFLOWS

_SHUTDOWN_SECONDS = 10  # Kubernetes kills a pod 30 seconds after SIGTERM.
_MAINTENANCE_INTERVAL_SECONDS = 600


async def serve(
    journal: Journal,
    queue: str,
    slots: int,
    worker_settings: dict[str, object],
    health_socket: socket.socket | None,
    log: WorkerLog,
) -> None:
    Runtime.set_default(Runtime(telemetry=TelemetryConfig(logging=None)))
    logging.getLogger("temporalio").setLevel(logging.ERROR)  # It would print a traceback for each retry.
    client = await temporal.connect()
    activity = AdvanceActivity(Engine(journal, WORKFLOWS, RunObserver()), worker_settings, log)
    worker = Worker(
        client,
        task_queue=queue,
        workflows=[RunWorkflow, BatchWorkflow],
        activities=[activity.advance],
        max_concurrent_activities=slots,
        max_heartbeat_throttle_interval=timedelta(seconds=lease_seconds() / 4),
        sticky_queue_schedule_to_start_timeout=timedelta(seconds=min(10, lease_seconds())),
        graceful_shutdown_timeout=timedelta(seconds=_SHUTDOWN_SECONDS),
    )
    _shut_down_on_signals(worker)
    if health_socket:
        await answer_health_probes(health_socket)
    cleanup = asyncio.create_task(_repeat(lambda: remove_old_run_files(journal)))
    recovery = asyncio.create_task(_repeat(lambda: restart_lost_workflows(client, journal, queue, log.line)))

    log.line(f"Serving the queue '{queue}' with {slots} slots, and the journal {journal.database.location}.")
    with temporal.explain_errors():
        await worker.run()
    cleanup.cancel()
    recovery.cancel()


def _shut_down_on_signals(worker: Worker) -> None:
    tasks: set[asyncio.Task[None]] = set()  # The event loop keeps only weak references to tasks.

    def shut_down() -> None:
        tasks.add(asyncio.create_task(worker.shutdown()))

    for number in (signal.SIGTERM, signal.SIGINT):
        asyncio.get_running_loop().add_signal_handler(number, shut_down)


async def _repeat(maintenance: Callable[[], Awaitable[None]]) -> None:
    while True:
        with suppress(PawlError, OSError):
            await maintenance()
        await asyncio.sleep(_MAINTENANCE_INTERVAL_SECONDS)
