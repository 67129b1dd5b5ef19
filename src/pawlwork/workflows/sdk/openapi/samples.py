"""Makes values that fit a schema. Each differs from its default and from other fields, so that a mix-up shows."""

import math
import re
import zlib
from datetime import date, timedelta
from typing import Literal

from pawlwork.workflows.sdk.openapi.loader import FIRST_DISCRIMINATOR, Json
from pawlwork.workflows.sdk.openapi.schemas import Schema, flatten

SampleMode = Literal[
    "required",  # Only the required fields.
    "all",  # Every field.
    "zeros",  # With 0 and false, which many encoders drop.
    "encoding",  # With text that must be escaped.
]
_Ancestors = tuple[int, ...]  # The ids of the schemas from the root down to the current one.

_TEXT_TO_ESCAPE = 'a b/c?d&e=f#g+h%2F"é日'
_MAX_OPTIONAL_DEPTH = 4
_MAX_DEPTH = 12
_FORMATS = {
    "date-time": "{day}T04:05:06Z",
    "date": "{day}",
    "time": "04:05:06Z",
    "duration": "PT5M",
    "uuid": "3f2b8c1e-7d4a-4e9b-8a6c-5b1d2e3f{number:04x}",
    "email": "user{number}@example.com",
    "uri": "https://example.com/{number}",
    "url": "https://example.com/{number}",
    "hostname": "host{number}.example.com",
    "ipv4": "192.0.2.7",
    "ipv6": "2001:db8::7",
    "byte": "c2FtcGxl",
    # Numbers that are sent as strings.
    **dict.fromkeys(("int32", "int64", "uint32", "uint64", "decimal"), "{number}"),
}
_END_OF_PERIOD = re.compile(r"(?<![a-z])(end|until|to|before|expir|max)|End|Until|To|Before|Expir|Max")


class BooleanPattern:
    """Gives the n-th boolean one bit of n. Over all bits, any two booleans differ at least once."""

    def __init__(self, bit: int) -> None:
        self._bit = bit
        self.count = 0

    def next(self) -> bool:
        self.count += 1
        return not (self.count - 1) >> self._bit & 1


