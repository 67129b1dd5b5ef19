"""The tools that every role has. The docstrings of the argument classes are what the model reads."""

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

MAX_RESULT_CHARACTERS = 30_000
_MAX_LINE_CHARACTERS = 2000
_MAX_MATCHES = 200
_MAX_MATCH_BYTES = 400
_MAX_LISTED_NAMES = 300
_GREP_TIMEOUT_SECONDS = 30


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
        lines = split_lines(files.read(call.path).text)
        return _format_numbered_lines(lines, call.offset or 1, call.limit)

    async def grep(call: Grep) -> str:
        output = _git_grep(files, call.pattern, call.path or ".")
        return _format_matches(output) or "No matches."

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


def _git_grep(files: WorktreeFiles, pattern: str, path: str) -> bytes:
    # With --untracked git walks the folder, which never follows a link. Reading the index's paths could.
    command = ["grep", "--untracked", "-I", "-n", "--no-color", "--no-textconv", "-e", pattern]
    pathspecs = [f":(literal){files.relative(path)}", ":(exclude,glob)**/node_modules/**"]
    last_error = None
    for regex_dialect in ("-P", "-E"):  # Some builds of git do not support Perl regular expressions.
        try:
            return files.tree.git.raw(
                *command, regex_dialect, "--", *pathspecs, ok=(0, 1), timeout=_GREP_TIMEOUT_SECONDS
            )
        except GitError as error:
            last_error = error
    raise ToolError(str(last_error))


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
