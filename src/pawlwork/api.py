"""The Python API. docs/api.md has an example for each part.

Settings are keyword arguments, by their names in docs/settings.md. They go before variables and files, as flags do.
"""

import asyncio
from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import asynccontextmanager, closing
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from pawlwork.agent.conversation import pick_conversation_name
from pawlwork.agent.events import Brief
from pawlwork.agent.loop import BuiltinAgent
from pawlwork.agent.role import Role
from pawlwork.agent.tools import Tool
from pawlwork.config.loader import find_settings_folder, load_settings, with_flags
from pawlwork.config.settings import Settings
from pawlwork.engine.checkouts import current_project_id
from pawlwork.engine.engine import Engine
from pawlwork.engine.events import Event, LimitsChanged
from pawlwork.engine.journal import Journal
from pawlwork.engine.run import Run, RunObserver
from pawlwork.engine.state import Limits, RunState, RunStatus
from pawlwork.engine.summaries import RunSummary, find_run
from pawlwork.engine.workflow import End, Launch, Next, Outcome, Phase, Wait, Workflow
from pawlwork.errors import PawlError
from pawlwork.extras import require_knowledge_extra
from pawlwork.gate.execution.workdir import announce_nothing
from pawlwork.gate.verdict import Verdict
from pawlwork.gate.verify import Verification
from pawlwork.home import state_folder
from pawlwork.models.embedded import download_embedded_models
from pawlwork.models.factory import open_model, require_prices
from pawlwork.text import replace_surrogates
from pawlwork.workflows.catalogue import WORKFLOWS
from pawlwork.workflows.delivery import launch
from pawlwork.workflows.delivery.controller.next_step import DECISION_SIGNAL
from pawlwork.workflows.delivery.state import DeliveryState
from pawlwork.workflows.delivery.steering.manual_edits import (
    checked_feedback,
    drive_to_rest,
    reopening_for,
    take_up_answer,
    take_up_resume,
)
from pawlwork.workspace.git.repository import Repository

if TYPE_CHECKING:
    from pawlwork.knowledge.documents import Hit

__all__ = [
    "End",
    "Event",
    "Launch",
    "Limits",
    "Next",
    "Outcome",
    "PawlError",
    "Phase",
    "Result",
    "Run",
    "RunState",
    "Tool",
    "Verdict",
    "Wait",
    "Workflow",
    "consult",
    "decide",
    "resume",
    "run",
    "search",
    "start",
    "verify",
]

_RUN_LIMITS = {"max_runtime", "max_tokens", "max_cost"}


@dataclass(frozen=True)
class Result:
    """A run that has ended, or that waits."""

    id: str
    status: RunStatus
    reason: str | None
    message: str
    branch: str
    json: dict[str, Any]  # All that `pawl status --json` prints.


def _result_of(run_id: str) -> Result:
    found = find_run(state_folder(), run_id)
    return Result(found["id"], found["status"], found["reason"], found["message"], found["branch"], found)


@asynccontextmanager
async def _engine(*own: Workflow[Any, Any]) -> AsyncIterator[Engine]:
    with closing(Journal(state_folder())) as journal:
        yield Engine(journal, [*WORKFLOWS, *own], RunObserver())


async def _to_rest(engine: Engine, held: Run[Any]) -> None:
    await (drive_to_rest(engine, held) if isinstance(held.state, DeliveryState) else engine.drive(held))


async def run(
    prompt: str, repository: str | Path = ".", *, plan: bool = True, yes: bool = False, **settings: object
) -> Result:
    """As `pawl run`, or without a plan as `pawl goal`. Cancelling it stops the run, which can then be resumed."""
    workflow, found = "run" if plan else "goal", Repository.find(Path(repository).absolute())
    chosen = launch.with_workflow_defaults(workflow, load_settings(found.root, settings))
    if not chosen.has_outside_agent and not all(map(chosen.model_for, launch.required_roles(workflow, chosen))):
        raise PawlError("No model is chosen. Give model= or agent=.")
    await asyncio.to_thread(download_embedded_models, launch.check_models(workflow, chosen))
    return await start(
        launch.build_launch(launch.RunRequest(workflow, launch.validate_goal(prompt), yes), found, chosen)
    )


