"""The tools that several roles of a delivery have."""

from collections.abc import Sequence
from typing import Any

from pawlwork.agent.tools import Tool
from pawlwork.editor.read_tools import make_read_tools
from pawlwork.editor.shell_tool import ScratchCommand, make_shell_tool
from pawlwork.editor.team_instructions import with_folder_instructions
from pawlwork.gate.scratch_tree import run_in_scratch_tree
from pawlwork.workflows.delivery.context.conventions import TeamConventions
from pawlwork.workflows.delivery.job import DeliveryJob
from pawlwork.workspace.process.runner import ProcessResult


def file_tools(job: DeliveryJob, edit_tools: Sequence[Tool[Any]] = ()) -> list[Tool[Any]]:
    files = job.open_workspace().files
    conventions = TeamConventions(job)
    tools = [*make_read_tools(files), *edit_tools]
    return with_folder_instructions(tools, files, conventions.instructions, conventions.paths_in_view)


def scratch_shell(job: DeliveryJob) -> Tool[Any]:
    """A shell for a role that only reads. Each command runs on a fresh copy of the latest snapshot."""

    async def run_command(command: str, timeout: float) -> ProcessResult:
        log = job.run.folder / "logs" / "scratch" / f"shell-{job.state.length}.log"
        return await run_in_scratch_tree(job.gate.unapproved(), job.state.tree, log, command, timeout)

    return make_shell_tool(run_command, job.settings.safe, ScratchCommand)
