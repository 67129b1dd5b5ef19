"""The tools that every role has. The docstrings of the argument classes are what the model reads."""

import os
import re
from collections import Counter
from typing import Any

from pydantic import BaseModel, Field

from pawlwork.agent.tools import Tool
from pawlwork.editor.files import WorktreeFiles
from pawlwork.editor.git_grep import git_grep
from pawlwork.editor.repository_map import map_repository
from pawlwork.editor.search_replace import split_lines
from pawlwork.errors import ToolError
from pawlwork.workspace.trees.tree import ALWAYS_IGNORED

MAX_RESULT_CHARACTERS = 30_000
_MAX_LINE_CHARACTERS = 2000
_MAX_MATCHES = 200
_MAX_MATCH_BYTES = 400
_MAX_LISTED_NAMES = 300
_BRACES = re.compile(r"(?P<start>[^{]*)\{(?P<choices>[^}]*)\}(?P<end>.*)")


class ReadFile(BaseModel):
    """Read a text file. Each line comes after its number and a tab, which are not part of the file."""

    path: str = Field(description="From the repository's root")
    offset: int | None = Field(None, ge=0, description="The first line to show, from 1")
    limit: int | None = Field(None, ge=1, description="How many lines")


class Grep(BaseModel):
    """Search the files that git does not ignore for a regular expression. Gives path:line:text."""

    pattern: str = Field(min_length=1, max_length=2000, pattern=r"^[^\x00]*$")
    path: str | None = Field(None, description="A file or folder to search in")
    glob: str | None = Field(
        None, max_length=500, pattern=r"^[^\x00]*$", description="Only such files, as in *.{ts,js}"
    )
    ignore_case: bool = False
    context: int | None = Field(None, ge=0, le=50, description="Lines to show before and after each match")


class ListFiles(BaseModel):
    """List the files under a folder, or the whole repository. A large folder is shown one level deep."""

    path: str | None = None


class MapRepository(BaseModel):
    """Show the source files that others import most, each with the names that it defines."""

    path: str | None = Field(None, description="Only this folder")


def make_read_tools(files: WorktreeFiles) -> list[Tool[Any]]:
    async def read_file(call: ReadFile) -> str:
        lines = split_lines(files.read(call.path).text)
        return _format_numbered_lines(lines, call.offset or 1, call.limit)

    async def grep(call: Grep) -> str:
        return _format_matches(_search(files, call)) or "No matches."

    async def list_files(call: ListFiles) -> str:
        if not files.exists(call.path or "."):
            raise ToolError(f"{call.path} does not exist.")
        folder = files.relative(call.path or ".")
        return format_file_list(list_visible_paths(files, folder), folder) or "No files."

    async def repository_map(call: MapRepository) -> str:
        return map_repository(files, call.path or ".", MAX_RESULT_CHARACTERS // 2) or "No definitions were found."

    return [
        Tool("read_file", "read", ReadFile, read_file),
        Tool("grep", "read", Grep, grep),
        Tool("list_files", "read", ListFiles, list_files),
        Tool("repository_map", "read", MapRepository, repository_map),
    ]


def list_visible_paths(files: WorktreeFiles, folder: str = ".") -> list[str]:
    """The paths under the folder that exist and are not ignored."""
    excludes = [f"--exclude={pattern}" for pattern in ALWAYS_IGNORED]
    options = ["--cached", "--others", "--exclude-standard", *excludes]
    paths = files.tree.git.records("ls-files", *options, "--", f":(literal){folder}")
    return sorted(path for path in paths if os.path.lexists(files.tree.path / path))


def format_file_list(paths: list[str], folder: str = ".", most: int = _MAX_LISTED_NAMES) -> str:
    """One path on each line. With more than `most` paths, each subfolder is shown as one line."""
    lines = paths
    if len(lines) > most:
        lines = _collapse_subfolders(paths, folder)
    if len(lines) > most:
        lines = [*lines[:most], f"[{len(lines) - most} more left out]"]
    return "\n".join(lines)


def _collapse_subfolders(paths: list[str], folder: str) -> list[str]:
    prefix = "" if folder == "." else f"{folder}/"
    file_counts: Counter[str] = Counter()
    for path in paths:
        name, slash, _ = path.removeprefix(prefix).partition("/")
        file_counts[prefix + name + slash] += 1
    lines = []
    for name, count in file_counts.items():
        if name.endswith("/"):
            lines.append(f"{name} ({count} files)")
        else:
            lines.append(name)
    return lines


def _search(files: WorktreeFiles, call: Grep) -> bytes:
    options = ["-n", f"--context={call.context or 0}"]
    if call.ignore_case:
        options.append("--ignore-case")
    return git_grep(files, call.pattern, options, _pathspecs(files, call.path or ".", call.glob))


def _pathspecs(files: WorktreeFiles, path: str, glob: str | None) -> list[str]:
    """As in ripgrep, a glob without a slash fits a file's name at any depth."""
    relative = files.relative(path)
    if not glob or files.locate(path).is_file():
        return [f":(literal){relative}"]
    folder = "" if relative == "." else re.sub(r"[*?\[\\]", r"\\\g<0>", relative) + "/"
    glob = glob.removeprefix("./").removeprefix(f"{relative}/")
    if "/" not in glob:
        glob = f"**/{glob}"
    braces = _BRACES.fullmatch(glob)
    if not braces:
        return [f":(glob){folder}{glob}"]
    return [f":(glob){folder}{braces['start']}{choice}{braces['end']}" for choice in braces["choices"].split(",")]


def _format_matches(output: bytes) -> str:
    matches = output.split(b"\n", _MAX_MATCHES)
    lines = []
    for match in matches[:_MAX_MATCHES]:
        if match:
            lines.append(match[:_MAX_MATCH_BYTES].decode(errors="replace").rstrip())
    if any(matches[_MAX_MATCHES:]):
        lines.append("[more matches left out; narrow the search]")
    return "\n".join(lines)


def _format_numbered_lines(lines: list[str], first_number: int, limit: int | None) -> str:
    requested = lines[first_number - 1 :][:limit]
    shown = []
    size = 0
    for number, line in enumerate(requested, first_number):
        text = line.rstrip("\r\n")
        if len(text) > _MAX_LINE_CHARACTERS:
            text = f"{text[:_MAX_LINE_CHARACTERS]} [line cut]"
        shown.append(f"{number}\t{text}")
        size += len(shown[-1])
        if size > MAX_RESULT_CHARACTERS:
            break
    next_number = first_number + len(shown)
    if next_number <= len(lines):
        shown.append(f"[{len(lines)} lines in all; go on with offset={next_number}]")
    return "\n".join(shown) or f"[the file has {len(lines)} lines]"
