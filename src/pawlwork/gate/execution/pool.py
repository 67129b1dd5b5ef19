"""The pool of folders that the gate works in. They are reused, because resetting one is far quicker than making one."""

import hashlib
import itertools
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from pawlwork.engine.locks import try_lock
from pawlwork.gate.execution.base_cache import saved_build_cache
from pawlwork.toolchains.discovery import all_languages
from pawlwork.workspace.filesystem import remove_path
from pawlwork.workspace.git.repository import Repository
from pawlwork.workspace.shell import Shell
from pawlwork.workspace.trees.tree import Tree

CHECKS_POOL = "checks"  # The base and the change take turns in one folder, so that they meet the same conditions.
HIDDEN_POOL = "hidden"


@contextmanager
def acquire_tree(home: Path, repository: Repository, pool_name: str) -> Iterator[Tree]:
    """Locks the first folder of the pool that no other process is using."""
    for number in itertools.count():
        folder = _pool_folder(home, repository, pool_name, number)
        lock = try_lock(folder.with_suffix(".lock"))
        if lock:
            with lock:
                yield Tree(repository, folder / "tree", folder)
            return


def inherit_caches(shell: Shell, pool: str = "") -> None:
    """Copies the base's downloads and compiled packages to a tree that has none yet. They never pass the other way."""
    base_folder = _pool_folder(shell.sandbox_config.state_folder, shell.tree.repository, CHECKS_POOL + pool, 0)
    for language in all_languages():
        for name in language.caches:
            _copy_cache(saved_build_cache(base_folder) / name, shell.cache / name, shell)


def remove_idle_trees(home: Path, of: Repository | None = None) -> int:
    """Returns how many folders were removed."""
    pattern = f"{_repository_key(of)}-*" if of else "*"
    removed = 0
    for folder in (home / "trees").glob(pattern):
        if not folder.is_dir():
            continue
        lock = try_lock(folder.with_suffix(".lock"))
        if lock:
            with lock:
                remove_path(folder)
                removed += 1
    return removed


def _copy_cache(source: Path, target: Path, shell: Shell) -> None:
    if not source.is_dir() or source.is_symlink() or os.path.lexists(target):
        return
    partial_copy = shell.tree.private_folder / "inherited"
    with suppress(OSError):  # The copy only saves time.
        remove_path(partial_copy)
        shutil.copytree(source, partial_copy, symlinks=True)
        shell.cache.mkdir(exist_ok=True)
        partial_copy.rename(target)


def _pool_folder(home: Path, repository: Repository, pool_name: str, number: int) -> Path:
    return home / "trees" / f"{_repository_key(repository)}-{pool_name}-{number}"


def _repository_key(repository: Repository) -> str:
    return hashlib.sha256(os.fsencode(repository.root)).hexdigest()[:12]
