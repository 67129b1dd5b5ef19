"""From a suite to its stored report."""

import math
from collections.abc import Mapping
from datetime import UTC, datetime

from pawlwork.errors import PawlError
from pawlwork.evals.reports import PASS_RATE, EvalReport, is_a_rate
from pawlwork.evals.runner import EvalRunner, harness_for
from pawlwork.redaction import redact
from pawlwork.text import one_line

_MAY_HOLD_SECRETS = ("check_env", "deploy_env")


async def measure(
    sitting: EvalRunner,
    baseline: EvalReport | None = None,
    least: Mapping[str, float] | None = None,
    most: Mapping[str, float] | None = None,
) -> EvalReport:
    """The gates that are given go before the suite's own."""
    suite, conditions = sitting.suite, sitting.conditions
    least, most = suite.least | dict(least or {}), suite.most | dict(most or {})
    metrics = harness_for(suite.workflow).metrics
    for name, limit in (*least.items(), *most.items()):
        if name not in (PASS_RATE, *metrics) or not math.isfinite(limit):
            known = ", ".join([PASS_RATE, *metrics])
            raise PawlError(f"Bad gate '{one_line(name)}' for a {suite.workflow} suite. Give a number for: {known}.")
        if is_a_rate(name) and not 0 <= limit <= 1:
            raise PawlError(f"Bad gate {name}={limit:g}. Give a rate from 0 to 1, as in {name}=0.8.")
    if baseline and (baseline.workflow != suite.workflow or not baseline.values(PASS_RATE).keys() & _ids(sitting)):
        raise PawlError(f"The baseline has scored none of the cases of {suite.file}. Give a report of that suite.")
    name, results = await sitting.results()
    settings = conditions.settings(suite, conditions.checkout)
    given = {name for name in (*suite.settings, *conditions.flags) if name not in _MAY_HOLD_SECRETS}
    worker = settings.agent if settings.has_outside_agent else settings.model_for("editor")
    report = EvalReport(
        id=name,
        suite=str(suite.file),
        workflow=suite.workflow,
        created_at=datetime.now(UTC),
        worker=redact(one_line((settings.kb_embedder if suite.workflow == "retrieval" else worker) or "default")),
        with_loop=conditions.with_loop,
        is_trial=bool(conditions.trial_skills),
        repeats=sitting.repeats,
        settings={k: redact(v) if isinstance(v, str) else v for k, v in settings.model_dump(include=given).items()},
        cases=results,
    )
    report.analyse(metrics)
    report.baseline = report.compare(baseline) if baseline else None
    report.missed = list(report.gates_missed(least, most))
    report.store()
    return report


def _ids(sitting: EvalRunner) -> set[str]:
    return {case.id for case in sitting.suite.cases}
