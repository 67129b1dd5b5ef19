"""Compares thousands of pairs of blobs with a few git processes.

Git compares only one pair of blobs at a time, but any number inside two trees. So each side's blobs are put into a
tree, under their numbers. Those trees are kept in a temporary folder, and the repository is not written to.
"""

import re
import tempfile
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from pawlwork.workspace.git.command import Git, GitError

_PAIRS_PER_PROCESS = 500  # It bounds the size of the patch in memory.
_FILE_HEADER = re.compile(r"^diff --git a/(\d+) b/\d+$", re.M)
_HUNK = re.compile(r"\n@@ -\S+ \+(\d+)[^\n]*(?:\n[-\\][^\n]*)*+((?:\n\+[^\n]*)++)")
_LETTER_OR_DIGIT = re.compile(r"[^\W_]")


class BlobPair(NamedTuple):
    """A side is "" where there is no file."""

    old: str
    new: str


AddedLines = dict[int, str]  # By their numbers in the new blob.


class BlobDiffs:
    def __init__(self, git: Git) -> None:
        self._git = git
        self.added: dict[BlobPair, AddedLines] = {}  # A pair with a blob that is gone is left out.

    def compare(self, pairs: Iterable[BlobPair]) -> None:
        different = []
        for pair in dict.fromkeys(pairs):
            if pair.new in ("", pair.old):
                self.added[pair] = {}
            elif pair not in self.added:
                different.append(pair)
        with tempfile.TemporaryDirectory() as folder:
            for start in range(0, len(different), _PAIRS_PER_PROCESS):
                self.added |= _diff_batch(self._git, folder, different[start : start + _PAIRS_PER_PROCESS])


def _diff_batch(git: Git, folder: str, pairs: Sequence[BlobPair]) -> dict[BlobPair, AddedLines]:
    old_tree = _write_tree(git, folder, [pair.old for pair in pairs])
    new_tree = _write_tree(git, folder, [pair.new for pair in pairs])
    arguments = ["diff-tree", "-p", "-U0", "--no-ext-diff", "--no-textconv", old_tree, new_tree]
    try:
        patch = git.raw(*arguments, variables={"GIT_ALTERNATE_OBJECT_DIRECTORIES": folder})
    except GitError:  # Each half is tried alone, to find the pairs that can be read.
        if len(pairs) == 1:
            return {}
        middle = len(pairs) // 2
        return _diff_batch(git, folder, pairs[:middle]) | _diff_batch(git, folder, pairs[middle:])
    pieces = _FILE_HEADER.split(patch.decode(errors="replace"))
    added = {}
    for number, file_patch in zip(pieces[1::2], pieces[2::2], strict=True):
        added[pairs[int(number)]] = _added_lines(file_patch)
    return added


def _write_tree(git: Git, folder: str, blobs: Sequence[str]) -> str:
    """`git mktree` would look every blob up, which takes as long as the comparison."""
    entries = [b"100644 %06d\0%s" % (number, bytes.fromhex(blob)) for number, blob in enumerate(blobs) if blob]
    arguments = ["hash-object", "-w", "-t", "tree", "--stdin"]
    output = git.raw(*arguments, stdin=b"".join(entries), variables={"GIT_OBJECT_DIRECTORY": folder})
    return output.decode().strip()


def _added_lines(patch: str) -> AddedLines:
    """Leaves out lines without a letter or a digit, such as a lone brace, which would match by chance."""
    added = {}
    for first_number, lines in _HUNK.findall(patch):
        for number, line in enumerate(lines.split("\n")[1:], int(first_number)):
            if _LETTER_OR_DIGIT.search(line):
                added[number] = line.removeprefix("+")
    return added
