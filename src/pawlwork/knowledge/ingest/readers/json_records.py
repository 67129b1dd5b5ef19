"""Reads JSON Lines, and the JSON that Zendesk, Intercom and Confluence export, with a document for each record."""

import io
import json
import re
from collections.abc import Iterator, Mapping
from typing import Any

from pawlwork.knowledge.ingest.readers.confluence import convert_storage_format
from pawlwork.knowledge.ingest.readers.content import (
    FileRecord,
    NotAnExport,
    ParsedContent,
    UnreadableInput,
    decode_text,
)
from pawlwork.knowledge.ingest.readers.drafts import is_marked_as_draft, is_unpublished_record
from pawlwork.knowledge.ingest.readers.record_fields import (
    ID_FIELDS,
    TEXT_FIELDS,
    TITLE_FIELDS,
    as_markdown,
    field_name,
)
from pawlwork.quantities import count_of

_TEXT_KEY = re.compile(rb'"(?:body|html_body|answer)"\s*:')
_LISTS = ("articles", "tickets", "data", "results", "conversations", "faq", "faqs", "items")


def read_json_lines(data: bytes) -> Iterator[FileRecord]:
    for number, line in enumerate(io.StringIO(decode_text(data)), 1):
        if not line.strip():
            continue
        try:
            values = json.loads(line.lstrip("\ufeff"), strict=False)
        except (ValueError, RecursionError):
            yield FileRecord(number, None, UnreadableInput("is not JSON"))
        else:
            yield from _records_of(number, values)


def read_json_export(data: bytes) -> Iterator[FileRecord]:
    """Zendesk names a file of JSON Lines `.json` too."""
    try:
        values = json.loads(decode_text(data), strict=False)
    except ValueError as error:
        records = list(read_json_lines(data)) if "Extra data" in str(error) else []
        if not records and _TEXT_KEY.search(data):  # As plain text, its drafts would be indexed too.
            raise UnreadableInput(f"is not valid JSON ({error}). Export it again") from None
    except UnreadableInput:
        records = []
    else:
        if _is_an_empty_export(values):
            return iter(())  # Its last article was deleted, which must leave the index too.
        items = enumerate(_items_of(values), 1)
        records = [record for number, item in items for record in _records_of(f"item {number}", item)]
    titled = [record for record in records if isinstance(record.content, ParsedContent) and record.content.title]
    if not any(isinstance(record.content, ParsedContent) and record.content.text for record in titled):
        raise NotAnExport
    return iter(records)


def _is_an_empty_export(values: Any) -> bool:
    if not isinstance(values, dict) or any(values.get(key) for key in (*_LISTS, *TITLE_FIELDS, *TEXT_FIELDS)):
        return False
    return any(values.get(key) == [] for key in _LISTS)


def _items_of(values: Any) -> list[Any]:
    if isinstance(values, list):
        return values if _looks_like_writing(values) else []
    if not isinstance(values, dict):
        return []
    for key in _LISTS:
        if isinstance(values.get(key), list):
            return _items_of(values[key])
    single = values.get("article") or values.get("ticket") or values
    return _items_of([single]) if isinstance(single, dict) and "id" in single else []


def _looks_like_writing(items: list[Any]) -> bool:
    """A name with a description is what many settings have, so that is not enough."""
    names = {field_name(name) for item in items[:20] if isinstance(item, dict) for name in item}
    has_title = not names.isdisjoint(set(TITLE_FIELDS) - {"name"})
    has_text = not names.isdisjoint({*TEXT_FIELDS, "conversation parts"} - {"description"}) or "subject" in names
    return has_title and has_text


def _records_of(place: int | str, values: object) -> Iterator[FileRecord]:
    """An Intercom article holds its translations, each of which is a record too."""
    if not isinstance(values, dict):
        yield FileRecord(place, None, UnreadableInput("needs an object with a `text` or a `body`"))
        return
    fields = {field_name(name): value for name, value in values.items()}
    given_id = values.get("_id", next((fields[name] for name in ID_FIELDS if name in fields), None))
    record_id = str(given_id) if isinstance(given_id, str | int) else None
    try:
        yield FileRecord(place, record_id, _content_of(fields))
    except (TypeError, AttributeError):
        problem = UnreadableInput("needs a string as `text` or `body`, and an object as `metadata`")
        yield FileRecord(place, record_id, problem)
    translations = values.get("translated_content")
    for locale, translation in translations.items() if isinstance(translations, dict) else []:
        if isinstance(translation, dict) and locale != values.get("default_locale"):
            yield from _records_of(place, translation | {"id": f"{record_id}/{locale}", "locale": locale})


def _content_of(fields: Mapping[str, Any]) -> ParsedContent:
    title = str(_first_value(fields, TITLE_FIELDS) or _nested(fields, "source", "subject"))
    messages = list(_messages_of(fields))
    public = [as_markdown(text) for text, is_public in messages if is_public and text]
    text = "\n\n".join(public) if messages else _body_of(fields)
    if not f"{title}{text}".strip():
        raise TypeError
    notes = sum(not is_public for _, is_public in messages)
    omissions = (count_of(notes, "internal note"),) if notes else ()
    return ParsedContent(title, text, _metadata_of(fields), omissions=omissions)


def _body_of(fields: Mapping[str, Any]) -> str:
    if storage := _nested(fields, "body", "storage", "value"):
        return convert_storage_format(storage)
    return as_markdown(_nested(fields, "body", "view", "value") or _first_value(fields, TEXT_FIELDS))


def _messages_of(fields: Mapping[str, Any]) -> Iterator[tuple[str, bool]]:
    """Each text of a Zendesk ticket or an Intercom conversation, and whether the customer could see it."""
    comments = fields.get("comments")
    for comment in comments if "subject" in fields and isinstance(comments, list) else []:
        yield comment.get("html_body") or comment.get("body"), comment.get("public") is not False
    if "conversation parts" in fields:
        yield _nested(fields, "source", "body"), True
        for part in _nested(fields, "conversation parts", "conversation_parts"):
            yield part.get("body"), not str(part.get("part_type")).startswith("note")


def _metadata_of(fields: Mapping[str, Any]) -> dict[str, Any]:
    metadata: dict[str, Any] = {}
    url = fields.get("html url") or fields.get("url")
    if isinstance(url, str) and "/api/v2/" not in url:
        metadata["url"] = url
    if fields.get("label names"):
        metadata["labels"] = fields["label names"]
    if "user segment id" in fields or "workspace id" in fields or fields.get("type") == "article_content":
        metadata["locale"] = fields.get("locale") or fields.get("default locale")
    for key in ("draft", "published"):
        if is_marked_as_draft({key: fields.get(key)}):
            metadata[key] = fields[key]
    if is_unpublished_record(fields):
        metadata["published"] = False
    return metadata | (fields.get("metadata") or {})


def _first_value(fields: Mapping[str, Any], names: tuple[str, ...]) -> Any:
    return next((fields[name] for name in names if fields.get(name)), "")


def _nested(value: Any, *keys: str) -> Any:
    for key in keys:
        value = value.get(key) if isinstance(value, Mapping) else None
    return value or ""
