"""A directed graph that is to be drawn."""

from dataclasses import dataclass, field
from typing import Literal

NodeShape = Literal["box", "round", "decision", "store"]


@dataclass
class Node:
    label: str
    shape: NodeShape = "box"
    caption: str = ""  # A smaller line below the label.
    style: str = ""  # CSS classes.


@dataclass
class Edge:
    source: str
    target: str
    label: str = ""
    style: str = ""  # CSS classes.


@dataclass
class Graph:
    is_downward: bool = False
    nodes: dict[str, Node] = field(default_factory=dict)
    edges: list[Edge] = field(default_factory=list)

    def node_order(self) -> dict[str, int]:
        """Numbers the nodes depth first, so that only an edge that closes a cycle points to a lower number."""
        finished: list[str] = []
        visited: set[str] = set()

        def visit(name: str) -> None:
            if name in visited:
                return
            visited.add(name)
            for edge in self.edges:
                if edge.source == name:
                    visit(edge.target)
            finished.append(name)

        for name in self.nodes:
            visit(name)
        return {name: number for number, name in enumerate(reversed(finished))}
