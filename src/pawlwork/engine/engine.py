"""The engine runs a workflow one phase at a time, and records every transition in the journal.

    async with engine.start(launch) as run:
        await engine.drive(run)

`drive` calls `advance` until the run ends or waits. `advance` runs one phase, and `record_outcome` stores where it
leads. Nothing else is kept between phases, so any process can open the run and continue it.
"""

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
    Event,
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
from pawlwork.engine.workflow import RESUME_SIGNAL, End, Launch, Next, Outcome, Phase, Spawn, Wait, Workflow
from pawlwork.errors import LimitReached, PawlError, TransientError, TryLater, Unavailable, describe_error
from pawlwork.project_id import project_id
from pawlwork.text import one_line

STATE_FILE = ".loop-state.json"
_POLL_SECONDS = 0.2
_HEARTBEAT_SECONDS = 15
_STOPPED = End("stopped", "stop_requested", "`pawl stop` ended it.")
_PAUSED = End("stopped", "paused", "`pawl open` paused it. It goes on in that terminal, once the shell ends.")
_INTERRUPTED = End("stopped", "interrupted", "A signal ended its process.")


class Engine:
    def __init__(self, journal: Journal, workflows: Iterable[Workflow[Any, Any]], observer: RunObserver) -> None:
        self.journal = journal
        self.observer = observer
        self._workflows = {workflow.name: workflow for workflow in workflows}

    # Running phases

    async def drive(self, run: Run[Any], one_phase: bool = False) -> None:
        """Advance the run until it ends or waits for a user.

        Cancelling this call stops the run. With `one_phase` it does not, so that another worker can continue the run.
        """
        work = asyncio.create_task(self._run_phases(run, one_phase))
        try:
            early_end = await self._supervise(run, work)
        except BaseException as cause:
            if isinstance(cause, asyncio.CancelledError) and not one_phase:
                await self._end_early(run, work, _INTERRUPTED)
            work.cancel()
            await asyncio.gather(work, return_exceptions=True)
            raise
        if early_end:
            await self._end_early(run, work, early_end)
        else:
            work.result()  # Raises what the phases raised.

    async def _run_phases(self, run: Run[Any], one_phase: bool) -> None:
        context = self._workflow(run.state.workflow).context(run)
        while True:
            await run.read_inbox()
            await self._sleep_through_timed_wait(run)
            if run.state.status != "running":
                return
            await self.advance(run, context)
            if one_phase:
                return
            await asyncio.sleep(0)  # Lets a stop request through, even if no phase ever waits.

    async def advance(self, run: Run[Any], context: object) -> None:
        """Run the current phase, and record where it leads."""
        phase = self._workflow(run.state.workflow).phases[run.state.phase]
        run.conversation_names.clear()
        outcome = await _run_phase(run, phase, context)
        if isinstance(outcome, Spawn):
            outcome = await self._run_children(run, outcome)
        if isinstance(outcome, Next) and outcome.phase not in phase.leads_to:
            raise ValueError(f"the table does not lead from {run.state.phase} to {outcome.phase}")
        await self.record_outcome(run, outcome)

    async def record_outcome(self, run: Run[Any], outcome: Next | Wait | End) -> None:
        workflow = self._workflow(run.state.workflow)
        match outcome:
            case Next():
                await run.record(*outcome.events, PhaseEntered(target=outcome.phase))
            case Wait():
                awaited = AwaitedSignal(signal=outcome.signal, until=outcome.until)
                await run.record(RunPaused(awaited=awaited, reason=outcome.reason, message=outcome.message))
            case End():
                if outcome.status == "failed" and workflow.before_failing:
                    await workflow.before_failing(workflow.context(run))
                if workflow.before_ending:
                    await workflow.before_ending(workflow.context(run), outcome)
                await run.record(*outcome.events, _end_event(outcome))
        _write_state_file(run)

    async def _sleep_through_timed_wait(self, run: Run[Any]) -> None:
        awaited = run.state.awaited
        if awaited and awaited.until:
            remaining = awaited.until - datetime.now(UTC)
            await asyncio.sleep(remaining.total_seconds())
            await self.signal(run, awaited.signal)

    # Watching the phases while they run

    async def _supervise(self, run: Run[Any], work: asyncio.Task[None]) -> End | None:
        """Wait for the work to finish. Return an `End` sooner if a stop is requested or the run is out of time."""
        while True:
            finished, _ = await asyncio.wait([work], timeout=_POLL_SECONDS)
            if finished:
                return None
            stop_request = await self.journal.stop_requested(run.state.id)
            if stop_request:
                return _PAUSED if stop_request == StopRequest.PAUSE else _STOPPED
            if run.state.status != "running":
                run.start_clock()  # A timed wait is not working time.
            await run.read_inbox()
            if run.state.status != "running":
                continue
            if budget.seconds_left(run) <= 0:
                return _end_at_limit(budget.time_limit_error(run))
            if run.seconds - run.state.seconds > _HEARTBEAT_SECONDS:
                await run.record(Heartbeat())

    async def _end_early(self, run: Run[Any], work: asyncio.Task[None], end: End) -> None:
        work.cancel()
        await asyncio.wait([work])
        if run.state.status == "waiting":
            run.start_clock()
        if work.cancelled():
            await self.record_outcome(run, end)
        else:
            work.result()  # The work finished before the cancellation reached it, so its own outcome stands.

    # Child runs

    async def _run_children(self, run: Run[Any], spawn: Spawn) -> Next | Wait | End:
        if not run.recorded(ChildrenSpawned):
            new_ids = [await self.new_run_id() for _ in spawn.children]
            await run.record(ChildrenSpawned(children=new_ids))
        child_ids = run.recorded(ChildrenSpawned)[0].children
        tasks = []
        async with asyncio.TaskGroup() as group:
            for child_id, launch in zip(child_ids, spawn.children, strict=True):
                tasks.append(group.create_task(self._run_child(run, child_id, launch)))
        return _outcome_after_children([task.result() for task in tasks], spawn.then)

    async def _run_child(self, parent: Run[Any], child_id: str, launch: Launch) -> RunState:
        async with self._acquire(child_id, parent, launch) as child:
            if child.state.status != "running":
                await self.resume(child)
            await self.drive(child)
            state: RunState = child.state
            return state

    # Commands for a run that is not being driven

    async def signal(
        self, run: Run[Any], signal: str, payload: Mapping[str, JsonValue] | None = None, *events: Event[Any]
    ) -> None:
        """Give a waiting run the signal that it waits for. The events are recorded in the same step."""
        state = run.state
        if not state.awaited or state.awaited.signal != signal:
            status = f"{state.status} ({state.reason})" if state.reason else state.status
            raise PawlError(f"Run {state.id} is {status} and waits for no {signal}. See `pawl status {state.id}`.")
        run.start_clock()
        await run.record(*events, SignalReceived(signal=signal, payload=payload or {}))

    async def resume(self, run: Run[Any]) -> None:
        """Make a run ready to be driven again, unless it has ended for good or waits for another signal."""
        state = run.state
        run.start_clock()
        if state.awaited:
            if state.awaited.signal == RESUME_SIGNAL:
                await self.signal(run, RESUME_SIGNAL)
            return
        if state.final:
            return
        if state.resume_phase:
            await run.record(RunResumed(), PhaseEntered(target=state.resume_phase))
        else:
            await run.record(RunResumed())

    async def stop(self, run: Run[Any]) -> None:
        if run.state.status in ("running", "waiting"):
            await self.record_outcome(run, _STOPPED)

    # Starting and opening runs

    @asynccontextmanager
    async def start(self, launch: Launch) -> AsyncIterator[Run[Any]]:
        """Create a run, and hold its lease for the length of the block."""
        async with self._acquire(launch.run_id or await self.new_run_id(), parent=None, launch=launch) as run:
            yield run

    @asynccontextmanager
    async def open(self, run_id: str) -> AsyncIterator[Run[Any]]:
        """Load a run, and hold its lease and its ancestors' leases for the length of the block."""
        async with self._acquire(run_id, parent=None, launch=None) as run, AsyncExitStack() as ancestors:
            parent_id = run.state.parent
            if parent_id:
                if not self._workflow(run.state.workflow).opens_as_a_child:
                    raise PawlError(f"Run {run_id} is a child that uses the budget of run {parent_id}. Give that id.")
                run.parent = await ancestors.enter_async_context(self.open(parent_id))
            yield run

    async def rebuild(self, run_id: str) -> RunState:
        """Compute a run's state from its events alone. The stored state is only a cache of this."""
        events = await self.journal.events(run_id)
        started = next(event for event in events if isinstance(event, RunStarted))
        state: RunState = self._workflow(started.workflow).state()
        for event in events:
            apply_event(state, event)
        return state

    @asynccontextmanager
    async def _acquire(self, run_id: str, parent: Run[Any] | None, launch: Launch | None) -> AsyncIterator[Run[Any]]:
        """Take the run's lease. Then load the run, or create it from `launch` if it does not exist yet."""
        async with self.journal.lease(run_id) as lease:
            workflow_name = await self.journal.workflow_of(run_id)
            if workflow_name:
                run = await self._load(run_id, workflow_name, lease, parent)
            elif launch:
                run = await self._create(run_id, launch, lease, parent)
            else:
                raise PawlError(f"No run is called '{run_id}'. `pawl runs` lists them.")
            _write_state_file(run)
            yield run

    async def _load(self, run_id: str, workflow_name: str, lease: int, parent: Run[Any] | None) -> Run[Any]:
        state = await self.journal.stored_state(run_id, self._workflow(workflow_name).state)
        phase_events = await self.journal.events(run_id, state.phase_start)
        run = Run(self.journal, lease, state, phase_events, self.observer, parent)
        # A stop request is stale by now, except in a cluster, where the run changes workers between phases.
        if not state.queue:
            await self.journal.request_stop(run_id, None)
        await _record_checkout_location(run)
        await run.read_inbox()
        return run

    async def _create(self, run_id: str, launch: Launch, lease: int, parent: Run[Any] | None) -> Run[Any]:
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
        return run

    async def new_run_id(self) -> str:
        # Eight hexadecimal digits do collide in a large journal.
        while True:
            run_id = secrets.token_hex(4)
            if not await self.journal.workflow_of(run_id):
                return run_id

    def _workflow(self, name: str) -> Workflow[Any, Any]:
        if name not in self._workflows:
            raise PawlError(f"This Pawlwork has no workflow '{name}'. Upgrade to open that run.")
        return self._workflows[name]


