"""Compares those keywords of two forms that hold no schema: values, bounds, formats, patterns and defaults."""

import json
import math
from collections.abc import Callable, Collection, Iterator
from fractions import Fraction
from typing import NamedTuple

from pawlwork.text import one_line
from pawlwork.workflows.sdk.diff.changes import (
    ApiChange,
    Direction,
    Effect,
    describe_values,
    diff_other_keys,
    is_same_data,
)
from pawlwork.workflows.sdk.diff.forms import Form
from pawlwork.workflows.sdk.openapi.loader import Json, as_text

# Each bound, with what holds where it is left out.
_LOWER_BOUNDS = {"minimum": -math.inf, "minLength": 0, "minItems": 0, "minProperties": 0, "minContains": 1}
_UPPER_BOUNDS = dict.fromkeys(("maximum", "maxLength", "maxItems", "maxProperties", "maxContains"), math.inf)
_EXCLUSIVE = {"minimum": "exclusiveMinimum", "maximum": "exclusiveMaximum"}
_LABELS = ("format", "pattern", "contentEncoding", "contentMediaType")
_OPEN_ENUM = "x-extensible-enum"
_COMPARED = {
    *(*_LOWER_BOUNDS, *_UPPER_BOUNDS, *_EXCLUSIVE.values(), *_LABELS),
    *("multipleOf", "uniqueItems", "dependentRequired", "default", _OPEN_ENUM),
}
_NUMBER_FORMATS = (("int8", "int16", "int32", "int64", "bigint"), ("float", "double"), ("int32", "double"))
_PATTERNS_FOR_ANY_TEXT = ("", ".*", "^.*", ".*$", "^.*$")


def diff_keywords(old: Form, new: Form, direction: Direction, elsewhere: Collection[str]) -> Iterator[ApiChange]:
    """`elsewhere` names the keywords that the caller compares. A difference in any other one is shown."""
    yield from _diff_values(old, new, direction)
    for keyword in (*_LOWER_BOUNDS, *_UPPER_BOUNDS):
        yield from _diff_bound(old, new, keyword, direction)
    for keyword in _LABELS:
        yield from _diff_labels(old, new, keyword, direction)
    yield from _diff_known_values(old, new, direction)
    steps = [set(form.all("multipleOf")) for form in (old, new)]
    yield from _diff_constraints("multipleOf", steps[0], steps[1], direction, _is_multiple)
    uniqueness = [set(form.all("uniqueItems")) - {False} for form in (old, new)]
    yield from _diff_constraints("uniqueItems", uniqueness[0], uniqueness[1], direction, is_same_data)
    yield from _diff_dependencies(old, new, direction)
    yield from _diff_default(old, new, direction)
    yield from diff_other_keys(_rest(old, elsewhere), _rest(new, elsewhere))


def _rest(form: Form, elsewhere: Collection[str]) -> dict[str, Json]:
    rest = {}
    for keyword, values in form.keywords.items():
        if keyword not in _COMPARED and keyword not in elsewhere:
            is_unanimous = all(is_same_data(value, values[0]) for value in values[1:])
            rest[keyword] = values[0] if is_unanimous else list(values)
    if any(value is True for value in form.all("deprecated")):
        rest["deprecated"] = True
    return rest


def _diff_values(old: Form, new: Form, direction: Direction) -> Iterator[ApiChange]:
    if new.is_left_out_of_enum and not old.is_left_out_of_enum:
        yield direction.narrowed("no longer lists null among its values")
    if old.is_left_out_of_enum and not new.is_left_out_of_enum:
        yield direction.widened("now has null among its values")
    if old.values and new.values:
        if old.values - new.values:
            yield direction.narrowed(f"no longer admits {_list(old.values - new.values)}")
        if new.values - old.values:
            yield direction.widened(f"also admits {_list(new.values - old.values)}")
    elif new.values:
        yield direction.narrowed(f"now admits only {_list(new.values)}")
    elif old.values:
        yield direction.widened("has no fixed set of values any more")


def _diff_known_values(old: Form, new: Form, direction: Direction) -> Iterator[ApiChange]:
    """An open enum tells callers to expect further values, so only the loss of one can break them."""
    before, after = ({as_text(value) for values in form.all(_OPEN_ENUM) for value in values} for form in (old, new))
    if before - after and after:
        yield direction.narrowed(f"no longer knows {_list(before - after)}")
    elif before - after:
        yield ApiChange("no longer lists its known values")
    if after - before:
        yield ApiChange(f"now also knows {_list(after - before)}")


def _list(values: Collection[str]) -> str:
    return one_line(", ".join(sorted(values)), 200)


class _Bound(NamedTuple):
    strictness: tuple[float, bool]  # Of two bounds, the greater admits less.
    text: str


