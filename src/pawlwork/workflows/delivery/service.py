"""Everything that a user can do to a run: start, decide, resume, follow, stop, tell, edit, rewind, apply, tear down.

The command line, the Python API, the dashboard and a cluster's worker parse their input, call this, and present
the result. A run starts in three steps: `prepare_run`, `prepare_local_launch` and `DeliveryService.start`. The first
two are not coroutines, because they may prompt the user or download a model, and Ctrl-C has to interrupt that.
"""

import asyncio
import time
from collections.abc import Awaitable, Callable, Mapping, Sequence
from enum import Enum, auto
from pathlib import Path
from typing import Any, NamedTuple, Protocol

from pawlwork.config.loader import load_settings, with_flags
from pawlwork.config.settings import Settings
from pawlwork.engine.batches import set_batch_cost_limit
from pawlwork.engine.engine import Engine
from pawlwork.engine.journal import StopRequest
from pawlwork.engine.run import Run
from pawlwork.engine.state import RunState
from pawlwork.engine.summaries import SUPPORT_WORKFLOW, RunSummary, find_run, is_checkpoint
from pawlwork.engine.workflow import Launch
from pawlwork.errors import PawlError
from pawlwork.models.embedded import download_embedded_models
from pawlwork.models.images import require_vision
from pawlwork.models.model import Model
from pawlwork.workflows.delivery import apply_target, launch, resumption
from pawlwork.workflows.delivery.controller.next_step import DECISION_SIGNAL
from pawlwork.workflows.delivery.deploy.deployment import tear_down_on_request
from pawlwork.workflows.delivery.events import DecisionMade
from pawlwork.workflows.delivery.issue_prompt import prompt_from_issue
from pawlwork.workflows.delivery.job import DeliveryJob
from pawlwork.workflows.delivery.launch import RunRequest
from pawlwork.workflows.delivery.rounds import ratchet
from pawlwork.workflows.delivery.snapshots.snapshot_refs import require_snapshots
from pawlwork.workflows.delivery.snapshots.snapshot_sync import SnapshotSync
from pawlwork.workflows.delivery.state import Decision, DeliveryState
from pawlwork.workflows.delivery.steering.apply import ApplyResult, apply_to_checkout
from pawlwork.workflows.delivery.steering.manual_edits import ManualEditSession
from pawlwork.workspace.git.repository import Repository

MAX_INSTRUCTION_CHARACTERS = 20_000
MAX_INSTRUCTIONS = 100

_STOP_TIMEOUT_SECONDS = 60
_RECEIPT_TIMEOUT_SECONDS = 3
_PRACTICALLY_UNLIMITED_COST = 1e6

Flags = Mapping[str, object]  # Settings by name, which take precedence over variables and files.
RunStep = Callable[[Engine, Run[Any]], Awaitable[None]]
ModelChooser = Callable[[], Mapping[str, str]]  # Returns a `model` or an `agent` setting, or raises.


class PreparedRun(NamedTuple):
    request: RunRequest
    repository: Repository
    settings: Settings


class LocalLaunch(NamedTuple):
    launch: Launch
    models: list[Model]

    def download_models(self) -> None:
        download_embedded_models(self.models)


class RunUpdate(NamedTuple):
    """The result of an action. The run is released by now, so the notify command may itself act on it."""

    run_id: str
    notify_command: str | None = None


class InstructionStatus(Enum):
    PASSED_ON = auto()  # The run is working, and reads the instruction at its next step.
    READY_TO_RESUME = auto()  # The run was idle, and the caller should now resume it.
    SAVED = auto()  # The run stays idle, and keeps the instruction.


class ClusterControl(Protocol):
    """Acts on a run that a cluster's workers drive."""

    async def continue_run(self, engine: Engine, run_id: str, action: str, prepare: RunStep) -> None: ...

    async def stop(self, engine: Engine, run_id: str) -> None: ...


def prepare_run(request: RunRequest, folder: Path, flags: Flags, choose_model: ModelChooser) -> PreparedRun:
    """Validates the prompt, finds the repository and loads its settings. Asks for a model if none is set."""
    goal = request.goal
    if not request.issue:
        goal = launch.validate_goal(goal)
    repository = Repository.find(folder)
    settings = launch.with_workflow_defaults(request.workflow, load_settings(repository.root, flags))
    if request.issue:
        prompt = prompt_from_issue(repository, settings, request.issue, goal, request.is_forced)
        goal = launch.validate_goal(asyncio.run(prompt))

    roles = launch.required_roles(request.workflow, settings)
    if not settings.has_outside_agent and not all(settings.model_for(role) for role in roles):
        settings = settings.model_copy(update=choose_model())
    return PreparedRun(request._replace(goal=goal), repository, settings)


