"""A person's hand in a run: an instruction, or edits of their own in the worktree."""

from collections.abc import Awaitable, Callable, Mapping
from typing import Any

from pawlwork.engine.engine import Engine
from pawlwork.engine.events import Event
from pawlwork.engine.run import Run
from pawlwork.engine.summaries import RunSummary, is_checkpoint
from pawlwork.engine.workflow import End
from pawlwork.errors import PawlError
from pawlwork.gate.dependencies import installation
from pawlwork.models.embedded import download_embedded_models
from pawlwork.templates import render
from pawlwork.workflows.delivery import launch
from pawlwork.workflows.delivery.controller.next_step import DECISION_SIGNAL
from pawlwork.workflows.delivery.events import VerdictInvalidated
from pawlwork.workflows.delivery.events.publish import FollowRequested
from pawlwork.workflows.delivery.events.steering import ManuallyEdited, reopen_if_published
from pawlwork.workflows.delivery.job import DeliveryJob
from pawlwork.workflows.delivery.progress.todos import open_todos, parse_todos
from pawlwork.workflows.delivery.snapshots.snapshot_refs import require_snapshots
from pawlwork.workflows.delivery.state import DeliveryState

MAX_INSTRUCTION_CHARACTERS = 20_000
MAX_INSTRUCTIONS = 100

Waking = Callable[[Engine, Run[Any]], Awaitable[None]]


def checked_instruction(text: str, earlier: int) -> str:
    if not 0 < len(text.strip()) <= MAX_INSTRUCTION_CHARACTERS:
        raise PawlError(f"Give the instruction in quotes, in at most {MAX_INSTRUCTION_CHARACTERS:,} characters.")
    if earlier >= MAX_INSTRUCTIONS:
        raise PawlError(f"A run takes {MAX_INSTRUCTIONS} instructions at most. Start a new one from its branch.")
    return text.strip()


async def take_up_instruction(engine: Engine, run: Run[DeliveryState]) -> bool:
    """Whether the run is to go on now. One that a person stopped, or whose plan waits, only keeps it for later."""
    state = run.state
    if await ManualEditSession(engine, run).end() and state.round.number:
        return True
    waits_with_work = state.awaited and state.awaited.signal == DECISION_SIGNAL and state.round.number
    if state.status == "delivered" or waits_with_work:
        await reopen_at(engine, run, "implementation")
        return True
    return state.status == "failed" or (state.status == "waiting" and state.reason != "approval")


async def drive_to_rest(engine: Engine, run: Run[DeliveryState]) -> None:
    await engine.drive(run)
    while await reopen_for_news(engine, run):
        await engine.drive(run)


async def reopen_for_news(engine: Engine, run: Run[DeliveryState]) -> bool:
    """An instruction can come after the last phase has looked, while the run winds up."""
    if run.state.status == "delivered":
        await run.read_inbox()
    if has_news := run.state.status == "delivered" and run.state.has_unread_instructions("editor"):
        await reopen_at(engine, run, "implementation")
        await engine.resume(run)
    return has_news


def checked_feedback(answer: str, feedback: str) -> str:
    if answer == "revise" and not 0 < len(feedback.strip()) <= launch.MAX_GOAL_CHARACTERS:
        raise PawlError(f"Say what should change, in at most {launch.MAX_GOAL_CHARACTERS:,} characters.")
    return feedback.strip()


async def take_up_answer(
    engine: Engine, run: Run[DeliveryState], seen: RunSummary, answer: str, feedback: str, flags: Mapping[str, object]
) -> None:
    """`seen` is the run as the person saw it."""
    if answer != "reject" and await ManualEditSession(engine, run).end() and run.state.round.number:
        raise PawlError(f"Your edits in the worktree are not checked yet. Run `pawl resume {seen['id']}`.")
    if len(run.state.transitions) != len(seen["transitions"]):
        raise PawlError(f"Run {seen['id']} has moved on meanwhile. See `pawl status {seen['id']}`.")
    if answer != "reject" and seen["waits_for"] == DECISION_SIGNAL:
        download_embedded_models(await launch.reconfigure(run, flags))
    await engine.signal(run, DECISION_SIGNAL, {"answer": answer, "feedback": feedback})


async def take_up_resume(
    engine: Engine, run: Run[DeliveryState], flags: Mapping[str, object], reopen: Waking | None = None
) -> None:
    """`reopen` lets a run go on that is final."""
    state = run.state
    if reopen:
        require_snapshots(state.summary())
    if state.reason != "rejected":
        await ManualEditSession(engine, run).end()
    if reopen or not state.final:
        download_embedded_models(await launch.reconfigure(run, flags))
        has_round_coming = state.resume_phase == "implementation" and state.has_unread_instructions("editor")
        if state.round.verdict and state.is_verdict_stale and not has_round_coming:
            await reopen_at(engine, run, "draft_gate", VerdictInvalidated())
    if reopen:
        await reopen(engine, run)
    await engine.resume(run)


