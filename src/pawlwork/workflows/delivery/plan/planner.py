"""The planner's role: its prompt, its tools, and the plans that it may submit."""

import re
from functools import partial

from pawlwork.agent.events import Brief
from pawlwork.agent.role import Audience, Role
from pawlwork.agent.tools import Tool
from pawlwork.editor.safety import find_danger
from pawlwork.errors import ToolError
from pawlwork.models.messages import ModelReply, ToolCall
from pawlwork.workflows.delivery.context.knowledge_search import KnowledgeSearch
from pawlwork.workflows.delivery.context.prompt_context import PromptContext, complete_text
from pawlwork.workflows.delivery.context.role_tools import file_tools, scratch_shell
from pawlwork.workflows.delivery.job import DeliveryJob
from pawlwork.workflows.delivery.plan.plan_parser import parse_plan
from pawlwork.workflows.delivery.state import Plan, Question
from pawlwork.workflows.delivery.state.deploy import needs_planned_commands

# The embedded engine holds a small model to this pattern. It fixes the form of the answer, never its content.
_PLAN_PATTERN = r"Summary: [^\n`]{10,300}\n\nSteps:(\n[1-3]\. [^\n`]{5,200}){1,3}"
_WRITTEN_QUESTION = re.compile(r"(?ms)^\W{0,4}QUESTION\W{0,2}:\W{0,3}(\S.*)")


def planner_role(job: DeliveryJob) -> Role:
    def write_brief(audience: Audience, room: int) -> Brief:
        # The pattern has no place for commands, so it is not used where the model must propose some.
        lacks_a_check = not job.settings.checks or job.state.unusable_check_findings
        must_propose_commands = lacks_a_check or needs_planned_commands(job.settings)
        pattern = _PLAN_PATTERN if audience == "text" and not must_propose_commands else None
        return PromptContext(job, audience, room).write_brief(__package__, "planner", pattern=pattern)

    def parse_text_reply(reply: ModelReply, brief: Brief) -> list[ToolCall]:
        question = _WRITTEN_QUESTION.search(reply.text)
        if question and job.state.planner_may_ask:
            return [ToolCall.from_arguments("ask_question", {"question": question[1].strip()})]
        arguments = parse_plan(complete_text(reply), brief.shown, job.settings.checks)
        return [ToolCall.from_arguments("submit_plan", arguments)]

    tools = [
        *file_tools(job),
        scratch_shell(job),
        *KnowledgeSearch(job).tools(),
        Tool("submit_plan", "conclude", Plan, partial(_validate_plan, job)),
    ]
    if job.state.planner_may_ask:
        tools.append(Tool("ask_question", "conclude", Question))
    return Role(
        "planner",
        write_brief,
        tools,
        parse_text_reply,
        must_submit=True,
        settings=job.settings,
        mask=job.mask,
        due_call=lambda: "Call submit_plan with your plan.",
    )


async def _validate_plan(job: DeliveryJob, plan: Plan) -> str:
    if not job.settings.checks and not plan.commands:
        raise ToolError("This project has no checks, so at least one criterion needs a command that proves it.")
    if needs_planned_commands(job.settings) and not plan.deploy:
        raise ToolError("The work is to be deployed, so the plan needs its deployment commands.")
    if job.settings.safe:  # The criteria's commands run before the user has seen them.
        for command in [*plan.commands, plan.setup or ""]:
            danger = find_danger(command)
            if danger:
                raise ToolError(f"Refused: {danger}. Name commands that destroy nothing.")
    return "Received."
