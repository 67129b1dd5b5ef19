"""An eval's report: its metrics, its failures by cause, the comparison with a baseline, and the gates it missed."""

import json
import statistics
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from datetime import datetime
from pathlib import Path
from typing import Any, get_args

from pydantic import BaseModel, ValidationError

from pawlwork.errors import PawlError
from pawlwork.evals.attempts import UNSCORED, EvalAttempt, FailureCause
from pawlwork.evals.intervals import Interval, ValuesByCase, gain_interval, mean_interval
from pawlwork.home import state_folder
from pawlwork.quantities import count_of, format_cost, format_duration
from pawlwork.text import read_user_file
from pawlwork.workspace.filesystem import write_atomically

PASS_RATE = "pass_rate"

_FORMAT = 1
_MAX_REPORT_BYTES = 500_000_000
_AMOUNTS = ("rounds", "tokens", "cost", "seconds")  # Every other metric is a rate.
_LESS_IS_BETTER = (*_AMOUNTS, "false_delivery")


class MetricEstimate(BaseModel):
    value: float
    low: float | None
    high: float | None
    of: int


class MetricGain(MetricEstimate):
    verdict: str  # better, worse, or unclear.


class BaselineComparison(BaseModel):
    id: str
    gains: dict[str, MetricGain]
    # These three list cases. An unmatched one was scored on one side only.
    better: list[str]
    worse: list[str]
    unmatched: list[str]


class CaseFailure(BaseModel):
    case: str
    run: str | None
    detail: str
    judge: str | None


class EvalReport(BaseModel):
    format: int = _FORMAT
    id: str
    suite: str
    workflow: str
    created_at: datetime
    worker: str  # The model or the agent.
    with_loop: bool
    is_trial: bool = False  # Whether it tested a note for `pawl learn`.
    repeats: int
    settings: dict[str, Any]  # Only the settings that the suite and the flags gave.
    metrics: dict[str, MetricEstimate] = {}
    failures: dict[str, list[CaseFailure]] = {}
    judged: int = 0  # The number of attempts that a model decided.
    baseline: BaselineComparison | None = None
    missed: list[str] = []
    has_gates: bool | None = None  # None in a report that did not record it.
    cases: dict[str, list[EvalAttempt]]

    @property
    def gates_status(self) -> str:
        if self.missed:
            return "gates missed"
        return {True: "gates met", False: "no gates", None: "no gate missed"}[self.has_gates]

    def values(self, metric: str) -> ValuesByCase:
        """Returns the metric's values for every case that has any."""
        values = defaultdict(list)
        for case, attempts in self.cases.items():
            for attempt in attempts:
                scores = {PASS_RATE: attempt.passed, **attempt.scores}
                if attempt.cause not in UNSCORED and metric in scores:
                    values[case].append(float(scores[metric]))
        return dict(values)

    def analyse(self, metrics: Sequence[str]) -> None:
        """Fills in `metrics`, `failures` and `judged` from the attempts."""
        for metric in metrics:
            values = self.values(metric)
            if values:
                self.metrics[metric] = MetricEstimate.model_validate(_rounded(mean_interval(values, is_rate(metric))))
        failures = defaultdict(list)
        for case, attempts in self.cases.items():
            for attempt in attempts:
                if attempt.judge:
                    self.judged += 1
                if attempt.cause:
                    failure = CaseFailure(case=case, run=attempt.run, detail=attempt.detail, judge=attempt.judge)
                    failures[attempt.cause].append(failure)
        self.failures = {cause: failures[cause] for cause in get_args(FailureCause) if cause in failures}

    def compare(self, baseline: "EvalReport") -> BaselineComparison:
        gains = {}
        for metric in self.metrics:
            gain = gain_interval(self.values(metric), baseline.values(metric), is_rate(metric))
            if gain:
                gains[metric] = MetricGain.model_validate({**_rounded(gain), "verdict": _judge_gain(metric, gain)})
        now = self._pass_rates()
        before = baseline._pass_rates()
        shared = [case for case in now if case in before]
        return BaselineComparison(
            id=baseline.id,
            gains=gains,
            better=[case for case in shared if now[case] > before[case]],
            worse=[case for case in shared if now[case] < before[case]],
            unmatched=sorted(now.keys() ^ before.keys()),
        )

    def _pass_rates(self) -> dict[str, float]:
        return {case: statistics.fmean(values) for case, values in self.values(PASS_RATE).items()}

    def missed_gates(self, minimums: Mapping[str, float], maximums: Mapping[str, float]) -> Iterator[str]:
        """Anything that could not be measured counts as a missed gate."""
        unscored = sum(len(self.failures.get(cause, [])) for cause in UNSCORED)
        if unscored:
            yield f"{count_of(unscored, 'attempt')} could not be scored"
        for metric, minimum in minimums.items():
            if metric not in self.metrics:
                yield f"{metric} was not measured"
            elif self.metrics[metric].value < minimum:
                yield f"{metric} is below {minimum:g}"
        for metric, maximum in maximums.items():
            if metric not in self.metrics:
                yield f"{metric} was not measured"
            elif self.metrics[metric].value > maximum:
                yield f"{metric} is above {maximum:g}"
        if self.baseline:
            for metric, gain in self.baseline.gains.items():
                if gain.verdict == "worse" and is_rate(metric):
                    yield f"{metric} is worse than the baseline"

    def store(self) -> None:
        folder = reports_folder() / self.id
        folder.mkdir(parents=True, exist_ok=True)
        write_atomically(folder / "report.json", self.model_dump_json().encode(), folder)


