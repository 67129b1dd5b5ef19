"""The reviewer's three tasks: the audit before any work, ticked TODOs along the way, and the finished change.

Each returns a `Wait` if the reviewer gives no answer, so that a missing review never counts as a pass.
"""

from pawlwork.agent.role import Role
from pawlwork.engine.events import Event, RunPaused
from pawlwork.engine.workflow import RESUME_SIGNAL, Wait
from pawlwork.errors import Unavailable
from pawlwork.text import one_line
from pawlwork.workflows.delivery.controller.score import score_confirmed_ticks
from pawlwork.workflows.delivery.events import ChangeReviewed, CodeAudited, TicksJudged
from pawlwork.workflows.delivery.job import DeliveryJob
from pawlwork.workflows.delivery.progress.todos import Todo, parse_todos, untick, with_todos
from pawlwork.workflows.delivery.review.reviewer import auditor_role, reviewer_role
from pawlwork.workflows.delivery.state import DeliveryState, Review, ReviewIssue, ReviewRecord

_UNAVAILABLE = "review_unavailable"


async def audit_code(job: DeliveryJob) -> Wait | CodeAudited:
    """Turn each issue that the reviewer finds in the existing code into a TODO."""
    review = await _ask_reviewer(job, auditor_role(job), "The code is not audited, since")
    if isinstance(review, Wait):
        return review
    existing = {todo.text for todo in parse_todos(job.state.progress)}
    texts = dict.fromkeys(map(_todo_text, review.issues))
    todos = [Todo(text=text) for text in texts if text not in existing]
    progress = with_todos(job.state.progress, todos)
    job.open_workspace().write_progress(progress)
    return CodeAudited(todos=todos, progress=progress)


def _todo_text(issue: ReviewIssue) -> str:
    place = f"{issue.place}: " if issue.place else ""
    return one_line(f"({one_line(issue.severity, 20)}) {place}{issue.text}", 1000)


async def review_change(job: DeliveryJob) -> Wait | None:
    """Review finished work, and its ticks with it."""
    state = job.state
    if not job.settings.review:
        return await review_ticks(job)
    is_already_delivered = state.deliveries and state.tree == state.unchanged_tree
    if state.round.review or state.round.is_merge or is_already_delivered:
        return None

    review = await _ask_reviewer(job, reviewer_role(job), "The checks pass, but")
    if isinstance(review, Wait):
        return review
    scope = None
    if state.plan:
        scope = [*state.plan.files, *job.changed_files(), job.settings.progress_file]
    reviewer = job.agent("reviewer").name
    record = ReviewRecord(tree=state.tree, reviewer=reviewer, review=review, blocking=review.blocking(scope))
    await job.run.record(ChangeReviewed(record=record), *_judge_ticks(job, review, [], reviewer))
    return None


async def review_ticks(job: DeliveryJob) -> Wait | None:
    """Review the TODOs that were ticked in unfinished work."""
    state = job.state
    ticks = state.ticks_to_judge
    if not ticks or state.round.ticks:
        return None

    if state.tree == state.base_tree:
        issue = ReviewIssue(text="No file has changed, so no TODO can be done.")
        events = _settle_ticks(job, confirmed=[], refused=ticks, issues=[issue], reviewer=None)
    elif not job.settings.review:
        events = _settle_ticks(job, confirmed=ticks, refused=[], issues=[], reviewer=None)
    else:
        review = await _ask_reviewer(job, reviewer_role(job), "TODOs are ticked, but")
        if isinstance(review, Wait):
            return review
        events = _judge_ticks(job, review, review.issues, job.agent("reviewer").name)
    await job.run.record(*events)
    return None


async def _ask_reviewer(job: DeliveryJob, role: Role, message_start: str) -> Review | Wait:
    attempt = sum(pause.reason == _UNAVAILABLE for pause in job.run.recorded(RunPaused))
    try:
        result = await job.consult(role, f"review-{attempt}")
    except Unavailable as error:
        return Wait(RESUME_SIGNAL, _UNAVAILABLE, f"{message_start} there is no review: {error}")
    if not isinstance(result.submitted, Review):
        reviewer = job.agent("reviewer").name
        return Wait(RESUME_SIGNAL, _UNAVAILABLE, f"{message_start} the reviewer ({reviewer}) {result.fault}.")
    return result.submitted


def _judge_ticks(
    job: DeliveryJob, review: Review, issues: list[ReviewIssue], reviewer: str
) -> list[Event[DeliveryState]]:
    """A NEEDS_FIX that does not say which TODOs it means confirms none. Their ticks stay, to be judged again."""
    ticks = job.state.ticks
    if not ticks:
        return []
    refused = [todo.name for number, todo in enumerate(ticks, 1) if number in review.todos_not_done]
    is_clean_pass = review.result == "PASS" and not review.todos_not_done
    confirmed = []
    if refused or is_clean_pass:
        confirmed = [name for name in job.state.claims if name not in refused]
    return _settle_ticks(job, confirmed=confirmed, refused=refused, issues=issues, reviewer=reviewer)


def _settle_ticks(
    job: DeliveryJob, *, confirmed: list[str], refused: list[str], issues: list[ReviewIssue], reviewer: str | None
) -> list[Event[DeliveryState]]:
    """Reopen the refused TODOs, and score the round again if the confirmed ones are progress."""
    progress = untick(job.state.progress, refused)
    if refused:
        job.open_workspace().write_progress(progress)
    judged = TicksJudged(confirmed=confirmed, refused=refused, issues=issues, reviewer=reviewer, progress=progress)
    state_after = job.run.state_after([judged])

    # The editor could write and tick TODOs of its own for ever, so those count only together with an edit.
    confirms_contract = any(todo.name in confirmed for todo in state_after.contract)
    has_edited = state_after.round.tree != state_after.previous.tree
    if confirms_contract or (confirmed and has_edited):
        return [judged, score_confirmed_ticks(state_after)]
    return [judged]
