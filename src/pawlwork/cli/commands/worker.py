"""`pawl worker`."""

import os
import time
from argparse import ArgumentParser, Namespace
from contextlib import closing

from pawlwork.cli.command import Command, Section
from pawlwork.cli.debug import print_traceback_in_debug_mode
from pawlwork.cli.output import (
    DONE,
    say,
)
from pawlwork.cluster.requirements import require_cluster
from pawlwork.home import state_folder

_MAX_SLOTS = 200


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("--slots", type=int, default=4, metavar="N", help="how many phases run at once (default: 4)")
    parser.add_argument("--queue", metavar="NAME", help="the queue to serve (default: pawlwork)")
    parser.add_argument("--host", default="127.0.0.1", help="the address to listen on for health probes")
    parser.add_argument("--port", type=int, help="answer GET /healthz on this port")


def handle(arguments: Namespace) -> int:
    import asyncio

    from pawlwork.cluster.activity import WorkerLog
    from pawlwork.cluster.worker import serve
    from pawlwork.config.flag_values import parse_count_flag
    from pawlwork.config.loader import load_settings
    from pawlwork.servers import listen
    from pawlwork.telemetry.digesting_journal import DigestingJournal

    slots = parse_count_flag("--slots", arguments.slots, _MAX_SLOTS)
    settings = load_settings(None, {"queue": arguments.queue} if arguments.queue else {})
    worker_settings: dict[str, object] = {}
    if os.environ.get("PAWL_SANDBOX"):
        worker_settings["sandbox"] = settings.sandbox
    health_socket = None
    if arguments.port is not None:
        health_socket, health_address = listen(arguments.host, arguments.port)

    with closing(DigestingJournal(state_folder())) as journal:

        def log_line(line: str) -> None:
            say(f"{time.strftime('%H:%M:%S')} {journal.redactor.mask(line)}")

        def log_error(error: Exception) -> None:
            print_traceback_in_debug_mode(error, journal.redactor.secrets)

        if health_socket:
            log_line(f"Probes are answered at {health_address}/healthz")
        log = WorkerLog(log_line, log_error)
        asyncio.run(serve(journal, settings.queue, slots, worker_settings, health_socket, log))
    return DONE


COMMAND = Command(
    name="worker",
    summary="serve a cluster's queue; needs Temporal and PAWL_JOURNAL_URL",
    handler=handle,
    add_arguments=add_arguments,
    section=Section.SET_UP,
    position=6,
    requires=require_cluster,
)
