"""What only LanceDB has, in a folder and on a real S3 server."""

import os
import shutil
import socket
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta
from unittest.mock import Mock

import numpy as np
import pytest

from pawlwork.errors import PawlError
from pawlwork.knowledge.documents import Chunk, Document
from pawlwork.knowledge.stores.factory import open_store
from pawlwork.knowledge.stores.store import IndexEntry, Manifest, StoredDocument

from helpers.installs import NEEDS_INSTALLS

FOLDER = pytest.param("lance", marks=pytest.mark.slow)
BUCKET = pytest.param("s3", marks=[*NEEDS_INSTALLS, pytest.mark.xdist_group("s3")])
in_a_folder, in_a_bucket, in_both = (
    pytest.mark.parametrize("store", kinds, indirect=True) for kinds in ([FOLDER], [BUCKET], [FOLDER, BUCKET])
)
SCHEMA_MODULE = "pawlwork.knowledge.stores.lance_schema"  # By name, as importing LanceDB takes seconds.


def ready(store):
    store.create()
    store.save_manifest(Manifest(embedder="scripted", dimension=16))
    return store


def entry(name, chunks=1, word="text", facets=(), seed=0):
    vectors = np.random.default_rng(seed).normal(size=(chunks, 16)).astype("f4")
    stored = StoredDocument(Document(name, "", word), [Chunk(0, 1, "", f"{word}/{n}") for n in range(chunks)])
    return IndexEntry(stored, list(facets), [[word]] * chunks, vectors / np.linalg.norm(vectors, axis=1, keepdims=True))


def names(candidates):
    return [candidate.id for candidate in candidates]


@in_both
def test_writers_that_race_neither_mix_nor_double_nor_lose_documents(base, open_base):
    def write(number):
        store = ready(open_base().store)
        for turn in range(3):
            store.replace([entry(f"shared{turn}", 1 + number, f"w{number}"), entry(f"own{number}-{turn}")])
        store.compact()

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(write, range(4)))
    assert base.store.count([]) == len(base.store.stamps()) == 15
    shared = base.store.documents([f"shared{turn}" for turn in range(3)])
    for name, stored in shared.items():
        assert set(base.store.vectors([name])) == {chunk.digest for chunk in stored.chunks}
    assert base.store.health()["chunks"] == 12 + sum(len(stored.chunks) for stored in shared.values())


@in_a_folder
def test_a_replacement_is_one_commit_and_compaction_spares_readers(base, monkeypatch):
    ready(base.store).replace([entry("a", 5, "old")])
    reader = base.store._find_table()
    base.store.replace([entry("a", 2, "new"), entry("b")])
    assert base.store._find_table().version == reader.version + 1
    base.store.compact()
    assert reader.to_arrow()["terms"].to_pylist() == ["old"] * 5

    monkeypatch.setattr(f"{SCHEMA_MODULE}._MAX_READ_DURATION", timedelta(0))
    monkeypatch.setattr(f"{SCHEMA_MODULE}._CLOCK_SLACK", timedelta(0))
    base.store.compact()
    table = base.store._find_table()
    assert reader.version < min(version["version"] for version in table.list_versions())
    assert table.index_stats("terms_idx").num_unindexed_rows == 0 and base.store.health()["vector_search"] == "exact"
    assert names(base.store.keyword_search(["new", "old"], [], 5)) == ["a"]


@pytest.mark.slow
def test_an_old_version_that_was_the_latest_a_moment_ago_is_kept():
    from pawlwork.knowledge.stores.lance_schema import remove_old_versions

    table = Mock(list_versions=lambda: [{"timestamp": datetime.now(UTC) - timedelta(days)} for days in (9, 5, 0)])
    remove_old_versions(table)
    assert timedelta(5) < table.optimize.call_args.kwargs["cleanup_older_than"] < timedelta(9)


@in_a_folder
def test_ids_and_facets_stay_text(base):
    odd = ["x') OR true OR ('", "\\", "\\'", "''", "%", "a\nb", "a\x00b", "--", "1", "01", "NULL", "`id`", '"id"']
    ready(base.store).replace([entry(name, facets=[name]) for name in odd])
    for _ in ("without the indexes", "with them"):
        for name in odd:
            assert (
                list(base.store.documents([name])) == names(base.store.keyword_search(["text"], [[name]], 20)) == [name]
            )
        base.store.compact()
    base.store.delete(odd[:2])
    assert set(base.store.stamps()) == set(odd[2:]) and base.store.count([["\ud800"]]) == 0


