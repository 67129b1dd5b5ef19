"""The git folder that sandboxed commands see in place of the user's.

It holds the base's history, the tags within that, and the tree's staged files. It has no other object, and none of
the user's settings, where remotes carry tokens. Nothing written to it reaches the user's repository.
"""

import os
import shlex
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path

from pawlwork.home import state_folder
from pawlwork.workspace.filesystem import remove_path
from pawlwork.workspace.git.command import quoted
from pawlwork.workspace.trees.history_packs import link_history, pack_objects
from pawlwork.workspace.trees.tree import ALWAYS_IGNORED, Tree, literal_pattern

# git's refusal to commit quotes this path, so any agent reads why.
GIT_VIEW_NAME = "pawlwork-commits-for-you.git"
_SHA256_LENGTH = 64
# Stands in for the user's filters, whose keys and stores stay outside. A file that is older than this script is as
# git stores it. Without it, every LFS or git-crypt file that git looks into would count as modified.
_CLEAN_FILTER = """\
[ -z "$(find "./$1" -cnewer "$0")" ] && git cat-file blob ":0:$1" 2>/dev/null || cat
"""


def git_view_folder(tree: Tree) -> Path:
    return tree.private_folder / GIT_VIEW_NAME


def objects_folder(tree: Tree) -> Path:
    """Apart from the view, which the gate's commands can write, since other trees share these packs."""
    return tree.private_folder / "objects"


def create_git_view(tree: Tree, head: str, ignored: Iterable[str] = ()) -> None:
    """A view in which `head` is checked out and the tree's present index is staged."""
    view = git_view_folder(tree)
    remove_path(view)
    for folder in ("objects/info", "refs", "info"):
        (view / folder).mkdir(parents=True)
    (view / "info/exclude").write_text(
        "\n".join([*ALWAYS_IGNORED, *map(literal_pattern, ignored), ""]), encoding="utf-8"
    )
    (view / "HEAD").write_text(f"{head}\n")
    settings = "[core]\nbare = false\n[user]\nname = Pawlwork\nemail = pawlwork@localhost\n"
    if len(head) == _SHA256_LENGTH:
        settings += "[core]\nrepositoryFormatVersion = 1\n[extensions]\nobjectFormat = sha256\n"
    script = view / "clean-filter.sh"
    command = f"sh {shlex.quote(str(script))}".replace("%", "%%") + " %f"
    for name in tree.repository.git.filters:
        settings += f"[filter {quoted(name)}]\nclean = {quoted(command)}\n"
    (view / "config").write_bytes(os.fsencode(settings))
    script.write_text(_CLEAN_FILTER)

    _give_history(tree, head)
    shutil.copy2(tree.index, view)
    staged = replace(tree.git, index=view / "index")("write-tree")
    base_tree = tree.repository.tree_of(head)
    if staged != base_tree:
        pack_objects(tree.repository.git, [staged, f"^{base_tree}"], objects_folder(tree))


def follow_head(tree: Tree) -> None:
    """Give the view the history of its HEAD, which a merge moves. Only for a view that no command can write."""
    head = (git_view_folder(tree) / "HEAD").read_text().strip()
    if not (objects_folder(tree) / f"holds-{head}").exists():
        _give_history(tree, head)


def _give_history(tree: Tree, head: str) -> None:
    view = git_view_folder(tree)
    objects = objects_folder(tree)
    remove_path(objects)
    objects.mkdir()
    tags = link_history(state_folder(), tree.repository, head, objects)
    (view / "packed-refs").write_bytes(tags)
    (view / "objects/info/alternates").write_bytes(os.fsencode(objects) + b"\n")
    remove_path(view / "shallow")
    with suppress(FileNotFoundError):
        shutil.copy2(tree.repository.git.folder / "shallow", view)
    (objects / f"holds-{head}").touch()


def point_at(tree: Tree, git_folder: Path) -> None:
    remove_path(tree.path / ".git")
    (tree.path / ".git").write_bytes(b"gitdir: " + os.fsencode(git_folder) + b"\n")


@contextmanager
def viewing(tree: Tree, afterwards: Path | None) -> Iterator[None]:
    """Point the tree's `.git` at the view. Writing it again afterwards also undoes any tampering."""
    point_at(tree, git_view_folder(tree))
    try:
        yield
    finally:
        if tree.path.is_dir():
            point_at(tree, afterwards or git_view_folder(tree))
