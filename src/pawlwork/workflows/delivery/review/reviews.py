"""The reviewer's three tasks: the audit before any work, ticks on the way, and the change at the end."""

from pawlwork.agent.role import Role
from pawlwork.engine.events import Event, RunPaused
from pawlwork.engine.workflow import RESUME_SIGNAL, Wait
from pawlwork.errors import Unavailable
from pawlwork.text import one_line
from pawlwork.workflows.delivery.controller import next_step
from pawlwork.workflows.delivery.events import ChangeReviewed, CodeAudited, TicksJudged
from pawlwork.workflows.delivery.job import DeliveryJob
from pawlwork.workflows.delivery.progress.todos import Todo, parse_todos, untick, with_todos
from pawlwork.workflows.delivery.rounds import editor
from pawlwork.workflows.delivery.state import DeliveryState, ReviewRecord
from pawlwork.workflows.delivery.state.review import Review, ReviewIssue


async def audit(job: DeliveryJob) -> Wait | CodeAudited:
    review = await _ask(job, editor.auditor_role(job), "The code is not audited, since")
    if isinstance(review, Wait):
        return review
    known = {todo.text for todo in parse_todos(job.state.progress)}
    lines = dict.fromkeys(map(_as_todo, review.issues))
    todos = [Todo(text=line) for line in lines if line not in known]
    job.open_workspace().write_progress(progress := with_todos(job.state.progress, todos))
    return CodeAudited(todos=todos, progress=progress)


def _as_todo(issue: ReviewIssue) -> str:
    return one_line(f"({one_line(issue.severity, 20)}) {issue.place + ': ' if issue.place else ''}{issue.text}", 1000)


async def review_change(job: DeliveryJob) -> Wait | None:
    state = job.state
    if not job.settings.review:
        return await review_ticks(job)
    if state.round.review or state.round.is_merge or (state.deliveries and state.tree == state.unchanged_tree):
        return None
    review = await _ask(job, editor.reviewer_role(job), "The checks pass, but")
    if isinstance(review, Wait):
        return review
    scope = [*state.plan.files, *job.changed_files(), job.settings.progress_file] if state.plan else None
    name = job.agent("reviewer").name
    record = ReviewRecord(tree=state.tree, reviewer=name, review=review, blocking=review.blocking(scope))
    await job.run.record(ChangeReviewed(record=record), *_judgement(job, review, [], name))
    return None


async def review_ticks(job: DeliveryJob) -> Wait | None:
    """Of work that is not finished."""
    state = job.state
    if not state.ticks_to_judge or state.round.ticks:
        return None
    if state.tree == state.base_tree:
        events = _settled(
            job, [], state.ticks_to_judge, [ReviewIssue(text="No file has changed, so no TODO can be done.")], None
        )
    elif not job.settings.review:
        events = _settled(job, state.ticks_to_judge, [], [], None)
    elif isinstance(review := await _ask(job, editor.reviewer_role(job), "TODOs are ticked, but"), Wait):
        return review
    else:
        events = _judgement(job, review, review.issues, job.agent("reviewer").name)
    await job.run.record(*events)
    return None


async def _ask(job: DeliveryJob, role: Role, standing: str) -> Review | Wait:
    attempt = sum(pause.reason == "review_unavailable" for pause in job.run.recorded(RunPaused))
    try:
        answer = await job.consult(role, f"review-{attempt}")
    except Unavailable as error:
        return Wait(RESUME_SIGNAL, "review_unavailable", f"{standing} there is no review: {error}")
    if not isinstance(answer.submitted, Review):
        return Wait(
            RESUME_SIGNAL,
            "review_unavailable",
            f"{standing} the reviewer ({job.agent('reviewer').name}) {answer.fault}.",
        )
    return answer.submitted


def _judgement(
    job: DeliveryJob, review: Review, issues: list[ReviewIssue], reviewer: str
) -> list[Event[DeliveryState]]:
    """A NEEDS_FIX that does not say which TODOs it means confirms none. Their ticks stay, to be judged again."""
    ticks = [todo.name for todo in job.state.ticks]
    refused = [name for number, name in enumerate(ticks, 1) if number in review.todos_not_done]
    confirms = refused or (review.result == "PASS" and not review.todos_not_done)
    confirmed = [name for name in job.state.claims if confirms and name not in refused]
    return _settled(job, confirmed, refused, issues, reviewer) if ticks else []


def _settled(
    job: DeliveryJob, confirmed: list[str], refused: list[str], issues: list[ReviewIssue], reviewer: str | None
) -> list[Event[DeliveryState]]:
    progress = untick(job.state.progress, refused)
    if refused:
        job.open_workspace().write_progress(progress)
    judged = TicksJudged(confirmed=confirmed, refused=refused, issues=issues, reviewer=reviewer, progress=progress)
    judged.apply(after := job.state.model_copy())
    # The editor could write and tick TODOs of its own for ever, with no edit to show for them.
    is_agreed = any(todo.name in confirmed for todo in after.contract)
    is_progress = confirmed and (is_agreed or after.round.tree != after.previous.tree)
    return [judged, next_step.score_confirmed_ticks(after)] if is_progress else [judged]
