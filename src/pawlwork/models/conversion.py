"""Converts between our message types and those of pydantic-ai."""

from base64 import b64decode
from typing import Any

from pydantic import JsonValue
from pydantic_ai import messages
from pydantic_ai.models import Model as LibraryModel
from pydantic_ai.tools import ToolDefinition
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
    ToolSpec,
)

_ORIGIN_FIELDS = ("id", "signature", "provider_name", "provider_details")


def to_library_tool(tool: ToolSpec) -> ToolDefinition:
    return ToolDefinition(
        name=tool.name, description=tool.description, parameters_json_schema=tool.parameters, strict=False
    )


def to_library_messages(request: ModelRequest, model: LibraryModel) -> list[messages.ModelMessage]:
    user_messages = [exchange.asked for exchange in request.history] + [request.prompt]
    opening: list[messages.ModelRequestPart] = []
    if request.system:
        opening.append(messages.SystemPromptPart(request.system))
    images = [messages.BinaryContent(b64decode(image.data), media_type=image.media_type) for image in request.images]
    opening.append(messages.UserPromptPart([*images, user_messages[0]] if images else user_messages[0]))

    # Each earlier answer, with the user message that follows it, has the same shape as a turn.
    turns = []
    for exchange, next_message in zip(request.history, user_messages[1:], strict=True):
        turns.append(ModelTurn(ModelReply(parts=[TextPart(text=exchange.answered)]), remark=next_message))
    turns.extend(request.turns)

    library_messages: list[messages.ModelMessage] = [messages.ModelRequest(opening)]
    for turn in turns:
        library_messages.append(_assistant_message(turn.reply, model))
        library_messages.append(_user_message(turn))
    return library_messages


def from_library_response(response: messages.ModelResponse) -> ModelReply:
    parts: list[ReplyPart] = []
    for part in response.parts:
        origin = _origin_of(part)
        match part:
            case messages.TextPart() if part.content:
                parts.append(TextPart(text=part.content, origin=origin))
            case messages.ThinkingPart():
                parts.append(ThoughtPart(text=part.content, origin=origin))
            case messages.ToolCallPart():
                arguments = part.args if isinstance(part.args, str) else part.args_as_json_str()
                parts.append(ToolCall(id=part.tool_call_id, name=part.tool_name, arguments=arguments, origin=origin))
    usage = TokenUsage(
        input_tokens=response.usage.input_tokens,
        output_tokens=response.usage.output_tokens,
        cache_read_tokens=response.usage.cache_read_tokens,
        cache_write_tokens=response.usage.cache_write_tokens,
    )
    reported_usage = usage if usage.input_tokens else None
    return ModelReply(parts=parts, cut_off=response.finish_reason == "length", usage=reported_usage)


def _assistant_message(reply: ModelReply, model: LibraryModel) -> messages.ModelResponse:
    # Providers reject a blank text part, and an assistant message with neither text nor calls.
    parts = []
    for part in reply.parts:
        is_blank = isinstance(part, TextPart) and not part.text.strip()
        if not is_blank:
            parts.append(_to_library_part(part))
    if not reply.text.strip() and not reply.calls:
        parts.append(messages.TextPart("(no answer)"))
    return messages.ModelResponse(parts, model_name=model.model_name, provider_name=model.system)


def _user_message(turn: ModelTurn) -> messages.ModelRequest:
    tool_names = {call.id: call.name for call in turn.reply.calls}
    parts: list[messages.ModelRequestPart] = []
    for result in turn.results:
        parts.append(messages.ToolReturnPart(tool_names[result.call_id], result.text, result.call_id))
    if turn.remark:
        parts.append(messages.UserPromptPart(turn.remark))
    return messages.ModelRequest(parts)


def _to_library_part(part: ReplyPart) -> messages.ModelResponsePart:
    origin: dict[str, Any] = part.origin
    match part:
        case TextPart():
            return messages.TextPart(part.text, **origin)
        case ThoughtPart():
            return messages.ThinkingPart(part.text, **origin)
        case ToolCall():
            return messages.ToolCallPart(part.name, part.arguments, part.id, **origin)


def _origin_of(part: messages.ModelResponsePart) -> dict[str, JsonValue]:
    origin = {}
    for name in _ORIGIN_FIELDS:
        value = getattr(part, name, None)
        if value:
            origin[name] = to_jsonable_python(value)
    return origin
