"""The pages of one run."""

import asyncio
from itertools import islice
from typing import Any

from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import RedirectResponse, Response

from pawlwork.dashboard.access import read_form
from pawlwork.dashboard.actions import LIMITS, act, actions_for
from pawlwork.dashboard.diagrams.layout import lay_out
from pawlwork.dashboard.diagrams.mermaid import parse_mermaid
from pawlwork.dashboard.diagrams.workflows import graph_of
from pawlwork.dashboard.diffs import diff_of
from pawlwork.dashboard.renderer import Pagination, query_number, render_page
from pawlwork.engine.journal import Journal
from pawlwork.engine.summaries import RunSummary, find_run
from pawlwork.errors import PawlError
from pawlwork.telemetry.rounds import read_rounds
from pawlwork.telemetry.scale import TimeScale
from pawlwork.telemetry.timeline import TimelineTree
from pawlwork.workflows.catalogue import WORKFLOWS

_KEPT_FAMILIES = 8
_ROWS_A_PAGE, _STEPS_A_PAGE, _ROWS_IN_BRIEF, _LATEST_LINES = 300, 100, 40, 14


async def _run_of(request: Request) -> RunSummary:
    journal: Journal = request.app.state.journal
    try:
        run = find_run(journal.home, request.path_params["run"], with_turns=True)
    except PawlError as error:
        raise HTTPException(404, str(error)) from None
    if not (workflow := next((each for each in WORKFLOWS if each.name == run["workflow"]), None)):
        return run
    # A summary that an older Pawlwork stored lacks keys, for which the state has defaults.
    summary: RunSummary = (await journal.state(run["id"], workflow.state, sealed=True)).summary()
    return summary | {name: run[name] for name in ("folder", "holder", "status", "reason", "message")}


async def _opened(request: Request) -> tuple[RunSummary, TimelineTree]:
    """A timeline is kept, so that a page which is watched reads only the new events."""
    run, kept = await _run_of(request), request.app.state.families
    kept[run["id"]] = family = kept.pop(run["id"], None) or TimelineTree(run["id"])
    for name in list(kept)[:-_KEPT_FAMILIES]:
        del kept[name]
    return run, await family.catch_up(request.app.state.journal)


def _page(request: Request, tab: str, run: RunSummary, **values: Any) -> Response:
    return render_page(request, f"run_{tab}", run=run, tab=tab, actions=actions_for(run), limits=LIMITS, **values)


async def overview(request: Request) -> Response:
    run, family = await _opened(request)
    plan = run["plans"][-1] if run["plans"] else None
    diagram = parse_mermaid(plan["diagram"]) if plan else None
    lines = ((event.at, *line) for event in reversed(family.events) for line in reversed(event.describe()))
    rows = [(depth, span) for depth, span in family.rows() if span.kind in ("wait", "phase") and span.run == run["id"]]
    return _page(
        request,
        "overview",
        run,
        workflow=lay_out(graph_of(run)),
        plan=plan,
        diagram=diagram and lay_out(diagram),
        seconds=family.seconds,
        rows=[(0, span) for _, span in rows[-_ROWS_IN_BRIEF:]],
        scale=TimeScale(family.root.spans),
        latest=list(islice(lines, _LATEST_LINES))[::-1],
        children=[child.root.started for child in family.children.values() if child.length],
    )


async def timeline(request: Request) -> Response:
    run, family = await _opened(request)
    leaf = Pagination.of(list(family.rows()), _ROWS_A_PAGE, query_number(request, "page", 1))
    return _page(request, "timeline", run, leaf=leaf, scale=TimeScale(family.root.spans), seconds=family.seconds)


async def steps(request: Request) -> Response:
    run, family = await _opened(request)
    spans = [span for _, span in family.rows() if span.run == run["id"] and span.kind != "run"]
    wanted = next((n for n, span in enumerate(spans) if span.key == request.query_params.get("at")), 0)
    leaf = Pagination.of(spans, _STEPS_A_PAGE, query_number(request, "page", wanted // _STEPS_A_PAGE + 1))
    return _page(request, "steps", run, leaf=leaf)


async def rounds(request: Request) -> Response:
    run, family = await _opened(request)
    found, wanted = read_rounds(family.events), query_number(request, "round", 0)
    chosen = next((each for each in found if each.number == wanted), found[-1] if found else None)
    home = request.app.state.journal.home
    diff = await asyncio.to_thread(diff_of, home, run["id"], chosen.before, chosen.tree) if chosen else None
    return _page(request, "rounds", run, rounds=found, round=chosen, diff=diff)


async def action(request: Request) -> Response:
    form, run = await read_form(request), await _run_of(request)
    await act(request.app.state.journal.home, request.path_params["action"], run, form)
    return RedirectResponse(f"/runs/{run['id']}", 303)
