"""`pawl eval run`, or `pawl eval SUITE`."""

from __future__ import annotations

from argparse import ArgumentParser, Namespace
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

from pawlwork.cli import flags
from pawlwork.cli.command import Command
from pawlwork.cli.commands.eval._suites import add_runner_arguments, build_runner, run_until_signal
from pawlwork.cli.output import (
    DONE,
    NOT_DONE,
    show,
)
from pawlwork.errors import PawlError
from pawlwork.quantities import count_of
from pawlwork.text import one_line

if TYPE_CHECKING:
    from pawlwork.evals.reports import EvalReport, MetricEstimate

_FAILURES_SHOWN = 10


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("suite", metavar="SUITE", help="a TOML file of cases")
    parser.add_argument("--no-loop", action="store_true", help="allow one round, with no review and no repair")
    parser.add_argument("--junit", metavar="FILE", help="also write the report as JUnit XML")
    flags.add_repeated(parser, "--max", "METRIC=VALUE", "exit 1 if the metric is above this")
    flags.add_repeated(parser, "--min", "METRIC=VALUE", "exit 1 if the metric is below this")
    parser.add_argument(
        "--baseline", metavar="REPORT", help="a report's file, its id, or `last`; exit 1 if significantly worse"
    )
    add_runner_arguments(parser)


def handle(arguments: Namespace) -> int:
    from pawlwork.cli.step_log import StepLog
    from pawlwork.evals.junit import format_junit
    from pawlwork.evals.measurement import measure
    from pawlwork.evals.reports import find_report

    log = StepLog()
    runner = build_runner(arguments, log, with_loop=not arguments.no_loop)
    baseline = None
    if arguments.baseline:
        baseline = find_report(arguments.baseline, runner.suite.file, runner.unfinished_report_id())
    junit = Path(arguments.junit) if arguments.junit else None
    if junit and (junit.is_dir() or not junit.parent.is_dir()):
        raise PawlError(f"Cannot write {junit}. Give --junit a file in a folder that exists.")
    minimums = _parse_thresholds("--min", arguments.min)
    maximums = _parse_thresholds("--max", arguments.max)

    report = run_until_signal(measure(runner, baseline, minimums, maximums), log)
    if junit:
        junit.write_text(format_junit(report), encoding="utf-8")
    show(report.model_dump(mode="json"), _describe(report), arguments.json)
    return NOT_DONE if report.missed else DONE


def _parse_thresholds(flag: str, pairs: list[str]) -> dict[str, float]:
    try:
        return {metric: float(value) for metric, value in flags.parse_pairs(flag, pairs)}
    except ValueError:
        raise PawlError(f"Bad value for {flag}: expected a metric and a number, as in pass_rate=0.8.") from None


def _describe(report: EvalReport) -> str:
    heading = f"\n{report.id}: {count_of(len(report.cases), 'case')}"
    if report.repeats > 1:
        heading += f", {report.repeats} times each"
    if not report.with_loop:
        heading += ", without the loop"
    lines = [
        f"{heading}, on {report.worker}\n",
        *_metric_lines(report),
        *_baseline_lines(report),
        *_failure_lines(report),
    ]
    lines += [f"\nMissed: {threshold}." for threshold in report.missed]
    return "\n".join(lines)


def _metric_lines(report: EvalReport) -> Iterator[str]:
    if not report.metrics:
        yield "  No attempt was scored."
        return
    gains = report.baseline.gains if report.baseline else {}
    for metric, estimate in report.metrics.items():
        line = f"  {metric:<15} {_with_interval(metric, estimate, signed=False):<30}"
        gain = gains.get(metric)
        if gain:
            line += f" {_with_interval(metric, gain, signed=True):<30} {gain.verdict}"
        yield line.rstrip()
    footnote = "  In brackets: 95% intervals."
    if report.judged:
        footnote += f" A model judged {count_of(report.judged, 'attempt')}."
    yield footnote


def _baseline_lines(report: EvalReport) -> Iterator[str]:
    baseline = report.baseline
    if not baseline:
        return
    yield f"\nAgainst {baseline.id}:"
    groups = {"better": baseline.better, "worse": baseline.worse, "unmatched": baseline.unmatched}
    for label, cases in groups.items():
        yield f"  {label:<10} {len(cases):>4}  {one_line(', '.join(cases), 300)}".rstrip()


def _failure_lines(report: EvalReport) -> Iterator[str]:
    for cause, failures in report.failures.items():
        yield f"\n{cause}: {len(failures)}"
        for failure in failures[:_FAILURES_SHOWN]:
            line = f"  {failure.case}"
            if failure.run:
                line += f" (run {failure.run})"
            if failure.judge:
                line += " (judged by a model)"
            yield line
            yield f"      {one_line(failure.detail, 240)}"
        if len(failures) > _FAILURES_SHOWN:
            yield "  --json has the others."
    if "unavailable" in report.failures:
        yield "\nThe same command tries the unavailable ones again."


def _with_interval(metric: str, estimate: MetricEstimate, signed: bool) -> str:
    from pawlwork.evals.reports import format_metric

    value = format_metric(metric, estimate.value, signed)
    if estimate.low is None or estimate.high is None:
        return value
    return f"{value} ({format_metric(metric, estimate.low, signed)} to {format_metric(metric, estimate.high, signed)})"


COMMAND = Command(
    name="run",
    summary="run a suite; `pawl eval SUITE` does the same",
    handler=handle,
    add_arguments=add_arguments,
    position=1,
)
