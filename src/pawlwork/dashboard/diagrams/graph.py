"""A graph to be drawn."""

from dataclasses import dataclass, field
from typing import Literal

Shape = Literal["box", "round", "decision", "store"]


@dataclass
class Node:
    label: str
    shape: Shape = "box"
    caption: str = ""  # A smaller line below the label.
    style: str = ""


@dataclass
class Edge:
    source: str
    target: str
    label: str = ""
    style: str = ""


@dataclass
class Graph:
    is_downward: bool = False
    nodes: dict[str, Node] = field(default_factory=dict)
    edges: list[Edge] = field(default_factory=list)
