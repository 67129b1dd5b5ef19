"""Asks git which repository a source is in, so that its documents are known again from a clone."""

import os
import re
from contextlib import suppress
from pathlib import Path

from pawlwork.config.project_name import project_name
from pawlwork.knowledge.documents import digest_of
from pawlwork.knowledge.provenance import SourceCheckout
from pawlwork.project_id import find_checkout, git_folder_of
from pawlwork.text import replace_surrogates
from pawlwork.workspace.git.command import run_git

_MOST_CLONES_OF_CLONES = 10


class CheckoutFinder:
    """For one pass, in which git is asked once about each checkout."""

    def __init__(self) -> None:
        self._known: dict[Path, SourceCheckout] = {}

    def __call__(self, path: Path) -> SourceCheckout | None:
        root = None
        with suppress(OSError):  # The path may be another user's.
            root = working_checkout_around(path)
        if not root:
            return None
        if root not in self._known:
            self._known[root] = SourceCheckout(
                replace_surrogates(str(root)), project_name(git_folder_of(root)), _upstream_of(root)
            )
        return self._known[root]


def working_checkout_around(path: Path) -> Path | None:
    """A copy of a submodule or a worktree may name a git folder that is not there."""
    root = find_checkout(path)
    return root if root and git_folder_of(root).is_dir() else None


def _upstream_of(root: Path) -> str:
    """A digest of the remote's address, which may hold a token. Without a remote, the first checkout's own name."""
    for _ in range(_MOST_CLONES_OF_CLONES):
        query = ["config", "--file", str(git_folder_of(root) / "config"), "--get", "remote.origin.url"]
        url = os.fsdecode(run_git(query, Path(root.anchor), ok=(0, 1))).strip()
        if not url:
            break
        local = (root / url.removeprefix("file://")).resolve()
        if local.name == ".git":
            local = local.parent
        if find_checkout(local) != local:
            return digest_of(str(local) if local.exists() else _plain(url))
        root = local
    return project_name(git_folder_of(root))


def _plain(url: str) -> str:
    """The same for https://user@host/a/b, ssh://git@host:22/a/b.git and git@host:a/b.git."""
    address = re.sub(r"^(\w+://)?([^/@]*@)?([^/:]+)(:\d+/|[:/])/*", r"\3/", url)
    return address.rstrip("/").removesuffix(".git").lower()
