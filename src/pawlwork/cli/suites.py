"""`pawl eval SUITE`, `add` and `import`."""

import asyncio
import signal
from argparse import Namespace
from collections.abc import Coroutine, Iterator
from contextlib import closing
from pathlib import Path
from typing import Any, TypeVar

from pawlwork.cli.flags import settings_in
from pawlwork.cli.knowledge import pairs_in
from pawlwork.cli.progress import Steps
from pawlwork.cli.report import DONE, NOT_DONE, show
from pawlwork.config.loader import find_settings_folder, parse_count_flag
from pawlwork.engine.journal import Journal
from pawlwork.engine.summaries import find_run
from pawlwork.errors import PawlError
from pawlwork.evals import swe_bench
from pawlwork.evals.attempts import EvalConditions
from pawlwork.evals.capture import capture_case
from pawlwork.evals.junit import format_junit
from pawlwork.evals.measurement import measure
from pawlwork.evals.reports import EvalReport, MetricEstimate, find_report, format_metric
from pawlwork.evals.runner import EvalRunner
from pawlwork.evals.suite_writer import add_cases
from pawlwork.evals.suites import Suite
from pawlwork.home import state_folder
from pawlwork.quantities import count_of
from pawlwork.text import one_line

T = TypeVar("T")
_MOST_REPEATS, _MOST_AT_ONCE = 100, 64
_FAILURES_SHOWN = 10


def sitting_of(arguments: Namespace, steps: Steps) -> EvalRunner:
    suite = Suite.load(Path(arguments.suite)).select_cases(arguments.case)
    with_loop = not getattr(arguments, "no_loop", False)
    if not with_loop and suite.workflow != "repair":
        raise PawlError("--no-loop is for repair suites. For the support agent, compare --check-answers.")
    checkout = find_settings_folder() if suite.workflow in ("support", "retrieval") else None
    conditions = EvalConditions(settings_in(arguments), checkout, with_loop, arguments.judge_model)
    is_embedded = (conditions.settings(suite, checkout).model or "").startswith("local:")
    parallel = (1 if is_embedded else 4) if arguments.parallel is None else arguments.parallel
    repeats = parse_count_flag("--repeat", arguments.repeat, _MOST_REPEATS)
    parallel = parse_count_flag("--parallel", parallel, _MOST_AT_ONCE)
    return EvalRunner(suite, conditions, repeats, parallel, arguments.fresh, steps.tell)


def sit(work: Coroutine[Any, Any, T], steps: Steps) -> T:
    async def until_a_signal() -> T:
        task = asyncio.ensure_future(steps.during(work))
        for number in (signal.SIGINT, signal.SIGTERM):
            asyncio.get_running_loop().add_signal_handler(number, lambda: task.cancelling() or task.cancel())
        return await task

    try:
        return asyncio.run(until_a_signal())
    except asyncio.CancelledError:
        steps.tell("pawl: The same command goes on from here.")
        raise KeyboardInterrupt from None


def run(arguments: Namespace) -> int:
    sitting = sitting_of(arguments, steps := Steps())
    baseline = (
        find_report(arguments.baseline, sitting.suite.file, sitting.unfinished_report_id())
        if arguments.baseline
        else None
    )
    if (junit := arguments.junit and Path(arguments.junit)) and (junit.is_dir() or not junit.parent.is_dir()):
        raise PawlError(f"Cannot write {junit}. Give --junit a file in a folder that exists.")
    report = sit(measure(sitting, baseline, _gates("--min", arguments.min), _gates("--max", arguments.max)), steps)
    if junit:
        junit.write_text(format_junit(report), encoding="utf-8")
    show(report.model_dump(mode="json"), "\n".join(described(report)), arguments.json)
    return NOT_DONE if report.missed else DONE


def _gates(flag: str, given: list[str]) -> dict[str, float]:
    try:
        return {metric: float(value) for metric, value in pairs_in(flag, given)}
    except ValueError:
        raise PawlError(f"Bad value for {flag}: expected a metric and a number, as in pass_rate=0.8.") from None


def described(report: EvalReport) -> Iterator[str]:
    tries = f", {report.repeats} times each" * (report.repeats > 1) + ", without the loop" * (not report.with_loop)
    yield f"\n{report.id}: {count_of(len(report.cases), 'case')}{tries}, on {report.worker}\n"
    gains = report.baseline.gains if report.baseline else {}
    for metric, figure in report.metrics.items():
        gain = gains.get(metric)
        change = f"{_with_interval(metric, gain, True):<30} {gain.verdict}" if gain else ""
        yield f"  {metric:<15} {_with_interval(metric, figure, False):<30} {change}".rstrip()
    judged = f" A model judged {count_of(report.judged, 'attempt')}." * bool(report.judged)
    yield f"  In brackets: 95% intervals.{judged}" if report.metrics else "  No attempt was scored."
    if baseline := report.baseline:
        yield f"\nAgainst {baseline.id}:"
        for label, names in (("better", baseline.better), ("worse", baseline.worse), ("unmatched", baseline.unmatched)):
            yield f"  {label:<10} {len(names):>4}  {one_line(', '.join(names), 300)}".rstrip()
    for cause, failures in report.failures.items():
        yield f"\n{cause}: {len(failures)}"
        for each in failures[:_FAILURES_SHOWN]:
            yield f"  {each.case}" + f" (run {each.run})" * bool(each.run) + " (judged by a model)" * bool(each.judge)
            yield f"      {one_line(each.detail, 240)}"
        yield from ["  --json has the others."] * (len(failures) > _FAILURES_SHOWN)
    yield from ["\nThe same command tries the unavailable ones again."] * ("unavailable" in report.failures)
    yield from (f"\nMissed: {each}." for each in report.missed)


def _with_interval(metric: str, figure: MetricEstimate, signed: bool) -> str:
    if figure.low is None or figure.high is None:
        return format_metric(metric, figure.value, signed)
    value, low, high = (format_metric(metric, each, signed) for each in (figure.value, figure.low, figure.high))
    return f"{value} ({low} to {high})"


def add(arguments: Namespace) -> int:
    run = find_run(state_folder(), arguments.run, with_turns=True)
    with closing(Journal(state_folder())) as journal:
        workflow, case = asyncio.run(capture_case(journal, run))
    add_cases(Path(arguments.suite), workflow, [{"id": (name := arguments.id or run["id"]), **case}])
    advice = " Give it `facts`, or `declines = true`." * (workflow == "support")
    value = {"suite": arguments.suite, "workflow": workflow, "added": [name]}
    show(value, f"Added the case {name} to {arguments.suite}.{advice}", arguments.json)
    return DONE


def import_tasks(arguments: Namespace) -> int:
    address = arguments.address or swe_bench.GITHUB
    cases = swe_bench.read_cases(Path(arguments.file), address if ":" in address else str(Path(address).absolute()))
    add_cases(Path(arguments.suite), "repair", cases, swe_bench.SETTINGS)
    value = {"suite": arguments.suite, "workflow": "repair", "added": [case["id"] for case in cases]}
    show(value, f"Added {count_of(len(cases), 'case')} to {arguments.suite}.", arguments.json)
    return DONE
