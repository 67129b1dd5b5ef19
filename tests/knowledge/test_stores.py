"""One suite for every store."""

import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest

from pawlwork.errors import PawlError
from pawlwork.home import index_file
from pawlwork.knowledge.documents import Document, build_filter
from pawlwork.knowledge.ingest.writer import IndexWriter
from pawlwork.knowledge.stores.sketch import Sketch
from pawlwork.knowledge.stores.store import DocumentStamp, Manifest
from pawlwork.workflows.support.memory import CustomerMemory

MODES = ("hybrid", "keyword", "semantic")


def put(base, *documents, **texts):
    writer = IndexWriter(base)
    for document in [*documents, *(Document(name, "", text) for name, text in texts.items())]:
        writer.put(document, [document.id])
    writer.flush()
    return writer


def search_ids(base, query, mode="keyword", k=10, **where):
    return [hit.document.id for hit in base.search(query, k, build_filter(where.items()), mode)]


def sections(*words):
    return "".join(f"## Part\n\nAll about {word}.\n\n" for word in words)


def test_a_document_comes_back_whole_whatever_its_id_and_metadata(base):
    names = ["a/b c.md", "https://x.example/?q=1&r=%20#top", 'it\'s "quoted" \\ `so`', "退款", "_all", "*"]
    metadata = [{"n": 1}, {"n": "one"}, {"n": {"deep": [1, None]}}, {"a.b": True, "": "it's"}, {}, {"n": [1.5]}]
    documents = [
        Document(name, "Title", f"Text {number}\x07", facts, origin="/o", fingerprint="f", original="Was")
        for number, (name, facts) in enumerate(zip(names, metadata, strict=True))
    ]
    put(base, *documents)
    assert [base.get(name) for name in names] == documents and base.get("absent") is None
    assert base.store.stamps() == dict.fromkeys(names, DocumentStamp("/o", "f"))
    assert search_ids(base, "text", n=1) == [names[0]] and search_ids(base, "text", **{"": "it's"}) == [names[3]]
    base.store.delete([names[2], "*", "absent"])
    assert base.store.count([]) == 4 and base.health()["documents"] == 4


def test_each_side_finds_what_the_other_cannot_and_names_the_best_chunk(base):
    put(base, cars=sections("boats", "the car", "planes"), codes=sections("tea", "E4711 errors"), other="Nothing.")
    assert search_ids(base, "automobile") == [] and search_ids(base, "errors e4711") == ["codes"]
    for query, mode, passage in (
        ("automobile", "semantic", "the car"),
        ("automobile", "hybrid", "the car"),
        ("planes", "keyword", "planes"),
    ):
        hit = base.search(query, mode=mode)[0]
        assert (hit.document.id, hit.passages[0], hit.headings) == ("cars", f"All about {passage}.", "Part")
    assert base.search("Nothing", mode="semantic")[0].score == pytest.approx(1, abs=0.01)


def test_one_long_document_does_not_crowd_out_the_others(base):
    put(
        base,
        long=sections(*(f"pump pump {n}" for n in range(400))),
        **{f"d{n}": f"A pump, and words {n}." for n in range(5)},
    )
    assert all(len(search_ids(base, "pump", mode, k=6)) == 6 for mode in MODES)


def test_k1_no_old_text_is_found_after_a_shorter_page_replaced_it(base, open_base):
    put(base, page=sections("alpha", "bravo", "charlie", "delta", "echo"))
    reader = open_base()
    assert search_ids(reader, "echo") == search_ids(reader, "echo", "semantic") == ["page"]
    assert put(base, page=sections("alpha", "foxtrot")).embedded == 1
    for client in (base, reader):
        assert search_ids(client, "echo") == [] and search_ids(client, "foxtrot") == ["page"]
        assert not any("echo" in str(hit) for mode in MODES for hit in client.search("All about echo", mode=mode))
        assert client.search("echo", mode="semantic")[0].score < 0.1


def test_k3_chinese_is_found_by_word_and_by_single_character(base):
    put(base, refund="如何申请退款", leave="退出登录之后付款", other="水泵的保养", mixed="Wi-Fi连接失败")
    assert search_ids(base, "退款") == ["refund"] and set(search_ids(base, "款")) == {"refund", "leave"}
    assert search_ids(base, "wifi") == search_ids(base, "连接") == ["mixed"]


def test_k4_no_query_is_an_error_of_the_engine(base):
    put(base, login="I can't log in.", notes="NOTE: v2.1 is out.", old="v2.10", wifi="Wi-Fi", cpp="In C++.", c="In C.")
    expected = {"can't log in?": "login", "NOTE: v2.1": "notes", "2.1": "notes", "wi-fi": "wifi", "C++": "cpp"}
    assert {query: search_ids(base, query)[0] for query in expected} == expected and search_ids(base, "C++") == ["cpp"]
    for query in (
        '"',
        "AND",
        "*",
        "",
        "a OR (b",
        "NOT x:y^2~",
        "\x00\ud800",
        "\\",
        " ".join(f"w{n}" for n in range(3000)),
    ):
        assert search_ids(base, query) == [] and all(isinstance(search_ids(base, query, mode), list) for mode in MODES)


