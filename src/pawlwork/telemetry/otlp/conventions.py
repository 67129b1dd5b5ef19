"""The ids, names and attributes of exported spans. Text that people or models wrote is included only on request."""

import hashlib
import json
import re
from typing import Any

from pawlwork.engine.events import RunStarted
from pawlwork.models.messages import ModelReply, ReplyPart, TextPart, ThoughtPart
from pawlwork.telemetry.spans import Span
from pawlwork.text import clip

Attributes = dict[str, Any]

_OPERATIONS = {
    "run": "invoke_workflow",
    "agent": "invoke_agent",
    "model": "chat",
    "tool": "execute_tool",
    "retrieval": "retrieval",
}
_PROVIDER_NAMES = {"google": "gcp.gemini", "bedrock": "aws.bedrock", "mistral": "mistral_ai", "xai": "x_ai"}
_COMMAND_PREFIXES = ("cmd", "acp")
_PROVIDER_AND_MODEL = re.compile(r"([a-z-]+):(?!latest$|\d)(.+)", re.S)  # In `qwen3:8b` the colon starts a tag.
_MAX_CONTENT_LENGTH = 60_000


def trace_id(top: RunStarted) -> int:
    """Every process that works on the run computes the same id."""
    return _hash_to_int(f"{top.id} {top.at.isoformat()}", 16)


def span_id(span: Span) -> int:
    return _hash_to_int(span.key, 8)


def _hash_to_int(text: str, size: int) -> int:
    return int.from_bytes(hashlib.sha256(text.encode()).digest()[:size])


def model_attributes(span: Span) -> Attributes:
    if not span.conversation:
        return {}
    model = span.conversation.model
    prefix = model.partition(":")[0]
    qualified = _PROVIDER_AND_MODEL.fullmatch(model)
    if prefix in _COMMAND_PREFIXES:  # The rest is the user's command, which counts as content.
        provider = model = prefix
    elif qualified:
        provider = _PROVIDER_NAMES.get(qualified[1], qualified[1])
        model = qualified[2]
    else:  # A bare name is a model of an OpenAI-compatible endpoint, or an outside agent.
        provider = "openai"
    return {"gen_ai.provider.name": provider, "gen_ai.request.model": model}


def span_name(span: Span, run: RunStarted) -> str:
    match span.kind:
        case "phase":
            return span.name
        case "run":
            target = run.workflow
        case "model":
            target = model_attributes(span).get("gen_ai.request.model", "")
        case "check":
            target = ""
        case _:
            target = span.name
    return f"{_OPERATIONS.get(span.kind, span.kind)} {target}".strip()


def span_attributes(span: Span, run: RunStarted, with_content: bool) -> Attributes:
    attributes = {
        "pawl.run.id": run.id,
        "pawl.workflow": run.workflow,
        "pawl.span.kind": span.kind,
        "pawl.time.use": span.use,
        "pawl.cost.usd": span.spend.cost,
        "error.type": span.error,
        "gen_ai.operation.name": _OPERATIONS.get(span.kind),
        **model_attributes(span),
    }
    if span.kind == "run":
        attributes["gen_ai.workflow.name"] = run.workflow
    if span.conversation:
        attributes["gen_ai.agent.name"] = span.conversation.role
        attributes["gen_ai.conversation.id"] = f"{run.id}/{span.conversation.conversation}"
    if span.kind == "tool" or span.call_id:
        attributes["gen_ai.tool.name"] = span.name
        attributes["gen_ai.tool.call.id"] = span.call_id or None
    if span.reply and span.reply.usage:
        usage = span.reply.usage
        attributes |= {
            "gen_ai.response.finish_reasons": [_finish_reason(span.reply)],
            "gen_ai.usage.input_tokens": usage.input_tokens,
            "gen_ai.usage.output_tokens": usage.output_tokens,
            "gen_ai.usage.cache_read.input_tokens": usage.cache_read_tokens,
            "gen_ai.usage.cache_creation.input_tokens": usage.cache_write_tokens,
        }
    if with_content:
        attributes |= _content_attributes(span, run)
    return {name: value for name, value in attributes.items() if value is not None}


def _content_attributes(span: Span, run: RunStarted) -> Attributes:
    """The prompt appears once, on its agent's span, and not again on each model call."""
    if span.kind == "run":
        return {"pawl.run.title": run.title}
    if span.kind == "check":  # A planner may have written the command.
        return {"pawl.check.command": span.name}
    if span.kind == "agent" and span.conversation:
        brief = span.conversation.brief
        system = _message_part(TextPart(text=brief.system))
        prompt = _message_part(TextPart(text=brief.prompt))
        return {
            "gen_ai.system_instructions": _to_json([system]),
            "gen_ai.input.messages": _to_json([{"role": "user", "parts": [prompt]}]),
        }
    if span.reply:
        parts = [_message_part(part) for part in span.reply.parts]
        message = {"role": "assistant", "parts": parts, "finish_reason": _finish_reason(span.reply)}
        return {"gen_ai.output.messages": _to_json([message])}
    texts = {"gen_ai.tool.call.arguments": span.arguments, "gen_ai.tool.call.result": span.result}
    return {name: clip(text, _MAX_CONTENT_LENGTH) for name, text in texts.items() if text}


def _finish_reason(reply: ModelReply) -> str:
    if reply.cut_off:
        return "length"
    if reply.calls:
        return "tool_call"
    return "stop"


def _message_part(part: ReplyPart) -> dict[str, str]:
    if isinstance(part, TextPart):
        return {"type": "text", "content": clip(part.text, _MAX_CONTENT_LENGTH)}
    if isinstance(part, ThoughtPart):
        return {"type": "reasoning", "content": clip(part.text, _MAX_CONTENT_LENGTH)}
    arguments = clip(part.arguments, _MAX_CONTENT_LENGTH)
    return {"type": "tool_call", "id": part.id, "name": part.name, "arguments": arguments}


def _to_json(value: object) -> str:
    return json.dumps(value, ensure_ascii=False)
