"""The last phase: commit the tree that was checked, and write what a reviewer needs to know."""

from pawlwork.coding.relevance import is_test
from pawlwork.evidence.languages import matching
from pawlwork.runs.workflow import End, Outcome
from pawlwork.templates import render
from pawlwork.text import one_line, printable
from pawlwork.workflows.delivery.events import Committed, Published
from pawlwork.workflows.delivery.job import Job
from pawlwork.workflows.delivery.progress import known_issues, open_todos

_SUBJECT_CHARACTERS = 72


async def publish(job: Job) -> Outcome:
    state, verdict = job.state, job.state.round.verdict
    assert verdict and verdict.passed
    mask = job.run.journal.redactor.mask
    if not job.settings.checkpoint_only:
        if not state.commit:
            await job.run.record(Committed(commit=job.repository.commit(verdict.tree, state.base, mask(_message(job)))))
        assert state.commit
        job.worktree.deliver(state.commit)
    patch, description = job.run.folder / "change.patch", job.run.folder / "pull-request.md"
    patch.write_bytes(job.repository.diff(state.base_tree, verdict.tree, "--binary"))
    if state.plan:
        description.write_text(mask(_description(job)) + "\n", encoding="utf-8")
    published = Published(patch=str(patch), description=str(description) if state.plan else None)
    where = f"The patch is {patch}; nothing was committed." if not state.commit else f"The work is on {state.branch}."
    return End("delivered", message=f"Every check passes. {where}", events=[published])


def _message(job: Job) -> str:
    state = job.state
    subject = one_line(state.title, _SUBJECT_CHARACTERS)
    body = state.plan.summary if state.plan else state.goal[:2000] if state.goal != subject else ""
    return "\n\n".join(filter(None, [subject, printable(body), f"Pawlwork-Run: {state.id}"])) + "\n"


def _description(job: Job) -> str:
    state = job.state
    changed = job.changed_files()
    existing = job.repository.files(state.base_tree).entries
    planned = matching(changed, state.plan.files if state.plan else [])
    return render(
        __package__,
        "pull_request",
        state=state,
        verdict=state.round.verdict,
        changed=changed,
        unplanned=[path for path in changed if path not in planned],
        changed_tests=[path for path in filter(is_test, changed) if path in existing],
        todos=open_todos(state.progress),
        known_issues=known_issues(state.progress),
        sandbox_gaps=job.confinement.sandbox.gaps,
    )
