"""`pawl open`: the user's own edits in the worktree, and pausing a run so that it resumes at another phase."""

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
from pawlwork.workflows.delivery.events import (
    FollowRequested,
    ManuallyEdited,
    SnapshotSaved,
    VerdictInvalidated,
    reopen_if_published,
)
from pawlwork.workflows.delivery.job import DeliveryJob
from pawlwork.workflows.delivery.progress.todos import open_todos, parse_todos
from pawlwork.workflows.delivery.snapshots.snapshot_refs import require_snapshots
from pawlwork.workflows.delivery.state import DeliveryState


class ManualEditSession:
    """The user's time in the worktree. Whatever differs afterwards is their edit."""

    def __init__(self, engine: Engine, run: Run[DeliveryState]) -> None:
        self._engine = engine
        self._job = DeliveryJob(run)
        self._state = run.state
        # This file holds the worktree's HEAD. It lets the session end later if the terminal is closed on the shell.
        self._marker = run.folder / "visit"

    async def begin(self) -> None:
        job = self._job
        if not self._state.branch:
            raise PawlError(f"Run {self._state.id} has no worktree yet. Resume it first.")
        workspace = job.open_workspace()
        if self._state.is_mid_round and not self._marker.exists():  # The edits so far are the editor's.
            await job.run.record(workspace.snapshot_round().saved)
            job.keep_ref(self._state.tree, "latest")
        if workspace.dependencies.links_into_the_checkout:  # No sandbox would keep pip from writing there.
            installation.uninstall(job.worktree)
        else:
            await workspace.set_up(job.sandbox_config)
        if not self._marker.exists():
            self._marker.write_text(job.worktree.head)

    async def end(self) -> bool:
        """Returns whether the user left something to check. If there has been a round, the run can then resume."""
        if not self._marker.exists():
            return False
        has_edits = await self._record_edits()
        self._marker.unlink()
        return has_edits

    async def _record_edits(self) -> bool:
        job = self._job
        state = self._state
        snapshot, saved = job.open_workspace().snapshot()
        for reason in snapshot.refused:
            await job.run.note(f"Left out: {reason}.")
        edited = self._describe_edits(saved)
        if edited.commit:
            job.keep_ref(edited.commit, f"committed-by-hand-{state.length}")

        if state.is_published and not edited.paths and open_todos(saved.progress) == open_todos(state.progress):
            await job.run.record(saved)  # Notes in the progress file are no reason to reopen a delivery.
            return False
        if edited.tree == state.tree and edited.progress == state.progress and not edited.commit:
            return False

        job.keep_ref(edited.tree, f"by-hand-{state.length}")
        if state.is_mid_round:
            await job.run.record(edited)
            paths = edited.paths or [job.settings.progress_file]
            await job.run.journal.add_instruction(state.id, render(__package__, "hand_edits", paths=paths))
        elif state.round.number:
            await reopen_at(self._engine, job.run, "draft_gate", edited)
        else:
            await job.run.record(edited)
        return True

    def _describe_edits(self, saved: SnapshotSaved) -> ManuallyEdited:
        """Unlike the editor, the user may add to the contract, remove from it, tick and untick."""
        state = self._state
        before = {todo.name: todo for todo in parse_todos(state.progress)}
        after = {todo.name: todo for todo in parse_todos(saved.progress)}
        changed = {}
        for name, todo in after.items():
            if name not in before or before[name].ticked != todo.ticked:
                changed[name] = todo
        kept = {}
        for todo in state.contract:
            if todo.name in after:
                kept[todo.name] = after[todo.name].model_copy(update={"ticked": todo.ticked})

        head = self._job.worktree.head
        has_committed = head != self._marker.read_text()
        return ManuallyEdited(
            tree=saved.tree,
            progress=saved.progress,
            paths=self._job.repository.changed_paths(state.tree, saved.tree),
            contract=list((kept | changed).values()),
            confirmed=[name for name in state.confirmed if name not in changed],
            commit=head if has_committed else None,
        )


async def pause_at(engine: Engine, run: Run[DeliveryState], phase: str, *events: Event[DeliveryState]) -> None:
    """Record the events and stop the run, so that a resume continues from the start of `phase`."""
    await engine.record_outcome(run, End("stopped", "paused", "A person steps in.", resume_phase=phase, events=events))


async def reopen_at(engine: Engine, run: Run[DeliveryState], phase: str, *events: Event[DeliveryState]) -> None:
    """Like `pause_at`, for more work on a run that may have been delivered."""
    await pause_at(engine, run, phase, *reopen_if_published(run.state), *events)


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
