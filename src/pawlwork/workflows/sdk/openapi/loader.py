"""Loads a description's files and replaces each `$ref` by its target. A recursive schema becomes a cycle of dicts."""

import json
import posixpath
import re
from collections import Counter
from collections.abc import Callable, Sequence
from typing import Any
from urllib.parse import unquote

import yaml

from pawlwork.errors import PawlError
from pawlwork.text import one_line

Json = Any
ReadFile = Callable[[str], str]  # Takes a path and returns the file's text.

MAX_DESCRIPTION_BYTES = 50_000_000
FIRST_DISCRIMINATOR = "x-pawl-first-mark"
METHODS = ("get", "put", "post", "delete", "options", "head", "patch", "trace")

# These keywords hold literal data, in which `$ref` is not a reference.
_DATA_KEYWORDS = ("example", "examples", "default", "enum", "const")
# These keywords hold a mapping whose keys are names. A property that is called `default` is not a keyword.
_NAME_MAPPINGS = (
    *("properties", "patternProperties", "dependentSchemas", "schemas", "definitions", "$defs"),
    *("responses", "parameters", "headers", "securitySchemes", "requestBodies", "callbacks", "webhooks"),
)
_PROSE = ("description", "summary")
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
        counts = Counter(key.value for key, _ in node.value if _may_hold_operations(key.value))
        repeated = []
        for key, value in node.value:
            if _may_hold_operations(key.value) and counts[key.value] > 1:
                repeated.append((key.value, self.construct_object(value, deep=True)))
        mapping = super().construct_mapping(node, deep)
        return {as_text(key): value for key, value in mapping.items()} | _build_mapping(repeated)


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


def _may_hold_operations(key: Json) -> bool:
    return isinstance(key, str) and (key.startswith("/") or key == "paths" or key in METHODS)


def _build_mapping(pairs: Sequence[tuple[str, Json]]) -> dict[str, Json]:
    """Parsers keep the last of two equal keys. For a path, that would drop operations, so the two are merged."""
    mapping = dict(pairs)
    if len(mapping) == len(pairs):
        return mapping
    mapping = {}
    for key, value in pairs:
        earlier = mapping.get(key)
        if _may_hold_operations(key) and isinstance(earlier, dict) and isinstance(value, dict) and earlier != value:
            value = _merge_repeated(key, earlier, value)
        mapping[key] = value
    return mapping


def _merge_repeated(key: str, first: dict[str, Json], second: dict[str, Json]) -> dict[str, Json]:
    if key == "paths":
        return _build_mapping([*first.items(), *second.items()])
    if key in METHODS:
        if "responses" in first:
            name = first.get("operationId") or first.get("summary") or "unnamed"
            raise ValueError(f"a path has two different {key} operations, and the first is '{name}'")
        return second
    for name in sorted(first.keys() & second.keys()):
        if name not in _PROSE and first[name] != second[name]:
            raise ValueError(f"{key} is written twice, and the two differ in {name}")
    return first | second


class RefResolver:
    def __init__(self, read: ReadFile) -> None:
        self.texts: dict[str, str] = {}  # Every file that was read, by path.
        self.names: dict[int, str] = {}  # The last word of the `$ref` that led to a node, by that node's id.
        self.mapped_schemas: dict[int, dict[str, Json]] = {}  # What a discriminator's mapping points at, by its id.
        self._read = read
        self._documents: dict[str, Json] = {}
        self._resolved: dict[int, Json] = {}  # By the id of the original node.
        # Nodes are filled in from this list, since recursion would overflow on a long chain of references.
        self._unfilled: list[tuple[Json, str, bool]] = []

    @property
    def size(self) -> int:
        """The number of mappings and lists that were loaded."""
        return len(self._resolved)

    def load(self, path: str) -> Json:
        try:
            document = self._resolve(self._document(path), path)
            while self._unfilled:
                self._fill(*self._unfilled.pop())
        except RecursionError:
            raise PawlError(f"{path} is nested too deeply, or has a $ref that only leads to itself. Fix it.") from None
        return document

    def _document(self, path: str) -> Json:
        if path not in self._documents:
            self.texts[path] = self._read(path)
            self._documents[path] = _parse(self.texts[path], path)
        return self._documents[path]

    def _resolve(self, node: Json, path: str, keys_are_names: bool = False) -> Json:
        """Returns the node's counterpart without references, which may not be filled in yet."""
        if not isinstance(node, dict | list):
            return node
        if id(node) not in self._resolved:
            if isinstance(node, dict) and isinstance(node.get("$ref"), str):
                self._resolved[id(node)] = self._resolve_reference(node, path, keys_are_names)
            else:
                self._resolved[id(node)] = type(node)()
                self._unfilled.append((node, path, keys_are_names))
        return self._resolved[id(node)]

    def _resolve_reference(self, node: dict[str, Json], path: str, keys_are_names: bool) -> Json:
        target = self._follow(node["$ref"], path, keys_are_names)
        if node.keys() <= {"$ref", *_PROSE}:
            return target
        # The target is not filled in yet, so it is wrapped and not copied.
        self._unfilled.append((node, path, False))
        return {"allOf": [target]}

    def _follow(self, reference: str, path: str, keys_are_names: bool = False) -> Json:
        target = self._resolve(*self._find_target(reference, path), keys_are_names)
        if isinstance(target, dict):
            self.names.setdefault(id(target), unquote(reference.rpartition("/")[2]))
        return target

    def _fill(self, node: Json, path: str, keys_are_names: bool) -> None:
        resolved = self._resolved[id(node)]
        if isinstance(node, list):
            resolved += [self._resolve(item, path) for item in node]
        elif keys_are_names:
            resolved.update({key: self._resolve(value, path) for key, value in node.items()})
        else:
            self._fill_keywords(node, resolved, path)

    def _fill_keywords(self, node: dict[str, Json], resolved: dict[str, Json], path: str) -> None:
        for key, value in node.items():
            if key in _DATA_KEYWORDS or key.startswith("x-"):
                resolved[key] = value
            elif key == "allOf" and key in resolved:  # It stands beside a `$ref`.
                resolved[key] += [self._resolve(part, path) for part in as_list(value)]
            elif key != "$ref" or not isinstance(value, str):
                resolved[key] = self._resolve(value, path, keys_are_names=key in _NAME_MAPPINGS)
        discriminator = _first_discriminator(node)
        if discriminator:
            resolved[FIRST_DISCRIMINATOR] = discriminator
        match node.get("discriminator"):
            case {"mapping": dict(mapping)}:
                schemas = {value: self._mapped_schema(str(target), path) for value, target in mapping.items()}
                self.mapped_schemas[id(resolved["discriminator"])] = schemas

    def _mapped_schema(self, target: str, path: str) -> Json:
        """Validators let a mapping point at nothing, so published descriptions do. That gives None."""
        is_name = not re.search(r"[#/]|\.(json|ya?ml)$", target)
        try:
            return self._follow(f"#/components/schemas/{target}" if is_name else target, path)
        except PawlError:
            return None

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
            return json.loads(text, object_pairs_hook=_build_mapping)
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


def merge_reference(node: Json) -> dict[str, Json]:
    """A `$ref` that has sibling keys is wrapped in `allOf`. Outside a schema, those keys override its own."""
    merged: dict[str, Json] = dict(node or {})
    if "allOf" in merged:
        return merge_reference(merged.pop("allOf")[0]) | merged
    return merged
