"""A tool that a model can call: a name, a schema for its arguments, and a function."""

import inspect
import json
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any, Generic, TypeVar

from pydantic import BaseModel, ValidationError

from pawlwork.agent.events import CommandStatus, ToolKind
from pawlwork.errors import ToolError
from pawlwork.models.messages import ToolSpec

ArgumentsT = TypeVar("ArgumentsT", bound=BaseModel)

_MAX_PROBLEMS_SHOWN = 5
_GENEROUS_LIMITS = {"maxLength": 300, "maxItems": 30, "maxProperties": 30}
_OBVIOUS_LIMITS = [
    ("minLength", 1),
    ("minItems", 1),
    ("minimum", 0),
    ("exclusiveMinimum", 0),
    ("pattern", r"^[^\x00]*$"),
]


@dataclass(frozen=True)
class CommandReport:
    """A tool that runs a command returns this in place of plain text, so that the stall rules know how it ended."""

    text: str
    status: CommandStatus


async def _acknowledge(arguments: BaseModel) -> str:
    return "Received."


@dataclass(frozen=True)
class Tool(Generic[ArgumentsT]):
    """The docstring of the `arguments` class is the description that the model reads.

    `kind` decides what happens to a call that a crash interrupted. A `read` or `conclude` call is made again, and a
    `run` call is reported to the model as interrupted. An `edit` call is made again, unless its `fingerprint` has
    changed, which shows that it took effect.
    """

    name: str
    kind: ToolKind
    arguments: type[ArgumentsT]
    use: Callable[[ArgumentsT], Awaitable[str | CommandReport]] = _acknowledge
    fingerprint: Callable[[ArgumentsT], str] | None = None
    declared_spec: ToolSpec | None = None  # For a tool that brings its own schema, as an MCP server's does.

    @property
    def spec(self) -> ToolSpec:
        return self.declared_spec or _make_spec(self.name, self.arguments)

    def without(self, *names: str) -> "Tool[ArgumentsT]":
        """Leaves optional arguments out of the schema, where they have no use and would cost tokens in each request."""
        spec = self.spec
        properties = {name: schema for name, schema in spec.parameters["properties"].items() if name not in names}
        return replace(self, declared_spec=replace(spec, parameters=spec.parameters | {"properties": properties}))

    def parse(self, written: str) -> ArgumentsT:
        """Validate the arguments as the model wrote them."""
        try:
            values = json.loads(written.strip() or "{}", strict=False)
            return self.arguments.model_validate(values)
        except ValidationError as error:
            raise ToolError(f"Bad arguments for {self.name}: {_describe_problems(error)}") from None
        except (ValueError, RecursionError):
            raise ToolError(f"The arguments for {self.name} are not complete JSON. Send the call again.") from None


def _describe_problems(error: ValidationError) -> str:
    descriptions = []
    for problem in error.errors()[:_MAX_PROBLEMS_SHOWN]:
        field = ".".join(str(part) for part in problem["loc"])
        descriptions.append(f"{field}: {problem['msg']}")
    return "; ".join(descriptions)


@lru_cache(256)
def _make_spec(name: str, arguments: type[BaseModel]) -> ToolSpec:
    schema = arguments.model_json_schema()
    schema.pop("description", None)
    definitions = schema.pop("$defs", {})
    description = inspect.cleandoc(arguments.__doc__ or "")
    return ToolSpec(name, description, _simplify_schema(schema, definitions))


def _simplify_schema(schema: Any, definitions: dict[str, Any]) -> Any:
    """Remove references, titles, defaults and null branches, which small model servers do not handle."""
    if isinstance(schema, list):
        return [_simplify_schema(item, definitions) for item in schema]
    if not isinstance(schema, dict):
        return schema
    if "$ref" in schema:
        name = schema["$ref"].rpartition("/")[2]
        own_keys = {key: value for key, value in schema.items() if key != "$ref"}
        return _simplify_schema(definitions[name] | own_keys, definitions)
    branches = [branch for branch in schema.get("anyOf", []) if branch != {"type": "null"}]
    if branches:
        other_keys = {key: value for key, value in schema.items() if key != "anyOf"}
        schema = _simplify_schema(branches[0], definitions) | other_keys
    simplified = {}
    for key, value in schema.items():
        # A dict under one of these keys is the schema of an argument that has that name.
        if key in ("title", "default") and not isinstance(value, dict):
            continue
        if not _is_only_a_safeguard(key, value):
            simplified[key] = _simplify_schema(value, definitions)
    return simplified


def _is_only_a_safeguard(key: str, value: object) -> bool:
    """No sensible call meets such a limit, which would cost tokens in every request. The call is still held to it."""
    if key in _GENEROUS_LIMITS:
        return isinstance(value, int) and value >= _GENEROUS_LIMITS[key]
    return (key, value) in _OBVIOUS_LIMITS or key == "propertyNames"
