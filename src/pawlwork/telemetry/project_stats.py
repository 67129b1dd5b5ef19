"""Gathers what `pawl stats` reports, from the journal and from git."""

import asyncio
from collections.abc import Callable
from contextlib import closing
from datetime import datetime
from pathlib import Path
from typing import Any

from pawlwork.engine.checkouts import Checkout
from pawlwork.engine.journal import Journal
from pawlwork.engine.summaries import SUPPORT_WORKFLOW, list_project_runs
from pawlwork.home import state_folder
from pawlwork.telemetry.digest_loader import load_digests
from pawlwork.telemetry.stats import compute_adoption, compute_breakdown, compute_stats
from pawlwork.workspace.git.repository import Repository


def gather_stats(
    since: datetime | None,
    only_this_project: bool,
    on_runs_read: Callable[[int, int], None],
    on_deliveries_checked: Callable[[int, int], None],
) -> dict[str, Any]:
    """Support turns come by the thousand and would swamp the runs, so they are counted separately."""
    project_checkouts = _checkouts_of_this_project(required=only_this_project)
    with closing(Journal(state_folder())) as journal:
        digests = asyncio.run(load_digests(journal, since, on_runs_read))

    runs = []
    turns = []
    for digest in digests:
        if digest["id"] in project_checkouts:
            digest["checkout"] = project_checkouts[digest["id"]]  # The checkout may have moved since the run.
        elif only_this_project:
            continue
        if digest["workflow"] == SUPPORT_WORKFLOW:
            turns.append(digest)
        else:
            runs.append(digest)
    if any(run["pull_request"] == "open" for run in runs):
        from pawlwork.telemetry.pull_request_states import refresh_pull_requests  # It imports every workflow.

        with closing(Journal(state_folder())) as journal:
            asyncio.run(refresh_pull_requests(journal, runs, on_deliveries_checked))
    adoption = compute_adoption(runs, on_deliveries_checked)
    return compute_stats(runs) | {
        "adoption": adoption,
        "by_repository": compute_breakdown(runs, "repository"),
        "by_person": compute_breakdown(runs, "person"),
        "support": compute_stats(turns),
    }


def _checkouts_of_this_project(required: bool) -> dict[str, Any]:
    """The present checkout of each run of the current folder's project, by the run's id."""
    current = Checkout(Repository.find(Path.cwd()).root) if required else Checkout.current()
    if not current:
        return {}
    return {run["id"]: run.get("checkout") for run in list_project_runs(state_folder(), current)}
