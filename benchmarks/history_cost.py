"""What it costs to give a sandbox the history of a base: history_cost.py CHECKOUT"""

import os
import sys
import tempfile
import time
from pathlib import Path

from pawlwork.workspace.git.repository import Repository
from pawlwork.workspace.trees.git_view import create_git_view
from pawlwork.workspace.trees.tree import Tree

BASES = {
    "the first base": "HEAD~1",
    "the same again": "HEAD~1",
    "the next commit": "HEAD",
    "200 commits earlier": "HEAD~200",
}


def main(checkout: Path, home: Path) -> None:
    os.environ["PAWL_HOME"] = str(home)
    repository = Repository.find(checkout)
    tree = Tree(repository, home / "tree", home / "private")
    for name, revision in BASES.items():
        base = repository.checkout("rev-parse", revision)
        tree.reset(base)
        started = time.monotonic()
        create_git_view(tree, base)
        seconds = time.monotonic() - started
        stored = sum(file.stat().st_size for file in home.glob("history/**/pack/*"))
        print(f"{name}: {seconds:.2f} s, {stored / 10**6:.0f} MB stored in all")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        main(Path(sys.argv[1]), Path(folder))
