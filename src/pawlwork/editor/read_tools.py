"""The tools that every role has: read_file, grep and list_files."""

import os
from collections import Counter
from typing import Any

from pydantic import BaseModel, Field

from pawlwork.agent.tools import Tool
from pawlwork.editor.files import WorktreeFiles
from pawlwork.editor.search_replace import split_lines
from pawlwork.errors import ToolError
from pawlwork.workspace.git.command import GitError
from pawlwork.workspace.trees.tree import ALWAYS_IGNORED

RESULT_CHARACTERS = 30_000
_LINE_CHARACTERS = 2000
_MOST_MATCHES = 200
_MOST_NAMES = 300
_GREP_SECONDS = 30


class ReadFile(BaseModel):
    """Read a text file. Each line comes after its number and a tab, which are not part of the file."""

    path: str = Field(description="From the repository's root")
    offset: int | None = Field(None, ge=0, description="The first line to show, from 1")
    limit: int | None = Field(None, ge=1, description="How many lines")


class Grep(BaseModel):
    """Search the files that git does not ignore for a regular expression. Gives path:line:text."""

    pattern: str = Field(min_length=1, max_length=2000, pattern=r"^[^\x00]*$")
    path: str | None = Field(None, description="A file or folder to search in")


class ListFiles(BaseModel):
    """List the files under a folder, or the whole repository. A large folder is shown one level deep."""

    path: str | None = None


def make_read_tools(files: WorktreeFiles) -> list[Tool[Any]]:
    async def read_file(call: ReadFile) -> str:
        return _numbered(split_lines(files.read(call.path).text), max(1, call.offset or 1), call.limit)

    async def grep(call: Grep) -> str:
        # Walking the folder, unlike reading the index's paths, never passes through a link.
        command = ["grep", "--untracked", "-I", "-n", "--no-color", "--no-textconv", "-e", call.pattern]
        where = ["--", f":(literal){files.relative(call.path or '.')}", ":(exclude,glob)**/node_modules/**"]
        problem = None
        for dialect in ("-P", "-E"):  # Some builds of git lack the first.
            try:
                output = files.tree.git.raw(*command, dialect, *where, ok=(0, 1), timeout=_GREP_SECONDS)
            except GitError as error:
                problem = error
                continue
            lines = output.split(b"\n", _MOST_MATCHES)
            shown = [line[:400].decode(errors="replace").rstrip() for line in lines[:_MOST_MATCHES] if line]
            more = ["[more matches left out; narrow the search]"] if any(lines[_MOST_MATCHES:]) else []
            return "\n".join(shown + more) or "No matches."
        raise ToolError(str(problem))

    async def list_files(call: ListFiles) -> str:
        if not files.exists(call.path or "."):
            raise ToolError(f"{call.path} does not exist.")
        folder = files.relative(call.path or ".")
        return format_file_list(list_visible_paths(files, folder), folder) or "No files."

    return [
        Tool("read_file", "read", ReadFile, read_file),
        Tool("grep", "read", Grep, grep),
        Tool("list_files", "read", ListFiles, list_files),
    ]


def list_visible_paths(files: WorktreeFiles, folder: str = ".") -> list[str]:
    options = ["--cached", "--others", "--exclude-standard", *(f"--exclude={pattern}" for pattern in ALWAYS_IGNORED)]
    paths = files.tree.git.records("ls-files", *options, "--", f":(literal){folder}")
    return sorted(path for path in paths if os.path.lexists(files.tree.path / path))


def format_file_list(paths: list[str], folder: str = ".", most: int = _MOST_NAMES) -> str:
    if len(paths) > most:
        prefix = "" if folder == "." else f"{folder}/"
        counts = Counter(prefix + "".join(path.removeprefix(prefix).partition("/")[:2]) for path in paths)
        paths = [f"{name} ({count} files)" if name.endswith("/") else name for name, count in counts.items()]
    return "\n".join(paths[:most] + ([f"[{len(paths) - most} more left out]"] if len(paths) > most else []))


def _numbered(lines: list[str], first: int, limit: int | None) -> str:
    shown, size = [], 0
    for number, line in enumerate(lines[first - 1 :][:limit], first):
        text = line.rstrip("\r\n")
        shown.append(f"{number}\t{text[:_LINE_CHARACTERS]}{' [line cut]' if len(text) > _LINE_CHARACTERS else ''}")
        size += len(shown[-1])
        if size > RESULT_CHARACTERS:
            break
    following = first + len(shown)
    if following <= len(lines):
        shown.append(f"[{len(lines)} lines in all; go on with offset={following}]")
    return "\n".join(shown) or f"[the file has {len(lines)} lines]"
