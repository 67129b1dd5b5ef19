"""Commits the tree that was checked, on the run's own branch."""

from pawlwork.gate.dependencies.manifest_diff import changed_dependencies
from pawlwork.templates import defuse_forge_keywords
from pawlwork.text import one_line, printable
from pawlwork.workflows.delivery.events import ChangeCommitted, DeliveryCompleted
from pawlwork.workflows.delivery.job import DeliveryJob
from pawlwork.workflows.delivery.publish.description import write_to_file
from pawlwork.workspace.git.history import independent_commits

_SUBJECT_CHARACTERS = 72


async def commit_locally(job: DeliveryJob) -> None:
    state, verdict = job.state, job.state.round.verdict
    assert verdict and (verdict.passed or state.accepted)
    assert all(check.command in state.waived for check in verdict.blocking_checks)
    if not state.is_published or not (state.commit or job.settings.checkpoint_only):
        if not job.settings.checkpoint_only:
            if not state.commit:
                commit = _commit_of(job, verdict.tree)
                job.keep_ref(commit, f"commit-{state.length}")  # The branch may not be free to move yet.
                await job.run.record(ChangeCommitted(commit=commit))
            assert state.commit and job.repository.tree_of(state.commit) == verdict.tree
            job.worktree.deliver(state.commit, state.own_commits)
        patch, description = job.run.folder / "change.patch", job.run.folder / "pull-request.md"
        patch.write_bytes(job.repository.diff(state.base_tree, verdict.tree, "--binary"))
        is_described = state.plan or job.settings.wants_pull_request
        recoveries = [each.name for each in state.operations if each.name in job.settings.deploy_recover]
        published = DeliveryCompleted(
            patch=str(patch),
            description=str(description) if is_described else None,
            edited=_edited_in_answer(job),
            recoveries=list(dict.fromkeys(recoveries)),
        )
        await job.run.record(published)
    write_to_file(job)


def _edited_in_answer(job: DeliveryJob) -> list[str]:
    """Without what came with the base."""
    if not job.state.troubles:
        return []
    ours = set(job.changed_files())
    return [path for path in job.repository.changed_paths(job.state.unchanged_tree, job.state.tree) if path in ours][
        :50
    ]


def _commit_of(job: DeliveryJob, tree: str) -> str:
    """A repair that needed no edit needs no commit, nor does a person's push that only went ahead of ours."""
    first, *merged = independent_commits(job.repository, [job.state.parent_commit, *job.state.merged])
    if not merged and job.state.deliveries and job.repository.tree_of(first) == tree:
        return first
    message = defuse_forge_keywords(job.run.journal.redactor.mask(_message(job)))
    return job.repository.commit(tree, first, message, merged, sign_if_configured=True)


def _message(job: DeliveryJob) -> str:
    state = job.state
    subject = one_line(state.title, _SUBJECT_CHARACTERS)
    body = state.plan.summary if state.plan else state.goal[:2000] if state.goal != subject else ""
    committed = [each.tree for each in state.deliveries if each.commit]  # A checkpoint left nothing to amend.
    if committed:
        subject = one_line(f"Amend: {state.title}", _SUBJECT_CHARACTERS)
        body = "\n".join(f"- {one_line(each.title, 200)}" for each in state.troubles)
    told = "\n".join(f"- {one_line(text, 300)}" for text in state.instructions[-20:])
    asked = [f"{each.what} ({each.reason})" for each in state.requests if each.status == "granted"]
    files = job.repository.files
    ours = changed_dependencies(files(state.base_tree), files(state.tree))
    known = changed_dependencies(files(state.base_tree), files(committed[-1])) if committed else []
    news = [each for each in ours if each not in known]
    objections = state.round.verdict.blocking_findings if state.round.verdict else []
    accepted = [f"Accepted-Finding: {one_line(f'{each.rule} {each.place}', 200)}" for each in objections[:20]]
    waived = [f"Waived-Check: {one_line(command, 200)}" for command in state.waived]
    granted = [f"Granted-Request: {one_line(each, 300)}" for each in asked]
    added = [f"New-Dependency: {one_line(str(each), 200)}" for each in news[:20]]
    trailers = "\n".join([*accepted, *waived, *granted, *added, f"Pawlwork-Run: {state.id}"])
    return (
        "\n\n".join(filter(None, [subject, printable(body), told and f"Instructions on the way:\n{told}", trailers]))
        + "\n"
    )
