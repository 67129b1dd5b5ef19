"""The embedded store's hybrid query beside LanceDB's approximate one, and how much of indexing is embedding.

Usage: python benchmarks/search.py SET [CHUNKS] [--alone]

SET is a folder in BEIR's layout. Each chunk is five of its sentences, drawn at random, and its vector is the mean of
their real embeddings. Every query is the set's own and is timed once, without embedding it, after 50 others.
`--alone` leaves out LanceDB, the exact reference and indexing.
"""

import json
import os
import random
import re
import statistics
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path
from typing import Any

import numpy as np

from pawlwork.config.groups.knowledge import SourceSetting
from pawlwork.config.settings import Settings
from pawlwork.knowledge.base import KnowledgeBase
from pawlwork.knowledge.documents import Chunk, Document
from pawlwork.knowledge.ingest.chunking import split_document
from pawlwork.knowledge.ingest.indexer import Indexer
from pawlwork.knowledge.ingest.readers.queries import read_queries
from pawlwork.knowledge.search.fusion import FUSION_DEPTH, fuse
from pawlwork.knowledge.search.terms import extract_terms
from pawlwork.knowledge.stores.sqlite_ranker import K1, B
from pawlwork.knowledge.stores.store import Candidate, IndexEntry, StoredDocument
from pawlwork.models.embedding.embedder import DEFAULT_EMBEDDER, Vectors, normalise_vectors
from pawlwork.models.embedding.factory import open_embedder

SENTENCES, BATCH, WARM_UP, QUERIES = 8000, 5000, 50, 300
EMBEDDER = open_embedder(DEFAULT_EMBEDDER, None)

Queries = Sequence[tuple[str, Vectors]]


class Corpus:
    def __init__(self, lines: list[str], chunks: int) -> None:
        sentences = [record for line in lines for record in re.split(r"(?<=\.) ", json.loads(line)["text"])]
        self.sentences = random.Random(0).sample(sentences, min(SENTENCES, len(sentences)))
        self.terms, self.vectors = list(map(extract_terms, self.sentences)), EMBEDDER.embed(self.sentences)
        self.picks = np.random.default_rng(0).integers(len(self.sentences), size=(chunks, 5))

    def batches(self) -> Iterator[list[IndexEntry]]:
        for start in range(0, len(self.picks), BATCH):
            yield [self._entry(number, row) for number, row in enumerate(self.picks[start : start + BATCH], start)]

    def _entry(self, number: int, row: Any) -> IndexEntry:
        text = " ".join(self.sentences[pick] for pick in row)
        stored = StoredDocument(Document(str(number), "", text), [Chunk(0, len(text), "", "")])
        terms = [term for pick in row for term in self.terms[pick]]
        return IndexEntry(stored, [], [terms], normalise_vectors(self.vectors[row].sum(axis=0, keepdims=True)))


def timed(search: Callable[[str, Vectors], list[str]], queries: Queries) -> dict[str, Any]:
    seconds, found = [], []
    for query in queries:
        started = time.perf_counter()
        found.append(search(*query))
        seconds.append((time.perf_counter() - started) * 1000)
    warm = seconds[WARM_UP:]
    times = {"first": seconds[0], "median": statistics.median(warm), "p95": statistics.quantiles(warm, n=20)[-1]}
    return times | {"found": found}


def ours(folder: str, queries: Queries) -> dict[str, Any]:
    """In a process of its own, so that the first query and the memory are a user's."""
    base = KnowledgeBase(Settings(kb_store=folder))

    def search(text: str, vector: Vectors) -> list[str]:
        base.manifest()
        return [hit.document.id for hit in base.search_with_vector(text, vector, 10, [], "hybrid", 1)]

    result = timed(search, queries)
    peak = re.search(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())  # getrusage counts the parent's.
    return result | {"megabytes": int(peak[1]) / 1000 if peak else None}


def lance(folder: str, corpus: Corpus, queries: Queries) -> dict[str, Any]:
    """With its default indexes and fusion."""
    os.environ["LANCEDB_LOG"] = "error"  # It would warn twice in each timed query.
    import lancedb
    from lancedb.index import FTS, IvfPq

    table = None
    for batch in corpus.batches():
        rows = [{"id": e.stored.document.id, "text": e.stored.document.text, "vector": e.vectors[0]} for e in batch]
        if table is None:
            table = lancedb.connect(folder).create_table("chunks", rows)
        else:
            table.add(rows)
    table.optimize()
    table.create_index("vector", config=IvfPq(distance_type="cosine"))
    table.create_index("text", config=FTS())

    def search(text: str, vector: Vectors) -> list[str]:
        query = table.search(query_type="hybrid").vector(vector).text(text).distance_type("cosine")
        return query.select(["id", "text"]).limit(10).to_arrow()["id"].to_pylist()

    return timed(search, queries)


