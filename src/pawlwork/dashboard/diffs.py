"""Reads a round's diff into numbered lines for display."""

import asyncio
import re
import threading
from contextlib import closing
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path
from typing import Literal, NamedTuple

from pawlwork.engine.journal import Journal
from pawlwork.errors import PawlError, Unavailable
from pawlwork.redaction import Redactor
from pawlwork.workflows.delivery.snapshots.snapshot_sync import load_state_with_trees
from pawlwork.workspace.git.repository import Repository

_MAX_LINES = 3000
_MAX_LINE_LENGTH = 1000
_HUNK_HEADER = re.compile(r"@@ -(\d+)\S* \+(\d+)")

_fetch_lock = threading.Lock()


class DiffLine(NamedTuple):
    kind: Literal["added", "removed", "same", "hunk"]
    text: str
    number: int | None = None


@dataclass
class FileDiff:
    path: str
    lines: list[DiffLine] = field(default_factory=list)

    def count(self, kind: str) -> int:
        return sum(line.kind == kind for line in self.lines)


@dataclass
class RoundDiff:
    files: list[FileDiff] = field(default_factory=list)
    remark: str = ""


def load_diff(home: Path, run_id: str, before: str, after: str) -> RoundDiff:
    try:
        patch = _read_patch(home, run_id, before, after)
    except (PawlError, Unavailable) as error:
        return RoundDiff(remark=f"The change cannot be read. {error}")
    lines = Redactor.for_environment().mask(patch).split("\n")[:-1]
    if not lines:
        return RoundDiff(remark="No file changed.")
    diff = RoundDiff(_parse_patch(lines[:_MAX_LINES]))
    if len(lines) > _MAX_LINES:
        diff.remark = f"{len(lines) - _MAX_LINES:,} more lines are left out. `pawl diff {run_id}` has the whole change."
    return diff


@lru_cache(maxsize=16)
def _read_patch(home: Path, run_id: str, before: str, after: str) -> str:
    """This is cached because an open page refreshes every second, and a cluster's trees must be fetched first."""
    with _fetch_lock, closing(Journal(home)) as journal:
        state = asyncio.run(load_state_with_trees(journal, run_id))
    return Repository.find(Path(state.checkout)).diff(before, after).decode(errors="replace")


def _parse_patch(lines: list[str]) -> list[FileDiff]:
    files = []
    old_number = 0
    new_number = 0
    is_in_hunk = False
    for line in lines:
        if line.startswith("diff --git "):
            files.append(FileDiff(line.rpartition(" b/")[2]))
            is_in_hunk = False
        elif hunk := _HUNK_HEADER.match(line):
            files[-1].lines.append(DiffLine("hunk", line))
            old_number = int(hunk[1])
            new_number = int(hunk[2])
            is_in_hunk = True
        elif is_in_hunk and line.startswith("+"):
            files[-1].lines.append(DiffLine("added", line[:_MAX_LINE_LENGTH], new_number))
            new_number += 1
        elif is_in_hunk and line.startswith("-"):
            files[-1].lines.append(DiffLine("removed", line[:_MAX_LINE_LENGTH], old_number))
            old_number += 1
        elif is_in_hunk and line[:1] in (" ", ""):
            files[-1].lines.append(DiffLine("same", line[:_MAX_LINE_LENGTH], new_number))
            old_number += 1
            new_number += 1
        elif not line.startswith(("index ", "--- ", "+++ ")):
            files[-1].lines.append(DiffLine("hunk", line))
    return files
