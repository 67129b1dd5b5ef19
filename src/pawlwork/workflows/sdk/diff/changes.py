"""A change to an API, and how its effect on callers follows from the direction in which the data travels."""

from collections.abc import Iterator, Mapping
from datetime import date, datetime
from enum import Enum, StrEnum, auto
from typing import NamedTuple

from pawlwork.text import one_line
from pawlwork.workflows.sdk.openapi.loader import Json, as_text

_PROSE_KEYS = (
    *("title", "summary", "description", "externalDocs", "$comment"),
    *("example", "examples", "x-example", "x-examples", "x-codeSamples", "x-code-samples"),
)
_SUNSET = "x-sunset"


class Effect(StrEnum):
    BREAKING = "breaking"
    UNCLASSIFIED = "unclassified"  # It may break callers, so a person must look.
    DEPRECATION = "deprecation"
    RENAME = "rename"  # Nothing changes on the wire, but generated code may.
    COMPATIBLE = "compatible"


class ApiChange(NamedTuple):
    text: str
    effect: Effect = Effect.COMPATIBLE
    in_schema: str = ""  # The same, said of the named schema that holds it, which many operations may share.

    def about(self, subject: str) -> "ApiChange":
        return self._replace(text=f"{subject} {self.text}")


class Direction(Enum):
    """A request breaks callers if it admits less, and a reply does if it admits more."""

    REQUEST = auto()
    REPLY = auto()
    UNKNOWN = auto()  # Inside a condition, where neither holds.

    @property
    def opposite(self) -> "Direction":
        return Direction.REPLY if self is Direction.REQUEST else Direction.REQUEST

    def narrowed(self, text: str) -> ApiChange:
        return self._change(text, breaks=self is Direction.REQUEST)

    def widened(self, text: str) -> ApiChange:
        return self._change(text, breaks=self is Direction.REPLY)

    def replaced(self, text: str) -> ApiChange:
        return self._change(text, breaks=True)

    def _change(self, text: str, breaks: bool) -> ApiChange:
        if self is Direction.UNKNOWN:
            return ApiChange(text, Effect.UNCLASSIFIED)
        return ApiChange(text, Effect.BREAKING if breaks else Effect.COMPATIBLE)


def diff_presence(was_required: bool | None, is_required: bool | None, direction: Direction) -> Iterator[ApiChange]:
    """Compares a field, a parameter or a header. None means that it does not exist on that side."""
    if was_required == is_required:
        return
    if is_required is None:
        yield direction.replaced("is removed")
    elif was_required is not None:
        yield direction.narrowed("is now required") if is_required else direction.widened("is now optional")
    elif is_required or direction is Direction.UNKNOWN:
        yield direction.narrowed(f"is new, and {'required' if is_required else 'optional'}")
    else:
        yield ApiChange("is new, and optional")


def _diff_deprecation(was_deprecated: bool, is_deprecated: bool) -> Iterator[ApiChange]:
    if is_deprecated and not was_deprecated:
        yield ApiChange("is deprecated", Effect.DEPRECATION)
    if was_deprecated and not is_deprecated:
        yield ApiChange("is no longer deprecated")


def other_keys(node: Mapping[str, Json], *understood: str) -> dict[str, Json]:
    """What remains of a node without its prose and the keys that have a comparison of their own."""
    return {key: value for key, value in node.items() if key not in understood and key not in _PROSE_KEYS}


def diff_other_keys(old: Mapping[str, Json], new: Mapping[str, Json]) -> Iterator[ApiChange]:
    """Compares `deprecated`, and shows each other difference. An extension is no part of the contract."""
    yield from _diff_deprecation(old.get("deprecated") is True, new.get("deprecated") is True)
    for key in {**old, **new}:
        if key == "deprecated" or is_same_data(old.get(key), new.get(key)):
            continue
        effect = Effect.COMPATIBLE if key.startswith("x-") else Effect.UNCLASSIFIED
        if key == _SUNSET and new.get("deprecated") is True:
            effect = _effect_of_sunset(old.get(key), new.get(key))
        yield ApiChange(describe_values(key, old.get(key), new.get(key)), effect)


def _effect_of_sunset(old: Json, new: Json) -> Effect:
    """The date is a promise that something deprecated works until then. Callers have planned with it."""
    before = _as_date(old)
    after = _as_date(new)
    if before and (not after or after < before):
        return Effect.BREAKING
    if (old is not None and not before) or (new is not None and not after):
        return Effect.UNCLASSIFIED
    return Effect.DEPRECATION


def _as_date(value: Json) -> date | None:
    try:
        return datetime.fromisoformat(str(value)).date()
    except ValueError:
        return None


def describe_values(key: str, old: Json, new: Json) -> str:
    if not _is_flat(old) or not _is_flat(new):
        if old is None or new is None:
            return f"{'now has' if old is None else 'no longer has'} {one_line(key)}"
        return f"differs in {one_line(key)}"
    return f"has {one_line(key)} {_format(new)}, and had {_format(old)}"


def _is_flat(value: Json) -> bool:
    if isinstance(value, list):
        return not any(isinstance(item, dict | list) for item in value)
    return not isinstance(value, dict)


def _format(value: Json) -> str:
    if value is None:
        return "none"
    return one_line(as_text(value)) or '""'


def is_same_data(old: Json, new: Json) -> bool:
    """Like `==`, but it ends on cycles, and tells `true` from `1`."""
    pending = [(old, new)]
    seen = set()
    while pending:
        left, right = pending.pop()
        if (id(left), id(right)) in seen:
            continue
        seen.add((id(left), id(right)))
        if isinstance(left, dict) and isinstance(right, dict) and left.keys() == right.keys():
            pending += [(value, right[key]) for key, value in left.items()]
        elif isinstance(left, list) and isinstance(right, list) and len(left) == len(right):
            pending += zip(left, right, strict=True)
        elif isinstance(left, dict | list) or left != right or isinstance(left, bool) != isinstance(right, bool):
            return False
    return True
