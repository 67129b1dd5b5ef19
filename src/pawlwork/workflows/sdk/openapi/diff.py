"""Finds what changed between two API descriptions, and which changes break callers."""

from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

from pawlwork.errors import PawlError
from pawlwork.text import one_line
from pawlwork.workflows.sdk.openapi.description import (
    PATH_PARAMETER,
    ApiDescription,
    BodyContent,
    Operation,
    Parameter,
)
from pawlwork.workflows.sdk.openapi.loader import Json, as_text
from pawlwork.workflows.sdk.openapi.schemas import Schema, flatten

_LOWER_BOUNDS = ("minimum", "exclusiveMinimum", "minLength", "minItems")
_UPPER_BOUNDS = ("maximum", "exclusiveMaximum", "maxLength", "maxItems")
_COMPARED_KEYWORDS = ("default", "format", "pattern", "deprecated", *_LOWER_BOUNDS, *_UPPER_BOUNDS)


class ApiChange(NamedTuple):
    text: str
    breaks: bool = False


class ApiDiff(NamedTuple):
    """Operations are named by their routes."""

    added: list[str]
    removed: list[str]
    changed: dict[str, list[ApiChange]]

    @property
    def breaking(self) -> list[str]:
        routes = list(self.removed)
        for route, changes in self.changed.items():
            if any(change.breaks for change in changes):
                routes.append(route)
        return routes

    def summary(self) -> dict[str, Json]:
        details = {}
        for route, changes in self.changed.items():
            details[route] = [change._asdict() for change in changes]
        return {
            "added": self.added,
            "removed": self.removed,
            "changed": list(self.changed),
            "breaking": self.breaking,
            "changes": details,
        }


def diff_descriptions(old: ApiDescription, new: ApiDescription) -> ApiDiff:
    """A change to prose alone is ignored. A path whose parameter was renamed is still the same operation."""
    before = _operations_by_key(old, new)
    after = _operations_by_key(new, old)
    changed = {}
    for key, operation in after.items():
        if key not in before:
            continue
        changes = _diff_operation(before[key], operation)
        if old.base_path != new.base_path:
            text = f"the base path is {new.base_path or '/'}, and was {old.base_path or '/'}"
            changes.append(ApiChange(text, breaks=True))
        if changes:
            changed[operation.route] = list(dict.fromkeys(changes))
    return ApiDiff(
        added=sorted(after[key].route for key in after.keys() - before.keys()),
        removed=sorted(before[key].route for key in before.keys() - after.keys()),
        changed=dict(sorted(changed.items())),
    )


def _operations_by_key(description: ApiDescription, other: ApiDescription) -> dict[str, Operation]:
    """Keys each operation so that it pairs with its counterpart in the other description.

    A route that the other description lacks is keyed without its parameters' names. If two routes would then
    collide, as `/a/{id}` and `/a/{email}` do, each keeps its full route.
    """
    other_routes = {operation.route for operation in other.operations}
    shapes = {}
    for operation in description.operations:
        if operation.route not in other_routes:
            shapes[operation.route] = PATH_PARAMETER.sub("{}", operation.route)
    counts = Counter(shapes.values())
    keys = {route: shape for route, shape in shapes.items() if counts[shape] == 1}
    return {keys.get(operation.route, operation.route): operation for operation in description.operations}


def _diff_operation(old: Operation, new: Operation) -> list[ApiChange]:
    try:
        return [
            *_diff_metadata(old, new),
            *_diff_parameters(old, new),
            *_diff_content(old.body, new.body, "the body", is_request=True),
            *_diff_replies(old, new),
        ]
    except (AttributeError, LookupError, TypeError, ValueError):
        raise PawlError(f"A schema of {new.route} is not valid. Run a validator on both descriptions.") from None


def _diff_metadata(old: Operation, new: Operation) -> Iterator[ApiChange]:
    if old.name != new.name and old.route == new.route:
        yield ApiChange(f"its name is {new.name}, and was {old.name}", breaks=True)
    if new.is_deprecated and not old.is_deprecated:
        yield ApiChange("it is deprecated")
    if old.is_deprecated and not new.is_deprecated:
        yield ApiChange("it is no longer deprecated")
    if old.credentials != new.credentials:
        yield ApiChange("it needs other credentials", breaks=bool(new.credentials))


