"""Scores search on a folder in BEIR's layout: corpus.jsonl, queries.jsonl and qrels/test.tsv."""

import math
import random
import statistics
import time
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from pawlwork.errors import PawlError
from pawlwork.evals.intervals import margin_of_mean
from pawlwork.knowledge.base import KnowledgeBase, SearchMode
from pawlwork.knowledge.ingest.readers.queries import read_queries, read_required_text

TOP_K = 10
METRICS = ("ndcg@10", "recall@10", "mrr@10")


class RetrievalSet(NamedTuple):
    corpus: Path
    queries: dict[str, str]
    grades: dict[str, dict[str, int]]  # By query and then by document. Only relevant documents are listed.


def read_retrieval_set(folder: Path, max_queries: int | None) -> RetrievalSet:
    """A query that has no relevant document is left out."""
    corpus_file = folder / "corpus.jsonl"
    queries_file = folder / "queries.jsonl"
    grades_file = folder / "qrels/test.tsv"
    for file in (corpus_file, queries_file, grades_file):
        if not file.is_file():
            raise PawlError(f"{file} is not there. Give a folder with corpus.jsonl, queries.jsonl and qrels/test.tsv.")
    grades = _read_grades(grades_file)
    queries = {query_id: text for query_id, text in read_queries(queries_file).items() if query_id in grades}
    if not queries:
        raise PawlError(f"{grades_file} judges none of the queries in {queries_file}. Check the ids.")
    if max_queries and len(queries) > max_queries:
        queries = dict(random.Random(0).sample(list(queries.items()), max_queries))
    return RetrievalSet(corpus_file, queries, grades)


def _read_grades(file: Path) -> dict[str, dict[str, int]]:
    grades: dict[str, dict[str, int]] = defaultdict(dict)
    may_be_header = True
    for number, line in enumerate(read_required_text(file).split("\n"), 1):
        if not line.strip():
            continue
        cells = [cell.strip() for cell in line.split("\t")]
        if len(cells) == 3 and cells[2].lstrip("-").isdecimal():
            query_id, document_id, grade = cells
            if int(grade) > 0:
                grades[query_id][document_id] = int(grade)
        elif not may_be_header:
            raise PawlError(f"{file}:{number} needs a query's id, a document's id and a whole number, between tabs.")
        may_be_header = False
    return grades


def score_ranking(ranking: Sequence[str], grades: Mapping[str, int]) -> dict[str, float]:
    ranked_grades = [grades.get(document_id, 0) for document_id in ranking[:TOP_K]]
    ideal_grades = sorted(grades.values(), reverse=True)[:TOP_K]
    relevant_ranks = [rank for rank, grade in enumerate(ranked_grades, 1) if grade]
    return {
        "ndcg@10": _discounted_gain(ranked_grades) / _discounted_gain(ideal_grades),
        "recall@10": len(relevant_ranks) / len(grades),
        "mrr@10": 1 / relevant_ranks[0] if relevant_ranks else 0,
    }


def _discounted_gain(grades: Sequence[int]) -> float:
    return sum(grade / math.log2(rank + 1) for rank, grade in enumerate(grades, 1))


def evaluate(
    base: KnowledgeBase, dataset: RetrievalSet, mode: SearchMode, on_progress: Callable[[int, int], None]
) -> dict[str, Any]:
    cases = {}
    latencies = []
    for query_id, text in dataset.queries.items():
        started = time.perf_counter()
        hits = base.search(text, TOP_K, mode=mode)
        latencies.append(time.perf_counter() - started)
        cases[query_id] = score_ranking([hit.document.id for hit in hits], dataset.grades[query_id])
        on_progress(len(cases), len(dataset.queries))
    means = {}
    margins = {}
    for metric in METRICS:
        values = [scores[metric] for scores in cases.values()]
        means[metric] = round(statistics.fmean(values), 4)
        margins[metric] = _margin(values)
    return {
        **means,
        "margins": margins,
        "set": dataset.corpus.parent.name,
        "documents": base.store.count([]),
        "queries": len(cases),
        "mode": mode,
        "embedder": base.manifest().embedder,
        "reranker": base.settings.kb_reranker,
        "median_ms": round(statistics.median(latencies) * 1000, 1),
        "cases": cases,
    }


def compare_with_baseline(report: Mapping[str, Any], baseline: Any) -> dict[str, Any]:
    """Compares query by query, which takes the queries' own difficulty out of the interval."""
    gains = {}
    try:
        shared = [query_id for query_id in report["cases"] if query_id in baseline["cases"]]
        for metric in METRICS:
            differences = [report["cases"][query][metric] - baseline["cases"][query][metric] for query in shared]
            gains[metric] = {"gain": round(statistics.fmean(differences), 4), "margin": _margin(differences)}
    except (KeyError, TypeError, statistics.StatisticsError):
        raise PawlError("The baseline is no report on these queries. Make one with --json.") from None
    return gains


def _margin(values: Sequence[float]) -> float | None:
    if len(values) < 2:
        return None
    return round(margin_of_mean(values), 4)
