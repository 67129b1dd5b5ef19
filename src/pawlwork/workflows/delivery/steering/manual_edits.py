"""`pawl open`: the user's own edits in the worktree."""

from pawlwork.engine.engine import Engine
from pawlwork.engine.run import Run
from pawlwork.errors import PawlError
from pawlwork.gate.dependencies import installation
from pawlwork.templates import render
from pawlwork.workflows.delivery.events import ManuallyEdited, SnapshotSaved
from pawlwork.workflows.delivery.job import DeliveryJob
from pawlwork.workflows.delivery.progress.todos import open_todos, parse_todos
from pawlwork.workflows.delivery.state import DeliveryState
from pawlwork.workflows.delivery.steering.pausing import reopen_at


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
