"""Commits the tree that was checked, on the run's own branch."""

from pawlwork.workflows.delivery.events import ChangeCommitted, CommitMessageAccepted, DeliveryCompleted
from pawlwork.workflows.delivery.job import DeliveryJob
from pawlwork.workflows.delivery.publish import description
from pawlwork.workflows.delivery.publish.commit_message import commit_messages
from pawlwork.workspace.git.history import independent_commits


async def commit_locally(job: DeliveryJob) -> None:
    """Write the commit, the patch and the description, unless that is done. --checkpoint-only makes no commit."""
    state = job.state
    verdict = state.round.verdict
    assert verdict and (verdict.passed or state.accepted)
    assert all(check.command in state.waived for check in verdict.blocking_checks)

    wants_commit = not job.settings.checkpoint_only
    if not state.is_published or (wants_commit and not state.commit):
        if wants_commit:
            await _commit_on_branch(job, verdict.tree)
        await _complete_delivery(job, verdict.tree)
    description.write_to_file(job)


async def _commit_on_branch(job: DeliveryJob, tree: str) -> None:
    state = job.state
    if not state.commit:
        commit = _find_or_make_commit(job, tree)
        job.keep_ref(commit, f"commit-{state.length}")  # The branch may not be free to move yet.
        await job.run.record(ChangeCommitted(commit=commit))
    assert state.commit and job.repository.tree_of(state.commit) == tree
    job.worktree.deliver(state.commit, state.own_commits)


async def _complete_delivery(job: DeliveryJob, tree: str) -> None:
    state = job.state
    patch_file = job.run.folder / "change.patch"
    patch_file.write_bytes(job.repository.diff(state.base_tree, tree, "--binary"))
    description_file = None
    if state.wants_description:
        description_file = str(job.run.folder / "pull-request.md")
    recoveries = [result.name for result in state.operations if result.name in job.settings.deploy_recover]
    completed = DeliveryCompleted(
        patch=str(patch_file),
        description=description_file,
        edited=_files_edited_for_repairs(job),
        recoveries=list(dict.fromkeys(recoveries)),
    )
    await job.run.record(completed)


def _files_edited_for_repairs(job: DeliveryJob) -> list[str]:
    """The files that changed since the last delivery, apart from those that came with a merged base."""
    if not job.state.troubles:
        return []
    in_change = set(job.changed_files())
    since_delivery = job.repository.changed_paths(job.state.unchanged_tree, job.state.tree)
    return [path for path in since_delivery if path in in_change][:50]


def _find_or_make_commit(job: DeliveryJob, tree: str) -> str:
    """A repair that needed no edit needs no commit. Nor does someone's push that only went ahead of ours."""
    parent, *other_parents = independent_commits(job.repository, [job.state.parent_commit, *job.state.merged])
    if not other_parents and job.state.deliveries and job.repository.tree_of(parent) == tree:
        return parent
    accepted = [event.message for event in job.run.recorded(CommitMessageAccepted) if event.tree == tree]
    message = accepted[-1] if accepted else commit_messages(job)[0]
    return job.repository.commit(tree, parent, message, other_parents, sign_if_configured=True)
