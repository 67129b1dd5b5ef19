"""`pawl eval retrieval`."""

from __future__ import annotations

import json
from argparse import ArgumentParser, Namespace
from contextlib import closing, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

from pawlwork.cli import flags
from pawlwork.cli.command import Command
from pawlwork.cli.index_report import index_progress, warn_about_problems
from pawlwork.cli.output import (
    DONE,
    NOT_DONE,
    show,
)
from pawlwork.cli.progress import counter, progress_bar
from pawlwork.errors import PawlError
from pawlwork.extras import require_knowledge_extra
from pawlwork.text import one_line

if TYPE_CHECKING:
    from pawlwork.config.settings import Settings


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("folder", metavar="FOLDER", help="a folder with corpus.jsonl, queries.jsonl and qrels/test.tsv")
    parser.add_argument("--mode", choices=flags.SEARCH_MODES, default="hybrid", help="how to search (default: hybrid)")
    parser.add_argument("--max-queries", type=int, metavar="N", help="use a sample of this size, the same each time")
    flags.KNOWLEDGE_BASE.only("--store", "--embedder", "--embedder-url", "--reranker").add_to(parser)
    flags.add_repeated(parser, "--min", "METRIC=VALUE", "exit 1 if the metric is below this")
    parser.add_argument("--baseline", metavar="REPORT", help="an earlier --json report; exit 1 if significantly worse")


def handle(arguments: Namespace) -> int:
    from pawlwork.evals.retrieval import compare_with_baseline, evaluate, read_retrieval_set
    from pawlwork.evals.retrieval_thresholds import missed_thresholds
    from pawlwork.knowledge.base import KnowledgeBase

    minimums = _parse_minimums(arguments.min)
    baseline = _read_report(Path(arguments.baseline)) if arguments.baseline else None
    if arguments.max_queries is not None and arguments.max_queries < 1:
        raise PawlError("Bad value for --max-queries: it should be 1 or more.")
    dataset = read_retrieval_set(Path(arguments.folder).resolve(), arguments.max_queries)
    settings = _index_corpus(dataset.corpus, arguments)

    with closing(KnowledgeBase(settings)) as base, progress_bar() as bar:
        report = evaluate(base, dataset, arguments.mode, counter(bar, "queries"))
    gains = compare_with_baseline(report, baseline) if arguments.baseline else {}
    missed = missed_thresholds(report, minimums, gains)
    report |= {"baseline": gains or None, "missed": missed}
    show(report, _describe(report), arguments.json)
    return NOT_DONE if missed else DONE


def _index_corpus(corpus: Path, arguments: Namespace) -> Settings:
    """The corpus gets an index of its own, which is kept, so that a second run embeds nothing."""
    from pawlwork.config.groups.knowledge import SourceSetting
    from pawlwork.evals.indexes import with_eval_index
    from pawlwork.workflows.knowledge.index_builder import build_index

    settings = flags.current_settings(arguments)
    store = settings.kb_store if "kb_store" in flags.setting_flags(arguments) else None
    settings = with_eval_index(settings, corpus, store)
    report = build_index(settings, [SourceSetting(path=str(corpus))], progress=index_progress())
    warn_about_problems(report)
    return settings


def _parse_minimums(pairs: list[str]) -> dict[str, float]:
    from pawlwork.evals.retrieval import METRICS

    with suppress(ValueError):
        minimums = {metric: float(value) for metric, value in flags.parse_pairs("--min", pairs)}
        if all(metric in METRICS and value >= 0 for metric, value in minimums.items()):
            return minimums
    raise PawlError(f"Bad value for --min: expected one of {', '.join(METRICS)} and a number, as in ndcg@10=0.7.")


def _read_report(file: Path) -> Any:
    from pawlwork.knowledge.ingest.readers.queries import read_required_text

    try:
        return json.loads(read_required_text(file))
    except ValueError as error:
        raise PawlError(f"{file} is no report ({one_line(str(error))}). Make one with --json.") from None


def _describe(report: dict[str, Any]) -> str:
    from pawlwork.evals.retrieval import METRICS

    size = f"{report['documents']:,} documents, {report['queries']:,} queries"
    lines = [f"{report['set']}: {size}, {report['mode']} search"]
    gains = report["baseline"] or {}
    for metric in METRICS:
        line = f"  {metric:<10} {report[metric]:.3f} ± {report['margins'][metric] or 0:.3f}"
        gain = gains.get(metric)
        if gain:
            line += f"   {gain['gain']:+.3f} ± {gain['margin'] or 0:.3f} against the baseline"
        lines.append(line)
    lines += [f"Missed: {threshold}." for threshold in report["missed"]]
    return "\n".join(lines)


COMMAND = Command(
    name="retrieval",
    summary="score search on a folder in BEIR's layout",
    handler=handle,
    add_arguments=add_arguments,
    position=4,
    requires=require_knowledge_extra,
)
