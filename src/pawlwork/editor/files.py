"""The editor's files, as its tools see them from the host: only inside the worktree, never in `.git`."""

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


@contextmanager
def _explained(path: str) -> Iterator[None]:
    try:
        yield
    except (OSError, RuntimeError, ValueError) as error:
        raise ToolError(f"Cannot use {path}: {getattr(error, 'strerror', None) or 'not a valid path'}.") from None


class WorktreeFiles:
    def __init__(self, tree: Tree) -> None:
        self.tree = tree

    def locate(self, path: str) -> Path:
        """No sandboxed process outlives its command, so no link can change between this and its use."""
        root = self.tree.path.resolve()
        with _explained(path):
            file = (root / path).resolve()
        if not file.is_relative_to(root):
            raise ToolError(f"Refused: {path} is outside the worktree. Use a path from the repository's root.")
        if ".git" in (part.lower() for part in (*file.relative_to(root).parts, *Path(path).parts[-1:])):
            raise ToolError(f"Refused: {path} belongs to git. Pawlwork makes the commits.")
        return file

    def relative(self, path: str) -> str:
        return str(self.locate(path).relative_to(self.tree.path.resolve()))

    def exists(self, path: str) -> bool:
        with _explained(path):
            return self.locate(path).exists()

    def read(self, path: str) -> DecodedText:
        if (decoded := decode(self._bytes(path))) is None:
            raise ToolError(f"{path} is not a text file.")
        return decoded

    def text_or_none(self, path: str) -> str | None:
        try:
            return self.read(path).text.replace("\r\n", "\n")
        except ToolError:
            return None

    def _bytes(self, path: str) -> bytes:
        file = self.locate(path)
        with _explained(path):
            if not file.is_file():
                raise ToolError(f"{path} is not a file." if file.exists() else f"{path} does not exist.")
            if file.stat().st_size > MAX_TEXT_BYTES:
                raise ToolError(f"{path} is over {MAX_TEXT_BYTES // 10**6} MB. Use grep or the shell on it.")
            return file.read_bytes()

    def write(self, path: str, text: str) -> None:
        """A file that exists keeps its encoding and its line ends."""
        old = decode(self._bytes(path)) if self.exists(path) else None
        if old and "\r" in old.text:
            text = with_line_ends_of(old.text, text, most_common_line_end(old.text))
        self.store(path, old or DecodedText(""), text)

    def store(self, path: str, like: DecodedText, text: str) -> None:
        try:
            data = like.encode(text)
        except UnicodeEncodeError as error:
            character = error.object[error.start]
            raise ToolError(f"{path} is in {like.encoding}, which has no {character!r}. Use an escape.") from None
        with _explained(path):
            write_atomically(self.locate(path), data, self.tree.private_folder)

    def fingerprint(self, path: str) -> str:
        return hashlib.sha256(self._bytes(path)).hexdigest() if self.exists(path) else "absent"
