"""Presents a run that waits for a person: the whole change with its findings, then the evidence and the choices."""

from collections.abc import Sequence

from pawlwork.cli.output import join_blocks
from pawlwork.engine.summaries import RunSummary
from pawlwork.home import state_folder
from pawlwork.quantities import count_of
from pawlwork.text import one_line
from pawlwork.workflows import catalogue  # noqa: F401 - it registers every workflow's events.
from pawlwork.workflows.delivery.snapshots.annotated_diff import Annotation, FileDiff, load_whole_change

_MAX_LINES = 5000  # About what a terminal keeps.


def describe_change(run: RunSummary) -> str:
    """Files without findings give way first, and each that does is named."""
    diff = load_whole_change(state_folder(), run)
    blocks = [diff.remark]
    room = _MAX_LINES
    for file in diff.files:
        heading = f"--- {file.path} (+{file.added} -{file.removed})"
        if len(file.lines) > room and not file.is_annotated:
            blocks.append(f"{heading}: {count_of(len(file.lines), 'line')}, which `pawl diff {run['id']}` shows")
            continue
        blocks.append("\n".join([heading, *_lines_of(file)]))
        room -= len(file.lines)
    return join_blocks(blocks)


def _lines_of(file: FileDiff) -> list[str]:
    lines = _annotation_lines(file.annotations)
    for line in file.lines:
        number = line.number if line.kind in ("added", "same") else ""
        lines.append(f"{number:>6} {line.text}")
        lines += _annotation_lines(line.annotations)
    return lines


def _annotation_lines(annotations: Sequence[Annotation]) -> list[str]:
    return [f"   >>> {one_line(note.severity)} [{note.source}] {one_line(note.text, 2000)}" for note in annotations]
