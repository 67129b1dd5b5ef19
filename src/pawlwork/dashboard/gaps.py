"""The page of knowledge gaps: what customers asked and the knowledge base could not answer."""

from contextlib import closing
from datetime import UTC, datetime, timedelta
from typing import Any

from starlette.requests import Request
from starlette.responses import Response

from pawlwork.config.settings import Settings
from pawlwork.dashboard.renderer import render_page
from pawlwork.engine.summaries import RunSummary
from pawlwork.extras import require_knowledge_extra
from pawlwork.workflows.support.records import list_gap_turns, list_indexes_with_gaps

_DAYS = 30


async def gaps_page(request: Request) -> Response:
    state = request.app.state
    indexes = list_indexes_with_gaps(state.journal)
    index = request.query_params.get("index", state.settings.kb_index)
    if index not in indexes:
        index = next(iter(indexes), "")
    turns = list_gap_turns(state.journal, index, datetime.now(UTC) - timedelta(days=_DAYS))
    gaps = []
    if turns:
        settings = state.settings.model_copy(update={"kb_index": index})
        gaps = await state.gap_work.result(index, lambda: _group_into_gaps(settings, turns))
    return render_page(request, "gaps", gaps=gaps, indexes=indexes, index=index, days=_DAYS)


def _group_into_gaps(settings: Settings, turns: list[RunSummary]) -> list[dict[str, Any]]:
    require_knowledge_extra()
    from pawlwork.knowledge.base import KnowledgeBase
    from pawlwork.workflows.support.gaps import find_gaps

    with closing(KnowledgeBase(settings)) as base:
        return find_gaps(base, turns)
