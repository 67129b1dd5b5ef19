"""The difference between two trees, file by file."""

from functools import cached_property

from pawlwork.gate.changes.syntax import SourceFile, language_of
from pawlwork.text import DecodedText, decode, decode_with_lf
from pawlwork.toolchains.globs import match_globs
from pawlwork.toolchains.manifests import manifest_globs
from pawlwork.workspace.git.repository import Repository
from pawlwork.workspace.git.tree_files import TreeEntry, read_blobs


class ChangeSide:
    """The old or the new side of a change. `files` is the whole tree. Everything else covers only changed files."""

    def __init__(self, repository: Repository, tree: str) -> None:
        self._repository = repository
        self.files = repository.files(tree)
        self.entries: dict[str, TreeEntry] = {}
        self._sources: dict[str, SourceFile] = {}
        self._texts: dict[str, str] = {}

    def data(self, path: str) -> bytes | None:
        """None for a file that is absent, unchanged, not a regular file, or larger than `MAX_USER_FILE_BYTES`."""
        if path not in self.entries:
            return None
        return self._blobs.get(self.entries[path].hash)

    def text(self, path: str) -> str:
        """Empty for a file that is absent, binary or too large."""
        if path not in self._texts:
            self._texts[path] = decode_with_lf(self.data(path) or b"") or ""
        return self._texts[path]

    def source(self, path: str) -> SourceFile | None:
        """None unless the file has text in a language that can be parsed."""
        if path not in self._sources and language_of(path) and self.text(path):
            self._sources[path] = SourceFile(path, self.text(path))
        return self._sources.get(path)

    def with_text(self, path: str, text: str) -> TreeEntry:
        """Stores the file with this text. It keeps its encoding, which its first line may declare."""
        original = decode(self.data(path) or b"") or DecodedText("")
        data = original.bom + text.encode(original.encoding, "replace")
        entry = self.files.entries.get(path)
        return self._repository.store_blob(data, entry.mode if entry else "100644")

    @cached_property
    def _blobs(self) -> dict[str, bytes]:
        return read_blobs(self.files.git, self.entries.values())


class Change:
    def __init__(self, repository: Repository, base: str, head: str) -> None:
        self.repository = repository
        # A renamed file is in `old.entries` under its old path, and in `new.entries` under its new one.
        self.old = ChangeSide(repository, base)
        self.new = ChangeSide(repository, head)
        self.renamed: dict[str, str] = {}  # The new path, by the old.

        # For each file, git prints a header and a path. A rename has a second path.
        records = iter(repository.git.records("diff-tree", "-r", "-M", base, head))
        for header in records:
            old_mode, new_mode, old_hash, new_hash, status = header[1:].split()
            old_path = next(records)
            new_path = old_path
            if status.startswith("R"):
                new_path = next(records)
                self.renamed[old_path] = new_path
            if status != "A":
                self.old.entries[old_path] = TreeEntry(old_mode, old_hash)
            if status != "D":
                self.new.entries[new_path] = TreeEntry(new_mode, new_hash)
        self.paths = sorted({*self.old.entries, *self.new.entries})

    @cached_property
    def manifest_paths(self) -> list[str]:
        """The changed files that declare or lock dependencies."""
        return match_globs(self.paths, manifest_globs())

    def text_before(self, path: str) -> str:
        """The base's text of any file, changed or not."""
        if path in self.paths:
            return self.old.text(path)
        return self.new.files.text(path) or ""

    def line_diff(self, old_path: str, new_path: str) -> bytes:
        """Git's hunks between two changed files, without context."""
        blobs = [self.old.entries[old_path].hash, self.new.entries[new_path].hash]
        return self.repository.git.raw("diff", "--no-ext-diff", "--text", "--ignore-space-at-eol", "-U0", *blobs)

    def first_changed_line(self, path: str) -> int:
        old_lines = self.old.text(path).splitlines()
        new_lines = self.new.text(path).splitlines()
        for number, (old_line, new_line) in enumerate(zip(old_lines, new_lines, strict=False), 1):
            if old_line != new_line:
                return number
        # Lines were only added or removed at the end.
        return max(1, min(len(old_lines) + 1, len(new_lines)))
