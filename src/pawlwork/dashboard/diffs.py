"""A round's change, line by line."""

import asyncio
import re
import threading
from contextlib import closing
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path

from pawlwork.engine.journal import Journal
from pawlwork.errors import PawlError, Unavailable
from pawlwork.redaction import Redactor
from pawlwork.workflows.delivery.snapshots.snapshot_sync import load_state_with_trees
from pawlwork.workspace.git.repository import Repository

_MOST_LINES, _LONGEST_LINE = 3000, 1000
_reading = threading.Lock()
_HUNK = re.compile(r"@@ -(\d+)\S* \+(\d+)")


@dataclass
class FileDiff:
    path: str
    lines: list[tuple[str, int | str, str]] = field(default_factory=list)  # The kind, the number, the text.

    def count(self, kind: str) -> int:
        return sum(line[0] == kind for line in self.lines)


@dataclass
class Diff:
    files: list[FileDiff] = field(default_factory=list)
    remark: str = ""


@lru_cache(maxsize=16)
def _patch(home: Path, run_id: str, before: str, after: str) -> str:
    """A page that is watched asks every second, and a cluster's trees must first be fetched."""
    with _reading, closing(Journal(home)) as journal:
        state = asyncio.run(load_state_with_trees(journal, run_id))
    return Repository.find(Path(state.checkout)).diff(before, after).decode(errors="replace")


def diff_of(home: Path, run_id: str, before: str, after: str) -> Diff:
    try:
        patch = _patch(home, run_id, before, after)
    except (PawlError, Unavailable) as error:
        return Diff(remark=f"The change cannot be read. {error}")
    lines = Redactor.for_environment().mask(patch).split("\n")[:-1]
    diff, old, new, is_in_a_hunk = Diff(), 0, 0, False
    for line in lines[:_MOST_LINES]:
        if line.startswith("diff --git "):
            diff.files.append(FileDiff(line.rpartition(" b/")[2]))
            is_in_a_hunk = False
        elif hunk := _HUNK.match(line):
            old, new, is_in_a_hunk = int(hunk[1]), int(hunk[2]), True
            diff.files[-1].lines.append(("hunk", "", line))
        elif is_in_a_hunk and line[:1] in "+- ":
            kind = {"+": "added", "-": "removed"}.get(line[:1], "same")
            diff.files[-1].lines.append((kind, old if kind == "removed" else new, line[:_LONGEST_LINE]))
            old, new = old + (kind != "added"), new + (kind != "removed")
        elif not line.startswith(("index ", "--- ", "+++ ")):
            diff.files[-1].lines.append(("hunk", "", line))
    if len(lines) > _MOST_LINES:
        diff.remark = (
            f"{len(lines) - _MOST_LINES:,} more lines are left out. `pawl diff {run_id}` has the whole change."
        )
    return diff if lines else Diff(remark="No file changed.")
