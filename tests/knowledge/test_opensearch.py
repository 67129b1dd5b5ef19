"""What only OpenSearch has, against the real server. A proxy in front of it adds refusals, TLS and a login."""

import base64
import json
import socket
import ssl
import subprocess
import threading
from contextlib import closing
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import numpy as np
import pytest

from pawlwork.errors import PawlError
from pawlwork.knowledge.documents import Chunk, Document
from pawlwork.knowledge.stores import opensearch_transport
from pawlwork.knowledge.stores.factory import open_store
from pawlwork.knowledge.stores.store import IndexEntry, Manifest, StoredDocument

from helpers.installs import NEEDS_INSTALLS

pytestmark = NEEDS_INSTALLS
EXACT, KNN = (pytest.param(name, marks=pytest.mark.xdist_group(name)) for name in ("opensearch", "opensearch-knn"))
on_one, on_both = (pytest.mark.parametrize("store", kinds, indirect=True) for kinds in ([EXACT], [EXACT, KNN]))
BUSY = {"type": "rejected_execution_exception", "reason": "the queue is full"}
PASSWORD = "correct-horse-7"


class Proxy(ThreadingHTTPServer):
    """`answer(handler, body)` may return a status and a body to reply with. `rejects(id)` refuses items of a bulk."""

    def __init__(self, upstream):
        super().__init__(("127.0.0.1", 0), Handler)
        self.upstream, self.url, self.bulks = upstream, f"http://127.0.0.1:{self.server_port}", []
        self.answer, self.rejects = lambda handler, body: None, lambda name: False

    def start(self):
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()
        return self.url

    def handle_error(self, request, client_address):
        """Failed handshakes are expected."""

    def forward(self, handler, body):
        headers = {"Content-Type": handler.headers["Content-Type"]}
        reply = self.upstream.client.request(handler.command, handler.path, content=body, headers=headers)
        return reply.status_code, reply.json()

    def bulk(self, handler, body):
        lines = body.splitlines(keepends=True)
        actions = {json.loads(a)["index"]["_id"]: a + b for a, b in zip(lines[::2], lines[1::2], strict=True)}
        self.bulks.append(list(actions))
        taken = [name for name in actions if not self.rejects(name)]
        items = self.forward(handler, b"".join(map(actions.get, taken)))[1]["items"] if taken else []
        results = dict(zip(taken, items, strict=True))
        refusal = {"index": {"status": 429, "error": BUSY}}
        return 200, {"errors": len(taken) < len(actions), "items": [results.get(name, refusal) for name in actions]}


class Handler(BaseHTTPRequestHandler):
    def log_message(self, *arguments):
        pass

    def do_GET(self):
        body, proxy = self.rfile.read(int(self.headers["Content-Length"] or 0)), self.server
        status, value = proxy.answer(self, body) or (proxy.bulk if "_bulk" in self.path else proxy.forward)(self, body)
        if status:  # Else the connection just ends.
            self.send_response(status)
            self.end_headers()
            self.wfile.write(value if isinstance(value, bytes) else json.dumps(value).encode())

    do_POST = do_PUT = do_DELETE = do_GET


@pytest.fixture(autouse=True)
def short_waits(monkeypatch):
    monkeypatch.setattr(opensearch_transport, "_MAX_RETRIES", 3)
    monkeypatch.setattr(opensearch_transport, "_FIRST_RETRY_SECONDS", 0.005)


@pytest.fixture
def server(request, store):
    return request.getfixturevalue(store.replace("-", "_"))


@pytest.fixture
def proxy(server):
    with Proxy(server) as proxy:
        yield proxy
        proxy.shutdown()


@pytest.fixture
def index(base):
    base.store.create()
    base.store.save_manifest(Manifest(embedder="scripted", dimension=8))
    return base.store


@pytest.fixture
def proxied(index, base, proxy):
    with closing(open_store(proxy.start(), base.name)) as opened:
        yield opened


def entry(name, chunks=1, text="Text.", seed=0):
    vectors = np.random.default_rng(seed).normal(size=(chunks, 8)).astype("f4")
    stored = StoredDocument(Document(name, "Title", text), [Chunk(0, 5, "", f"{name}/{n}") for n in range(chunks)])
    terms = [["text", f"w{n}"] for n in range(chunks)]
    return IndexEntry(stored, [f"odd={seed % 2}"], terms, vectors / np.linalg.norm(vectors, axis=1, keepdims=True))


