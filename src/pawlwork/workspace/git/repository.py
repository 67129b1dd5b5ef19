"""The user's repository. Pawlwork adds its own objects and refs to it, and never touches the checkout."""

import os
import secrets
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from functools import cached_property, lru_cache
from pathlib import Path
from typing import NamedTuple

from pawlwork.errors import PawlError
from pawlwork.text import one_line
from pawlwork.workspace.git.command import Git, GitError, run_git, split_records
from pawlwork.workspace.git.tree_files import TreeEntry, TreeFiles

_IN_USE_REFS = "refs/pawl/in-use"
_SIGNING_TIMEOUT = 300  # The user may have to type a passphrase, or touch a hardware key.
_FALLBACK_IDENTITY = {
    "GIT_AUTHOR_NAME": "Pawlwork",
    "GIT_AUTHOR_EMAIL": "pawlwork@localhost",
    "GIT_COMMITTER_NAME": "Pawlwork",
    "GIT_COMMITTER_EMAIL": "pawlwork@localhost",
}


class SigningError(PawlError):
    pass


class LineCount(NamedTuple):
    added: int
    removed: int


def set_index_entries(git: Git, entries: Mapping[str, TreeEntry]) -> None:
    """Git then knows nothing about these files on disk, so it reads each of them again."""
    if not entries:
        return
    rows = "".join(f"{entry.mode} {entry.hash}\t{path}\0" for path, entry in entries.items())
    git.raw("update-index", "-z", "--index-info", stdin=os.fsencode(rows))


