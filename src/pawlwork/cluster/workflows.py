"""What Temporal runs. Only ids, phases and durations pass through here, so its history holds nothing else."""

import asyncio
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import timedelta

from temporalio import workflow
from temporalio.common import RetryPolicy
from temporalio.exceptions import ChildWorkflowError, WorkflowAlreadyStartedError

ADVANCE = "advance"
_RETRIES = RetryPolicy(timedelta(seconds=1), maximum_interval=timedelta(seconds=60))
_LONGEST_PHASE = timedelta(days=30)  # The run's own limits end it sooner.


@dataclass
class RunTicket:
    run: str
    lease_seconds: float


@dataclass
class AdvanceResult:
    status: str
    phase: str
    sleep: float | None = None  # Of a run that waits for a time.


@dataclass
class BatchInput:
    parallel: int
    tickets: list[RunTicket] = field(default_factory=list)


def workflow_id(name: str) -> str:
    return f"pawl-{name}"


@workflow.defn(name="PawlRun", sandboxed=False)
class RunWorkflow:
    """It ends whenever the run rests. A signal starts the next one."""

    def __init__(self) -> None:
        self._has_news = False

    @workflow.signal
    def wake(self, word: str) -> None:
        """Such as approve, revise or stop. What the person said is in the journal."""
        self._has_news = True

    @workflow.run
    async def run(self, ticket: RunTicket) -> AdvanceResult:
        while True:
            self._has_news = False
            step: AdvanceResult = await workflow.execute_activity(
                ADVANCE,
                ticket.run,
                result_type=AdvanceResult,
                start_to_close_timeout=_LONGEST_PHASE,
                heartbeat_timeout=timedelta(seconds=ticket.lease_seconds),
                retry_policy=_RETRIES,
            )
            if step.sleep:
                with suppress(TimeoutError):
                    await workflow.wait_condition(lambda: self._has_news, timeout=step.sleep)
            elif step.status != "running" and not self._has_news:
                return step
            if workflow.info().is_continue_as_new_suggested():
                workflow.continue_as_new(ticket)


@workflow.defn(name="PawlBatch", sandboxed=False)
class BatchWorkflow:
    """Lets only so many of its runs move at once. One that waits for a person gives up its place."""

    def __init__(self) -> None:
        self._queued: dict[str, RunTicket] = {}
        self._moving: dict[str, asyncio.Task[None]] = {}

    @workflow.signal
    def wake(self, word: str, tickets: list[RunTicket]) -> None:
        self._queued |= {each.run: each for each in tickets}

    @workflow.run
    async def run(self, batch: BatchInput) -> None:
        self.wake("start", batch.tickets)

        def ready() -> list[str]:
            is_open = len(self._moving) < batch.parallel and not workflow.info().is_continue_as_new_suggested()
            return [name for name in self._queued if name not in self._moving] if is_open else []

        while self._queued or self._moving:
            await workflow.wait_condition(lambda: bool(ready()) or not self._moving)
            for name in ready()[:1]:
                self._moving[name] = asyncio.create_task(self._move(self._queued.pop(name)))
            if self._queued and not self._moving:
                workflow.continue_as_new(BatchInput(batch.parallel, list(self._queued.values())))

    async def _move(self, ticket: RunTicket) -> None:
        # Someone ended it in Temporal, or ended an earlier batch whose child lingers. It is revived later.
        with suppress(ChildWorkflowError, WorkflowAlreadyStartedError):
            await workflow.execute_child_workflow(RunWorkflow.run, ticket, id=workflow_id(ticket.run))
        del self._moving[ticket.run]
