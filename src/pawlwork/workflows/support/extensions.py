"""An operator's own tools and hooks."""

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

F = TypeVar("F", bound=Callable[..., Any])

_OWN_NAMES = ("search", "get_page", "checker", "remember")
_LONGEST_RESULT = 16_000
_log = logging.getLogger("pawlwork.support")


@dataclass(frozen=True)
class SupportToolCall:
    name: str
    arguments: Mapping[str, Any]
    result: str
    ok: bool


@dataclass(frozen=True)
class SupportStep:
    """One reply of the model, with what its calls gave."""

    run: str
    question: Question
    text: str
    calls: Sequence[SupportToolCall]


async def _called(function: Callable[..., Any], *values: object, **named: object) -> Any:
    """One that is not async gets a thread, so that it holds up no other customer."""
    if inspect.iscoroutinefunction(function):
        return await function(*values, **named)
    return await asyncio.to_thread(function, *values, **named)


def _without_echoes(result: str, call: BaseModel) -> str:
    """A customer can steer the arguments, so what a result repeats of them is not the company's word."""
    for value in (str(value) for _, value in call):
        for written in {value, json.dumps(value, ensure_ascii=False)[1:-1]} - {""}:
            result = re.sub(rf"(?<![\w.]){re.escape(written)}(?!\w|\.\d)", "…", result)
    return result


def _report(function: Callable[..., Any], error: Exception) -> None:
    _log.error("%s failed: %s", function.__name__, redact(one_line(repr(error), 500)))


class Extensions:
    def __init__(self) -> None:
        self._tools: dict[Callable[..., Any], type[BaseModel]] = {}
        self._hooks: list[Callable[[SupportStep], Any]] = []

    def tool(self, function: F) -> F:
        """Its docstring and typed parameters are what the model sees. Pawlwork fills in a parameter `account`."""
        name, types = function.__name__, get_type_hints(function, include_extras=True)
        if not function.__doc__ or name in (*_OWN_NAMES, *(each.__name__ for each in self._tools)):
            raise PawlError(f"The tool {name} needs a docstring, and a name that no other tool has.")
        fields: dict[str, Any] = {
            key: (types.get(key, str), ... if each.default is each.empty else each.default)
            for key, each in inspect.signature(function).parameters.items()
            if key != "account"
        }
        self._tools[function] = create_model(name, __doc__=function.__doc__, **fields)
        return function

    def after_step(self, function: F) -> F:
        """It is given each `SupportStep`, and the next one waits for it. If it fails, the turn goes on."""
        self._hooks.append(function)
        return function

    def tools_for(self, question: Question, on_result: Callable[[str], None]) -> list[Tool[Any]]:
        def bound(function: Callable[..., Any], arguments: type[BaseModel]) -> Tool[Any]:
            account = {"account": question.account} if "account" in inspect.signature(function).parameters else {}

            async def use(call: BaseModel) -> str:
                try:
                    result = await _called(function, **dict(call), **account)
                except ToolError:
                    raise
                except Exception as error:  # noqa: BLE001 - its message is for the operator, and not for a customer.
                    _report(function, error)
                    raise ToolError("This tool does not work at the moment.") from None
                text = result if isinstance(result, str) else json.dumps(result, ensure_ascii=False, default=str)
                on_result(_without_echoes(text := clip(text, _LONGEST_RESULT), call))
                return text

            return Tool(function.__name__, "read", arguments, use)

        return [bound(*each) for each in self._tools.items()]

    async def tell(self, run: str, question: Question, turn: ModelTurn) -> None:
        made = zip(turn.reply.calls, turn.results, strict=True)
        step = SupportStep(
            run, question, turn.reply.text, [SupportToolCall(c.name, c.parsed_arguments, r.text, r.ok) for c, r in made]
        )
        for hook in self._hooks:
            try:
                await _called(hook, step)
            except Exception as error:  # noqa: BLE001
                _report(hook, error)
