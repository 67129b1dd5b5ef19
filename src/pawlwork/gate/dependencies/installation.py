"""The record of what set-up put into one tree."""

from pathlib import Path

from pydantic import Field

from pawlwork.engine.state import FrozenModel
from pawlwork.toolchains.detection import third_party_paths
from pawlwork.workspace.filesystem import remove_inside, write_atomically
from pawlwork.workspace.trees.tree import Tree

_MAX_FILES_LISTED = 200


class StateBeforeSetup(FrozenModel):
    """What differed from the tree's index when set-up began. Any other difference is set-up's doing."""

    modified: list[str]
    untracked: list[str]


class Installation(FrozenModel):
    paths: list[str] = Field(default_factory=list)
    stamp: str | None = None  # A hash of the manifests and the command, once set-up has succeeded.
    uses_source: bool = False  # Set-up may have built something from the source, which a change would outdate.
    unfinished: StateBeforeSetup | None = None


def _record_file(tree: Tree) -> Path:
    return tree.private_folder / "installation.json"


def read_installation(tree: Tree) -> Installation:
    try:
        return Installation.model_validate_json(_record_file(tree).read_bytes())
    except (OSError, ValueError):
        return Installation()


def save_installation(tree: Tree, installation: Installation) -> None:
    write_atomically(_record_file(tree), installation.model_dump_json().encode(), tree.private_folder)


def uninstall(tree: Tree) -> None:
    """Remove what set-up added, so that it can run again as in a clean copy."""
    paths = read_installation(tree).paths
    # The stamp goes first, so that a tree that is only half cleaned does not count as installed.
    save_installation(tree, Installation(paths=paths))
    if paths:
        tracked = set(tree.git.records("ls-files"))
        remove_inside(tree.path, sorted(set(paths) - tracked))
    save_installation(tree, Installation())


def begin_setup(tree: Tree) -> None:
    paths = read_installation(tree).paths
    before = StateBeforeSetup(modified=tree.modified_paths(), untracked=sorted(tree.untracked_paths() - set(paths)))
    save_installation(tree, Installation(paths=paths, unfinished=before))


def finish_setup(tree: Tree) -> list[str]:
    """Record what set-up added, and undo what it changed, such as a lock file. After a kill, call this first."""
    installation = read_installation(tree)
    before = installation.unfinished
    if not before:
        return installation.paths
    tree.restore(set(tree.modified_paths()) - set(before.modified))
    paths = []
    for added in sorted(tree.untracked_paths() - set(before.untracked)):
        paths += _paths_to_record(tree, added)
    save_installation(tree, Installation(paths=paths))
    return paths


def _paths_to_record(tree: Tree, path: str) -> list[str]:
    """A folder of the project's own is recorded file by file, so that what the editor adds to it counts as work."""
    if third_party_paths([path]):
        return [path.rstrip("/")]
    files = tree.git.records("ls-files", "--others", "--", f":(literal){path}")
    if len(files) > _MAX_FILES_LISTED:
        return [path]
    return [file.rstrip("/") for file in files]
