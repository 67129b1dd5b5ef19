"""The `shell` tool. The docstrings of the argument classes are what the model reads."""

from collections.abc import Awaitable, Callable

from pydantic import BaseModel, Field

from pawlwork.agent.events import CommandStatus
from pawlwork.agent.tools import CommandReport, Tool
from pawlwork.config.fields import MAX_COMMAND_CHARACTERS
from pawlwork.editor.read_tools import MAX_RESULT_CHARACTERS
from pawlwork.editor.safety import find_danger
from pawlwork.errors import ToolError
from pawlwork.text import clip
from pawlwork.workspace.process.runner import ProcessResult
from pawlwork.workspace.trees.git_view import GIT_VIEW_NAME

_DEFAULT_TIMEOUT_SECONDS = 120
_MAX_TIMEOUT_SECONDS = 3600

# Runs a shell command in the sandbox, with a timeout in seconds.
RunCommand = Callable[[str, float], Awaitable[ProcessResult]]


class ShellCommand(BaseModel):
    """Run a bash command at the repository's root, in a sandbox.

    It has no input. When it ends, its background processes are killed and its temporary folder is emptied.
    Git is read-only.
    """

    command: str = Field(min_length=1, max_length=MAX_COMMAND_CHARACTERS // 4, pattern=r"^[^\x00]*$")
    timeout: float | None = Field(None, gt=0, description=f"Seconds; {_DEFAULT_TIMEOUT_SECONDS} by default")


class ScratchCommand(ShellCommand):
    """Run a bash command at the root of a throwaway copy of the repository, with its dependencies, in a sandbox.

    Each command gets a fresh copy, so write a trial script and run it in one command.
    It lacks the variables, files and services that the checks may have.
    """


def make_shell_tool(run_command: RunCommand, safe: bool, arguments: type[ShellCommand]) -> Tool[ShellCommand]:
    async def shell(call: ShellCommand) -> CommandReport:
        danger = find_danger(call.command) if safe else None
        if danger:
            raise ToolError(f"Refused: {danger}. Find a way that destroys nothing.")
        timeout = min(call.timeout or _DEFAULT_TIMEOUT_SECONDS, _MAX_TIMEOUT_SECONDS)
        return _command_report(await run_command(call.command, timeout))

    return Tool("shell", "run", arguments, shell)


def _command_report(process: ProcessResult) -> CommandReport:
    exit_code = None if process.stop_reason else process.exit_code
    status = CommandStatus(exit_code=exit_code, line=f"[{process.exit_description}]")
    output = clip(process.output, MAX_RESULT_CHARACTERS).rstrip()
    text = f"{output}\n{status.line}".lstrip("\n")
    if GIT_VIEW_NAME in process.output and not process.succeeded:
        text += "\nGit is read-only here: Pawlwork commits your work once its checks pass."
    return CommandReport(text, status)
