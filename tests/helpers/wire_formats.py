"""The three wire formats of the scripted model: what each accepts, and how each streams."""

import json
import uuid
from dataclasses import dataclass
from itertools import pairwise

_ROLES = {
    "You grade one answer": "judge",
    "An agent failed the tasks": "note_writer",
    "You plan": "planner",
    "You review": "reviewer",
    "A round of work": "reflector",
    "You check": "checker",
}
_ROLES |= {"You route": "router", "You read a team": "rule_reader", "You evaluate": "evaluator"}


@dataclass
class Seen:
    """One request, whatever its format."""

    body: dict
    system: str
    prompt: str
    step: int
    results: list
    last_message: str
    tools: list
    headers: object = None

    @property
    def role(self):
        return next((role for start, role in _ROLES.items() if self.system.startswith(start)), "editor")


def for_path(path):
    return Messages if "/messages" in path else Responses if "/responses" in path else ChatCompletions


def _text(content):
    return content if isinstance(content, str) else "".join(block.get("text", "") for block in content or [])


def _pieces(text, count=2):
    cuts = [len(text) * number // count for number in range(count + 1)]
    return [text[start:end] for start, end in pairwise(cuts) if start < end]


class ChatCompletions:
    @staticmethod
    def read(body, demands_reasoning):
        system, *messages = body["messages"]
        assert messages[0]["role"] == "user", "the user must speak first"
        assert messages[-1]["role"] != "assistant", "the history ends with the assistant"
        open_calls, ids = [], set()
        for message in messages:
            if message["role"] == "tool":
                assert message["tool_call_id"] in open_calls, "a result without a call"
                open_calls.remove(message["tool_call_id"])
                continue
            assert not open_calls, "a call without a result"
            assert message.get("content") or message.get("tool_calls"), "an empty message"
            for call in message.get("tool_calls", []):
                assert body.get("tools"), "calls in a request without tools"
                assert call["id"] not in ids, "a call's id is used twice"
                assert message.get("reasoning_content") or not demands_reasoning, "reasoning_content is missing"
                assert _is_object(call["function"]["arguments"]), "a call's arguments are not a JSON object"
                open_calls.append(call["id"])
                ids.add(call["id"])
        assert not open_calls, "a call without a result"
        return Seen(
            body,
            _text(system["content"]),
            _text(messages[0]["content"]),
            sum(message["role"] == "assistant" for message in messages),
            [message["content"] for message in messages if message["role"] == "tool"],
            _text(messages[-1]["content"]),
            [tool["function"]["name"] for tool in body.get("tools", [])],
        )

    @staticmethod
    def stream(answer, seen, usage):
        def chunk(delta, finish=None):
            choices = [{"index": 0, "delta": delta, "finish_reason": finish}]
            return {"id": "c", "object": "chat.completion.chunk", "created": 1, "model": "m", "choices": choices}

        yield chunk({"role": "assistant"})
        yield from (chunk({"reasoning_content": piece}) for piece in _pieces(answer.thinking, answer.pieces))
        yield from (chunk({"content": piece}) for piece in _pieces(answer.text, answer.pieces))
        for index, (name, arguments) in enumerate(answer.calls):
            # Some servers number calls from 0 in every reply.
            yield chunk(
                {"tool_calls": [{"index": index, "id": f"call_{index}{answer.id_suffix}", "function": {"name": name}}]}
            )
            for piece in _pieces(arguments):
                yield chunk({"tool_calls": [{"index": index, "function": {"arguments": piece}}]})
        if answer.broken == "error":
            yield {"error": {"message": "the model fell over", "type": "server_error"}}
        if not answer.broken:
            yield chunk({}, answer.finish or ("tool_calls" if answer.calls else "stop"))
            counts = {"prompt_tokens": usage[0], "completion_tokens": usage[1], "total_tokens": sum(usage)}
            yield chunk({}) | {"choices": [], "usage": counts}


def whole(answer):
    """A chat completion that is not streamed, as some outside agents ask for."""
    calls = [
        {"id": f"call_{uuid.uuid4().hex}", "type": "function", "function": {"name": name, "arguments": arguments}}
        for name, arguments in answer.calls
    ]
    message = {"role": "assistant", "content": answer.text, **({"tool_calls": calls} if calls else {})}
    choices = [{"index": 0, "message": message, "finish_reason": "tool_calls" if calls else "stop"}]
    usage = {"prompt_tokens": 100, "completion_tokens": 20, "total_tokens": 120}
    return {"id": "c", "object": "chat.completion", "created": 1, "model": "m", "choices": choices, "usage": usage}


def unchecked(body):
    """An outside agent's request. Its form is that agent's own affair."""
    messages = body["messages"]
    system, asked = (
        "\n".join(_text(message["content"]) for message in messages if message["role"] == role)
        for role in ("system", "user")
    )
    steps = sum(message["role"] == "assistant" for message in messages)
    results = [_text(message["content"]) for message in messages if message["role"] == "tool"]
    tools = [tool["function"]["name"] for tool in body.get("tools", [])]
    return Seen(body, system, asked, steps, results, _text(messages[-1]["content"]), tools)


def _is_object(text):
    try:
        return isinstance(json.loads(text), dict)
    except ValueError:
        return False


class Messages:
    @staticmethod
    def read(body, demands_reasoning):
        messages, open_calls, results = body["messages"], set(), []
        assert body["stream"] and body["max_tokens"] > 0, "not streamed, or no max_tokens"
        roles = [message["role"] for message in messages]
        assert roles == ["user", "assistant"] * (len(roles) // 2) + ["user"], "roles must alternate"
        for message in messages:
            blocks = message["content"]
            assert blocks and all(b["text"].strip() for b in blocks if b["type"] == "text"), "an empty block"
            answered = [block for block in blocks if block["type"] == "tool_result"]
            assert {block["tool_use_id"] for block in answered} == open_calls, "calls and results do not match"
            results += [_text(block["content"]) for block in answered]
            open_calls = {block["id"] for block in blocks if block["type"] == "tool_use"}
            if open_calls and demands_reasoning:
                assert blocks[0].get("signature") == f"signed:{blocks[0].get('thinking')}", "thinking was altered"
        tools = [tool["name"] for tool in body.get("tools", [])]
        first, last = (_text(messages[index]["content"]) for index in (0, -1))
        return Seen(body, _text(body["system"]), first, len(messages) // 2, results, last, tools)

    @staticmethod
    def stream(answer, seen, usage):
        message = {"id": "m", "type": "message", "role": "assistant", "model": seen.body["model"], "content": []}
        yield {"type": "message_start", "message": message | {"usage": {"input_tokens": usage[0], "output_tokens": 1}}}
        blocks = []
        if answer.thinking:
            deltas = [
                {"type": "thinking_delta", "thinking": piece} for piece in _pieces(answer.thinking, answer.pieces)
            ]
            deltas.append({"type": "signature_delta", "signature": f"signed:{answer.thinking}"})
            blocks.append(({"type": "thinking", "thinking": "", "signature": ""}, deltas))
        if answer.text:
            deltas = [{"type": "text_delta", "text": piece} for piece in _pieces(answer.text, answer.pieces)]
            blocks.append(({"type": "text", "text": ""}, deltas))
        for index, (name, arguments) in enumerate(answer.calls):
            deltas = [{"type": "input_json_delta", "partial_json": piece} for piece in _pieces(arguments)]
            blocks.append(({"type": "tool_use", "id": f"toolu_{seen.step}_{index}", "name": name, "input": {}}, deltas))
        for index, (block, deltas) in enumerate(blocks):
            yield {"type": "content_block_start", "index": index, "content_block": block}
            yield from ({"type": "content_block_delta", "index": index, "delta": delta} for delta in deltas)
            yield {"type": "content_block_stop", "index": index}
        if answer.broken == "error":
            yield {"type": "error", "error": {"type": "overloaded_error", "message": "Overloaded"}}
        if not answer.broken:
            delta = {"stop_reason": answer.finish or ("tool_use" if answer.calls else "end_turn")}
            yield {"type": "message_delta", "delta": delta, "usage": {"output_tokens": usage[1]}}
            yield {"type": "message_stop"}


class Responses:
    @staticmethod
    def read(body, demands_reasoning):
        system, *items = body["input"]
        calls = [item["call_id"] for item in items if item.get("type") == "function_call"]
        outputs = [item for item in items if item.get("type") == "function_call_output"]
        assert calls == [output["call_id"] for output in outputs], "calls and results do not match"
        thoughts = [item for item in items if item.get("type") == "reasoning" and item["encrypted_content"]]
        assert len(thoughts) == len(calls) or not demands_reasoning, "a call came without its reasoning"
        results, tools = [output["output"] for output in outputs], [tool["name"] for tool in body.get("tools", [])]
        return Seen(body, _text(system["content"]), _text(items[0]["content"]), len(calls), results, "", tools)

    @staticmethod
    def stream(answer, seen, usage):
        response = {"id": "resp", "object": "response", "created_at": 1, "model": seen.body["model"], "output": []}
        events, items = [{"type": "response.created", "response": response | {"status": "in_progress"}}], []
        if answer.thinking:
            items.append({"type": "reasoning", "id": f"rs_{seen.step}", "summary": [], "encrypted_content": "sealed"})
        for index, (name, arguments) in enumerate(answer.calls):
            ids = {"id": f"fc_{seen.step}_{index}", "call_id": f"call_{seen.step}_{index}"}
            items.append({"type": "function_call", **ids, "name": name, "arguments": arguments})
        for index, item in enumerate(items):
            events += [
                {"type": f"response.output_item.{s}", "output_index": index, "item": item} for s in ("added", "done")
            ]
        if answer.text:
            place = {"item_id": "msg", "output_index": len(items), "content_index": 0, "logprobs": []}
            events.append({"type": "response.output_text.delta", "delta": answer.text, **place})
        if not answer.broken:
            counts = {"input_tokens": usage[0], "output_tokens": usage[1], "total_tokens": sum(usage)}
            done = response | {"status": "completed", "output": items, "usage": counts}
            events.append({"type": "response.completed", "response": done})
        return [event | {"sequence_number": number} for number, event in enumerate(events)]
