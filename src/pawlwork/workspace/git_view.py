"""The git folder that sandboxed commands see in place of the user's.

It shares the history and the tags. It has none of the user's settings, where remotes carry tokens, and
nothing written to it reaches the user's repository.
"""

import os
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from pawlwork.workspace.folders import remove
from pawlwork.workspace.tree import LITTER, Tree, literal_pattern

# git's refusal to commit quotes this path, so any agent reads why.
VIEW_NAME = "pawlwork-commits-for-you.git"
_SHA256_LENGTH = 64


def view_folder(tree: Tree) -> Path:
    return tree.private / VIEW_NAME


def make_view(tree: Tree, head: str, ignored: Iterable[str] = ()) -> None:
    """A view in which `head` is checked out and the tree's present index is staged."""
    view, git = view_folder(tree), tree.repository.git
    remove(view)
    for folder in ("objects/info", "refs", "info"):
        (view / folder).mkdir(parents=True)
    (view / "info/exclude").write_text("\n".join([*LITTER, *map(literal_pattern, ignored), ""]), encoding="utf-8")
    (view / "HEAD").write_text(f"{head}\n")
    (view / "objects/info/alternates").write_bytes(os.fsencode(git.folder / "objects") + b"\n")
    (view / "packed-refs").write_bytes(git.raw("for-each-ref", "--format=%(objectname) %(refname)", "refs/tags"))
    settings = "[core]\nbare = false\n[user]\nname = Pawlwork\nemail = pawlwork@localhost\n"
    if len(head) == _SHA256_LENGTH:
        settings += "[core]\nrepositoryFormatVersion = 1\n[extensions]\nobjectFormat = sha256\n"
    (view / "config").write_text(settings)
    for source in (tree.index, git.folder / "shallow"):
        if source.exists():
            shutil.copy2(source, view)


def point_at(tree: Tree, git_folder: Path) -> None:
    remove(tree.path / ".git")
    (tree.path / ".git").write_bytes(b"gitdir: " + os.fsencode(git_folder) + b"\n")


@contextmanager
def viewing(tree: Tree, afterwards: Path | None) -> Iterator[None]:
    """Point the tree's `.git` at the view. Writing it again afterwards also undoes any tampering."""
    point_at(tree, view_folder(tree))
    try:
        yield
    finally:
        if tree.path.is_dir():
            point_at(tree, afterwards or view_folder(tree))
