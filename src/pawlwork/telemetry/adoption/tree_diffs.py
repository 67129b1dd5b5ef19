"""Lists the files that differ within each of many pairs of trees, with one git process."""

import os
from collections.abc import Collection, Iterable, Sequence

from pawlwork.telemetry.adoption.blob_diffs import BlobPair
from pawlwork.workspace.git.command import Git
from pawlwork.workspace.git.tree_files import SUBMODULE_MODE

# Git holds every entry of a tree against each pathspec, so with more of them it is quicker to read every path.
_MAX_PATHSPECS = 50
_NO_BLOB_MODES = ("000000", SUBMODULE_MODE)

FileChanges = dict[str, BlobPair]  # By path.


def resolve_trees(git: Git, hashes: Iterable[str]) -> dict[str, str]:
    """The tree of each commit or tree. One that is gone is left out."""
    names = [name for name in dict.fromkeys(hashes) if name.isalnum()]
    questions = "".join(f"{name}^{{tree}}\n" for name in names)
    answers = git.raw("cat-file", "--batch-check=%(objectname)", "--buffer", stdin=questions.encode()).decode()
    return {name: tree for name, tree in zip(names, answers.splitlines(), strict=True) if tree.isalnum()}


def diff_trees(git: Git, pairs: Sequence[tuple[str, str]], paths: Collection[str] = ()) -> list[FileChanges]:
    """The changes for each pair. If `paths` are given, changes to other paths may be left out."""
    pathspecs = []
    if len(paths) <= _MAX_PATHSPECS:
        pathspecs = [f":(literal){path}" for path in paths]
    questions = "".join(f"{old} {new}\n" for old, new in pairs)
    output = git.raw("diff-tree", "--stdin", "-r", "-z", "--", *pathspecs, stdin=questions.encode())

    # Git repeats each pair on a line. Then each file has a record of its modes and hashes, and one of its path.
    diffs: list[FileChanges] = []
    records = iter(os.fsdecode(output).split("\0"))
    for record in records:
        *repeated_pairs, file_record = record.split("\n")
        diffs += [{} for _ in repeated_pairs]
        if file_record:
            old_mode, new_mode, old, new, _ = file_record.removeprefix(":").split()
            diffs[-1][next(records)] = BlobPair(_blob(old_mode, old), _blob(new_mode, new))
    return diffs


def _blob(mode: str, name: str) -> str:
    return "" if mode in _NO_BLOB_MODES else name
