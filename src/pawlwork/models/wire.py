"""Converts between our stored messages and those of pydantic-ai."""

from typing import Any

from pydantic_ai import messages
from pydantic_ai.models import Model as LibraryModel
from pydantic_core import to_jsonable_python

from pawlwork.models.messages import (
    ModelReply,
    ModelRequest,
    ModelTurn,
    ReplyPart,
    TextPart,
    ThoughtPart,
    TokenUsage,
    ToolCall,
)

_ORIGIN_FIELDS = ("id", "signature", "provider_name", "provider_details")


def history(request: ModelRequest, model: LibraryModel) -> list[messages.ModelMessage]:
    system = [messages.SystemPromptPart(request.system)] if request.system else []
    first, *later = [*(each.asked for each in request.history), request.prompt]
    sent: list[messages.ModelMessage] = [messages.ModelRequest([*system, messages.UserPromptPart(first)])]
    earlier = zip(request.history, later, strict=True)
    turns = [
        ModelTurn(ModelReply(parts=[TextPart(text=each.answered)]), remark=following) for each, following in earlier
    ]
    for turn in (*turns, *request.turns):
        # Providers refuse a blank piece of text, and an assistant message with nothing in it.
        filler = [] if turn.reply.text.strip() or turn.reply.calls else [messages.TextPart("(no answer)")]
        kept = [part for part in turn.reply.parts if not isinstance(part, TextPart) or part.text.strip()]
        parts = [*map(_library_part, kept), *filler]
        sent.append(messages.ModelResponse(parts, model_name=model.model_name, provider_name=model.system))
        names = {call.id: call.name for call in turn.reply.calls}
        answers: list[messages.ModelRequestPart] = [
            messages.ToolReturnPart(names[result.call_id], result.text, result.call_id) for result in turn.results
        ]
        remarks = [messages.UserPromptPart(turn.remark)] if turn.remark else []
        sent.append(messages.ModelRequest([*answers, *remarks]))
    return sent


def _library_part(part: ReplyPart) -> messages.ModelResponsePart:
    origin: dict[str, Any] = part.origin
    match part:
        case TextPart():
            return messages.TextPart(part.text, **origin)
        case ThoughtPart():
            return messages.ThinkingPart(part.text, **origin)
        case ToolCall():
            return messages.ToolCallPart(part.name, part.arguments, part.id, **origin)


def reply(response: messages.ModelResponse) -> ModelReply:
    parts: list[ReplyPart] = []
    for part in response.parts:
        origin = {name: to_jsonable_python(value) for name in _ORIGIN_FIELDS if (value := getattr(part, name, None))}
        match part:
            case messages.TextPart() if part.content:
                parts.append(TextPart(text=part.content, origin=origin))
            case messages.ThinkingPart():
                parts.append(ThoughtPart(text=part.content, origin=origin))
            case messages.ToolCallPart():
                arguments = part.args if isinstance(part.args, str) else part.args_as_json_str()
                parts.append(ToolCall(id=part.tool_call_id, name=part.tool_name, arguments=arguments, origin=origin))
    usage = TokenUsage(**{name: getattr(response.usage, name) for name in TokenUsage.model_fields})
    return ModelReply(
        parts=parts, cut_off=response.finish_reason == "length", usage=usage if usage.input_tokens else None
    )
