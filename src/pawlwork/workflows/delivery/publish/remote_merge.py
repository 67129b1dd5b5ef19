"""Merges new commits from the remote into a tree that passed the gate. The result must then pass it again."""

from pawlwork.engine.workflow import End, Next
from pawlwork.errors import PawlError
from pawlwork.text import one_line
from pawlwork.workflows.delivery.events import RemoteMerged, reopen_if_published
from pawlwork.workflows.delivery.job import DeliveryJob
from pawlwork.workflows.delivery.state import RepairRequest
from pawlwork.workspace.git.history import MergedTree, history_contains, merge_commits
from pawlwork.workspace.git.remote import Remote


async def merge_remote_changes(
    job: DeliveryJob, remote: Remote, target: str, with_base: bool = True
) -> Next | End | None:
    """Merge the remote's base branch if it has moved, or else the run's branch if someone has pushed to it."""
    state = job.state
    ours = [state.commit] if state.commit else [state.parent_commit, *state.merged]
    tips = await remote.branch_tips(target, state.branch)
    moved = {branch for branch, tip in tips.items() if not history_contains(job.repository, ours, tip)}
    was_pushed_to = state.branch in moved or _is_force_pushed(job, tips.get(state.branch))

    # The base is merged once a round, since a busy one would otherwise keep the gate running for ever.
    is_base_due = with_base and state.base_merged_in != state.round.number
    # It is merged before the branch, so that someone's own merge of the base is not mistaken for their work.
    if target in moved and (is_base_due or was_pushed_to):
        tip = await remote.fetch(target, f"refs/pawl/{state.id}/remote-base")
        base = _new_base(job, tip, target)
        if not history_contains(job.repository, ours, base):
            return await _merge(job, ours, base, f"{target} moved on, and was merged in", is_base=True)
    if was_pushed_to:
        tip = await remote.fetch(state.branch, f"refs/pawl/{state.id}/remote-branch")
        return await _merge(job, ours, tip, "Someone pushed to the branch, and that was merged in", is_base=False)
    return None


async def conflicts_with_base(job: DeliveryJob, remote: Remote, target: str) -> bool:
    commit = job.state.commit
    tip = (await remote.branch_tips(target)).get(target)
    if not commit or not tip or history_contains(job.repository, [commit], tip):
        return False
    if not job.repository.resolve(f"{tip}^{{commit}}"):
        tip = await remote.fetch(target, f"refs/pawl/{job.state.id}/remote-base")
    return bool(merge_commits(job.repository, commit, tip).conflicts)


def _is_force_pushed(job: DeliveryJob, tip: str | None) -> bool:
    if not tip or not job.state.pushed:
        return False
    return not history_contains(job.repository, [tip], job.state.pushed)


def _new_base(job: DeliveryJob, tip: str, branch: str) -> str:
    """The commit that the change is compared with from now on. The old base may have commits that the remote lacks."""
    repository = job.repository
    old_base = job.state.base
    if history_contains(repository, [tip], old_base):
        return tip
    merged = merge_commits(repository, old_base, tip)
    if merged.conflicts:
        files = one_line(", ".join(merged.conflicts), 200)
        raise PawlError(f"Your own commits conflict with the remote's {branch}, in {files}. Merge the branch by hand.")
    return repository.commit(merged.tree, old_base, f"Merge {branch}\n", [tip], sign_if_configured=True)


async def _merge(job: DeliveryJob, ours: list[str], theirs: str, title: str, is_base: bool) -> Next | End:
    state = job.state
    is_force_pushed = not is_base and _is_force_pushed(job, theirs)
    merged = _merge_trees(job, ours, theirs, is_force_pushed)
    base = theirs if is_base else state.base
    base_tree = job.repository.tree_of(base)
    if merged.tree == base_tree and not state.pushed:
        return End("failed", "no_change", "The remote has this change already.", final=True)

    job.keep_ref(merged.tree, f"merged-{state.length}")
    job.keep_ref(theirs, f"theirs-{state.length}")
    await _check_out_merge(job, merged.tree, base)
    event = RemoteMerged(
        tree=merged.tree,
        progress=state.progress,
        base=base,
        base_tree=base_tree,
        commit=theirs,
        is_rewritten=is_force_pushed,
        theirs=None if is_base else job.repository.changed_paths(state.tree, merged.tree),
        trouble=RepairRequest(source="merge", title=title, paths=merged.conflicts, round=state.round.number),
    )
    next_phase = "implementation" if merged.conflicts else "draft_gate"
    return Next(next_phase, [*reopen_if_published(state), event])


def _merge_trees(job: DeliveryJob, ours: list[str], theirs: str, is_force_pushed: bool) -> MergedTree:
    repository = job.repository
    pushed = job.state.pushed
    if is_force_pushed and pushed:
        # A forced push counts as an edit of the commit that it replaced, so that what it removed stays out.
        ours = [pushed]
        theirs = repository.commit(repository.tree_of(theirs), pushed, "Rewritten\n")
    our_commit = repository.commit(job.state.tree, ours[0], "To be merged\n", ours[1:])
    return merge_commits(repository, our_commit, theirs)


async def _check_out_merge(job: DeliveryJob, merged_tree: str, base: str) -> None:
    state = job.state
    workspace = job.open_workspace()
    present_tree = workspace.snapshot_tree()
    if present_tree not in (state.tree, merged_tree):
        name = f"before-merge-{state.length}"
        job.keep_ref(present_tree, name)
        await job.run.note(f"The merge replaces edits in the worktree. They are kept as refs/pawl/{state.id}/{name}.")
    workspace.rebase_view(base)
    workspace.check_out(merged_tree, state.progress)
