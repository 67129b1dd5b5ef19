"""Parses the Mermaid that planners write: flowcharts, and sequence and state diagrams as graphs of their arrows.

It is more lenient than Mermaid itself, which rejects labels that models often write, such as `B(add(a, b))`.
"""

import html
import re
from functools import lru_cache
from itertools import product

from pawlwork.dashboard.diagrams.graph import Edge, Graph, Node, NodeShape
from pawlwork.dashboard.diagrams.layout import Drawing, lay_out

_MAX_NODES = 80
_MAX_EDGES = 200
_MAX_LINE_LENGTH = 2000
# From a label's opening bracket to its closing bracket and the node's shape. Longer brackets come first.
_BRACKETS: dict[str, tuple[str, NodeShape]] = {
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
_FRONT_MATTER = re.compile(r"(?s)\A\s*---\n.*?\n---\n")
_HEADER = re.compile(r"(?P<type>flowchart|graph|stateDiagram(?:-v2)?|sequenceDiagram)\b\s*(?P<way>TB|TD|BT|LR|RL)?;?")
_STATEMENT = re.compile(r'(?:"[^"]*"|\[[^\]"]*\]|\|[^|]*\||[^;])+')
_IGNORED_STATEMENT = re.compile(  # These words are also names of nodes, where a link or a label follows them.
    r'%%|(classDef|class|style|linkStyle|click|direction|note|state)\s+["\w]|acc(Title|Descr)\s*[:{]'
)
_NODE_NAME = re.compile(r'\s*(\[\*\]|"[^"]+"|\w+(?:[./-]\w+)*)')
_NODE_CLASS = re.compile(r"(:::[\w-]+)?\s*")
_LINK = re.compile(
    r"<?(?:(?:--|==|-\.)\s*(?P<inner_label>[^-=.>|\s].*?)\s*)??"
    r"(?P<line>-{2,}(?=[->xo])-*|={2,}|-?\.+-|~~~)"
    r"(?:>|[xo](?=[\s|]))?"  # The arrowhead.
    r"\s*(?:\|(?P<piped_label>[^|]*)\|)?"
)
_PARTICIPANT = re.compile(r"(?:participant|actor)\s+(?P<name>\S+)(?:\s+as\s+(?P<label>.+))?")
_MESSAGE = re.compile(
    r"(?P<source>\w[\w ./]*?)\s*(?P<line>--?)(?:>>|>|x|\))[+-]?\s*(?P<target>\w[\w ./]*?)\s*:(?P<text>.*)"
)


class _SyntaxNotSupported(Exception):
    pass


@lru_cache(maxsize=16)
def draw_mermaid(source: str) -> Drawing | None:
    """This is cached because an open page refreshes every second."""
    graph = parse_mermaid(source)
    if not graph:
        return None
    return lay_out(graph)


def parse_mermaid(source: str) -> Graph | None:
    """Returns None for a diagram that cannot be drawn in full, because a part of a plan's diagram would mislead."""
    stripped_lines = map(str.strip, _FRONT_MATTER.sub("", source).splitlines())
    lines = [line for line in stripped_lines if line and not line.startswith("%%")]
    if not lines or max(map(len, lines)) > _MAX_LINE_LENGTH:
        return None
    header = _HEADER.match(lines[0])
    if not header:
        return None
    lines[0] = lines[0][header.end() :]
    if header["type"] == "sequenceDiagram":
        graph = _parse_sequence(lines)
    else:
        try:
            graph = _FlowchartParser(is_downward=header["way"] not in ("LR", "RL")).parse(lines)
        except _SyntaxNotSupported:
            return None
    if not graph.nodes or len(graph.nodes) > _MAX_NODES or len(graph.edges) > _MAX_EDGES:
        return None
    return graph


def _parse_sequence(lines: list[str]) -> Graph:
    graph = Graph()
    for line in lines:
        participant = _PARTICIPANT.fullmatch(line)
        if participant:
            graph.nodes[participant["name"]] = Node(_plain_text(participant["label"] or participant["name"]))
            continue
        message = _MESSAGE.fullmatch(line)
        if message:
            for name in (message["source"], message["target"]):
                graph.nodes.setdefault(name, Node(name))
            label = f"{len(graph.edges) + 1}. {_plain_text(message['text'])}"
            style = "dashed" if message["line"] == "--" else ""
            graph.edges.append(Edge(message["source"], message["target"], label, style))
    return graph


class _FlowchartParser:
    """Also parses state diagrams, whose arrows have the same form."""

    def __init__(self, is_downward: bool) -> None:
        self._graph = Graph(is_downward)
        self._subgraph_titles: list[str] = []  # The innermost is last.
        self._rest = ""  # What remains of the current statement.

    def parse(self, lines: list[str]) -> Graph:
        for line in lines:
            for statement in _STATEMENT.findall(line):
                self._parse_statement(statement.strip())
        return self._graph

    def _parse_statement(self, statement: str) -> None:
        if re.match(r"subgraph(\s|$)", statement):
            title = re.sub(r"^[^\[]*\[(.*)\]$", r"\1", statement.removeprefix("subgraph"))
            self._subgraph_titles.append(_plain_text(title))
        elif statement == "end":
            del self._subgraph_titles[-1:]
        elif statement and not _IGNORED_STATEMENT.match(statement):
            self._rest = statement
            self._parse_chain()

    def _parse_chain(self) -> None:
        """Parses a statement such as `A & B -->|label| C --> D`."""
        sources = self._parse_nodes()
        while self._rest:
            link = self._consume(_LINK)
            if not link or len(self._graph.edges) > _MAX_EDGES:
                raise _SyntaxNotSupported
            targets = self._parse_nodes()
            label = link["inner_label"] or link["piped_label"] or ""
            if self._rest.startswith(":"):  # A state diagram has the label at the end.
                label = self._rest[1:]
                self._rest = ""
            if link["line"] != "~~~":  # This link is invisible.
                style = "dashed" if "." in link["line"] else ""
                for source, target in product(sources, targets):
                    self._graph.edges.append(Edge(source, target, _plain_text(label), style))
            sources = targets

    def _parse_nodes(self) -> list[str]:
        """Parses one node or several that are joined by `&`, and returns their names."""
        names = []
        while name := self._consume(_NODE_NAME):
            names.append(name[1])
            self._rest = self._rest.lstrip(" ")
            self._parse_label(self._declare_node(name[1]))
            self._consume(_NODE_CLASS)
            if not self._rest.startswith("&"):
                break
            self._rest = self._rest[1:]
        if not names:
            raise _SyntaxNotSupported
        return names

    def _declare_node(self, name: str) -> Node:
        if name not in self._graph.nodes:
            is_start_or_end = name == "[*]"
            self._graph.nodes[name] = Node("●", "round") if is_start_or_end else Node(_plain_text(name))
        node = self._graph.nodes[name]
        if self._subgraph_titles and not node.caption:
            node.caption = self._subgraph_titles[-1]
        return node

    def _parse_label(self, node: Node) -> None:
        opening = next((bracket for bracket in _BRACKETS if self._rest.startswith(bracket)), None)
        if not opening:
            return
        closing, node.shape = _BRACKETS[opening]
        label = self._consume(re.compile(rf'{re.escape(opening)}(\s*".*?"\s*|.*?){re.escape(closing)}(?![\])])'))
        if not label:
            raise _SyntaxNotSupported
        node.label = _plain_text(label[1])

    def _consume(self, pattern: re.Pattern[str]) -> re.Match[str] | None:
        match = pattern.match(self._rest)
        if match:
            self._rest = self._rest[match.end() :]
        return match


def _plain_text(label: str) -> str:
    """Removes quotes, and decodes line breaks and entities. Mermaid writes `#quot;` for `&quot;`."""
    text = re.sub(r"(?i)<br\s*/?>|\\n", "\n", label.strip().strip('"`'))
    text = re.sub(r"(?<!&)#(\d+);", r"&#\1;", text)
    text = re.sub(r"(?<!&)#(\w+);", r"&\1;", text)
    return html.unescape(text).strip()