def prepare_local_launch(prepared: PreparedRun) -> LocalLaunch:
    """Checks all that can be checked before a model is downloaded."""
    request, repository, settings = prepared
    run_launch = launch.build_launch(request, repository, settings)
    models = launch.check_models(request.workflow, settings)
    if request.images:
        require_vision(models, settings.has_outside_agent)
    return LocalLaunch(run_launch, models)


def prepare_cluster_launches(prepared: PreparedRun, goals: Sequence[str], total_cost: float | None) -> list[Launch]:
    """Returns a launch for each goal. Models and agents are checked later, by the worker."""
    request, repository, settings = prepared
    launch.check_cluster_settings(settings)
    if request.include_uncommitted:
        raise PawlError("A cluster's workers start from what is pushed. Push your work, or leave --cluster out.")
    if request.images:
        require_vision([], settings.has_outside_agent)
    if total_cost:
        _require_enforceable_total_cost(settings)
        # With a cost limit set, each worker refuses a model whose price it does not know.
        settings = settings.model_copy(update={"max_cost": settings.cost_limit or _PRACTICALLY_UNLIMITED_COST})
    return [launch.build_launch(request._replace(goal=goal), repository, settings) for goal in goals]


async def drive_until_idle(engine: Engine, run: Run[Any]) -> None:
    """Drives the run until it ends or waits for the user."""
    await engine.drive(run)
    if isinstance(run.state, DeliveryState):
        while await resumption.reopen_for_late_instruction(engine, run):
            await engine.drive(run)


async def drive_one_phase(engine: Engine, run: Run[DeliveryState]) -> None:
    await engine.drive(run, one_phase=True)
    await resumption.reopen_for_late_instruction(engine, run)


def notify_command(state: RunState, events_before: int) -> str | None:
    """The user's `notify` command, if the run has just ended or has begun to wait for the user."""
    if not isinstance(state, DeliveryState) or state.length <= events_before:
        return None
    waits_for_a_timer = state.awaited and state.awaited.until
    if state.status == "running" or state.reason == "paused" or waits_for_a_timer:
        return None
    return state.settings.notify


def allowed_actions(run: RunSummary) -> list[str]:
    """Which of approve, revise, reject, resume, stop and rewind apply to the run as it is now."""
    if run["workflow"] in (SUPPORT_WORKFLOW, "sdk-language") or run.get("eval_report"):
        return []
    if run["status"] == "running":
        return ["stop"]

    actions = []
    if run["waits_for"] == DECISION_SIGNAL:
        actions += ["approve", "revise", "reject", "stop"]
    else:
        if run["resumable"]:
            actions.append("resume")
        if run["status"] == "waiting":
            actions.append("stop")
    if run["rounds"] and (run["resumable"] or (run["pushed"] and run["status"] == "delivered")):
        actions.append("rewind")
    return actions


