"""Looks at a run's work from outside the run, and frees its disk space without losing any."""

import shutil
import tempfile
from pathlib import Path

from pawlwork.engine.run import Run
from pawlwork.workflows.delivery.editor_workspace import editor_dependencies, snapshot_work
from pawlwork.workflows.delivery.job import DeliveryJob
from pawlwork.workflows.delivery.state import DeliveryState
from pawlwork.workspace.git.repository import Repository
from pawlwork.workspace.trees.tree import Tree
from pawlwork.workspace.trees.worktree import Worktree


def current_diff(state: DeliveryState, folder: Path) -> bytes:
    """What was delivered, or else what the worktree holds now. It disturbs no run that is working."""
    repository, tree = Repository.find(Path(state.checkout)), state.latest[0]
    worktree = Worktree(repository, folder, state.branch, state.base)
    if state.status != "delivered" and not state.queue and worktree.exists:
        with tempfile.TemporaryDirectory() as private:
            for file in filter(Path.is_file, worktree.private_folder.iterdir()):
                shutil.copy2(file, private)
            copy = Tree(repository, worktree.path, Path(private))
            tree = snapshot_work(state, copy, editor_dependencies(state, repository, tree)).tree
    return repository.diff(state.base_tree, tree, "--binary")


async def remove_worktree(run: Run[DeliveryState]) -> str | None:
    """Remove the run's worktree if a snapshot holds all of it, and say so. None if there is no worktree."""
    job, state = DeliveryJob(run), run.state
    if not state.worktree or not Path(state.worktree).exists():
        return None
    if job.worktree.exists and (not state.queue or run.before_record):
        snapshot, saved = job.open_workspace().snapshot()
        job.keep_ref(snapshot.tree, "latest")
        if snapshot.refused:
            return f"kept, since no snapshot can hold all of it ({snapshot.refused[0]})"
        if saved.tree != state.tree and state.round.verdict and (state.round.verdict.passed or state.accepted):
            return f"kept, since {state.worktree} was changed after its checks passed"
        await run.record(saved)
    job.worktree.remove()
    if state.final and state.status != "delivered":
        return "removed"
    if state.commit:
        return f"removed; the work is on {state.branch}" if job.worktree.tip else "removed"
    return f"removed; `pawl diff {state.id}` has the work"