def _rounded(interval: Interval) -> dict[str, float | None]:
    fields = interval._asdict()
    for name, value in fields.items():
        if value is not None:
            fields[name] = round(value, 6)
    return fields


def _judge_gain(metric: str, gain: Interval) -> str:
    has_risen = (gain.low or 0) > 0
    has_fallen = (gain.high or 0) < 0
    if not has_risen and not has_fallen:
        return "unclear"
    if has_fallen == (metric in _LESS_IS_BETTER):
        return "better"
    return "worse"


def is_rate(metric: str) -> bool:
    return metric not in _AMOUNTS


def format_metric(metric: str, value: float, signed: bool = False) -> str:
    if value < 0:
        return f"-{format_metric(metric, -value)}"
    if signed:
        return f"+{format_metric(metric, value)}"
    value = abs(value)  # Rounding can leave a negative zero.
    match metric:
        case "cost":
            return format_cost(value)
        case "seconds":
            return format_duration(value)
        case "tokens":
            return f"{value:,.0f}"
        case "rounds":
            return f"{value:.1f}"
    return f"{value:.2f}"


def reports_folder() -> Path:
    return state_folder() / "evals/reports"


def read_report(file: Path) -> EvalReport:
    with suppress(ValueError, RecursionError, AttributeError, ValidationError):
        values = json.loads(read_user_file(file, _MAX_REPORT_BYTES))
        if values.get("format") == _FORMAT:
            return EvalReport.model_validate(values)
    raise PawlError(f"{file} is no report of a suite in format {_FORMAT}. Make one with `pawl eval SUITE --json`.")


def stored_reports() -> Iterator[EvalReport]:
    """Yields the newest report first, and skips any that cannot be read."""
    files = reports_folder().glob("*/report.json")
    for file in sorted(files, key=lambda file: file.stat().st_mtime, reverse=True):
        with suppress(PawlError):
            yield read_report(file)


def find_report(name: str, suite: Path, current_id: str | None) -> EvalReport:
    """`name` is a file, an id, or `last` for the suite's latest report.

    `current_id` is the report of an eval that is being resumed, which must not become its own baseline.
    """
    if name == "last":
        for report in stored_reports():
            if report.suite == str(suite) and report.id != current_id and not report.is_trial:
                return report
        raise PawlError(f"There is no earlier report of {suite}. Run it once without --baseline.")
    looks_like_id = name.replace("-", "").isalnum() and len(name) < 100
    if looks_like_id and (reports_folder() / name).is_dir():
        return read_report(reports_folder() / name / "report.json")
    return read_report(Path(name))
