"""The git folder that sandboxed commands see in place of the user's.

It holds the base's history, the tags within that history, and the tree's staged files. It has no other objects, and
none of the user's configuration, where remotes may carry tokens. Nothing written to it reaches the user's repository.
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
from pawlwork.workspace.git.command import literal_pattern, object_format_config, quoted
from pawlwork.workspace.trees.history_packs import link_history, pack_objects
from pawlwork.workspace.trees.tree import ALWAYS_IGNORED, Tree

# When git fails to commit in the sandbox, its error quotes this name, which tells any agent why.
GIT_VIEW_NAME = "pawlwork-commits-for-you.git"
_BASE_CONFIG = "[core]\nbare = false\n[user]\nname = Pawlwork\nemail = pawlwork@localhost\n"
# This replaces the user's filters, whose keys and stores stay outside the sandbox. For a file that is older than the
# script, it prints what git stores. Without it, every LFS or git-crypt file that git reads would count as modified.
_CLEAN_FILTER_SCRIPT = """\
[ -z "$(find "./$1" -cnewer "$0")" ] && git cat-file blob ":0:$1" 2>/dev/null || cat
"""


def git_view_folder(tree: Tree) -> Path:
    return tree.private_folder / GIT_VIEW_NAME


def objects_folder(tree: Tree) -> Path:
    """It lies outside the view, which the gate's commands can write to, because other trees share its packs."""
    return tree.private_folder / "objects"


def create_git_view(tree: Tree, head: str, ignored: Iterable[str] = ()) -> None:
    """Create a view in which `head` is checked out and the tree's current index is staged."""
    view = git_view_folder(tree)
    remove_path(view)
    for folder in ("objects/info", "refs", "info"):
        (view / folder).mkdir(parents=True)
    exclude_patterns = [*ALWAYS_IGNORED, *map(literal_pattern, ignored)]
    (view / "info/exclude").write_text("\n".join(exclude_patterns) + "\n", encoding="utf-8")
    (view / "HEAD").write_text(f"{head}\n")
    _write_config(tree, head)
    _add_history(tree, head)

    shutil.copy2(tree.index, view)
    git = replace(tree.git, index=view / "index")
    staged_tree = git("write-tree")
    head_tree = tree.repository.tree_of(head)
    if staged_tree != head_tree:
        pack_objects(tree.repository.git, [staged_tree, f"^{head_tree}"], objects_folder(tree))


def sync_view_history(tree: Tree) -> None:
    """Give the view the history of its HEAD, which a merge moves. Use it only on a view that no command can write."""
    head = (git_view_folder(tree) / "HEAD").read_text().strip()
    if not _history_marker(tree, head).exists():
        _add_history(tree, head)


@contextmanager
def use_git_view(tree: Tree, real_git_folder: Path | None) -> Iterator[None]:
    """Point the tree's `.git` at the view during the block. Writing it again afterwards also undoes any tampering."""
    write_git_pointer(tree, git_view_folder(tree))
    try:
        yield
    finally:
        if tree.path.is_dir():
            write_git_pointer(tree, real_git_folder or git_view_folder(tree))


def write_git_pointer(tree: Tree, git_folder: Path) -> None:
    pointer = tree.path / ".git"
    remove_path(pointer)
    pointer.write_bytes(b"gitdir: " + os.fsencode(git_folder) + b"\n")


def _write_config(tree: Tree, head: str) -> None:
    view = git_view_folder(tree)
    script = view / "clean-filter.sh"
    clean_command = f"sh {shlex.quote(str(script))}".replace("%", "%%") + " %f"
    config = _BASE_CONFIG + object_format_config(head)
    for name in tree.repository.git.filters:
        config += f"[filter {quoted(name)}]\nclean = {quoted(clean_command)}\n"
    (view / "config").write_bytes(os.fsencode(config))
    script.write_text(_CLEAN_FILTER_SCRIPT)


def _add_history(tree: Tree, head: str) -> None:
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
    _history_marker(tree, head).touch()


def _history_marker(tree: Tree, head: str) -> Path:
    """This file exists once the object folder holds the whole history of `head`."""
    return objects_folder(tree) / f"holds-{head}"