def _diff_replies(old: Operation, new: Operation) -> Iterator[ApiChange]:
    for status in old.replies | new.replies:
        if status not in old.replies:
            yield ApiChange(f"reply {status} is new")
        elif status not in new.replies:
            yield ApiChange(f"reply {status} is removed", breaks=status.startswith("2"))
        else:
            yield from _diff_content(old.replies[status], new.replies[status], f"reply {status}", is_request=False)


def _diff_parameters(old: Operation, new: Operation) -> Iterator[ApiChange]:
    path_names = dict(zip(PATH_PARAMETER.findall(old.path), PATH_PARAMETER.findall(new.path), strict=True))
    for old_name, new_name in path_names.items():
        if old_name != new_name:
            yield ApiChange(f"path parameter {old_name} is now called {new_name}")
    headers = {header.name.lower(): header.name for header in new.parameters if header.location == "header"}

    def current_name(parameter: Parameter) -> str:
        if parameter.location == "header":  # Header names are case-insensitive.
            return headers.get(parameter.name.lower(), parameter.name)
        if parameter.location == "path":
            return str(path_names.get(parameter.name, parameter.name))
        return parameter.name

    before = {f"{parameter.location} parameter {current_name(parameter)}": parameter for parameter in old.parameters}
    after = {f"{parameter.location} parameter {parameter.name}": parameter for parameter in new.parameters}
    for subject in before | after:
        yield from _diff_parameter(before.get(subject), after.get(subject), subject)


def _diff_parameter(old: Parameter | None, new: Parameter | None, subject: str) -> Iterator[ApiChange]:
    yield from _diff_presence(_is_required(old), _is_required(new), subject, is_request=True)
    if old and new:
        yield from _SchemaDiff(subject, is_request=True).compare(old.schema, new.schema)
        if old.separator != new.separator and new.schema.get("type") == "array":
            yield ApiChange(f"{subject} writes its items in another way", breaks=True)


def _diff_content(
    old: BodyContent | None, new: BodyContent | None, subject: str, is_request: bool
) -> Iterator[ApiChange]:
    if old or new:
        yield from _diff_presence(_is_required(old), _is_required(new), subject, is_request)
    if old and new:
        if old.media != new.media:
            yield ApiChange(f"{subject} is {new.media}, and was {old.media}", breaks=True)
        yield from _SchemaDiff(subject, is_request).compare(old.schema, new.schema)


def _is_required(part: Parameter | BodyContent | None) -> bool | None:
    if part is None:
        return None
    return part.is_required


def _diff_presence(
    was_required: bool | None, is_required: bool | None, subject: str, is_request: bool
) -> Iterator[ApiChange]:
    """None means that the subject does not exist on that side."""
    requirement = "required" if is_required else "optional"
    if was_required is None:
        yield ApiChange(f"{subject} is new, and {requirement}", breaks=is_request and bool(is_required))
    elif is_required is None:
        yield ApiChange(f"{subject} is removed", breaks=True)
    elif was_required != is_required:
        yield ApiChange(f"{subject} is now {requirement}", breaks=is_request == is_required)


