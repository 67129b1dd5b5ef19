"""Turns a schema into its forms: plain alternatives of one type each, with no `allOf`, `oneOf` or `anyOf` left.

Schemas that say the same in different words, such as a list of types and a `oneOf` of them, get the same forms.
"""

import json
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple

from pawlwork.workflows.sdk.diff.changes import other_keys
from pawlwork.workflows.sdk.openapi.loader import FIRST_DISCRIMINATOR, Json, as_list

AllOf = tuple[Json, ...]  # Schemas that all apply to one value. With none, any value fits.

ANY = "any"
NULL = "null"

_MAX_COMBINATIONS = 2000
_CONTRADICTION = "contradictory types"  # Stands in as a keyword, so that gaining or losing it is shown.
_UNIONS = ("oneOf", "anyOf")
_NULLABLE = ("nullable", "x-nullable")
# These say nothing about a value, or are already worked into the forms.
_NOT_KEYWORDS = (
    *("allOf", *_UNIONS, "type", "enum", "const", *_NULLABLE, "readOnly", "writeOnly"),
    *("$schema", "$id", "$anchor", "$defs", "definitions", FIRST_DISCRIMINATOR),
)
_KEYWORDS_BY_TYPE = {
    "object": ("properties", "required", "additionalProperties", "patternProperties", "minProperties", "maxProperties"),
    "array": ("items", "prefixItems", "minItems", "maxItems", "uniqueItems", "contains"),
    "string": ("minLength", "maxLength", "pattern"),
    "number": ("minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "multipleOf"),
}
_JSON_TYPES = {type(None): NULL, bool: "boolean", int: "integer", float: "number", list: "array", dict: "object"}


class TooManyForms(Exception):
    """Several unions apply to one value, and their combinations are too many to compare."""


@dataclass(frozen=True, eq=False)
class Form:
    type: str
    keywords: Mapping[str, Sequence[Json]]  # Each keyword has a value for each schema that states it.
    values: frozenset[str] | None = None  # What `enum` and `const` admit, as JSON.
    name: str = ""  # That of the branch's schema or its title, if it is one of several.
    is_exclusive: bool = False  # A branch of a `oneOf`: a value that also fits another is refused.
    is_type_implied: bool = False
    outer_name: str = ""  # That of the whole schema, by which a lone form is known when it becomes a branch.
    is_left_out_of_enum: bool = False  # Null in a schema that is `nullable`, but whose `enum` lacks it.

    def all(self, keyword: str) -> AllOf:
        return tuple(self.keywords.get(keyword, ()))

    def by_name(self, keyword: str) -> dict[str, AllOf]:
        """Merges the values of a keyword that maps names to schemas."""
        merged: dict[str, AllOf] = {}
        for mapping in self.all(keyword):
            for name, schema in mapping.items():
                merged[name] = (*merged.get(name, ()), schema)
        return merged

    @cached_property
    def required(self) -> set[str]:
        return {str(name) for names in self.all("required") if isinstance(names, list) for name in names}

    @cached_property
    def fields(self) -> dict[str, AllOf]:
        declared = self.by_name("properties")
        return declared | dict.fromkeys(sorted(self.required - declared.keys()), ())

    @cached_property
    def tags(self) -> dict[str, str]:
        """The fields that have one fixed value, which tell this form from others."""
        tags = {}
        for name, schemas in self.fields.items():
            values = _admitted_values(parts_of(schemas))
            if values and len(values) == 1:
                [tags[name]] = values
        return tags


class _Branch(NamedTuple):
    """One choice from each union that has been met so far."""

    schemas: AllOf
    name: str = ""
    is_exclusive: bool = False
    decided: frozenset[int] = frozenset()  # The ids of those unions.


@dataclass
class FormReader:
    names: Mapping[int, str]  # The names of the schemas that a `$ref` points at, by their ids.
    _forms: dict[tuple[int, ...], list[Form]] = field(default_factory=dict)

    def forms(self, schemas: AllOf) -> list[Form]:
        key = tuple(map(id, schemas))
        if key not in self._forms:
            self._forms[key] = _join_enums(list(self._read(schemas)))
        return self._forms[key]

    def _read(self, schemas: AllOf) -> Iterator[Form]:
        pending = [_Branch(schemas)]
        combinations = 0
        while pending:
            branch = pending.pop()
            parts = parts_of(branch.schemas)
            if any(part is False for part in parts):
                continue
            keyword, union = _open_union(parts, branch.decided)
            if not union:
                outer_name = self._name_of(schemas[0]) if schemas and not branch.decided else ""
                yield from (replace(form, outer_name=outer_name) for form in _forms_of(parts, branch))
                continue
            if branch.decided:
                combinations += len(union)
            if combinations > _MAX_COMBINATIONS:
                raise TooManyForms
            is_exclusive = keyword == "oneOf" and len(union) > 1
            for choice in reversed(union):
                name = self._name_of(choice) or branch.name
                pending.append(_Branch((*branch.schemas, choice), name, is_exclusive, branch.decided | {id(union)}))

    def _name_of(self, schema: Json) -> str:
        if not isinstance(schema, dict):
            return ""
        return self.names.get(id(schema)) or str(schema.get("title") or "")


def parts_of(schemas: AllOf) -> list[Json]:
    """The schemas and all that their `allOf`s hold, each once. Each is a mapping, or `false`."""
    parts: dict[int, Json] = {}
    pending = list(reversed(schemas))
    while pending:
        schema = pending.pop()
        if schema is True or schema is None or id(schema) in parts:
            continue
        parts[id(schema)] = schema
        if schema is not False:
            pending += reversed(schema.get("allOf") or [])
    return list(parts.values())


def is_marked(schemas: AllOf, keyword: str) -> bool:
    return any(part and part.get(keyword) is True for part in parts_of(schemas))


def _open_union(parts: Sequence[Json], decided: frozenset[int]) -> tuple[str, list[Json]]:
    """A union is also decided if one of its branches applies already, as when a subtype extends it."""
    ids = set(map(id, parts))
    for part in parts:
        for keyword in _UNIONS:
            union = part.get(keyword)
            if union and id(union) not in decided and ids.isdisjoint(map(id, union)):
                return keyword, union
    return "", []


def _forms_of(parts: Sequence[Json], branch: _Branch) -> Iterator[Form]:
    keywords: dict[str, list[Json]] = {}
    for part in parts:
        for keyword, value in other_keys(part, *_NOT_KEYWORDS).items():
            if value is not None:
                keywords.setdefault(keyword, []).append(_bound(part, keyword, value))
    values = _admitted_values(parts)
    declared = _declared_types(parts)
    if declared == set():
        # No value fits, which is seldom what an author means. A change inside such a schema must still be seen.
        declared = _declared_types([part for part in parts if part.get("type")][-1:])
        keywords[_CONTRADICTION] = [True]
    types = declared if declared is not None else _implied_types(keywords, values)

    admits_null = NULL in types and (values is None or NULL in values)
    admits_null = admits_null and _CONTRADICTION not in keywords
    if admits_null or any(part.get(keyword) is True for part in parts for keyword in _NULLABLE):
        yield Form(NULL, {}, is_left_out_of_enum=values is not None and NULL not in values)
    types = types - {NULL}
    for name in sorted(types):
        own_values = values
        if values is not None:
            own_values = frozenset(value for value in values - {NULL} if _belongs_to(value, name, types))
        own_keywords = {key: stated for key, stated in keywords.items() if not _is_for_another_type(key, name, types)}
        if own_values is None or own_values:
            yield Form(name, own_keywords, own_values, branch.name, branch.is_exclusive, declared is None)


def _bound(part: Json, keyword: str, value: Json) -> Json:
    """Before OpenAPI 3.1, `exclusiveMinimum` is a flag on `minimum`, and not a number."""
    if keyword in ("exclusiveMinimum", "exclusiveMaximum") and isinstance(value, bool):
        return part.get(keyword.removeprefix("exclusive").lower()) if value else None
    return value


def _admitted_values(parts: Sequence[Json]) -> frozenset[str] | None:
    lists = [part["enum"] for part in parts if part and part.get("enum") is not None]
    lists += [[part["const"]] for part in parts if part and "const" in part]
    if not lists:
        return None
    return frozenset.intersection(*(frozenset(map(_as_json, values)) for values in lists))


def _as_json(value: Json) -> str:
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    return json.dumps(value, sort_keys=True, ensure_ascii=False, default=str)


def _declared_types(parts: Sequence[Json]) -> set[str] | None:
    declarations = [{str(name or NULL) for name in as_list(part["type"])} for part in parts if part.get("type")]
    if not declarations:
        return None
    for types in declarations:
        if "number" in types:
            types.add("integer")
    common = set.intersection(*declarations)
    if "number" in common:
        common.remove("integer")
    return common


def _implied_types(keywords: Mapping[str, Json], values: frozenset[str] | None) -> set[str]:
    """Authors leave `type` out where it is obvious, as next to `properties`."""
    if values is not None:
        return {_type_of(value) for value in values}
    return {name for name, own in _KEYWORDS_BY_TYPE.items() if not keywords.keys().isdisjoint(own)} or {ANY}


def _type_of(value: str) -> str:
    return _JSON_TYPES.get(type(json.loads(value)), "string")


def _belongs_to(value: str, name: str, types: set[str]) -> bool:
    """A value that fits none of the types is kept, so that a change to it is seen."""
    own = _type_of(value)
    if own == "integer" and own not in types:
        own = "number"
    return own == name or own not in types


def _is_for_another_type(keyword: str, name: str, types: set[str]) -> bool:
    def has_keyword(type_name: str) -> bool:
        return keyword in _KEYWORDS_BY_TYPE.get("number" if type_name == "integer" else type_name, ())

    return not has_keyword(name) and any(map(has_keyword, types))


def _join_enums(forms: Sequence[Form]) -> list[Form]:
    """Branches that only list values of one type are one `enum`. Null, too, is kept once."""
    joined = []
    enums: dict[tuple[str, str], list[Form]] = {}
    for form in forms:
        if form.type == NULL or (form.values and form.keywords.keys() <= {"default", "format", "deprecated"}):
            enums.setdefault((form.type, repr(form.keywords)), []).append(form)
        else:
            joined.append(form)
    for group in enums.values():
        values = frozenset(value for form in group for value in form.values or ())
        joined.append(replace(group[0], values=values or None))
    return joined
