"""Lays a graph out in layers. Every edge has a place of its own in each layer that it crosses, so it hides no node."""

import statistics
import textwrap
from dataclasses import dataclass, field
from itertools import pairwise

from rich.cells import cell_len

from pawlwork.dashboard.diagrams.graph import Edge, Graph, Node

_LETTER, _LINE, _MARGIN = 7.2, 17, 12
_ALONG, _ACROSS = 17, 16  # Between layers, and within one.
_SWEEPS = 8


@dataclass(eq=False)
class Box:
    """A node, an edge's label, or a mere point on an edge. `x` and `y` are its centre."""

    lines: list[str]
    width: float
    height: float
    node: Node | None = None
    layer: int = 0
    x: float = 0
    y: float = 0
    neighbours: list["Box"] = field(default_factory=list)


@dataclass(frozen=True)
class Drawing:
    width: float
    height: float
    boxes: list[Box]
    paths: list[tuple[str, Edge]]


def _box(text: str, node: Node | None = None) -> Box:
    lines = [part for line in text.split("\n") for part in textwrap.wrap(line, 26 if node else 20)]
    lines = [*lines[:5], "…"] if len(lines) > 6 else lines
    shown = [*lines, node.caption[:30]] if node and node.caption else lines
    letters = max(map(cell_len, shown), default=0)
    padding = (44 if node.shape == "decision" else 26, 20) if node else (6 * bool(lines), 2)
    return Box(lines, letters * _LETTER + padding[0], max(len(shown), bool(node)) * _LINE + padding[1], node)


def depth_first(graph: Graph) -> list[str]:
    """An order in which only the edges that close a loop point back."""
    finished: list[str] = []
    seen: set[str] = set()

    def visit(name: str) -> None:
        seen.add(name)
        for edge in graph.edges:
            if edge.source == name and edge.target not in seen:
                visit(edge.target)
        finished.append(name)

    for name in graph.nodes:
        if name not in seen:
            visit(name)
    return finished[::-1]


def lay_out(graph: Graph) -> Drawing:
    order, boxes = depth_first(graph), {name: _box(node.label, node) for name, node in graph.nodes.items()}
    edges = [edge for edge in graph.edges if edge.source != edge.target]
    ends = [sorted((edge.source, edge.target), key=order.index) for edge in edges]
    for name in order:
        boxes[name].layer = max((boxes[first].layer + 2 for first, last in ends if last == name), default=0)
    for edge in (edge for edge in graph.edges if edge.source == edge.target):
        boxes[edge.source] = _with_loop(boxes[edge.source], edge)
    chains = [_chain(boxes[first], boxes[last], edge.label) for edge, (first, last) in zip(edges, ends, strict=True)]
    everything = [*boxes.values(), *(box for chain in chains for box in chain[1:-1])]
    for box in everything if graph.is_downward else ():  # It is laid out to the right, and then mirrored.
        box.width, box.height = box.height, box.width
    width, height = _place(everything)
    paths = [
        (_path(chain if first == edge.source else chain[::-1], graph.is_downward), edge)
        for chain, edge, (first, _) in zip(chains, edges, ends, strict=True)
    ]
    for box in everything if graph.is_downward else ():
        box.width, box.height, box.x, box.y = box.height, box.width, box.y, box.x
    size = (height, width) if graph.is_downward else (width, height)
    return Drawing(*size, [box for box in everything if box.node or box.lines], paths)


def _with_loop(box: Box, edge: Edge) -> Box:
    looped = _box("\n".join([*box.lines, f"↻ {edge.label}".strip()]), box.node)
    looped.layer = box.layer
    return looped


def _chain(first: Box, last: Box, label: str) -> list[Box]:
    chain = [first, *(_box(label * (n == first.layer + 1)) for n in range(first.layer + 1, last.layer)), last]
    for before, after in pairwise(chain):
        after.layer = before.layer + 1
        before.neighbours.append(after)
        after.neighbours.append(before)
    return chain


def _place(boxes: list[Box]) -> tuple[float, float]:
    layers = [[box for box in boxes if box.layer == number] for number in range(max(box.layer for box in boxes) + 1)]
    left = float(_MARGIN)
    for layer in filter(None, layers):
        breadth = max(box.width for box in layer)
        for box in layer:
            box.x = left + breadth / 2
        left += breadth + _ALONG
        _stack(layer, dict.fromkeys(layer, 0.0))
    for sweep in range(_SWEEPS):
        side = 1 if sweep % 2 == 0 else -1
        for layer in filter(None, layers[::side]):
            near = {box: [each.y for each in box.neighbours if each.layer == box.layer - side] for box in layer}
            _stack(layer, {box: statistics.median(near[box] or [box.y]) for box in layer})
    top = min(box.y - box.height / 2 for box in boxes) - _MARGIN
    for box in boxes:
        box.y -= top
    return left - _ALONG + _MARGIN, max(box.y + box.height / 2 for box in boxes) + _MARGIN


def _stack(layer: list[Box], wishes: dict[Box, float]) -> None:
    """Each box as near to its wish as the others allow. Nodes get their way before edges do."""
    layer.sort(key=lambda box: wishes[box])
    for before, box in pairwise([None, *layer]):
        assert box
        box.y = max(wishes[box], before.y + (before.height + box.height) / 2 + _ACROSS) if before else wishes[box]
    shift = statistics.fmean(box.y - wishes[box] for box in [box for box in layer if box.node] or layer)
    for box in layer:
        box.y -= shift


def _path(chain: list[Box], is_mirrored: bool) -> str:
    def point(x: float, y: float) -> str:
        return f"{y:.1f} {x:.1f}" if is_mirrored else f"{x:.1f} {y:.1f}"

    def port(box: Box, other: Box) -> float:
        """Edges leave a node on the side that they head for, so that two do not share an arrow."""
        reach = box.height / 2 - 9 if box.node and box.node.shape == "box" else 0
        return box.y + max(-reach, min(reach, (other.y - box.y) / 2))

    way, steps = 1 if chain[0].x < chain[-1].x else -1, []
    for box, after in pairwise(chain):
        start, end = (
            (box.x + way * box.width / 2, port(box, after)),
            (after.x - way * after.width / 2, port(after, box)),
        )
        middle = (start[0] + end[0]) / 2
        steps.append(f"{point(*start)} C{point(middle, start[1])} {point(middle, end[1])} {point(*end)}")
    return "M" + " L".join(steps)
