"""The commands that make a run move: approve, revise, reject, resume, follow, stop and teardown."""

import asyncio
import signal
import sys
import time
from argparse import Namespace
from collections.abc import Awaitable, Callable, Mapping
from contextlib import AbstractAsyncContextManager, closing, suppress
from functools import partial
from typing import Any, TypeVar

from pawlwork.cli.asking import ask_decision, has_terminal
from pawlwork.cli.flags import settings_in
from pawlwork.cli.live import watching
from pawlwork.cli.report import DONE, NOT_DONE, describe_plan, describe_run, exit_status, show
from pawlwork.config.loader import parse_money_flag
from pawlwork.config.settings import Settings
from pawlwork.engine.batches import set_batch_cost_limit
from pawlwork.engine.engine import Engine
from pawlwork.engine.journal import Journal, StopRequest
from pawlwork.engine.run import Run, RunObserver
from pawlwork.engine.storage.database import LeaseLost
from pawlwork.engine.summaries import RunSummary, find_run, is_checkpoint
from pawlwork.errors import PawlError, describe_error
from pawlwork.home import state_folder
from pawlwork.text import printable
from pawlwork.workflows.catalogue import WORKFLOWS
from pawlwork.workflows.delivery.controller.next_step import DECISION_SIGNAL
from pawlwork.workflows.delivery.deploy.deployment import tear_down_on_request
from pawlwork.workflows.delivery.job import DeliveryJob
from pawlwork.workflows.delivery.state import DeliveryState
from pawlwork.workflows.delivery.steering.manual_edits import (
    Waking,
    checked_feedback,
    drive_to_rest,
    reopening_for,
    take_up_answer,
    take_up_following,
    take_up_resume,
)
from pawlwork.workflows.notification import notify

_STOP_SECONDS = 60

T = TypeVar("T")
Opening = Callable[[Engine], AbstractAsyncContextManager[Run[Any]]]


def decide(arguments: Namespace) -> int:
    feedback = checked_feedback(arguments.command, getattr(arguments, "feedback", ""))
    run = find_run(state_folder(), arguments.run)
    return conclude(_answer(run, arguments.command, feedback, settings_in(arguments)), arguments)


def _answer(seen: RunSummary, answer: str, feedback: str, flags: Mapping[str, object]) -> RunSummary:
    return _take_up(seen, answer, partial(take_up_answer, seen=seen, answer=answer, feedback=feedback, flags=flags))


def resume(arguments: Namespace) -> int:
    run = find_run(state_folder(), arguments.run)
    if arguments.total_cost:
        if not run.get("batch"):
            raise PawlError(f"Run {run['id']} is in no batch. Give --max-cost.")
        with closing(Journal(state_folder())) as journal:
            check_total_cost(asyncio.run(journal.state(run["id"], DeliveryState)).settings)
            set_batch_cost_limit(journal.database, run["batch"], parse_money_flag("--total-cost", arguments.total_cost))
    flags = settings_in(arguments)
    return conclude(go_on(run["id"], flags, reopening_for(run, flags)), arguments)


def check_total_cost(settings: Settings) -> None:
    if settings.has_outside_agent:
        raise PawlError("An outside agent tells its cost only afterwards, so --total-cost cannot hold. Leave it out.")


def follow(arguments: Namespace) -> int:
    run = find_run(state_folder(), arguments.run)
    if is_checkpoint(run):
        if not reopening_for(run, settings_in(arguments)):
            raise PawlError(f"Run {run['id']} has no commit to send. Add --no-checkpoint-only to make one.")
    elif run["reason"] == "rejected" or (run["patch"] and not run["commit"]):
        raise PawlError(f"Run {run['id']} has no commit to send, and will have none. Start a new one.")
    run = go_on(run["id"], {"pr": True, "follow": True} | settings_in(arguments), take_up_following)
    return conclude(run, arguments) or (NOT_DONE if run.get("why_local") and run["status"] != "running" else DONE)


def teardown(arguments: Namespace) -> int:
    at_rest(
        run_id := find_run(state_folder(), arguments.run)["id"],
        lambda engine, run: tear_down_on_request(DeliveryJob(run)),
    )
    return report(run_id, arguments.json, "The deployment is torn down. The run deploys again only if given --deploy.")


def go_on(run_id: str, flags: Mapping[str, object], reopen: Waking | None = None) -> RunSummary:
    return _take_up(find_run(state_folder(), run_id), "resume", partial(take_up_resume, flags=flags, reopen=reopen))


