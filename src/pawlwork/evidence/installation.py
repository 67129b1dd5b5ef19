"""The record of what set-up put into one tree."""

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from pydantic import Field

from pawlwork.evidence.languages import third_party
from pawlwork.runs.state import Value
from pawlwork.workspace.folders import remove_inside, write_atomically
from pawlwork.workspace.tree import Tree

_FILES_NAMED_SINGLY = 200


class Before(Value):
    """What differed from the tree's index when set-up began. Any other difference is set-up's doing."""

    modified: list[str]
    untracked: list[str]


class Installation(Value):
    paths: list[str] = Field(default_factory=list)
    stamp: str | None = None  # Of the manifests and the command, once set-up has succeeded.
    uses_source: bool = False  # It may have made something out of the source, which a change would outdate.
    unfinished: Before | None = None


def _file(tree: Tree) -> Path:
    return tree.private / "installation.json"


def installation_of(tree: Tree) -> Installation:
    with suppress(OSError, ValueError):
        return Installation.model_validate_json(_file(tree).read_bytes())
    return Installation()


def save(tree: Tree, installation: Installation) -> None:
    write_atomically(_file(tree), installation.model_dump_json().encode(), tree.private)


def uninstall(tree: Tree) -> None:
    """Set-up can then run as in a clean copy."""
    paths = installation_of(tree).paths
    save(tree, Installation(paths=paths))
    remove_inside(tree.path, sorted(set(paths) - set(tree.git.entries("ls-files"))) if paths else [])
    save(tree, Installation())


def begin(tree: Tree) -> None:
    paths = installation_of(tree).paths
    before = Before(modified=tree.modified(), untracked=sorted(tree.untracked() - set(paths)))
    save(tree, Installation(paths=paths, unfinished=before))


def settle(tree: Tree) -> list[str]:
    """Note what set-up added, and undo what it changed, such as a lock file. After a kill, call this first."""
    installation = installation_of(tree)
    if before := installation.unfinished:
        tree.restore(set(tree.modified()) - set(before.modified))
        added = sorted(tree.untracked() - set(before.untracked))
        installation = Installation(paths=[path for top in added for path in _narrowed(tree, top)])
        save(tree, installation)
    return installation.paths


def _narrowed(tree: Tree, path: str) -> Sequence[str]:
    """The files in a folder of the project's own, so that those which the editor adds to it are still work."""
    files = [path] if third_party([path]) else tree.git.entries("ls-files", "--others", "--", f":(literal){path}")
    return [file.rstrip("/") for file in files] if len(files) <= _FILES_NAMED_SINGLY else [path]