def refused(act, pattern):
    with pytest.raises(PawlError, match=pattern) as caught:
        act()
    assert "\n" not in str(caught.value) and PASSWORD not in str(caught.value)


@on_one
def test_k8_only_the_refused_items_are_sent_again(proxied, proxy):
    refusals = {"b": 1, "d": 3}
    proxy.rejects = lambda name: len(proxy.bulks) <= refusals.get(name, 0)
    proxied.replace([entry(name) for name in "abcde"])
    assert proxy.bulks == [list("abcde"), ["b", "d"], ["d"], ["d"]] and set(proxied.stamps()) == set("abcde")

    proxy.bulks, proxy.rejects = [], lambda name: True
    refused(lambda: proxied.replace([entry("f")]), r"stayed too busy \(429 the queue is full\). Try again")
    assert len(proxy.bulks) == 4


@on_one
@pytest.mark.parametrize("failure", [(429, {"error": BUSY}), (502, b"<h1>Bad Gateway</h1>"), (None, None)], ids=str)
def test_a_request_that_fails_whole_is_sent_again_but_not_for_ever(proxied, proxy, failure):
    failures = [failure] * 3
    proxy.answer = lambda handler, body: failures.pop() if failures and "_bulk" in handler.path else None
    proxied.replace([entry("a")])
    assert not failures and proxied.count([]) == 1
    proxy.answer = lambda handler, body: failure
    refused(proxied.stamps, "too busy|502|cannot be reached")


@on_one
def test_a_bulk_is_bounded_in_bytes(proxied, proxy):
    sizes = {"a": 2_000_000, "b": 2_000_000, "c": 2_000_000, "d": 6_000_000, "e": 1}
    proxied.replace([entry(name, text=" " * size) for name, size in sizes.items()])
    assert proxy.bulks == [["a", "b"], ["c"], ["d"], ["e"]]


@on_one
def test_stamps_go_past_ten_thousand(index):
    one = entry("")
    index.replace(
        [one._replace(stored=StoredDocument(Document(f"d{n}", "", ""), one.stored.chunks)) for n in range(10_050)]
    )
    assert len(index.stamps()) == index.count([]) == 10_050


@on_both
def test_the_longest_document_fits(index):
    index.replace([long := entry("long", 12_000, "a long one" * 1_000_000)])
    assert index.documents(["long", "", "x" * 600]) == {"long": long.stored}
    assert index.keyword_search(["w11999"], [], 1)[0].chunk == 11_999


@on_both
def test_scores_are_cosines_and_vectors_come_back(index, store):
    index.replace(entries := [entry(f"d{n}", 3, seed=n) for n in range(40)])
    query = entry("query", seed=99).vectors[0]
    cosines = {indexed.stored.document.id: indexed.vectors @ query for indexed in entries[1::2]}
    expected = sorted(cosines.items(), key=lambda pair: -pair[1].max())
    assert index.vector_search(query, [["odd=1"]], 1000) == [
        (name, row.argmax(), pytest.approx(row.max(), abs=1e-5)) for name, row in expected
    ]
    assert index.vectors(["d3"])["d3/2"] == pytest.approx(entries[3].vectors[2], abs=1e-6)
    assert index.health()["vector_search"] == {"opensearch": "exact", "opensearch-knn": "k-NN"}[store]


@on_both
def test_no_write_makes_a_deleted_index_again_and_create_repairs(index, base, server, monkeypatch):
    server.api("DELETE", f"/{base.name}/_alias/*")
    refused(lambda: index.replace([entry("a")]), "alias .* `pawl kb init`")
    index.create()
    index.replace([entry("a")])

    before = index._require_index()
    server.api("DELETE", f"/{base.name}")
    for act in (
        lambda: index.replace([entry("a")]),
        lambda: index.delete(["a"]),
        lambda: index.save_manifest(Manifest()),
    ):
        refused(act, "`pawl kb init`")
    monkeypatch.setattr(index, "_require_index", lambda: before)  # As if it went between the look and the write.
    refused(lambda: index.replace([entry("a")]), "`pawl kb init`")
    assert server.api("GET", f"/{base.name}*") == {}


