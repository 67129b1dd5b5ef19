"""Starts a Temporal workflow for each run that is running according to the journal, but has none.

That happens when a command is killed before it sends its signal, when Temporal loses its data, or when someone ends
the workflow in Temporal.
"""

import asyncio
from collections import defaultdict
from collections.abc import Callable
from datetime import UTC, datetime, timedelta

from temporalio.client import Client

from pawlwork.cluster import temporal
from pawlwork.engine.journal import Journal
from pawlwork.engine.state import RunState
from pawlwork.engine.summaries import IS_LISTED, continues_by_itself, select_runs

# A younger run may belong to a batch that is still being submitted, and that may yet be rolled back.
_MIN_AGE = timedelta(minutes=10)


async def restart_lost_workflows(client: Client, journal: Journal, queue: str, log: Callable[[str], None]) -> None:
    """It is harmless if two workers do this at once, or if a run ends in the meantime."""
    condition = f"status IN ('running', 'waiting') AND {IS_LISTED} AND created_at < ? ORDER BY created_at"
    created_before = (datetime.now(UTC) - _MIN_AGE).isoformat()
    unfinished = await asyncio.to_thread(select_runs, journal.home, condition, created_before)

    by_workflow: dict[str, list[RunState]] = defaultdict(list)
    for run in unfinished:
        if run.get("queue") == queue and continues_by_itself(run) and not run["holder"]:
            name = run["batch"] or run["id"]
            by_workflow[name].append(RunState(id=run["id"], queue=queue, batch=run["batch"]))
    for name, states in by_workflow.items():
        if not await temporal.is_running(client, name):
            await temporal.signal_or_start(client, journal, states, "revive")
            log(f"{name}  had no workflow, and has one again")