@in_both
def test_a_large_table_gets_a_vector_index_that_keeps_filters_and_cosines(base, monkeypatch):
    monkeypatch.setattr(f"{SCHEMA_MODULE}._MIN_ROWS_FOR_VECTOR_INDEX", 20_000)
    monkeypatch.setattr("pawlwork.knowledge.stores.lance._MIN_PROBES", 1)
    entries = [entry(f"d{n}", 20, facets=[f"rare={n < 5}"], seed=n) for n in range(1000)]
    ready(base.store).replace(entries)
    base.store.compact()
    base.store.replace([late := entry("late", seed=5000), entry("d9", seed=5001)])
    assert base.store.health()["vector_search"] == "approximate"
    assert base.store.vector_search(entries[7].vectors[3], [], 1) == [("d7", 3, pytest.approx(1, abs=1e-5))]
    assert names(base.store.vector_search(late.vectors[0], [], 1)) == ["late"]
    assert base.store.vector_search(entries[9].vectors[3], [], 1)[0].score < 0.99
    assert sorted(names(base.store.vector_search(late.vectors[0], [["rare=True"]], 10))) == [f"d{n}" for n in range(5)]


@in_a_folder
def test_an_open_store_follows_a_table_that_was_deleted_and_made_again(base, open_base, tmp_path):
    reader = open_base().store
    assert reader.manifest() is None and not (tmp_path / "lance").exists()
    for word in ("first", "second"):
        shutil.rmtree(tmp_path / "lance", ignore_errors=True)
        ready(base.store).replace([entry(word, word=word)])
        base.store.compact()
        assert names(reader.keyword_search(["first", "second"], [], 5)) == [word]


@in_both
@pytest.mark.parametrize("step", ["to_rows", "compact_and_index"])
def test_a_write_that_a_clearing_overtakes_leaves_the_index_whole(base, open_base, monkeypatch, step):
    from pawlwork.knowledge.stores import lance_schema

    for name in ("a", "b"):
        ready(base.store).replace([entry(name)])
    original = getattr(lance_schema, step)

    def clear_first(*arguments):  # The writer has the table open by now.
        monkeypatch.setattr(lance_schema, step, original)
        base.store.clear()
        ready(base.store).replace([entry("copied")])
        return original(*arguments)

    monkeypatch.setattr(lance_schema, step, clear_first)
    writer = open_base().store
    writer.replace([entry("late")])
    writer.compact()
    found = names(open_base().store.keyword_search(["text"], [], 5))
    assert set(found) - {"late"} == {"copied"}


@in_a_folder
def test_the_table_of_someone_else_is_left_alone(store, tmp_path):
    from pawlwork.knowledge.stores.lance_connection import connect

    table = connect(str(tmp_path)).create_table("orders", [{"id": "a"}])
    other = open_store(f"lance://{tmp_path}", "orders")
    for act in (other.create, other.drop, other.compact, lambda: other.delete(["a"])):
        with pytest.raises(PawlError, match="is not Pawlwork's"):
            act()
    assert len(table.list_versions()) == 1


@in_a_bucket
@pytest.mark.parametrize(
    ("name", "value", "cause"),
    [
        ("AWS_SECRET_ACCESS_KEY", "a-wrong-secret-1", "refused the keys"),
        ("AWS_ACCESS_KEY_ID", "unknown", "refused the keys"),
        ("PAWL_KB_STORE", "s3://absent/indexes", "bucket does not exist"),
        ("AWS_ENDPOINT_URL", "http://127.0.0.1:{deaf}", "cannot be reached"),
        ("AWS_ENDPOINT_URL", "127.0.0.1:{deaf}", "not a server's address"),
    ],
)
def test_a_failure_is_one_quick_line(store, monkeypatch, name, value, cause):
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        monkeypatch.setenv(name, value.format(deaf=deaf.getsockname()[1]))
        broken, start = open_store(os.environ["PAWL_KB_STORE"], "any"), time.monotonic()
        with pytest.raises(PawlError, match=cause) as caught:
            broken.manifest()
    assert "\n" not in str(caught.value) and os.environ["AWS_SECRET_ACCESS_KEY"] not in str(caught.value)
    assert time.monotonic() - start < 30


@in_a_bucket
def test_the_library_keeps_off_the_terminal(store, monkeypatch):
    monkeypatch.setenv("AWS_ENDPOINT", os.environ["AWS_ENDPOINT_URL"])
    monkeypatch.delenv("AWS_ENDPOINT_URL")
    program = """if True:
        import os
        from pawlwork.knowledge.stores.factory import open_store
        store = open_store(os.environ["PAWL_KB_STORE"], os.environ["PAWL_KB_INDEX"])
        store.create(), store.keyword_search(["text"], [], 1), store.compact(), store.drop()"""
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert (done.returncode, done.stdout, done.stderr) == (0, "", "")
