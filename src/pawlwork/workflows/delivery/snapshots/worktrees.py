"""Reads a run's worktree from outside the run, and removes it without losing any work."""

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
    """The patch that was delivered, or else what the worktree holds now."""
    repository = Repository.find(Path(state.checkout))
    worktree = Worktree(repository, folder, state.branch, state.base)
    tree = state.latest.tree
    if state.status != "delivered" and not state.queue and worktree.exists:
        tree = _snapshot_from_outside(state, worktree)
    return repository.diff(state.base_tree, tree, "--binary")


def _snapshot_from_outside(state: DeliveryState, worktree: Worktree) -> str:
    """It uses a copy of the worktree's private files, such as its index, so as not to disturb a working run."""
    repository = worktree.repository
    with tempfile.TemporaryDirectory() as private_folder:
        for path in worktree.private_folder.iterdir():
            if path.is_file():
                shutil.copy2(path, private_folder)
        copy = Tree(repository, worktree.path, Path(private_folder))
        dependencies = editor_dependencies(state, repository, state.latest.tree)
        return snapshot_work(state, copy, dependencies).tree


async def remove_worktree(run: Run[DeliveryState]) -> str | None:
    """Remove the worktree if a snapshot holds all of it. Returns what became of it, or None if there is none."""
    state = run.state
    if not state.worktree or not Path(state.worktree).exists():
        return None
    job = DeliveryJob(run)
    # A cluster's run may record a snapshot only while its snapshots are being pushed.
    can_record_snapshot = not state.queue or run.before_record
    if job.worktree.exists and can_record_snapshot:
        reason_to_keep = await _save_snapshot(job)
        if reason_to_keep:
            return f"kept, since {reason_to_keep}"

    job.worktree.remove()
    if state.final and state.status != "delivered":
        return "removed"
    if not state.commit:
        return f"removed; `pawl diff {state.id}` has the work"
    if job.worktree.tip:
        return f"removed; the work is on {state.branch}"
    return "removed"


async def _save_snapshot(job: DeliveryJob) -> str | None:
    """Returns why the worktree must be kept, if it must."""
    state = job.state
    snapshot, saved = job.open_workspace().snapshot()
    job.keep_ref(snapshot.tree, "latest")
    if snapshot.refused:
        return f"no snapshot can hold all of it ({snapshot.refused[0]})"
    verdict = state.round.verdict
    if saved.tree != state.tree and verdict and (verdict.passed or state.accepted):
        return f"{state.worktree} was changed after its checks passed"
    # A needless event would make the run look recent to `--older-than`.
    if state.checkpoint or (saved.tree, saved.progress) != (state.tree, state.progress):
        await job.run.record(saved)
    return None
