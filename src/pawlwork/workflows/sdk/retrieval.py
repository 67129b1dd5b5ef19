"""Finds context for a task: this product's rules and examples, and the latest change to the API description."""

import asyncio
import time
from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING, Literal, NamedTuple

from pawlwork.errors import PawlError
from pawlwork.extras import has_knowledge_extra
from pawlwork.home import index_file
from pawlwork.workflows.knowledge.project_scope import is_in_project_scope
from pawlwork.workflows.sdk.job import SdkJob
from pawlwork.workflows.sdk.openapi.description import Operation
from pawlwork.workflows.sdk.openapi.diff import ApiChange, diff_descriptions
from pawlwork.workflows.sdk.openapi.loader import as_list
from pawlwork.workflows.sdk.project.sdk_project import read_description
from pawlwork.workspace.git.repository import Repository

if TYPE_CHECKING:
    from pawlwork.knowledge.documents import Hit

_MAX_DOCUMENTS = {"rule": 6, "example": 3}
_MAX_HITS = 50
_MAX_QUERY_LENGTH = 2000
_MAX_WHOLE_DOCUMENT_LENGTH = 4000
_MAX_DESCRIPTION_VERSIONS = 10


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


def latest_api_changes(job: SdkJob, operation: Operation) -> list[ApiChange]:
    """Finds the operation's latest changes in git's history. They only explain the task; the cases define it."""
    home = Repository.find(Path(job.state.home))
    head = job.state.heads[job.state.home]
    current = job.project.description
    commits = home.git("rev-list", f"--max-count={_MAX_DESCRIPTION_VERSIONS}", head, "--", *current.files).split()
    for commit in commits[1:]:
        try:
            earlier = read_description(home.files(home.tree_of(commit)), job.settings)
            diff = diff_descriptions(earlier, current)
        except PawlError:
            continue
        if operation.route in diff.changed:
            return diff.changed[operation.route]
        if operation.route in diff.added:
            return []
    return []