class Sampler:
    def __init__(self, mode: SampleMode, is_reply: bool = False, booleans: BooleanPattern | None = None) -> None:
        self._mode = mode
        self._booleans = booleans
        self._excluding_keyword = "writeOnly" if is_reply else "readOnly"

    def value(self, node: Json, name: str, ancestors: _Ancestors = (), scope: str = "") -> Json:
        """Returns a sample for the field `name`, which is the same on every call.

        `scope` gives different values to nested fields of the same name. A top-level field has no scope, so it gets
        the same value as the parameter of its name.
        """
        schema = flatten(node)
        seed = zlib.crc32((scope + name).encode()) % 900 + 100
        ancestors = (*ancestors, id(node))
        branches = schema.pop("branches", None)
        if branches:
            schema = flatten({"allOf": [schema, branches[0]]})
        choices = [choice for choice in schema.get("enum") or [] if choice is not None]
        if choices:
            return _prefer_non_default(choices, schema)
        match schema.get("type"):
            case "object":
                return self._object(schema, name, ancestors, scope)
            case "array":
                return self._array(schema, name, ancestors, scope)
            case "boolean" if self._booleans:
                return self._booleans.next()
            case "boolean":
                return self._mode != "zeros" and schema.get("default") is not True
            case "integer" | "number":
                return self._number(schema, seed)
        return self._string(schema, name, seed)

    def _object(self, schema: Schema, name: str, ancestors: _Ancestors, scope: str) -> Json:
        if len(ancestors) > 1:
            scope += name
        # The items of a list are numbered. Their fields take over that number, so that the items differ.
        suffix = re.sub(r"\D", "", name) if schema["properties"] else name
        values = {}
        for key, field in self._fields_to_fill(schema, ancestors).items():
            values[key] = self.value(field, key + suffix, ancestors, scope)
        return values | schema.get(FIRST_DISCRIMINATOR, {})

    def _fields_to_fill(self, schema: Schema, ancestors: _Ancestors) -> dict[str, Json]:
        if len(ancestors) >= _MAX_DEPTH:
            return {}
        additional = schema.get("additionalProperties", True)
        if not schema["properties"] and additional is not False:
            return {"key1": additional, "key2": additional}
        fills_optional = self._mode != "required" and len(ancestors) < _MAX_OPTIONAL_DEPTH
        # No caller passes an inner object that is empty, and a typed SDK may have no way to.
        fills_scalars = len(ancestors) > 1 and not schema["required"]
        fields = {}
        for key, field in schema["properties"].items():
            is_recursive = id(field) in ancestors
            is_wanted = key in schema["required"] or (fills_optional and not is_recursive)
            is_wanted = is_wanted or (fills_scalars and flatten(field).get("type") not in ("object", "array", None))
            if is_wanted and not flatten(field).get(self._excluding_keyword):
                fields[key] = field
        return fields

    def _array(self, schema: Schema, name: str, ancestors: _Ancestors, scope: str) -> Json:
        items = schema.get("items")
        min_items = min(schema.get("minItems", 0), 100)
        is_recursive = id(items) in ancestors
        if len(ancestors) >= _MAX_DEPTH or (is_recursive and not min_items):
            return []
        usual_count = 2 if len(ancestors) < 3 else 1
        count = min(max(min_items, usual_count), schema.get("maxItems", 100))
        values = [self.value(items, f"{name}{index + 1}", ancestors, scope) for index in range(count)]
        item_schema = flatten(items)
        if item_schema.get("enum") or item_schema.get("type") == "boolean":
            return values[:1]  # Further items would all be the same.
        return values

    def _number(self, schema: Schema, seed: int) -> Json:
        step = 1 if schema["type"] == "integer" else 0.25  # A quarter is exact in a float of any width.
        low = _inclusive_bound(schema, "minimum", step, -math.inf)
        high = _inclusive_bound(schema, "maximum", -step, math.inf)
        candidates = [seed % 90 + 2 + step, high - step, low + step, low]
        if self._mode == "zeros":
            candidates.insert(0, 0)
        candidates = list(filter(math.isfinite, candidates))
        multiple = schema.get("multipleOf")
        if multiple:
            candidates = [math.ceil(candidate / multiple) * multiple for candidate in candidates]
        in_range = [candidate for candidate in candidates if low <= candidate <= high]
        value = _prefer_non_default(in_range or [0], schema)
        if value == int(value):
            return int(value)
        return value

    def _string(self, schema: Schema, name: str, seed: int) -> str:
        if schema.get("format") in _FORMATS:
            # An SDK may refuse a period that ends before it starts.
            year = 2034 if _END_OF_PERIOD.search(name) else 2031
            day = date(year, 1, 1) + timedelta(seed)
            return _FORMATS[schema["format"]].format(number=seed, day=day)
        examples = _string_examples(schema)
        if (
            examples and name.rstrip("0123456789") == "object"
        ):  # It names the type, so an SDK may treat it as a constant.
            return examples[0]
        stem = re.sub(r"[^a-z0-9]", "", name.lower())[:20] or "text"
        word = f"{stem}-{seed}"
        generated = [word, f"{stem}{seed}"]
        if self._mode == "encoding":
            generated = [f"{word} {_TEXT_TO_ESCAPE}", _TEXT_TO_ESCAPE, *generated]
        min_length = min(schema.get("minLength", 0), 1000)
        sized = [text.ljust(min_length, "x")[: schema.get("maxLength")] for text in generated]
        for candidate in (*sized, *examples, str(seed)):
            if _matches_pattern(schema.get("pattern", ""), candidate):
                return candidate
        if examples:
            return examples[0]
        return word


def _prefer_non_default(candidates: list[Json], schema: Schema) -> Json:
    for candidate in candidates:
        if candidate != schema.get("default"):
            return candidate
    return candidates[0]


def _string_examples(schema: Schema) -> list[str]:
    examples = [schema.get("example")]
    if isinstance(schema.get("examples"), list):
        examples += schema["examples"]
    examples.append(schema.get("default"))
    return [example for example in examples if isinstance(example, str)]


def _inclusive_bound(schema: Schema, keyword: str, step_inwards: float, unbounded: float) -> float:
    """An exclusive bound is a flag before OpenAPI 3.1, and a number from then on."""
    exclusive = schema.get(f"exclusive{keyword.capitalize()}", False)
    if exclusive is False:
        return float(schema.get(keyword, unbounded) + 0)  # The addition rejects a bound that is a string.
    if exclusive is True:
        return float(schema.get(keyword, unbounded) + step_inwards)
    return float(exclusive + step_inwards)


def _matches_pattern(pattern: str, text: str) -> bool:
    try:
        return bool(re.search(pattern, text))
    except re.error:
        return False
