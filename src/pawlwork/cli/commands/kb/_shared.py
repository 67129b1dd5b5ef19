"""What the commands that open the knowledge base share."""

from __future__ import annotations

from argparse import ArgumentParser, Namespace
from collections.abc import Sequence
from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING

from pawlwork.cli import flags
from pawlwork.cli.output import (
    warn,
)
from pawlwork.text import one_line

if TYPE_CHECKING:
    from pawlwork.knowledge.base import KnowledgeBase
    from pawlwork.knowledge.corrections import CorrectionStore
    from pawlwork.knowledge.documents import Hit


def add_search_flags(parser: ArgumentParser, default_count: int) -> None:
    summary = f"how many documents to find (default: {default_count})"
    parser.add_argument("--k", "-k", type=int, default=default_count, help=summary)
    flags.add_repeated(parser, "--where", "K=V", "find only documents with this metadata")


def open_knowledge_base(arguments: Namespace) -> closing[KnowledgeBase]:
    from pawlwork.knowledge.base import KnowledgeBase

    return closing(KnowledgeBase(flags.current_settings(arguments)))


def open_corrections() -> closing[CorrectionStore]:
    """Opens the corrections of the current repository."""
    from pawlwork.knowledge.corrections import CorrectionStore
    from pawlwork.workflows.knowledge.corrections_file import corrections_file
    from pawlwork.workspace.git.repository import Repository

    return closing(CorrectionStore(corrections_file(Repository.find(Path.cwd()))))


def warn_about_language(base: KnowledgeBase, queries: Sequence[str]) -> None:
    """Warns once if a query is in a language that the index's embedder does not serve."""
    for query in queries:
        notice = base.language_notice(query)
        if notice:
            warn(notice)
            return


def describe_location(hit: Hit) -> str:
    heading = " > ".join(part for part in (hit.document.title, hit.headings) if part)
    address = hit.url or hit.document.id + (f", page {hit.page}" if hit.page else "")
    return f"{one_line(heading, 200)} ({one_line(address, 500)})"
