"""The record of what set-up put into one tree."""

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from pydantic import Field

from pawlwork.engine.state import FrozenModel
from pawlwork.toolchains.detection import third_party_paths
from pawlwork.workspace.filesystem import remove_inside, write_atomically
from pawlwork.workspace.trees.tree import Tree

_FILES_NAMED_SINGLY = 200


class StateBeforeSetup(FrozenModel):
    """What differed from the tree's index when set-up began. Any other difference is set-up's doing."""

    modified: list[str]
    untracked: list[str]


class Installation(FrozenModel):
    paths: list[str] = Field(default_factory=list)
    stamp: str | None = None  # Of the manifests and the command, once set-up has succeeded.
    uses_source: bool = False  # It may have made something out of the source, which a change would outdate.
    unfinished: StateBeforeSetup | None = None


def _file(tree: Tree) -> Path:
    return tree.private_folder / "installation.json"


def read_installation(tree: Tree) -> Installation:
    with suppress(OSError, ValueError):
        return Installation.model_validate_json(_file(tree).read_bytes())
    return Installation()


def save_installation(tree: Tree, installation: Installation) -> None:
    write_atomically(_file(tree), installation.model_dump_json().encode(), tree.private_folder)


def uninstall(tree: Tree) -> None:
    """Set-up can then run as in a clean copy."""
    paths = read_installation(tree).paths
    save_installation(tree, Installation(paths=paths))
    remove_inside(tree.path, sorted(set(paths) - set(tree.git.records("ls-files"))) if paths else [])
    save_installation(tree, Installation())


def begin_setup(tree: Tree) -> None:
    paths = read_installation(tree).paths
    before = StateBeforeSetup(modified=tree.modified_paths(), untracked=sorted(tree.untracked_paths() - set(paths)))
    save_installation(tree, Installation(paths=paths, unfinished=before))


def finish_setup(tree: Tree) -> list[str]:
    """Note what set-up added, and undo what it changed, such as a lock file. After a kill, call this first."""
    installation = read_installation(tree)
    if before := installation.unfinished:
        tree.restore(set(tree.modified_paths()) - set(before.modified))
        added = sorted(tree.untracked_paths() - set(before.untracked))
        installation = Installation(paths=[path for top in added for path in _narrowed(tree, top)])
        save_installation(tree, installation)
    return installation.paths


def _narrowed(tree: Tree, path: str) -> Sequence[str]:
    """The files in a folder of the project's own, so that those which the editor adds to it are still work."""
    files = [path] if third_party_paths([path]) else tree.git.records("ls-files", "--others", "--", f":(literal){path}")
    return [file.rstrip("/") for file in files] if len(files) <= _FILES_NAMED_SINGLY else [path]
