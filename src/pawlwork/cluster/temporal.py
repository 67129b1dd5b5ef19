"""Reaches Temporal by its standard variables, and signals runs there."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from datetime import timedelta

from temporalio.client import Client, WorkflowExecutionStatus
from temporalio.envconfig import ClientConfig
from temporalio.service import RPCError, RPCStatusCode

from pawlwork.cluster.workflows import BatchInput, BatchWorkflow, RunTicket, RunWorkflow, workflow_id
from pawlwork.engine.batches import batch_parallelism
from pawlwork.engine.journal import Journal
from pawlwork.engine.state import RunState
from pawlwork.engine.storage.postgres import lease_seconds
from pawlwork.errors import PawlError
from pawlwork.redaction import redact
from pawlwork.text import one_line

_PATIENCE = timedelta(seconds=30)


@contextmanager
def explain_errors(advice: str = "Check TEMPORAL_ADDRESS and the other TEMPORAL_ variables.") -> Iterator[None]:
    try:
        yield
    except (RPCError, RuntimeError, ValueError) as error:
        raise PawlError(f"Temporal cannot be used ({one_line(redact(str(error)), 200)}). {advice}") from None


async def connect() -> Client:
    with explain_errors():
        options = ClientConfig.load_client_connect_config()
        options.setdefault("target_host", "localhost:7233")
        return await Client.connect(**options)


async def signal_or_start(client: Client, journal: Journal, states: Sequence[RunState], word: str) -> None:
    """One run, or several of one batch. Their workflow is started if it is not running."""
    first, tickets = states[0], [RunTicket(each.id, lease_seconds()) for each in states]
    assert first.queue
    with explain_errors(f"The journal has it all, and a worker will take it up. `pawl resume {first.id}` is sooner."):
        if first.batch:
            if len(states) == 1:
                await signal_if_running(client, first.id, word)
            await client.start_workflow(
                BatchWorkflow.run,
                BatchInput(batch_parallelism(journal.database, first.batch)),
                id=workflow_id(first.batch),
                task_queue=first.queue,
                start_signal="wake",
                start_signal_args=[word, tickets],
                rpc_timeout=_PATIENCE,
            )
        else:
            await client.start_workflow(
                RunWorkflow.run,
                tickets[0],
                id=workflow_id(first.id),
                task_queue=first.queue,
                start_signal="wake",
                start_signal_args=[word],
                rpc_timeout=_PATIENCE,
            )


async def is_running(client: Client, name: str) -> bool:
    """Whether a run or a batch has a workflow now."""
    with explain_errors():
        try:
            found = await client.get_workflow_handle(workflow_id(name)).describe(rpc_timeout=_PATIENCE)
        except RPCError as error:
            if error.status != RPCStatusCode.NOT_FOUND:
                raise
            return False
    return found.status == WorkflowExecutionStatus.RUNNING


async def signal_if_running(client: Client, run_id: str, word: str) -> None:
    """Only a workflow that is running, and that may be asleep."""
    with suppress(RPCError):
        await client.get_workflow_handle(workflow_id(run_id)).signal(RunWorkflow.wake, word, rpc_timeout=_PATIENCE)
