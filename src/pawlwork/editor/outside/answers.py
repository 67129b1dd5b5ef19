"""Turns an outside agent's final text into a result."""

import re

from pawlwork.agent.events import Brief
from pawlwork.agent.role import AgentResult, Role
from pawlwork.editor.edit_tools import GiveUp
from pawlwork.errors import ToolError
from pawlwork.models.messages import ModelReply, TextPart
from pawlwork.text import one_line

MAX_BRIEF_CHARACTERS = 200_000
MAX_ANSWER_ATTEMPTS = 3
_GIVE_UP_LINE = re.compile(r"^GIVE UP:\s*(\S.*)\s*\Z", re.M)


async def parse_answer(text: str, fault: str | None, role: Role, brief: Brief) -> AgentResult:
    """Raises `ToolError` if the role must submit an answer, and the text is not a valid one."""
    if not role.must_submit:
        give_up = _GIVE_UP_LINE.search(text)
        submitted = GiveUp(reason=give_up[1]) if give_up else None
        return AgentResult(text, submitted, fault)
    if fault or not role.parse_text_reply:
        raise ToolError(f"the agent {fault}")
    (call,) = role.parse_text_reply(ModelReply(parts=[TextPart(text=text)]), brief)
    tool = role.get_tool(call.name)
    arguments = tool.parse(call.arguments)
    await tool.use(arguments)
    return AgentResult(text, arguments)


def no_answer_result(last_problem: str) -> AgentResult:
    problem = one_line(last_problem, 200).rstrip(".")
    return AgentResult("", fault=f"gave {MAX_ANSWER_ATTEMPTS} unusable answers in a row ({problem})")
