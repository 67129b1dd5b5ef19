"""Pairs the operations of two descriptions, and compares each pair."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from pawlwork.errors import PawlError
from pawlwork.text import one_line
from pawlwork.workflows.sdk.diff.changes import (
    ApiChange,
    Direction,
    Effect,
    describe_values,
    diff_other_keys,
    other_keys,
)
from pawlwork.workflows.sdk.diff.contract import Contract, Endpoint, Node
from pawlwork.workflows.sdk.diff.forms import TooManyForms
from pawlwork.workflows.sdk.diff.messages import MessageDiff
from pawlwork.workflows.sdk.diff.security import diff_security
from pawlwork.workflows.sdk.openapi.description import PATH_PARAMETER
from pawlwork.workflows.sdk.openapi.loader import Json, merge_reference

_COMPARED_KEYS = ("operationId", "tags", "servers", "security", "parameters", "requestBody", "responses")
_DEPRECATED = ApiChange("it is deprecated", Effect.DEPRECATION)
_MALFORMED = (AttributeError, LookupError, TypeError, ValueError, TooManyForms)


class ApiDiff(NamedTuple):
    """Operations are named by their routes."""

    added: list[str]
    removed: list[str]
    changed: dict[str, list[ApiChange]]

    def routes_with(self, effect: Effect) -> list[str]:
        return [route for route, changes in self.changed.items() if any(change.effect is effect for change in changes)]

    @property
    def breaking(self) -> list[str]:
        return self.removed + self.routes_with(Effect.BREAKING)

    @property
    def unclassified(self) -> list[str]:
        return self.routes_with(Effect.UNCLASSIFIED)

    def summary(self) -> dict[str, Json]:
        details = {}
        for route, changes in self.changed.items():
            details[route] = [
                {"text": change.text, "effect": change.effect, "breaks": change.effect is Effect.BREAKING}
                for change in changes
            ]
        return {
            "added": self.added,
            "removed": self.removed,
            "changed": list(self.changed),
            "breaking": self.breaking,
            "unclassified": self.unclassified,
            "renamed": self.routes_with(Effect.RENAME),
            "changes": details,
        }


class Pairing(NamedTuple):
    pairs: list[tuple[Endpoint, Endpoint]]
    removed: list[Endpoint]
    added: list[Endpoint]


def diff_contracts(old: Contract, new: Contract) -> ApiDiff:
    """Prose, examples and components that no operation uses are ignored."""
    position = "its webhooks"
    try:
        pairing = pair_endpoints(old.endpoints, new.endpoints)
        comparer = _EndpointDiff(old, new)
        changed = {}
        for before, after in sorted(pairing.pairs, key=lambda pair: pair[1].route):
            position = after.route
            direction = Direction.REPLY if after.is_webhook else Direction.REQUEST
            changes = list(dict.fromkeys(comparer.compare(before, after, direction)))
            if _DEPRECATED in changes:  # That its parts are deprecated too goes without saying.
                changes = [change for change in changes if change == _DEPRECATED or not _is_deprecation(change)]
            if changes:
                changed[after.route] = changes
    except _MALFORMED:
        raise PawlError(f"A description is not valid at {one_line(position)}. Run a validator on both.") from None
    return ApiDiff(
        added=sorted(endpoint.route for endpoint in pairing.added),
        removed=sorted(endpoint.route for endpoint in pairing.removed),
        changed=changed,
    )


def _is_deprecation(change: ApiChange) -> bool:
    return change.effect is Effect.DEPRECATION and change.text.endswith("is deprecated")


def pair_endpoints(old: Sequence[Endpoint], new: Sequence[Endpoint]) -> Pairing:
    """An operation stays the same one if its path parameters are renamed, or a prefix moves into the server's URL."""
    pairs = []
    for identity in (_full_route, _full_shape, _shape):
        before = _by_unique(identity, old)
        after = _by_unique(identity, new)
        common = before.keys() & after.keys()
        pairs += [(endpoint, after[key]) for key, endpoint in before.items() if key in common]
        old = [endpoint for endpoint in old if identity(endpoint) not in common]
        new = [endpoint for endpoint in new if identity(endpoint) not in common]
    return Pairing(pairs, list(old), list(new))


def _full_route(endpoint: Endpoint) -> str:
    return f"{endpoint.method} {endpoint.base_path}{endpoint.path}"


def _full_shape(endpoint: Endpoint) -> str:
    return _full_route(endpoint) if endpoint.is_webhook else PATH_PARAMETER.sub("{}", _full_route(endpoint))


def _shape(endpoint: Endpoint) -> str:
    return endpoint.route if endpoint.is_webhook else PATH_PARAMETER.sub("{}", endpoint.route)


def _by_unique(identity: Callable[[Endpoint], str], endpoints: Sequence[Endpoint]) -> dict[str, Endpoint]:
    """Leaves out those that collide, as `/a/{id}` and `/a/{email}` do by their shape."""
    counts = Counter(map(identity, endpoints))
    return {identity(endpoint): endpoint for endpoint in endpoints if counts[identity(endpoint)] == 1}


