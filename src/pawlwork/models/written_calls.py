"""Finds tool calls that a model wrote into its text, as XML or JSON, and leaves quoted ones alone."""

import json
import re
from collections.abc import Mapping, Sequence
from typing import Any

from pawlwork.models.messages import ToolCall, ToolSpec

_WRAPPER = re.compile(r"</?(?:tool_calls?|function_calls)>|\[TOOL_CALLS\]|<\|python_tag\|>|\s+")
_ELEMENT = re.compile(r"<(function|invoke)(?:=| name=)\"?([\w.-]+)\"?>(.*?)</\1>", re.S)
_PARAMETER = re.compile(r"<parameter(?:=| name=)\"?([\w.-]+)\"?>\n?(.*?)\n?</parameter>", re.S)
_NAMED_ELEMENT = re.compile(r"<(\w+)>\n?(.*?)\n?</\1>", re.S)
_OPENING = re.compile(r"^[ \t]{0,3}[<{\[]|<tool_call>|<function_calls>", re.M)
_FENCE = re.compile(r"^[ \t]*(```|~~~)", re.M)
_WHOLLY_FENCED = re.compile(r"\s*```\w*\n(.*)\n```\s*", re.S)
_ANNOUNCES_QUOTE = re.compile(
    r"\b(examples?|e\.g|for instance|such as|looks? like|like (this|so)|would(?! like)|could|syntax|format|never"
    r"|printed|(not|n't) (going to )?(run|execute|call|use))\b|n't (run|execute|call|use)\b",
    re.I,
)
_LEADING_CALLS = re.compile(r"(\s*<tool_call>.*?</tool_call>)+", re.S)
_MOST_OPENINGS = 50

_Tools = Mapping[str, ToolSpec]


def split_written_calls(text: str, tools: Sequence[ToolSpec]) -> tuple[str, list[ToolCall]]:
    """The text around the calls, and the calls.

    A model that means a call opens with it in tags, or stops after it. One in the middle of a sentence, in
    a code block amid prose, or announced as an example, is being talked about.
    """
    known = {tool.name: tool for tool in tools}
    if (fenced := _WHOLLY_FENCED.fullmatch(text)) and (calls := _calls_to_the_end(fenced[1], 0, known)):
        return "", calls
    if (leading := _LEADING_CALLS.match(text)) and (calls := _calls_to_the_end(leading[0], 0, known)):
        return text[leading.end() :].strip(), calls
    for opening in list(_OPENING.finditer(text))[:_MOST_OPENINGS]:
        if calls := _calls_to_the_end(text, opening.start(), known):
            before = text[: opening.start()].rstrip()
            last_sentence = re.split(r"\n|[.!?] (?=[A-Z])", before)[-1]
            in_quote = len(_FENCE.findall(before)) % 2 or before.rpartition("\n")[2].lstrip().startswith(">")
            mid_sentence = re.search(r"[^\s.!?:][ \t]*\Z", text[: opening.start()][-200:])
            if in_quote or mid_sentence or _ANNOUNCES_QUOTE.search(last_sentence):
                break
            return before, calls
    return text, []


def _calls_to_the_end(text: str, position: int, tools: _Tools) -> list[ToolCall]:
    calls: list[ToolCall] = []
    while position < len(text):
        if skipped := _WRAPPER.match(text, position):
            position = skipped.end()
            continue
        found, position = _json_calls(text, position) if text[position] in "{[" else _xml_call(text, position, tools)
        if not found or any(call.name not in tools for call in found):
            return []
        calls += found
    return calls


def _json_calls(text: str, position: int) -> tuple[list[ToolCall], int]:
    try:
        value, end = json.JSONDecoder(strict=False).raw_decode(text, position)
    except (ValueError, RecursionError):
        return [], position
    calls = []
    for item in value if isinstance(value, list) else [value]:
        if isinstance(item, dict) and isinstance(item.get("function"), dict):
            item = item["function"]
        if not isinstance(item, dict) or not isinstance(name := item.get("name", item.get("tool")), str):
            return [], position
        arguments: object = next((item[key] for key in ("arguments", "parameters", "args", "input") if key in item), {})
        written = arguments if isinstance(arguments, str) else json.dumps(arguments, ensure_ascii=False)
        calls.append(ToolCall(name=name, arguments=written))
    return calls, end


def _xml_call(text: str, position: int, tools: _Tools) -> tuple[list[ToolCall], int]:
    if element := _ELEMENT.match(text, position):
        name, body, pairs = element[2], element[3], _PARAMETER.findall(element[3])
    elif element := _NAMED_ELEMENT.match(text, position):
        name, body, pairs = element[1], element[2], _NAMED_ELEMENT.findall(element[2])
    if not element or name not in tools:
        return [], position
    if body.lstrip().startswith("{"):
        return [ToolCall(name=name, arguments=body.strip())], element.end()
    schemas = tools[name].parameters.get("properties", {})
    arguments = {key: _typed(value, schemas.get(key, {})) for key, value in pairs}
    return [ToolCall.from_arguments(name, arguments)], element.end()


def _typed(value: str, schema: Mapping[str, Any]) -> object:
    """XML has only text; lists and objects come as JSON inside it."""
    try:
        return json.loads(value) if schema.get("type") in ("array", "object") else value
    except (ValueError, RecursionError):
        return value