def _diff_bound(old: Form, new: Form, keyword: str, direction: Direction) -> Iterator[ApiChange]:
    if not any(key in form.keywords for key in (keyword, _EXCLUSIVE.get(keyword)) for form in (old, new)):
        return
    are_integers = old.type == new.type == "integer"
    before = _tightest_bound(old, keyword, are_integers)
    after = _tightest_bound(new, keyword, are_integers)
    text = f"has {keyword} {after.text}, and had {before.text}"
    sent, limit = (new, before) if direction is Direction.REPLY else (old, after)
    is_moot = direction is not Direction.UNKNOWN and _lists_only_values_within(sent, keyword, limit)
    if before.strictness != after.strictness and is_moot:
        yield ApiChange(text)
    elif after.strictness > before.strictness:
        yield direction.narrowed(text)
    elif after.strictness < before.strictness:
        yield direction.widened(text)


def _lists_only_values_within(form: Form, keyword: str, bound: _Bound) -> bool:
    """A limit on length makes no difference to a fixed set of values that all keep to it."""
    if not form.values or form.type != "string" or keyword not in ("minLength", "maxLength"):
        return False
    sign = 1 if keyword == "minLength" else -1
    return all((sign * len(as_text(json.loads(value))), False) >= bound.strictness for value in form.values)


def _tightest_bound(form: Form, keyword: str, is_integer: bool) -> _Bound:
    sign = 1 if keyword in _LOWER_BOUNDS else -1
    bounds = [_Bound((sign * float(value), False), as_text(value)) for value in form.all(keyword)]
    for value in form.all(_EXCLUSIVE.get(keyword, "")):
        if value is not None:
            limit = sign * float(value)
            strictness = (limit // 1 + 1, False) if is_integer else (limit, True)
            bounds.append(_Bound(strictness, f"{value} (exclusive)"))
    if any(math.isnan(bound.strictness[0]) for bound in bounds):
        raise ValueError(keyword)  # It would compare as neither tighter nor looser, and so as no change.
    absent = (_LOWER_BOUNDS | _UPPER_BOUNDS)[keyword]
    return max(bounds, default=_Bound((sign * absent, False), "none"))


def _diff_labels(old: Form, new: Form, keyword: str, direction: Direction) -> Iterator[ApiChange]:
    for change in _diff_constraints(keyword, _labels(old, keyword), _labels(new, keyword), direction, _label_implies):
        # A pattern, unlike a format, is no part of a caller's types. Only a caller who validates replies minds it.
        if keyword == "pattern" and direction is Direction.REPLY and change.effect is Effect.BREAKING:
            change = change._replace(effect=Effect.UNCLASSIFIED)
        yield change


def _labels(form: Form, keyword: str) -> set[str]:
    labels = set(map(as_text, form.all(keyword)))
    if keyword == "format":
        return labels - {"password"}  # It only tells a form to hide the value.
    return labels.difference(_PATTERNS_FOR_ANY_TEXT)


def _label_implies(stricter: str, laxer: str) -> bool:
    for formats in _NUMBER_FORMATS:
        if stricter in formats and laxer in formats:
            return formats.index(stricter) <= formats.index(laxer)
    return stricter == laxer


def _is_multiple(step: float, of: float) -> bool:
    return step == of or (bool(of) and Fraction(str(step)) % Fraction(str(of)) == 0)


def _diff_constraints(
    keyword: str, old: set[Json], new: set[Json], direction: Direction, implies: Callable[[Json, Json], bool]
) -> Iterator[ApiChange]:
    """A constraint narrows the schema unless one on the other side implies it."""
    is_narrower = any(not any(implies(before, after) for before in old) for after in new)
    is_wider = any(not any(implies(after, before) for after in new) for before in old)
    if not is_narrower and not is_wider:
        return
    before, after = (" and ".join(sorted(map(as_text, values))) or None for values in (old, new))
    text = describe_values(keyword, before, after)
    if is_narrower and is_wider:
        yield direction.replaced(text)
    else:
        yield direction.narrowed(text) if is_narrower else direction.widened(text)


def _diff_dependencies(old: Form, new: Form, direction: Direction) -> Iterator[ApiChange]:
    before = _dependencies(old)
    after = _dependencies(new)
    for given, needed in sorted(after - before):
        yield direction.narrowed(f"now needs {needed} whenever it has {given}")
    for given, needed in sorted(before - after):
        yield direction.widened(f"no longer needs {needed} whenever it has {given}")


def _dependencies(form: Form) -> set[tuple[str, str]]:
    pairs: set[tuple[str, str]] = set()
    for given, lists in form.by_name("dependentRequired").items():
        pairs.update((given, needed) for names in lists for needed in names)
    return pairs


def _diff_default(old: Form, new: Form, direction: Direction) -> Iterator[ApiChange]:
    """A caller who leaves the value out relies on the default. A first default only states what held before."""
    before = next(iter(old.all("default")), None)
    after = next(iter(new.all("default")), None)
    if not is_same_data(before, after):
        breaks = direction is Direction.REQUEST and before is not None
        yield ApiChange(describe_values("default", before, after), Effect.BREAKING if breaks else Effect.COMPATIBLE)