class _EndpointDiff:
    def __init__(self, old: Contract, new: Contract) -> None:
        self._old = old
        self._new = new
        self._messages = MessageDiff(old, new)

    def compare(self, old: Endpoint, new: Endpoint, direction: Direction) -> Iterator[ApiChange]:
        """`direction` is that of the request. In a webhook or a callback it travels to the caller, as a reply does."""
        yield from _diff_names(old, new)
        yield from _diff_servers(old, new)
        yield from diff_security(old, new, self._old, self._new, direction)
        yield from self._messages.parameters(_parameters(old, new), _parameters(new, new), direction)
        old_body, new_body = (merge_reference(side.node.get("requestBody")) for side in (old, new))
        yield from self._messages.body(old_body, new_body, direction)
        old_replies, new_replies = (side.node.get("responses") or {} for side in (old, new))
        yield from self._messages.replies(old_replies, new_replies, direction.opposite)

        compared = list(_COMPARED_KEYS)
        if direction is Direction.REQUEST:  # Callbacks of callbacks can form a cycle.
            compared.append("callbacks")
            yield from self._callbacks(old, new)
        changes = diff_other_keys(other_keys(old.node, *compared), other_keys(new.node, *compared))
        yield from (change.about("it") for change in changes)

    def _callbacks(self, old: Endpoint, new: Endpoint) -> Iterator[ApiChange]:
        pairing = pair_endpoints(self._old.endpoints_in(_callbacks(old)), self._new.endpoints_in(_callbacks(new)))
        for endpoint in pairing.removed:
            yield ApiChange(f"{endpoint.route} is removed", Effect.BREAKING)
        for endpoint in pairing.added:
            yield ApiChange(f"{endpoint.route} is new")
        for before, after in pairing.pairs:
            yield from (change.about(f"in {after.route},") for change in self.compare(before, after, Direction.REPLY))


def _callbacks(endpoint: Endpoint) -> Node:
    path_items = {}
    for callback in (endpoint.node.get("callbacks") or {}).values():
        for expression, item in merge_reference(callback).items():
            if not expression.startswith("x-"):
                path_items[f"callback {one_line(expression)}"] = item
    return path_items


def _path_names(old: Endpoint, new: Endpoint) -> dict[str, str]:
    if old.is_webhook:
        return {}
    return dict(zip(PATH_PARAMETER.findall(old.path), PATH_PARAMETER.findall(new.path), strict=False))


def _parameters(endpoint: Endpoint, latest: Endpoint) -> dict[str, Node]:
    """Keys the parameters by the names that they have in `latest`."""
    path_names = _path_names(endpoint, latest)
    headers = {node["name"].lower(): node["name"] for node in latest.node["parameters"] if node["in"] == "header"}
    parameters = {}
    for node in endpoint.node["parameters"]:
        name = str(node["name"])
        if node["in"] == "header":
            name = headers.get(name.lower(), name)
        elif node["in"] == "path":
            name = path_names.get(name, name)
        parameters[f"{node['in']} parameter {one_line(name)}"] = node
    return parameters


def _diff_names(old: Endpoint, new: Endpoint) -> Iterator[ApiChange]:
    old_id = old.node.get("operationId")
    new_id = new.node.get("operationId")
    if old_id != new_id:
        yield ApiChange(describe_values("operationId", old_id, new_id), Effect.RENAME).about("it")
    old_tags, new_tags = (sorted(side.node.get("tags") or []) or None for side in (old, new))
    if old_tags != new_tags:
        yield ApiChange(describe_values("tags", old_tags, new_tags), Effect.RENAME).about("it")
    for old_name, new_name in _path_names(old, new).items():
        if old_name != new_name:
            yield ApiChange(one_line(f"path parameter {old_name} is now called {new_name}", 200), Effect.RENAME)


def _diff_servers(old: Endpoint, new: Endpoint) -> Iterator[ApiChange]:
    before = [url.removesuffix(old.base_path) for url in old.servers]
    after = [url.removesuffix(new.base_path) for url in new.servers]
    if _full_shape(old) != _full_shape(new):
        is_still_served = bool(old.servers) and old.servers[0] in new.servers
        text = f"the base path is {new.base_path or '/'}, and was {old.base_path or '/'}"
        yield ApiChange(one_line(text, 200), Effect.COMPATIBLE if is_still_served else Effect.BREAKING)
        before, after = ([url for url in side.servers if "://" in url] for side in (old, new))
    for url in before:
        if url and url not in after:
            # A description cannot say whether an address that it has dropped still answers.
            yield ApiChange(f"server {one_line(url)} is removed", Effect.UNCLASSIFIED)
    for url in after:
        if url and url not in before:
            yield ApiChange(f"server {one_line(url)} is new")
    old_choices, new_choices = _server_choices(old), _server_choices(new)
    for name in old_choices.keys() & new_choices.keys():
        if old_choices[name] != new_choices[name]:
            text = describe_values("the choices", old_choices[name], new_choices[name])
            yield ApiChange(f"server variable {one_line(name)} {text}", Effect.UNCLASSIFIED)


def _server_choices(endpoint: Endpoint) -> Node:
    choices = {}
    for server in endpoint.node["servers"]:
        for name, variable in (server.get("variables") or {}).items():
            choices[name] = sorted(variable.get("enum") or []) or None
    return choices
