"""The reviewer's role: its prompts, its tools, and the reviews that it may submit."""

from functools import partial

from pawlwork.agent.events import Brief
from pawlwork.agent.role import Audience, Role
from pawlwork.agent.tools import Tool
from pawlwork.errors import ToolError
from pawlwork.models.messages import ModelReply, ToolCall
from pawlwork.workflows.delivery.context.prompt_context import PromptContext, complete_text
from pawlwork.workflows.delivery.context.role_tools import file_tools, scratch_shell
from pawlwork.workflows.delivery.job import DeliveryJob
from pawlwork.workflows.delivery.review.review_parser import REVIEW_PATTERN, parse_review
from pawlwork.workflows.delivery.state import Review


def reviewer_role(job: DeliveryJob) -> Role:
    """Reviews the editor's change."""
    return _review_role(job, "reviewer", tick_count=len(job.state.ticks))


def auditor_role(job: DeliveryJob) -> Role:
    """Reviews the existing code, before any work."""
    return _review_role(job, "auditor", tick_count=0)


def _review_role(job: DeliveryJob, template: str, tick_count: int) -> Role:
    def write_brief(audience: Audience, room: int) -> Brief:
        pattern = REVIEW_PATTERN if audience == "text" else None
        return PromptContext(job, audience, room).write_brief(__package__, "reviewer", template, pattern)

    def parse_text_reply(reply: ModelReply, brief: Brief) -> list[ToolCall]:
        return [ToolCall.from_arguments("submit_review", parse_review(complete_text(reply)))]

    submit = Tool("submit_review", "conclude", Review, partial(validate_review, tick_count=tick_count))
    if not tick_count:
        submit = submit.without("todos_not_done")
    tools = [*file_tools(job), scratch_shell(job), submit]
    return Role(
        "reviewer",
        write_brief,
        tools,
        parse_text_reply,
        must_submit=True,
        settings=job.settings,
        mask=job.mask,
        due_call=lambda: "Call submit_review with your result.",
    )


async def validate_review(review: Review, tick_count: int = 0) -> str:
    """The rules for a new answer. They are not in `Review` itself, which must still load every stored review."""
    if review.result == "NEEDS_FIX" and not review.issues and not review.todos_not_done:
        raise ToolError("NEEDS_FIX needs at least one issue.")
    if review.result == "PASS" and any(issue.is_severe for issue in review.issues):
        raise ToolError("A review with a blocker cannot be a PASS.")
    if tick_count and not all(1 <= number <= tick_count for number in review.todos_not_done):
        raise ToolError(f"The ticked TODOs are numbered from 1 to {tick_count}.")
    return "Received."