class DeliveryService:
    """Acts on runs. The argument `seen` is always the run's summary as the user saw it."""

    def __init__(
        self, engine: Engine, cluster: ClusterControl | None = None, drive: RunStep = drive_until_idle
    ) -> None:
        """Without `cluster`, a cluster's run cannot be continued or stopped. `drive` may wrap `drive_until_idle`."""
        self._engine = engine
        self._journal = engine.journal
        self._cluster = cluster
        self._drive = drive

    async def start(self, run_launch: Launch) -> RunUpdate:
        async with self._engine.start(run_launch) as run:
            events_before = run.state.length
            await self._drive(self._engine, run)
        return RunUpdate(run.state.id, notify_command(run.state, events_before))

    async def decide(
        self, seen: RunSummary, answer: str, feedback: str, flags: Flags, by: str = "", request: str = ""
    ) -> RunUpdate:
        """Approves, revises or rejects what the run waits with, and continues the run. See `Decision` for the rest."""
        feedback = _validate_decision(answer, feedback)

        async def record_decision(engine: Engine, run: Run[Any]) -> None:
            events = []
            if isinstance(run.state, DeliveryState):
                await resumption.prepare_decision(engine, run, seen, answer, flags)
                subject = run.state.decision_subject
                decision = Decision(by=by or launch.local_user(), answer=answer, subject=subject, request=request)
                events.append(DecisionMade(decision=decision))
            await engine.signal(run, DECISION_SIGNAL, {"answer": answer, "feedback": feedback}, *events)

        return await self._continue(seen, answer, record_decision)

    async def resume(self, seen: RunSummary, flags: Flags) -> RunUpdate:
        commits_checkpoint = is_checkpoint(seen) and flags.get("checkpoint_only") is False

        async def record_resume(engine: Engine, run: Run[Any]) -> None:
            if isinstance(run.state, DeliveryState):
                await resumption.prepare_resume(engine, run, flags, even_if_final=commits_checkpoint)
            else:
                await resumption.change_limits(run, flags)
            if commits_checkpoint:
                await resumption.reopen_checkpoint(engine, run)
            await engine.resume(run)

        return await self._continue(seen, "resume", record_resume)

    async def follow(self, seen: RunSummary, flags: Flags) -> RunUpdate:
        """Opens the pull request if there is none, then waits for its CI and comments, and repairs what they find."""
        if is_checkpoint(seen):
            if flags.get("checkpoint_only") is not False:
                raise PawlError(f"Run {seen['id']} has no commit to send. Add --no-checkpoint-only to make one.")
        elif seen["reason"] == "rejected" or (seen["patch"] and not seen["commit"]):
            raise PawlError(f"Run {seen['id']} has no commit to send, and will have none. Start a new one.")

        flags = {**_current_trusted_users(seen), **flags}

        async def record_follow(engine: Engine, run: Run[Any]) -> None:
            await resumption.prepare_resume(engine, run, {"pr": True, "follow": True, **flags}, even_if_final=True)
            await resumption.reopen_for_follow(engine, run)
            await engine.resume(run)

        return await self._continue(seen, "resume", record_follow)

    async def stop(self, seen: RunSummary) -> RunUpdate:
        if seen.get("queue"):
            await self._require_cluster(seen).stop(self._engine, seen["id"])
            return RunUpdate(seen["id"])
        await self._wait_until_released(seen["id"], StopRequest.STOP)
        async with self._engine.open(seen["id"]) as run:
            events_before = run.state.length
            await self._engine.stop(run)
        return RunUpdate(seen["id"], notify_command(run.state, events_before))

    async def tell(self, seen: RunSummary, text: str, flags: Flags) -> InstructionStatus:
        _require_steerable(seen, flags)
        text = validate_instruction(text, len(seen.get("instructions", [])))
        if flags and (self._is_held(seen["id"]) or seen["status"] == "running"):
            raise PawlError(
                f"Run {seen['id']} is working, so its settings cannot change. Stop it first, or give no flags."
            )
        await self._journal.add_instruction(seen["id"], text)
        return await self.take_up_instructions(seen, flags)

    async def take_up_instructions(self, seen: RunSummary, flags: Flags) -> InstructionStatus:
        """The second half of `tell`, which may be repeated."""
        instruction_count = len(await self._journal.inbox(seen["id"]))
        if await self._is_left_to_the_holder(seen, instruction_count):
            return InstructionStatus.PASSED_ON

        async with self._engine.open(seen["id"]) as run:
            await launch.reconfigure(run, flags)
            if await resumption.prepare_instruction(self._engine, run):
                return InstructionStatus.READY_TO_RESUME
        return InstructionStatus.SAVED

    async def pause_for_editing(self, seen: RunSummary, flags: Flags) -> bool:
        """The step before `edit_by_hand`. Returns whether the run was working, and so should be resumed afterwards."""
        _require_steerable(seen, flags)
        if seen.get("queue"):
            raise PawlError(
                f"Run {seen['id']} is in a cluster, and has no worktree here. Push to its branch, or use `pawl tell`."
            )
        if not self._is_held(seen["id"]):
            return False
        await self._wait_until_released(seen["id"], StopRequest.PAUSE)
        return True

    async def edit_by_hand(
        self, seen: RunSummary, flags: Flags, edit: Callable[[DeliveryJob], Awaitable[None]]
    ) -> bool:
        """Holds the run while `edit` changes its worktree. Returns whether a resume has edits to check."""
        async with self._engine.open(seen["id"]) as run:
            await launch.reconfigure(run, flags)
            session = ManualEditSession(self._engine, run)
            await session.begin()
            await edit(DeliveryJob(run))
            run.start_clock()
            has_edits = await session.end()
            return has_edits and run.state.round.number > 0

    async def rewind(self, seen: RunSummary, round_number: int) -> None:
        async with self._engine.open(seen["id"]) as run:
            if run.state.queue:
                await SnapshotSync.attach(run)
            outcome = await ratchet.rewind(DeliveryJob(run), round_number)
            await self._engine.record_outcome(run, outcome)

    async def apply(self, seen: RunSummary, checkout: Path, is_trial: bool = False) -> ApplyResult:
        """Writes the run's result into a checkout that `apply_target.choose_checkouts` chose."""
        async with self._engine.open(seen["id"]) as run:
            job = DeliveryJob(run)
            job.repository = await apply_target.open_with_run_objects(job, checkout)
            return await apply_to_checkout(job, is_trial)

    async def tear_down(self, seen: RunSummary) -> None:
        async with self._engine.open(seen["id"]) as run:
            await tear_down_on_request(DeliveryJob(run))

    async def set_total_cost(self, seen: RunSummary, total_cost: float) -> None:
        """Changes the cost limit of the batch that the run is in."""
        if not seen.get("batch"):
            raise PawlError(f"Run {seen['id']} is in no batch. Give --max-cost.")
        state = await self._journal.state(seen["id"], DeliveryState)
        _require_enforceable_total_cost(state.settings)
        set_batch_cost_limit(self._journal.database, seen["batch"], total_cost)

    async def _continue(self, seen: RunSummary, action: str, prepare: RunStep) -> RunUpdate:
        """Records the action with `prepare`. Then drives the run here, or leaves that to the cluster."""
        if seen.get("queue"):
            await self._require_cluster(seen).continue_run(self._engine, seen["id"], action, prepare)
            return RunUpdate(seen["id"])
        async with self._engine.open(seen["id"]) as run:
            events_before = run.state.length
            await prepare(self._engine, run)
            await self._drive(self._engine, run)
        return RunUpdate(seen["id"], notify_command(run.state, events_before))

    def _require_cluster(self, seen: RunSummary) -> ClusterControl:
        if self._cluster is None:
            raise PawlError(f"Run {seen['id']} is in a cluster. Steer it with the command line.")
        return self._cluster

    def _is_held(self, run_id: str) -> bool:
        return bool(self._journal.database.holder(run_id))

    async def _wait_until_released(self, run_id: str, request: StopRequest) -> None:
        """Asks the process that holds the run to release it, and waits until it has."""
        deadline = time.monotonic() + _STOP_TIMEOUT_SECONDS
        while self._is_held(run_id) and time.monotonic() < deadline:
            await self._journal.request_stop(run_id, request)
            await asyncio.sleep(0.1)

    async def _is_left_to_the_holder(self, run: RunSummary, instruction_count: int) -> bool:
        """Waits briefly for a working run to read the new instruction. False if the run is idle, or becomes so."""
        deadline = time.monotonic() + _RECEIPT_TIMEOUT_SECONDS
        while self._is_held(run["id"]) or (run.get("queue") and run["status"] == "running"):
            run = find_run(self._journal.home, run["id"])
            has_read_it = len(run.get("instructions", [])) >= instruction_count and run["status"] == "running"
            if has_read_it or time.monotonic() > deadline:
                return True
            await asyncio.sleep(0.05)
        return False


