"""The gate's trees. They last from run to run, since resetting one is far quicker than making one."""

import hashlib
import itertools
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from pawlwork.engine.locks import try_lock
from pawlwork.gate.execution.base_cache import saved_cache_in
from pawlwork.toolchains.detection import all_languages
from pawlwork.workspace.filesystem import remove_path
from pawlwork.workspace.git.repository import Repository
from pawlwork.workspace.shell import Shell
from pawlwork.workspace.trees.tree import Tree

CHECKS_POOL = "checks"  # The base and the change take turns in this tree, so that they meet the same conditions.
HIDDEN_POOL = "hidden"


def _key(repository: Repository) -> str:
    return hashlib.sha256(os.fsencode(repository.root)).hexdigest()[:12]


@contextmanager
def borrow_tree(home: Path, repository: Repository, name: str) -> Iterator[Tree]:
    """A tree that no other process is using."""
    for number in itertools.count():
        folder = home / "trees" / f"{_key(repository)}-{name}-{number}"
        if lock := try_lock(folder.with_suffix(".lock")):
            with lock:
                yield Tree(repository, folder / "tree", folder)
            return


def inherit_caches(shell: Shell, pool: str = "") -> None:
    """Downloads and compiled packages pass from the base to a tree that has none yet, and never the other way."""
    private = shell.sandbox_config.state_folder / "trees" / f"{_key(shell.tree.repository)}-{CHECKS_POOL}{pool}-0"
    for name in (name for language in all_languages() for name in language.caches):
        theirs = saved_cache_in(private) / name
        ours = shell.cache / name
        draft = shell.tree.private_folder / "inherited"
        if theirs.is_dir() and not theirs.is_symlink() and not os.path.lexists(ours):
            with suppress(OSError):  # It only saves time.
                remove_path(draft)
                shutil.copytree(theirs, draft, symlinks=True)
                shell.cache.mkdir(exist_ok=True)
                draft.rename(ours)


def remove_idle_trees(home: Path, of: Repository | None = None) -> int:
    removed = 0
    for folder in filter(Path.is_dir, (home / "trees").glob(f"{_key(of)}-*" if of else "*")):
        if lock := try_lock(folder.with_suffix(".lock")):
            with lock:
                remove_path(folder)
                removed += 1
    return removed
