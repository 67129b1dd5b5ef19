"""What the planner and the editor can look up: the knowledge base, and the corrections from earlier runs."""

import asyncio
from contextlib import closing, suppress
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from pydantic import BaseModel, Field

from pawlwork.agent.tools import Tool
from pawlwork.errors import PawlError, ToolError
from pawlwork.extras import has_knowledge_extra
from pawlwork.home import DEFAULT_INDEX, index_file
from pawlwork.templates import render
from pawlwork.workflows.delivery.job import DeliveryJob
from pawlwork.workflows.knowledge.corrections_file import corrections_file
from pawlwork.workflows.knowledge.project_scope import is_in_project_scope

if TYPE_CHECKING:
    from pawlwork.knowledge.base import KnowledgeBase
    from pawlwork.knowledge.corrections import Correction, CorrectionStore

_MAX_HITS = 5
_MAX_CORRECTIONS = 2


class SearchKnowledge(BaseModel):
    """Search the team's documents, and how earlier failures in this repository were fixed.

    Use it for conventions, business rules, a service's API, or an error that you do not understand.
    """

    query: str = Field(min_length=1, max_length=2000, description="Plain words, a question, or an error message")


class KnowledgeSearch:
    """The knowledge base's libraries are slow to import, so they are imported only if there is something to search."""

    def __init__(self, job: DeliveryJob) -> None:
        self._settings = job.settings
        self._repository = job.repository
        self._filter = job.knowledge_filter
        self._corrections_scope = job.corrections_scope

    def tools(self) -> list[Tool[Any]]:
        if not self._has_index and not self._has_corrections:
            return []
        return [Tool("search_knowledge", "read", SearchKnowledge, self._search)]

    def corrections_for(self, failure: str) -> "list[Correction]":
        if failure and self._has_corrections:
            with suppress(PawlError), self._open_corrections() as store:
                return store.similar_to(failure, _MAX_CORRECTIONS)
        return []

    def latest_corrections(self) -> "list[Correction]":
        if self._has_corrections:
            with suppress(PawlError), self._open_corrections() as store:
                return store.all()[:_MAX_CORRECTIONS]
        return []

    async def _search(self, call: SearchKnowledge) -> str:
        from pawlwork.knowledge.documents import build_filter

        where = build_filter(self._filter)
        corrections = []
        hits = []
        try:
            if self._has_corrections:
                with self._open_corrections() as store:
                    corrections = store.search(call.query, _MAX_CORRECTIONS)
            if self._has_index:
                hits = await asyncio.to_thread(self._knowledge_base.search, call.query, _MAX_HITS, where)
        except (PawlError, OSError) as error:
            raise ToolError(f"The knowledge base cannot be searched, so go on without it. {error}") from None
        hits = [hit for hit in hits if is_in_project_scope(self._repository, hit.document.metadata)]
        return render(__package__, "knowledge", hits=hits, corrections=corrections)

    @cached_property
    def _has_index(self) -> bool:
        if not has_knowledge_extra():
            return False
        if self._settings.kb_store:
            return True
        if not index_file(DEFAULT_INDEX).parent.exists():
            return False
        try:
            return self._knowledge_base.store.manifest() is not None
        except (PawlError, OSError):
            return True  # The tool is offered, and says what is wrong with the index.

    @cached_property
    def _knowledge_base(self) -> "KnowledgeBase":
        from pawlwork.knowledge.base import KnowledgeBase

        return KnowledgeBase(self._settings, self._repository.root, "run")

    @cached_property
    def _corrections_file(self) -> Path:
        return corrections_file(self._repository)

    @cached_property
    def _has_corrections(self) -> bool:
        return self._settings.learn and has_knowledge_extra() and self._corrections_file.exists()

    def _open_corrections(self) -> "closing[CorrectionStore]":
        from pawlwork.knowledge.corrections import CorrectionStore

        return closing(CorrectionStore(self._corrections_file, self._corrections_scope))
