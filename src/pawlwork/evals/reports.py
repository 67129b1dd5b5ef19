"""An eval's report: its metrics, its failures by cause, the comparison with a baseline, and the gates it missed."""

import json
import statistics
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from datetime import datetime
from pathlib import Path
from typing import Any, get_args

from pydantic import BaseModel, ValidationError

from pawlwork.errors import PawlError
from pawlwork.evals.attempts import UNSCORED, EvalAttempt, FailureCause
from pawlwork.evals.intervals import Interval, Values, gain_interval, mean_interval
from pawlwork.home import state_folder
from pawlwork.quantities import count_of, format_cost, format_duration
from pawlwork.text import read_user_file
from pawlwork.workspace.filesystem import write_atomically

PASS_RATE = "pass_rate"
_FORMAT = 1
_MAX_REPORT_BYTES = 500_000_000
_AMOUNTS = ("rounds", "tokens", "cost", "seconds")
_LESS_IS_BETTER = (*_AMOUNTS, "false_delivery")


class MetricEstimate(BaseModel):
    value: float
    low: float | None
    high: float | None
    of: int

    @classmethod
    def of_interval(cls, interval: Interval) -> "MetricEstimate":
        return cls.model_validate(interval.rounded())


class MetricGain(MetricEstimate):
    verdict: str  # better, worse, or unclear.


class BaselineComparison(BaseModel):
    id: str
    gains: dict[str, MetricGain]
    better: list[str]  # Cases.
    worse: list[str]
    unmatched: list[str]  # Scored on one side only.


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
    is_trial: bool = False  # Of a note that `pawl learn` drew.
    repeats: int
    settings: dict[str, Any]  # Those that the suite and the flags gave.
    metrics: dict[str, MetricEstimate] = {}
    failures: dict[str, list[CaseFailure]] = {}
    judged: int = 0  # Attempts that a model decided.
    baseline: BaselineComparison | None = None
    missed: list[str] = []
    cases: dict[str, list[EvalAttempt]]

    def values(self, metric: str) -> Values:
        def of(attempt: EvalAttempt) -> float | None:
            return None if attempt.cause in UNSCORED else {PASS_RATE: attempt.passed, **attempt.scores}.get(metric)

        found = {name: [float(v) for v in map(of, attempts) if v is not None] for name, attempts in self.cases.items()}
        return {name: values for name, values in found.items() if values}

    def analyse(self, metrics: Sequence[str]) -> None:
        for metric in (PASS_RATE, *metrics):
            if values := self.values(metric):
                self.metrics[metric] = MetricEstimate.of_interval(mean_interval(values, is_a_rate(metric)))
        attempts = [(name, each) for name, tries in self.cases.items() for each in tries]
        self.judged = sum(bool(each.judge) for _, each in attempts)
        for cause in get_args(FailureCause):
            found = [
                CaseFailure(case=n, run=a.run, detail=a.detail, judge=a.judge) for n, a in attempts if a.cause == cause
            ]
            self.failures |= {cause: found} if found else {}

    def compare(self, baseline: "EvalReport") -> BaselineComparison:
        gains = {}
        for metric in self.metrics:
            if found := gain_interval(self.values(metric), baseline.values(metric), is_a_rate(metric)):
                gains[metric] = MetricGain.model_validate(found.rounded() | {"verdict": _verdict_on(metric, found)})
        now, before = ({n: statistics.fmean(v) for n, v in each.values(PASS_RATE).items()} for each in (self, baseline))
        return BaselineComparison(
            id=baseline.id,
            gains=gains,
            better=[name for name in now if now[name] > before.get(name, 1)],
            worse=[name for name in now if now[name] < before.get(name, 0)],
            unmatched=sorted(now.keys() ^ before.keys()),
        )

    def gates_missed(self, least: Mapping[str, float], most: Mapping[str, float]) -> Iterator[str]:
        """What could not be measured meets no gate."""
        if unscored := sum(len(self.failures.get(cause, [])) for cause in UNSCORED):
            yield f"{count_of(unscored, 'attempt')} could not be scored"
        for limits, word, sign in ((least, "below", 1), (most, "above", -1)):
            for metric, limit in limits.items():
                if metric not in self.metrics:
                    yield f"{metric} was not measured"
                elif sign * (self.metrics[metric].value - limit) < 0:
                    yield f"{metric} is {word} {limit:g}"
        for metric, gain in self.baseline.gains.items() if self.baseline else ():
            if gain.verdict == "worse" and is_a_rate(metric):
                yield f"{metric} is worse than the baseline"

    def store(self) -> None:
        (folder := reports_folder() / self.id).mkdir(parents=True, exist_ok=True)
        write_atomically(folder / "report.json", self.model_dump_json().encode(), folder)


def _verdict_on(metric: str, gain: Interval) -> str:
    has_risen, has_fallen = (gain.low or 0) > 0, (gain.high or 0) < 0
    if not has_risen and not has_fallen:
        return "unclear"
    is_better = has_fallen if metric in _LESS_IS_BETTER else has_risen
    return "better" if is_better else "worse"


def is_a_rate(metric: str) -> bool:
    return metric not in _AMOUNTS


def format_metric(metric: str, value: float, signed: bool = False) -> str:
    size, sign = abs(value), "-" if value < 0 else "+" * signed
    forms = {
        "cost": format_cost(size),
        "seconds": format_duration(size),
        "tokens": f"{size:,.0f}",
        "rounds": f"{size:.1f}",
    }
    return sign + forms.get(metric, f"{size:.2f}")


def reports_folder() -> Path:
    return state_folder() / "evals/reports"


def read_report(file: Path) -> EvalReport:
    with suppress(ValueError, RecursionError, AttributeError, ValidationError):
        if (values := json.loads(read_user_file(file, _MAX_REPORT_BYTES))).get("format", 0) == _FORMAT:
            return EvalReport.model_validate(values)
    raise PawlError(f"{file} is no report of a suite in format {_FORMAT}. Make one with `pawl eval SUITE --json`.")


def stored_reports() -> Iterator[EvalReport]:
    """Newest first."""
    for file in sorted(reports_folder().glob("*/report.json"), key=lambda each: each.stat().st_mtime, reverse=True):
        with suppress(PawlError):
            yield read_report(file)


def find_report(name: str, suite: Path, own: str | None) -> EvalReport:
    """A file, an id, or `last`: the latest of that suite. An eval that goes on must not be held against its `own`."""
    if name == "last":
        others = (each for each in stored_reports() if each.id != own and not each.is_trial)
        if not (found := next((each for each in others if each.suite == str(suite)), None)):
            raise PawlError(f"There is no earlier report of {suite}. Run it once without --baseline.")
        return found
    is_id = name.replace("-", "").isalnum() and len(name) < 100 and (reports_folder() / name).is_dir()
    return read_report(reports_folder() / name / "report.json" if is_id else Path(name))
