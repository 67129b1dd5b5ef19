"""File access for the editor's tools, which run on the host. It stays inside the worktree and out of `.git`."""

import hashlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from pawlwork.editor.search_replace import most_common_line_end, with_line_ends_of
from pawlwork.errors import ToolError
from pawlwork.text import DecodedText, decode
from pawlwork.workspace.filesystem import write_atomically
from pawlwork.workspace.trees.tree import Tree

MAX_TEXT_BYTES = 10_000_000


class WorktreeFiles:
    """Paths come from a model, so every problem with one is raised as a `ToolError` for the model to read."""

    def __init__(self, tree: Tree) -> None:
        self.tree = tree

    def locate(self, path: str) -> Path:
        """Resolve a path and check that it is allowed.

        No sandboxed process outlives its command, so a link cannot change between this check and the use of the path.
        """
        root = self.tree.path.resolve()
        with _as_tool_error(path):
            file = (root / path).resolve()
        if not file.is_relative_to(root):
            raise ToolError(f"Refused: {path} is outside the worktree. Use a path from the repository's root.")
        # The name as given counts too, because `.git` could be a link.
        names = [*file.relative_to(root).parts, Path(path).name]
        if any(name.lower() == ".git" for name in names):
            raise ToolError(f"Refused: {path} belongs to git. Pawlwork makes the commits.")
        return file

    def relative(self, path: str) -> str:
        return str(self.locate(path).relative_to(self.tree.path.resolve()))

    def exists(self, path: str) -> bool:
        with _as_tool_error(path):
            return self.locate(path).exists()

    def read(self, path: str) -> DecodedText:
        decoded = decode(self._read_bytes(path))
        if decoded is None:
            raise ToolError(f"{path} is not a text file.")
        return decoded

    def text_or_none(self, path: str) -> str | None:
        """The file's text with CRLF turned into LF, or None if it cannot be read as text."""
        try:
            return self.read(path).text.replace("\r\n", "\n")
        except ToolError:
            return None

    def write(self, path: str, text: str) -> None:
        """An existing file keeps its encoding and its line endings."""
        current = None
        if self.exists(path):
            current = decode(self._read_bytes(path))
        if current and "\r" in current.text:
            text = with_line_ends_of(current.text, text, most_common_line_end(current.text))
        self.store(path, current or DecodedText(""), text)

    def store(self, path: str, like: DecodedText, text: str) -> None:
        """Write the text exactly as it is given, in the encoding of `like`."""
        try:
            data = like.encode(text)
        except UnicodeEncodeError as error:
            character = error.object[error.start]
            raise ToolError(f"{path} is in {like.encoding}, which has no {character!r}. Use an escape.") from None
        with _as_tool_error(path):
            write_atomically(self.locate(path), data, self.tree.private_folder)

    def fingerprint(self, path: str) -> str:
        if not self.exists(path):
            return "absent"
        return hashlib.sha256(self._read_bytes(path)).hexdigest()

    def _read_bytes(self, path: str) -> bytes:
        file = self.locate(path)
        with _as_tool_error(path):
            if not file.exists():
                raise ToolError(f"{path} does not exist.")
            if not file.is_file():
                raise ToolError(f"{path} is not a file.")
            if file.stat().st_size > MAX_TEXT_BYTES:
                raise ToolError(f"{path} is over {MAX_TEXT_BYTES // 10**6} MB. Use grep or the shell on it.")
            return file.read_bytes()


@contextmanager
def _as_tool_error(path: str) -> Iterator[None]:
    try:
        yield
    except (OSError, RuntimeError, ValueError) as error:
        cause = getattr(error, "strerror", None) or "not a valid path"
        raise ToolError(f"Cannot use {path}: {cause}.") from None
