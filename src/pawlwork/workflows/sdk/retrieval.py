"""The rules, the examples and the corrections that bear on a task: of this product alone, and in this language."""

import asyncio
import time
from contextlib import closing
from typing import TYPE_CHECKING, NamedTuple

from pawlwork.extras import has_knowledge_extra
from pawlwork.home import index_file
from pawlwork.workflows.knowledge.project_scope import is_in_project_scope
from pawlwork.workflows.sdk.job import SdkJob
from pawlwork.workflows.sdk.openapi.description import Operation

if TYPE_CHECKING:
    from pawlwork.knowledge.documents import Hit

_MOST = {"rule": 6, "example": 3}
_SHORT_DOCUMENT = 4000


class RetrievedDocument(NamedTuple):
    id: str
    text: str


async def retrieve(
    job: SdkJob, kind: str, operation: Operation | None, language: str | None = None
) -> list[RetrievedDocument]:
    """A rule that names no language holds for all."""
    settings = job.settings
    if not has_knowledge_extra() or not (settings.kb_store or index_file(settings.kb_index).exists()):
        return []
    from pawlwork.knowledge.base import KnowledgeBase
    from pawlwork.knowledge.documents import build_filter

    names = [each.name for each in operation.parameters] + list(operation.fields) if operation else []
    query = " ".join([operation.name, operation.route, operation.summary[:500], *names]) if operation else "client"
    where = [*job.knowledge_filter, ("kind", kind), *([("language", language or "")] * (kind == "example"))]
    started = time.monotonic()
    with closing(KnowledgeBase(settings)) as base:
        hits = await asyncio.to_thread(base.search, query[:2000], 50, build_filter(where))
    await job.run.record_timing("retrieval", f"{kind}s", started, True)
    fitting = [
        hit for hit in hits if _is_for(hit, language) and is_in_project_scope(job.repository, hit.document.metadata)
    ]
    return [RetrievedDocument(hit.document.id, _text_of(hit)) for hit in fitting[: _MOST[kind]]]


def _is_for(hit: "Hit", language: str | None) -> bool:
    named = hit.document.metadata.get("language")
    return not named or language in (named if isinstance(named, list) else [named])


def _text_of(hit: "Hit") -> str:
    return hit.document.text.strip() if len(hit.document.text) <= _SHORT_DOCUMENT else "\n\n".join(hit.passages)
