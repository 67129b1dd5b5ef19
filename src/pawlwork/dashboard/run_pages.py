"""The pages of one run: its overview, timeline, steps and rounds."""

import asyncio
from collections.abc import Sequence
from datetime import datetime
from typing import Any, NamedTuple

from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import RedirectResponse, Response

from pawlwork.dashboard.access import read_form
from pawlwork.dashboard.actions import LIMIT_EXAMPLES, perform_action
from pawlwork.dashboard.diagrams.layout import lay_out
from pawlwork.dashboard.diagrams.mermaid import draw_mermaid
from pawlwork.dashboard.diagrams.workflows import workflow_graph
from pawlwork.dashboard.renderer import Pagination, paginate, query_number, render_page
from pawlwork.engine.events import Event
from pawlwork.engine.journal import Journal
from pawlwork.engine.summaries import RunSummary, awaits_decision_on_change, find_run
from pawlwork.errors import PawlError
from pawlwork.telemetry.rounds import read_rounds
from pawlwork.telemetry.scale import TimeScale
from pawlwork.telemetry.timeline import TimelineTree
from pawlwork.workflows.catalogue import WORKFLOWS
from pawlwork.workflows.delivery.service import allowed_actions
from pawlwork.workflows.delivery.snapshots.annotated_diff import (
    AnnotatedDiff,
    FileDiff,
    annotations_of,
    load_diff,
    load_whole_change,
)
from pawlwork.workflows.delivery.state import DeliveryState

_MAX_CACHED_TIMELINES = 8
_ROWS_PER_PAGE = 300
_STEPS_PER_PAGE = 100
_DIFF_LINES_PER_PAGE = 3000
_OVERVIEW_ROWS = 40
_OVERVIEW_LOG_LINES = 14


class _LogLine(NamedTuple):
    at: datetime
    tone: str
    text: str


async def overview_page(request: Request) -> Response:
    run = await _load_run(request)
    timelines = await _load_timelines(request, run)
    plan = None
    diagram = None
    if run["plans"]:
        plan = run["plans"][-1]
        diagram = await asyncio.to_thread(draw_mermaid, plan["diagram"])
    diff = None
    if awaits_decision_on_change(run):
        diff = await asyncio.to_thread(load_whole_change, request.app.state.journal.home, run)
    rows = []
    for _, span in timelines.rows():
        if span.kind in ("wait", "phase") and span.run == run["id"]:
            rows.append((0, span))
    return _render_tab(
        request,
        "overview",
        run,
        workflow=lay_out(workflow_graph(run)),
        plan=plan,
        diagram=diagram,
        diff=diff,
        diff_page=_page_of(request, diff) if diff else None,
        seconds=timelines.seconds,
        rows=rows[-_OVERVIEW_ROWS:],
        scale=TimeScale(timelines.root.spans),
        latest=_latest_log_lines(timelines.events),
        children=[child.root.started for child in timelines.children.values() if child.length],
    )


def _page_of(request: Request, diff: AnnotatedDiff) -> Pagination[list[FileDiff]]:
    return paginate(request, diff.pages(_DIFF_LINES_PER_PAGE), 1)


def _latest_log_lines(events: Sequence[Event[Any]]) -> list[_LogLine]:
    lines: list[_LogLine] = []
    for event in reversed(events):
        lines = [_LogLine(event.at, tone, text) for tone, text in event.describe()] + lines
        if len(lines) >= _OVERVIEW_LOG_LINES:
            break
    return lines[-_OVERVIEW_LOG_LINES:]


async def timeline_page(request: Request) -> Response:
    run = await _load_run(request)
    timelines = await _load_timelines(request, run)
    page = paginate(request, list(timelines.rows()), _ROWS_PER_PAGE)
    scale = TimeScale(timelines.root.spans)
    return _render_tab(request, "timeline", run, page=page, scale=scale, seconds=timelines.seconds)


async def steps_page(request: Request) -> Response:
    """The query parameter `at` names a span, and selects the page that has it."""
    run = await _load_run(request)
    timelines = await _load_timelines(request, run)
    spans = [span for _, span in timelines.rows() if span.run == run["id"] and span.kind != "run"]
    wanted_key = request.query_params.get("at")
    index = next((index for index, span in enumerate(spans) if span.key == wanted_key), 0)
    page = paginate(request, spans, _STEPS_PER_PAGE, default_page=index // _STEPS_PER_PAGE + 1)
    return _render_tab(request, "steps", run, page=page)


async def rounds_page(request: Request) -> Response:
    run = await _load_run(request)
    timelines = await _load_timelines(request, run)
    rounds = read_rounds(timelines.events)
    if not rounds:
        return _render_tab(request, "rounds", run, rounds=[], round=None, diff=None)
    number = query_number(request, "round", 0)
    selected = next((record for record in rounds if record.number == number), rounds[-1])
    home = request.app.state.journal.home
    verdict = selected.verdict.model_dump() if selected.verdict else None
    review = selected.review.review.model_dump() if selected.review else None
    annotations = list(annotations_of(verdict, review))
    diff = await asyncio.to_thread(load_diff, home, run["id"], selected.before, selected.tree, annotations)
    page = _page_of(request, diff)
    return _render_tab(request, "rounds", run, rounds=rounds, round=selected, diff=diff, diff_page=page)


async def post_action(request: Request) -> Response:
    form = await read_form(request)
    run = await _load_run(request)
    await perform_action(request.app.state.journal.home, request.path_params["action"], run, form)
    return RedirectResponse(f"/runs/{run['id']}", 303)


async def _load_run(request: Request) -> RunSummary:
    journal: Journal = request.app.state.journal
    try:
        stored = find_run(journal.home, request.path_params["run"], with_turns=True)
    except PawlError as error:
        raise HTTPException(404, str(error)) from None
    workflow = next((workflow for workflow in WORKFLOWS if workflow.name == stored["workflow"]), None)
    if not workflow:
        return stored
    # A summary that an older Pawlwork stored lacks some keys. The state has defaults for them.
    state = await journal.state(stored["id"], workflow.state, sealed=True)
    summary: RunSummary = state.summary()
    if isinstance(state, DeliveryState):
        summary["goal"] = state.goal
    return summary | {key: stored[key] for key in ("folder", "holder", "status", "reason", "message")}


async def _load_timelines(request: Request, run: RunSummary) -> TimelineTree:
    """The most recently used timelines are cached, so that an open page reads only the new events."""
    cache: dict[str, TimelineTree] = request.app.state.timeline_cache
    timelines = cache.pop(run["id"], None) or TimelineTree(run["id"])
    cache[run["id"]] = timelines
    for run_id in list(cache)[:-_MAX_CACHED_TIMELINES]:
        del cache[run_id]
    return await timelines.catch_up(request.app.state.journal)


def _render_tab(request: Request, tab: str, run: RunSummary, **values: Any) -> Response:
    actions = allowed_actions(run)
    return render_page(request, f"run_{tab}", run=run, tab=tab, actions=actions, limits=LIMIT_EXAMPLES, **values)
