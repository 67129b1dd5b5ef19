"""Sizes a graph's boxes from their text, and has graphlay place them and route the edges."""

import textwrap
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

import graphlay
from rich.cells import cell_len

from pawlwork.dashboard.diagrams.graph import Edge, Graph, Node

_CHARACTER_WIDTH = 7.2
_LINE_HEIGHT = 17
_MARGIN = 12
_MAX_LINES = 6
_LAYOUT_OPTIONS = {"effort": "fast", "spacing": {"layer_gap": 34, "node_gap": 20, "dummy_gap": 16}}


@dataclass
class Box:
    """A node, or else an edge's label. `x` and `y` are its centre."""

    lines: list[str]
    width: float
    height: float
    node: Node | None = None
    x: float = 0
    y: float = 0


class EdgePath(NamedTuple):
    svg_path: str
    style: str


@dataclass(frozen=True)
class Drawing:
    width: float
    height: float
    boxes: list[Box]
    paths: list[EdgePath]


class _Point(NamedTuple):
    x: float
    y: float


def lay_out(graph: Graph) -> Drawing:
    boxes = [_node_box(name, graph) for name in graph.nodes]
    box_indexes = {name: index for index, name in enumerate(graph.nodes)}
    order = graph.node_order()
    edges = [edge for edge in graph.edges if edge.source != edge.target]
    chains = []
    for edge in edges:
        chain = [box_indexes[edge.source], box_indexes[edge.target]]
        # A label becomes a box on its edge, because graphlay's own edge labels can overlap.
        if edge.label.strip():
            chain.insert(1, len(boxes))
            boxes.append(_label_box(edge.label))
        # An edge that closes a cycle is laid out in reverse, so that the drawing starts at the first node.
        if _points_back(edge, order):
            chain.reverse()
        chains.append(chain)

    routes = _place(boxes, chains, graph.is_downward)
    paths = []
    for edge, route in zip(edges, routes, strict=True):
        if _points_back(edge, order):
            route.reverse()
        points = " L".join(f"{point.x:.1f} {point.y:.1f}" for point in route)
        paths.append(EdgePath(f"M{points}", edge.style))
    right = max(box.x + box.width / 2 for box in boxes)
    bottom = max(box.y + box.height / 2 for box in boxes)
    for route in routes:
        right = max(right, *(point.x for point in route))
        bottom = max(bottom, *(point.y for point in route))
    return Drawing(right + _MARGIN, bottom + _MARGIN, boxes, paths)


def _points_back(edge: Edge, order: dict[str, int]) -> bool:
    return order[edge.source] > order[edge.target]


def _place(boxes: list[Box], chains: list[list[int]], is_downward: bool) -> list[list[_Point]]:
    """Sets each box's position. Returns a route for each chain, which is a list of indexes into `boxes`."""
    request = graphlay.Graph()
    for box in boxes:
        is_rectangle = box.node and box.node.shape == "box"
        # Edges meet an ellipse near the middle of a side, which suits every shape that has no corners.
        request.node(width=box.width, height=box.height, shape="box" if is_rectangle else "ellipse")
    segments_by_chain = []
    for chain in chains:
        segments_by_chain.append([request.edge(source, target) for source, target in pairwise(chain)])
    direction = "topbottom" if is_downward else "leftright"
    layout = graphlay.layout(request, options=_LAYOUT_OPTIONS | {"direction": direction})

    def translate(point: dict[str, float]) -> _Point:
        origin = layout.bounds["min"]
        return _Point(point["x"] - origin["x"] + _MARGIN, point["y"] - origin["y"] + _MARGIN)

    for box, placed in zip(boxes, layout.nodes, strict=True):
        box.x, box.y = translate(placed["center"])
    routes = []
    for segments in segments_by_chain:
        route: list[_Point] = []
        for segment in segments:
            route += map(translate, layout.edges[segment]["points"])
        routes.append(route)
    return routes


def _node_box(name: str, graph: Graph) -> Box:
    """An edge from the node to itself is shown as a line of its text."""
    node = graph.nodes[name]
    text = node.label
    for edge in graph.edges:
        if edge.source == edge.target == name:
            text += f"\n↻ {edge.label}"
    lines = _wrap(text, 26)
    all_lines = [*lines, node.caption[:30]] if node.caption else lines
    padding = 44 if node.shape == "decision" else 26
    return Box(lines, _text_width(all_lines) + padding, max(1, len(all_lines)) * _LINE_HEIGHT + 20, node)


def _label_box(label: str) -> Box:
    lines = _wrap(label, 20)
    return Box(lines, _text_width(lines) + 6, len(lines) * _LINE_HEIGHT + 2)


def _wrap(text: str, width: int) -> list[str]:
    lines = []
    for line in text.split("\n"):
        lines += textwrap.wrap(line, width)
    if len(lines) > _MAX_LINES:
        lines[_MAX_LINES - 1 :] = ["…"]
    return lines


def _text_width(lines: list[str]) -> float:
    return max(map(cell_len, lines), default=0) * _CHARACTER_WIDTH
