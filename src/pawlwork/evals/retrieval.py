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
from pawlwork.knowledge.base import KnowledgeBase, SearchMode
from pawlwork.knowledge.ingest.readers.queries import read_queries, read_required_text

K = 10
METRICS = ("ndcg@10", "recall@10", "mrr@10")


class RetrievalSet(NamedTuple):
    corpus: Path
    queries: dict[str, str]
    grades: dict[str, dict[str, int]]


def read_retrieval_set(folder: Path, most_queries: int | None) -> RetrievalSet:
    """A query that no document is relevant to is left out."""
    corpus, queries, judgements = (folder / name for name in ("corpus.jsonl", "queries.jsonl", "qrels/test.tsv"))
    for file in (each for each in (corpus, queries, judgements) if not each.is_file()):
        raise PawlError(f"{file} is not there. Give a folder with corpus.jsonl, queries.jsonl and qrels/test.tsv.")
    grades = _grades_in(judgements)
    if not (asked := [each for each in read_queries(queries).items() if each[0] in grades]):
        raise PawlError(f"{judgements} judges none of the queries in {queries}. Check the ids.")
    sample = random.Random(0).sample(asked, most_queries) if most_queries and len(asked) > most_queries else asked
    return RetrievalSet(corpus, dict(sample), grades)


def _grades_in(file: Path) -> dict[str, dict[str, int]]:
    rows = [(n, line.split("\t")) for n, line in enumerate(read_required_text(file).split("\n"), 1) if line.strip()]
    grades: dict[str, dict[str, int]] = defaultdict(dict)
    for number, row in rows:
        if len(row) == 3 and row[2].strip().lstrip("-").isdecimal():
            if int(row[2]) > 0:
                grades[row[0].strip()][row[1].strip()] = int(row[2])
        elif number != rows[0][0]:
            raise PawlError(f"{file}:{number} needs a query's id, a document's id and a whole number, between tabs.")
    return grades


def score_ranking(ranking: Sequence[str], grades: Mapping[str, int]) -> dict[str, float]:
    def gain(found: Sequence[int]) -> float:
        return sum(grade / math.log2(rank + 1) for rank, grade in enumerate(found[:K], 1))

    found = [grades.get(name, 0) for name in ranking[:K]]
    return {
        "ndcg@10": gain(found) / gain(sorted(grades.values(), reverse=True)),
        "recall@10": sum(map(bool, found)) / len(grades),
        "mrr@10": next((1 / rank for rank, grade in enumerate(found, 1) if grade), 0),
    }


def margin(values: Sequence[float]) -> float | None:
    """Half the width of the mean's 95% interval."""
    return round(1.96 * statistics.stdev(values) / math.sqrt(len(values)), 4) if len(values) > 1 else None


def evaluate(
    base: KnowledgeBase, data: RetrievalSet, mode: SearchMode, on_progress: Callable[[int, int], None]
) -> dict[str, Any]:
    cases, seconds = {}, []
    for name, text in data.queries.items():
        started = time.perf_counter()
        hits = base.search(text, K, mode=mode)
        seconds.append(time.perf_counter() - started)
        cases[name] = score_ranking([hit.document.id for hit in hits], data.grades[name])
        on_progress(len(cases), len(data.queries))
    columns = {metric: [case[metric] for case in cases.values()] for metric in METRICS}
    return {
        **{metric: round(statistics.fmean(values), 4) for metric, values in columns.items()},
        "margins": {metric: margin(values) for metric, values in columns.items()},
        "set": data.corpus.parent.name,
        "documents": base.store.count([]),
        "queries": len(cases),
        "mode": mode,
        "embedder": base.manifest().embedder,
        "reranker": base.settings.kb_reranker,
        "median_ms": round(statistics.median(seconds) * 1000, 1),
        "cases": cases,
    }


def compare_with_baseline(report: Mapping[str, Any], baseline: Any) -> dict[str, Any]:
    """Query by query, which takes the queries' own difficulty out of the interval."""
    try:
        pairs = [(case, baseline["cases"][name]) for name, case in report["cases"].items() if name in baseline["cases"]]
        gaps = {metric: [now[metric] - before[metric] for now, before in pairs] for metric in METRICS}
        return {
            metric: {"gain": round(statistics.fmean(each), 4), "margin": margin(each)} for metric, each in gaps.items()
        }
    except (KeyError, TypeError, statistics.StatisticsError):
        raise PawlError("The baseline is no report on these queries. Make one with --json.") from None