def test_k5_filters_run_before_the_top_k(base):
    near = [Document(f"a{n}", "", "Reset the pump.", {"product": "A", "tags": ["x"]}) for n in range(2000)]
    weak = [
        Document(f"b{n}", "", f"Lamp {n}, tank, app and pump.", {"product": "B", "tags": ["x", n]}) for n in range(5)
    ]
    put(base, *near, *weak)
    base.store.compact()
    for mode in MODES:
        assert sorted(search_ids(base, "reset the pump", mode, product="B")) == [document.id for document in weak]
        assert search_ids(base, "pump", mode, product="B", tags=3) == ["b3"] and not search_ids(
            base, "pump", mode, product="C"
        )
    assert base.store.count(build_filter([("tags", 1), ("tags", 2)])) == 2 and len(base.store.stamps()) == 2005
    assert len(search_ids(base, "pump", "hybrid", k=1000)) == 1000


def test_k6_another_embedder_of_the_same_dimension_is_refused(base, open_base):
    put(base, page="Text.")
    for act in (lambda other: other.search("text"), lambda other: put(other, more="More.")):
        with pytest.raises(
            PawlError, match=r"with scripted, and vectors from second .* `pawl kb reembed --embedder second"
        ):
            act(open_base(kb_embedder="second"))


def test_an_index_can_be_made_again_dropped_and_is_refused_if_newer(base, open_base, embedder):
    reader = open_base()
    assert base.store.manifest() is None and base.health()["status"] == "yellow"
    base.store.create()
    assert base.store.manifest() == Manifest()
    base.ensure_index()
    assert all(search_ids(reader, "text", mode) == [] for mode in MODES) and base.store.stamps() == {}
    put(base, page="Text.")
    base.store.create()
    assert search_ids(reader, "text", "hybrid") == ["page"] and base.health()["status"] == "green"

    base.store.drop()
    with pytest.raises(PawlError, match="There is no index"):
        reader.search("text")
    embedder.dimension = 64
    put(base, later="Text.")
    assert search_ids(reader, "text", "hybrid") == ["later"]
    base.store.save_manifest((manifest := base.manifest()).model_copy(update={"format": 99}))
    with pytest.raises(PawlError, match="newer Pawlwork"):
        reader.search("text")
    base.store.save_manifest(manifest)


def test_readers_and_writers_work_side_by_side(base, open_base):
    put(base, page=sections("pump"))
    clients = [base, open_base()]

    def work(number):
        put(clients[number % 2], page=sections(*["pump"] * (1 + number % 3)), **{f"d{number}": "Other."})
        return search_ids(clients[0], "pump", "hybrid")[0]

    with ThreadPoolExecutor(4) as pool:
        assert set(pool.map(work, range(8))) == {"page"}
    assert base.store.count([]) == 9


def test_an_index_in_format_1_opens_is_searched_and_needs_no_embedding_again(embedder, open_base):
    (file := index_file("default")).parent.mkdir(parents=True)
    with closing(sqlite3.connect(file)) as database:
        database.executescript(Path(__file__).with_name("format-1.sql").read_text())
    embedder.dimension, base = 8, open_base()
    assert search_ids(base, "退款") == search_ids(base, "refund", "semantic", 1) == ["docs/b.md"]
    assert search_ids(base, "lamp", "hybrid", product="pro") == ["docs/a.md"]
    assert put(base, base.get("docs/a.md")).embedded == 0 and base.get("docs/a.md").title == "Care"


def test_notes_on_a_customer_are_kept_replaced_and_erased(base):
    with closing(CustomerMemory(base.settings)) as memory:
        assert (memory.notes_on("a"), memory.erase("a")) == ([], 0)
        for customer, note, replaces in (
            ("a", "Mini", ""),
            ("b", "Mini", ""),
            ("a", "Basil", ""),
            ("a", "Pro", "Mini"),
        ):
            memory.save_note(customer, note, replaces)
        assert (memory.notes_on("a"), memory.erase("a")) == (["Basil", "Pro"], 2)
        assert (memory.notes_on("a"), memory.notes_on("b")) == ([], ["Mini"])


def test_a_sketch_finds_what_a_whole_scan_finds():
    draw = np.random.default_rng(0).standard_normal
    matrix = (draw((5000, 64)) / np.arange(1, 65)).astype(np.float32)
    sketch = Sketch(matrix)
    for passing in (None, np.arange(5000) % 7 == 0, np.arange(5000) < 3):
        exact = np.where(True if passing is None else passing, matrix @ matrix[0], -np.inf)
        scores = sketch.scores(matrix[0], passing, 10)
        assert np.allclose(np.sort(scores)[-10:], np.sort(exact)[-10:]) and np.isfinite(scores).sum() <= 300
