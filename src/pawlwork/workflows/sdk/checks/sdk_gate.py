"""A gate that checks each SDK in its own working directories, so that they run in parallel and keep their builds."""

import asyncio
import os
from collections.abc import Awaitable, Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import TypeVar

from pawlwork.gate.check import CheckResult
from pawlwork.gate.context import GateContext
from pawlwork.gate.finding import Finding, sort_by_severity
from pawlwork.gate.gate import NO_CHECKS_FINDING, Gate
from pawlwork.gate.summaries import TestChanges
from pawlwork.gate.verdict import Verdict
from pawlwork.workflows.sdk.project.languages import Sdk

T = TypeVar("T")


async def run_on_all_cores(jobs: Iterable[Callable[[], Awaitable[T]]]) -> list[T]:
    """Runs as many jobs at once as there are cores. If one fails, the others are cancelled."""
    slots = asyncio.Semaphore(os.cpu_count() or 1)

    async def run_in_slot(job: Callable[[], Awaitable[T]]) -> T:
        async with slots:
            return await job()

    tasks = [asyncio.create_task(run_in_slot(job)) for job in jobs]
    try:
        return list(await asyncio.gather(*tasks))
    finally:
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)


def context_for_sdk(sdk: Sdk, context: GateContext) -> GateContext:
    return replace(context, pool=sdk.name, setup=sdk.setup_command)


@dataclass(frozen=True)
class SdkGate(Gate):
    """Runs an ordinary gate for the repository's own checks and one for each SDK, and merges their verdicts."""

    sdks: Sequence[Sdk] = ()

    async def check_base(self, logs: Path) -> Verdict:
        verdicts = []
        repository_gate = self._repository_gate()
        if repository_gate:
            verdicts.append(await repository_gate.check_base(logs))
        jobs = [partial(self._sdk_gate(sdk).check_base, logs / sdk.name) for sdk in self.sdks]
        verdicts += await run_on_all_cores(jobs)
        return _merge_verdicts(verdicts)

    async def judge(self, tree: str, logs: Path) -> Verdict:
        verdicts = []
        repository_gate = self._repository_gate()
        if repository_gate:
            verdict = await repository_gate.judge(tree, logs)
            verdicts.append(verdict)
            tree = verdict.tree  # The commit hook may have reformatted files.
        jobs = [partial(self._sdk_gate(sdk).judge, tree, logs / sdk.name) for sdk in self.sdks]
        verdicts += await run_on_all_cores(jobs)
        return _merge_verdicts(verdicts)

    def _plain_gate(self) -> Gate:
        """Each gate sees the changes to all SDKs but has the checks of one, so it cannot require checks for all."""
        fields = {name: value for name, value in vars(self).items() if name != "sdks"}
        return replace(Gate(**fields), requires_project_checks=False, formats=False)

    def _repository_gate(self) -> Gate | None:
        """Returns None if the SDKs' tests are all that there is to run."""
        sdk_tests = {sdk.test_command for sdk in self.sdks}
        checks = [check for check in self.checks if check.command not in sdk_tests]
        if checks or self.hidden_checks or self.hook or not self.sdks:
            return replace(self._plain_gate(), checks=checks)
        return None

    def _sdk_gate(self, sdk: Sdk) -> Gate:
        checks = [check for check in self.checks if check.command == sdk.test_command]
        context = context_for_sdk(sdk, self.context)
        return replace(self._plain_gate(), context=context, checks=checks, hidden_checks=(), hook=None)


def _merge_verdicts(verdicts: Sequence[Verdict]) -> Verdict:
    checks: list[CheckResult] = []
    findings: list[Finding] = []
    for verdict in verdicts:
        checks += verdict.checks
        findings += verdict.findings
    if any(NO_CHECKS_FINDING not in verdict.findings for verdict in verdicts):
        findings = [finding for finding in findings if finding != NO_CHECKS_FINDING]
    merged = verdicts[-1].model_copy(update={"tests": _merge_test_changes(verdicts)})
    return merged.with_results(checks, sort_by_severity(findings))


def _merge_test_changes(verdicts: Sequence[Verdict]) -> TestChanges:
    merged = {}
    for category in TestChanges.model_fields:
        tests = set()
        for verdict in verdicts:
            tests.update(getattr(verdict.tests, category))
        merged[category] = sorted(tests)
    return TestChanges(**merged)
