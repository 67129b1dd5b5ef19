from itertools import combinations

import pytest
from hypothesis import given
from hypothesis import strategies as st

from pawlwork.dashboard.diagrams.layout import lay_out
from pawlwork.dashboard.diagrams.mermaid import parse_mermaid


def arrows(source):
    graph = parse_mermaid(source)
    return [(graph.nodes[e.source].label, e.label, graph.nodes[e.target].label) for e in graph.edges]


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        ("graph TD; a-->b; b --- c", [("a", "", "b"), ("b", "", "c")]),
        ('flowchart LR\n A["x[0]; #quot;y#quot;"] -->|calls| B(add(a, b))', [('x[0]; "y"', "calls", "add(a, b)")]),
        ("flowchart\n A{Ok?} -- yes, go --> B[(DB)] -. maybe .-> C", [("Ok?", "yes, go", "DB"), ("DB", "maybe", "C")]),
        (
            "graph LR\n a & b ==> my-lib.py:::hot\n classDef hot fill:red",
            [("a", "", "my-lib.py"), ("b", "", "my-lib.py")],
        ),
        ("graph LR\n a --> b --> c -.-> d", [("a", "", "b"), ("b", "", "c"), ("c", "", "d")]),
        ("%% note\ngraph LR\n subgraph s [API]\n 用户 <--> b([one<br/>two])\n end", [("用户", "", "one\ntwo")]),
        ("stateDiagram-v2\n [*] --> Idle : start", [("●", "start", "Idle")]),
        (
            "sequenceDiagram\n actor U as User\n U->>+S: ask\n S-->>U: tell",
            [("User", "1. ask", "S"), ("S", "2. tell", "User")],
        ),
    ],
)
def test_mermaid_is_read(source, expected):
    assert arrows(source) == expected


@pytest.mark.parametrize(
    "source", ["", "pie\n a: 1", "graph LR", "graph LR\n a[open --> b", "graph LR\n a --> b ??? c"]
)
def test_what_cannot_be_drawn_in_full_is_not_drawn(source):
    assert parse_mermaid(source) is None


@given(st.lists(st.sampled_from([*'ab[](){}|"&;\n -.>=', "-->", "subgraph ", "end"]), max_size=30))
def test_any_text_is_drawn_or_declined(pieces):
    graph = parse_mermaid("graph LR\n" + "".join(pieces))
    assert graph is None or lay_out(graph).width > 0


@given(st.sampled_from(["LR", "TD"]), st.lists(st.tuples(*[st.integers(0, 7)] * 3), min_size=1, max_size=14))
def test_nothing_overlaps_or_leaves_the_picture(way, edges):
    drawing = lay_out(parse_mermaid(f"graph {way}\n" + "\n".join(f"n{a} -->|{'word ' * n}| n{b}" for a, b, n in edges)))
    for box, other in combinations(drawing.boxes, 2):
        assert (
            abs(box.x - other.x) * 2 >= box.width + other.width or abs(box.y - other.y) * 2 >= box.height + other.height
        )
    for box in drawing.boxes:
        assert box.width / 2 <= box.x <= drawing.width - box.width / 2
        assert box.height / 2 <= box.y <= drawing.height - box.height / 2


@pytest.mark.parametrize("way", ["LR", "TD"])
def test_an_arrow_runs_from_its_source_to_its_target_also_against_the_flow(way):
    graph = parse_mermaid(f"graph {way}\n a -->|first| b --> c\n c -->|again| a\n c --> b")
    drawing = lay_out(graph)

    def node_at(point):
        x, y = map(float, point.split())
        touching = [
            box
            for box in drawing.boxes
            if abs(box.x - x) < box.width / 2 + 1 and abs(box.y - y) < box.height / 2 + 1 and box.node
        ]
        return touching[0].node.label

    routes = [path.svg_path.removeprefix("M").split(" L") for path in drawing.paths]
    assert [node_at(route[0]) + node_at(route[-1]) for route in routes] == ["ab", "bc", "ca", "cb"]


def test_w4_a_node_may_have_a_keywords_name():
    graph = parse_mermaid(
        "flowchart LR\n state --> note[N]\n note --> class\n subgraphs --> style\n style note fill:red"
    )
    assert list(graph.nodes) == ["state", "note", "class", "subgraphs", "style"] and len(graph.edges) == 3