class _SchemaDiff:
    """Compares two schemas. A request breaks callers if it accepts less, and a reply does if it can hold more."""

    def __init__(self, root: str, is_request: bool) -> None:
        self._root = root  # Such as "the body" or "reply 200".
        self._is_request = is_request
        self._visited: dict[tuple[int, int], Json] = {}

    def compare(self, old_node: Json, new_node: Json, path: str = "") -> Iterator[ApiChange]:
        pair = (id(old_node), id(new_node))
        if pair in self._visited:
            return
        self._visited[pair] = (old_node, new_node)  # Keeps both alive, so that their ids are not reused.
        old = flatten(old_node)
        new = flatten(new_node)
        if old.get("type") != new.get("type"):
            yield self._type_change(old.get("type"), new.get("type"), path)
            return
        for change in (*self._compare_enums(old, new), *self._compare_constraints(old, new)):
            yield ApiChange(f"{self._subject(path)} {change.text}", change.breaks)
        yield from self._compare_fields(old, new, path)
        for keyword, suffix in (("items", "[]"), ("additionalProperties", ".*")):
            if isinstance(old.get(keyword), dict) or isinstance(new.get(keyword), dict):
                yield from self.compare(old.get(keyword), new.get(keyword), path + suffix)
        yield from self._compare_branches(old.get("branches", []), new.get("branches", []), path)

    def _subject(self, path: str) -> str:
        if not path:
            return self._root
        return f"{path.lstrip('.')} in {self._root}"

    def _type_change(self, old_type: Json, new_type: Json, path: str) -> ApiChange:
        is_wider = not new_type or (old_type == "integer" and new_type == "number")
        text = f"{self._subject(path)} is {new_type or 'of several types'}, and was {old_type or 'of several types'}"
        return ApiChange(text, breaks=not (is_wider and self._is_request))

    def _compare_fields(self, old: Schema, new: Schema, path: str) -> Iterator[ApiChange]:
        before = self._required_by_field(old)
        after = self._required_by_field(new)
        for name in before | after:
            field_path = f"{path}.{name}"
            yield from _diff_presence(before.get(name), after.get(name), self._subject(field_path), self._is_request)
            if name in before and name in after:
                yield from self.compare(old["properties"][name], new["properties"][name], field_path)

    def _required_by_field(self, schema: Schema) -> dict[str, bool]:
        excluding_keyword = "readOnly" if self._is_request else "writeOnly"
        fields = {}
        for name, field in schema.get("properties", {}).items():
            if not flatten(field).get(excluding_keyword):
                fields[name] = name in schema["required"]
        return fields

    def _compare_branches(self, old: list[Json], new: list[Json], path: str) -> Iterator[ApiChange]:
        if len(old) != len(new):
            has_fewer = len(new) < len(old)
            text = f"{self._subject(path)} has {len(new) or 1} forms, and had {len(old) or 1}"
            yield ApiChange(text, breaks=self._is_request == has_fewer)
            return
        for old_branch, new_branch in zip(old, new, strict=True):
            yield from self.compare(old_branch, new_branch, path)

    def _compare_enums(self, old: Schema, new: Schema) -> Iterator[ApiChange]:
        old_values = set(map(as_text, old.get("enum") or []))
        new_values = set(map(as_text, new.get("enum") or []))
        if old_values and new_values:
            removed = sorted(old_values - new_values)
            added = sorted(new_values - old_values)
            if removed:
                yield ApiChange(f"no longer admits {one_line(', '.join(removed))}", breaks=self._is_request)
            if added:
                yield ApiChange(f"also admits {one_line(', '.join(added))}", breaks=not self._is_request)
        elif new_values:
            yield ApiChange("has a fixed set of values", breaks=self._is_request)
        elif old_values:
            yield ApiChange("has no fixed set of values any more", breaks=not self._is_request)

    def _compare_constraints(self, old: Schema, new: Schema) -> Iterator[ApiChange]:
        was_closed = old.get("additionalProperties") is False
        is_closed = new.get("additionalProperties") is False
        if is_closed and not was_closed:
            yield ApiChange("no longer admits other fields", breaks=self._is_request)
        if was_closed and not is_closed:
            yield ApiChange("now admits other fields")
        if bool(old.get("nullable")) != bool(new.get("nullable")):
            text = "can now be null" if new.get("nullable") else "can no longer be null"
            yield ApiChange(text, breaks=self._is_request != new.get("nullable"))
        for keyword in _COMPARED_KEYWORDS:
            if old.get(keyword) != new.get(keyword):
                text = f"has {keyword} {_format_keyword(new, keyword)}, and had {_format_keyword(old, keyword)}"
                breaks = self._is_request and _breaks_requests(keyword, old.get(keyword), new.get(keyword))
                yield ApiChange(text, breaks)


def _format_keyword(schema: Schema, keyword: str) -> str:
    if keyword not in schema:
        return "none"
    return one_line(as_text(schema[keyword]))


def _breaks_requests(keyword: str, old: Json, new: Json) -> bool:
    if isinstance(old, int | float) and isinstance(new, int | float):
        if keyword in _LOWER_BOUNDS:
            return new > old
        if keyword in _UPPER_BOUNDS:
            return new < old
    if keyword == "default":
        return old is not None
    return new is not None and keyword != "deprecated"
