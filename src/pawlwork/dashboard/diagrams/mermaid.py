"""Reads the Mermaid that planners write: flowcharts, and sequence and state diagrams as graphs of their arrows."""

import html
import re

from pawlwork.dashboard.diagrams.graph import Edge, Graph, Node, Shape

_MOST_NODES, _MOST_EDGES, _LONGEST_LINE = 80, 200, 2000
_SHAPES: dict[str, tuple[str, Shape]] = {
    "(((": (")))", "round"),
    "([": ("])", "round"),
    "((": ("))", "round"),
    "[(": (")]", "store"),
    "[[": ("]]", "box"),
    "{{": ("}}", "decision"),
    "[": ("]", "box"),
    "(": (")", "round"),
    "{": ("}", "decision"),
    ">": ("]", "box"),
}
_NAME = re.compile(r'\s*(\[\*\]|"[^"]+"|\w+(?:[./-]\w+)*)')
_CLASS = re.compile(r"(:::[\w-]+)?\s*")
_TIP = r"(?:>|[xo](?=[\s|]))?"
_LINK = re.compile(
    rf"<?(?:(?:--|==|-\.)\s*(?P<within>[^-=.>|\s].*?)\s*)??(?P<line>-{{2,}}(?=[->xo])-*|={{2,}}|-?\.+-|~~~){_TIP}"
    r"\s*(?:\|(?P<after>[^|]*)\|)?"
)
_NOT_DRAWN = re.compile(r"(%%|(classDef|class|style|linkStyle|click|direction|accTitle|accDescr|note|state)\b)")
_STATEMENT = re.compile(r'(?:"[^"]*"|\[[^\]"]*\]|\|[^|]*\||[^;])+')
_MESSAGE = re.compile(r"(\w[\w ./]*?)\s*(--?)(?:>>|>|x|\))[+-]?\s*(\w[\w ./]*?)\s*:(.*)")
_PARTICIPANT = re.compile(r"(?:participant|actor)\s+(\S+)(?:\s+as\s+(.+))?")


def parse_mermaid(source: str) -> Graph | None:
    """None for what cannot be drawn in full. A part of a plan's diagram would mislead."""
    source = re.sub(r"(?s)\A\s*---\n.*?\n---\n", "", source)
    lines = [line.strip() for line in source.splitlines() if line.strip() and not line.strip().startswith("%%")]
    head = re.match(
        r"(flowchart|graph|stateDiagram(?:-v2)?|sequenceDiagram)\b\s*(TB|TD|BT|LR|RL)?;?", "".join(lines[:1])
    )
    if not head or max(map(len, lines)) > _LONGEST_LINE:
        return None
    graph, lines[0] = Graph(is_downward=head[2] not in ("LR", "RL")), lines[0][head.end() :]
    is_read = _sequence(graph, lines) if head[1] == "sequenceDiagram" else _flowchart(graph, lines)
    return graph if is_read and 0 < len(graph.nodes) <= _MOST_NODES and len(graph.edges) <= _MOST_EDGES else None


def _text(written: str) -> str:
    text = re.sub(r"(?i)<br\s*/?>|\\n", "\n", written.strip().strip('"`'))
    return html.unescape(
        re.sub(r"(?<!&)#(\w+);", lambda found: f"&{'#' * found[1].isdigit()}{found[1]};", text)
    ).strip()


def _sequence(graph: Graph, lines: list[str]) -> bool:
    graph.is_downward = False
    for line in lines:
        if named := _PARTICIPANT.fullmatch(line):
            graph.nodes[named[1]] = Node(_text(named[2] or named[1]))
        elif said := _MESSAGE.fullmatch(line):
            for name in (said[1], said[3]):
                graph.nodes.setdefault(name, Node(name))
            label = f"{len(graph.edges) + 1}. {_text(said[4])}"
            graph.edges.append(Edge(said[1], said[3], label, "dashed" * (said[2] == "--")))
    return True


def _flowchart(graph: Graph, lines: list[str]) -> bool:
    groups: list[str] = []
    for statement in (each.strip() for line in lines for each in _STATEMENT.findall(line)):
        if statement.startswith("subgraph"):
            title = re.sub(r"^[^\[]*\[(.*)\]$", r"\1", statement.removeprefix("subgraph"))
            groups.append(_text(title))
        elif statement == "end":
            del groups[-1:]
        elif statement and not _NOT_DRAWN.match(statement) and not _chain(graph, statement, "".join(groups[-1:])):
            return False
    return True


def _chain(graph: Graph, statement: str, group: str) -> bool:
    """Such as `A & B -->|label| C --> D`."""
    sources, rest = _nodes(graph, statement, group)
    while sources and (link := _LINK.match(rest)) and len(graph.edges) <= _MOST_EDGES:
        targets, rest = _nodes(graph, rest[link.end() :], group)
        label = link["within"] or link["after"] or ""
        if rest.startswith(":"):  # As a state diagram has it.
            label, rest = rest[1:], ""
        style = "dashed" * ("." in link["line"])
        graph.edges += [Edge(a, b, _text(label), style) for a in sources for b in targets if link["line"] != "~~~"]
        sources = targets
    return bool(sources) and not rest


def _nodes(graph: Graph, text: str, group: str) -> tuple[list[str], str]:
    """Those that the text starts with, and what is left of it."""
    names: list[str] = []
    while found := _NAME.match(text):
        name, text = found[1], text[found.end() :].lstrip(" ")
        node = graph.nodes.setdefault(name, Node("●", "round") if name == "[*]" else Node(_text(name)))
        node.caption = node.caption or group
        if opening := next((each for each in _SHAPES if text.startswith(each)), None):
            closing, node.shape = _SHAPES[opening]
            label = re.match(rf'(\s*".*?"\s*|.*?){re.escape(closing)}(?![\])])', text[len(opening) :])
            if not label:
                return [], text
            node.label, text = _text(label[1]), text[len(opening) + label.end() :]
        names.append(name)
        text = _CLASS.sub("", text, count=1)
        if not text.startswith("&"):
            break
        text = text[1:]
    return names, text
