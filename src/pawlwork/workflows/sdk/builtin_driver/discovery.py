"""Finds which method serves which operation, by calling each with marked values and watching where they go."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import count
from urllib.parse import unquote

from pawlwork.workflows.sdk.builtin_driver.clients import Client
from pawlwork.workflows.sdk.builtin_driver.signatures import Listing, Signature, Slot, SlotPath
from pawlwork.workflows.sdk.openapi.description import PATH_PARAMETER, ApiDescription, Operation, normalize_name
from pawlwork.workflows.sdk.openapi.loader import Json, as_text
from pawlwork.workflows.sdk.openapi.samples import Sampler
from pawlwork.workflows.sdk.wire.recorder import RecordedRequest

_Values = dict[SlotPath, Json]

_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z\d]+")
_FILLER_WORDS = {"with", "context", "options", "async", "by", "id"}
_API_VERSION = re.compile(r"v\d")
_VERBS = {
    "GET": {"get", "retrieve", "fetch", "show"},
    "POST": {"create", "add", "send"},
    "PUT": {"update", "put", "set", "replace"},
    "PATCH": {"update", "patch", "edit"},
    "DELETE": {"delete", "remove"},
}


@dataclass
class Method:
    client: Client
    listing: Listing
    signature: Signature
    # The operations that it was seen to call. For each, the slot that each path parameter came from.
    routes: dict[Operation, dict[str, Slot]] = field(default_factory=dict)
    path_slots: list[Slot] = field(default_factory=list)  # All whose values were seen in some path.
    has_sent: bool = False

    def __post_init__(self) -> None:
        self.slots = self.listing.slots(self.signature)

    def probes(self) -> list[_Values]:
        """Returns sets of arguments to try. Optional ids often select the route, so each is also tried alone."""
        numbers = count(7301)
        samples = {slot.path: _marked(self.listing, slot.member.type, numbers) for slot in self.slots}
        usable = [slot for slot in self.slots if samples[slot.path] is not None]
        required = [slot for slot in usable if slot.is_required]
        optional = [slot for slot in usable if len(slot.path) < 3 and not slot.is_required]
        ids = [slot for slot in optional if _is_id(slot)]
        others = [slot for slot in optional if not _is_id(slot)]
        probes = []
        for further in ([], others):
            for chosen_ids in ([], *([slot] for slot in ids), ids):
                values = {slot.path: samples[slot.path] for slot in (*required, *further, *chosen_ids)}
                if values not in probes:
                    probes.append(values)
        return probes

    def observe(self, values: _Values, request: RecordedRequest, description: ApiDescription) -> None:
        self.has_sent = True
        slots = {as_text(values[slot.path]): slot for slot in self.slots if slot.path in values}
        sources = [slots.get(unquote(segment)) for segment in request.path.split("/")]
        self.path_slots += [slot for slot in sources if slot and slot not in self.path_slots]
        operation = description.operation_at(request.method, request.path)
        if not operation or operation in self.routes:
            return
        parameters = {}
        for template, slot in zip((description.base_path + operation.path).split("/"), sources, strict=True):
            placeholder = PATH_PARAMETER.fullmatch(template)
            if placeholder and not slot:
                return  # The SDK's own `/users/search` is not `/users/{id}`.
            if placeholder and slot:
                parameters[placeholder[1]] = slot
        self.routes[operation] = parameters


def _is_id(slot: Slot) -> bool:
    return slot.name.endswith(("id", "identifier"))


def _marked(listing: Listing, key: str, numbers: Iterator[int], depth: int = 0) -> Json:
    """Returns a value of the type that no other slot has, or None if there is none to make."""
    shapes = [shape for shape in listing.shapes(key) if shape.kind != "other"]
    if not shapes or depth > 4:
        return None
    shape = min(shapes, key=lambda shape: shape.kind != "string")
    if shape.values:
        return shape.values[0]
    if shape.format:
        return Sampler("all").value({"format": shape.format}, str(next(numbers)))
    match shape.kind:
        case "string" | "any":
            return f"probe{next(numbers)}"
        case "number":
            return next(numbers)
        case "list":
            item = _marked(listing, shape.item, numbers, depth + 1)
            return [] if item is None else [item]
        case "object":
            required = [field for field in listing.fields(key) if field.is_required]
            return {field.name: _marked(listing, field.type, numbers, depth + 1) for field in required}
    return {} if shape.kind == "map" else False


def candidates_for(operation: Operation, methods: Sequence[Method]) -> list[Method]:
    """Returns the methods that called the operation.

    If none did, one that is named after it and sends something else is taken to be meant for it, so that a wrong path
    or HTTP method is found.
    """
    seen = [method for method in methods if operation in method.routes]
    if seen or operation.is_deprecated:  # SDKs point the methods of a deprecated operation at its successor.
        return seen
    named = [method for method in methods if method.has_sent and is_named_after(method, operation)]
    return [method for method in named if not any(is_named_after(method, other) for other in method.routes)]


def is_named_after(method: Method, operation: Operation) -> bool:
    """Both `getDomain` and `domains.get` are named after `GET /domains/{id}`, whose id is `getDomain`."""
    words = _stems(method.signature.name)
    if words == _stems(operation.name):
        return True
    segments = operation.path.strip("/").split("/")
    nouns = _stems(" ".join(part for part in segments if "{" not in part and not _API_VERSION.match(part)))
    verbs = _VERBS.get(operation.method, set())
    ends_in_noun = "{" not in segments[-1]
    if ends_in_noun and operation.method == "GET":
        verbs = {"list"}
    if words == nouns:  # The path ends in a verb, as in /domains/{id}/verify.
        return ends_in_noun and operation.method == "POST"
    return any(words == nouns | {verb} for verb in verbs)


def _stems(name: str) -> set[str]:
    words = {word.lower() for word in _WORD.findall(name)} - _FILLER_WORDS
    return {re.sub(r"(ies|y|s)$", "", word) for word in words if not _API_VERSION.match(word)}


def path_slots_for(method: Method, operation: Operation, names: Sequence[str]) -> Mapping[str, Slot]:
    """A slot's name counts for more than where its value was seen, or two swapped ids would pass."""
    seen = method.routes.get(operation)
    if seen is None:
        in_order = sorted(method.path_slots, key=lambda slot: not _is_id(slot))
        seen = dict(zip(names, in_order, strict=False))
    chosen = {}
    for name in names:
        same_name = [slot for slot in (*seen.values(), *method.slots) if slot.name == normalize_name(name)]
        if same_name:
            chosen[name] = same_name[0]
    free = [slot for slot in seen.values() if slot not in chosen.values()]
    for name in names:
        if name not in chosen and free:
            chosen[name] = seen[name] if seen.get(name) in free else free[0]
            free.remove(chosen[name])
    return chosen
