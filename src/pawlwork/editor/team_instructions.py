"""What a repository tells coding agents: its AGENTS.md and CLAUDE.md files, and the files that those import."""

import posixpath
import re
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import PurePosixPath
from typing import Any, NamedTuple

from pawlwork.agent.tools import Tool
from pawlwork.editor.files import WorktreeFiles
from pawlwork.templates import render
from pawlwork.workspace.git.tree_files import TreeFiles

_FILE_NAMES = ("AGENTS.md", "CLAUDE.md", ".claude/CLAUDE.md")
_MAX_IMPORT_DEPTH = 5  # As in Claude Code.
_MAX_FILES = 50
_MAX_CHARACTERS_IN_A_RESULT = 20_000
_CODE_OR_IMPORT = re.compile(r"(?ms)^ *```.*?^ *```|`[^`\n]*`|(?<![\w`])@(?P<path>(?:\\ |[\w./+@-])*\w)")


class InstructionFile(NamedTuple):
    path: str
    folder: str  # It applies to the files under this folder, which is empty for the root.
    text: str


class TeamInstructions:
    """Only committed files count, so that an import cannot reach anything else of the user's."""

    def __init__(self, files: TreeFiles) -> None:
        self._files = files

    def for_paths(self, paths: Iterable[str]) -> list[InstructionFile]:
        """Those of the root, and then those of each folder above one of the paths. Copies are left out."""
        folders = {""}
        for path in paths:
            folders.update(str(parent) for parent in PurePosixPath(path).parents[:-1])
        by_text: dict[tuple[str, str], InstructionFile] = {}
        for folder in sorted(folders):
            for path, text in self._read_folder(folder).items():
                if ("", text) not in by_text:
                    by_text.setdefault((folder, text), InstructionFile(path, folder, text))
        return list(by_text.values())[:_MAX_FILES]

    def _read_folder(self, folder: str) -> dict[str, str]:
        texts: dict[str, str] = {}
        for name in _FILE_NAMES:
            self._add_with_imports(posixpath.join(folder, name), texts, depth=0)
        return texts

    def _add_with_imports(self, path: str, texts: dict[str, str], depth: int) -> None:
        path = self._files.follow_links(path)
        if path in texts or depth > _MAX_IMPORT_DEPTH or len(texts) >= _MAX_FILES:
            return
        text = (self._files.text(path) or "").strip()
        if not text:
            return
        texts[path] = text
        for match in _CODE_OR_IMPORT.finditer(text):
            if match["path"]:
                imported = posixpath.join(posixpath.dirname(path), match["path"].replace("\\ ", " "))
                self._add_with_imports(posixpath.normpath(imported), texts, depth + 1)


def format_instruction_files(files: Sequence[InstructionFile], max_characters: int) -> str:
    """If they are too long, the short ones stay whole and the others share what is left."""
    limit = max_characters
    for index, length in enumerate(sorted(len(file.text) for file in files)):
        limit = max_characters // (len(files) - index)
        if length > limit:
            break
        max_characters -= length
    return render(__package__, "instructions", files=files, limit=limit)


def with_folder_instructions(
    tools: Sequence[Tool[Any]], files: WorktreeFiles, instructions: TeamInstructions, known_paths: Iterable[str]
) -> list[Tool[Any]]:
    """The first time that a tool reads or edits a file in a folder, its result also has that folder's instructions.

    The prompt has those for `known_paths`.
    """
    shown = set(instructions.for_paths(known_paths))

    def extend(tool: Tool[Any]) -> Tool[Any]:
        async def use(call: Any) -> str:
            result = str(await tool.use(call))
            unseen = [file for file in instructions.for_paths([files.relative(call.path)]) if file not in shown]
            shown.update(unseen)
            return f"{result}\n\n{format_instruction_files(unseen, _MAX_CHARACTERS_IN_A_RESULT)}" if unseen else result

        return replace(tool, use=use)

    return [extend(tool) if tool.name == "read_file" or tool.fingerprint else tool for tool in tools]
