"""Connects to Temporal through its standard environment variables, and signals the workflows of runs."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from datetime import timedelta

from temporalio.api.workflowservice.v1 import DescribeNamespaceRequest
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

_RPC_TIMEOUT = timedelta(seconds=30)


@contextmanager
def explain_errors(advice: str = "Check TEMPORAL_ADDRESS and the other TEMPORAL_ variables.") -> Iterator[None]:
    try:
        yield
    except (RPCError, RuntimeError, ValueError) as error:
        cause = one_line(redact(str(error)), 200)
        raise PawlError(f"Temporal cannot be used ({cause}). {advice}") from None


async def connect() -> Client:
    with explain_errors():
        options = ClientConfig.load_client_connect_config()
        options.setdefault("target_host", "localhost:7233")
        return await Client.connect(**options)


async def check_connection() -> str:
    client = await connect()
    with explain_errors():
        await client.workflow_service.describe_namespace(DescribeNamespaceRequest(namespace=client.namespace))
    return f"{client.service_client.config.target_host}, namespace {client.namespace}"


async def signal_or_start(client: Client, journal: Journal, states: Sequence[RunState], action: str) -> None:
    """Wakes one run, or several runs of one batch. Their workflow is started if it is not running."""
    first = states[0]
    assert first.queue
    tickets = [RunTicket(state.id, lease_seconds()) for state in states]
    with explain_errors(f"The journal has it all, and a worker will take it up. `pawl resume {first.id}` is sooner."):
        if not first.batch:
            await client.start_workflow(
                RunWorkflow.run,
                tickets[0],
                id=workflow_id(first.id),
                task_queue=first.queue,
                start_signal="wake",
                start_signal_args=[action],
                rpc_timeout=_RPC_TIMEOUT,
            )
            return
        if len(states) == 1:
            await signal_if_running(client, first.id, action)
        await client.start_workflow(
            BatchWorkflow.run,
            BatchInput(batch_parallelism(journal.database, first.batch)),
            id=workflow_id(first.batch),
            task_queue=first.queue,
            start_signal="wake",
            start_signal_args=[action, tickets],
            rpc_timeout=_RPC_TIMEOUT,
        )


async def signal_if_running(client: Client, run_id: str, action: str) -> None:
    """Wakes the run's workflow, which may be asleep on a timer. Does nothing if there is none."""
    handle = client.get_workflow_handle(workflow_id(run_id))
    with suppress(RPCError):
        await handle.signal(RunWorkflow.wake, action, rpc_timeout=_RPC_TIMEOUT)


async def is_running(client: Client, run_or_batch: str) -> bool:
    with explain_errors():
        handle = client.get_workflow_handle(workflow_id(run_or_batch))
        try:
            description = await handle.describe(rpc_timeout=_RPC_TIMEOUT)
        except RPCError as error:
            if error.status == RPCStatusCode.NOT_FOUND:
                return False
            raise
    return description.status == WorkflowExecutionStatus.RUNNING
