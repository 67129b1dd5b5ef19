"""A tool: a name, a schema for its arguments, and what it does."""

import inspect
import json
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, Generic, TypeVar

from pydantic import BaseModel, ValidationError

from pawlwork.agent.events import ToolKind
from pawlwork.errors import ToolError
from pawlwork.models.messages import ToolSpec

A = TypeVar("A", bound=BaseModel)


async def _accept(arguments: BaseModel) -> str:
    return "Received."


@dataclass(frozen=True)
class Tool(Generic[A]):
    """The docstring of `arguments` is the description that the model reads.

    After a kill, a `read` or `conclude` call is made again and a `run` call is reported as interrupted.
    An `edit` call is made again unless `fingerprint` shows that it took effect.
    """

    name: str
    kind: ToolKind
    arguments: type[A]
    use: Callable[[A], Awaitable[str]] = _accept
    fingerprint: Callable[[A], str] | None = None

    @property
    def spec(self) -> ToolSpec:
        return _spec(self.name, self.arguments)

    def parse(self, written: str) -> A:
        try:
            return self.arguments.model_validate(json.loads(written.strip() or "{}", strict=False))
        except ValidationError as error:
            problems = [f"{'.'.join(map(str, each['loc']))}: {each['msg']}" for each in error.errors()[:5]]
            raise ToolError(f"Bad arguments for {self.name}: {'; '.join(problems)}") from None
        except (ValueError, RecursionError):
            raise ToolError(f"The arguments for {self.name} are not complete JSON. Send the call again.") from None


@lru_cache(256)
def _spec(name: str, arguments: type[BaseModel]) -> ToolSpec:
    schema = arguments.model_json_schema()
    schema.pop("description", None)
    definitions = schema.pop("$defs", {})
    return ToolSpec(name, inspect.cleandoc(arguments.__doc__ or ""), _plain(schema, definitions))


def _plain(schema: Any, definitions: dict[str, Any]) -> Any:
    """The schema without references, titles and null branches, which small servers stumble over."""
    if not isinstance(schema, dict):
        return schema
    if "$ref" in schema:
        return _plain(definitions[schema["$ref"].rpartition("/")[2]], definitions)
    if branches := [branch for branch in schema.get("anyOf", []) if branch != {"type": "null"}]:
        rest = {key: value for key, value in schema.items() if key != "anyOf"}
        schema = _plain(branches[0], definitions) | rest
    return {
        key: _plain(value, definitions)
        for key, value in schema.items()
        if isinstance(value, dict) or key not in ("title", "default")
    }
