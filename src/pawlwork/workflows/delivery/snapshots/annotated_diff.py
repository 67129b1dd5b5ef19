"""A run's diff as numbered lines, with the gate's findings and the review's issues at the lines that they are about."""

import asyncio
import re
import threading
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass, field, replace
from functools import lru_cache
from pathlib import Path
from typing import Any, Literal, NamedTuple

from pawlwork.engine.journal import Journal
from pawlwork.errors import PawlError, Unavailable
from pawlwork.redaction import Redactor
from pawlwork.workflows.delivery.snapshots.snapshot_sync import load_state_with_trees
from pawlwork.workspace.git.repository import Repository

_HUNK_HEADER = re.compile(r"@@ -(\d+)\S* \+(\d+)")
_FILE_HEADER = re.compile(r'diff --git (?:"?a/(?P<same>.+?)"? "?b/(?P=same)|.* "?b/(?P<renamed>.+?))"?')

_fetch_lock = threading.Lock()


class Annotation(NamedTuple):
    severity: str
    text: str
    source: str  # The gate's rule, or "review".
    path: str
    line: int | None


class DiffLine(NamedTuple):
    kind: Literal["added", "removed", "same", "hunk"]
    text: str
    number: int | None = None
    annotations: Sequence[Annotation] = ()


@dataclass
class FileDiff:
    path: str
    lines: list[DiffLine] = field(default_factory=list)
    annotations: list[Annotation] = field(default_factory=list)  # Those whose line is not in the diff.
    added: int = 0
    removed: int = 0

    @property
    def is_annotated(self) -> bool:
        return bool(self.annotations) or any(line.annotations for line in self.lines)

    def annotate(self, annotation: Annotation) -> None:
        """A line that is there now is preferred to a removed one of the same number."""
        places = [index for index, line in enumerate(self.lines) if annotation.line and line.number == annotation.line]
        if not places:
            self.annotations.append(annotation)
            return
        index = min(places, key=lambda place: self.lines[place].kind == "removed")
        self.lines[index] = self.lines[index]._replace(annotations=[*self.lines[index].annotations, annotation])


class AnnotatedDiff(NamedTuple):
    files: list[FileDiff]  # Those with annotations come first.
    remark: str = ""  # Why there are none.

    def pages(self, lines_per_page: int) -> list[list[FileDiff]]:
        """A long file continues on the next page."""
        pages: list[list[FileDiff]] = [[]]
        room = lines_per_page
        for file in self.files:
            for start in range(0, len(file.lines) or 1, lines_per_page):
                part = replace(file, lines=file.lines[start : start + lines_per_page])
                if len(part.lines) > room:
                    pages.append([])
                    room = lines_per_page
                pages[-1].append(part)
                room -= len(part.lines)
        return pages


def load_diff(home: Path, run_id: str, before: str, after: str, annotations: Sequence[Annotation]) -> AnnotatedDiff:
    try:
        patch = read_patch(home, run_id, before, after)
    except (PawlError, Unavailable) as error:
        return AnnotatedDiff([], f"The change cannot be read. {error}")
    files = {file.path: file for file in _parse_patch(Redactor.for_environment().mask(patch).split("\n")[:-1])}
    for annotation in annotations:
        if annotation.path in files:
            files[annotation.path].annotate(annotation)
    return AnnotatedDiff(
        sorted(files.values(), key=lambda file: not file.is_annotated), "" if files else "No file changed."
    )


def annotations_of(verdict: Mapping[str, Any] | None, review: Mapping[str, Any] | None) -> Iterator[Annotation]:
    """The arguments are as in a run's summary."""
    for finding in verdict["findings"] if verdict else []:
        yield Annotation(finding["severity"], finding["message"], finding["rule"], finding["path"], finding["line"])
    for issue in review["issues"] if review else []:
        yield Annotation(issue["severity"], issue["text"], "review", issue["path"].removeprefix("./"), issue["line"])


def load_whole_change(home: Path, run: Mapping[str, Any]) -> AnnotatedDiff:
    """All rounds together: what an approval would accept."""
    return load_diff(home, run["id"], run["base"], run["tree"], list(annotations_of(run["verdict"], run["review"])))


@lru_cache(maxsize=16)
def read_patch(home: Path, run_id: str, before: str, after: str) -> str:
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
        if header := _FILE_HEADER.fullmatch(line):
            files.append(FileDiff(header["same"] or header["renamed"]))
            is_in_hunk = False
        elif hunk := _HUNK_HEADER.match(line):
            files[-1].lines.append(DiffLine("hunk", line))
            old_number = int(hunk[1])
            new_number = int(hunk[2])
            is_in_hunk = True
        elif is_in_hunk and line.startswith("+"):
            files[-1].lines.append(DiffLine("added", line, new_number))
            files[-1].added += 1
            new_number += 1
        elif is_in_hunk and line.startswith("-"):
            files[-1].lines.append(DiffLine("removed", line, old_number))
            files[-1].removed += 1
            old_number += 1
        elif is_in_hunk and line[:1] in (" ", ""):
            files[-1].lines.append(DiffLine("same", line, new_number))
            old_number += 1
            new_number += 1
        elif not line.startswith(("index ", "--- ", "+++ ")):
            files[-1].lines.append(DiffLine("hunk", line))
    return files
