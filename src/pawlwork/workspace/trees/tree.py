"""A folder that holds one git tree. It can be reset to a tree, and a snapshot turns its files into one."""

import hashlib
import os
import stat
from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass, replace
from pathlib import Path

from pawlwork.text import one_line
from pawlwork.workspace.filesystem import is_inside, is_real_folder, make_writable, remove_path
from pawlwork.workspace.git.command import Git, GitError, literal_pattern, path_list
from pawlwork.workspace.git.filters import (
    LFS,
    FiltersByPath,
    GitFilters,
    filters_from_attributes,
    is_in_stored_form,
    is_storage_filter,
)
from pawlwork.workspace.git.index import IndexUpdater, SnapshotRefusal, index_entries
from pawlwork.workspace.git.repository import Repository, set_index_entries
from pawlwork.workspace.git.tree_files import TreeFiles

# These are never part of a change, even if the repository has no .gitignore that says so.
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
    refusals: list[SnapshotRefusal]  # What was left out, and why.

    @property
    def refused(self) -> list[str]:
        """The refusals as sentences."""
        return [str(refusal) for refusal in self.refusals]


class Tree:
    def __init__(self, repository: Repository, path: Path, private: Path) -> None:
        """`private` is a folder for what belongs to the tree and must be out of its reach, such as its index."""
        self.repository = repository
        self.path = path
        self.private_folder = private
        self.index = private / "index"
        self.git = repository.git_for(path, self.index)
        # The commit whose attributes decide which filters may run. None means the checkout's HEAD.
        self.base: str | None = None
        # The files that the last reset left as git stores them, such as LFS pointers.
        self.unfiltered: list[str] = []

    # From git to the folder

    def reset(self, tree: str, keep: Callable[[], Iterable[str]] = list) -> list[str]:
        """Make the folder hold `tree`, the paths that `keep` returns, and nothing else.

        Returns the submodules that stay empty because the checkout lacks them too.
        """
        self.path.mkdir(parents=True, exist_ok=True)
        self.private_folder.mkdir(parents=True, exist_ok=True)
        files = self._files(tree)
        try:
            self._reset_files(files, keep)
        except GitError:
            # A test may have left a folder read-only, a power cut may have damaged the index, or a gc may have
            # pruned what the index names.
            make_writable(self.path)
            self.index.unlink(missing_ok=True)
            self._reset_files(files, keep)
        return self._reset_submodules(files, keep)

    def check_out(self, tree: str) -> None:
        """Make the tracked files those of `tree`, and leave the untracked ones alone."""
        self.private_folder.mkdir(parents=True, exist_ok=True)
        files = self._files(tree)
        self._write_files(files)
        for path, commit in files.submodules.items():
            submodule = self._submodule(path, commit)
            # No snapshot holds the edits inside a submodule, so they stay unless it moves to another commit.
            if submodule and not submodule._was_written_from(commit):
                submodule.path.mkdir(exist_ok=True)
                submodule.check_out(commit)

    def restore(self, paths: Collection[str]) -> None:
        """Undo the changes to these tracked files."""
        if not paths:
            return
        remaining = set(paths)
        for folder, submodule in self._populated_submodules().items():
            submodule.restore(_relative_paths(remaining, folder))
            remaining = {path for path in remaining if not path.startswith(f"{folder}/")}
        filters = GitFilters(self.repository, self.base)
        allowed = filters.allowed(filters_from_attributes(self.git, remaining, "--cached"))
        with filters.enable(self.git, allowed) as git:
            _check_out_paths(git, remaining)

    def _reset_files(self, files: TreeFiles, keep: Callable[[], Iterable[str]]) -> None:
        self._reset_folders(files)
        self._write_files(files)
        exclude_options = [f"--exclude={literal_pattern(path)}" for path in keep()]
        removed = self.git("clean", "-ffdx", *exclude_options)
        if ".gitattributes" in removed:  # An untracked .gitattributes affected how the files were written.
            self.index.unlink()
            self._write_files(files)

    def _reset_folders(self, files: TreeFiles) -> None:
        """Git does not track a folder's mode, does not see anything called `.git`, and trusts files behind a link."""
        for folder in ["", *sorted(_parent_folders(files.entries))]:
            path = self.path / folder
            if not is_real_folder(path):
                remove_path(path)
                continue
            mode = path.stat().st_mode
            if mode & stat.S_IRWXU != stat.S_IRWXU:
                path.chmod(mode | stat.S_IRWXU)
            if folder and os.path.lexists(path / ".git"):
                remove_path(path / ".git")

    def _reset_submodules(self, files: TreeFiles, keep: Callable[[], Iterable[str]]) -> list[str]:
        empty_submodules = []
        for path, commit in files.submodules.items():
            submodule = self._submodule(path, commit)
            if not submodule:
                remove_path(self.path / path)
                (self.path / path).mkdir()
                empty_submodules.append(path)
                continue
            remove_path(submodule.path / ".git")
            kept_paths = _relative_paths(keep(), path)
            for nested_path in submodule.reset(commit, kept_paths.copy):
                empty_submodules.append(f"{path}/{nested_path}")
            self.unfiltered += [f"{path}/{file}" for file in submodule.unfiltered]
        return empty_submodules

    def _write_files(self, files: TreeFiles) -> None:
        self._remove_stale_lock()
        filters = GitFilters(self.repository, self.base)
        assigned = filters.assigned_by(files, files.entries)
        allowed = filters.allowed(assigned)
        self._invalidate_outdated_files(files, allowed)

        git_with_modes = replace(self.git, settings=("core.fileMode=true",))
        with filters.enable(git_with_modes, allowed) as git:
            git("read-tree", "--reset", "-u", files.tree)
        self._write_marker("tree", files.tree)

        lfs_pointers = [path for path in self._paths_in_stored_form(allowed) if allowed[path] == LFS]
        self._download_pulled_lfs_files(filters, lfs_pointers)
        forbidden = [path for path, name in assigned.items() if path not in allowed and filters.can_smudge(name)]
        self.unfiltered = sorted({*self._paths_in_stored_form(assigned), *forbidden})

    def _invalidate_outdated_files(self, files: TreeFiles, allowed: FiltersByPath) -> None:
        """Git does not rewrite a file when only the way to convert it has changed, so the index must forget it."""
        conversion_inputs = [files.attributes, self.repository.settings, sorted(set(allowed.values()))]
        conversion = hashlib.sha256(ascii(conversion_inputs).encode()).hexdigest()
        if self.index.exists() and self._read_marker("conversion") != conversion:
            set_index_entries(self.git, index_entries(self.git))
        else:
            # The content that was missing for these files may have been fetched since.
            unconverted = self._paths_in_stored_form(allowed)
            if unconverted:
                staged = index_entries(self.git)
                set_index_entries(self.git, {path: staged[path] for path in unconverted if path in staged})
        self._write_marker("conversion", conversion)

    def _paths_in_stored_form(self, filters: FiltersByPath) -> list[str]:
        paths = []
        for path, name in filters.items():
            file = self.path / path
            if is_storage_filter(name) and is_inside(file, self.path) and is_in_stored_form(file):
                paths.append(path)
        return paths

    def _download_pulled_lfs_files(self, filters: GitFilters, pointers: list[str]) -> None:
        """If LFS is set to skip downloads, the user pulls some files by hand. The tree gets the same ones."""
        root = self.repository.root
        pulled = [path for path in pointers if (root / path).is_file() and not is_in_stored_form(root / path)]
        if not pulled:
            return
        for path in pulled:
            (self.path / path).unlink()
        with filters.enable(self.git, dict.fromkeys(pulled, LFS), download_all_lfs=True) as git:
            _check_out_paths(git, pulled)

    # From the folder to git

    def snapshot(self, base: str, leave_out: Collection[str] = (), ignore_patterns: Collection[str] = ()) -> Snapshot:
        """Store the folder as a git tree, with its untracked files.

        It omits the paths in `leave_out`, ignored files, and untracked files that match `ignore_patterns`.
        """
        self._remove_stale_lock()
        if not self.index.exists():
            self.git("read-tree", base)
        refusals = self._stage_changes(base, leave_out, ignore_patterns)
        try:
            tree = self.git("write-tree")
        except GitError:  # A gc has pruned objects that only this index named. The files are still there.
            base_entries = self._files(base).entries
            staged = index_entries(self.git)
            changed_entries = {path: entry for path, entry in staged.items() if base_entries.get(path) != entry}
            set_index_entries(self.git, changed_entries)
            refusals = self._stage_changes(base, leave_out, ignore_patterns)
            tree = self.git("write-tree")
        self.repository.protect_object(tree)
        if self._files(base).submodules:
            refusals += self._submodule_refusals(tree, leave_out)
        return Snapshot(tree, list(dict.fromkeys(refusals)))

    def modified_paths(self) -> list[str]:
        """The tracked files that differ from the index, including those in submodules."""
        paths = self.git.records("ls-files", "--modified")
        filters = GitFilters(self.repository, self.base)
        allowed = filters.allowed(filters_from_attributes(self.git, paths, "--cached"))
        if allowed:
            with filters.enable(self.git, allowed) as git:
                paths = git.records("ls-files", "--modified")
        for folder, submodule in self._populated_submodules().items():
            paths += [f"{folder}/{path}" for path in submodule.modified_paths()]
        return paths

    def untracked_paths(self) -> set[str]:
        """Ignored paths count too. An untracked folder is listed without its files."""
        return {path.rstrip("/") for path in self.git.records("ls-files", "--others", "--directory")}

    def untracked_in_submodules(self) -> set[str]:
        written_tree = self._read_marker("tree")
        if not written_tree:
            return set()
        populated = self._populated_submodules()
        untracked = set()
        for folder in self._files(written_tree).submodules:
            if folder in populated:
                paths = populated[folder].untracked_paths() | populated[folder].untracked_in_submodules()
            else:
                paths = {child.name for child in (self.path / folder).glob("*")}
            untracked |= {f"{folder}/{path}" for path in paths}
        return untracked

    def _stage_changes(
        self, base: str, leave_out: Collection[str], ignore_patterns: Collection[str]
    ) -> list[SnapshotRefusal]:
        updater = IndexUpdater(self.git, GitFilters(self.repository, base, scripts_commit=self.base))
        patterns = [*ALWAYS_IGNORED, *ignore_patterns, *map(literal_pattern, leave_out)]
        exclude_options = [f"--exclude={pattern}" for pattern in patterns]
        try:
            changed = updater.find_changes(exclude_options)
        except GitError:  # The index is damaged. Rebuilding it touches no file.
            self.git("read-tree", base)
            changed = updater.find_changes(exclude_options)
        updater.stage([path for path in changed if path not in leave_out])
        return updater.refusals

    # Submodules

    def _submodule_refusals(self, tree: str, leave_out: Collection[str]) -> list[SnapshotRefusal]:
        """A commit of this repository cannot hold a submodule's files."""
        refusals = []
        for path, commit in self._files(tree).submodules.items():
            edits = self._edits_in_submodule(path, commit, _relative_paths(leave_out, path))
            if edits:
                summary = one_line(", ".join(edits), 200)
                reason = f"is a submodule, so the edits in it ({summary}) cannot be delivered"
                refusals.append(SnapshotRefusal(path, reason))
        return refusals

    def _edits_in_submodule(self, path: str, commit: str, leave_out: list[str]) -> list[str]:
        folder = self.path / path
        if not folder.is_dir() or not is_inside(folder, self.path):
            return []
        names = sorted(child.name for child in folder.iterdir() if child.name != ".git")
        submodule = self._submodule(path, commit)
        if not submodule:  # It could not be populated, so anything in its folder is new.
            return [name for name in names if name not in leave_out]
        if not names and not submodule.index.exists():  # It was never populated.
            return []
        submodule.private_folder.mkdir(parents=True, exist_ok=True)
        snapshot = submodule.snapshot(commit, leave_out)
        return [*submodule.repository.changed_paths(commit, snapshot.tree), *snapshot.refused]

    def _submodule(self, path: str, commit: str) -> "Tree | None":
        repository = self.repository.submodule(path, commit)
        folder = self.path / path
        if not repository or not is_inside(folder.parent, self.path):
            return None
        if folder.is_symlink():
            remove_path(folder)
        private_name = hashlib.sha256(os.fsencode(path)).hexdigest()[:16]
        submodule = Tree(repository, folder, self.private_folder / "modules" / private_name)
        submodule.base = commit
        return submodule

    def _populated_submodules(self) -> dict[str, "Tree"]:
        if not (self.private_folder / "modules").is_dir():
            return {}
        written_tree = self._read_marker("tree")
        if not written_tree:
            return {}
        populated = {}
        for path, commit in self._files(written_tree).submodules.items():
            if not is_real_folder(self.path / path):
                continue
            submodule = self._submodule(path, commit)
            if submodule and submodule.index.exists():
                populated[path] = submodule
        return populated

    # State in the private folder

    def _files(self, revision: str) -> TreeFiles:
        return self.repository.files(self.repository.tree_of(revision))

    def _was_written_from(self, commit: str) -> bool:
        return self.index.exists() and self._read_marker("tree") in (None, self.repository.tree_of(commit))

    def _read_marker(self, name: str) -> str | None:
        """A marker records something about the last time that the files were written."""
        try:
            return (self.private_folder / f"written-{name}").read_text(encoding="ascii")
        except FileNotFoundError:
            return None

    def _write_marker(self, name: str, value: str) -> None:
        (self.private_folder / f"written-{name}").write_text(value, encoding="ascii")

    def _remove_stale_lock(self) -> None:
        """Only one process at a time uses a tree, so a lock on its index was left by a crash."""
        self.index.with_suffix(".lock").unlink(missing_ok=True)


def _check_out_paths(git: Git, paths: Iterable[str]) -> None:
    git.raw("checkout-index", "--force", "--index", "-z", "--stdin", stdin=path_list(paths))


def _parent_folders(paths: Iterable[str]) -> set[str]:
    folders: set[str] = set()
    for path in paths:
        folder = path.rpartition("/")[0]
        while folder and folder not in folders:
            folders.add(folder)
            folder = folder.rpartition("/")[0]
    return folders


def _relative_paths(paths: Iterable[str], folder: str) -> list[str]:
    """The paths that are in `folder`, relative to it."""
    prefix = f"{folder}/"
    return [path.removeprefix(prefix) for path in paths if path.startswith(prefix)]
