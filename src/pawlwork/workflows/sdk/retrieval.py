"""Finds context for a task: this product's rules and examples."""

import asyncio
import time
from contextlib import closing
from typing import TYPE_CHECKING, Literal, NamedTuple

from pawlwork.extras import has_knowledge_extra
from pawlwork.home import index_file
from pawlwork.workflows.knowledge.project_scope import is_in_project_scope
from pawlwork.workflows.sdk.job import SdkJob
from pawlwork.workflows.sdk.openapi.description import Operation
from pawlwork.workflows.sdk.openapi.loader import as_list

if TYPE_CHECKING:
    from pawlwork.knowledge.documents import Hit

_MAX_DOCUMENTS = {"rule": 6, "example": 3}
_MAX_HITS = 50
_MAX_QUERY_LENGTH = 2000
_MAX_WHOLE_DOCUMENT_LENGTH = 4000


class RetrievedDocument(NamedTuple):
    id: str
    text: str


async def retrieve_documents(
    job: SdkJob, kind: Literal["rule", "example"], operation: Operation | None, language: str | None = None
) -> list[RetrievedDocument]:
    settings = job.settings
    if not has_knowledge_extra() or not (settings.kb_store or index_file(settings.kb_index).exists()):
        return []
    from pawlwork.knowledge.base import KnowledgeBase
    from pawlwork.knowledge.documents import build_filter

    conditions = [*job.knowledge_filter, ("kind", kind)]
    if kind == "example":
        conditions.append(("language", language or ""))
    started = time.monotonic()
    with closing(KnowledgeBase(settings)) as base:
        hits = await asyncio.to_thread(base.search, _query_for(operation), _MAX_HITS, build_filter(conditions))
    await job.run.record_timing("retrieval", f"{kind}s", started, True)
    documents = []
    for hit in hits:
        if _applies_to_language(hit, language) and is_in_project_scope(job.repository, hit.document.metadata):
            documents.append(RetrievedDocument(hit.document.id, _text_of(hit)))
    return documents[: _MAX_DOCUMENTS[kind]]


def _query_for(operation: Operation | None) -> str:
    if not operation:
        return "client"
    words = [operation.name, operation.route, operation.summary[:500], *operation.parameter_names, *operation.fields]
    return " ".join(words)[:_MAX_QUERY_LENGTH]


def _applies_to_language(hit: "Hit", language: str | None) -> bool:
    """A document that names no language applies to all."""
    languages = hit.document.metadata.get("language")
    return not languages or language in as_list(languages)


def _text_of(hit: "Hit") -> str:
    if len(hit.document.text) <= _MAX_WHOLE_DOCUMENT_LENGTH:
        return hit.document.text.strip()
    return "\n\n".join(hit.passages)
