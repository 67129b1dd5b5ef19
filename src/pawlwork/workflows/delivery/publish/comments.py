"""What a run writes on its pull request: a reply to each review comment, and a word when it ends badly."""

from collections.abc import Sequence

from pawlwork.engine.events import RunEnded
from pawlwork.engine.workflow import End
from pawlwork.forge.own_comments import OwnComments, is_by_a_person
from pawlwork.forge.values import ForgeComment, Topic
from pawlwork.templates import render
from pawlwork.workflows.delivery.events import CommentAnswered
from pawlwork.workflows.delivery.job import DeliveryJob
from pawlwork.workflows.delivery.publish.description import set_commit_status, warn_on_failure
from pawlwork.workflows.delivery.publish.destination import ForgeConnection, connect_job_to_forge
from pawlwork.workflows.delivery.publish.public_text import public_text
from pawlwork.workflows.delivery.publish.status_text import COMMAND, status_key, status_text
from pawlwork.workflows.delivery.state import DeliveryState, RepairRequest
from pawlwork.workflows.delivery.state.publish import Repair

# After these, a person is about to continue the run.
_QUIET_ENDINGS = ("interrupted", "paused", "rewound")


def unseen_review_comments(state: DeliveryState, comments: Sequence[ForgeComment]) -> list[ForgeComment]:
    """Whoever wrote them. A command is for the watcher, where there is one."""
    unseen = [comment for comment in comments if is_by_a_person(comment) and comment.id not in state.comments_seen]
    return [comment for comment in unseen if not (state.watched and COMMAND.match(comment.text))]


async def answer_comments(job: DeliveryJob, connection: ForgeConnection) -> None:
    """For a run whose latest delivery is pushed."""
    state = job.state
    repairs = [repair for repair in state.repairs if repair.comment and repair.comment not in state.comments_answered]
    if not repairs:
        return
    async with warn_on_failure(job, "A review comment got no reply"):
        comments = await connection.forge.comments(_topic_of(state))
        own = OwnComments(connection.forge)
        for repair in repairs:
            text = _reply_text(job, repair)
            await own.post_once(_topic_of(state), comments, f"reply-{repair.comment}", text, repair.reply_to)
            await job.run.record(CommentAnswered(comment=repair.comment))


async def report_ending(job: DeliveryJob, ending: End) -> None:
    """A pull request must not look finished when the run behind it has ended with work open."""
    state = job.state
    has_open_work = not state.is_published or ending.status == "failed" or ending.reason == "rejected"
    is_bad = ending.status != "delivered" and ending.reason not in _QUIET_ENDINGS and has_open_work
    is_recovery = ending.status == "delivered" and state.has_reported_failure
    if not state.has_open_pull_request or not state.pushed or not (is_bad or is_recovery):
        return
    async with warn_on_failure(job, "The pull request was not told", even_at_a_rate_limit=True):
        connection = await connect_job_to_forge(job)
        if is_bad:
            summary = f"This commit passed, but the run {ending.status} with work open ({ending.reason})."
            await set_commit_status(job, connection, "gate", False, summary)
        await _write_ending(job, connection, ending)


async def _write_ending(job: DeliveryJob, connection: ForgeConnection, ending: End) -> None:
    topic = _topic_of(job.state)
    comments = await connection.forge.comments(topic)
    own = OwnComments(connection.forge)
    ended = RunEnded(status=ending.status, reason=ending.reason, message=ending.message, final=ending.final)
    state = job.run.state_after([*ending.events, ended])
    for request in state.troubles:
        if request.comment:
            text = _reply_text(job, request, failure=state)
            await own.post_once(topic, comments, f"unanswered-{request.comment}", text, request.reply_to)
    if not state.watched:  # The watcher keeps this comment current itself.
        await own.keep_current(topic, comments, status_key(state.id), status_text(state, job.run.journal))


def _reply_text(job: DeliveryJob, repair: Repair | RepairRequest, failure: DeliveryState | None = None) -> str:
    text = render(__package__, "reply", repair=repair, failure=failure)
    return public_text(text, job.run.journal, job.state.user_checkout)


def _topic_of(state: DeliveryState) -> Topic:
    assert state.pull_request
    return Topic(state.pull_request.number, is_pull_request=True)
