"""Runs the delivery service in a terminal: with live output, signal handling, notification and the final report."""

import asyncio
import signal
import time
from argparse import Namespace
from collections.abc import Callable, Coroutine
from contextlib import closing, suppress
from typing import Any, TypeVar

from pawlwork.cli.flags import setting_flags
from pawlwork.cli.live import format_event_line, live_display
from pawlwork.cli.output import say, show, warn
from pawlwork.cli.questions import ask_answer, ask_decision, has_terminal
from pawlwork.cli.report import describe_plan, describe_run, describe_run_for_decision, describe_status, exit_status
from pawlwork.cli.signals import cancel_on_signals
from pawlwork.engine.engine import Engine
from pawlwork.engine.journal import Journal
from pawlwork.engine.run import Run, RunObserver
from pawlwork.engine.storage.database import LeaseLost
from pawlwork.engine.summaries import RunSummary, continues_by_itself, find_run
from pawlwork.engine.workflow import Launch
from pawlwork.errors import PawlError, describe_error
from pawlwork.home import state_folder
from pawlwork.telemetry.digesting_journal import DigestingJournal
from pawlwork.workflows.catalogue import WORKFLOWS
from pawlwork.workflows.delivery.controller.next_step import DECISION_SIGNAL
from pawlwork.workflows.delivery.service import ClusterControl, DeliveryService, Flags, RunUpdate, drive_until_idle
from pawlwork.workflows.notification import notify

_WATCH_INTERVAL_SECONDS = 0.5
_STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)

T = TypeVar("T")
ServiceCall = Callable[[DeliveryService], Coroutine[Any, Any, T]]


def call_service(call: ServiceCall[T], observer: RunObserver | None = None, cluster: ClusterControl | None = None) -> T:
    """Makes one call. Without an observer, the run's events are not printed."""
    with closing(DigestingJournal(state_folder())) as journal:
        engine = Engine(journal, WORKFLOWS, observer or RunObserver())
        return asyncio.run(call(DeliveryService(engine, cluster, _drive_until_signal)))


def start(launch: Launch) -> RunSummary:
    return _drive_here(lambda service: service.start(launch))


def decide(run: RunSummary, answer: str, feedback: str, flags: Flags) -> RunSummary:
    return _continue(run, lambda service: service.decide(run, answer, feedback, flags))


def decide_as_told(arguments: Namespace, answer: str, feedback: str = "") -> int:
    """For `pawl approve`, `revise` and `reject`."""
    run = find_run(state_folder(), arguments.run)
    if arguments.seen not in (None, len(run["transitions"])):
        raise PawlError(f"Run {run['id']} has moved on meanwhile. See `pawl status {run['id']}`.")
    return finish(decide(run, answer, feedback, setting_flags(arguments)), arguments)


def resume(run: RunSummary, flags: Flags) -> RunSummary:
    return _continue(run, lambda service: service.resume(run, flags))


def follow(run: RunSummary, flags: Flags) -> RunSummary:
    return _continue(run, lambda service: service.follow(run, flags))


def stop(run: RunSummary) -> RunSummary:
    return _notify_and_reload(call_service(lambda service: service.stop(run), cluster=_cluster_of(run)))


def finish(run: RunSummary, arguments: Namespace) -> int:
    """Asks for each decision while a user is at the terminal. Then prints the report, and returns the exit status."""
    was_change_shown = arguments.json
    while True:
        if run.get("queue") and getattr(arguments, "wait", False):
            run = watch(run["id"])
        if run["waits_for"] != DECISION_SIGNAL or not has_terminal():
            break
        subject = describe_plan(run["plans"][-1]) if run["reason"] == "approval" else describe_run_for_decision(run)
        say(f"\n{subject}\n")
        decision = ask_answer() if run["reason"] == "question" else ask_decision()
        if not decision:
            was_change_shown = True
            run = find_run(state_folder(), run["id"])  # Another terminal may have answered in the meantime.
            break
        run = decide(run, decision.answer, decision.feedback, {})

    if arguments.json and run["status"] not in ("delivered", "running"):
        warn(run["message"])
    report = describe_run(run) if was_change_shown else describe_run_for_decision(run)
    show(run, f"\n{report}", arguments.json)
    return exit_status(run)


def watch(run_id: str, print_events: bool = True) -> RunSummary:
    """Follows a cluster's run until it ends or waits for the user. Ending this process does not stop the run."""
    with closing(Journal(state_folder())) as journal:
        position = asyncio.run(journal.count_events(run_id))
        while True:
            run = find_run(journal.home, run_id)
            if print_events:
                for event in asyncio.run(journal.events(run_id, position, sealed=True)):
                    position += 1
                    for tone, text in event.describe():
                        say(format_event_line(tone, text))
            if not continues_by_itself(run):
                say(f"{run_id}  {describe_status(run)}")
                return run
            time.sleep(_WATCH_INTERVAL_SECONDS)


def _continue(run: RunSummary, call: ServiceCall[RunUpdate]) -> RunSummary:
    cluster = _cluster_of(run)
    if cluster:
        return _notify_and_reload(call_service(call, cluster=cluster))
    return _drive_here(call)


def _drive_here(call: ServiceCall[RunUpdate]) -> RunSummary:
    with live_display() as observer:
        update = call_service(call, observer)
    return _notify_and_reload(update)


def _cluster_of(run: RunSummary) -> ClusterControl | None:
    if not run.get("queue"):
        return None
    from pawlwork.cluster.control import TemporalControl  # It needs the `cluster` extra.

    return TemporalControl()


def _notify_and_reload(update: RunUpdate) -> RunSummary:
    if update.notify_command:
        problem = asyncio.run(notify(update.notify_command, find_run(state_folder(), update.run_id)))
        if problem:
            warn(problem)
    return find_run(state_folder(), update.run_id)


async def _drive_until_signal(engine: Engine, run: Run[Any]) -> None:
    """Ctrl-C, SIGTERM and SIGHUP stop the run, which can then be resumed."""
    task = asyncio.create_task(drive_until_idle(engine, run))
    # nohup, for one, leaves a signal ignored.
    heeded = [number for number in _STOP_SIGNALS if signal.getsignal(number) != signal.SIG_IGN]
    cancel_on_signals(task, heeded)
    try:
        with suppress(asyncio.CancelledError):
            await task
    except LeaseLost:
        raise
    except (PawlError, OSError) as error:  # The engine could not even record that the run has stopped.
        raise PawlError(f"{describe_error(error)} Then `pawl resume {run.state.id}` goes on.") from None
