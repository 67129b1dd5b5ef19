"""Handles a model that has tools, and writes prose where it should call one. Small models often do.

It is reminded once. If that does not help, it goes on in text mode, where it need only write code.
"""

from pawlwork.agent.conversation import Conversation
from pawlwork.models.messages import BYTES_PER_TOKEN, ModelReply, ModelTurn, OnText, TextPart, ToolCall
from pawlwork.models.model import ModelSpec
from pawlwork.models.written_calls import calls_in_code_block
from pawlwork.templates import render

# A shorter reply, such as "Done.", is a claim and no attempt at the work. The gate answers that.
_MIN_PROSE_CHARACTERS = 30
_MAX_PROSE_CHARACTERS = 800  # About 20 seconds on a processor.
_MAX_AFTERWORD_CHARACTERS = 40
_SIGNS_OF_A_WRITTEN_CALL = ("<tool_call>", "<function", '"arguments"')
_MAX_FAILED_TURNS = 3


class ProseTooLong(Exception):
    def __init__(self, text: str, is_usable: bool) -> None:
        super().__init__(text)
        self.is_usable = is_usable
        self.reply = ModelReply(parts=[TextPart(text=text)])


class EssayLimit:
    """Stops an essay that stands in place of a call."""

    def __init__(self) -> None:
        self._text = ""
        self._has_call = False

    def __call__(self, text: str) -> None:
        if self._has_call:
            return
        self._text += text
        self._has_call = any(sign in self._text for sign in _SIGNS_OF_A_WRITTEN_CALL)
        if len(self._text) > _MAX_PROSE_CHARACTERS and not self._has_call:
            raise ProseTooLong(self._text, is_usable=False)


class CodeLimit:
    """Where only a file's code was asked for, stops the prose after it, and a reply that far outgrows the file."""

    def __init__(self, max_tokens: int) -> None:
        self._text = ""
        self._max_characters = max_tokens * BYTES_PER_TOKEN

    def __call__(self, text: str) -> None:
        self._text += text
        answer, fence, afterword = self._text.rpartition("\n```\n")
        starts_with_code = answer.lstrip().startswith("```")
        if starts_with_code and len(afterword) > _MAX_AFTERWORD_CHARACTERS and "```" not in afterword:
            raise ProseTooLong(answer + fence, is_usable=True)
        if len(self._text) > self._max_characters:  # A block that was finished before the rambling still counts.
            raise ProseTooLong(answer + fence if "```" in answer else self._text, is_usable=True)


def prose_limit(conversation: Conversation, spec: ModelSpec) -> OnText | None:
    """What watches a reply as it streams. On the user's own machine, needless prose takes minutes."""
    if not spec.runs_locally or not conversation.opening:
        return None
    if conversation.is_text_mode:
        brief = conversation.opening.brief
        return CodeLimit(brief.reply_tokens) if brief.asks_for_code_alone and brief.reply_tokens else None
    return EssayLimit() if conversation.role.due_call() else None


def reminder_for(reply: ModelReply, conversation: Conversation) -> str:
    """What to tell a model whose reply has no call. It is empty if the reply may stand."""
    if conversation.is_text_mode or any(map(_is_rejected_prose, conversation.turns)):
        return ""
    return reminder(conversation) if _lacks_a_call(reply, conversation) else ""


def reminder(conversation: Conversation) -> str:
    return render(__package__, "call_a_tool", due_call=conversation.role.due_call())


def calls_meant_by(reply: ModelReply, conversation: Conversation) -> list[ToolCall]:
    """A call in a code block among prose may only be quoted. It counts if one was demanded, or if it only reads."""
    role = conversation.role
    calls = calls_in_code_block(reply.text, [tool.spec for tool in role.tools])
    was_demanded = any(map(_is_rejected_prose, conversation.turns[-1:]))
    only_reads = all(role.tool_kind(call.name) == "read" for call in calls)
    if calls and (was_demanded or only_reads) and role.due_call():
        return calls
    return []


def needs_text_mode(conversation: Conversation, spec: ModelSpec) -> bool:
    if not any(map(_is_rejected_prose, conversation.turns[:-1])):
        return False
    last_turn = conversation.turns[-1]
    if spec.runs_locally:
        keeps_failing = conversation.count_failed_turns() >= _MAX_FAILED_TURNS
        return keeps_failing or _is_rejected_prose(last_turn) or _lacks_a_call(last_turn.reply, conversation)
    # Any model may be behind an address, and a large one may just hold that nothing is to be done.
    writes_code = spec.provider is None and "```" in last_turn.reply.text
    return writes_code and _lacks_a_call(last_turn.reply, conversation)


def _lacks_a_call(reply: ModelReply, conversation: Conversation) -> bool:
    if reply.calls or len(reply.text.strip()) < _MIN_PROSE_CHARACTERS:
        return False
    return bool(conversation.role.due_call())


def _is_rejected_prose(turn: ModelTurn) -> bool:
    return not turn.reply.calls and bool(turn.remark) and not turn.reply.cut_off
