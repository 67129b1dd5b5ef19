"""Compares the parts of requests and replies: parameters, headers, bodies and their media types."""

from collections.abc import Iterator, Mapping
from fnmatch import fnmatchcase

from pawlwork.text import one_line
from pawlwork.workflows.sdk.diff.changes import (
    ApiChange,
    Direction,
    Effect,
    diff_other_keys,
    diff_presence,
    other_keys,
)
from pawlwork.workflows.sdk.diff.contract import Contract, Node
from pawlwork.workflows.sdk.diff.forms import ANY, AllOf
from pawlwork.workflows.sdk.diff.schema_pairs import SchemaPair
from pawlwork.workflows.sdk.diff.schemas import SchemaDiff
from pawlwork.workflows.sdk.openapi.description import base_media_type
from pawlwork.workflows.sdk.openapi.loader import merge_reference

_CONTAINERS = ("array", "object", ANY)
_PERMISSIONS = ("allowEmptyValue", "allowReserved")
_PARAMETER_KEYS = ("name", "in", "required", "schema", "content", "style", "explode", *_PERMISSIONS)


class MessageDiff:
    def __init__(self, old: Contract, new: Contract) -> None:
        self._old = old
        self._new = new
        self._schemas = SchemaDiff(old, new)

    def parameters(self, old: Mapping[str, Node], new: Mapping[str, Node], direction: Direction) -> Iterator[ApiChange]:
        """Both sides are keyed by subject, such as "query parameter limit"."""
        for subject in {**old, **new}:
            before = old.get(subject)
            after = new.get(subject)
            changes = list(diff_presence(_is_required(before), _is_required(after), direction))
            if before is not None and after is not None:
                changes += self._parameter(before, after, direction)
                yield from self._parameter_value(before, after, subject, direction)
            yield from (change.about(subject) for change in changes)

    def _parameter(self, old: Node, new: Node, direction: Direction) -> Iterator[ApiChange]:
        for key in _PERMISSIONS:
            if bool(old.get(key)) != bool(new.get(key)):
                yield direction.widened(f"now has {key}") if new.get(key) else direction.narrowed(f"has lost {key}")
        # Only the values that could be sent before have a spelling to keep.
        types = {form.type for form in self._old.reader.forms(_schema(old))}
        before = _spelling(old, types)
        after = _spelling(new, types)
        if before != after:
            yield direction.replaced(f"is written as {after}, and was as {before}")
        yield from diff_other_keys(other_keys(old, *_PARAMETER_KEYS), other_keys(new, *_PARAMETER_KEYS))

    def _parameter_value(self, old: Node, new: Node, subject: str, direction: Direction) -> list[ApiChange]:
        is_text = not any("json" in media for media in new.get("content") or ())
        items = self._items_that_replace_a_value(old, new)
        if items is not None and is_text and direction is Direction.REQUEST:
            changes = self._schemas.changes(SchemaPair(_schema(old), items, direction, is_text), subject)
            return [ApiChange(f"{subject} now takes a list"), *changes]
        return self._schemas.changes(SchemaPair(_schema(old), _schema(new), direction, is_text), subject)

    def _items_that_replace_a_value(self, old: Node, new: Node) -> AllOf | None:
        """In a URL, one value is written like a list of one."""
        if any(form.type in _CONTAINERS for form in self._old.reader.forms(_schema(old))):
            return None
        match self._new.reader.forms(_schema(new)):
            case [form] if form.type == "array" and form.keywords.keys() <= {"items", "uniqueItems", "maxItems"}:
                return form.all("items")
        return None

    def body(self, old: Node, new: Node, direction: Direction) -> Iterator[ApiChange]:
        was_required, is_required = (_is_required(side) if side.get("content") else None for side in (old, new))
        changes = list(diff_presence(was_required, is_required, direction))
        changes += diff_other_keys(other_keys(old, "content", "required"), other_keys(new, "content", "required"))
        yield from (change.about("the body") for change in changes)
        if old.get("content") and new.get("content"):
            yield from self._content(old["content"], new["content"], "the body", direction)

    def replies(self, old: Node, new: Node, direction: Direction) -> Iterator[ApiChange]:
        before = _by_status(old)
        after = _by_status(new)
        for status in before | after:
            subject = f"reply {status}"
            old_reply = _reply_for(status, before)
            new_reply = _reply_for(status, after)
            if status not in before:
                yield ApiChange(f"{subject} is new")
            elif status not in after:
                breaks = new_reply is None and status.startswith(("2", "3"))
                is_only_reply = status == "DEFAULT" and len(before) == 1 and bool(before[status].get("content"))
                effect = Effect.UNCLASSIFIED if is_only_reply else Effect.COMPATIBLE
                yield ApiChange(f"{subject} is removed", Effect.BREAKING if breaks else effect)
            if old_reply is not None and new_reply is not None:
                yield from self._reply(old_reply, new_reply, subject, direction)

    def _reply(self, old: Node, new: Node, subject: str, direction: Direction) -> Iterator[ApiChange]:
        yield from self.parameters(_headers(old, subject), _headers(new, subject), direction)
        if old.get("content") and new.get("content"):
            yield from self._content(old["content"], new["content"], subject, direction)
        elif old.get("content"):
            yield direction.replaced(f"{subject} no longer has a body")
        elif new.get("content"):
            yield ApiChange(f"{subject} now has a body")
        # A link only suggests the next call.
        rests = [other_keys(reply, "headers", "content", "links") for reply in (old, new)]
        yield from (change.about(subject) for change in diff_other_keys(*rests))

    def _content(self, old: Node, new: Node, subject: str, direction: Direction) -> Iterator[ApiChange]:
        """A caller chooses the media type in both directions, so each one that was on offer must stay."""
        before = _by_media_type(old)
        after = _by_media_type(new)
        partners = {media: _media_partner(media, after, direction) for media in before}
        for media in after:
            if media not in before:
                yield ApiChange(f"{subject} can now be {media}")
        by_media = {}
        for media, partner in partners.items():
            if media not in after:
                yield ApiChange(
                    f"{subject} can no longer be {media}", Effect.COMPATIBLE if partner else Effect.BREAKING
                )
            if partner:
                by_media[media] = self._media(before[media], after[partner], media, subject, direction)
        for media, changes in by_media.items():
            common = set(changes).intersection(*by_media.values())
            for change in changes:
                yield change if change in common else change._replace(text=f"{change.text} (as {media})")

    def _media(self, old: Node, new: Node, media: str, subject: str, direction: Direction) -> list[ApiChange]:
        is_text = any(word in media for word in ("form", "xml", "text/plain")) and "json" not in media
        changes = self._schemas.changes(SchemaPair(_schema(old), _schema(new), direction, is_text), subject)
        others = diff_other_keys(other_keys(old, "schema", "encoding"), other_keys(new, "schema", "encoding"))
        changes += [change.about(subject) for change in others]
        for name in self._fields_of_both(old, new):
            before, after = ((side.get("encoding") or {}).get(name) or {} for side in (old, new))
            place = f"the encoding of {one_line(name)} in {subject}"
            changes += [change.about(place) for change in diff_other_keys(before, after)]
        return changes

    def _fields_of_both(self, old: Node, new: Node) -> list[str]:
        """An encoding comes and goes with its field, so only that of a field which stays can change."""
        if not old.get("encoding") and not new.get("encoding"):
            return []
        before = {name for form in self._old.reader.forms(_schema(old)) for name in form.fields}
        after = {name for form in self._new.reader.forms(_schema(new)) for name in form.fields}
        return sorted(before & after)


