"""Gives the digests of many runs: from the journal's cache, and from their events where that has none."""

from collections.abc import Callable
from datetime import datetime

from pawlwork.engine.journal import Journal
from pawlwork.telemetry.digests import RunDigest, cached_digests
from pawlwork.telemetry.killed_runs import find_killed_runs
from pawlwork.telemetry.spans import INTERRUPTED

_BATCH_SIZE = 200


async def load_digests(
    journal: Journal, since: datetime | None, on_progress: Callable[[int, int], None], condition: str = "TRUE"
) -> list[RunDigest]:
    """Returns the oldest run first. `condition` is SQL on the `runs` table."""
    digests = cached_digests(journal, since, condition)
    stale = [run_id for run_id, digest in digests.items() if digest is None]
    for start in range(0, len(stale), _BATCH_SIZE):
        from pawlwork.telemetry.digest_builder import build_digests  # It imports every workflow, which is slow.

        on_progress(start, len(stale))
        digests |= await build_digests(journal, stale[start : start + _BATCH_SIZE])
    for run_id in find_killed_runs(journal.home):
        digest = digests.get(run_id)
        if digest:
            digest["status"] = "stopped"
            digest["reason"] = INTERRUPTED
    return [digest for digest in digests.values() if digest]
