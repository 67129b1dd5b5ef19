"""The gate's trees. They last from run to run, since resetting one is far quicker than making one."""

import hashlib
import itertools
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from pawlwork.runs.locks import try_lock
from pawlwork.workspace.folders import remove
from pawlwork.workspace.repository import Repository
from pawlwork.workspace.tree import Tree


@contextmanager
def borrow_tree(home: Path, repository: Repository, side: str) -> Iterator[Tree]:
    """A tree for the base or for a candidate, which no other process is using."""
    key = hashlib.sha256(os.fsencode(repository.root)).hexdigest()[:12]
    for number in itertools.count():
        folder = home / "trees" / f"{key}-{side}-{number}"
        if lock := try_lock(folder.with_suffix(".lock")):
            with lock:
                yield Tree(repository, folder / "tree", folder)
            return


def remove_idle_trees(home: Path) -> int:
    removed = 0
    for folder in filter(Path.is_dir, (home / "trees").glob("*")):
        if lock := try_lock(folder.with_suffix(".lock")):
            with lock:
                remove(folder)
                removed += 1
    return removed
