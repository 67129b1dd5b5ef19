"""The user's repository. Pawlwork adds objects and refs of its own to it, and never touches the checkout."""

import os
import secrets
import tempfile
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from functools import cached_property, lru_cache
from pathlib import Path
from typing import NamedTuple

from pawlwork.errors import PawlError
from pawlwork.text import MAX_USER_FILE_BYTES, decode_with_lf, one_line
from pawlwork.workspace.git.command import Git, GitError, run_git
from pawlwork.workspace.git.filters import FilterError, GitFilters, filters_named

SUBMODULE_MODE = "160000"
_IN_USE = "refs/pawl/in-use"
_SIGNING_SECONDS = 300  # A person may have to type a passphrase, or touch a key.
_FALLBACK_IDENTITY = {
    f"GIT_{who}_{what}": value
    for who in ("AUTHOR", "COMMITTER")
    for what, value in (("NAME", "Pawlwork"), ("EMAIL", "pawlwork@localhost"))
}


class SigningError(PawlError):
    pass


class TreeEntry(NamedTuple):
    mode: str
    hash: str


class LineCount(NamedTuple):
    added: int
    removed: int


class _Entries(Mapping[str, TreeEntry]):
    """Rows of `git ls-tree`, each parsed when it is asked for. Of a large tree, few are."""

    def __init__(self, rows: list[str]) -> None:
        self._rows = {row[row.index("\t") + 1 :]: row for row in rows}

    def __getitem__(self, path: str) -> TreeEntry:
        mode, _, name = self._rows[path].partition("\t")[0].split()
        return TreeEntry(mode, name)

    def __contains__(self, path: object) -> bool:
        return path in self._rows

    def __iter__(self) -> Iterator[str]:
        return iter(self._rows)

    def __len__(self) -> int:
        return len(self._rows)

    def with_mode(self, mode: str) -> list[str]:
        return [path for path, row in self._rows.items() if row.startswith(mode)]


@dataclass(frozen=True)
class TreeFiles:
    """The files of one git tree. They are read from git's objects, where no link leads anywhere."""

    git: Git
    tree: str

    @cached_property
    def _entries(self) -> _Entries:
        return _Entries(self.git.records("ls-tree", "-r", "--full-tree", self.tree))

    @property
    def entries(self) -> Mapping[str, TreeEntry]:
        return self._entries

    @cached_property
    def submodules(self) -> dict[str, str]:
        """The commit of each, by its path."""
        return {path: self.entries[path].hash for path in self._entries.with_mode(SUBMODULE_MODE)}

    @cached_property
    def attributes(self) -> dict[str, TreeEntry]:
        """The .gitattributes files."""
        return {path: self.entries[path] for path in self.entries if is_attributes_file(path)}

    @cached_property
    def mentions_filter(self) -> bool:
        if not self.attributes:
            return False
        names = "\n".join(entry.hash for entry in self.attributes.values())
        return b"filter=" in self.git.raw("cat-file", "--batch", stdin=names.encode())

    def text(self, path: str, limit: int = MAX_USER_FILE_BYTES) -> str | None:
        """None for a file that is missing, binary, too large or no regular file."""
        entry = self.entries.get(path)
        data = read_blobs(self.git, [entry], limit).get(entry.hash) if entry else None
        return None if data is None else decode_with_lf(data)

    def paths_containing(self, words: Collection[str], globs: Collection[str] = ()) -> list[str]:
        """The text files in which one of the words occurs."""
        patterns = os.fsencode("\n".join(words))  # As arguments, other users could read them.
        found = self.git.raw("grep", "-zlIFf-", self.tree, "--", *globs, stdin=patterns, ok=(0, 1)) if words else b""
        return [name.partition(":")[2] for name in os.fsdecode(found).split("\0")[:-1]]


def is_attributes_file(path: str) -> bool:
    return path == ".gitattributes" or path.endswith("/.gitattributes")


def read_blobs(git: Git, entries: Collection[TreeEntry], limit: int = MAX_USER_FILE_BYTES) -> dict[str, bytes]:
    """By hash. Links, submodules and files that are too large are left out."""
    wanted = "".join(dict.fromkeys(f"{entry.hash}\n" for entry in entries if entry.mode.startswith("100")))
    rows = [row.split() for row in git.raw("cat-file", "--batch-check", stdin=wanted.encode()).decode().splitlines()]
    sizes = {row[0]: int(row[2]) for row in rows if row[1] == "blob" and int(row[2]) <= limit}
    stream, start, blobs = git.raw("cat-file", "--batch", stdin="\n".join(sizes).encode()), 0, {}
    for name, size in sizes.items():
        start = stream.index(b"\n", start) + 1
        blobs[name] = stream[start : start + size]
        start += size + 1
    return blobs


