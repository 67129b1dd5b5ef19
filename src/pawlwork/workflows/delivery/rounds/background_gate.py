"""Lets the gate work while the editor does: first on the base, and then on the tree that the editor is testing."""

import asyncio
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from dataclasses import replace
from pathlib import Path

from pawlwork.errors import PawlError
from pawlwork.gate.check import CheckResult
from pawlwork.gate.context import announce_nothing, record_no_timing
from pawlwork.gate.gaps.network import can_reach_services
from pawlwork.gate.gate import Gate
from pawlwork.workflows.delivery.editor_workspace import round_log_folder
from pawlwork.workflows.delivery.job import DeliveryJob, EarlyVerdict
from pawlwork.workspace.process.runner import ProcessResult

_WORST_SLOWDOWN = 3  # Of a check, when another runs beside it.


@asynccontextmanager
async def background_gate(job: DeliveryJob) -> AsyncIterator["BackgroundGate"]:
    background = BackgroundGate(job)
    try:
        yield background
        await background.finish()
    finally:
        await background.cancel()


class BackgroundGate:
    """It records nothing before `finish`, since its events would come between the editor's."""

    def __init__(self, job: DeliveryJob) -> None:
        self._job = job
        self._workspace = job.open_workspace()
        self._investigation: asyncio.Task[None] | None = None
        self._judgement: asyncio.Task[EarlyVerdict | None] | None = None
        self._judged_tree = ""
        self._starting_tree = job.state.tree

        job.early_verdict = None
        # Checks that share a service with the editor's commands would disturb them.
        self._is_isolated = not can_reach_services(job.sandbox_config)
        self._base_checks = job.state.baseline.checks if job.state.baseline else []
        if self._is_isolated and job.state.round.number == 1 and any(check.failures for check in self._base_checks):
            self._investigation = asyncio.create_task(self._investigate_base())

    async def run_command(self, command: str, timeout: float) -> ProcessResult:
        """Runs a command of the editor. Running a check is often its last step, so the gate then starts too."""
        job = self._job
        check = self._check_within(command)
        if check and job.judges_beside_editor and check.seconds * _WORST_SLOWDOWN < timeout:
            await self._judge_current_tree()
        else:
            await self._drop_outdated_judgement()

        result = await self._workspace.run_command(job.sandbox_config, command, timeout)
        if check and result.succeeded:
            await self._judge_current_tree()
        elif check and self._judgement:
            # This editor tests unfinished work, which the gate would only slow down.
            job.judges_beside_editor = False
            await self._cancel_judgement()
        return result

    async def finish(self) -> None:
        run = self._job.run
        await self._drop_outdated_judgement()
        if self._investigation:
            if not self._investigation.done():
                await run.note("waiting for the base's failing tests to run again, in case of flakiness", "detail")
            started = time.monotonic()
            await self._investigation
            await run.record_timing("sandbox", "wait for the base's reruns", started, ok=True)
        if self._judgement:
            await run.note("checking a clean copy, which began when the editor ran the check", "detail")
            started = time.monotonic()
            early = await self._judgement
            has_passed = early is not None and not early.verdict.failed_checks
            await run.record_timing("check", "wait for the checks that began early", started, ok=has_passed)
            self._job.early_verdict = early

    async def cancel(self) -> None:
        await self._cancel_judgement()
        if self._investigation:
            self._investigation.cancel()
            await asyncio.wait([self._investigation])

    def _check_within(self, command: str) -> CheckResult | None:
        # A cluster's worker may not get the next phase, and the verdict is kept only in memory.
        if not self._is_isolated or self._job.state.queue:
            return None
        return next((check for check in self._base_checks if check.command in command), None)

    async def _judge_current_tree(self) -> None:
        tree = self._workspace.snapshot_tree()
        if self._judgement and tree == self._judged_tree:
            return
        await self._cancel_judgement()
        self._judged_tree = tree
        if tree != self._starting_tree:
            logs = round_log_folder(self._job.run) / f"early-{self._job.state.length}"
            self._judgement = asyncio.create_task(self._judge(tree, logs))

    async def _drop_outdated_judgement(self) -> None:
        if self._judgement and self._workspace.snapshot_tree() != self._judged_tree:
            await self._cancel_judgement()

    async def _cancel_judgement(self) -> None:
        if self._judgement:
            self._judgement.cancel()
            await asyncio.wait([self._judgement])
            self._judgement = None

    async def _investigate_base(self) -> None:
        with suppress(PawlError, OSError):  # The gate meets the same error, and reports it.
            await self._quiet_gate().investigate_base(self._job.run.folder / "logs" / "reruns")

    async def _judge(self, tree: str, logs: Path) -> EarlyVerdict | None:
        if self._investigation:
            await asyncio.wait([self._investigation])  # It holds the folder with the base's builds.
        gate = self._quiet_gate()
        with suppress(PawlError, OSError):
            return EarlyVerdict(gate.request_for(tree), await gate.judge(tree, logs))
        return None

    def _quiet_gate(self) -> Gate:
        gate = self._job.gate
        context = replace(gate.context, announce=announce_nothing, record_timing=record_no_timing)
        return replace(gate, context=context)
