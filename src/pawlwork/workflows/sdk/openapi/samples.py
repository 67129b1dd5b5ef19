"""Makes values that fit a schema. Each differs from the default and from its neighbours, so that a mix-up shows."""

import math
import re
import zlib
from datetime import date, timedelta
from typing import Literal

from pawlwork.workflows.sdk.openapi.loader import FIRST_DISCRIMINATOR, Json
from pawlwork.workflows.sdk.openapi.schemas import Schema, flatten

# Only what is required; everything; with 0 and false, which many encoders drop; with text that must be escaped.
SampleMode = Literal["required", "all", "zeros", "encoding"]

AWKWARD = 'a b/c?d&e=f#g+h%2F"é日'
_DEEPEST_OPTIONAL, _DEEPEST = 4, 12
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
    **dict.fromkeys(("int32", "int64", "uint32", "uint64", "decimal"), "{number}"),  # Numbers that travel as text.
}
_LATER = re.compile(r"(?<![a-z])(end|until|to|before|expir|max)|End|Until|To|Before|Expir|Max")


class Sampler:
    def __init__(self, manner: SampleMode, is_reply: bool = False) -> None:
        self._manner, self._left_out = manner, "writeOnly" if is_reply else "readOnly"

    def value(self, written: Json, name: str, above: tuple[int, ...] = (), within: str = "") -> Json:
        """`within` sets nested fields of one name apart. One at the top has the value of the parameter of its name."""
        schema, number, above = (
            flatten(written),
            zlib.crc32((within + name).encode()) % 900 + 100,
            (*above, id(written)),
        )
        if branches := schema.pop("branches", None):
            schema = flatten({"allOf": [schema, branches[0]]})
        if choices := [each for each in schema.get("enum") or [] if each is not None]:
            return next((each for each in choices if each != schema.get("default")), choices[0])
        match schema.get("type"):
            case "object":
                return self._object(schema, name, above, within + name * (len(above) > 1))
            case "array":
                return self._array(schema, name, above, within)
            case "boolean":
                return self._manner != "zeros" and schema.get("default") is not True
            case "integer" | "number":
                return self._number(schema, number)
        return self._text(schema, name, number)

    def _object(self, schema: Schema, name: str, above: tuple[int, ...], within: str) -> Json:
        def is_wanted(key: str, inner: Json) -> bool:
            has_room = self._manner != "required" and len(above) < _DEEPEST_OPTIONAL and id(inner) not in above
            return (has_room or key in schema["required"]) and not flatten(inner).get(self._left_out)

        fields = {key: inner for key, inner in schema["properties"].items() if is_wanted(key, inner)}
        if not schema["properties"] and (others := schema.get("additionalProperties", True)) is not False:
            fields = {f"key{n}": others for n in (1, 2)}
        fields = fields if len(above) < _DEEPEST else {}
        which = re.sub(r"\D", "", name) if schema["properties"] else name  # So that a list's items differ.
        values = {key: self.value(inner, key + which, above, within) for key, inner in fields.items()}
        return values | schema.get(FIRST_DISCRIMINATOR, {})

    def _array(self, schema: Schema, name: str, above: tuple[int, ...], within: str) -> Json:
        items, fewest = schema.get("items"), min(schema.get("minItems", 0), 100)
        count = min(max(fewest, 2 if len(above) < 3 else 1), schema.get("maxItems", 100))
        count = 0 if len(above) >= _DEEPEST or (id(items) in above and not fewest) else count
        values = [self.value(items, f"{name}{n + 1}", above, within) for n in range(count)]
        return values[:1] if flatten(items).get("enum") or flatten(items).get("type") == "boolean" else values

    def _number(self, schema: Schema, number: int) -> Json:
        step = 1 if schema["type"] == "integer" else 0.25  # Exact in any width of float.
        low, high = _bound(schema, "minimum", step, -math.inf), _bound(schema, "maximum", -step, math.inf)
        wanted = [0] * (self._manner == "zeros") + [number % 90 + 2 + step, high - step, low + step, low]
        if multiple := schema.get("multipleOf"):
            wanted = [math.ceil(each / multiple) * multiple for each in wanted if math.isfinite(each)]
        fitting = [each for each in wanted if low <= each <= high and math.isfinite(each)] or [0]
        value = next((each for each in fitting if each != schema.get("default")), fitting[0])
        return int(value) if value == int(value) else value

    def _text(self, schema: Schema, name: str, number: int) -> Json:
        if schema.get("format") in _FORMATS:
            # An SDK may well refuse a period that ends before it starts.
            day = date(2034 if _LATER.search(name) else 2031, 1, 1) + timedelta(number)
            return _FORMATS[schema["format"]].format(number=number, day=day)
        word = f"{re.sub(r'[^a-z0-9]', '', name.lower())[:20] or 'text'}-{number}"
        examples = schema.get("examples") if isinstance(schema.get("examples"), list) else []
        wanted = [f"{word} {AWKWARD}", AWKWARD] * (self._manner == "encoding") + [word, word.replace("-", "")]
        sized = [each.ljust(min(schema.get("minLength", 0), 1000), "x")[: schema.get("maxLength")] for each in wanted]
        given = [
            each for each in (schema.get("example"), *(examples or []), schema.get("default")) if type(each) is str
        ]
        fitting = (each for each in (*sized, *given, str(number)) if _fits(schema.get("pattern", ""), each))
        return next(fitting, given[0] if given else word)


def _bound(schema: Schema, name: str, inwards: float, otherwise: float) -> float:
    """The exclusive bound is a flag before OpenAPI 3.1, and a number from then on."""
    exclusive = schema.get(f"exclusive{name.capitalize()}", False)
    bound = schema.get(name, otherwise) + inwards * exclusive if isinstance(exclusive, bool) else exclusive + inwards
    return float(bound)


def _fits(pattern: str, text: str) -> bool:
    try:
        return bool(re.search(pattern, text))
    except re.error:
        return False
