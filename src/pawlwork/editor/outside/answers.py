"""Reads what an outside agent wrote at the end of its turn."""

import re

from pawlwork.agent.events import Brief
from pawlwork.agent.role import AgentResult, Role
from pawlwork.agent.tool_use import tool_named
from pawlwork.editor.edit_tools import GiveUp
from pawlwork.errors import ToolError
from pawlwork.models.messages import ModelReply, TextPart
from pawlwork.text import one_line

BRIEF_CHARACTERS = 200_000
ATTEMPTS = 3


async def conclusion_in(text: str, fault: str | None, role: Role, brief: Brief) -> AgentResult:
    """Raises ToolError where the role owes an answer, and this is none."""
    if not role.must_submit:
        reason = re.search(r"^GIVE UP:\s*(\S.*)\s*\Z", text, re.M)
        return AgentResult(text, GiveUp(reason=reason[1]) if reason else None, fault)
    if fault or not role.parse_text_reply:
        raise ToolError(f"the agent {fault}")
    (call,) = role.parse_text_reply(ModelReply(parts=[TextPart(text=text)]), brief)
    tool = tool_named(role, call.name)
    await tool.use(arguments := tool.parse(call.arguments))
    return AgentResult(text, arguments)


def no_answer(problem: str) -> AgentResult:
    return AgentResult("", fault=f"gave {ATTEMPTS} unusable answers in a row ({one_line(problem, 200).rstrip('.')})")