def exact(corpus: Corpus, queries: Queries) -> Iterator[list[str]]:
    """Scores every chunk in double precision, without the store."""
    counts = [Counter(terms) for terms in corpus.terms]
    lengths = np.array([len(terms) for terms in corpus.terms])[corpus.picks].sum(axis=1)
    matrix = np.concatenate([entry.vectors for batch in corpus.batches() for entry in batch]).astype(np.float64)

    def best(scores: Any) -> list[Candidate]:
        return [
            Candidate(str(n), 0, scores[n]) for n in np.argsort(-scores, kind="stable")[:FUSION_DEPTH] if scores[n] > 0
        ]

    for text, vector in queries:
        scores = np.zeros(len(lengths))
        for term in set(extract_terms(text, is_query=True)):
            found = np.array([count[term] for count in counts])[corpus.picks].sum(axis=1)
            rarity = np.log1p((len(lengths) - (having := np.count_nonzero(found)) + 0.5) / (having + 0.5))
            scores += rarity * found / (found + K1 * (1 - B + B * lengths / lengths.mean()))
        yield [fused.id for fused in fuse(best(scores), best(matrix @ vector), 1, len(matrix))[:10]]


def indexing_ratio(folder: Path, lines: list[str]) -> float:
    """Adding documents, against embedding their chunks and doing nothing else."""
    (file := folder / "sample.jsonl").write_text("\n".join(lines))
    documents = [Document("", record["title"], record["text"]) for record in map(json.loads, lines)]
    texts = [
        piece.text for document in documents for piece in split_document(document, EMBEDDER.window, EMBEDDER.count)
    ]
    indexer = Indexer(KnowledgeBase(Settings(kb_store=str(folder), kb_index="sample")))
    started = time.perf_counter()
    indexer.add_all([SourceSetting(path=str(file))])
    between = time.perf_counter()
    EMBEDDER.embed(texts)
    print(f"The embedder alone takes {len(texts) / (alone := time.perf_counter() - between):.0f} chunks a second.")
    return (between - started) / alone


def described(times: dict[str, Any]) -> str:
    return f"median {times['median']:.1f} ms, p95 {times['p95']:.1f} ms, first {times['first']:.0f} ms"


def main() -> None:
    data, *size = [argument for argument in sys.argv[1:] if argument != "--alone"]
    lines = Path(data, "corpus.jsonl").read_text().splitlines()
    corpus = Corpus(lines, int((size or [100_000])[0]))
    texts = list(read_queries(Path(data, "queries.jsonl")).values())[:QUERIES]
    queries = list(zip(texts, EMBEDDER.embed(texts, are_queries=True), strict=True))
    with tempfile.TemporaryDirectory() as folder, ProcessPoolExecutor(1, get_context("spawn")) as fresh:
        base, started = KnowledgeBase(Settings(kb_store=folder)), time.perf_counter()
        base.ensure_index()
        for batch in corpus.batches():
            base.store.replace(batch)
        written = f"{time.perf_counter() - started:.0f} s, {base.store.health()['bytes'] / 1e6:,.0f} MB on disk"
        print(f"{len(corpus.picks):,} chunks are written in {written}.", flush=True)
        own = fresh.submit(ours, folder, queries).result()
        print(f"Pawlwork: {described(own)}, {own['megabytes']:,.0f} MB of memory.", flush=True)
        if "--alone" not in sys.argv:
            peer = lance(folder, corpus, queries)
            print(f"LanceDB: {described(peer)}. Ratio of the medians: {own['median'] / peer['median']:.2f}.")
            pairs = zip(own["found"], exact(corpus, queries), strict=True)
            print(f"Top ten as in exact search: {statistics.fmean(len({*a} & {*b}) / 10 for a, b in pairs):.2%}.")
            print(f"Indexing takes {indexing_ratio(Path(folder), lines[:1000]):.2f} times as long.")


if __name__ == "__main__":
    main()
