"""The user's repository. Pawlwork adds objects and refs of its own to it, and never touches the checkout."""

import os
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from pawlwork.errors import PawlError
from pawlwork.text import MAX_USER_FILE_BYTES, plain_lines
from pawlwork.workspace.git import Git, GitError, run_git

SUBMODULE_MODE = "160000"
_FALLBACK_IDENTITY = {
    f"GIT_{who}_{what}": value
    for who in ("AUTHOR", "COMMITTER")
    for what, value in (("NAME", "Pawlwork"), ("EMAIL", "pawlwork@localhost"))
}


class TreeEntry(NamedTuple):
    mode: str
    hash: str


@dataclass(frozen=True)
class Files:
    """The files of one git tree. They are read from git's objects, where no link leads anywhere."""

    git: Git
    tree: str

    @cached_property
    def entries(self) -> dict[str, TreeEntry]:
        rows = (row.split("\t", 1) for row in self.git.entries("ls-tree", "-r", "--full-tree", self.tree))
        return {path: TreeEntry(*facts.split()[::2]) for facts, path in rows}

    def text(self, path: str) -> str | None:
        """None for a file that is missing, binary, too large or no regular file."""
        entry = self.entries.get(path)
        if not entry or not entry.mode.startswith("100"):
            return None
        if int(self.git("cat-file", "-s", entry.hash)) > MAX_USER_FILE_BYTES:
            return None
        return plain_lines(self.git.raw("cat-file", "blob", entry.hash))


@dataclass(frozen=True)
class Repository:
    root: Path
    git: Git  # On the folder that all worktrees share.
    checkout: Git

    @classmethod
    def find(cls, start: Path) -> "Repository":
        query = ["rev-parse", "--path-format=absolute", "--show-toplevel", "--git-common-dir", "--git-dir"]
        if not start.is_dir():
            raise PawlError(f"The repository at {start} is gone. Put it back to go on.")
        try:
            root, shared, own = map(Path, os.fsdecode(run_git(query, start)).splitlines())
        except GitError as error:
            if "dubious ownership" in str(error):
                raise
            raise PawlError(f"{start} is not inside a git checkout. Go into one, or run `git init`.") from None
        except ValueError:
            raise PawlError("Pawlwork needs git 2.31 or later. Upgrade git.") from None
        names = Git(own)("config", "--name-only", "--get-regexp", r"^filter\.", ok=(0, 1)).splitlines()
        filters = tuple(sorted({name.removeprefix("filter.").rpartition(".")[0] for name in names}))
        return cls(root, Git(shared, filters), Git(own, filters, root))

    def head(self) -> str | None:
        return self.checkout("rev-parse", "--quiet", "--verify", "HEAD^{commit}", ok=(0, 1)) or None

    def tree_of(self, commit: str) -> str:
        return self.git("rev-parse", f"{commit}^{{tree}}")

    def empty_tree(self) -> str:
        return self.git("mktree")

    def files(self, tree: str) -> Files:
        return Files(self.git, tree)

    def uncommitted(self) -> list[str]:
        rows = self.checkout.entries("status", "--porcelain", "--no-renames", "--untracked-files=normal")
        return [row[3:] for row in rows]

    def changed(self, old: str, new: str) -> list[str]:
        return self.git.entries("diff-tree", "-r", "--name-only", old, new)

    def diff(self, old: str, new: str, *options: str) -> bytes:
        return self.git.raw("diff-tree", "-r", "-p", "-M", "--no-ext-diff", "--no-textconv", *options, old, new)

    def commit(self, tree: str, parent: str | None, message: str) -> str:
        """A commit that no branch points at yet, by the user if git knows who that is."""
        known = self.checkout("-c", "user.useConfigOnly=true", "var", "GIT_COMMITTER_IDENT", ok=(0, 128))
        arguments = ["commit-tree", tree, *(["-p", parent] if parent else [])]
        identity = {} if known else _FALLBACK_IDENTITY
        return self.checkout.raw(*arguments, feed=message.encode(), variables=identity).decode().strip()

    def resolve(self, ref: str) -> str | None:
        return self.git("rev-parse", "--quiet", "--verify", ref, ok=(0, 1)) or None

    def set_ref(self, ref: str, target: str) -> None:
        self.git("update-ref", ref, target)

    def submodule(self, path: str, commit: str) -> "Repository | None":
        """The submodule at `path`, if the checkout has that commit of it."""
        if not (self.root / path / ".git").exists():
            return None
        inner = Repository.find(self.root / path)
        return inner if inner.resolve(f"{commit}^{{commit}}") else None

    def object_folders(self) -> list[Path]:
        borrowed = [line for line in self.git("count-objects", "-v").splitlines() if line.startswith("alternate: ")]
        return [self.git.folder / "objects", *(Path(line.removeprefix("alternate: ")) for line in borrowed)]

    def hooks_folder(self) -> Path:
        # Plain `--get` would give back the override that keeps hooks off the host.
        named = self.checkout("config", "--type=path", "--get-all", "core.hooksPath").splitlines()[:-1]
        return self.root / named[-1] if named else self.git.folder / "hooks"

    def git_for(self, tree: Path, index: Path) -> Git:
        return replace(self.git, tree=tree, index=index)
