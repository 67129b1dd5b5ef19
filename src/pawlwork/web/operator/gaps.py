"""The page of what customers asked and the knowledge base lacks."""

from contextlib import closing
from datetime import UTC, datetime, timedelta
from typing import Any

from starlette.requests import Request
from starlette.responses import Response

from pawlwork.config.settings import Settings
from pawlwork.extras import require_knowledge
from pawlwork.runs.listing import Summary
from pawlwork.runs.turns import Turns
from pawlwork.web.operator.rendering import page

_DAYS = 30


async def gaps(request: Request) -> Response:
    state, found = request.app.state, list[dict[str, Any]]()
    indexes = await (turns := Turns(state.journal)).indexes_with_gaps()
    wanted = request.query_params.get("index", state.settings.kb_index)
    index = wanted if wanted in indexes else next(iter(indexes), "")
    if wanting := await turns.wanting(index, datetime.now(UTC) - timedelta(days=_DAYS)):
        settings = state.settings.model_copy(update={"kb_index": index})
        found = await state.grouping.result(index, lambda: _grouped(settings, wanting))
    return page(request, "gaps", gaps=found, indexes=indexes, index=index, days=_DAYS)


def _grouped(settings: Settings, turns: list[Summary]) -> list[dict[str, Any]]:
    require_knowledge()
    from pawlwork.knowledge.base import KnowledgeBase
    from pawlwork.workflows.support.gaps import gaps_in

    with closing(KnowledgeBase(settings)) as base:
        return gaps_in(base, turns)
