"""`pawl eval retrieval`."""

import json
from argparse import Namespace
from contextlib import closing, suppress
from pathlib import Path
from typing import Any

from pawlwork.cli.flags import settings_in
from pawlwork.cli.indexing import index
from pawlwork.cli.knowledge import pairs_in, settings_of
from pawlwork.cli.progress import say, showing_progress
from pawlwork.cli.report import DONE, NOT_DONE, show
from pawlwork.config.settings import SourceSetting
from pawlwork.errors import PawlError
from pawlwork.evals.indexes import with_eval_index
from pawlwork.evals.retrieval import METRICS, compare_with_baseline, evaluate, read_retrieval_set
from pawlwork.knowledge.base import KnowledgeBase
from pawlwork.knowledge.ingest.readers.queries import read_required_text
from pawlwork.text import one_line


def retrieval(arguments: Namespace) -> int:
    """The corpus gets an index of its own, which is kept, so that a second run embeds nothing."""
    least, baseline = _minimums(arguments.min), arguments.baseline and _report_in(Path(arguments.baseline))
    if arguments.max_queries is not None and arguments.max_queries < 1:
        raise PawlError("Bad value for --max-queries: it should be 1 or more.")
    data, given = read_retrieval_set(Path(arguments.folder).resolve(), arguments.max_queries), settings_of(arguments)
    settings = with_eval_index(given, data.corpus, given.kb_store if "kb_store" in settings_in(arguments) else None)
    for each in index(settings, [SourceSetting(path=str(data.corpus))]).problems[:5]:
        say(f"pawl: {each['source']} {each['problem']}")
    with closing(KnowledgeBase(settings)) as base, showing_progress() as show_progress:
        report = evaluate(
            base, data, arguments.mode, lambda done, total: show_progress(f"{done:,} queries", done / total)
        )
    gains = compare_with_baseline(report, baseline) if arguments.baseline else {}
    missed = [f"{metric} is below {value}" for metric, value in least.items() if report[metric] < value]
    missed += [
        f"{metric} is worse than the baseline"
        for metric, each in gains.items()
        if each["gain"] + (each["margin"] or 0) < 0
    ]
    report |= {"baseline": gains or None, "missed": missed}
    show(report, _described(report), arguments.json)
    return NOT_DONE if missed else DONE


def _minimums(given: list[str]) -> dict[str, float]:
    with suppress(ValueError):
        least = {metric: float(value) for metric, value in pairs_in("--min", given)}
        if all(metric in METRICS and value >= 0 for metric, value in least.items()):
            return least
    raise PawlError(f"Bad value for --min: expected one of {', '.join(METRICS)} and a number, as in ndcg@10=0.7.")


def _report_in(file: Path) -> Any:
    try:
        return json.loads(read_required_text(file))
    except ValueError as error:
        raise PawlError(f"{file} is no report ({one_line(str(error))}). Make one with --json.") from None


def _described(report: dict[str, Any]) -> str:
    lines = [
        f"{report['set']}: {report['documents']:,} documents, {report['queries']:,} queries, {report['mode']} search"
    ]
    for metric in METRICS:
        gain = (report["baseline"] or {}).get(metric)
        against = f"   {gain['gain']:+.3f} ± {gain['margin'] or 0:.3f} against the baseline" if gain else ""
        lines.append(f"  {metric:<10} {report[metric]:.3f} ± {report['margins'][metric] or 0:.3f}{against}")
    return "\n".join([*lines, *(f"Missed: {each}." for each in report["missed"])])
