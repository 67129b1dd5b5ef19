"""Moves runs from phase to phase, and records each move."""

import asyncio
import json
import secrets
from collections.abc import AsyncIterator, Iterable, Mapping
from contextlib import AsyncExitStack, asynccontextmanager
from datetime import UTC, datetime
from typing import Any

from pydantic import JsonValue

from pawlwork.engine import budget
from pawlwork.engine.checkouts import CheckoutLocator
from pawlwork.engine.events import (
    CheckoutLocated,
    ChildrenSpawned,
    Heartbeat,
    PhaseEntered,
    RunEnded,
    RunPaused,
    RunResumed,
    RunStarted,
    SignalReceived,
    apply_event,
)
from pawlwork.engine.journal import Journal, StopRequest
from pawlwork.engine.run import Run, RunObserver
from pawlwork.engine.sealed_copy import sealed_copy
from pawlwork.engine.state import AwaitedSignal, RunState
from pawlwork.engine.storage.database import LeaseLost
from pawlwork.engine.workflow import RESUME_SIGNAL, End, Launch, Next, Outcome, Spawn, Wait, Workflow
from pawlwork.errors import LimitReached, PawlError, TransientError, TryLater, Unavailable, describe_error
from pawlwork.project_id import project_id
from pawlwork.text import one_line

STATE_FILE = ".loop-state.json"
_POLL_SECONDS = 0.2
_HEARTBEAT_SECONDS = 15
_STOPPED = End("stopped", "stop_requested", "`pawl stop` ended it.")
_PAUSED = End("stopped", "paused", "`pawl open` paused it. It goes on in that terminal, once the shell ends.")


