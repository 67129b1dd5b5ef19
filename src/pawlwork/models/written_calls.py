"""Finds the tool calls that a model wrote into its text as XML or JSON, and ignores those that it only quotes."""

import json
import re
from collections.abc import Mapping, Sequence
from itertools import islice
from typing import Any, NamedTuple

from pawlwork.models.messages import ToolCall, ToolSpec

# Where calls can be
_FENCED_REPLY = re.compile(r"\s*```\w*\n(.*)\n```\s*", re.S)
_LEADING_CALLS = re.compile(r"(\s*<tool_call>.*?</tool_call>)+", re.S)
_POSSIBLE_START = re.compile(r"^[ \t]{0,3}[<{\[]|<tool_call>|<function_calls>", re.M)
_MAX_STARTS_TRIED = 50

# How calls are written
_WRAPPER = re.compile(r"</?(?:tool_calls?|function_calls)>|\[TOOL_CALLS\]|<\|python_tag\|>|\s+")
_CALL_ELEMENT = re.compile(r"<(function|invoke)(?:=| name=)\"?([\w.-]+)\"?>(.*?)</\1>", re.S)
_PARAMETER_ELEMENT = re.compile(r"<parameter(?:=| name=)\"?([\w.-]+)\"?>\n?(.*?)\n?</parameter>", re.S)
_NAMED_ELEMENT = re.compile(r"<(\w+)>\n?(.*?)\n?</\1>", re.S)
_ARGUMENTS_KEYS = ("arguments", "parameters", "args", "input")

# Signs in the preceding text that a call is only quoted
_FENCE = re.compile(r"^[ \t]*(```|~~~)", re.M)
_UNFINISHED_SENTENCE = re.compile(r"[^\s.!?:][ \t]*\Z")
_SENTENCE_BREAK = re.compile(r"\n|[.!?] (?=[A-Z])")
_ANNOUNCES_QUOTE = re.compile(
    r"\b(examples?|e\.g|for instance|such as|looks? like|like (this|so)|would(?! like)|could|syntax|format|never"
    r"|printed|(not|n't) (going to )?(run|execute|call|use))\b|n't (run|execute|call|use)\b",
    re.I,
)

_ToolsByName = Mapping[str, ToolSpec]


class _ParsedCalls(NamedTuple):
    calls: list[ToolCall]
    end: int  # The position in the text after them.


def split_written_calls(text: str, tools: Sequence[ToolSpec]) -> tuple[str, list[ToolCall]]:
    """Return the text without the calls, and the calls.

    A model that intends a call either opens its reply with it, in tags, or ends its reply with it. A call is only
    quoted if it is in the middle of a sentence, in a code block among prose, or announced as an example.
    """
    tools_by_name = {tool.name: tool for tool in tools}

    fenced = _FENCED_REPLY.fullmatch(text)
    if fenced:
        calls = _parse_to_end(fenced[1], 0, tools_by_name)
        if calls:
            return "", calls

    leading = _LEADING_CALLS.match(text)
    if leading:
        calls = _parse_to_end(leading[0], 0, tools_by_name)
        if calls:
            return text[leading.end() :].strip(), calls

    for start in islice(_POSSIBLE_START.finditer(text), _MAX_STARTS_TRIED):
        calls = _parse_to_end(text, start.start(), tools_by_name)
        if not calls:
            continue
        preceding = text[: start.start()]
        if _introduces_a_quote(preceding):
            break
        return preceding.rstrip(), calls
    return text, []


def calls_in_code_block(text: str, tools: Sequence[ToolSpec]) -> list[ToolCall]:
    """The calls in the first code block that holds only calls."""
    tools_by_name = {tool.name: tool for tool in tools}
    for block in text.split("```")[1::2]:
        calls = _parse_to_end(block.partition("\n")[2], 0, tools_by_name)
        if calls:
            return calls
    return []


def _introduces_a_quote(preceding: str) -> bool:
    if _UNFINISHED_SENTENCE.search(preceding[-200:]):
        return True
    preceding = preceding.rstrip()
    is_in_code_block = len(_FENCE.findall(preceding)) % 2 == 1
    last_line = preceding.rpartition("\n")[2]
    is_in_block_quote = last_line.lstrip().startswith(">")
    last_sentence = _SENTENCE_BREAK.split(preceding)[-1]
    return is_in_code_block or is_in_block_quote or bool(_ANNOUNCES_QUOTE.search(last_sentence))


def _parse_to_end(text: str, position: int, tools: _ToolsByName) -> list[ToolCall]:
    """The calls from `position` on. There are none unless the rest of the text is only calls to known tools."""
    calls: list[ToolCall] = []
    while position < len(text):
        wrapper = _WRAPPER.match(text, position)
        if wrapper:
            position = wrapper.end()
            continue
        parsed = _parse_json_calls(text, position) or _parse_xml_call(text, position, tools)
        if not parsed or any(call.name not in tools for call in parsed.calls):
            return []
        calls += parsed.calls
        position = parsed.end
    return calls


def _parse_json_calls(text: str, position: int) -> _ParsedCalls | None:
    """Parse one call, or a list of calls."""
    if text[position] not in "{[":
        return None
    try:
        value, end = json.JSONDecoder(strict=False).raw_decode(text, position)
    except (ValueError, RecursionError):
        return None
    items = value if isinstance(value, list) else [value]
    calls = []
    for item in items:
        call = _call_from_json(item)
        if not call:
            return None
        calls.append(call)
    if not calls:
        return None
    return _ParsedCalls(calls, end)


def _call_from_json(item: object) -> ToolCall | None:
    if not isinstance(item, dict):
        return None
    fields = item["function"] if isinstance(item.get("function"), dict) else item
    name = fields.get("name", fields.get("tool"))
    if not isinstance(name, str):
        return None
    arguments: object = {}
    for key in _ARGUMENTS_KEYS:
        if key in fields:
            arguments = fields[key]
            break
    if not isinstance(arguments, str):
        arguments = json.dumps(arguments, ensure_ascii=False)
    return ToolCall(name=name, arguments=arguments)


def _parse_xml_call(text: str, position: int, tools: _ToolsByName) -> _ParsedCalls | None:
    """Parse `<function=NAME>` or `<invoke name="NAME">` with `<parameter>` children, or `<NAME>` with `<KEY>` ones."""
    if element := _CALL_ELEMENT.match(text, position):
        _, name, body = element.groups()
        parameters = _PARAMETER_ELEMENT.findall(body)
    elif element := _NAMED_ELEMENT.match(text, position):
        name, body = element.groups()
        parameters = _NAMED_ELEMENT.findall(body)
    else:
        return None
    if name not in tools:
        return None
    if body.lstrip().startswith("{"):
        return _ParsedCalls([ToolCall(name=name, arguments=body.strip())], element.end())
    schemas = tools[name].parameters.get("properties", {})
    arguments = {key: _parse_xml_value(value, schemas.get(key, {})) for key, value in parameters}
    return _ParsedCalls([ToolCall.from_arguments(name, arguments)], element.end())


def _parse_xml_value(value: str, schema: Mapping[str, Any]) -> object:
    """XML holds only text, so a model writes lists and objects as JSON inside it."""
    if schema.get("type") not in ("array", "object"):
        return value
    try:
        return json.loads(value)
    except (ValueError, RecursionError):
        return value
