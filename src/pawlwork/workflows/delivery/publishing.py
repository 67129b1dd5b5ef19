"""The last phase: commit the tree that was checked, and write what a reviewer needs to know."""

from pawlwork.evidence.presenting import as_markdown, headline
from pawlwork.quantities import count_of
from pawlwork.runs.workflow import End, Outcome
from pawlwork.templates import render
from pawlwork.text import one_line, printable
from pawlwork.workflows.delivery.events import Committed, Published
from pawlwork.workflows.delivery.job import Job
from pawlwork.workflows.delivery.progress import known_issues, open_todos

_SUBJECT_CHARACTERS = 72


async def publish(job: Job) -> Outcome:
    state, verdict = job.state, job.state.round.verdict
    assert verdict and (verdict.passed or (verdict.rests_on_findings and state.accepted))
    mask = job.run.journal.redactor.mask
    if not job.settings.checkpoint_only:
        if not state.commit:
            await job.run.record(Committed(commit=job.repository.commit(verdict.tree, state.base, mask(_message(job)))))
        assert state.commit and job.repository.tree_of(state.commit) == verdict.tree
        job.worktree.deliver(state.commit, state.own_commits)
    patch, description = job.run.folder / "change.patch", job.run.folder / "pull-request.md"
    patch.write_bytes(job.repository.diff(state.base_tree, verdict.tree, "--binary"))
    if state.plan:
        description.write_text(mask(_description(job)) + "\n", encoding="utf-8")
    published = Published(patch=str(patch), description=str(description) if state.plan else None)
    where = f"The patch is {patch}; nothing was committed." if not state.commit else f"The work is on {state.branch}."
    standing = (
        headline(verdict) if verdict.passed else f"A person accepted {count_of(len(verdict.objections), 'finding')}."
    )
    return End("delivered", message=f"{standing} {where}", events=[published])


def _message(job: Job) -> str:
    state = job.state
    subject = one_line(state.title, _SUBJECT_CHARACTERS)
    body = state.plan.summary if state.plan else state.goal[:2000] if state.goal != subject else ""
    objections = state.round.verdict.objections if state.round.verdict else []
    accepted = [f"Accepted-Finding: {one_line(f'{each.rule} {each.place}', 200)}" for each in objections[:20]]
    trailers = "\n".join([*accepted, f"Pawlwork-Run: {state.id}"])
    return "\n\n".join(filter(None, [subject, printable(body), trailers])) + "\n"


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
        todos=open_todos(state.progress),
        known_issues=known_issues(state.progress),
        sandbox_gaps=job.confinement.sandbox.gaps,
    )
