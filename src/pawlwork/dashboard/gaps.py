"""The page of what customers asked and the knowledge base lacks."""

from contextlib import closing
from datetime import UTC, datetime, timedelta
from typing import Any

from starlette.requests import Request
from starlette.responses import Response

from pawlwork.config.settings import Settings
from pawlwork.dashboard.renderer import render_page
from pawlwork.engine.summaries import RunSummary
from pawlwork.extras import require_knowledge_extra
from pawlwork.workflows.support.turn_statistics import TurnStatistics

_DAYS = 30


async def gaps(request: Request) -> Response:
    state, found = request.app.state, list[dict[str, Any]]()
    indexes = await (turns := TurnStatistics(state.journal)).indexes_with_gaps()
    wanted = request.query_params.get("index", state.settings.kb_index)
    index = wanted if wanted in indexes else next(iter(indexes), "")
    if wanting := await turns.list_gap_turns(index, datetime.now(UTC) - timedelta(days=_DAYS)):
        settings = state.settings.model_copy(update={"kb_index": index})
        found = await state.grouping.result(index, lambda: _grouped(settings, wanting))
    return render_page(request, "gaps", gaps=found, indexes=indexes, index=index, days=_DAYS)


def _grouped(settings: Settings, turns: list[RunSummary]) -> list[dict[str, Any]]:
    require_knowledge_extra()
    from pawlwork.knowledge.base import KnowledgeBase
    from pawlwork.workflows.support.gaps import find_gaps

    with closing(KnowledgeBase(settings)) as base:
        return find_gaps(base, turns)
