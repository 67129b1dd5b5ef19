"""`pawl watch`."""

import signal
import time
from argparse import ArgumentParser, Namespace
from contextlib import closing, suppress

from pawlwork.cli import flags
from pawlwork.cli.command import Command, Section
from pawlwork.cli.debug import describe_unexpected, print_traceback_in_debug_mode
from pawlwork.cli.output import DONE, say, show_json
from pawlwork.cluster.requirements import require_cluster
from pawlwork.errors import PawlError, TryLater, Unavailable
from pawlwork.home import state_folder


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument(
        "repositories", nargs="*", metavar="REPOSITORY", help="a checkout, or an address to clone (default: this one)"
    )
    parser.add_argument("--once", action="store_true", help="do what is waiting, and exit")
    parser.add_argument("--yes", "-y", action="store_true", help="approve each plan in advance")
    parser.add_argument("--host", default="127.0.0.1", help="the address to listen on for health probes")
    parser.add_argument("--port", type=int, help="answer GET /healthz on this port")
    flags.WATCHING.add_to(parser)
    flags.add_cluster_flags(parser, "in a cluster")
    flags.CHECKS.add_to(parser)
    flags.AGENT.add_to(parser)
    flags.add_run_settings(parser)


def handle(arguments: Namespace) -> int:
    import asyncio

    from pawlwork.cli.signals import cancel_on_signals
    from pawlwork.cluster.health import answer_health_probes
    from pawlwork.engine.journal import Journal
    from pawlwork.engine.summaries import IS_LISTED, select_runs
    from pawlwork.servers import listen
    from pawlwork.telemetry.digesting_journal import DigestingJournal
    from pawlwork.watch.repository import WatchOptions
    from pawlwork.watch.watcher import Watcher

    if arguments.cluster:
        require_cluster()
    options = WatchOptions(flags.setting_flags(arguments), arguments.yes, arguments.cluster)
    listener = None if arguments.port is None else listen(arguments.host, arguments.port)[0]

    async def serve(journal: Journal) -> None:
        def log(line: str) -> None:
            say(f"{time.strftime('%H:%M:%S')} {journal.redactor.mask(line)}")

        def report_crash(error: Exception) -> str:
            print_traceback_in_debug_mode(error, journal.redactor.secrets)
            line = str(error) if isinstance(error, PawlError | Unavailable | TryLater) else describe_unexpected(error)
            log(line)
            return line

        if listener:
            await answer_health_probes(listener)
        watcher = Watcher(journal, options, log, report_crash)
        task = asyncio.create_task(watcher.serve(arguments.repositories or ["."], arguments.once))
        cancel_on_signals(task, (signal.SIGINT, signal.SIGTERM))
        with suppress(asyncio.CancelledError):
            await task

    with closing(DigestingJournal(state_folder())) as journal:
        asyncio.run(serve(journal))
    if arguments.json:
        runs = select_runs(state_folder(), f"{IS_LISTED} AND workflow = 'run' ORDER BY created_at DESC")
        show_json([run for run in runs if run.get("watched")])
    return DONE


COMMAND = Command(
    name="watch",
    summary="take work from the forge's issues, by a label or a `/pawl` comment, and answer there",
    handler=handle,
    add_arguments=add_arguments,
    section=Section.DELIVER,
    position=3,
)
