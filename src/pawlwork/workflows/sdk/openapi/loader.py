"""Loads a description's files and replaces each `$ref` by its target. A recursive schema becomes a cycle of dicts."""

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
ReadFile = Callable[[str], str]  # Takes a path and returns the file's text.

MAX_DESCRIPTION_BYTES = 50_000_000
FIRST_DISCRIMINATOR = "x-pawl-first-mark"

# These keywords hold literal data, in which `$ref` is not a reference.
_DATA_KEYWORDS = ("example", "examples", "default", "enum", "const")
# These keywords hold a mapping whose keys are names. A property that is called `default` is not a keyword.
_NAME_MAPPINGS = ("properties", "responses", "schemas", "definitions", "parameters", "headers", "securitySchemes")
# For each YAML 1.2 tag: its pattern, and the characters that a value can start with.
_YAML_1_2_TAGS = {
    "bool": ("true|True|TRUE|false|False|FALSE", "tTfF"),
    "int": ("-?(?:0|[1-9][0-9]*)", "-0123456789"),
    "float": (r"-?[0-9]+(?:\.[0-9]+)?[eE][-+]?[0-9]+|-?[0-9]+\.[0-9]+", "-0123456789"),
    "null": ("~|null|Null|NULL|", ["~", "n", "N", ""]),
    "merge": ("<<", "<"),
}
# At the start of a block of text, and on an empty line. Neither changes what a description says.
_TAB_THAT_LIBYAML_REFUSES = re.compile(r"(?m)([|>][+-]? *\n\s*? +|^(?=[ \t]+$))\t[ \t]*")


class _YamlLoader(getattr(yaml, "CSafeLoader", yaml.SafeLoader)):  # type: ignore[misc]
    """Reads YAML as OpenAPI requires: `no`, `12:30` and `2024-01-02` are strings, and so is every key."""

    yaml_implicit_resolvers: Json = {}  # noqa: RUF012

    def construct_mapping(self, node: Json, deep: bool = False) -> dict[str, Json]:
        mapping = super().construct_mapping(node, deep)
        return {as_text(key): value for key, value in mapping.items()}


for _tag, (_pattern, _first) in _YAML_1_2_TAGS.items():
    _YamlLoader.add_implicit_resolver(f"tag:yaml.org,2002:{_tag}", re.compile(rf"(?:{_pattern})\Z"), list(_first))


def as_text(value: Json) -> str:
    """Returns a string unchanged, and any other value as JSON."""
    if isinstance(value, str):
        return value
    return json.dumps(value, ensure_ascii=False, default=str)


def as_list(value: Json) -> list[Json]:
    """Returns a list unchanged, and any other value as a list of one item."""
    if isinstance(value, list):
        return value
    return [value]


class RefResolver:
    def __init__(self, read: ReadFile) -> None:
        self.texts: dict[str, str] = {}  # Every file that was read, by path.
        self._read = read
        self._documents: dict[str, Json] = {}
        self._resolved: dict[int, Json] = {}  # By the id of the original node.

    def load(self, path: str) -> Json:
        try:
            return self._resolve(self._document(path), path)
        except RecursionError:
            raise PawlError(f"{path} is nested too deeply, or has a $ref that only leads to itself. Fix it.") from None

    def _document(self, path: str) -> Json:
        if path not in self._documents:
            self.texts[path] = self._read(path)
            self._documents[path] = _parse(self.texts[path], path)
        return self._documents[path]

    def _resolve(self, node: Json, path: str, keys_are_names: bool = False) -> Json:
        if not isinstance(node, dict | list):
            return node
        if id(node) in self._resolved:
            return self._resolved[id(node)]
        if isinstance(node, list):
            return self._resolve_list(node, path)
        if isinstance(node.get("$ref"), str):
            return self._resolve_reference(node, path)
        return self._resolve_mapping(node, path, keys_are_names)

    def _resolve_list(self, node: list[Json], path: str) -> list[Json]:
        resolved: list[Json] = []
        self._resolved[id(node)] = resolved
        for item in node:
            resolved.append(self._resolve(item, path))
        return resolved

    def _resolve_mapping(self, node: dict[str, Json], path: str, keys_are_names: bool) -> dict[str, Json]:
        resolved: dict[str, Json] = {}
        self._resolved[id(node)] = resolved
        for key, value in node.items():
            if keys_are_names:
                resolved[key] = self._resolve(value, path)
            elif key in _DATA_KEYWORDS or key.startswith("x-"):
                resolved[key] = value
            else:
                resolved[key] = self._resolve(value, path, keys_are_names=key in _NAME_MAPPINGS)
        if not keys_are_names:
            discriminator = _first_discriminator(node)
            if discriminator:
                resolved[FIRST_DISCRIMINATOR] = discriminator
        return resolved

    def _resolve_reference(self, node: dict[str, Json], path: str) -> Json:
        target, target_path = self._find_target(node["$ref"], path)
        target = self._resolve(target, target_path)
        siblings = {key: self._resolve(value, path) for key, value in node.items() if key != "$ref"}
        if siblings.keys() <= {"description", "summary"}:
            return target
        # In a cycle the target is not complete yet, so it is wrapped and not copied.
        return {"allOf": [target], **siblings}

    def _find_target(self, reference: str, path: str) -> tuple[Json, str]:
        """Returns the node that a reference points at, and the path of its file."""
        file, _, pointer = reference.partition("#")
        if re.match(r"\w+:|/", file):
            raise PawlError(f"{path} refers to {one_line(reference)}, and nothing is fetched. Put a copy beside it.")
        target_path = path
        if file:
            target_path = posixpath.normpath(posixpath.join(posixpath.dirname(path), unquote(file)))
        node = self._document(target_path)
        try:
            for token in unquote(pointer).split("/")[1:]:
                key = token.replace("~1", "/").replace("~0", "~")
                node = node[int(key)] if isinstance(node, list) else node[key]
        except (LookupError, TypeError, ValueError):
            raise PawlError(f"{path} refers to {one_line(reference)}, which is not there. Correct it.") from None
        return node, target_path


def _parse(text: str, path: str) -> Json:
    try:
        if path.lower().endswith(".json"):
            return json.loads(text)
        return yaml.load(_TAB_THAT_LIBYAML_REFUSES.sub(r"\1", text), _YamlLoader)
    except yaml.MarkedYAMLError as error:
        position = ""
        if error.problem_mark:
            position = f" at line {error.problem_mark.line + 1}, column {error.problem_mark.column + 1}"
        problem = one_line(str(error.problem))
        raise PawlError(f"{path} cannot be read{position}: {problem}. Correct that place.") from None
    except (ValueError, yaml.YAMLError) as error:
        raise PawlError(f"{path} cannot be read: {one_line(str(error), 200)}. Correct that place.") from None


def _first_discriminator(node: Json) -> dict[str, str]:
    """Returns the discriminator's field and its value for the first branch.

    The value comes from the branch's `$ref`, so it must be noted before that is replaced.
    """
    match node.get("discriminator"), node.get("oneOf") or node.get("anyOf"):
        case {"propertyName": str(field)} as discriminator, [{"$ref": str(reference)}, *_]:
            schema_name = reference.rpartition("/")[2]
            mapping = discriminator.get("mapping")
            if isinstance(mapping, dict):
                for value, target in mapping.items():
                    if target in (reference, schema_name):
                        return {field: value}
            return {field: schema_name}
    return {}
