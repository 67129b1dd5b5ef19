"""Presents the progress and the result of indexing, for every command that builds an index."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from pawlwork.cli.output import (
    DONE,
    NOT_DONE,
    show,
    warn,
)
from pawlwork.cli.progress import progress_bar
from pawlwork.quantities import count_of
from pawlwork.text import one_line

if TYPE_CHECKING:
    from pawlwork.knowledge.ingest.indexer import IndexReport, OnIndexProgress

_PROBLEMS_SHOWN = 20
_NAMES_SHOWN = 10


@contextmanager
def index_progress() -> Iterator[OnIndexProgress]:
    with progress_bar() as show_progress:

        def on_progress(report: IndexReport, share: float) -> None:
            documents = count_of(report.added + report.updated + report.unchanged, "document")
            fetched = f"{count_of(report.pages_fetched, 'page')} fetched, " if report.pages_fetched else ""
            show_progress(f"{fetched}{documents} read, {count_of(report.embedded, 'chunk')} embedded", share)

        yield on_progress


def show_index_report(report: IndexReport, as_json: bool) -> int:
    """Returns the exit status."""
    from dataclasses import asdict

    warn_about_problems(report)
    show(asdict(report), describe_index_report(report), as_json)
    return NOT_DONE if report.problems else DONE


def warn_about_problems(report: IndexReport) -> None:
    for problem in report.problems[:_PROBLEMS_SHOWN]:
        warn(f"{one_line(problem['source'], 300)} {problem['problem']}")
    for omission in report.omissions[:_PROBLEMS_SHOWN]:
        warn(f"Not read in {one_line(omission['source'], 300)}: {omission['what']}.")


def describe_index_report(report: IndexReport) -> str:
    sentences = [
        f"Documents: {report.added:,} added, {report.updated:,} updated,",
        f"{report.unchanged:,} unchanged, {report.removed:,} removed.",
        f"Embedded {count_of(report.embedded, 'chunk')}.",
    ]
    unread = set(report.skipped) - set(report.ignored)
    if unread:
        kinds = sorted({Path(file).suffix or Path(file).name for file in unread})
        sentences.append(f"Passed over: {count_of(len(unread), 'file')} ({one_line(', '.join(kinds))}).")
    if report.ignored:
        sentences.append(f"Left out, as ignored by git: {_list_paths(report.ignored)}.")
    if report.unpublished:
        sentences.append(f"Left out, as not published: {_list_paths(report.unpublished)}.")
    if len(report.omissions) > _PROBLEMS_SHOWN:
        sentences.append(f"--json lists {len(report.omissions) - _PROBLEMS_SHOWN:,} more parts that were not read.")
    if report.problems:
        sentences.append(f"{count_of(len(report.problems), 'problem')}.")
    return " ".join(sentences)


def _list_paths(paths: list[str]) -> str:
    text = ", ".join(one_line(path.removeprefix(f"{Path.cwd()}/"), 100) for path in paths[:_NAMES_SHOWN])
    if len(paths) > _NAMES_SHOWN:
        text += f" and {len(paths) - _NAMES_SHOWN:,} more"
    return text
