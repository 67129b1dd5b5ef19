"""Runs a suite and stores its report."""

import math
from collections.abc import Mapping, Sequence
from datetime import UTC, datetime
from typing import Any

from pawlwork.config.settings import Settings
from pawlwork.errors import PawlError
from pawlwork.evals.reports import PASS_RATE, EvalReport, is_rate
from pawlwork.evals.runner import EvalRunner, harness_for
from pawlwork.evals.suites import Suite
from pawlwork.redaction import redact
from pawlwork.text import one_line

_SETTINGS_WITH_SECRETS = ("check_env", "deploy_env")


async def measure(
    runner: EvalRunner,
    baseline: EvalReport | None = None,
    minimums: Mapping[str, float] | None = None,
    maximums: Mapping[str, float] | None = None,
) -> EvalReport:
    """`minimums` and `maximums` override the suite's own quality gates."""
    suite = runner.suite
    conditions = runner.conditions
    minimums = {**suite.minimums, **(minimums or {})}
    maximums = {**suite.maximums, **(maximums or {})}
    metrics = (PASS_RATE, *harness_for(suite.workflow).metrics)
    _validate_gates(minimums, metrics, suite)
    _validate_gates(maximums, metrics, suite)
    if baseline:
        _validate_baseline(baseline, suite)

    report_id, attempts = await runner.run()
    settings = conditions.settings(suite, conditions.checkout)
    report = EvalReport(
        id=report_id,
        suite=str(suite.file),
        workflow=suite.workflow,
        created_at=datetime.now(UTC),
        worker=redact(one_line(_worker_name(suite, settings) or "default")),
        with_loop=conditions.with_loop,
        is_trial=bool(conditions.trial_skills),
        repeats=runner.repeats,
        settings=_reported_settings(settings, {*suite.settings, *conditions.flags}),
        cases=attempts,
    )
    report.analyse(metrics)
    if baseline:
        report.baseline = report.compare(baseline)
    report.missed = list(report.missed_gates(minimums, maximums))
    report.has_gates = bool(minimums or maximums or baseline)
    report.store()
    return report


def _validate_gates(limits: Mapping[str, float], metrics: Sequence[str], suite: Suite) -> None:
    for metric, limit in limits.items():
        if metric not in metrics or not math.isfinite(limit):
            names = ", ".join(metrics)
            raise PawlError(f"Bad gate '{one_line(metric)}' for a {suite.workflow} suite. Give a number for: {names}.")
        if is_rate(metric) and not 0 <= limit <= 1:
            raise PawlError(f"Bad gate {metric}={limit:g}. Give a rate from 0 to 1, as in {metric}=0.8.")


def _validate_baseline(baseline: EvalReport, suite: Suite) -> None:
    scored = baseline.values(PASS_RATE)
    if baseline.workflow != suite.workflow or not any(case.id in scored for case in suite.cases):
        raise PawlError(f"The baseline has scored none of the cases of {suite.file}. Give a report of that suite.")


def _worker_name(suite: Suite, settings: Settings) -> str | None:
    if suite.workflow == "retrieval":
        return settings.kb_embedder
    if settings.has_outside_agent:
        return settings.agent
    return settings.model_for("editor")


def _reported_settings(settings: Settings, names: set[str]) -> dict[str, Any]:
    values = settings.model_dump(include=names.difference(_SETTINGS_WITH_SECRETS))
    for name, value in values.items():
        if isinstance(value, str):
            values[name] = redact(value)
    return values