async def _run_phase(run: Run[Any], phase: Phase[Any], context: object) -> Outcome:
    """Run one phase. An expected error becomes an outcome, so that the run can be resumed later."""
    try:
        if budget.seconds_left(run) <= 0:
            raise budget.time_limit_error(run)
        return await phase.run(context)
    except LimitReached as limit:
        return _end_at_limit(limit)
    except TryLater as later:
        return Wait(RESUME_SIGNAL, "usage_limit", str(later), later.until)
    except LeaseLost:
        raise  # This process can no longer record anything.
    except (PawlError, OSError, Unavailable) as error:
        if run.state.queue and isinstance(error, Unavailable | TransientError):
            raise  # The cluster retries the phase.
        reason = "unavailable" if isinstance(error, Unavailable) else "environment"
        return End("stopped", reason, one_line(describe_error(error), 1000))


def _outcome_after_children(children: list[RunState], next_phase: str) -> Next | Wait | End:
    """A child that could still continue holds its parent back. One that ended for good is left to the next phase."""
    for child in children:
        message = f"Run {child.id} ({child.title}): {child.message}"
        if child.status == "waiting":
            return Wait(RESUME_SIGNAL, child.reason or "child", message)
        if child.final:
            continue
        if child.status == "failed":
            return End("failed", child.reason, message)
        return End("stopped", child.reason, message)
    return Next(next_phase)


def _end_at_limit(limit: LimitReached) -> End:
    return End("failed", limit.limit, str(limit))


def _end_event(end: End) -> RunEnded:
    return RunEnded(
        status=end.status,
        reason=end.reason,
        message=end.message,
        final=end.final or end.status == "delivered",
        resume_phase=end.resume_phase,
    )


async def _record_checkout_location(run: Run[Any]) -> None:
    """Update a run whose checkout has moved, or that was stored without a project id."""
    state = run.state
    if not state.local_checkout:
        return
    locator = CheckoutLocator(run.journal.home)
    path = locator.find_path(state.id, state.project, state.local_checkout)
    if state.project and path == state.local_checkout:
        return
    checkout = locator.checkout_at(path)
    if checkout.owns(state.id, state.project):
        await run.record(CheckoutLocated(project=project_id(checkout.git_folder), checkout=path))


def _write_state_file(run: Run[Any]) -> None:
    summary = sealed_copy(run.state, run.journal.redactor).summary()
    temporary = run.folder / f"{STATE_FILE}.new"
    temporary.write_text(json.dumps(summary, indent=2, ensure_ascii=False) + "\n", encoding="utf-8")
    temporary.replace(run.folder / STATE_FILE)
