"""A folder that holds one git tree: it can be reset to a tree, and snapshotted into one."""

import hashlib
import os
import stat
from collections.abc import Callable, Collection, Iterable
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from pawlwork.text import one_line
from pawlwork.workspace.filesystem import is_inside, make_writable, remove_path
from pawlwork.workspace.git.command import GitError, path_list
from pawlwork.workspace.git.command import literal_pattern as literal_pattern
from pawlwork.workspace.git.filters import LFS, GitFilters, filters_named, is_in_stored_form, is_known
from pawlwork.workspace.git.index import Staging, index_entries, set_entries
from pawlwork.workspace.git.repository import Repository, TreeFiles

# Never part of a change, also where a repository has no .gitignore to say so.
ALWAYS_IGNORED = (
    "__pycache__/",
    "*.pyc",
    "*.egg-info/",
    ".pytest_cache/",
    ".mypy_cache/",
    ".ruff_cache/",
    "node_modules/",
    "/.venv/",
    ".DS_Store",
)


@dataclass(frozen=True)
class Snapshot:
    tree: str
    refused: list[str]  # What was left out. Each begins with the path, and gives the reason.


class Tree:
    def __init__(self, repository: Repository, path: Path, private: Path) -> None:
        """`private` holds what belongs to the tree and must be out of its reach, such as its index."""
        self.repository, self.path, self.private_folder = repository, path, private
        self.index = private / "index"
        self.git = repository.git_for(path, self.index)
        # The commit whose attributes say which filters may run. If it is None, the checkout's HEAD does.
        self.base: str | None = None
        # The files that the last reset left as git stores them, such as LFS pointers.
        self.unfiltered: list[str] = []

    def reset(self, tree: str, keep: Callable[[], Iterable[str]] = list) -> list[str]:
        """Make the folder hold `tree` and the paths that `keep` gives, and nothing else.

        Returns the submodules that stay empty, since the checkout lacks them too.
        """
        for folder in (self.path, self.private_folder):
            folder.mkdir(parents=True, exist_ok=True)
        files = self._files(tree)
        try:
            self._sweep(files, keep)
        except GitError:  # A test may have left a folder read-only, a power cut the index torn, or a gc pruned it.
            make_writable(self.path)
            self.index.unlink(missing_ok=True)
            self._sweep(files, keep)

        empty = []
        for path, commit in files.submodules.items():
            if inner := self._submodule(path, commit):
                remove_path(inner.path / ".git")
                kept = _below(path, keep())
                empty += [f"{path}/{name}" for name in inner.reset(commit, kept.copy)]
                self.unfiltered += [f"{path}/{name}" for name in inner.unfiltered]
            else:
                remove_path(self.path / path)
                (self.path / path).mkdir()
                empty.append(path)
        return empty

    def _sweep(self, files: TreeFiles, keep: Callable[[], Iterable[str]]) -> None:
        self._reset_folders(files)
        self._write(files)
        excludes = [f"--exclude={literal_pattern(path)}" for path in keep()]
        removed = self.git("clean", "-ffdx", *excludes)
        if ".gitattributes" in removed:  # It had a say in how the files were written.
            self.index.unlink()
            self._write(files)

    def _reset_folders(self, files: TreeFiles) -> None:
        """Git tracks no folder's mode, sees nothing that is called `.git`, and trusts files behind a link."""
        folders: set[str] = set()
        for path in files.entries:
            folder = path.rpartition("/")[0]
            while folder and folder not in folders:
                folders.add(folder)
                folder = folder.rpartition("/")[0]
        for folder in ["", *sorted(folders)]:
            place = self.path / folder
            if place.is_symlink() or not place.is_dir():
                remove_path(place)
                continue
            mode = place.stat().st_mode
            if mode & stat.S_IRWXU != stat.S_IRWXU:
                place.chmod(mode | stat.S_IRWXU)
            if folder and os.path.lexists(place / ".git"):
                remove_path(place / ".git")

    def check_out(self, tree: str) -> None:
        """Make the tracked files those of `tree`, and leave the others alone."""
        self.private_folder.mkdir(parents=True, exist_ok=True)
        files = self._files(tree)
        self._write(files)
        for path, commit in files.submodules.items():
            inner = self._submodule(path, commit)
            # No snapshot holds edits inside a submodule, so they stay unless it moves to another commit.
            if inner and not inner._is_written_from(commit):
                inner.path.mkdir(exist_ok=True)
                inner.check_out(commit)

    def _write(self, files: TreeFiles) -> None:
        self._drop_stale_lock()
        filters = GitFilters(self.repository, self.base)
        named = filters.named_by(files, files.entries)
        allowed = filters.allowed(named)
        conversion = self._conversion(files, allowed)
        is_outdated = self.index.exists() and self._note("conversion") != conversion
        if is_outdated:
            set_entries(self.git, index_entries(self.git))
        elif stale := self._still_stored(allowed):  # What was missing may have been fetched since.
            staged = index_entries(self.git)
            set_entries(self.git, {path: staged[path] for path in stale if path in staged})
        self._set_note("conversion", conversion)

        exact = replace(self.git, settings=("core.fileMode=true",))
        with filters.applied(exact, allowed) as git:
            git("read-tree", "--reset", "-u", files.tree)
        self._set_note("tree", files.tree)
        self._fetch_as_in_checkout(filters, [path for path in self._still_stored(allowed) if allowed[path] == LFS])
        forbidden = [path for path, name in named.items() if path not in allowed and filters.can_smudge(name)]
        self.unfiltered = sorted({*self._still_stored(named), *forbidden})

    def _conversion(self, files: TreeFiles, allowed: dict[str, str]) -> str:
        """A digest of all that decides how a stored file is written. Git does not rewrite files when it changes."""
        facts = [files.attributes, self.repository.settings, sorted(set(allowed.values()))]
        return hashlib.sha256(ascii(facts).encode()).hexdigest()

    def _still_stored(self, named: dict[str, str]) -> list[str]:
        known = [path for path, name in named.items() if is_known(name)]
        return [
            path for path in known if is_inside(self.path / path, self.path) and is_in_stored_form(self.path / path)
        ]

    def _fetch_as_in_checkout(self, filters: GitFilters, pointers: list[str]) -> None:
        """Where LFS is told to skip files, the user pulls some by hand."""
        root = self.repository.root
        pulled = [path for path in pointers if (root / path).is_file() and not is_in_stored_form(root / path)]
        if not pulled:
            return
        for path in pulled:
            (self.path / path).unlink()
        with filters.applied(self.git, dict.fromkeys(pulled, LFS), all_of_lfs=True) as git:
            git.raw("checkout-index", "--force", "--index", "-z", "--stdin", stdin=path_list(pulled))

    def snapshot(self, base: str, leave_out: Collection[str] = (), ignore_patterns: Collection[str] = ()) -> Snapshot:
        """The folder as a tree, with untracked files but without `leave_out`, ignored files and `ignore_patterns`."""
        self._drop_stale_lock()
        if not self.index.exists():
            self.git("read-tree", base)
        refused = self._stage(base, leave_out, ignore_patterns)
        try:
            tree = self.git("write-tree")
        except GitError:  # A gc has pruned what only this index named. The files are still there.
            in_base = self._files(base).entries
            staged = index_entries(self.git)
            set_entries(self.git, {path: entry for path, entry in staged.items() if in_base.get(path) != entry})
            refused = self._stage(base, leave_out, ignore_patterns)
            tree = self.git("write-tree")
        self.repository.protect_object(tree)
        if self._files(base).submodules:
            refused += self._refused_in_submodules(tree, leave_out)
        return Snapshot(tree, list(dict.fromkeys(refused)))

    def _stage(self, base: str, leave_out: Collection[str], litter: Collection[str]) -> list[str]:
        staging = Staging(self.git, GitFilters(self.repository, base, scripts=self.base))
        excludes = [f"--exclude={pattern}" for pattern in (*ALWAYS_IGNORED, *litter, *map(literal_pattern, leave_out))]
        try:
            found = staging.find_changes(excludes)
        except GitError:  # A torn index is made again, and no file is touched.
            self.git("read-tree", base)
            found = staging.find_changes(excludes)
        staging.stage([path for path in found if path not in leave_out])
        return staging.refused

    def _refused_in_submodules(self, tree: str, leave_out: Collection[str]) -> list[str]:
        """A commit of this repository cannot hold a submodule's files."""
        refused = []
        for path, commit in self._files(tree).submodules.items():
            if edits := self._edits_in_submodule(path, commit, _below(path, leave_out)):
                listed = one_line(", ".join(edits), 200)
                refused.append(f"{path} is a submodule, so the edits in it ({listed}) cannot be delivered")
        return refused

    def _edits_in_submodule(self, path: str, commit: str, leave_out: list[str]) -> list[str]:
        folder = self.path / path
        if not folder.is_dir() or not is_inside(folder, self.path):
            return []
        names = sorted(child.name for child in folder.iterdir() if child.name != ".git")
        inner = self._submodule(path, commit)
        if not inner or not (names or inner.index.exists()):  # It was never filled.
            return [name for name in names if name not in leave_out]
        inner.private_folder.mkdir(parents=True, exist_ok=True)
        snapshot = inner.snapshot(commit, leave_out)
        return [*inner.repository.changed_paths(commit, snapshot.tree), *snapshot.refused]

    def _submodule(self, path: str, commit: str) -> "Tree | None":
        repository = self.repository.submodule(path, commit)
        if not repository or not is_inside((self.path / path).parent, self.path):
            return None
        if (self.path / path).is_symlink():
            remove_path(self.path / path)
        private = self.private_folder / "modules" / hashlib.sha256(os.fsencode(path)).hexdigest()[:16]
        inner = Tree(repository, self.path / path, private)
        inner.base = commit
        return inner

    def _filled_submodules(self) -> dict[str, "Tree"]:
        if not (self.private_folder / "modules").is_dir() or not (written := self._written_tree()):
            return {}
        filled = {}
        for path, commit in self._files(written).submodules.items():
            is_a_folder = (self.path / path).is_dir() and not (self.path / path).is_symlink()
            inner = self._submodule(path, commit) if is_a_folder else None
            if inner and inner.index.exists():
                filled[path] = inner
        return filled

    def modified_paths(self) -> list[str]:
        """Also inside submodules."""
        paths = self.git.records("ls-files", "--modified")
        filters = GitFilters(self.repository, self.base)
        if allowed := filters.allowed(filters_named(self.git, paths, "--cached")):
            with filters.applied(self.git, allowed) as git:
                paths = git.records("ls-files", "--modified")
        for folder, inner in self._filled_submodules().items():
            paths += [f"{folder}/{path}" for path in inner.modified_paths()]
        return paths

    def restore(self, paths: Collection[str]) -> None:
        if not paths:
            return
        own = set(paths)
        for folder, inner in self._filled_submodules().items():
            inner.restore(_below(folder, own))
            own = {path for path in own if not path.startswith(f"{folder}/")}
        filters = GitFilters(self.repository, self.base)
        with filters.applied(self.git, filters.allowed(filters_named(self.git, own, "--cached"))) as git:
            git.raw("checkout-index", "--force", "--index", "-z", "--stdin", stdin=path_list(own))

    def untracked_paths(self) -> set[str]:
        return {path.rstrip("/") for path in self.git.records("ls-files", "--others", "--directory")}

    def untracked_in_submodules(self) -> set[str]:
        written = self._written_tree()
        filled = self._filled_submodules()
        found = set()
        for folder in self._files(written).submodules if written else []:
            if folder in filled:
                paths = filled[folder].untracked_paths() | filled[folder].untracked_in_submodules()
            else:
                paths = {child.name for child in (self.path / folder).glob("*")}
            found |= {f"{folder}/{path}" for path in paths}
        return found

    def _files(self, revision: str) -> TreeFiles:
        return self.repository.files(self.repository.tree_of(revision))

    def _written_tree(self) -> str | None:
        return self._note("tree")

    def _is_written_from(self, commit: str) -> bool:
        return self.index.exists() and self._written_tree() in (None, self.repository.tree_of(commit))

    def _note(self, name: str) -> str | None:
        with suppress(FileNotFoundError):
            return (self.private_folder / f"written-{name}").read_text(encoding="ascii")
        return None

    def _set_note(self, name: str, value: str) -> None:
        (self.private_folder / f"written-{name}").write_text(value, encoding="ascii")

    def _drop_stale_lock(self) -> None:
        # One process at a time has a tree, so a lock on its index was left by a crash.
        self.index.with_suffix(".lock").unlink(missing_ok=True)


def _below(folder: str, paths: Iterable[str]) -> list[str]:
    """Those of `paths` that are in `folder`, relative to it."""
    return [path.removeprefix(f"{folder}/") for path in paths if path.startswith(f"{folder}/")]
