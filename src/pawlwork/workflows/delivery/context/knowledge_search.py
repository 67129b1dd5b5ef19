"""What the planner and the editor can look up: the knowledge base, and the corrections of earlier runs."""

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


class SearchKnowledge(BaseModel):
    """Search the team's documents, and how earlier failures in this repository were mended.

    Use it for conventions, business rules, a service's API, or an error that you do not understand.
    """

    query: str = Field(min_length=1, max_length=2000, description="Plain words, a question, or an error message")


class KnowledgeSearch:
    """The knowledge base's libraries are imported only if this machine has an index."""

    def __init__(self, job: DeliveryJob) -> None:
        self._settings = job.settings
        self._repository = job.repository
        self._filter, self._scope = job.knowledge_filter, job.corrections_scope

    @cached_property
    def _file(self) -> Path:
        return corrections_file(self._repository)

    @cached_property
    def _has_corrections(self) -> bool:
        return self._settings.learn and has_knowledge_extra() and self._file.exists()

    @cached_property
    def _has_index(self) -> bool:
        if not has_knowledge_extra():
            return False
        if self._settings.kb_store:
            return True
        if not index_file(DEFAULT_INDEX).parent.exists():
            return False
        with suppress(PawlError, OSError):
            return self._base.store.manifest() is not None
        return True  # The tool says what is wrong with it.

    def tools(self) -> list[Tool[Any]]:
        return [Tool("search_knowledge", "read", SearchKnowledge, self._search)] * (
            self._has_index or self._has_corrections
        )

    def _corrections(self) -> "closing[CorrectionStore]":
        from pawlwork.knowledge.corrections import CorrectionStore

        return closing(CorrectionStore(self._file, self._scope))

    @cached_property
    def _base(self) -> "KnowledgeBase":
        from pawlwork.knowledge.base import KnowledgeBase

        return KnowledgeBase(self._settings, self._repository.root, "run")

    def corrections_for(self, failure: str) -> "list[Correction]":
        if failure and self._has_corrections:
            with suppress(PawlError), self._corrections() as kept:
                return kept.similar_to(failure, 2)
        return []

    def latest_corrections(self) -> "list[Correction]":
        if self._has_corrections:
            with suppress(PawlError), self._corrections() as kept:
                return kept.all()[:2]
        return []

    async def _search(self, call: SearchKnowledge) -> str:
        from pawlwork.knowledge.documents import build_filter

        corrections, where = [], build_filter(self._filter)
        try:
            if self._has_corrections:
                with self._corrections() as kept:
                    corrections = kept.search(call.query, 2)
            hits = await asyncio.to_thread(self._base.search, call.query, 5, where) if self._has_index else []
        except (PawlError, OSError) as error:
            raise ToolError(f"The knowledge base cannot be searched, so go on without it. {error}") from None
        hits = [hit for hit in hits if is_in_project_scope(self._repository, hit.document.metadata)]
        return render("pawlwork.workflows.delivery", "knowledge", hits=hits, corrections=corrections)
