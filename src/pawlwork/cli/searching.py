"""The commands that read a knowledge base: search, ask, list, show and health."""

import asyncio
from argparse import Namespace
from collections.abc import Sequence
from contextlib import closing
from dataclasses import asdict
from pathlib import Path

from pawlwork.cli.knowledge import pairs_in, settings_of
from pawlwork.cli.progress import say, showing_progress
from pawlwork.cli.report import DONE, NOT_DONE, show
from pawlwork.errors import PawlError
from pawlwork.knowledge.base import KnowledgeBase
from pawlwork.knowledge.documents import Hit, build_filter
from pawlwork.knowledge.ingest.readers.queries import read_queries
from pawlwork.text import one_line


def search(arguments: Namespace) -> int:
    if (arguments.query is None) == (arguments.queries is None):
        raise PawlError("Give a query in quotes, or --queries FILE.")
    where = build_filter(pairs_in("--where", arguments.where))
    with closing(KnowledgeBase(settings_of(arguments))) as base:
        if arguments.queries is None:
            hits = base.search(arguments.query, arguments.k, where, arguments.mode)
            _mind_the_language(base, [arguments.query])
            show([hit.summary() for hit in hits], _listed(hits), arguments.json)
            return DONE
        queries, found = read_queries(Path(arguments.queries)), {}
        with showing_progress() as show_progress:
            for name, query in queries.items():
                hits = base.search(query, arguments.k, where, arguments.mode)
                found[name] = [hit.summary() for hit in hits], f"== {name}: {one_line(query)}\n{_listed(hits)}"
                show_progress(f"{len(found):,} queries", len(found) / len(queries))
        _mind_the_language(base, list(queries.values())[:20])
    show(
        {name: each[0] for name, each in found.items()}, "\n\n".join(each[1] for each in found.values()), arguments.json
    )
    return DONE


def _mind_the_language(base: KnowledgeBase, queries: Sequence[str]) -> None:
    if notice := next(filter(None, map(base.language_notice, queries)), None):
        say(f"pawl: {notice}")


def _place(hit: Hit) -> str:
    heading = " > ".join(filter(None, [hit.document.title, hit.headings]))
    return f"{one_line(heading, 200)} ({one_line(str(hit.document.metadata.get('url') or hit.document.id), 500)})"


def _listed(hits: Sequence[Hit]) -> str:
    lines = [f"{number:>2}. {_place(hit)}  {hit.score:.2f}\n    {hit.snippet}" for number, hit in enumerate(hits, 1)]
    return "\n".join(lines) or "Nothing was found."


def ask(arguments: Namespace) -> int:
    from pawlwork.cli.asking import choose_worker  # Searching needs none of these.
    from pawlwork.knowledge.answers.cited_answer import answer_from_hits
    from pawlwork.models.factory import open_model

    if not arguments.question.strip():
        raise PawlError("Give the question in quotes.")
    with closing(KnowledgeBase(settings := settings_of(arguments))) as base:
        hits = base.search(arguments.question, arguments.k, build_filter(pairs_in("--where", arguments.where)))
        _mind_the_language(base, [arguments.question])
    model = open_model(settings.model or choose_worker(with_agents=False)["model"], settings)
    say(f"Asking {model.spec}...")
    result = asyncio.run(answer_from_hits(model, arguments.question, hits))
    if result.withheld:
        say(f"pawl: The model's answer is withheld, since {result.withheld}. `pawl kb search` shows the passages.")
    sources = "\n".join(f"[{number}] {_place(hit)}" for number, hit in result.sources.items())
    show(result.summary(), f"{result.text}\n\n{sources}".strip(), arguments.json)
    return DONE


def list_documents(arguments: Namespace) -> int:
    with closing(KnowledgeBase(settings_of(arguments))) as base:
        base.manifest()
        rows = [{"id": name, "origin": stamp.origin or None} for name, stamp in sorted(base.store.stamps().items())]
    show(
        rows, "\n".join(f"{row['id']}\t{row['origin'] or ''}" for row in rows) or "The index is empty.", arguments.json
    )
    return DONE


def show_document(arguments: Namespace) -> int:
    with closing(KnowledgeBase(settings_of(arguments))) as base:
        if not (document := base.get(arguments.id)):
            raise PawlError(f"No document is called '{one_line(arguments.id, 200)}'. `pawl kb list` has the ids.")
    facts = "".join(f"{key}: {value}\n" for key, value in document.metadata.items())
    show(asdict(document), f"{document.title}\n{facts}\n{document.text.strip()}", arguments.json)
    return DONE


def health(arguments: Namespace) -> int:
    with closing(KnowledgeBase(settings_of(arguments))) as base:
        facts = base.health()
    show(facts, "\n".join(f"{key:<10} {value}" for key, value in facts.items() if value is not None), arguments.json)
    return NOT_DONE if "problem" in facts or facts["status"] == "red" else DONE
