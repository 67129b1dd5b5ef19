"""The last phase: commit the tree that was checked, and write what a reviewer needs to know."""

from pawlwork.evidence.declared import newly_declared
from pawlwork.evidence.presenting import as_markdown, headline
from pawlwork.evidence.verdict import Verdict
from pawlwork.quantities import count_of
from pawlwork.runs.workflow import End, Outcome
from pawlwork.templates import render
from pawlwork.text import one_line, printable
from pawlwork.workflows.delivery.events import Committed, Published
from pawlwork.workflows.delivery.job import Job
from pawlwork.workflows.delivery.progress import known_issues
from pawlwork.workspace.sandbox.choice import choose_sandbox

_SUBJECT_CHARACTERS = 72


async def publish(job: Job) -> Outcome:
    state, verdict = job.state, job.state.round.verdict
    assert verdict and (verdict.passed or state.accepted)
    assert all(check.command in state.waived for check in verdict.blocking_checks)
    mask = job.run.journal.redactor.mask
    if not job.settings.checkpoint_only:
        if not state.commit:
            commit = job.repository.commit(verdict.tree, state.parent_commit, mask(_message(job)))
            await job.run.record(Committed(commit=commit))
        assert state.commit and job.repository.tree_of(state.commit) == verdict.tree
        job.worktree.deliver(state.commit, state.own_commits)
    patch, description = job.run.folder / "change.patch", job.run.folder / "pull-request.md"
    patch.write_bytes(job.repository.diff(state.base_tree, verdict.tree, "--binary"))
    if state.plan:
        description.write_text(mask(_description(job)) + "\n", encoding="utf-8")
    published = Published(patch=str(patch), description=str(description) if state.plan else None)
    where = f"The patch is {patch}; nothing was committed." if not state.commit else f"The work is on {state.branch}."
    return End("delivered", message=f"{_standing(verdict)} {where}", events=[published])


def _standing(verdict: Verdict) -> str:
    accepted = f"accepted {count_of(len(verdict.objections), 'finding')}" if verdict.objections else ""
    waived = f"waived {count_of(len(verdict.blocking_checks), 'check')} of the plan" if verdict.blocking_checks else ""
    return headline(verdict) if verdict.passed else f"A person {' and '.join(filter(None, [accepted, waived]))}."


def _message(job: Job) -> str:
    state = job.state
    subject = one_line(state.title, _SUBJECT_CHARACTERS)
    body = state.plan.summary if state.plan else state.goal[:2000] if state.goal != subject else ""
    if state.deliveries:
        subject, body = one_line(f"Amend: {state.title}", _SUBJECT_CHARACTERS), ""
    told = "\n".join(f"- {one_line(text, 300)}" for text in state.instructions[-20:])
    asked = [f"{each.what} ({each.reason})" for each in state.requests if each.status == "granted"]
    news = newly_declared(job.repository.files(state.unchanged_tree), job.repository.files(state.tree))
    objections = state.round.verdict.objections if state.round.verdict else []
    accepted = [f"Accepted-Finding: {one_line(f'{each.rule} {each.place}', 200)}" for each in objections[:20]]
    waived = [f"Waived-Check: {one_line(command, 200)}" for command in state.waived]
    granted = [f"Granted-Request: {one_line(each, 300)}" for each in asked]
    added = [f"New-Dependency: {one_line(str(each), 200)}" for each in news[:20]]
    trailers = "\n".join([*accepted, *waived, *granted, *added, f"Pawlwork-Run: {state.id}"])
    return (
        "\n\n".join(filter(None, [subject, printable(body), told and f"Instructions on the way:\n{told}", trailers]))
        + "\n"
    )


def _description(job: Job) -> str:
    state = job.state
    assert state.round.verdict
    return render(
        __package__,
        "pull_request",
        state=state,
        verdict=state.round.verdict,
        evidence=as_markdown(state.round.verdict, title=False),
        changed=job.changed_files(),
        known_issues=known_issues(state.progress),
        sandbox_gaps=choose_sandbox(job.settings.sandbox).gaps,
    )
