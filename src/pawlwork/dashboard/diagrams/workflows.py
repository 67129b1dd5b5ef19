"""Builds the graph of a run's workflow, with the path that the run has taken."""

from collections import Counter
from collections.abc import Collection

from pawlwork.dashboard.diagrams.graph import Edge, Graph, Node
from pawlwork.dashboard.renderer import humanize
from pawlwork.engine.summaries import RunSummary
from pawlwork.workflows.catalogue import WORKFLOWS

_OPTIONAL_PHASES = ("audit", "routing", "ci", "deploy")


def workflow_graph(run: RunSummary) -> Graph:
    """Optional phases, and most edges that lead back, appear only once the run has taken them."""
    successors = _phase_successors(run)
    first_phase = next(iter(successors))
    taken = [(transition["from"], transition["to"]) for transition in run["transitions"]]
    visits = Counter(target for _, target in taken)
    visits[first_phase] += 1

    graph = Graph()
    for phase in successors:
        if phase not in _OPTIONAL_PHASES or visits[phase]:
            graph.nodes[phase] = _phase_node(phase, visits[phase], run)
    for source, target in dict.fromkeys(_main_transitions(graph.nodes, successors) + taken):
        if source != target and source in graph.nodes and target in graph.nodes:
            graph.edges.append(Edge(source, target, style="taken" if (source, target) in taken else "idle"))
    return graph


def _phase_successors(run: RunSummary) -> dict[str, Collection[str]]:
    for workflow in WORKFLOWS:
        if workflow.name == run["workflow"]:
            return {name: phase.leads_to for name, phase in workflow.phases.items()}
    return {run["phase"]: ()}


def _phase_node(phase: str, visits: int, run: RunSummary) -> Node:
    node = Node(humanize(phase), style="idle")
    if phase == run["phase"]:
        node.style = f"current {run['status']}"
    elif visits:
        node.style = "visited"
    if visits > 1:
        node.caption = f"{visits} times"
    return node


def _main_transitions(nodes: dict[str, Node], successors: dict[str, Collection[str]]) -> list[tuple[str, str]]:
    """Returns the transitions that lead forward, and those that close the loop of rounds."""
    complete = Graph(nodes=nodes)
    for source in nodes:
        complete.edges += [Edge(source, target) for target in successors[source] if target in nodes]
    order = complete.node_order()
    transitions = []
    for edge in complete.edges:
        leads_forward = order[edge.source] < order[edge.target]
        if leads_forward or len(successors[edge.source]) == 1 or edge.source == "reflect":
            transitions.append((edge.source, edge.target))
    return transitions