@lru_cache(maxsize=16)
def _files(git: Git, tree: str) -> TreeFiles:
    """Listing a large tree is slow, and a tree never changes."""
    return TreeFiles(git, tree)


@lru_cache(maxsize=64)
def _tree_of(git: Git, commit: str) -> str:
    return git("rev-parse", f"{commit}^{{tree}}")


def _is_running(process: int) -> bool:
    try:
        os.kill(process, 0)
    except ProcessLookupError:
        return False
    except PermissionError:  # It is another user's.
        pass
    return True


@dataclass(frozen=True)
class Repository:
    root: Path
    git: Git  # On the folder that all worktrees share.
    checkout: Git
    _keepers: list[str] = field(default_factory=list, compare=False, repr=False)  # See `keeping`.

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

    @classmethod
    def find_or_none(cls, start: Path) -> "Repository | None":
        with suppress(PawlError):
            return cls.find(start)
        return None

    @cached_property
    def settings(self) -> dict[str, str]:
        """The user's own, as far as they bear on how a file is converted. Keys are as git prints them."""
        wanted = r"^(filter\..*|core\.(attributesfile|autocrlf|eol|symlinks))$"
        listed = Git(self.checkout.folder).raw("config", "-z", "--get-regexp", wanted, ok=(0, 1))
        rows = [row.partition("\n") for row in os.fsdecode(listed).split("\0")[:-1]]
        return {key: value for key, _, value in rows}

    def head(self) -> str | None:
        return self.checkout("rev-parse", "--quiet", "--verify", "HEAD^{commit}", ok=(0, 1)) or None

    def tree_of(self, commit: str) -> str:
        """`commit` is a hash, and no name that could move."""
        return _tree_of(self.git, commit)

    def empty_tree(self) -> str:
        return self.git("mktree")

    def files(self, tree: str) -> TreeFiles:
        return _files(self.git, tree)

    def head_files(self) -> TreeFiles:
        return self.files(self.head() or self.empty_tree())

    def uncommitted_paths(self) -> list[str]:
        rows = self.checkout.records("status", "--porcelain", "--no-renames", "--untracked-files=normal")
        # Without its filter, a file that was only touched looks edited.
        filters = GitFilters(self, None)
        doubtful = filters.allowed(filters_named(self.checkout, [row[3:] for row in rows if row.startswith(" M")]))
        touched = set()
        if doubtful:
            with suppress(FilterError), filters.applied(self.checkout, doubtful) as git:
                touched = set(doubtful) - set(git.records("ls-files", "--modified"))
        return [row[3:] for row in rows if row[3:] not in touched]

    def has_merged(self, commit: str) -> bool:
        return self.checkout("merge-base", commit, "HEAD", ok=(0, 1, 128)) == commit

    def ignores(self, path: str) -> bool:
        return bool(self.checkout("check-ignore", "--", f"./{path}", ok=(0, 1, 128)))

    def changed_paths(self, old: str, new: str) -> list[str]:
        return self.git.records("diff-tree", "-r", "--name-only", old, new)

    def line_counts(self, old: str, new: str) -> dict[str, LineCount]:
        """Of each changed file. A binary one has no lines."""
        rows = (row.split("\t", 2) for row in self.git.records("diff-tree", "-r", "--numstat", old, new))
        return {path: LineCount(*(0 if n == "-" else int(n) for n in (more, less))) for more, less, path in rows}

    def diff(self, old: str, new: str, *options: str) -> bytes:
        return self.git.raw("diff-tree", "-r", "-p", "-M", "--no-ext-diff", "--no-textconv", *options, old, new)

    def store_blob(self, data: bytes, mode: str) -> TreeEntry:
        """`data` is in the form that git stores, since no filter is applied."""
        blob = self.git.raw("hash-object", "-w", "--stdin", stdin=data).decode().strip()
        return TreeEntry(mode, self.protect_object(blob))

    def edit_tree(self, tree: str, edits: Mapping[str, TreeEntry | None]) -> str:
        """`tree` with other files at these paths, or none."""
        if not edits:
            return tree
        gone = TreeEntry("0", "0" * len(tree))
        rows = [f"{' '.join(edits[path] or gone)}\t{path}\0" for path in sorted(edits, key=lambda p: bool(edits[p]))]
        with tempfile.TemporaryDirectory() as folder:
            git = replace(self.git, index=Path(folder, "index"))
            git("read-tree", tree)
            git.raw("update-index", "-z", "--index-info", stdin=os.fsencode("".join(rows)))
            return self.protect_object(git("write-tree"))

    def patch_tree(self, tree: str, patch: str) -> str:
        with tempfile.TemporaryDirectory() as folder:
            git = replace(self.git, index=Path(folder, "index"))
            git("read-tree", tree)
            git.raw("apply", "--cached", "--whitespace=nowarn", stdin=f"{patch.removesuffix(chr(10))}\n".encode())
            return self.protect_object(git("write-tree"))

    def commit(
        self,
        tree: str,
        parent: str | None,
        message: str,
        merged: Sequence[str] = (),
        *,
        sign_if_configured: bool = False,
    ) -> str:
        """A commit that no branch points at yet, by the user if git knows who that is.

        One that is `sign_if_configured` is signed if the user's own are.
        """
        known = self.checkout("-c", "user.useConfigOnly=true", "var", "GIT_COMMITTER_IDENT", ok=(0, 128))
        arguments = ["commit-tree", tree, *(word for each in (parent, *merged) if each for word in ("-p", each))]
        identity = {} if known else _FALLBACK_IDENTITY
        if not sign_if_configured or self.checkout("config", "--type=bool", "commit.gpgsign", ok=(0, 1)) != "true":
            return self.checkout.raw(*arguments, stdin=message.encode(), variables=identity).decode().strip()
        try:
            commit = self.checkout.raw(
                *arguments, "--gpg-sign", stdin=message.encode(), variables=identity, timeout=_SIGNING_SECONDS
            )
        except GitError as error:
            if error.is_disk_full:
                raise
            cause = one_line(error.stderr or str(error), 300).rstrip(".")
            raise SigningError(f"git cannot sign the commit ({cause}). Unlock your signing key, then resume.") from None
        return commit.decode().strip()

    @contextmanager
    def protect_from_gc(self, *names: str) -> Iterator[None]:
        """Until the block ends, `git gc` spares these objects, and the trees and files that are made in it."""
        self._keepers.append(folder := f"{_IN_USE}/{os.getpid()}/{secrets.token_hex(4)}/")
        try:
            for name in names:
                self.protect_object(name)
            yield
        finally:
            self._keepers.remove(folder)
            with suppress(GitError):  # A gc may hold the lock on the refs. A later process then drops them.
                self._drop_refs_in_use(folder)

    def protect_object(self, name: str) -> str:
        """Adds an object to what the open `keeping` blocks hold, and returns it."""
        updates = "".join(f"update {folder}{name} {name}\n" for folder in self._keepers)
        if updates:
            self.git.raw("update-ref", "--stdin", stdin=updates.encode())
        return name

    def _drop_refs_in_use(self, folder: str) -> None:
        """Those in `folder`, and those that a killed process left."""
        deletions = ""
        for ref in self.git("for-each-ref", "--format=%(refname)", _IN_USE).splitlines():
            if ref.startswith(folder) or not _is_running(int(ref.split("/")[3])):
                deletions += f"delete {ref}\n"
        self.git.raw("update-ref", "--stdin", stdin=deletions.encode())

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
        has_alternates = (self.git.folder / "objects/info/alternates").exists()
        facts = self.git("count-objects", "-v").splitlines() if has_alternates else []
        borrowed = [line for line in facts if line.startswith("alternate: ")]
        return [self.git.folder / "objects", *(Path(line.removeprefix("alternate: ")) for line in borrowed)]

    def hooks_folder(self) -> Path:
        # Plain `--get` would give back the override that keeps hooks off the host.
        named = self.checkout("config", "--type=path", "--get-all", "core.hooksPath").splitlines()[:-1]
        return self.root / named[-1] if named else self.git.folder / "hooks"

    def git_for(self, tree: Path, index: Path) -> Git:
        return replace(self.git, tree=tree, index=index)
