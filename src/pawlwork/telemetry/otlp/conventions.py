"""Names and attributes for spans. What people and models wrote goes into them only on request."""

import hashlib
import json
import re
from typing import Any

from pawlwork.engine.events import RunStarted
from pawlwork.models.messages import ModelReply, ReplyPart, TextPart, ThoughtPart
from pawlwork.telemetry.spans import Span
from pawlwork.text import clip

Attributes = dict[str, Any]

OPERATIONS = {
    "run": "invoke_workflow",
    "agent": "invoke_agent",
    "model": "chat",
    "tool": "execute_tool",
    "retrieval": "retrieval",
}
_PROVIDERS = {"google": "gcp.gemini", "bedrock": "aws.bedrock", "mistral": "mistral_ai", "xai": "x_ai", "": "openai"}
_OWN_COMMANDS = ("cmd", "acp")
_NAMED = re.compile(r"([a-z-]+):(?!latest$|\d)(.+)", re.S)  # In `qwen3:8b` the colon starts a tag.
_LONGEST_CONTENT = 60_000


def _number(text: str, size: int) -> int:
    return int.from_bytes(hashlib.sha256(text.encode()).digest()[:size])


def trace_id(top: RunStarted) -> int:
    """Any process that takes the run up comes to the same one."""
    return _number(f"{top.id} {top.at.isoformat()}", 16)


def span_id(span: Span) -> int:
    return _number(span.key, 8)


def model_of(span: Span) -> Attributes:
    """A bare name is that of an OpenAI-compatible endpoint, or of an outside agent. A user's command is content."""
    if not span.opened:
        return {}
    if (kind := span.opened.model.partition(":")[0]) in _OWN_COMMANDS:
        return {"gen_ai.provider.name": kind, "gen_ai.request.model": kind}
    provider, name = named.groups() if (named := _NAMED.fullmatch(span.opened.model)) else ("", span.opened.model)
    return {"gen_ai.provider.name": _PROVIDERS.get(provider, provider), "gen_ai.request.model": name}


def name_of(span: Span, run: RunStarted) -> str:
    subjects = {"run": run.workflow, "model": model_of(span).get("gen_ai.request.model", ""), "check": ""}
    subject = subjects.get(span.kind, span.name)
    return span.name if span.kind == "phase" else f"{OPERATIONS.get(span.kind, span.kind)} {subject}".strip()


def attributes_of(span: Span, run: RunStarted, with_content: bool) -> Attributes:
    usage = span.reply and span.reply.usage
    values = {
        "pawl.run.id": run.id,
        "pawl.workflow": run.workflow,
        "pawl.span.kind": span.kind,
        "pawl.time.use": span.use,
        "pawl.cost.usd": span.spend.cost,
        "error.type": span.error,
        "gen_ai.operation.name": OPERATIONS.get(span.kind),
        **model_of(span),
    }
    if span.kind == "run":
        values["gen_ai.workflow.name"] = run.workflow
    if span.opened:
        values["gen_ai.agent.name"] = span.opened.role
        values["gen_ai.conversation.id"] = f"{run.id}/{span.opened.conversation}"
    if span.kind == "tool" or span.call_id:
        values |= {"gen_ai.tool.name": span.name, "gen_ai.tool.call.id": span.call_id or None}
    if span.reply and usage:
        values |= {
            "gen_ai.response.finish_reasons": [_finish_reason(span.reply)],
            "gen_ai.usage.input_tokens": usage.input_tokens,
            "gen_ai.usage.output_tokens": usage.output_tokens,
            "gen_ai.usage.cache_read.input_tokens": usage.cache_read_tokens,
            "gen_ai.usage.cache_creation.input_tokens": usage.cache_write_tokens,
        }
    values |= _content_of(span, run) if with_content else {}
    return {name: value for name, value in values.items() if value is not None}


def _content_of(span: Span, run: RunStarted) -> Attributes:
    """The prompt stands once, on its agent, and not again on each of its calls."""
    if span.kind == "run":
        return {"pawl.run.title": run.title}
    if span.kind == "check":  # A planner may have written its command.
        return {"pawl.check.command": span.name}
    if span.kind == "agent" and span.opened:
        brief = span.opened.brief
        return {
            "gen_ai.system_instructions": _json([_part(TextPart(text=brief.system))]),
            "gen_ai.input.messages": _json([{"role": "user", "parts": [_part(TextPart(text=brief.prompt))]}]),
        }
    if span.reply:
        reason = _finish_reason(span.reply)
        message = {"role": "assistant", "parts": list(map(_part, span.reply.parts)), "finish_reason": reason}
        return {"gen_ai.output.messages": _json([message])}
    texts = {"gen_ai.tool.call.arguments": span.arguments, "gen_ai.tool.call.result": span.result}
    return {name: clip(text, _LONGEST_CONTENT) for name, text in texts.items() if text}


def _finish_reason(reply: ModelReply) -> str:
    return "length" if reply.cut_off else "tool_call" if reply.calls else "stop"


def _part(part: ReplyPart) -> dict[str, str]:
    if isinstance(part, TextPart | ThoughtPart):
        return {
            "type": "text" if isinstance(part, TextPart) else "reasoning",
            "content": clip(part.text, _LONGEST_CONTENT),
        }
    return {"type": "tool_call", "id": part.id, "name": part.name, "arguments": clip(part.arguments, _LONGEST_CONTENT)}


def _json(value: object) -> str:
    return json.dumps(value, ensure_ascii=False)
