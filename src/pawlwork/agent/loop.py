"""The agent loop: ask the model, run the tools that it calls, and repeat until it has an answer.

Every step is recorded in the journal, and `Conversation` is rebuilt from those events. So a run that was interrupted
continues from where it was.
"""

from functools import partial
from typing import Any

from pawlwork.agent import prose, text_mode
from pawlwork.agent.conversation import Conversation
from pawlwork.agent.events import ModelReplied
from pawlwork.agent.model_call import call_model
from pawlwork.agent.model_traits import adapt_to_refusal, can_call_tools, change_to_text_mode
from pawlwork.agent.requests import build_request
from pawlwork.agent.role import AgentResult, Role
from pawlwork.agent.stalls.stream import RepetitionError
from pawlwork.agent.tool_use import find_submission, run_pending_calls
from pawlwork.engine.run import Run
from pawlwork.models.model import ContextWindowExceeded, Model, ReplyLimitExceeded, ToolsUnsupported

_MAX_UNUSABLE_REPLIES = 3
_MAX_FAILED_STEPS = 15  # The stall rules stop an agent sooner, unless they are turned off.


class BuiltinAgent:
    def __init__(self, run: Run[Any], model: Model) -> None:
        self.run = run
        self.model = model
        self.name = str(model.spec)

    @property
    def uses_tools(self) -> bool:
        return can_call_tools(self.run, self.model)

    async def perform(self, role: Role, conversation_name: str) -> AgentResult:
        conversation = Conversation(self.run, role, conversation_name)
        await run_pending_calls(conversation)  # There are some only if the run was interrupted.
        while True:
            await self.run.read_inbox()
            if self.uses_tools and prose.needs_text_mode(conversation, self.model.spec):
                await change_to_text_mode(
                    self.run, self.model, "keeps writing in place of calling its tools (--text-mode saves it the try)"
                )
                await self._step(conversation)
                continue
            result = _final_result(conversation)
            if result:
                return result
            intervention = conversation.stall_guard.next_intervention()
            if intervention:
                await conversation.record(intervention)
            else:
                await self._step(conversation)

    async def _step(self, conversation: Conversation) -> None:
        turns_before = len(conversation.turns)
        await self._ask_model(conversation)
        await run_pending_calls(conversation)
        after_step = conversation.role.after_step
        if after_step and len(conversation.turns) > turns_before:
            await after_step(conversation.turns[-1])

    async def _ask_model(self, conversation: Conversation) -> None:
        """Add the model's next reply to the conversation. If there is none, the next step tries differently."""
        make_request = partial(build_request, conversation, self.model)
        make_prose_limit = partial(prose.prose_limit, conversation, self.model.spec)
        try:
            call = await call_model(self.run, self.model, make_request, conversation.role, make_prose_limit)
        except RepetitionError as repetition:
            conversation.stall_guard.report_repetition(repetition.evidence)
            return
        except (ToolsUnsupported, ContextWindowExceeded, ReplyLimitExceeded) as refusal:
            await adapt_to_refusal(self.run, self.model, refusal, await make_request())
            return
        if call.was_essay:
            reply, remark = call.reply, prose.reminder(conversation)
        else:
            reply, remark = text_mode.interpret_reply(call.reply, conversation)
        replied = ModelReplied(conversation=conversation.name, reply=reply, remark=remark)
        await conversation.record(*call.events, replied)


def _final_result(conversation: Conversation) -> AgentResult | None:
    """The agent's result if the conversation is over, or None if it continues."""
    if conversation.stall_guard.halt_result:
        return conversation.stall_guard.halt_result
    if not conversation.turns or not conversation.opening:
        return None

    max_steps = conversation.role.settings.max_steps
    has_steps_left = len(conversation.turns) < max_steps
    if conversation.has_unanswered_message and has_steps_left:
        return None

    last_turn = conversation.turns[-1]
    text = last_turn.reply.text
    submitted = find_submission(last_turn, conversation.role)
    if submitted:
        return AgentResult(text, submitted)
    if _is_plain_answer(conversation):
        return AgentResult(text)

    max_failures = _max_failed_turns(conversation)
    if conversation.count_failed_turns() >= max_failures:
        problem = last_turn.remark or last_turn.results[-1].text
        return AgentResult(text, fault=f"gave {max_failures} unusable replies in a row ({problem[:200].rstrip('.')})")
    if not has_steps_left:
        return AgentResult(text, fault=f"used all {max_steps} steps")
    return None


def _is_plain_answer(conversation: Conversation) -> bool:
    """Whether the last reply ends the conversation without a call to a `conclude` tool."""
    role = conversation.role
    last_turn = conversation.turns[-1]
    if role.must_submit or last_turn.remark:
        return False
    if not last_turn.reply.calls:
        return True
    # In text mode, a reply that only edits is the whole round. Asking a small model "anything else?" takes a minute.
    only_edited = all(role.tool_kind(call.name) == "edit" for call in last_turn.reply.calls)
    all_succeeded = all(result.ok for result in last_turn.results)
    return conversation.is_text_mode and only_edited and all_succeeded


def _max_failed_turns(conversation: Conversation) -> int:
    if conversation.is_text_mode or conversation.role.must_submit or conversation.turns[-1].reply.cut_off:
        return _MAX_UNUSABLE_REPLIES
    return _MAX_FAILED_STEPS