class ManualEditSession:
    """A person's time in the worktree. Whatever differs afterwards is theirs."""

    def __init__(self, engine: Engine, run: Run[DeliveryState]) -> None:
        self._engine, self._job, self._state = engine, DeliveryJob(run), run.state
        # It holds the worktree's HEAD, and outlasts a terminal that is closed on the shell.
        self._mark = run.folder / "visit"

    async def begin(self) -> None:
        job = self._job
        if not self._state.branch:
            raise PawlError(f"Run {self._state.id} has no worktree yet. Resume it first.")
        bench = job.open_workspace()
        if self._state.is_mid_round and not self._mark.exists():  # What the editor has done so far is its own.
            await job.run.record(bench.snapshot_round().saved)
            job.keep_ref(self._state.tree, "latest")
        if bench.dependencies.links_into_the_checkout:  # No sandbox would keep pip from writing there.
            installation.uninstall(job.worktree)
        else:
            await bench.set_up(job.sandbox_config)
        if not self._mark.exists():
            self._mark.write_text(job.worktree.head)

    async def end(self) -> bool:
        """Whether the person left something to check. If there has been a round, the run is then ready to go on."""
        if not self._mark.exists():
            return False
        has_edits = await self._take_edits()
        self._mark.unlink()
        return has_edits

    async def _take_edits(self) -> bool:
        job, state = self._job, self._state
        snapshot, saved = job.open_workspace().snapshot()
        for why in snapshot.refused:
            await job.run.note(f"Left out: {why}.")
        edited = self._edits(saved.tree, saved.progress)
        if edited.commit:
            job.keep_ref(edited.commit, f"committed-by-hand-{state.length}")
        if state.is_published and not edited.paths and open_todos(saved.progress) == open_todos(state.progress):
            await job.run.record(saved)
            return False
        if (edited.tree, edited.progress, edited.commit) == (state.tree, state.progress, None):
            return False
        job.keep_ref(edited.tree, f"by-hand-{state.length}")
        if state.round.number and not state.is_mid_round:
            await reopen_at(self._engine, job.run, "draft_gate", edited)
            return True
        await job.run.record(edited)
        if state.is_mid_round:
            paths = edited.paths or [job.settings.progress_file]
            await job.run.journal.add_instruction(
                state.id, render("pawlwork.workflows.delivery", "hand_edits", paths=paths)
            )
        return True

    def _edits(self, tree: str, progress: str) -> ManuallyEdited:
        """The person may add to the contract, strike from it, tick and untick."""
        state, head = self._state, self._job.worktree.head
        before, now = ({todo.name: todo for todo in parse_todos(text)} for text in (state.progress, progress))
        theirs = {name: todo for name, todo in now.items() if name not in before or before[name].ticked != todo.ticked}
        kept = {
            todo.name: now[todo.name].model_copy(update={"ticked": todo.ticked})
            for todo in state.contract
            if todo.name in now
        }
        return ManuallyEdited(
            tree=tree,
            progress=progress,
            paths=self._job.repository.changed_paths(state.tree, tree),
            contract=list((kept | theirs).values()),
            confirmed=[name for name in state.confirmed if name not in theirs],
            commit=head if head != self._mark.read_text() else None,
        )


async def reopen_at(
    engine: Engine, run: Run[DeliveryState], phase: str, *events: ManuallyEdited | VerdictInvalidated
) -> None:
    """A resume then goes on from the start of `phase`, even if the run was delivered."""
    await pause_at(engine, run, phase, *reopen_if_published(run.state), *events)


async def pause_at(engine: Engine, run: Run[DeliveryState], phase: str, *events: Event[DeliveryState]) -> None:
    await engine.record_outcome(run, End("stopped", "paused", "A person steps in.", resume_phase=phase, events=events))


def reopening_for(seen: RunSummary, flags: Mapping[str, object]) -> Waking | None:
    """A resume that lifts --checkpoint-only goes on with a run that was delivered as a patch."""
    return take_up_checkpoint if is_checkpoint(seen) and flags.get("checkpoint_only") is False else None


async def take_up_checkpoint(engine: Engine, run: Run[DeliveryState]) -> None:
    """The tree that passed goes on to its commit, with the verdict and the review that it has."""
    if run.state.is_published:
        await pause_at(engine, run, run.state.delivery_phase)


async def take_up_following(engine: Engine, run: Run[DeliveryState]) -> None:
    """A delivery that is not on a pull request yet, with its status, is sent there first."""
    state = run.state
    if (
        state.is_published
        and state.reason != "rejected"
        and not (state.awaited and state.awaited.signal == DECISION_SIGNAL)
    ):
        is_out = state.pull_request and state.pushed == state.vouched_for == state.commit and not state.why_local
        await pause_at(engine, run, "ci" if is_out else state.delivery_phase, FollowRequested())
