"""A run's workflow as a graph, with the way that the run has taken."""

from collections import Counter

from pawlwork.dashboard.diagrams.graph import Edge, Graph, Node
from pawlwork.dashboard.diagrams.layout import depth_first
from pawlwork.dashboard.renderer import words
from pawlwork.engine.summaries import RunSummary
from pawlwork.workflows.catalogue import WORKFLOWS

_ON_REQUEST = ("audit", "routing", "ci", "deploy")


def graph_of(run: RunSummary) -> Graph:
    """Phases that are only entered on request, and most ways back, appear once the run has taken them."""
    tables = [each.phases for each in WORKFLOWS if each.name == run["workflow"]]
    table = {name: phase.leads_to for name, phase in tables[0].items()} if tables else {run["phase"]: ()}
    taken = Counter((each["from"], each["to"]) for each in run["transitions"])
    visits = Counter([next(iter(table)), *(each["to"] for each in run["transitions"])])
    graph = Graph()
    for name in (name for name in table if name not in _ON_REQUEST or visits[name]):
        style = f"current {run['status']}" if name == run["phase"] else "visited" if visits[name] else "idle"
        graph.nodes[name] = Node(words(name), caption=f"{visits[name]} times" * (visits[name] > 1), style=style)
    moves = [(name, to) for name in graph.nodes for to in table[name] if to in graph.nodes and to != name]
    graph.edges = [Edge(*move) for move in moves]
    order = depth_first(graph)
    shown = [(a, b) for a, b in moves if order.index(a) < order.index(b) or len(table[a]) == 1 or a == "reflect"]
    shown += [(a, b) for a, b in taken if a != b and (a, b) not in shown and {a, b} <= graph.nodes.keys()]
    graph.edges = [Edge(*move, style="taken" if taken[move] else "idle") for move in shown]
    return graph
