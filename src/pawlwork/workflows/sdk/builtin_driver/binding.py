"""Fills a method's arguments from a case's inputs, by name. What has no certain place is left out, and reported."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from pawlwork.workflows.sdk.builtin_driver.discovery import Method, path_slots_for
from pawlwork.workflows.sdk.builtin_driver.signatures import Member, Shape, Slot, SlotPath, to_arguments
from pawlwork.workflows.sdk.openapi.description import Operation, normalize_name
from pawlwork.workflows.sdk.openapi.loader import Json
from pawlwork.workflows.sdk.wire.conformance import ConformanceCase

_UNFIT = object()


@dataclass
class Call:
    arguments: dict[str, Json] = field(default_factory=dict)
    # The following are subjects such as `body.tags.name`.
    left_out: list[str] = field(default_factory=list)  # Inputs for which the method has no argument.
    added: list[str] = field(default_factory=list)  # Inputs that the case lacks and the method requires.
    obstacle: str = ""  # Why the call cannot be made at all.


class _Input(NamedTuple):
    location: str
    name: str  # Empty for a body that is given as a whole.

    @property
    def subject(self) -> str:
        return f"{self.location}.{self.name}".rstrip(".")


class Binding:
    def __init__(self, method: Method, operation: Operation, cases: Sequence[ConformanceCase]) -> None:
        self.method = method
        self._operation = operation
        self._listing = method.listing
        self._examples: dict[_Input, Json] = {}
        for case in cases:
            self._examples = self._inputs_of(case) | self._examples
        self._slots = self._assign_slots()

    def _inputs_of(self, case: ConformanceCase) -> dict[_Input, Json]:
        inputs: dict[_Input, Json] = {}
        for parameter in self._operation.parameters:
            if parameter.name in case.inputs:
                inputs[_Input(parameter.location, parameter.name)] = case.inputs[parameter.name]
        body = case.inputs.get("body")
        if isinstance(body, dict) and self._takes_fields():
            inputs.update({_Input("body", name): value for name, value in body.items()})
        elif self._operation.body and body is not None:
            inputs[_Input("body", "")] = body
        return inputs

    def _takes_fields(self) -> bool:
        names = {normalize_name(name) for name in self._operation.fields}
        return any(slot.name in names for slot in self.method.slots) or not self._whole_body_slots({})

    def _whole_body_slots(self, body: Json) -> list[Slot]:
        kinds = {"list"} if isinstance(body, list) else {"map", "any"}
        slots = [slot for slot in self.method.slots if kinds & self._listing.kinds(slot.member.type)]
        return [slot for slot in slots if len(slot.path) == 1 and slot not in self.method.path_slots]

    def _assign_slots(self) -> dict[_Input, Slot]:
        path_names = [each.name for each in self._examples if each.location == "path"]
        in_path = path_slots_for(self.method, self._operation, path_names)
        assigned = {_Input("path", name): slot for name, slot in in_path.items()}
        # A slot that selects another route, or that stands in for an id, does not mean what its name suggests.
        free = [slot for slot in self.method.slots if slot not in self.method.path_slots or slot in in_path.values()]
        body_parent = self._body_parent(free)
        for each, example in self._examples.items():
            if each.location == "path":
                continue
            if not each.name:
                matches = self._whole_body_slots(example)[:1]
            else:
                matches = [slot for slot in free if len(slot.path) < 3 or slot.path[:-1] == body_parent]
                matches = [slot for slot in matches if _is_named(slot.member, each.name)]
                matches.sort(key=lambda slot: slot.name != normalize_name(each.name))  # An alias may be the fault.
                matches.sort(key=lambda slot: (slot.path[:-1] == body_parent) != (each.location == "body"))
            taken = {slot for other, slot in assigned.items() if self._examples[other] != example}
            matches = [slot for slot in matches if slot not in taken]
            if matches:
                assigned[each] = matches[0]
        return assigned

    def _body_parent(self, slots: Sequence[Slot]) -> SlotPath:
        """The object that has the most of the body's fields."""
        names = {normalize_name(name) for name in self._operation.fields}
        parents = Counter(slot.path[:-1] for slot in slots if slot.name in names)
        return max(parents, key=lambda parent: parents[parent], default=())

    def call_for(self, case: ConformanceCase) -> Call:
        call = Call()
        inputs = self._inputs_of(case)
        for each, slot in self._slots.items():
            if slot.is_required and each not in inputs and case.request:
                inputs[each] = self._examples[each]
                call.added.append(each.subject)
        values: dict[SlotPath, Json] = {}
        for each, value in inputs.items():
            converted = _UNFIT
            if each in self._slots:
                converted = self._convert(value, self._slots[each].member.type, each.subject, case, call.left_out)
            if converted is not _UNFIT:
                values[self._slots[each].path] = converted
            elif each.location == "path":
                call.obstacle = f"no argument was found for {each.subject}"
            else:
                call.left_out.append(each.subject)
        call.obstacle = call.obstacle or self._add_required_objects(values)
        call.arguments = to_arguments(values)
        return call

    def _add_required_objects(self, values: dict[SlotPath, Json]) -> str:
        """Returns what is in the way if the method requires more than an empty object."""
        for slot in self.method.slots:
            is_given = any(values.get(slot.path[:end], {}) != {} for end in range(1, len(slot.path) + 1))
            if slot.is_required and not is_given and slot.path not in values:
                if "object" not in self._listing.kinds(slot.member.type):
                    return f"it requires {'.'.join(slot.path)}, for which the description has no input"
                values[slot.path] = {}
        return ""

    def _convert(self, value: Json, key: str, subject: str, case: ConformanceCase, left_out: list[str]) -> Json:
        """Returns the value with the SDK's names for its fields. Adds to `left_out` the fields that the SDK lacks."""
        if value is None:
            return _UNFIT  # Few languages can tell null from "not given".
        shapes = [shape for shape in self._listing.shapes(key) if _fits(value, shape)]
        if not shapes and subject in case.one_or_many and not isinstance(value, list):
            return self._convert([value], key, subject, case, left_out)
        if not shapes:
            return _UNFIT
        shape = min(shapes, key=lambda shape: shape.kind == "any")
        if shape.kind == "list":
            items = [self._convert(item, shape.item, subject, case, left_out) for item in value]
            return _UNFIT if _UNFIT in items else items
        if shape.kind == "map":
            entries = {name: self._convert(item, shape.item, subject, case, left_out) for name, item in value.items()}
            return _UNFIT if _UNFIT in entries.values() else entries
        if shape.kind == "object":
            return self._convert_fields(value, self._listing.fields(key), subject, case, left_out)
        return value

    def _convert_fields(
        self, value: Mapping[str, Json], fields: list[Member], subject: str, case: ConformanceCase, left_out: list[str]
    ) -> Json:
        converted = {}
        for name, item in value.items():
            matches = [field for field in fields if _is_named(field, name)]
            matches.sort(key=lambda field: normalize_name(field.name) != normalize_name(name))
            result = self._convert(item, matches[0].type, f"{subject}.{name}", case, left_out) if matches else _UNFIT
            if result is _UNFIT:
                left_out.append(f"{subject}.{name}")
            else:
                converted[matches[0].name] = result
        return converted


def _is_named(member: Member, name: str) -> bool:
    names = {normalize_name(name), normalize_name(name.lower().removeprefix("x-"))}
    return normalize_name(member.name) in names or member.alias == name


def _fits(value: Json, shape: Shape) -> bool:
    if shape.kind == "any":
        return not shape.values or not isinstance(value, (dict, list))
    kinds = {str: ("string",), bool: ("boolean",), list: ("list",), dict: ("object", "map")}
    return shape.kind in kinds.get(type(value), ("number",))
