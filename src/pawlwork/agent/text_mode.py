"""Adapts replies and histories, so that one loop serves both models that call tools and models that only write text."""

from collections.abc import Sequence
from typing import NamedTuple

from pawlwork.agent import prose
from pawlwork.agent.conversation import Conversation
from pawlwork.errors import ToolError
from pawlwork.models.messages import ModelReply, ModelTurn, ReplyPart, TextPart, ThoughtPart, ToolCall
from pawlwork.models.written_calls import split_written_calls

_CUT_OFF_REMARK = "Your reply was cut off at the length limit. Go on, in smaller steps."


class InterpretedReply(NamedTuple):
    reply: ModelReply
    remark: str = ""  # What the model is told if the reply cannot be used as it is.


def interpret_reply(reply: ModelReply, conversation: Conversation) -> InterpretedReply:
    """The reply as the conversation stores it: with the tool calls that its text stands for, each with a unique id."""
    reply, remark = _add_calls_from_text(reply, conversation)
    if conversation.must_answer_now and reply.calls:
        # The text beside a call only announces it, so that is removed too.
        reply = _with_parts(reply, _thoughts_of(reply))
    return InterpretedReply(_with_unique_call_ids(reply, conversation.turns), remark)


def as_plain_text(turn: ModelTurn) -> ModelTurn:
    """The turn for a model that has no tools. The results become the user's next message."""
    paragraphs = [result.text for result in turn.results] + [turn.remark]
    message = "\n\n".join(paragraph for paragraph in paragraphs if paragraph)
    return ModelTurn(ModelReply(parts=[TextPart(text=turn.reply.text)]), remark=message)


def _add_calls_from_text(reply: ModelReply, conversation: Conversation) -> InterpretedReply:
    if reply.calls:
        return InterpretedReply(reply, _CUT_OFF_REMARK if reply.cut_off else "")

    role = conversation.role
    opening = conversation.opening
    assert opening
    other_text, calls = split_written_calls(reply.text, [tool.spec for tool in role.tools])
    if not calls and not opening.text_mode:
        other_text, calls = "", prose.calls_meant_by(reply, conversation)
    if calls and not opening.text_mode:
        # The model has tools, so its history should show real calls in place of the written ones.
        parts = _thoughts_of(reply)
        if other_text:
            parts.append(TextPart(text=other_text))
        return InterpretedReply(_with_parts(reply, [*parts, *calls]))

    if not calls and role.parse_text_reply and (opening.text_mode or role.must_submit):
        try:
            calls = role.parse_text_reply(reply, opening.brief)
        except ToolError as error:
            other_way = None if opening.text_mode else role.due_call()
            return InterpretedReply(reply, f"{other_way} Or: {error}" if other_way else str(error))
    if calls:
        return InterpretedReply(_with_parts(reply, [*reply.parts, *calls]))
    if reply.cut_off and role.tools:
        return InterpretedReply(reply, role.cut_off_remark or _CUT_OFF_REMARK)
    return InterpretedReply(reply, prose.reminder_for(reply, conversation))


def _with_unique_call_ids(reply: ModelReply, earlier_turns: Sequence[ModelTurn]) -> ModelReply:
    """Some servers give calls no id, or give every call the same one."""
    taken_ids = {""}
    for turn in earlier_turns:
        taken_ids.update(call.id for call in turn.reply.calls)
    parts: list[ReplyPart] = []
    for index, part in enumerate(reply.parts):
        if isinstance(part, ToolCall):
            if part.id in taken_ids:
                part = part.model_copy(update={"id": f"pawl{len(earlier_turns):03}{index:02}"})
            taken_ids.add(part.id)
        parts.append(part)
    return _with_parts(reply, parts)


def _thoughts_of(reply: ModelReply) -> list[ReplyPart]:
    return [part for part in reply.parts if isinstance(part, ThoughtPart)]


def _with_parts(reply: ModelReply, parts: list[ReplyPart]) -> ModelReply:
    return reply.model_copy(update={"parts": parts})
