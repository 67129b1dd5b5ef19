"""Runs the tool calls in a model's reply. Each call is recorded before it starts and again when it has finished."""

from pydantic import BaseModel

from pawlwork.agent.conversation import Conversation
from pawlwork.agent.events import ToolFinished, ToolStarted, call_subject
from pawlwork.agent.role import Role
from pawlwork.agent.stalls.builtin_steps import classify_call
from pawlwork.agent.tools import CommandReport
from pawlwork.errors import ToolError
from pawlwork.models.messages import ModelTurn, ToolCall, ToolResult

_INTERRUPTED = (
    "Interrupted: Pawlwork was stopped during this command, and its output is lost. "
    "It may have run in part or in full, and was not run again. Check its effects before you repeat it."
)


async def run_pending_calls(conversation: Conversation) -> None:
    for call in conversation.pending_calls():
        await conversation.record(await _run_call(conversation, call))


def find_submission(turn: ModelTurn, role: Role) -> BaseModel | None:
    """The arguments of the turn's successful `conclude` call, if it has one."""
    for call, result in zip(turn.reply.calls, turn.results, strict=False):
        if result.ok and role.tool_kind(call.name) == "conclude":
            arguments: BaseModel = role.get_tool(call.name).parse(call.arguments)
            return arguments
    return None


async def _run_call(conversation: Conversation, call: ToolCall) -> ToolFinished:
    role = conversation.role
    earlier_start = conversation.started_calls.get(call.id)
    if earlier_start and earlier_start.kind == "run":
        return _failed_call(conversation, call, _INTERRUPTED, interrupted=True)
    try:
        output = await _use_tool(conversation, call, earlier_start)
    except ToolError as error:
        return _failed_call(conversation, call, str(error))

    command_status = None
    if isinstance(output, CommandReport):
        command_status = output.status
        output = output.text
    result = ToolResult(call_id=call.id, text=role.mask(output))
    files_hash = None
    if role.hash_files and classify_call(role, call).kind == "edit":
        files_hash = role.hash_files()
    return ToolFinished(conversation=conversation.name, result=result, files=files_hash, command=command_status)


async def _use_tool(
    conversation: Conversation, call: ToolCall, earlier_start: ToolStarted | None
) -> str | CommandReport:
    if find_submission(conversation.turns[-1], conversation.role):
        raise ToolError("Not run: an earlier call ended your turn.")
    tool = conversation.role.get_tool(call.name)
    arguments = tool.parse(call.arguments)
    fingerprint = tool.fingerprint(arguments) if tool.fingerprint else None
    if earlier_start is None:
        started = ToolStarted(
            conversation=conversation.name,
            call_id=call.id,
            name=tool.name,
            kind=tool.kind,
            subject=call_subject(call),
            fingerprint=fingerprint,
        )
        await conversation.record(started)
    elif earlier_start.fingerprint != fingerprint:
        return f"Edited {earlier_start.subject}."  # The edit took effect before the run was interrupted.
    return await tool.use(arguments)


def _failed_call(conversation: Conversation, call: ToolCall, message: str, interrupted: bool = False) -> ToolFinished:
    result = ToolResult(call_id=call.id, text=conversation.role.mask(message), ok=False)
    return ToolFinished(conversation=conversation.name, result=result, interrupted=interrupted)
