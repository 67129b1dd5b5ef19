"""Runs a planner's or a reviewer's command in one of the gate's folders. Nothing that it writes is kept."""

from pathlib import Path

from pawlwork.gate.execution.pool import CHECKS_POOL
from pawlwork.gate.execution.workdir import acquire_workdir
from pawlwork.gate.gate import Gate
from pawlwork.workspace.process.runner import ProcessResult


async def run_in_scratch_tree(gate: Gate, tree: str, log: Path, command: str, timeout: float) -> ProcessResult:
    """Nobody has approved the command, so it gets none of the host's variables, files or ports."""
    async with acquire_workdir(gate.context, CHECKS_POOL, gate.checks, log.parent) as workdir:
        await workdir.check_out(tree)
        workdir.stop_saving()
        return await workdir.shell.for_command(command).run(command, log, timeout)
