"""What changed between two descriptions, and which of it breaks callers."""

import re
from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

from pawlwork.errors import PawlError
from pawlwork.text import one_line
from pawlwork.workflows.sdk.openapi.description import ApiDescription, BodyContent, Operation, Parameter
from pawlwork.workflows.sdk.openapi.loader import Json, as_text
from pawlwork.workflows.sdk.openapi.schemas import Schema, flatten

# Whether a higher value admits less.
_BOUNDS = dict.fromkeys(("minimum", "exclusiveMinimum", "minLength", "minItems"), True)
_BOUNDS |= dict.fromkeys(("maximum", "exclusiveMaximum", "maxLength", "maxItems"), False)


class ApiChange(NamedTuple):
    text: str
    breaks: bool = False


class ApiDiff(NamedTuple):
    added: list[str]
    removed: list[str]
    changed: dict[str, list[ApiChange]]

    @property
    def breaking(self) -> list[str]:
        return [*self.removed, *(route for route, found in self.changed.items() if any(each.breaks for each in found))]

    def summary(self) -> dict[str, Json]:
        details = {route: [each._asdict() for each in found] for route, found in self.changed.items()}
        return self._asdict() | {"changed": list(self.changed), "breaking": self.breaking, "changes": details}


def diff_descriptions(old: ApiDescription, new: ApiDescription) -> ApiDiff:
    """Words alone are no change. A path whose parameter has a new name is the same operation."""
    before, after = _paired(old, new), _paired(new, old)
    changes = {each.route: _changes_in(before[key], each) for key, each in after.items() if key in before}
    if old.base_path != new.base_path:
        for found in changes.values():
            found.append(ApiChange(f"the base path is {new.base_path or '/'}, and was {old.base_path or '/'}", True))
    return ApiDiff(
        sorted(each.route for key, each in after.items() if key not in before),
        sorted(each.route for key, each in before.items() if key not in after),
        {route: list(dict.fromkeys(changes[route])) for route in sorted(changes) if changes[route]},
    )


def _paired(one: ApiDescription, other: ApiDescription) -> dict[str, Operation]:
    """Of routes that differ only in their parameters' names, as `/a/{id}` and `/a/{email}`, each keeps its own key."""
    routes = {each.route for each in other.operations}
    shapes = {each.route: re.sub(r"\{.+?\}", "{}", each.route) for each in one.operations if each.route not in routes}
    counts = Counter(shapes.values())
    keys = {route: shape for route, shape in shapes.items() if counts[shape] == 1}
    return {keys.get(each.route, each.route): each for each in one.operations}


def _changes_in(old: Operation, new: Operation) -> list[ApiChange]:
    try:
        return list(_changes(old, new))
    except (AttributeError, LookupError, TypeError, ValueError):
        raise PawlError(f"A schema of {new.route} is not valid. Run a validator on both descriptions.") from None


def _changes(old: Operation, new: Operation) -> Iterator[ApiChange]:
    if old.name != new.name and old.route == new.route:
        yield ApiChange(f"its name is {new.name}, and was {old.name}", True)
    if new.is_deprecated != old.is_deprecated:
        yield ApiChange("it is deprecated" if new.is_deprecated else "it is no longer deprecated")
    if old.credentials != new.credentials:
        yield ApiChange("it needs other credentials", bool(new.credentials))
    yield from _parameters(old, new)
    yield from _contents(old.body, new.body, "the body", is_sent=True)
    for status in dict.fromkeys([*old.replies, *new.replies]):
        if status in old.replies and status in new.replies:
            yield from _contents(old.replies[status], new.replies[status], f"reply {status}", is_sent=False)
        else:
            is_gone = status in old.replies
            yield ApiChange(f"reply {status} is {'removed' if is_gone else 'new'}", is_gone and status.startswith("2"))


def _parameters(old: Operation, new: Operation) -> Iterator[ApiChange]:
    renamed = dict(zip(*(re.findall(r"\{(.+?)\}", each.path) for each in (old, new)), strict=True))
    yield from (ApiChange(f"path parameter {was} is now called {now}") for was, now in renamed.items() if was != now)
    headers = {each.name.lower(): each.name for each in new.parameters if each.place == "header"}

    def new_name(each: Parameter) -> str:
        if each.place == "header":  # Its case means nothing.
            return headers.get(each.name.lower(), each.name)
        return str(renamed.get(each.name, each.name)) if each.place == "path" else each.name

    before = {(each.place, new_name(each)): each for each in old.parameters}
    after = {(each.place, each.name): each for each in new.parameters}
    for key in dict.fromkeys([*before, *after]):
        was, now, place = before.get(key), after.get(key), f"{key[0]} parameter {key[1]}"
        yield from _presence(was and was.is_required, now and now.is_required, place, is_sent=True)
        if was and now:
            yield from _Schemas(is_sent=True).changes(was.schema, now.schema, place, "")
            if was.separator != now.separator and now.schema.get("type") == "array":
                yield ApiChange(f"{place} writes its items in another way", True)


