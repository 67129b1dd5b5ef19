"""The signatures of an SDK's constructors and methods, in a form that is the same for every language."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Literal, NamedTuple

from pawlwork.engine.state import FrozenModel
from pawlwork.workflows.sdk.openapi.description import normalize_name
from pawlwork.workflows.sdk.openapi.loader import Json

SlotPath = tuple[str, ...]  # A parameter's name, and then those of the fields below it.

_MAX_SLOT_DEPTH = 3


class Member(FrozenModel):
    """A parameter, or a field of an object."""

    name: str
    type: str  # A key of `Listing.types`.
    is_required: bool = False
    alias: str = ""  # The name that the SDK says it has on the wire.


class Shape(FrozenModel):
    kind: Literal["any", "string", "number", "boolean", "list", "map", "object", "union", "other"]
    fields: tuple[Member, ...] = ()
    item: str = ""
    format: str = ""  # As in JSON Schema.
    options: tuple[str, ...] = ()
    values: tuple[str | int | float, ...] = ()  # Those of an enumeration.


class Signature(FrozenModel):
    name: str
    path: str = ""  # Relative to the SDK's folder.
    line: int = 1
    parameters: tuple[Member, ...]


class Slot(NamedTuple):
    """A place in a call that can take a value."""

    path: SlotPath
    member: Member
    is_required: bool  # It is required, and so is everything around it.

    @property
    def name(self) -> str:
        return normalize_name(self.member.name)


class Listing(FrozenModel):
    signatures: tuple[Signature, ...]
    types: dict[str, Shape]

    def shapes(self, key: str, seen: Sequence[str] = ()) -> list[Shape]:
        """Returns the options of a union, or else the type itself."""
        shape = self.types[key]
        if shape.kind != "union":
            return [shape]
        return [each for option in shape.options if option not in seen for each in self.shapes(option, [*seen, key])]

    def kinds(self, key: str) -> set[str]:
        return {shape.kind for shape in self.shapes(key)}

    def fields(self, key: str) -> list[Member]:
        """Of a union, returns the fields of all options. One is required only if every option requires it."""
        shapes = self.shapes(key)
        required = [{field.name for field in shape.fields if field.is_required} for shape in shapes]
        merged: dict[str, Member] = {}
        for shape in shapes:
            for field in shape.fields:
                if field.name not in merged or self.kinds(merged[field.name].type) == {"other"}:
                    is_required = all(field.name in names for names in required)
                    merged[field.name] = field.model_copy(update={"is_required": is_required})
        return list(merged.values())

    def slots(self, signature: Signature) -> list[Slot]:
        """The parameters come first, then their fields, and so on."""
        return sorted(self._slots_of(signature.parameters, (), True), key=lambda slot: len(slot.path))

    def _slots_of(self, members: Sequence[Member], parent: SlotPath, is_required: bool) -> Iterator[Slot]:
        for member in members:
            slot = Slot((*parent, member.name), member, is_required and member.is_required)
            yield slot
            if len(slot.path) < _MAX_SLOT_DEPTH:
                yield from self._slots_of(self.fields(member.type), slot.path, slot.is_required)


def to_arguments(values: Mapping[SlotPath, Json]) -> dict[str, Json]:
    """Nests the values by their paths. The fields of a slot win over a value of the slot itself."""
    arguments: dict[str, Json] = {}
    for path in sorted(values, key=len):
        parent = arguments
        for name in path[:-1]:
            below = parent.get(name)
            parent[name] = dict(below) if isinstance(below, dict) else {}
            parent = parent[name]
        parent[path[-1]] = values[path]
    return arguments
