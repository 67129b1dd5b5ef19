"""What a run learns about a model by calling it: whether it has tools, and how large its window and replies can be."""

from typing import Any

from pawlwork.agent.events import ModelTraitsLearned
from pawlwork.engine.events import Event, NoteAdded
from pawlwork.engine.run import Run
from pawlwork.engine.state import ModelTraits
from pawlwork.errors import PawlError
from pawlwork.models.messages import ModelRequest, TokenUsage
from pawlwork.models.model import ContextWindowExceeded, Model, ModelError, ReplyLimitExceeded, ToolsUnsupported

_MIN_REPLY_LIMIT = 1024
# Our estimate of a prompt can be twice too high. A count below a third of it means that the server cut the prompt.
_CUT_PROMPT_RATIO = 1 / 3
_MIN_TOKENS_FOR_A_CUT = 4096


def known_traits(run: Run[Any], model: Model) -> ModelTraits:
    traits: ModelTraits = run.state.models.get(str(model.spec), ModelTraits())
    return traits


def can_call_tools(run: Run[Any], model: Model) -> bool:
    return model.has_tools and not known_traits(run, model).refuses_tools


def window_tokens(run: Run[Any], model: Model) -> int:
    """The size of the model's context window. It is smaller than configured if the provider has refused that size."""
    learned_window = known_traits(run, model).context_window
    if learned_window:
        return min(model.context_window, learned_window)
    return model.context_window


async def adapt_to_refusal(run: Run[Any], model: Model, refusal: ModelError, request: ModelRequest) -> None:
    """Record what the refusal shows, so that the next request avoids it. Raises if nothing is left to try."""
    if isinstance(refusal, ContextWindowExceeded):
        refused_size = min(window_tokens(run, model), request.tokens + request.max_tokens)
        await run.record(_traits_event(run, model, context_window=refused_size * 3 // 4))
    elif isinstance(refusal, ReplyLimitExceeded) and request.max_tokens > _MIN_REPLY_LIMIT:
        await run.record(_traits_event(run, model, longest_reply=request.max_tokens // 2))
    elif isinstance(refusal, ToolsUnsupported) and request.tools:
        await change_to_text_mode(run, model, "has no tool calling")
    else:
        raise PawlError(f"{model.spec} refused the request ({refusal}). Try another model.")


async def change_to_text_mode(run: Run[Any], model: Model, reason: str) -> None:
    note = NoteAdded(text=f"{model.spec} {reason}, so it works in text mode.")
    await run.record(_traits_event(run, model, refuses_tools=True), note)


def learn_from_usage(run: Run[Any], model: Model, estimated_tokens: int, usage: TokenUsage) -> list[Event[Any]]:
    """The events to record after comparing our estimate of a prompt with the provider's count."""
    traits = known_traits(run, model)
    counted_tokens = usage.input_tokens
    seems_cut = estimated_tokens > _MIN_TOKENS_FOR_A_CUT and counted_tokens < estimated_tokens * _CUT_PROMPT_RATIO
    if seems_cut and not traits.cuts_prompts:
        advice = (
            f"{model.spec} was sent about {estimated_tokens:,} tokens and counted {counted_tokens:,}: the server seems "
            "to cut the prompt. Raise its context size (Ollama: OLLAMA_CONTEXT_LENGTH), or set context_window "
            "to the size it has."
        )
        return [_traits_event(run, model, cuts_prompts=True), NoteAdded(text=advice)]
    uncounted_tokens = max(0, counted_tokens - estimated_tokens)
    if uncounted_tokens == traits.uncounted_tokens:
        return []
    return [_traits_event(run, model, uncounted_tokens=uncounted_tokens)]


def _traits_event(run: Run[Any], model: Model, **changes: object) -> ModelTraitsLearned:
    traits = known_traits(run, model).model_copy(update=changes)
    return ModelTraitsLearned(model=str(model.spec), traits=traits)