def _is_required(node: Node | None) -> bool | None:
    if node is None:
        return None
    return node.get("in") == "path" or node.get("required") is True


def _schema(node: Node) -> AllOf:
    if node.get("content"):
        node = next(iter(node["content"].values())) or {}
    return (node["schema"],) if "schema" in node else ()


def _spelling(parameter: Node, types: set[str]) -> str:
    """How a value is written, with only those options that make a difference for its types."""
    if parameter.get("content"):
        return base_media_type(next(iter(parameter["content"])))
    usual = "form" if parameter.get("in") in ("query", "cookie") else "simple"
    style = str(parameter.get("style") or usual)
    if types.isdisjoint(_CONTAINERS):
        return style if style in ("label", "matrix") else usual
    explodes = parameter.get("explode", style == "form")
    if style == "deepObject" or (style == "simple" and types.isdisjoint(("object", ANY))):
        return style
    return f"{style}, {'exploded' if explodes else 'not exploded'}"


def _by_status(replies: Node) -> dict[str, Node]:
    return {status.upper(): merge_reference(reply) for status, reply in replies.items() if not status.startswith("x-")}


def _reply_for(status: str, replies: Mapping[str, Node]) -> Node | None:
    """A range stands in for its statuses, and `default` for errors."""
    candidates = [status, f"{status[0]}XX"]
    if status.startswith(("4", "5")):
        candidates.append("DEFAULT")
    return next((replies[candidate] for candidate in candidates if candidate in replies), None)


def _headers(reply: Node, subject: str) -> dict[str, Node]:
    headers = reply.get("headers") or {}
    return {f"header {one_line(name).lower()} of {subject}": merge_reference(node) for name, node in headers.items()}


def _by_media_type(content: Node) -> dict[str, Node]:
    """UTF-8 is what is assumed anyway. Other parameters, such as a version, are part of the type."""
    by_media_type = {}
    for media, node in content.items():
        parameters = {part.strip().lower() for part in media.split(";")[1:]} - {"charset=utf-8", ""}
        by_media_type[one_line("; ".join([base_media_type(media), *sorted(parameters)]))] = node or {}
    return by_media_type


def _media_partner(media: str, offered: Mapping[str, Node], direction: Direction) -> str | None:
    """A request may move to a range that holds its type, and a reply to a type within its range."""
    if media in offered:
        return media
    for other in sorted(offered, key=lambda other: other.count("*")):
        narrow, wide = (media, other) if direction is Direction.REQUEST else (other, media)
        if fnmatchcase(base_media_type(narrow), wide):
            return other
    return None
