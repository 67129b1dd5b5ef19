"""The difference between two trees, file by file."""

from functools import cached_property

from pawlwork.gate.changes.syntax import SourceFile, language_of
from pawlwork.text import DecodedText, decode, decode_with_lf
from pawlwork.workspace.git.repository import Repository, TreeEntry, read_blobs


class ChangeSide:
    """One side of a change. It holds only the files that differ."""

    def __init__(self, repository: Repository, tree: str) -> None:
        self._repository, self.files = repository, repository.files(tree)
        self.entries: dict[str, TreeEntry] = {}
        self._sources: dict[str, SourceFile | None] = {}
        self._texts: dict[str, str] = {}

    @cached_property
    def _blobs(self) -> dict[str, bytes]:
        return read_blobs(self.files.git, self.entries.values())

    def data(self, path: str) -> bytes | None:
        return self._blobs.get(self.entries[path].hash) if path in self.entries else None

    def text(self, path: str) -> str:
        """Empty for a file that is absent, binary or too large."""
        if path not in self._texts:
            self._texts[path] = decode_with_lf(self.data(path) or b"") or ""
        return self._texts[path]

    def rewritten(self, path: str, text: str) -> TreeEntry:
        """The file with this text, in the encoding that it has and that its first line may declare."""
        saved = decode(self.data(path) or b"") or DecodedText("")
        return self._repository.store_blob(saved.bom + text.encode(saved.encoding, "replace"), self.entries[path].mode)

    def source(self, path: str) -> SourceFile | None:
        if path not in self._sources:
            self._sources[path] = SourceFile(path, self.text(path)) if language_of(path) and self.text(path) else None
        return self._sources[path]


class Change:
    def __init__(self, repository: Repository, base: str, head: str) -> None:
        self.repository = repository
        self.old, self.new = ChangeSide(repository, base), ChangeSide(repository, head)
        self.renamed: dict[str, str] = {}  # The new path, by the old.
        fields = iter(repository.git.records("diff-tree", "-r", "-M", base, head))
        for facts in fields:
            old_mode, new_mode, old_hash, new_hash, status = facts[1:].split()
            old_path = new_path = next(fields)
            if status.startswith("R"):
                new_path = self.renamed[old_path] = next(fields)
            if status != "A":
                self.old.entries[old_path] = TreeEntry(old_mode, old_hash)
            if status != "D":
                self.new.entries[new_path] = TreeEntry(new_mode, new_hash)
        self.paths = sorted({*self.old.entries, *self.new.entries})

    def text_before(self, path: str) -> str:
        """Of any file, changed or not."""
        return self.old.text(path) if path in self.paths else self.new.files.text(path) or ""

    def first_changed_line(self, path: str) -> int:
        old, new = self.old.text(path).splitlines(), self.new.text(path).splitlines()
        differing = (number for number, pair in enumerate(zip(old, new, strict=False), 1) if pair[0] != pair[1])
        return next(differing, max(1, min(len(old) + 1, len(new))))