def _presence(was: object, now: object, place: str, is_sent: bool) -> Iterator[ApiChange]:
    """Each tells whether it is required, and is None where it is not there."""
    if was is None:
        yield ApiChange(f"{place} is new, and {'required' if now else 'optional'}", is_sent and bool(now))
    elif now is None:
        yield ApiChange(f"{place} is removed", True)
    elif was != now:
        yield ApiChange(f"{place} is now {'required' if now else 'optional'}", is_sent == now)


def _contents(old: BodyContent | None, new: BodyContent | None, place: str, is_sent: bool) -> Iterator[ApiChange]:
    if old or new:
        yield from _presence(old and old.is_required, new and new.is_required, place, is_sent)
    if old and new:
        if old.media != new.media:
            yield ApiChange(f"{place} is {new.media}, and was {old.media}", True)
        yield from _Schemas(is_sent).changes(old.schema, new.schema, place, "")


class _Schemas:
    """What a caller sends may only be admitted more widely, and what it gets only more narrowly."""

    def __init__(self, is_sent: bool) -> None:
        self._is_sent, self._compared = is_sent, dict[tuple[int, int], Json]()

    def changes(self, old_written: Json, new_written: Json, whole: str, path: str) -> Iterator[ApiChange]:
        if (pair := (id(old_written), id(new_written))) in self._compared:
            return
        self._compared[pair] = old_written, new_written  # Held, so that their ids are not used again.
        old, new = flatten(old_written), flatten(new_written)
        place = f"{path.lstrip('.')} in {whole}" if path else whole
        if old.get("type") != new.get("type"):
            is_wider = not new.get("type") or (old.get("type"), new["type"]) == ("integer", "number")
            kinds = [each.get("type") or "of several types" for each in (new, old)]
            yield ApiChange(f"{place} is {kinds[0]}, and was {kinds[1]}", not (is_wider and self._is_sent))
            return
        yield from (ApiChange(f"{place} {text}", breaks) for text, breaks in self._values(old, new))
        before, after = self._fields(old), self._fields(new)
        for name in dict.fromkeys([*before, *after]):
            field = f"{path}.{name} in {whole}".lstrip(".")
            yield from _presence(before.get(name), after.get(name), field, self._is_sent)
            if name in before and name in after:
                yield from self.changes(old["properties"][name], new["properties"][name], whole, f"{path}.{name}")
        for key, step in (("items", "[]"), ("additionalProperties", ".*")):
            if isinstance(old.get(key), dict) or isinstance(new.get(key), dict):
                yield from self.changes(old.get(key), new.get(key), whole, path + step)
        if len(was := old.get("branches", [])) != len(now := new.get("branches", [])):
            yield ApiChange(
                f"{place} has {len(now) or 1} forms, and had {len(was) or 1}", self._is_sent == (len(now) < len(was))
            )
        else:
            for branches in zip(was, now, strict=True):
                yield from self.changes(*branches, whole, path)

    def _fields(self, schema: Schema) -> dict[str, bool]:
        hidden = "readOnly" if self._is_sent else "writeOnly"
        return {
            n: n in schema["required"]
            for n, each in schema.get("properties", {}).items()
            if not flatten(each).get(hidden)
        }

    def _values(self, old: Schema, new: Schema) -> Iterator[tuple[str, bool]]:
        was, now = ({as_text(each) for each in schema.get("enum") or []} for schema in (old, new))
        if was and now:
            if gone := sorted(was - now):
                yield f"no longer admits {one_line(', '.join(gone))}", self._is_sent
            if added := sorted(now - was):
                yield f"also admits {one_line(', '.join(added))}", not self._is_sent
        elif now:
            yield "has a fixed set of values", self._is_sent
        elif was:
            yield "has no fixed set of values any more", not self._is_sent
        if (is_shut := new.get("additionalProperties") is False) != (old.get("additionalProperties") is False):
            yield f"{'no longer' if is_shut else 'now'} admits other fields", self._is_sent and is_shut
        if bool(old.get("nullable")) != bool(new.get("nullable")):
            yield f"can {'now' if new.get('nullable') else 'no longer'} be null", self._is_sent != new.get("nullable")
        for key in ("default", "format", "pattern", "deprecated", *_BOUNDS):
            if old.get(key) != new.get(key):
                has, had = (one_line(as_text(each[key])) if key in each else "none" for each in (new, old))
                yield f"has {key} {has}, and had {had}", self._is_sent and _narrows(key, old.get(key), new.get(key))


def _narrows(key: str, old: Json, new: Json) -> bool:
    if key in _BOUNDS and isinstance(old, int | float) and isinstance(new, int | float):
        return (new > old) == _BOUNDS[key]
    return old is not None if key == "default" else new is not None and key != "deprecated"
