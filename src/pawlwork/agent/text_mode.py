"""Adapts replies and histories, so that one loop serves models with tool calling and without."""

from collections.abc import Sequence

from pawlwork.agent.events import ConversationOpened
from pawlwork.agent.role import Role
from pawlwork.errors import ToolError
from pawlwork.models.messages import ModelReply, ModelTurn, ReplyPart, TextPart, ThoughtPart, ToolCall
from pawlwork.models.written_calls import split_written_calls

_CUT_OFF = "Your reply was cut off at the length limit. Go on, in smaller steps."


def interpret(reply: ModelReply, role: Role, opened: ConversationOpened) -> tuple[ModelReply, str]:
    """The reply with the calls that its text stands for, and a remark for the model if it is of no use."""
    if reply.calls:
        return reply, _CUT_OFF if reply.cut_off else ""
    prose, calls = split_written_calls(reply.text, [tool.spec for tool in role.tools])
    if calls and not opened.text_mode:
        thoughts = [part for part in reply.parts if isinstance(part, ThoughtPart)]
        return _with_parts(reply, [*thoughts, *([TextPart(text=prose)] if prose else []), *calls]), ""
    if not calls and role.parse_text_reply and (opened.text_mode or role.must_submit):
        try:
            calls = role.parse_text_reply(reply, opened.brief)
        except ToolError as error:
            return reply, str(error)
    if not calls and reply.cut_off and role.tools:
        return reply, _CUT_OFF
    return _with_parts(reply, [*reply.parts, *calls]), ""


def with_unique_ids(reply: ModelReply, earlier: Sequence[ModelTurn]) -> ModelReply:
    """Some servers give no call an id, or every call the same one."""
    taken = {"", *(call.id for turn in earlier for call in turn.reply.calls)}
    parts: list[ReplyPart] = []
    for index, part in enumerate(reply.parts):
        if isinstance(part, ToolCall):
            if part.id in taken:
                part = part.model_copy(update={"id": f"pawl{len(earlier):03}{index:02}"})
            taken.add(part.id)
        parts.append(part)
    return _with_parts(reply, parts)


def as_plain_text(turn: ModelTurn) -> ModelTurn:
    """The turn for a model that knows nothing of tools: results become the user's next message."""
    answer = "\n\n".join(filter(None, [*(result.text for result in turn.results), turn.remark]))
    return ModelTurn(ModelReply(parts=[TextPart(text=turn.reply.text)]), remark=answer)


def without_calls(reply: ModelReply) -> ModelReply:
    """Words that came with a call only announce it, so they go too."""
    return _with_parts(reply, [part for part in reply.parts if isinstance(part, ThoughtPart)]) if reply.calls else reply


def _with_parts(reply: ModelReply, parts: list[ReplyPart]) -> ModelReply:
    return reply.model_copy(update={"parts": parts})