@dataclass(frozen=True)
class Repository:
    root: Path
    git: Git  # Runs on the git folder that all worktrees share.
    checkout: Git  # Runs on the user's own worktree.
    # A prefix of refs for each `protect_from_gc` block that is open.
    _protecting_prefixes: list[str] = field(default_factory=list, compare=False, repr=False)

    @classmethod
    def find(cls, start: Path) -> "Repository":
        if not start.is_dir():
            raise PawlError(f"The repository at {start} is gone. Put it back to go on.")
        query = ["rev-parse", "--path-format=absolute", "--show-toplevel", "--git-common-dir", "--git-dir"]
        try:
            lines = os.fsdecode(run_git(query, start)).splitlines()
            root, shared_folder, worktree_folder = map(Path, lines)
        except GitError as error:
            if "dubious ownership" in str(error):
                raise
            raise PawlError(f"{start} is not inside a git checkout. Go into one, or run `git init`.") from None
        except ValueError:
            raise PawlError("Pawlwork needs git 2.31 or later. Upgrade git.") from None
        filters = _configured_filter_names(Git(worktree_folder))
        return cls(root, Git(shared_folder, filters), Git(worktree_folder, filters, root))

    @classmethod
    def find_or_none(cls, start: Path) -> "Repository | None":
        try:
            return cls.find(start)
        except PawlError:
            return None

    def git_for(self, tree: Path, index: Path) -> Git:
        return replace(self.git, tree=tree, index=index)

    # The checkout and its configuration

    @cached_property
    def settings(self) -> dict[str, str]:
        """The user's git configuration, as far as it affects how a file is converted. Keys are as git prints them."""
        key_pattern = r"^(filter\..*|core\.(attributesfile|autocrlf|eol|symlinks))$"
        output = Git(self.checkout.folder).raw("config", "-z", "--get-regexp", key_pattern, ok=(0, 1))
        settings = {}
        for record in split_records(output):
            key, _, value = record.partition("\n")
            settings[key] = value
        return settings

    def head(self) -> str | None:
        return self.checkout("rev-parse", "--quiet", "--verify", "HEAD^{commit}", ok=(0, 1)) or None

    def head_files(self) -> TreeFiles:
        return self.files(self.head() or self.empty_tree())

    def has_tree(self, name: str) -> bool:
        """`name` is a tree or a commit."""
        return bool(self.resolve(f"{name}^{{tree}}"))

    def has_merged(self, commit: str) -> bool:
        return self.checkout("merge-base", commit, "HEAD", ok=(0, 1, 128)) == commit

    def ignores(self, path: str) -> bool:
        return bool(self.checkout("check-ignore", "--", f"./{path}", ok=(0, 1, 128)))

    def submodule(self, path: str, commit: str) -> "Repository | None":
        """The submodule at `path`, if the checkout has that commit of it."""
        if not (self.root / path / ".git").exists():
            return None
        submodule = Repository.find(self.root / path)
        if not submodule.resolve(f"{commit}^{{commit}}"):
            return None
        return submodule

    def object_folders(self) -> list[Path]:
        """The repository's own object folder, and its alternates."""
        folders = [self.git.folder / "objects"]
        if (self.git.folder / "objects/info/alternates").exists():
            for line in self.git("count-objects", "-v").splitlines():
                if line.startswith("alternate: "):
                    folders.append(Path(line.removeprefix("alternate: ")))
        return folders

    def hooks_folder(self) -> Path:
        # The last value is the override that keeps hooks from running on the host, so `--get` would not do.
        configured = self.checkout("config", "--type=path", "--get-all", "core.hooksPath").splitlines()[:-1]
        if configured:
            return self.root / configured[-1]
        return self.git.folder / "hooks"

    # Reading objects

    def tree_of(self, commit: str) -> str:
        """The result is cached, so `commit` must be a hash and not a name that could move."""
        return _cached_tree_of(self.git, commit)

    def empty_tree(self) -> str:
        return self.git("mktree")

    def files(self, tree: str) -> TreeFiles:
        return _cached_tree_files(self.git, tree)

    def changed_paths(self, old: str, new: str) -> list[str]:
        return self.git.records("diff-tree", "-r", "--name-only", old, new)

    def line_counts(self, old: str, new: str) -> dict[str, LineCount]:
        """The added and removed lines of each changed file. A binary file has none."""
        counts = {}
        for record in self.git.records("diff-tree", "-r", "--numstat", old, new):
            added, removed, path = record.split("\t", 2)
            if added == "-":
                counts[path] = LineCount(0, 0)
            else:
                counts[path] = LineCount(int(added), int(removed))
        return counts

    def diff(self, old: str, new: str, *options: str) -> bytes:
        return self.git.raw("diff-tree", "-r", "-p", "-M", "--no-ext-diff", "--no-textconv", *options, old, new)

    # Writing objects

    def store_blob(self, data: bytes, mode: str) -> TreeEntry:
        """No filter is applied, so `data` must be in the form that git stores."""
        blob = self.git.raw("hash-object", "-w", "--stdin", stdin=data).decode().strip()
        return TreeEntry(mode, self.protect_object(blob))

    def edit_tree(self, tree: str, edits: Mapping[str, TreeEntry | None]) -> str:
        """A copy of `tree` with these entries. None deletes a path."""
        if not edits:
            return tree
        # Deletions come first, so that a file can replace a folder.
        deletion = TreeEntry("0", "0" * len(tree))
        entries = {path: deletion for path, entry in edits.items() if not entry}
        entries |= {path: entry for path, entry in edits.items() if entry}
        with self._temporary_index(tree) as git:
            set_index_entries(git, entries)
            return self.protect_object(git("write-tree"))

    def patch_tree(self, tree: str, patch: str) -> str:
        """A copy of `tree` with the patch applied."""
        patch = patch.removesuffix("\n") + "\n"
        with self._temporary_index(tree) as git:
            git.raw("apply", "--cached", "--whitespace=nowarn", stdin=patch.encode())
            return self.protect_object(git("write-tree"))

    @contextmanager
    def _temporary_index(self, tree: str) -> Iterator[Git]:
        with tempfile.TemporaryDirectory() as folder:
            git = replace(self.git, index=Path(folder, "index"))
            git("read-tree", tree)
            yield git

    def commit(
        self,
        tree: str,
        parent: str | None,
        message: str,
        merged: Sequence[str] = (),
        *,
        sign_if_configured: bool = False,
    ) -> str:
        """Create a commit that no branch points at yet. Its author is the user, if git knows who that is."""
        user_identity = self.checkout("-c", "user.useConfigOnly=true", "var", "GIT_COMMITTER_IDENT", ok=(0, 128))
        variables = {} if user_identity else _FALLBACK_IDENTITY
        arguments = ["commit-tree", tree]
        for parent_commit in (parent, *merged):
            if parent_commit:
                arguments += ["-p", parent_commit]
        if sign_if_configured and self._signs_commits():
            output = self._run_signed(arguments, message, variables)
        else:
            output = self.checkout.raw(*arguments, stdin=message.encode(), variables=variables)
        return output.decode().strip()

    def _signs_commits(self) -> bool:
        return self.checkout("config", "--type=bool", "commit.gpgsign", ok=(0, 1)) == "true"

    def _run_signed(self, arguments: list[str], message: str, variables: Mapping[str, str]) -> bytes:
        try:
            return self.checkout.raw(
                *arguments, "--gpg-sign", stdin=message.encode(), variables=variables, timeout=_SIGNING_TIMEOUT
            )
        except GitError as error:
            if error.is_disk_full:
                raise
            cause = one_line(error.stderr or str(error), 300).rstrip(".")
            raise SigningError(f"git cannot sign the commit ({cause}). Unlock your signing key, then resume.") from None

    # Refs

    def resolve(self, ref: str) -> str | None:
        return self.git("rev-parse", "--quiet", "--verify", ref, ok=(0, 1)) or None

    def set_ref(self, ref: str, target: str) -> None:
        self.git("update-ref", ref, target)

    @contextmanager
    def protect_from_gc(self, *names: str) -> Iterator[None]:
        """Until the block ends, `git gc` keeps these objects, and the trees and blobs that are created in it."""
        prefix = f"{_IN_USE_REFS}/{os.getpid()}/{secrets.token_hex(4)}/"
        self._protecting_prefixes.append(prefix)
        try:
            for name in names:
                self.protect_object(name)
            yield
        finally:
            self._protecting_prefixes.remove(prefix)
            with suppress(GitError):  # A gc may hold the lock on the refs. A later process then deletes them.
                self._delete_protecting_refs(prefix)

    def protect_object(self, name: str) -> str:
        """Add an object to every `protect_from_gc` block that is open. Returns its name."""
        updates = "".join(f"update {prefix}{name} {name}\n" for prefix in self._protecting_prefixes)
        if updates:
            self.git.raw("update-ref", "--stdin", stdin=updates.encode())
        return name

    def _delete_protecting_refs(self, prefix: str) -> None:
        """Delete the refs with this prefix, and those that a killed process left."""
        deletions = ""
        for ref in self.git("for-each-ref", "--format=%(refname)", _IN_USE_REFS).splitlines():
            owner_pid = int(ref.split("/")[3])
            if ref.startswith(prefix) or not _is_running(owner_pid):
                deletions += f"delete {ref}\n"
        self.git.raw("update-ref", "--stdin", stdin=deletions.encode())


def _configured_filter_names(git: Git) -> tuple[str, ...]:
    keys = git("config", "--name-only", "--get-regexp", r"^filter\.", ok=(0, 1)).splitlines()
    names = {key.removeprefix("filter.").rpartition(".")[0] for key in keys}
    return tuple(sorted(names))


@lru_cache(maxsize=16)
def _cached_tree_files(git: Git, tree: str) -> TreeFiles:
    """Listing a large tree is slow, and a tree never changes."""
    return TreeFiles(git, tree)


@lru_cache(maxsize=64)
def _cached_tree_of(git: Git, commit: str) -> str:
    return git("rev-parse", f"{commit}^{{tree}}")


def _is_running(pid: int) -> bool:
    try:
        os.kill(pid, 0)
    except ProcessLookupError:
        return False
    except PermissionError:  # It belongs to another user.
        return True
    return True