@on_one
def test_the_index_of_someone_else_is_left_alone(server):
    server.api("PUT", "/orders", {"settings": {"number_of_replicas": 0}, "aliases": {"sales": {}}})
    server.api("PUT", "/orders/_doc/a?refresh", {"sum": 1})
    before = server.api("GET", "/orders")
    for name in ("orders", "sales"):
        with closing(open_store(server.url, name)) as other:
            for act in (other.manifest, other.create, other.drop):
                refused(act, "is not Pawlwork's")
            for method, argument in (
                (other.save_manifest, Manifest()),
                (other.replace, [entry("a")]),
                (other.delete, ["a"]),
            ):
                refused(lambda method=method, argument=argument: method(argument), "not Pawlwork's|alias")
    assert server.api("GET", "/orders") == before and server.api("GET", "/orders/_count")["count"] == 1
    server.api("DELETE", "/orders")


@on_one
def test_a_full_disk_and_a_red_cluster_are_named(index, base, server, monkeypatch):
    server.api("PUT", f"/{base.name}/_settings", {"index.blocks.read_only_allow_delete": True})
    refused(lambda: index.replace([entry("a")]), "disk is nearly full. Free some space")

    made = server.api("GET", f"/{base.name}")[base.name] | {"settings": {"routing.allocation.require._name": "none"}}
    index.drop()
    server.api("PUT", f"/{base.name}?wait_for_active_shards=0", made)
    monkeypatch.setattr(opensearch_transport, "_SHARD_TIMEOUT", "10ms")
    for act in (index.stamps, lambda: index.documents(["a"]), lambda: index.replace([entry("a")])):
        refused(act, "is red .* _cluster/allocation/explain")
    assert base.health()["status"] == "red"


@on_one
def test_what_is_not_opensearch_is_named(proxied, proxy):
    for reply in ((200, b"<html>"), (404, b"No."), (302, b""), (200, []), (200, {"tagline": "You Know, for Search"})):
        proxy.answer = lambda handler, body, reply=reply: reply
        refused(proxied.manifest, "is not OpenSearch")
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        refused(open_store(f"http://127.0.0.1:{deaf.getsockname()[1]}", "any").manifest, "cannot be reached")


@on_one
def test_tls_and_a_login(index, base, proxy, tmp_path, monkeypatch):
    request = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=test -keyout key -out cert"
    extensions = "-addext subjectAltName=IP:127.0.0.1 -addext keyUsage=digitalSignature,keyCertSign"
    subprocess.run(["openssl", *request.split(), *extensions.split()], cwd=tmp_path, check=True, capture_output=True)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(tmp_path / "cert", tmp_path / "key")
    proxy.socket = context.wrap_socket(proxy.socket, server_side=True)
    url = proxy.start().replace("http", "https")

    def check_login(handler, body):
        user, _, password = base64.b64decode(handler.headers.get("Authorization", "")[6:]).decode().partition(":")
        if password != PASSWORD:
            return 401, b"Unauthorized"
        if user == "reader" and (handler.path == "/" or "_bulk" in handler.path):
            return 403, {"error": {"type": "security_exception", "reason": f"no permissions\nfor {password}"}}
        return None

    def write(url=url, **variables):
        for name, value in variables.items():
            monkeypatch.setenv(f"OPENSEARCH_{name}", str(value))
        with closing(open_store(url, base.name)) as secured:
            assert secured.manifest()
            secured.replace([entry("a")])

    proxy.answer = check_login
    refused(write, "certificate .* is not trusted .* OPENSEARCH_CA_CERT")
    refused(lambda: write(CA_CERT=tmp_path / "key"), "OPENSEARCH_CA_CERT names no readable file")
    refused(lambda: write(CA_CERT=tmp_path / "cert"), r"valid login \(401\). Check OPENSEARCH_USERNAME")
    refused(lambda: write(url.replace("127.0.0.1", "localhost")), "certificate .* is not trusted")
    refused(lambda: write(proxy.url), "http or https")
    refused(lambda: write(USERNAME="writer", PASSWORD="wrong"), "valid login")
    refused(lambda: write(USERNAME="reader", PASSWORD=PASSWORD), r"does not allow this \(403 no permissions")
    write(USERNAME="writer")
    assert index.count([]) == 1