def _current_trusted_users(run: RunSummary) -> Flags:
    """They are usually named only after a first comment was ignored, and so after the run began."""
    checkout = Path(run.get("checkout") or "")
    users = load_settings(checkout if checkout.is_dir() else None, {}).trusted_users
    return {"trusted_users": users} if users else {}


def _validate_decision(answer: str, feedback: str) -> str:
    if answer not in ("approve", "revise", "reject"):
        raise PawlError("Answer with approve, reject, or revise and what should change.")
    feedback = feedback.strip()
    if answer == "revise" and not 0 < len(feedback) <= launch.MAX_GOAL_CHARACTERS:
        raise PawlError(f"Say what should change, in at most {launch.MAX_GOAL_CHARACTERS:,} characters.")
    return feedback


def validate_instruction(text: str, earlier_count: int) -> str:
    text = text.strip()
    if not 0 < len(text) <= MAX_INSTRUCTION_CHARACTERS:
        raise PawlError(f"Give the instruction in quotes, in at most {MAX_INSTRUCTION_CHARACTERS:,} characters.")
    if earlier_count >= MAX_INSTRUCTIONS:
        raise PawlError(f"A run takes {MAX_INSTRUCTIONS} instructions at most. Start a new one from its branch.")
    return text


def _require_steerable(run: RunSummary, flags: Flags) -> None:
    with_flags(Settings(), flags)  # Refuses a bad flag before anything is stored.
    if run["reason"] == "rejected":
        raise PawlError(f"Run {run['id']} was rejected, which is final. Start a new one.")
    require_snapshots(run)


def _require_enforceable_total_cost(settings: Settings) -> None:
    if settings.has_outside_agent:
        raise PawlError("An outside agent tells its cost only afterwards, so --total-cost cannot hold. Leave it out.")
