"""`pawl kb search`."""

from __future__ import annotations

from argparse import ArgumentParser, Namespace
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from pawlwork.cli import flags
from pawlwork.cli.command import Command
from pawlwork.cli.commands.kb._shared import (
    add_search_flags,
    describe_location,
    open_knowledge_base,
    warn_about_language,
)
from pawlwork.cli.output import (
    DONE,
    join_blocks,
    show,
)
from pawlwork.cli.progress import counter, progress_bar
from pawlwork.errors import PawlError
from pawlwork.text import one_line

if TYPE_CHECKING:
    from pawlwork.knowledge.documents import Hit

_QUERIES_CHECKED_FOR_LANGUAGE = 20


def add_arguments(parser: ArgumentParser) -> None:
    flags.KNOWLEDGE_BASE.add_to(parser)
    parser.add_argument("query", nargs="?", metavar="QUERY")
    parser.add_argument("--queries", metavar="FILE", help="JSON Lines of {_id, text}, instead of QUERY")
    parser.add_argument("--mode", choices=flags.SEARCH_MODES, default="hybrid", help="how to search (default: hybrid)")
    add_search_flags(parser, default_count=10)


def handle(arguments: Namespace) -> int:
    from pawlwork.knowledge.documents import build_filter
    from pawlwork.knowledge.ingest.readers.queries import read_queries

    if (arguments.query is None) == (arguments.queries is None):
        raise PawlError("Give a query in quotes, or --queries FILE.")
    where = build_filter(flags.parse_pairs("--where", arguments.where))
    with open_knowledge_base(arguments) as base:
        if arguments.queries is None:
            hits = base.search(arguments.query, arguments.k, where, arguments.mode)
            warn_about_language(base, [arguments.query])
            show([hit.summary() for hit in hits], _describe(hits), arguments.json)
            return DONE

        queries = read_queries(Path(arguments.queries))
        results = {}
        blocks = []
        with progress_bar() as bar:
            on_progress = counter(bar, "queries")
            for query_id, query in queries.items():
                hits = base.search(query, arguments.k, where, arguments.mode)
                results[query_id] = [hit.summary() for hit in hits]
                blocks.append(f"== {query_id}: {one_line(query)}\n{_describe(hits)}")
                on_progress(len(results), len(queries))
        warn_about_language(base, list(queries.values())[:_QUERIES_CHECKED_FOR_LANGUAGE])
    show(results, join_blocks(blocks), arguments.json)
    return DONE


def _describe(hits: Sequence[Hit]) -> str:
    lines = []
    for number, hit in enumerate(hits, 1):
        lines.append(f"{number:>2}. {describe_location(hit)}  {hit.score:.2f}")
        lines.append(f"    {hit.snippet}")
    return "\n".join(lines) or "Nothing was found."


COMMAND = Command(
    name="search",
    summary="find documents by keyword and by meaning",
    handler=handle,
    add_arguments=add_arguments,
    position=2,
)
