"""The Python API. docs/api.md has an example for each part.

Settings are keyword arguments, named as in docs/settings.md. Like flags, they override variables and files.
"""

import asyncio
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, NoReturn

from pawlwork.agent.conversation import pick_conversation_name
from pawlwork.agent.events import Brief
from pawlwork.agent.loop import BuiltinAgent
from pawlwork.agent.role import Role
from pawlwork.agent.tools import Tool
from pawlwork.config.loader import find_settings_folder, load_settings
from pawlwork.engine.checkouts import current_project_id
from pawlwork.engine.engine import Engine
from pawlwork.engine.events import Event
from pawlwork.engine.run import Run, RunObserver
from pawlwork.engine.state import Limits, RunState, RunStatus
from pawlwork.engine.summaries import find_run
from pawlwork.engine.workflow import End, Launch, Next, Outcome, Phase, Wait, Workflow
from pawlwork.errors import PawlError
from pawlwork.extras import require_knowledge_extra
from pawlwork.gate.context import announce_nothing
from pawlwork.gate.verdict import Verdict
from pawlwork.gate.verify import Verification
from pawlwork.home import state_folder
from pawlwork.models.factory import open_model, require_prices
from pawlwork.models.images import read_images
from pawlwork.telemetry.digesting_journal import DigestingJournal
from pawlwork.text import replace_surrogates
from pawlwork.workflows.catalogue import WORKFLOWS
from pawlwork.workflows.delivery.launch import RunRequest
from pawlwork.workflows.delivery.resumption import RUN_LIMITS
from pawlwork.workflows.delivery.review.verdict_review import VerdictReviewer
from pawlwork.workflows.delivery.service import DeliveryService, prepare_local_launch, prepare_run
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


@dataclass(frozen=True)
class Result:
    """A run that has ended or is waiting."""

    id: str
    status: RunStatus
    reason: str | None
    message: str
    branch: str
    json: dict[str, Any]  # Everything that `pawl status --json` prints.


async def run(
    prompt: str,
    repository: str | Path = ".",
    *,
    plan: bool = True,
    yes: bool = False,
    include_uncommitted: bool = False,
    images: Sequence[str | Path] = (),
    **settings: object,
) -> Result:
    """Does what `pawl run` does, or `pawl goal` with `plan=False`. Cancelling it stops the run, which can resume."""
    request = RunRequest("run" if plan else "goal", prompt, auto_approve=yes)
    request = request._replace(include_uncommitted=include_uncommitted, images=read_images(list(map(Path, images))))
    prepared = prepare_run(request, Path(repository).absolute(), settings, _refuse_missing_model)
    local = prepare_local_launch(prepared)
    await asyncio.to_thread(local.download_models)
    return await start(local.launch)


async def start(request: Launch, *workflows: Workflow[Any, Any]) -> Result:
    """Starts a run of a workflow of your own, and drives it until it ends or waits."""
    request = replace(request, project=request.project or current_project_id())
    with _open_service(workflows) as service:
        update = await service.start(request)
    return _result_of(update.run_id)


async def decide(
    run_id: str, answer: Literal["approve", "revise", "reject"], feedback: str = "", *workflows: Workflow[Any, Any]
) -> Result:
    """Answers a run that waits for the signal `decision`, and continues it."""
    seen = find_run(state_folder(), run_id)
    with _open_service(workflows) as service:
        update = await service.decide(seen, answer, feedback, {})
    return _result_of(update.run_id)


async def resume(run_id: str, *workflows: Workflow[Any, Any], **settings: object) -> Result:
    """Does what `pawl resume` does. A run of your own workflow takes only limits as settings."""
    seen = find_run(state_folder(), run_id)
    with _open_service(workflows) as service:
        update = await service.resume(seen, settings)
    return _result_of(update.run_id)


async def verify(
    repository: str | Path = ".",
    *,
    base: str | None = None,
    head: str | None = None,
    with_review: bool = False,
    **settings: object,
) -> Verdict:
    """Does what `pawl verify` does. It calls a model only `with_review`."""
    found = Repository.find(Path(repository).absolute())
    verification = Verification(found, base, head)
    loaded = verification.load_settings(settings)
    reviewer = VerdictReviewer(loaded) if with_review else None
    verdict = await verification.judge(loaded, state_folder(), announce_nothing, lambda line: None)
    return await reviewer.review(verdict, found, announce_nothing) if reviewer else verdict


async def search(query: str, *, k: int = 10, where: Mapping[str, str] | None = None, **settings: object) -> "list[Hit]":
    """Does what `pawl kb search` does."""
    require_knowledge_extra()
    from pawlwork.knowledge.base import KnowledgeBase
    from pawlwork.knowledge.documents import build_filter

    conditions = list((where or {}).items())
    with closing(KnowledgeBase(load_settings(find_settings_folder(), settings))) as base:
        return await asyncio.to_thread(base.search, query, k, build_filter(conditions))


async def consult(held: Run[Any], role: str, prompt: str, tools: Sequence[Tool[Any]] = (), **settings: object) -> str:
    """Runs the agent loop inside a phase, with the run's budget and the stall rules. A resume continues it."""
    limits = settings.keys() & RUN_LIMITS
    if limits:
        raise PawlError(f"{min(limits)} is a limit of the whole run. Give it in the `Limits` of its `Launch`.")
    loaded = load_settings(find_settings_folder(), settings)
    if not loaded.model:
        raise PawlError("No model is chosen. Give model=.")
    model = open_model(loaded.model, loaded)
    for ancestor in held.lineage():
        capped = loaded.model_copy(update={"max_cost": ancestor.state.limits.max_cost})
        require_prices([model], capped, "max_cost", "use max_tokens")

    brief = Brief(system=f"You are the {role}.", prompt=replace_surrogates(prompt))
    agent_role = Role(role, lambda audience, room: brief, tools, settings=loaded)
    conversation = pick_conversation_name(held, role, brief)
    answer = await BuiltinAgent(held, model).perform(agent_role, conversation)
    if answer.fault:
        raise PawlError(f"The {role} {answer.fault}.")
    return answer.text


@contextmanager
def _open_service(user_workflows: Sequence[Workflow[Any, Any]]) -> Iterator[DeliveryService]:
    with closing(DigestingJournal(state_folder())) as journal:
        yield DeliveryService(Engine(journal, [*WORKFLOWS, *user_workflows], RunObserver()))


def _refuse_missing_model() -> NoReturn:
    raise PawlError("No model is chosen. Give model= or agent=.")


def _result_of(run_id: str) -> Result:
    summary = find_run(state_folder(), run_id)
    return Result(summary["id"], summary["status"], summary["reason"], summary["message"], summary["branch"], summary)
