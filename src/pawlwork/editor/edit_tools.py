"""The tools that only the editor has. The docstrings of the argument classes are what the model reads."""

from collections.abc import Awaitable, Callable
from typing import Any

from pydantic import BaseModel, Field

from pawlwork.agent.events import CommandStatus
from pawlwork.agent.tools import CommandReport, Tool
from pawlwork.config.fields import MAX_COMMAND_CHARACTERS
from pawlwork.editor.files import MAX_TEXT_BYTES, WorktreeFiles
from pawlwork.editor.read_tools import MAX_RESULT_CHARACTERS
from pawlwork.editor.safety import find_danger
from pawlwork.editor.search_replace import replace_once
from pawlwork.errors import ToolError
from pawlwork.text import clip
from pawlwork.workspace.process.runner import ProcessResult
from pawlwork.workspace.trees.git_view import GIT_VIEW_NAME

_DEFAULT_TIMEOUT_SECONDS = 120
_MAX_TIMEOUT_SECONDS = 3600

# Runs a shell command in the sandbox, with a timeout in seconds.
RunCommand = Callable[[str, float], Awaitable[ProcessResult]]


class WriteFile(BaseModel):
    """Create a file, or replace all of one. Folders are made as needed."""

    path: str
    content: str = Field(max_length=MAX_TEXT_BYTES)


class EditFile(BaseModel):
    """Replace one piece of a file. `old` must fit exactly one place, so include the lines around it.

    `new` is written exactly as given, so each of its later lines needs its full indent.
    """

    path: str
    old: str
    new: str


class ShellCommand(BaseModel):
    """Run a bash command at the repository's root, in a sandbox.

    It has no input. When it ends, its background processes are killed and its temporary folder is emptied.
    Git can be read but not written: Pawlwork makes the commits.
    """

    command: str = Field(min_length=1, max_length=MAX_COMMAND_CHARACTERS // 4, pattern=r"^[^\x00]*$")
    timeout: float | None = Field(None, gt=0, description=f"Seconds; {_DEFAULT_TIMEOUT_SECONDS} by default")


class GiveUp(BaseModel):
    """End the run and hand it to a person, when the goal cannot be met honestly."""

    reason: str = Field(min_length=1, description="What stands in the way, and what a person could do")


def make_edit_tools(files: WorktreeFiles, run_command: RunCommand, safe: bool) -> list[Tool[Any]]:
    async def write_file(call: WriteFile) -> str:
        files.write(call.path, call.content)
        return f"Edited {call.path}."

    async def edit_file(call: EditFile) -> str:
        current = files.read(call.path)
        files.store(call.path, current, replace_once(current.text, call.old, call.new))
        return f"Edited {call.path}."

    async def shell(call: ShellCommand) -> CommandReport:
        danger = find_danger(call.command) if safe else None
        if danger:
            raise ToolError(f"Refused: {danger}. Find a way that destroys nothing.")
        timeout = min(call.timeout or _DEFAULT_TIMEOUT_SECONDS, _MAX_TIMEOUT_SECONDS)
        return _command_report(await run_command(call.command, timeout))

    def fingerprint(call: WriteFile | EditFile) -> str:
        return files.fingerprint(call.path)

    return [
        Tool("write_file", "edit", WriteFile, write_file, fingerprint),
        Tool("edit_file", "edit", EditFile, edit_file, fingerprint),
        Tool("shell", "run", ShellCommand, shell),
        Tool("give_up", "conclude", GiveUp),
    ]


def _command_report(process: ProcessResult) -> CommandReport:
    exit_code = None if process.stop_reason else process.exit_code
    status = CommandStatus(exit_code=exit_code, line=f"[{process.exit_description}]")
    output = clip(process.output, MAX_RESULT_CHARACTERS).rstrip()
    text = f"{output}\n{status.line}".lstrip("\n")
    if GIT_VIEW_NAME in process.output and not process.succeeded:
        text += "\nGit is read-only here: Pawlwork commits your work once its checks pass."
    return CommandReport(text, status)
