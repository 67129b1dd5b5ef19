"""Makes one tool call: record the intent, act, record the outcome."""

from typing import Any

from pydantic import BaseModel

from pawlwork.agent.conversation import Conversation
from pawlwork.agent.events import ToolFinished, ToolStarted, call_subject
from pawlwork.agent.role import Role
from pawlwork.agent.stalls.builtin_steps import kind_of_call
from pawlwork.agent.tools import Tool
from pawlwork.errors import ToolError
from pawlwork.models.messages import ModelTurn, ToolCall, ToolResult

_INTERRUPTED = (
    "Interrupted: Pawlwork was stopped during this command, and its output is lost. "
    "It may have run in part or in full, and was not run again. Check its effects before you repeat it."
)


async def use_tool(talk: Conversation, role: Role, call: ToolCall) -> None:
    earlier = talk.started.get(call.id)
    interrupted = earlier is not None and earlier.kind == "run"
    try:
        if interrupted:
            raise ToolError(_INTERRUPTED)
        result = ToolResult(call_id=call.id, text=role.mask(await _act(talk, role, call, earlier)))
    except ToolError as error:
        result = ToolResult(call_id=call.id, text=role.mask(str(error)), ok=False)
    is_edit = result.ok and kind_of_call(role, call)[0] == "edit"
    files = role.hash_files() if is_edit and role.hash_files else None
    await talk.record(ToolFinished(conversation=talk.name, result=result, interrupted=interrupted, files=files))


async def _act(talk: Conversation, role: Role, call: ToolCall, earlier: ToolStarted | None) -> str:
    if submission(talk.turns[-1], role):
        raise ToolError("Not run: an earlier call ended your turn.")
    tool = tool_named(role, call.name)
    arguments = tool.parse(call.arguments)
    fingerprint = tool.fingerprint(arguments) if tool.fingerprint else None
    if earlier is None:
        started = ToolStarted(
            conversation=talk.name,
            call_id=call.id,
            name=tool.name,
            kind=tool.kind,
            subject=call_subject(call),
            fingerprint=fingerprint,
        )
        await talk.record(started)
    elif earlier.fingerprint != fingerprint:
        return f"Edited {earlier.subject}."
    return await tool.use(arguments)


def tool_named(role: Role, name: str) -> Tool[Any]:
    for tool in role.tools:
        if tool.name == name:
            return tool
    raise ToolError(f"There is no tool '{name}'. Yours are: {', '.join(tool.name for tool in role.tools) or 'none'}.")


def submission(turn: ModelTurn, role: Role) -> BaseModel | None:
    """The arguments of the `conclude` call that worked in this turn, if one did."""
    for call, result in zip(turn.reply.calls, turn.results, strict=False):
        if result.ok and (tool := tool_named(role, call.name)).kind == "conclude":
            arguments: BaseModel = tool.parse(call.arguments)
            return arguments
    return None
