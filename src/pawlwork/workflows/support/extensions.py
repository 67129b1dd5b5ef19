"""The operator's own tools and hooks. `Desk` inherits the decorators `tool` and `after_step` from here."""

import asyncio
import inspect
import json
import logging
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar, get_type_hints

from pydantic import BaseModel, create_model

from pawlwork.agent.tools import Tool
from pawlwork.errors import PawlError, ToolError
from pawlwork.models.messages import ModelTurn
from pawlwork.redaction import redact
from pawlwork.text import clip, one_line
from pawlwork.workflows.support.question import Question

_Function = TypeVar("_Function", bound=Callable[..., Any])

_BUILT_IN_TOOLS = ("search", "get_page", "checker", "remember")
_MAX_RESULT_CHARACTERS = 16_000
_log = logging.getLogger("pawlwork.support")


@dataclass(frozen=True)
class SupportToolCall:
    name: str
    arguments: Mapping[str, Any]
    result: str
    ok: bool


@dataclass(frozen=True)
class SupportStep:
    """What a hook is given: one reply of the model, with the results of its tool calls."""

    run: str
    question: Question
    text: str
    calls: Sequence[SupportToolCall]


class Extensions:
    def __init__(self) -> None:
        self._argument_models: dict[Callable[..., Any], type[BaseModel]] = {}
        self._hooks: list[Callable[[SupportStep], Any]] = []

    def tool(self, function: _Function) -> _Function:
        """Add a tool. The model sees its docstring and typed parameters, except `account`, which Pawlwork fills in."""
        name = function.__name__
        types = get_type_hints(function, include_extras=True)
        is_name_taken = name in _BUILT_IN_TOOLS or any(tool.__name__ == name for tool in self._argument_models)
        if not function.__doc__ or is_name_taken:
            raise PawlError(f"The tool {name} needs a docstring, and a name that no other tool has.")
        fields: dict[str, Any] = {}
        for parameter in inspect.signature(function).parameters.values():
            if parameter.name != "account":
                default = ... if parameter.default is parameter.empty else parameter.default
                fields[parameter.name] = (types.get(parameter.name, str), default)
        self._argument_models[function] = create_model(name, __doc__=function.__doc__, **fields)
        return function

    def after_step(self, function: _Function) -> _Function:
        """Add a hook that is given each `SupportStep`. The next step waits for it, and goes ahead even if it fails."""
        self._hooks.append(function)
        return function

    def tools_for(self, question: Question, on_result: Callable[[str], None]) -> list[Tool[Any]]:
        """Bind the tools to one turn. `on_result` is given the part of each result that counts as a source."""
        tools = []
        for function, argument_model in self._argument_models.items():
            tools.append(_bind_tool(function, argument_model, question, on_result))
        return tools

    async def run_hooks(self, run_id: str, question: Question, turn: ModelTurn) -> None:
        calls = []
        for call, result in zip(turn.reply.calls, turn.results, strict=True):
            calls.append(SupportToolCall(call.name, call.parsed_arguments, result.text, result.ok))
        step = SupportStep(run_id, question, turn.reply.text, calls)
        for hook in self._hooks:
            try:
                await _call(hook, step)
            except Exception as error:  # noqa: BLE001 - it is the operator's code.
                _log_failure(hook, error)


def _bind_tool(
    function: Callable[..., Any], argument_model: type[BaseModel], question: Question, on_result: Callable[[str], None]
) -> Tool[Any]:
    takes_account = "account" in inspect.signature(function).parameters

    async def run_tool(arguments: BaseModel) -> str:
        keywords = dict(arguments)
        if takes_account:
            keywords["account"] = question.account
        try:
            result = await _call(function, **keywords)
        except ToolError:
            raise
        except Exception as error:  # noqa: BLE001 - its message is for the operator, and not for a customer.
            _log_failure(function, error)
            raise ToolError("This tool does not work at the moment.") from None
        if not isinstance(result, str):
            result = json.dumps(result, ensure_ascii=False, default=str)
        text = clip(result, _MAX_RESULT_CHARACTERS)
        on_result(_without_echoed_arguments(text, arguments))
        return text

    return Tool(function.__name__, "read", argument_model, run_tool)


async def _call(function: Callable[..., Any], /, *arguments: object, **keywords: object) -> Any:
    """A function that is not async runs in a thread, so that it does not hold up other customers."""
    if inspect.iscoroutinefunction(function):
        return await function(*arguments, **keywords)
    return await asyncio.to_thread(function, *arguments, **keywords)


def _without_echoed_arguments(result: str, arguments: BaseModel) -> str:
    """A customer can steer the arguments, so whatever a result repeats of them is not the company's word."""
    for _, value in arguments:
        plain = str(value)
        if not plain:
            continue
        json_escaped = json.dumps(plain, ensure_ascii=False)[1:-1]
        for spelling in {plain, json_escaped}:
            result = re.sub(rf"(?<![\w.]){re.escape(spelling)}(?!\w|\.\d)", "…", result)
    return result


def _log_failure(function: Callable[..., Any], error: Exception) -> None:
    _log.error("%s failed: %s", function.__name__, redact(one_line(repr(error), 500)))
