"""The record of what set-up put into one tree."""

from contextlib import suppress
from pathlib import Path

from pydantic import Field

from pawlwork.runs.state import Value
from pawlwork.workspace.folders import write_atomically
from pawlwork.workspace.tree import Tree


class Before(Value):
    """The tree as set-up found it. Whatever differs afterwards is set-up's doing, and not the editor's."""

    tree: str
    untracked: list[str]


class Installation(Value):
    paths: list[str] = Field(default_factory=list)
    stamp: str | None = None  # Of the manifests and the command, once set-up has succeeded.
    built_from: str | None = None  # The tree, if set-up made something out of its source.
    unfinished: Before | None = None


def _file(tree: Tree) -> Path:
    return tree.private / "installation.json"


def installation_of(tree: Tree) -> Installation:
    with suppress(OSError, ValueError):
        return Installation.model_validate_json(_file(tree).read_bytes())
    return Installation()


def save(tree: Tree, installation: Installation) -> None:
    write_atomically(_file(tree), installation.model_dump_json().encode(), tree.private)


def begin(tree: Tree, holding: str) -> None:
    paths = installation_of(tree).paths
    before = Before(tree=holding, untracked=sorted(tree.untracked() - set(paths)))
    save(tree, Installation(paths=paths, unfinished=before))


def settle(tree: Tree) -> list[str]:
    """Note what set-up added, and undo what it changed, such as a lock file. After a kill, call this first."""
    installation = installation_of(tree)
    if before := installation.unfinished:
        tree.check_out(before.tree)
        installation = Installation(paths=sorted(tree.untracked() - set(before.untracked)))
        save(tree, installation)
    return installation.paths
