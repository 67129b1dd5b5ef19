"""Reads what an outside agent wrote at the end of its turn."""

import re

from pawlwork.agent.events import Brief
from pawlwork.agent.role import Conclusion, Role
from pawlwork.agent.tool_use import tool_named
from pawlwork.coding.editing_tools import GiveUp
from pawlwork.errors import ToolError
from pawlwork.models.messages import Reply, Text
from pawlwork.text import one_line

BRIEF_CHARACTERS = 200_000
ATTEMPTS = 3


async def conclusion_in(text: str, fault: str | None, role: Role, brief: Brief) -> Conclusion:
    """Raises ToolError where the role owes an answer, and this is none."""
    if not role.must_conclude:
        reason = re.search(r"^GIVE UP:\s*(\S.*)\s*\Z", text, re.M)
        return Conclusion(text, GiveUp(reason=reason[1]) if reason else None, fault)
    if fault or not role.read_text:
        raise ToolError(f"the agent {fault}")
    (call,) = role.read_text(Reply(parts=[Text(text=text)]), brief)
    tool = tool_named(role, call.name)
    await tool.use(arguments := tool.parse(call.arguments))
    return Conclusion(text, arguments)


def no_answer(problem: str) -> Conclusion:
    return Conclusion("", fault=f"gave {ATTEMPTS} unusable answers in a row ({one_line(problem, 200).rstrip('.')})")