async def start(request: Launch, *workflows: Workflow[Any, Any]) -> Result:
    """Starts a run of a workflow of your own, and drives it until it ends or waits."""
    request = replace(request, project=request.project or current_project_id())
    async with _engine(*workflows) as engine, engine.start(request) as held:
        await _to_rest(engine, held)
    return _result_of(held.state.id)


@asynccontextmanager
async def _taken_up(
    found: RunSummary, workflows: Sequence[Workflow[Any, Any]]
) -> AsyncIterator[tuple[Engine, Run[Any]]]:
    if found.get("queue"):
        raise PawlError(f"Run {found['id']} is in a cluster. Steer it with the command line.")
    async with _engine(*workflows) as engine, engine.open(found["id"]) as held:
        yield engine, held
        await _to_rest(engine, held)


async def decide(
    run_id: str, answer: Literal["approve", "revise", "reject"], feedback: str = "", *workflows: Workflow[Any, Any]
) -> Result:
    """Answers a run that waits for the signal `decision`, and goes on with it."""
    if answer not in ("approve", "revise", "reject"):
        raise PawlError("Answer with approve, reject, or revise and what should change.")
    feedback = checked_feedback(answer, feedback)
    seen = find_run(state_folder(), run_id)
    async with _taken_up(seen, workflows) as (engine, held):
        if isinstance(held.state, DeliveryState):
            await take_up_answer(engine, held, seen, answer, feedback, {})
        else:
            await engine.signal(held, DECISION_SIGNAL, {"answer": answer, "feedback": feedback})
    return _result_of(held.state.id)


async def resume(run_id: str, *workflows: Workflow[Any, Any], **settings: object) -> Result:
    seen = find_run(state_folder(), run_id)
    async with _taken_up(seen, workflows) as (engine, held):
        if isinstance(held.state, DeliveryState):
            await take_up_resume(engine, held, settings, reopening_for(seen, settings))
        else:
            await _change_limits(held, settings)
            await engine.resume(held)
    return _result_of(held.state.id)


async def _change_limits(held: Run[Any], settings: Mapping[str, object]) -> None:
    """They are the only settings that a run of the user's own workflow has."""
    for name in sorted(settings.keys() - _RUN_LIMITS):
        raise PawlError(f"A run of your own workflow has no setting {name}. Give it to `consult`.")
    if settings:
        chosen = with_flags(Settings(), settings)
        limits = held.state.limits.model_copy(update={name: getattr(chosen, name) for name in settings})
        await held.record(LimitsChanged(limits=limits))


async def verify(
    repository: str | Path = ".", *, base: str | None = None, head: str | None = None, **settings: object
) -> Verdict:
    """As `pawl verify`. No model is asked."""
    verification = Verification(Repository.find(Path(repository).absolute()), base, head)
    return await verification.judge(
        verification.load_settings(settings), state_folder(), announce_nothing, lambda line: None
    )


async def search(query: str, *, k: int = 10, where: Mapping[str, str] | None = None, **settings: object) -> "list[Hit]":
    """As `pawl kb search`."""
    require_knowledge_extra()
    from pawlwork.knowledge.base import KnowledgeBase
    from pawlwork.knowledge.documents import build_filter

    with closing(KnowledgeBase(load_settings(find_settings_folder(), settings))) as base:
        return await asyncio.to_thread(base.search, query, k, build_filter(list((where or {}).items())))


async def consult(held: Run[Any], role: str, prompt: str, tools: Sequence[Tool[Any]] = (), **settings: object) -> str:
    """Within a phase: the agent loop, on the run's budget and with the stall rules. A resume takes it up again."""
    for name in sorted(settings.keys() & _RUN_LIMITS):
        raise PawlError(f"{name} is a limit of the whole run. Give it in the `Limits` of its `Launch`.")
    chosen = load_settings(find_settings_folder(), settings)
    if not chosen.model:
        raise PawlError("No model is chosen. Give model=.")
    model = open_model(chosen.model, chosen)
    for ancestor in held.lineage():
        capped = chosen.model_copy(update={"max_cost": ancestor.state.limits.max_cost})
        require_prices([model], capped, "max_cost", "use max_tokens")
    brief = Brief(system=f"You are the {role}.", prompt=replace_surrogates(prompt))
    part = Role(role, lambda audience, room: brief, tools, settings=chosen)
    answer = await BuiltinAgent(held, model).perform(part, pick_conversation_name(held, role, brief))
    if answer.fault:
        raise PawlError(f"The {role} {answer.fault}.")
    return answer.text
