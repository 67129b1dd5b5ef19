"""The journal of a process that works on runs. It caches each run's digest as the run ends.

Statistics then read one row for a run, where they would otherwise have to read all of its events.
"""

from collections.abc import Sequence
from contextlib import suppress

from pawlwork.engine.journal import Journal, JournalEntry, Precondition
from pawlwork.engine.state import RunState


class DigestingJournal(Journal):
    async def append(self, entries: Sequence[JournalEntry], only_if: Precondition | None = None) -> bool:
        is_stored = await super().append(entries, only_if)
        ended = [entry.state.id for entry in entries if _counts_as_ended(entry.state)]
        if is_stored and ended:
            from pawlwork.telemetry.digest_builder import build_digests  # Not before it is needed, for a quick start.

            # The events are stored, so nothing here may fail the run. A reader computes a digest that is missing.
            with suppress(Exception):
                await build_digests(self, ended)
        return is_stored


def _counts_as_ended(state: RunState) -> bool:
    """A child run and an eval's run are in no statistics."""
    return state.status not in ("running", "waiting") and not state.parent and not state.eval_report
