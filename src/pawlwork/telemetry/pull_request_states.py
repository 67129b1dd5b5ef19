"""Asks the forges what became of the pull requests that were open when their runs last looked."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path

from pawlwork.engine.engine import Engine
from pawlwork.engine.journal import Journal
from pawlwork.engine.run import RunObserver
from pawlwork.errors import PawlError, TryLater, Unavailable
from pawlwork.telemetry.digests import RunDigest
from pawlwork.workflows.catalogue import WORKFLOWS
from pawlwork.workflows.delivery.events import PullRequestSeen
from pawlwork.workflows.delivery.publish.destination import open_forge_connection
from pawlwork.workflows.delivery.state import DeliveryState
from pawlwork.workspace.git.repository import Repository


async def refresh_pull_requests(
    journal: Journal, runs: Sequence[RunDigest], on_progress: Callable[[int, int], None]
) -> None:
    """Updates the digests, and the runs, so that each is asked about only until it is decided on."""
    open_runs = [run for run in runs if run["pull_request"] == "open" and run["status"] not in ("running", "waiting")]
    unreachable = set()
    for done, run in enumerate(open_runs, 1):
        try:
            if run["checkout"] not in unreachable:
                await _refresh(journal, run)
        except (PawlError, Unavailable, TryLater):  # They then count as open.
            unreachable.add(run["checkout"])
        on_progress(done, len(open_runs))


async def _refresh(journal: Journal, digest: RunDigest) -> None:
    state = await journal.state(digest["id"], DeliveryState)
    assert state.pull_request
    settings = state.settings.model_copy(update={"create_repo": False})
    connection = await open_forge_connection(Repository.find(Path(digest["checkout"] or "")), settings)
    pull_request = (await connection.forge.get_pull_request(state.pull_request.number)).pull_request
    digest["pull_request"] = pull_request.state
    if pull_request.state != "open" and not state.watched:  # A watcher has more to do when it finds that.
        with suppress(PawlError):
            async with Engine(journal, WORKFLOWS, RunObserver()).open(state.id) as run:
                await run.record(PullRequestSeen(pull=pull_request))
