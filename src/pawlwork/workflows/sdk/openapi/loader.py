"""Loads a description with each `$ref` replaced by its target. A recursive schema becomes a cycle of dicts."""

import json
import posixpath
import re
from collections.abc import Callable
from typing import Any
from urllib.parse import unquote

import yaml

from pawlwork.errors import PawlError
from pawlwork.text import one_line

Json = Any
ReadFile = Callable[[str], str]  # From a path to its text.

MAX_DESCRIPTION_BYTES = 50_000_000
FIRST_DISCRIMINATOR = "x-pawl-first-mark"
_DATA = ("example", "default", "enum", "const")  # Under these, `$ref` is only a word, unless they name a property.
_NAMING = ("properties", "responses", "schemas", "definitions", "parameters", "headers", "securitySchemes")
_YAML_1_2 = {
    "bool": ("true|True|TRUE|false|False|FALSE", "tTfF"),
    "int": ("-?(?:0|[1-9][0-9]*)", "-0123456789"),
    "float": (r"-?[0-9]+(?:\.[0-9]+)?[eE][-+]?[0-9]+|-?[0-9]+\.[0-9]+", "-0123456789"),
    "null": ("~|null|Null|NULL|", ["~", "n", "N", ""]),
    "merge": ("<<", "<"),
}


class _Loader(getattr(yaml, "CSafeLoader", yaml.SafeLoader)):  # type: ignore[misc]
    """As OpenAPI asks: `no`, `12:30` and `2024-01-02` are text, and so is every key."""

    yaml_implicit_resolvers: Json = {}  # noqa: RUF012

    def construct_mapping(self, node: Json, deep: bool = False) -> dict[str, Json]:
        return {as_text(key): value for key, value in super().construct_mapping(node, deep).items()}


for _tag, (_pattern, _first) in _YAML_1_2.items():
    _Loader.add_implicit_resolver(f"tag:yaml.org,2002:{_tag}", re.compile(rf"(?:{_pattern})\Z"), list(_first))


def as_text(value: Json) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False, default=str)


def parse(text: str, path: str) -> Json:
    try:
        return json.loads(text) if path.lower().endswith(".json") else yaml.load(text, _Loader)
    except yaml.MarkedYAMLError as error:
        place = f" at line {mark.line + 1}, column {mark.column + 1}" if (mark := error.problem_mark) else ""
        raise PawlError(f"{path} cannot be read{place}: {one_line(str(error.problem))}. Correct that place.") from None
    except (ValueError, yaml.YAMLError) as error:
        raise PawlError(f"{path} cannot be read: {one_line(str(error), 200)}. Correct that place.") from None


def _first_mark(node: Json) -> dict[str, str]:
    """The discriminator's value for the first form. It comes from the `$ref`, which linking takes away."""
    match node.get("discriminator"), node.get("oneOf") or node.get("anyOf"):
        case {"propertyName": str(field)} as written, [{"$ref": str(reference)}, *_]:
            name, mapping = reference.rpartition("/")[2], written.get("mapping")
            pairs = mapping.items() if isinstance(mapping, dict) else ()
            return {field: next((key for key, target in pairs if target in (reference, name)), name)}
    return {}


class RefResolver:
    def __init__(self, read: ReadFile) -> None:
        self._read, self._files = read, dict[str, Json]()
        self._linked: dict[int, Json] = {}

    @property
    def paths(self) -> list[str]:
        return list(self._files)

    def load(self, path: str) -> Json:
        try:
            return self._link(self._file(path), path)
        except RecursionError:
            raise PawlError(f"{path} is nested too deeply, or has a $ref that only leads to itself. Mend it.") from None

    def _file(self, path: str) -> Json:
        if path not in self._files:
            self._files[path] = parse(self._read(path), path)
        return self._files[path]

    def _link(self, node: Json, path: str, holds_names: bool = False) -> Json:
        if not isinstance(node, dict | list):
            return node
        if id(node) in self._linked:
            return self._linked[id(node)]
        if isinstance(node, list):
            self._linked[id(node)] = items = list[Json]()
            items += (self._link(each, path) for each in node)
            return items
        if isinstance(reference := node.get("$ref"), str):
            target = self._link(*self._target(reference, path))
            beside = {key: self._link(value, path) for key, value in node.items() if key != "$ref"}
            # The target may be half made, so it is referred to and not copied.
            return {"allOf": [target], **beside} if beside.keys() - {"description", "summary"} else target
        self._linked[id(node)] = linked = dict[str, Json]()
        for key, value in node.items():
            is_data = not holds_names and (key in (*_DATA, "examples") or key.startswith("x-"))
            linked[key] = value if is_data else self._link(value, path, key in _NAMING and not holds_names)
        if not holds_names and (mark := _first_mark(node)):
            linked[FIRST_DISCRIMINATOR] = mark
        return linked

    def _target(self, reference: str, path: str) -> tuple[Json, str]:
        file, _, pointer = reference.partition("#")
        if re.match(r"\w+:|/", file):
            raise PawlError(f"{path} refers to {one_line(reference)}, and nothing is fetched. Put a copy beside it.")
        where = posixpath.normpath(posixpath.join(posixpath.dirname(path), unquote(file))) if file else path
        node = self._file(where)
        try:
            for step in (each.replace("~1", "/").replace("~0", "~") for each in unquote(pointer).split("/")[1:]):
                node = node[int(step) if isinstance(node, list) else step]
        except (LookupError, TypeError, ValueError):
            raise PawlError(f"{path} refers to {one_line(reference)}, which is not there. Correct it.") from None
        return node, where
