"""Reads the files of a git tree, with no checkout."""

import os
import posixpath
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from pawlwork.text import MAX_USER_FILE_BYTES, decode_with_lf
from pawlwork.workspace.git.command import Git, split_records

SUBMODULE_MODE = "160000"
_LINK_MODE = "120000"
_MAX_LINKS_FOLLOWED = 5


class TreeEntry(NamedTuple):
    mode: str
    hash: str

    @property
    def is_regular_file(self) -> bool:
        """False for a link and for a submodule."""
        return self.mode.startswith("100")


class _TreeEntries(Mapping[str, TreeEntry]):
    """The rows of `git ls-tree`, by path. Each is parsed on demand, since few rows of a large tree are ever used."""

    def __init__(self, rows: list[str]) -> None:
        self._rows = {row[row.index("\t") + 1 :]: row for row in rows}

    def __getitem__(self, path: str) -> TreeEntry:
        mode, _, object_name = self._rows[path].partition("\t")[0].split()
        return TreeEntry(mode, object_name)

    def __contains__(self, path: object) -> bool:
        return path in self._rows

    def __iter__(self) -> Iterator[str]:
        return iter(self._rows)

    def __len__(self) -> int:
        return len(self._rows)

    def paths_with_mode(self, mode: str) -> list[str]:
        return [path for path, row in self._rows.items() if row.startswith(mode)]


@dataclass(frozen=True)
class TreeFiles:
    """The files of one git tree. They are read from git's objects, so no link is ever followed."""

    git: Git
    tree: str

    @cached_property
    def _entries(self) -> _TreeEntries:
        return _TreeEntries(self.git.records("ls-tree", "-r", "--full-tree", self.tree))

    @property
    def entries(self) -> Mapping[str, TreeEntry]:
        return self._entries

    @cached_property
    def submodules(self) -> dict[str, str]:
        """The commit of each submodule, by its path."""
        return {path: self.entries[path].hash for path in self._entries.paths_with_mode(SUBMODULE_MODE)}

    @cached_property
    def attributes(self) -> dict[str, TreeEntry]:
        """The .gitattributes files."""
        return {path: self.entries[path] for path in self.entries if is_attributes_file(path)}

    @cached_property
    def mentions_filter(self) -> bool:
        if not self.attributes:
            return False
        hashes = "\n".join(entry.hash for entry in self.attributes.values())
        return b"filter=" in self.git.raw("cat-file", "--batch", stdin=hashes.encode())

    def text(self, path: str, limit: int = MAX_USER_FILE_BYTES) -> str | None:
        """None for a file that is missing, binary, too large or not a regular file."""
        entry = self.entries.get(path)
        if not entry:
            return None
        if (path, limit) not in self._texts:
            data = read_blobs(self.git, [entry], limit).get(entry.hash)
            self._texts[path, limit] = None if data is None else decode_with_lf(data)
        return self._texts[path, limit]

    def follow_links(self, path: str) -> str:
        """The path that a link leads to. That of a link out of the tree is no entry."""
        for _ in range(_MAX_LINKS_FOLLOWED):
            entry = self.entries.get(path)
            if not entry or entry.mode != _LINK_MODE:
                break
            target = os.fsdecode(self.git.raw("cat-file", "blob", entry.hash))
            path = posixpath.normpath(posixpath.join(posixpath.dirname(path), target))
        return path

    @cached_property
    def _texts(self) -> dict[tuple[str, int], str | None]:
        """Detection asks for the same few manifests again and again."""
        return {}

    def paths_containing(self, words: Collection[str], globs: Collection[str] = ()) -> list[str]:
        """The text files in which one of the words occurs."""
        if not words:
            return []
        patterns = os.fsencode("\n".join(words))  # They may be secrets, and other users can read arguments.
        output = self.git.raw("grep", "-zlIFf-", self.tree, "--", *globs, stdin=patterns, ok=(0, 1))
        return [record.partition(":")[2] for record in split_records(output)]


def is_attributes_file(path: str) -> bool:
    return path == ".gitattributes" or path.endswith("/.gitattributes")


def read_blobs(git: Git, entries: Collection[TreeEntry], limit: int = MAX_USER_FILE_BYTES) -> dict[str, bytes]:
    """The contents by hash. Links, submodules and files over the limit are left out."""
    hashes = dict.fromkeys(entry.hash for entry in entries if entry.is_regular_file)
    listing = git.raw("cat-file", "--batch-check", stdin="\n".join(hashes).encode())
    sizes = {}
    for line in listing.decode().splitlines():
        fields = line.split()  # The hash, the type and the size. A missing object has no size.
        if fields[1] == "blob" and int(fields[2]) <= limit:
            sizes[fields[0]] = int(fields[2])

    # Each object in the output is a header line, the content and a newline.
    output = git.raw("cat-file", "--batch", stdin="\n".join(sizes).encode())
    blobs = {}
    position = 0
    for blob_hash, size in sizes.items():
        start = output.index(b"\n", position) + 1
        blobs[blob_hash] = output[start : start + size]
        position = start + size + 1
    return blobs
