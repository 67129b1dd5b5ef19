"""Gives a workflow to each run that the journal calls running and that has none.

Its signal was lost with a command that was cut off, or Temporal lost its data, or someone ended the workflow there.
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

_TIME_TO_SUBMIT = timedelta(minutes=10)  # A younger run's file of tasks may still be taken back.


async def restart_lost_workflows(client: Client, journal: Journal, queue: str, say: Callable[[str], None]) -> None:
    """It does no harm if two workers do this at once, or if a run ends meanwhile."""
    unfinished = f"status IN ('running', 'waiting') AND {IS_LISTED} AND created_at < ? ORDER BY created_at"
    before = (datetime.now(UTC) - _TIME_TO_SUBMIT).isoformat()
    by_workflow = defaultdict[str, list[RunState]](list)
    for run in await asyncio.to_thread(select_runs, journal.home, unfinished, before):
        if run.get("queue") == queue and continues_by_itself(run) and not run["holder"]:
            by_workflow[run["batch"] or run["id"]].append(RunState(id=run["id"], queue=queue, batch=run["batch"]))
    for name, states in by_workflow.items():
        if not await temporal.is_running(client, name):
            await temporal.signal_or_start(client, journal, states, "revive")
            say(f"{name}  had no workflow, and has one again")
