"""Commits the tree that was checked, on the run's own branch."""

from pawlwork.gate.dependencies.manifest_diff import changed_dependencies
from pawlwork.gate.verdict import Dependency
from pawlwork.templates import defuse_forge_keywords
from pawlwork.text import one_line, printable
from pawlwork.workflows.delivery.events import ChangeCommitted, DeliveryCompleted
from pawlwork.workflows.delivery.job import DeliveryJob
from pawlwork.workflows.delivery.publish import description
from pawlwork.workflows.delivery.state import DeliveryState
from pawlwork.workspace.git.history import independent_commits

_SUBJECT_CHARACTERS = 72
_MAX_LINES_OF_A_KIND = 20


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
    if state.plan or job.settings.wants_pull_request:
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
    message = defuse_forge_keywords(job.run.journal.redactor.mask(_commit_message(job)))
    return job.repository.commit(tree, parent, message, other_parents, sign_if_configured=True)


def _commit_message(job: DeliveryJob) -> str:
    state = job.state
    subject, body = _subject_and_body(state)
    paragraphs = [subject, printable(body)]
    if state.instructions:
        lines = [f"- {one_line(text, 300)}" for text in state.instructions[-_MAX_LINES_OF_A_KIND:]]
        paragraphs.append("\n".join(["Instructions on the way:", *lines]))
    paragraphs.append("\n".join(_trailers(job)))
    return "\n\n".join(paragraph for paragraph in paragraphs if paragraph) + "\n"


def _subject_and_body(state: DeliveryState) -> tuple[str, str]:
    if state.earlier_commits:
        repairs = [f"- {one_line(request.title, 200)}" for request in state.troubles]
        return one_line(f"Amend: {state.title}", _SUBJECT_CHARACTERS), "\n".join(repairs)
    subject = one_line(state.title, _SUBJECT_CHARACTERS)
    if state.plan:
        return subject, state.plan.summary
    if state.goal == subject:
        return subject, ""
    return subject, state.goal[:2000]


def _trailers(job: DeliveryJob) -> list[str]:
    state = job.state
    assert state.round.verdict
    trailers = []
    for finding in state.round.verdict.objections[:_MAX_LINES_OF_A_KIND]:
        trailers.append("Accepted-Finding: " + one_line(f"{finding.rule} {finding.place}", 200))
    for command in state.waived:
        trailers.append("Waived-Check: " + one_line(command, 200))
    for request in state.requests:
        if request.status == "granted":
            trailers.append("Granted-Request: " + one_line(f"{request.what} ({request.reason})", 300))
    for dependency in _new_dependencies(job)[:_MAX_LINES_OF_A_KIND]:
        trailers.append("New-Dependency: " + one_line(str(dependency), 200))
    trailers.append(f"Pawlwork-Run: {state.id}")
    return trailers


def _new_dependencies(job: DeliveryJob) -> list[Dependency]:
    """Those that the run adds or changes, and that no earlier commit of the run has named."""
    state = job.state
    base_files = job.repository.files(state.base_tree)
    dependencies = changed_dependencies(base_files, job.repository.files(state.tree))
    committed_trees = [delivery.tree for delivery in state.deliveries if delivery.commit]
    if not committed_trees:
        return dependencies
    already_named = changed_dependencies(base_files, job.repository.files(committed_trees[-1]))
    return [dependency for dependency in dependencies if dependency not in already_named]