class Engine:
    def __init__(self, journal: Journal, workflows: Iterable[Workflow[Any, Any]], observer: RunObserver) -> None:
        self.journal, self.observer = journal, observer
        self._workflows = {workflow.name: workflow for workflow in workflows}

    @asynccontextmanager
    async def start(self, launch: Launch) -> AsyncIterator[Run[Any]]:
        async with self._hold(await self._new_id(), None, launch) as run:
            yield run

    @asynccontextmanager
    async def open(self, run_id: str) -> AsyncIterator[Run[Any]]:
        async with self._hold(run_id, None, None) as run, AsyncExitStack() as ancestors:
            if parent := run.state.parent:
                if not self._workflow(run.state.workflow).opens_as_a_child:
                    raise PawlError(f"Run {run_id} works on the budget of run {parent}. Name that one.")
                run.parent = await ancestors.enter_async_context(self.open(parent))
            yield run

    @asynccontextmanager
    async def _hold(self, run_id: str, parent: Run[Any] | None, launch: Launch | None) -> AsyncIterator[Run[Any]]:
        async with self.journal.lease(run_id) as lease:
            if name := await self.journal.workflow_of(run_id):
                state = await self.journal.stored_state(run_id, self._workflow(name).state)
                events = await self.journal.events(run_id, state.phase_start)
                run = Run(self.journal, lease, state, events, self.observer, parent)
                if not state.queue:  # There a request must outlast the change of holders between two phases.
                    await self.journal.request_stop(run_id, None)
                await _locate(run)
                await run.read_inbox()
            elif launch:
                workflow = self._workflow(launch.workflow)
                run = Run(self.journal, lease, workflow.state(id=run_id), [], self.observer, parent)
                started = RunStarted(
                    id=run_id,
                    workflow=workflow.name,
                    phase=workflow.first_phase,
                    title=launch.title,
                    limits=launch.limits,
                    parent=parent.state.id if parent else None,
                    eval_report=launch.eval_report,
                    queue=parent.state.queue if parent else launch.queue,
                    batch=launch.batch,
                    project=launch.project,
                )
                await run.record(started, *launch.events)
            else:
                raise PawlError(f"No run is called '{run_id}'. `pawl runs` lists them.")
            _write_state_file(run)
            yield run

    async def _new_id(self) -> str:
        """Eight digits repeat in a large journal."""
        while await self.journal.workflow_of(name := secrets.token_hex(4)):
            pass
        return name

    def _workflow(self, name: str) -> Workflow[Any, Any]:
        if name not in self._workflows:
            raise PawlError(f"This Pawlwork has no workflow '{name}'. Upgrade to open that run.")
        return self._workflows[name]

    async def rebuild(self, run_id: str) -> RunState:
        """The state from the events alone. The stored one is only a cache of this."""
        events = await self.journal.events(run_id)
        started = next(event for event in events if isinstance(event, RunStarted))
        state: RunState = self._workflow(started.workflow).state()
        for event in events:
            apply_event(state, event)
        return state

    async def signal(self, run: Run[Any], signal: str, payload: Mapping[str, JsonValue] | None = None) -> None:
        state = run.state
        if not state.awaited or state.awaited.signal != signal:
            now = f"{state.status} ({state.reason})" if state.reason else state.status
            raise PawlError(f"Run {state.id} is {now} and waits for no {signal}. See `pawl status {state.id}`.")
        run.start_clock()
        await run.record(SignalReceived(signal=signal, payload=payload or {}))

    async def resume(self, run: Run[Any]) -> None:
        """Make a run ready to go on, unless it is over or waits for something else."""
        state = run.state
        run.start_clock()
        if state.awaited:
            if state.awaited.signal == RESUME_SIGNAL:
                await self.signal(run, RESUME_SIGNAL)
        elif not state.final:
            moves = [PhaseEntered(target=state.resume_phase)] if state.resume_phase else []
            await run.record(RunResumed(), *moves)

    async def stop(self, run: Run[Any]) -> None:
        """Stop a run that no process is driving."""
        if run.state.status in ("running", "waiting"):
            await self.record_outcome(run, _STOPPED)

    async def drive(self, run: Run[Any], one_phase: bool = False) -> None:
        """Advance the run until it ends or waits for a person.

        Cancelling this stops the run, unless only one phase was asked for: that is then left for another to take up.
        """
        work = asyncio.create_task(self._work(run, one_phase))
        try:
            ending = await self._watch(run, work)
        except BaseException as cause:
            if isinstance(cause, asyncio.CancelledError) and not one_phase:
                await self._cut_short(run, work, End("stopped", "interrupted", "A signal ended its process."))
            work.cancel()
            await asyncio.gather(work, return_exceptions=True)
            raise
        if ending:
            await self._cut_short(run, work, ending)
        else:
            work.result()

    async def _watch(self, run: Run[Any], work: asyncio.Task[None]) -> End | None:
        """Wait for the work to finish. Return early with the reason why it must not."""
        while not (await asyncio.wait([work], timeout=_POLL_SECONDS))[0]:
            if halt := await self.journal.stop_requested(run.state.id):
                return _PAUSED if halt == StopRequest.PAUSE else _STOPPED
            if run.state.status != "running":
                run.start_clock()
            await run.read_inbox()
            if run.state.status != "running":
                continue
            if budget.seconds_left(run) <= 0:
                return _over_limit(budget.time_limit_error(run))
            if run.seconds - run.state.seconds > _HEARTBEAT_SECONDS:
                await run.record(Heartbeat())
        return None

    async def _cut_short(self, run: Run[Any], work: asyncio.Task[None], ending: End) -> None:
        work.cancel()
        await asyncio.wait([work])
        if run.state.status == "waiting":
            run.start_clock()
        if work.cancelled():
            await self.record_outcome(run, ending)
        else:
            work.result()

    async def _work(self, run: Run[Any], one_phase: bool) -> None:
        context = self._workflow(run.state.workflow).context(run)
        while True:
            await run.read_inbox()
            awaited = run.state.awaited
            if awaited and awaited.until:
                await asyncio.sleep((awaited.until - datetime.now(UTC)).total_seconds())
                await self.signal(run, awaited.signal)
            if run.state.status != "running":
                return
            await self.advance(run, context)
            if one_phase:
                return
            await asyncio.sleep(0)  # A phase that never waits must not shut out a stop.

    async def advance(self, run: Run[Any], context: object) -> None:
        """Run the current phase, and record where it leads."""
        phase = self._workflow(run.state.workflow).phases[run.state.phase]
        run.conversations.clear()
        outcome: Outcome
        try:
            if budget.seconds_left(run) <= 0:
                raise budget.time_limit_error(run)
            outcome = await phase.run(context)
        except LimitReached as limit:
            outcome = _over_limit(limit)
        except TryLater as later:
            outcome = Wait(RESUME_SIGNAL, "usage_limit", str(later), later.until)
        except (PawlError, OSError, Unavailable) as error:
            if isinstance(error, LeaseLost) or (run.state.queue and isinstance(error, Unavailable | TransientError)):
                raise
            reason = "unavailable" if isinstance(error, Unavailable) else "environment"
            outcome = End("stopped", reason, one_line(describe_error(error), 1000))
        if isinstance(outcome, Spawn):
            outcome = await self._raise_children(run, outcome)
        if isinstance(outcome, Next) and outcome.phase not in phase.leads_to:
            raise ValueError(f"the table does not lead from {run.state.phase} to {outcome.phase}")
        await self.record_outcome(run, outcome)

    async def _raise_children(self, run: Run[Any], spawn: Spawn) -> Next | Wait | End:
        if not run.recorded(ChildrenSpawned):
            await run.record(ChildrenSpawned(children=[await self._new_id() for _ in spawn.children]))

        async def raise_child(child_id: str, launch: Launch) -> RunState:
            async with self._hold(child_id, run, launch) as child:
                if child.state.status != "running":
                    await self.resume(child)
                await self.drive(child)
                state: RunState = child.state
                return state

        pairs = zip(run.recorded(ChildrenSpawned)[0].children, spawn.children, strict=True)
        async with asyncio.TaskGroup() as group:
            tasks = [group.create_task(raise_child(*pair)) for pair in pairs]
        for child in (task.result() for task in tasks):
            # A child that could go on holds its parent back. One that is over is the next phase's news.
            message = f"Run {child.id} ({child.title}): {child.message}"
            if child.status == "waiting":
                return Wait(RESUME_SIGNAL, child.reason or "child", message)
            if not child.final:
                return End("failed" if child.status == "failed" else "stopped", child.reason, message)
        return Next(spawn.then)

    async def record_outcome(self, run: Run[Any], outcome: Next | Wait | End) -> None:
        workflow = self._workflow(run.state.workflow)
        if isinstance(outcome, End) and outcome.status == "failed" and workflow.before_failing:
            await workflow.before_failing(workflow.context(run))
        if isinstance(outcome, End) and workflow.before_ending:
            await workflow.before_ending(workflow.context(run), outcome)
        match outcome:
            case Next():
                await run.record(*outcome.events, PhaseEntered(target=outcome.phase))
            case Wait():
                awaited = AwaitedSignal(signal=outcome.signal, until=outcome.until)
                await run.record(RunPaused(awaited=awaited, reason=outcome.reason, message=outcome.message))
            case End():
                ended = RunEnded(
                    status=outcome.status,
                    reason=outcome.reason,
                    message=outcome.message,
                    final=outcome.final or outcome.status == "delivered",
                    resume_phase=outcome.resume_phase,
                )
                await run.record(*outcome.events, ended)
        _write_state_file(run)


async def _locate(run: Run[Any]) -> None:
    state = run.state
    if not state.local_checkout:
        return
    locator = CheckoutLocator(run.journal.home)
    place = locator.find_path(state.id, state.project, state.local_checkout)
    if state.project and place == state.local_checkout:
        return
    checkout = locator.checkout_at(place)
    if checkout.owns(state.id, state.project):
        await run.record(CheckoutLocated(project=project_id(checkout.git_folder), checkout=place))


def _over_limit(limit: LimitReached) -> End:
    return End("failed", limit.limit, str(limit))


def _write_state_file(run: Run[Any]) -> None:
    draft = run.folder / f"{STATE_FILE}.new"
    summary = sealed_copy(run.state, run.journal.redactor).summary()
    draft.write_text(json.dumps(summary, indent=2, ensure_ascii=False) + "\n", encoding="utf-8")
    draft.replace(run.folder / STATE_FILE)
