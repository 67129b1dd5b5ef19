"""A gate that tries each SDK in trees of its own, so that they work side by side and their builds stay warm."""

import asyncio
import os
from collections.abc import Awaitable, Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import TypeVar

from pawlwork.gate.execution.workdir import GateContext
from pawlwork.gate.extent import with_results
from pawlwork.gate.gate import NO_CHECKS_FINDING, Gate, sort_by_severity
from pawlwork.gate.verdict import TestChanges, Verdict
from pawlwork.workflows.sdk.project.languages import Sdk

T = TypeVar("T")


async def run_on_all_cores(works: Iterable[Callable[[], Awaitable[T]]]) -> list[T]:
    turn = asyncio.Semaphore(os.cpu_count() or 1)

    async def in_turn(work: Callable[[], Awaitable[T]]) -> T:
        async with turn:
            return await work()

    tasks = [asyncio.create_task(in_turn(work)) for work in works]
    try:
        return list(await asyncio.gather(*tasks))
    finally:
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)


def context_for_sdk(sdk: Sdk, around: GateContext) -> GateContext:
    return replace(around, pool=sdk.name, setup=sdk.setup)


@dataclass(frozen=True)
class SdkGate(Gate):
    sdks: Sequence[Sdk] = ()

    async def check_base(self, logs: Path) -> Verdict:
        own = [await gate.check_base(logs) for gate in self._own()]
        works = (partial(self._of(sdk).check_base, logs / sdk.name) for sdk in self.sdks)
        return _joined([*own, *await run_on_all_cores(works)])

    async def judge(self, tree: str, logs: Path) -> Verdict:
        own = [await gate.judge(tree, logs) for gate in self._own()]
        tree = own[0].tree if own else tree  # The commit hook may have reformatted files.
        works = (partial(self._of(sdk).judge, tree, logs / sdk.name) for sdk in self.sdks)
        return _joined([*own, *await run_on_all_cores(works)])

    def _plain(self) -> Gate:
        """Each sees the changes to all SDKs, and has the checks of one."""
        fields = {name: value for name, value in vars(self).items() if name != "sdks"}
        return replace(Gate(**fields), requires_project_checks=False)

    def _own(self) -> list[Gate]:
        """For what the repository itself asks, if it asks anything."""
        checks = [each for each in self.checks if each.command not in (sdk.test for sdk in self.sdks)]
        is_needed = checks or self.hidden_checks or self.hook or not self.sdks
        return [replace(self._plain(), checks=checks)] if is_needed else []

    def _of(self, sdk: Sdk) -> Gate:
        checks = [each for each in self.checks if each.command == sdk.test]
        return replace(
            self._plain(), context=context_for_sdk(sdk, self.context), checks=checks, hidden_checks=(), hook=None
        )


def _joined(verdicts: Sequence[Verdict]) -> Verdict:
    checks = [check for each in verdicts for check in each.checks]
    is_covered = any(NO_CHECKS_FINDING not in each.findings for each in verdicts)
    findings = sort_by_severity(
        f for each in verdicts for f in each.findings if f != NO_CHECKS_FINDING or not is_covered
    )
    lists = {
        name: {test for each in verdicts for test in getattr(each.tests, name)} for name in TestChanges.model_fields
    }
    tests = TestChanges(**{name: sorted(found) for name, found in lists.items()})
    return with_results(verdicts[-1].model_copy(update={"tests": tests}), checks, findings)
