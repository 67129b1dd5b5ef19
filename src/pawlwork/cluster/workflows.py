"""The workflows that Temporal runs. Only ids, phases and durations pass through them into Temporal's history.

Temporal stores the names of the workflows, the signal, the activity and the dataclasses' fields, and replays the order
of the calls. Changing any of them breaks runs that are under way.
"""

import asyncio
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import timedelta

from temporalio import workflow
from temporalio.common import RetryPolicy
from temporalio.exceptions import ChildWorkflowError, WorkflowAlreadyStartedError

ADVANCE = "advance"
_RETRY_POLICY = RetryPolicy(timedelta(seconds=1), maximum_interval=timedelta(seconds=60))
_PHASE_TIMEOUT = timedelta(days=30)  # The run's own limits end a phase sooner.


@dataclass
class RunTicket:
    run: str
    lease_seconds: float


@dataclass
class AdvanceResult:
    status: str
    phase: str
    sleep: float | None = None  # In seconds, if the run waits for a timer.


@dataclass
class BatchInput:
    parallel: int
    tickets: list[RunTicket] = field(default_factory=list)


def workflow_id(run_or_batch: str) -> str:
    return f"pawl-{run_or_batch}"


@workflow.defn(name="PawlRun", sandboxed=False)
class RunWorkflow:
    """Advances a run until it ends or waits for the user. The next signal then starts a new workflow."""

    def __init__(self) -> None:
        self._is_signalled = False

    @workflow.signal
    def wake(self, action: str) -> None:
        """`action` is a word such as approve, revise or stop. The user's text is in the journal."""
        self._is_signalled = True

    @workflow.run
    async def run(self, ticket: RunTicket) -> AdvanceResult:
        while True:
            self._is_signalled = False
            result: AdvanceResult = await workflow.execute_activity(
                ADVANCE,
                ticket.run,
                result_type=AdvanceResult,
                start_to_close_timeout=_PHASE_TIMEOUT,
                heartbeat_timeout=timedelta(seconds=ticket.lease_seconds),
                retry_policy=_RETRY_POLICY,
            )
            if result.sleep:
                with suppress(TimeoutError):
                    await workflow.wait_condition(lambda: self._is_signalled, timeout=result.sleep)
            elif result.status != "running" and not self._is_signalled:
                return result
            if workflow.info().is_continue_as_new_suggested():
                workflow.continue_as_new(ticket)


@workflow.defn(name="PawlBatch", sandboxed=False)
class BatchWorkflow:
    """Limits how many of its runs are active at once. A run that waits for the user gives up its place."""

    def __init__(self) -> None:
        self._queued: dict[str, RunTicket] = {}
        self._active: dict[str, asyncio.Task[None]] = {}

    @workflow.signal
    def wake(self, action: str, tickets: list[RunTicket]) -> None:
        for ticket in tickets:
            self._queued[ticket.run] = ticket

    @workflow.run
    async def run(self, batch: BatchInput) -> None:
        self.wake("start", batch.tickets)
        while self._queued or self._active:
            await workflow.wait_condition(lambda: bool(self._next_to_start(batch)) or not self._active)
            run_id = self._next_to_start(batch)
            if run_id:
                ticket = self._queued.pop(run_id)
                self._active[run_id] = asyncio.create_task(self._run_child(ticket))
            if self._queued and not self._active:
                workflow.continue_as_new(BatchInput(batch.parallel, list(self._queued.values())))

    def _next_to_start(self, batch: BatchInput) -> str | None:
        """Once the history is long, no run starts, so that the active ones finish and the workflow can start anew."""
        if len(self._active) >= batch.parallel or workflow.info().is_continue_as_new_suggested():
            return None
        for run_id in self._queued:
            if run_id not in self._active:
                return run_id
        return None

    async def _run_child(self, ticket: RunTicket) -> None:
        # Someone ended the child in Temporal, or ended an earlier batch whose child lives on. Recovery restarts it.
        with suppress(ChildWorkflowError, WorkflowAlreadyStartedError):
            await workflow.execute_child_workflow(RunWorkflow.run, ticket, id=workflow_id(ticket.run))
        del self._active[ticket.run]
