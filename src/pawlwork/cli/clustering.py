"""`pawl worker`, `--cluster`, and what the other commands do with a run that is in a cluster."""

import asyncio
import os
import time
from argparse import Namespace
from collections.abc import Awaitable, Callable, Sequence
from contextlib import closing, suppress
from typing import Any

from pawlwork.cli.live import line_for
from pawlwork.cli.progress import say
from pawlwork.cli.report import DONE, describe_run, exit_status, show, state_of
from pawlwork.cluster import temporal
from pawlwork.cluster.submission import BatchLimits, submit
from pawlwork.cluster.worker import serve
from pawlwork.config.loader import load_settings, parse_count_flag
from pawlwork.engine.engine import Engine
from pawlwork.engine.journal import Journal, StopRequest
from pawlwork.engine.run import Run, RunObserver
from pawlwork.engine.storage.database import RunLocked
from pawlwork.engine.summaries import RunSummary, continues_by_itself, find_run
from pawlwork.engine.workflow import Launch
from pawlwork.errors import PawlError
from pawlwork.home import state_folder
from pawlwork.servers import listen
from pawlwork.text import one_line
from pawlwork.workflows.catalogue import WORKFLOWS

_MOST_SLOTS = 200
_STOP_SECONDS = 90


def worker(arguments: Namespace) -> int:
    slots = parse_count_flag("--slots", arguments.slots, _MOST_SLOTS)
    settings = load_settings(None, {"queue": arguments.queue} if arguments.queue else {})
    own: dict[str, object] = {"sandbox": settings.sandbox} if os.environ.get("PAWL_SANDBOX") else {}
    health = None if arguments.port is None else listen(arguments.host, arguments.port)
    with closing(Journal(state_folder())) as journal:

        def log(line: str) -> None:
            say(f"{time.strftime('%H:%M:%S')} {journal.redactor.mask(line)}")

        if health:
            log(f"Probes are answered at {health[1]}/healthz")
        asyncio.run(serve(journal, settings.queue, slots, own, health[0] if health else None, log))
    return DONE


def hand_over(launches: Sequence[Launch], arguments: Namespace, caps: BatchLimits | None = None) -> int:
    with closing(Journal(state_folder())) as journal:
        names = asyncio.run(submit(journal, launches, caps))
    runs = [watch(name, is_quiet=bool(caps)) if arguments.wait else find_run(state_folder(), name) for name in names]
    if caps:
        lines = [f"{run['id']}  {state_of(run)}  {one_line(run['title'], 70)}" for run in runs]
        show(
            runs, "\n".join([*lines, f"They are {runs[0]['batch']}. `pawl runs` shows how they stand."]), arguments.json
        )
    else:
        show(runs[0], describe_run(runs[0]), arguments.json)
    return max(map(exit_status, runs))


def pass_on(run: RunSummary, word: str, wake: Callable[[Engine, Run[Any]], Awaitable[None]] | None) -> RunSummary:
    """What a person says goes into the journal, and only then a signal to Temporal."""

    async def work(engine: Engine) -> None:
        client = await temporal.connect()
        async with engine.open(run["id"]) as held:
            if held.parent and not held.parent.state.final:
                raise PawlError(
                    f"Run {run['id']} is a part of run {held.parent.state.id}, which has not ended. Stop that."
                )
            for name in (run["id"], *held.state.children):  # A part's request would stop the whole again.
                await engine.journal.request_stop(name, None)
            if wake:
                await wake(engine, held)
        await temporal.signal_or_start(client, engine.journal, [held.state], word)

    with closing(Journal(state_folder())) as journal:
        asyncio.run(_once_it_is_free(lambda: work(Engine(journal, WORKFLOWS, RunObserver())), 5))
    return find_run(state_folder(), run["id"])


def stop(run: RunSummary) -> None:
    """The worker that has it stops it. If none has, this does, so that it also works while Temporal is down."""

    async def stop_it(engine: Engine) -> None:
        async with engine.open(run["id"]) as held:
            await engine.stop(held)

    async def work(engine: Engine) -> None:
        await engine.journal.request_stop(run["id"], StopRequest.STOP)
        await _once_it_is_free(lambda: stop_it(engine), _STOP_SECONDS)
        with suppress(PawlError):
            await temporal.signal_if_running(await temporal.connect(), run["id"], "stop")

    with closing(Journal(state_folder())) as journal:
        asyncio.run(work(Engine(journal, WORKFLOWS, RunObserver())))


async def _once_it_is_free(act: Callable[[], Awaitable[None]], seconds: float) -> None:
    deadline = time.monotonic() + seconds
    while time.monotonic() < deadline:
        with suppress(RunLocked):
            return await act()
    return await act()


def watch(run_id: str, is_quiet: bool = False) -> RunSummary:
    """Until it rests. Ending this process leaves the run alone."""
    with closing(Journal(state_folder())) as journal:
        seen = asyncio.run(journal.count_events(run_id))
        while True:
            run = find_run(journal.home, run_id)
            events = [] if is_quiet else asyncio.run(journal.events(run_id, seen, sealed=True))
            for line in (line for event in events for line in event.describe()):
                say(line_for(*line))
            if not continues_by_itself(run):
                say(f"{run_id}  {state_of(run)}")
                return run
            seen += len(events)
            time.sleep(0.5)
