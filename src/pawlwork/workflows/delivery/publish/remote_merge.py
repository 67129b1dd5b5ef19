"""Merges what is new on the remote into a tree that passed, which then has to pass again."""

from pawlwork.engine.workflow import End, Next
from pawlwork.errors import PawlError
from pawlwork.text import one_line
from pawlwork.workflows.delivery.events.publish import RemoteMerged
from pawlwork.workflows.delivery.events.steering import reopen_if_published
from pawlwork.workflows.delivery.job import DeliveryJob
from pawlwork.workflows.delivery.publish.destination import Destination
from pawlwork.workflows.delivery.state.publish import RepairRequest
from pawlwork.workspace.git import history


async def merge_remote_changes(job: DeliveryJob, to: Destination, with_base: bool = True) -> Next | End | None:
    """The base is merged once a round. A busy one would otherwise outrun the gate for ever."""
    state, repository = job.state, job.repository
    tips = await to.remote.branch_tips(to.target, state.branch)
    ours = [state.commit] if state.commit else [state.parent_commit, *state.merged]
    has_moved = {branch for branch, tip in tips.items() if not history.history_contains(repository, ours, tip)}
    is_pushed_to = state.branch in has_moved or _is_rewritten(job, tips.get(state.branch))
    if to.target in has_moved and ((with_base and state.base_merged_in != state.round.number) or is_pushed_to):
        # Before the branch, so that a person's own merge of the base is not taken for their work.
        base = _moved_base(job, await to.remote.fetch(to.target, f"refs/pawl/{state.id}/remote-base"), to.target)
        if not history.history_contains(repository, ours, base):
            return await _merge(job, ours, base, f"{to.target} moved on, and was merged in", is_base=True)
    if is_pushed_to:
        tip = await to.remote.fetch(state.branch, f"refs/pawl/{state.id}/remote-branch")
        return await _merge(job, ours, tip, "Someone pushed to the branch, and that was merged in", is_base=False)
    return None


def _is_rewritten(job: DeliveryJob, tip: str | None) -> bool:
    return bool(tip and job.state.pushed and not history.history_contains(job.repository, [tip], job.state.pushed))


def _merged(job: DeliveryJob, ours: list[str], theirs: str, is_rewritten: bool) -> history.MergedTree:
    """A forced push counts as an edit of the commit that it replaced, so that what it took out stays out."""
    state, repository = job.state, job.repository
    if is_rewritten and state.pushed:
        ours, theirs = [state.pushed], repository.commit(repository.tree_of(theirs), state.pushed, "Rewritten\n")
    return history.merge_commits(repository, repository.commit(state.tree, ours[0], "To be merged\n", ours[1:]), theirs)


def _moved_base(job: DeliveryJob, tip: str, name: str) -> str:
    """What the change is compared with from now on. The old base may have commits that the remote lacks."""
    repository, base = job.repository, job.state.base
    if history.history_contains(repository, [tip], base):
        return tip
    merged = history.merge_commits(repository, base, tip)
    if merged.conflicts:
        files = one_line(", ".join(merged.conflicts), 200)
        raise PawlError(f"Your own commits conflict with the remote's {name}, in {files}. Merge the branch by hand.")
    return repository.commit(merged.tree, base, f"Merge {name}\n", [tip], sign_if_configured=True)


async def _merge(job: DeliveryJob, ours: list[str], theirs: str, title: str, is_base: bool) -> Next | End:
    state, repository = job.state, job.repository
    is_rewritten = not is_base and _is_rewritten(job, theirs)
    merged = _merged(job, ours, theirs, is_rewritten)
    base = theirs if is_base else state.base
    if merged.tree == repository.tree_of(base) and not state.pushed:
        return End("failed", "no_change", "The remote has this change already.", final=True)
    job.keep_ref(merged.tree, f"merged-{state.length}")
    job.keep_ref(theirs, f"theirs-{state.length}")
    bench = job.open_workspace()
    if (found := bench.snapshot()[0].tree) not in (state.tree, merged.tree):
        job.keep_ref(found, name := f"before-merge-{state.length}")
        await job.run.note(f"The merge replaces edits in the worktree. They are kept as refs/pawl/{state.id}/{name}.")
    bench.rebase_view(base)
    bench.check_out(merged.tree, state.progress)
    caught_up = RemoteMerged(
        tree=merged.tree,
        progress=state.progress,
        base=base,
        base_tree=repository.tree_of(base),
        commit=theirs,
        is_rewritten=is_rewritten,
        theirs=None if is_base else repository.changed_paths(state.tree, merged.tree),
        trouble=RepairRequest(source="merge", title=title, paths=merged.conflicts, round=state.round.number),
    )
    return Next("implementation" if merged.conflicts else "draft_gate", [*reopen_if_published(state), caught_up])
