"""The tools that only the editor has. The docstrings of the argument classes are what the model reads."""

from typing import Any

from pydantic import BaseModel, Field

from pawlwork.agent.tools import Tool
from pawlwork.editor.files import MAX_TEXT_BYTES, WorktreeFiles
from pawlwork.editor.search_replace import replace_all, replace_once
from pawlwork.editor.shell_tool import RunCommand, ShellCommand, make_shell_tool
from pawlwork.errors import ToolError
from pawlwork.quantities import count_of


class WriteFile(BaseModel):
    """Create a file, or replace all of one."""

    path: str
    content: str = Field(max_length=MAX_TEXT_BYTES)


class Replacement(BaseModel):
    old: str
    new: str
    replace_all: bool = False


class _OfAFile(BaseModel):
    path: str


class EditFile(Replacement, _OfAFile):
    """Replace a piece of a file. Without `replace_all`, `old` must fit exactly one place, so include its neighbours.

    `new` is written exactly as given, so each of its later lines needs its full indent.
    """


class MultiEdit(_OfAFile):
    """Make several edits in one file, in order, each as edit_file would. If one fails, none is made."""

    edits: list[Replacement] = Field(min_length=1, max_length=100)


class GiveUp(BaseModel):
    """End the run and hand it to a person."""

    reason: str = Field(min_length=1, description="What stands in the way, and what a person could do")


def make_edit_tools(files: WorktreeFiles, run_command: RunCommand, safe: bool) -> list[Tool[Any]]:
    async def write_file(call: WriteFile) -> str:
        files.write(call.path, call.content)
        return f"Edited {call.path}."

    async def edit_file(call: EditFile) -> str:
        current = files.read(call.path)
        text, places = _replace(current.text, call)
        files.store(call.path, current, text)
        if call.replace_all:
            return f"Edited {call.path}, in {count_of(places, 'place')}."
        return f"Edited {call.path}."

    async def multi_edit(call: MultiEdit) -> str:
        current = files.read(call.path)
        text, places = _replace_in_order(current.text, call.edits)
        files.store(call.path, current, text)
        return f"Edited {call.path}, in {count_of(places, 'place')}."

    def fingerprint(call: WriteFile | _OfAFile) -> str:
        return files.fingerprint(call.path)

    return [
        Tool("write_file", "edit", WriteFile, write_file, fingerprint),
        Tool("edit_file", "edit", EditFile, edit_file, fingerprint),
        Tool("multi_edit", "edit", MultiEdit, multi_edit, fingerprint),
        make_shell_tool(run_command, safe, ShellCommand),
        Tool("give_up", "conclude", GiveUp),
    ]


def _replace(text: str, edit: Replacement) -> tuple[str, int]:
    """The new text, and how many places changed."""
    if not edit.replace_all:
        return replace_once(text, edit.old, edit.new), 1
    if edit.old and len(text) + text.count(edit.old) * (len(edit.new) - len(edit.old)) > MAX_TEXT_BYTES:
        raise ToolError(f"That would make the file larger than {MAX_TEXT_BYTES // 10**6} MB.")
    return replace_all(text, edit.old, edit.new)


def _replace_in_order(text: str, edits: list[Replacement]) -> tuple[str, int]:
    total = 0
    for number, edit in enumerate(edits, 1):
        try:
            text, places = _replace(text, edit)
        except ToolError as error:
            raise ToolError(f"Nothing was changed, because edit {number} failed. {error}") from None
        total += places
    return text, total