def _take_up(run: RunSummary, word: str, wake: Waking) -> RunSummary:
    if not run.get("queue"):
        return drive(lambda engine: engine.open(run["id"]), wake)
    from pawlwork.cli.clustering import pass_on

    return pass_on(run, word, wake)


def stop(arguments: Namespace) -> int:
    if (found := find_run(state_folder(), arguments.run)).get("queue"):
        from pawlwork.cli import clustering

        clustering.stop(found)
        return report(found["id"], arguments.json)
    halt(run_id := found["id"], StopRequest.STOP)

    async def stop_if_idle(engine: Engine, run: Run[Any]) -> DeliveryState | None:
        length = run.state.length
        await engine.stop(run)
        return run.state if run.state.length > length else None

    if stopped := at_rest(run_id, stop_if_idle):
        _notify(stopped)
    return report(run_id, arguments.json)


def halt(run_id: str, how: StopRequest) -> None:
    """Ask the process that holds the run to let go of it, and wait until it has."""
    deadline = time.monotonic() + _STOP_SECONDS
    with closing(Journal(state_folder())) as journal:
        while journal.database.holder(run_id) and time.monotonic() < deadline:
            asyncio.run(journal.request_stop(run_id, how))
            time.sleep(0.1)


def at_rest(run_id: str, act: Callable[[Engine, Run[Any]], Awaitable[T]], observer: RunObserver | None = None) -> T:
    """Hold a run that no process is driving, for one act."""

    async def hold(engine: Engine) -> T:
        async with engine.open(run_id) as run:
            return await act(engine, run)

    with closing(Journal(state_folder())) as journal:
        return asyncio.run(hold(Engine(journal, WORKFLOWS, observer or RunObserver())))


def report(run_id: str, as_json: bool, preface: str = "") -> int:
    run = find_run(state_folder(), run_id)
    show(run, f"{preface}\n\n{describe_run(run)}".lstrip(), as_json)
    return DONE


def _at_rest_if_asked(run: RunSummary, arguments: Namespace) -> RunSummary:
    if not (run.get("queue") and getattr(arguments, "wait", False)):
        return run
    from pawlwork.cli.clustering import watch

    return watch(run["id"])


def conclude(run: RunSummary, arguments: Namespace) -> int:
    """Put each decision to the person while there is one to ask, then report."""
    as_json = arguments.json
    while (run := _at_rest_if_asked(run, arguments))["waits_for"] == DECISION_SIGNAL and has_terminal():
        subject = describe_plan(run["plans"][-1]) if run["reason"] == "approval" else describe_run(run)
        print(f"\n{printable(subject)}\n", file=sys.stderr)
        if not (decision := ask_decision()):
            run = find_run(state_folder(), run["id"])  # Another terminal may have answered meanwhile.
            break
        run = _answer(run, *decision, {})
    if as_json and run["status"] not in ("delivered", "running"):
        print(f"pawl: {printable(run['message'])}", file=sys.stderr)
    show(run, f"\n{describe_run(run)}", as_json)
    return exit_status(run)


def drive(opening: Opening, wake: Waking | None = None) -> RunSummary:
    async def work(engine: Engine) -> tuple[DeliveryState, bool]:
        async with opening(engine) as run:
            length = run.state.length
            if wake:
                await wake(engine, run)
            driving = asyncio.create_task(drive_to_rest(engine, run))
            for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
                if signal.getsignal(number) != signal.SIG_IGN:  # As nohup leaves it.
                    asyncio.get_running_loop().add_signal_handler(number, _cancel_once, driving)
            try:
                with suppress(asyncio.CancelledError):
                    await driving
            except LeaseLost:
                raise
            except (PawlError, OSError) as error:  # Not even its end could be recorded.
                raise PawlError(f"{describe_error(error)} Then `pawl resume {run.state.id}` goes on.") from None
            return run.state, run.state.length > length

    home = state_folder()
    with closing(Journal(home)) as journal, watching() as observer:
        state, has_moved = asyncio.run(work(Engine(journal, WORKFLOWS, observer)))
    if has_moved:
        _notify(state)
    return find_run(home, state.id)


def _notify(state: DeliveryState) -> None:
    """Once the run is let go of, so that the command may itself answer it."""
    if state.settings.notify and state.reason != "paused":
        run = find_run(state_folder(), state.id)
        if problem := asyncio.run(notify(state.settings.notify, run)):
            print(f"pawl: {problem}", file=sys.stderr)


def _cancel_once(task: asyncio.Task[None]) -> None:
    if not task.cancelling():
        task.cancel()
