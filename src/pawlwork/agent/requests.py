"""Builds the next request to the model from a conversation, so that it fits the model's context window."""

from typing import Any

from pawlwork.agent import context_window, text_mode
from pawlwork.agent.conversation import Conversation
from pawlwork.agent.events import ConversationOpened, HistoryCompacted, InstructionsSent
from pawlwork.agent.instructions import with_instructions
from pawlwork.agent.model_traits import can_call_tools, known_traits, window_tokens
from pawlwork.agent.role import Audience
from pawlwork.engine.run import Run
from pawlwork.errors import PawlError
from pawlwork.models.messages import BYTES_PER_TOKEN, ModelRequest, ModelTurn, ToolSpec
from pawlwork.models.model import Model
from pawlwork.templates import render

# At temperature 0, a model that is asked again would give the same unusable answer.
RETRY_TEMPERATURE = 0.8
_MAX_REPLY_TOKENS = 16_384


async def build_request(conversation: Conversation, model: Model) -> ModelRequest:
    """Whatever changes the model's view of the conversation is recorded: the opening, instructions and compaction."""
    opening = await _ensure_opening(conversation, model)
    await _add_new_instructions(conversation)
    brief = opening.brief
    tools: list[ToolSpec] = []
    if not opening.text_mode:
        tools = [tool.spec for tool in conversation.role.tools]

    max_tokens = _max_reply_tokens(conversation.run, model)
    images = conversation.role.images
    fixed_text = brief.prompt + conversation.all_notes()
    fixed_part = ModelRequest(brief.system, fixed_text, tools=tools, history=brief.history, images=images)
    turns = await _fit_turns(conversation, model, reserved_tokens=fixed_part.tokens + max_tokens)
    if opening.text_mode:
        turns = [text_mode.as_plain_text(turn) for turn in turns]
    prompt, turns = context_window.insert_notes(
        brief.prompt, turns, conversation.compaction.dropped, conversation.pruned_turns, conversation.notes
    )

    if conversation.must_answer_now and not opening.text_mode:
        # Some providers ignore `tool_choice`, and others reject earlier calls in a request that has no tools.
        # So the whole conversation is rewritten as one prompt.
        prompt = render(__package__, "last_step", prompt=prompt, turns=turns)
        turns = []
        tools = []

    temperature = brief.temperature
    if conversation.count_failed_turns() or conversation.has_unanswered_message:
        temperature = max(temperature, RETRY_TEMPERATURE)
    return ModelRequest(
        system=brief.system,
        prompt=prompt,
        turns=turns,
        tools=tools,
        max_tokens=max_tokens,
        enough_tokens=brief.reply_tokens,
        temperature=temperature,
        pattern=brief.pattern,
        history=brief.history,
        images=images,
    )


async def _ensure_opening(conversation: Conversation, model: Model) -> ConversationOpened:
    """Open the conversation. It is opened again if the model turns out to lack tools or to have a smaller window."""
    run = conversation.run
    role = conversation.role
    opening = conversation.opening
    is_text_mode = not can_call_tools(run, model)
    instructions = run.state.instructions
    if opening and opening.text_mode == is_text_mode and conversation.turns:
        return opening

    if is_text_mode and role.before_text_mode:
        await role.before_text_mode()
    audience: Audience = "text" if is_text_mode else "tools"
    max_characters = window_tokens(run, model) * BYTES_PER_TOKEN // 2
    brief = with_instructions(role.write_brief(audience, max_characters), instructions)
    if opening and opening.text_mode == is_text_mode and opening.brief == brief:
        return opening

    await conversation.record(
        ConversationOpened(
            conversation=conversation.name,
            role=role.name,
            model=str(model.spec),
            brief=brief,
            text_mode=is_text_mode,
            heard=len(instructions),
        )
    )
    assert conversation.opening
    return conversation.opening


async def _add_new_instructions(conversation: Conversation) -> None:
    if conversation.unsent_instructions:
        count = len(conversation.run.state.instructions)
        await conversation.record(
            InstructionsSent(conversation=conversation.name, role=conversation.role.name, count=count)
        )


def _max_reply_tokens(run: Run[Any], model: Model) -> int:
    model_limit = known_traits(run, model).longest_reply or _MAX_REPLY_TOKENS
    return min(model_limit, window_tokens(run, model) // 4)


async def _fit_turns(conversation: Conversation, model: Model, reserved_tokens: int) -> list[ModelTurn]:
    """The turns as the model will see them, compacted to fit the part of its window that is not reserved."""
    window = window_tokens(conversation.run, model)
    max_tokens = window - reserved_tokens
    if max_tokens <= 0:
        raise PawlError(
            f"The {conversation.role.name}'s instructions alone overflow the {window:,}-token window of {model.spec}. "
            "Shorten the prompt, or resume with a larger window."
        )
    compaction = context_window.compact_to_fit(conversation.turns, conversation.compaction, max_tokens)
    if compaction != conversation.compaction:
        await conversation.record(
            HistoryCompacted(conversation=conversation.name, folded=compaction.folded, dropped=compaction.dropped)
        )
    return context_window.visible_turns(conversation.turns, compaction, max_tokens)
