"""Asks git which files it ignores, on behalf of the knowledge base, which does not run git itself."""

import os
import tempfile
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path, PurePosixPath

from pawlwork.knowledge.ingest.readers.inputs import may_hold_documents
from pawlwork.workflows.knowledge.checkouts import find_working_checkout
from pawlwork.workspace.git.command import run_git


class _IgnoreRules:
    """The ignore rules of one checkout."""

    def __init__(self, root: Path, git_folder: Path) -> None:
        self._root = root
        # Both are named explicitly, since git refuses to discover a checkout that belongs to another user.
        self._options = [f"--git-dir={git_folder}", f"--work-tree={root}"]
        self._tracked: set[str] = set()  # Tracked files, and the folders that they are in.
        for path in self._list("ls-files", "-z"):
            while path and path not in self._tracked:
                self._tracked.add(path)
                path = path.rpartition("/")[0]

    def matching(self, paths: Sequence[Path]) -> list[Path]:
        """Return the paths that a rule matches, whether they are tracked or not."""
        names = "".join(f"./{path.relative_to(self._root)}\0" for path in paths)
        # Without `--no-index`, git would read the whole index again for each path.
        matched = self._list("check-ignore", "--no-index", "-z", "--stdin", stdin=os.fsencode(names))
        return [self._root / PurePosixPath(name) for name in matched]

    def ignored(self, paths: Sequence[Path]) -> list[Path]:
        untracked = [path for path in paths if str(path.relative_to(self._root)) not in self._tracked]
        return self.matching(untracked)

    def _list(self, *arguments: str, stdin: bytes = b"") -> list[str]:
        output = run_git([*self._options, *arguments], self._root, stdin=stdin, ok=(0, 1))
        return os.fsdecode(output).split("\0")[:-1]


def ignored_by_git(folder: Path) -> list[Path]:
    """Return the ignored files and folders below `folder`, each by the rules of its own checkout.

    A .gitignore outside any checkout counts too. If `folder` is itself ignored, its checkout's rules do not apply,
    since a user who names such a folder wants it indexed.
    """
    root = find_working_checkout(folder)
    top_rules = _IgnoreRules(root, root / ".git") if root else None
    if top_rules and folder != root and top_rules.matching([folder]):
        top_rules = None

    ignored: list[Path] = []
    with tempfile.TemporaryDirectory() as scratch:
        # Walk breadth first, so that one call of git checks a whole level of a checkout.
        level = {folder: top_rules}
        while level:
            paths_by_rules: dict[_IgnoreRules | None, list[Path]] = defaultdict(list)
            for parent, rules in level.items():
                if parent != folder and find_working_checkout(parent) == parent:
                    rules = _IgnoreRules(parent, parent / ".git")
                elif not root and not rules:
                    rules = _rules_outside_a_checkout(parent, Path(scratch))
                paths_by_rules[rules] += _list_folder(parent)

            level = {}
            for rules, paths in paths_by_rules.items():
                ignored_here = set(rules.ignored(paths)) if rules and paths else set()
                ignored += ignored_here
                for path in paths:
                    if path not in ignored_here and _can_be_entered(path):
                        level[path] = rules
    return ignored


def _rules_outside_a_checkout(folder: Path, scratch: Path) -> _IgnoreRules | None:
    """Git reads a .gitignore only for a repository, so it is given an empty one."""
    if not os.path.isfile(folder / ".gitignore"):  # noqa: PTH113 - Path.is_file raises if permission is denied.
        return None
    run_git(["init", "--quiet", "--bare", "--template=", str(scratch)], scratch)
    return _IgnoreRules(folder, scratch)


def _list_folder(folder: Path) -> list[Path]:
    try:
        return [path for path in folder.iterdir() if may_hold_documents(path.name)]
    except OSError:
        return []  # The indexer reports a folder that cannot be listed.


def _can_be_entered(path: Path) -> bool:
    return os.access(path, os.X_OK) and path.is_dir() and not path.is_symlink()
