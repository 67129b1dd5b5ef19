"""Compares schemas to any depth, at a cost that grows only with the size of the descriptions.

Each pair of schemas is compared once, however many operations or cycles lead to it.
"""

from collections import deque
from dataclasses import dataclass, field
from typing import NamedTuple

from pawlwork.text import one_line
from pawlwork.workflows.sdk.diff.changes import ApiChange, Effect, is_same_data
from pawlwork.workflows.sdk.diff.contract import Contract
from pawlwork.workflows.sdk.diff.forms import TooManyForms
from pawlwork.workflows.sdk.diff.schema_pairs import Comparison, SchemaPair, compare_pair

_MAX_PAIRS_PER_NODE = 4  # Cycles of different lengths can pair every schema with every other.
_MAX_REPEATED_STEPS = 300  # For each body, in schemas whose changes another body has listed already.
_MAX_PATH_LENGTH = 120
_TOO_INTRICATE = ApiChange("is too intricate to compare", Effect.UNCLASSIFIED)


@dataclass(eq=False)
class _Node:
    name: str = ""
    changes: list[tuple[str, ApiChange]] = field(default_factory=list)
    inner: list[tuple[str, "_Node"]] = field(default_factory=list)
    outer: list["_Node"] = field(default_factory=list)
    effects: set[Effect] = field(default_factory=set)  # Of its own changes, and of all that are inside it.
    is_listed: bool = False


class _Place(NamedTuple):
    path: str = ""
    from_schema: str = ""  # The path from the nearest schema that has a name, starting with that name.

    def after(self, step: str) -> "_Place":
        from_schema = self.from_schema and self.from_schema + step
        if step.startswith("<"):  # A named branch.
            from_schema = step[1:].replace(">", "", 1)
        return _Place(_clipped(self.path + step), _clipped(from_schema))

    def describe(self, change: ApiChange, subject: str) -> ApiChange:
        path = self.path.removeprefix(".")
        path = {"[]": "each item", "*": "each other field"}.get(path, path)
        in_schema = self.from_schema and f"{self.from_schema} {change.text}"
        return change.about(f"{path} in {subject}" if path else subject)._replace(in_schema=in_schema)


class SchemaDiff:
    def __init__(self, old: Contract, new: Contract) -> None:
        self._old = old
        self._new = new
        self._nodes: dict[tuple[object, ...], _Node] = {}
        self._max_pairs = _MAX_PAIRS_PER_NODE * (old.size + new.size)

    def changes(self, pair: SchemaPair, subject: str) -> list[ApiChange]:
        """`subject` names the value as a whole, such as "the body" or "reply 200"."""
        return _list_changes(self._explore(pair), subject)

    def _explore(self, root: SchemaPair) -> _Node:
        """Adds a node for each new pair that can be reached from `root`."""
        if root.key in self._nodes:
            return self._nodes[root.key]
        self._nodes[root.key] = _Node()
        pairs = [root]
        for pair in pairs:  # The list grows meanwhile.
            node = self._nodes[pair.key]
            comparison = self._compare(pair)
            node.name = one_line(comparison.name, 80)
            node.changes = list(dict.fromkeys(comparison.changes))
            for step, inner in comparison.inner:
                if inner.key not in self._nodes:
                    self._nodes[inner.key] = _Node()
                    pairs.append(inner)
                node.inner.append((step, self._nodes[inner.key]))
                self._nodes[inner.key].outer.append(node)
        _spread_effects([self._nodes[pair.key] for pair in pairs])
        return self._nodes[root.key]

    def _compare(self, pair: SchemaPair) -> Comparison:
        if len(self._nodes) > self._max_pairs:
            return Comparison(changes=[("", _TOO_INTRICATE)])
        try:
            return compare_pair(pair, self._old, self._new)
        except TooManyForms:
            if is_same_data(list(pair.old), list(pair.new)):
                return Comparison()
            return Comparison(changes=[("", _TOO_INTRICATE)])


def _spread_effects(nodes: list[_Node]) -> None:
    """Gives each new node the effects inside it, and drops its links to schemas in which nothing changed."""
    for node in nodes:
        node.effects.update(change.effect for _, change in node.changes)
        for _, inner in node.inner:
            node.effects |= inner.effects
    pending = [node for node in nodes if node.effects]
    while pending:
        node = pending.pop()
        for outer in node.outer:
            if not node.effects <= outer.effects:
                outer.effects |= node.effects
                pending.append(outer)
    for node in nodes:
        node.inner = [(step, inner) for step, inner in node.inner if inner.effects]


def _list_changes(root: _Node, subject: str) -> list[ApiChange]:
    """Names each change by the shortest path to it. Where all schemas lead to all others, repeats are cut short."""
    changes = []
    left_out: set[Effect] = set()
    steps_left = _MAX_REPEATED_STEPS
    seen = {root}
    pending = deque([(_Place(), root)])
    while pending:
        place, node = pending.popleft()
        if node.name:
            place = place._replace(from_schema=node.name)
        if node.is_listed:
            steps = len(node.changes) + len(node.inner)
            if steps > steps_left:
                left_out |= node.effects
                continue
            steps_left -= steps
        node.is_listed = True
        for step, change in node.changes:
            changes.append(place.after(step).describe(change, subject))
        for step, inner in node.inner:
            if inner not in seen:
                seen.add(inner)
                pending.append((place.after(step), inner))
    if left_out:
        worst = next(effect for effect in Effect if effect in left_out)
        changes.append(ApiChange(f"{subject} shares changed schemas with operations listed earlier", worst))
    return changes


def _clipped(path: str) -> str:
    if len(path) > _MAX_PATH_LENGTH:
        return "…" + path[-_MAX_PATH_LENGTH:]
    return path
