"""Asks git which repository a source is in, so that its documents are recognized when they are added from a clone."""

import os
import re
from pathlib import Path

from pawlwork.config.project_name import project_name
from pawlwork.knowledge.documents import digest_of
from pawlwork.knowledge.provenance import SourceCheckout
from pawlwork.project_id import find_checkout, git_folder_of
from pawlwork.text import replace_surrogates
from pawlwork.workspace.git.command import run_git

_MAX_CLONES_OF_CLONES = 10
_SCHEME_USER_HOST_AND_PORT = re.compile(r"^(\w+://)?([^/@]*@)?(?P<host>[^/:]+)(:\d+/|[:/])/*")


class CheckoutFinder:
    """It asks git only once about each checkout, so use a new one for each indexing pass."""

    def __init__(self) -> None:
        self._checkouts_by_root: dict[Path, SourceCheckout] = {}

    def __call__(self, path: Path) -> SourceCheckout | None:
        try:
            root = find_working_checkout(path)
        except OSError:  # The path may belong to another user.
            return None
        if not root:
            return None
        if root not in self._checkouts_by_root:
            project = project_name(git_folder_of(root))
            self._checkouts_by_root[root] = SourceCheckout(replace_surrogates(str(root)), project, _upstream_id(root))
        return self._checkouts_by_root[root]


def find_working_checkout(path: Path) -> Path | None:
    """A copy of a submodule or of a worktree may point to a git folder that does not exist. That does not count."""
    root = find_checkout(path)
    if root and git_folder_of(root).is_dir():
        return root
    return None


def _upstream_id(root: Path) -> str:
    """Follow `origin` through local clones, and return the project name of the last one if it has no remote.

    A remote's URL is returned only as a digest, since it may contain a token.
    """
    for _ in range(_MAX_CLONES_OF_CLONES):
        url = _origin_url(root)
        if not url:
            break
        local_path = (root / url.removeprefix("file://")).resolve()
        if local_path.name == ".git":
            local_path = local_path.parent
        if find_checkout(local_path) != local_path:
            return digest_of(str(local_path) if local_path.exists() else _normalize_remote_url(url))
        root = local_path
    return project_name(git_folder_of(root))


def _origin_url(root: Path) -> str:
    arguments = ["config", "--file", str(git_folder_of(root) / "config"), "--get", "remote.origin.url"]
    return os.fsdecode(run_git(arguments, Path(root.anchor), ok=(0, 1))).strip()


def _normalize_remote_url(url: str) -> str:
    """Give the same result for https://user@host/a/b, ssh://git@host:22/a/b.git and git@host:a/b.git."""
    host_and_path = _SCHEME_USER_HOST_AND_PORT.sub(r"\g<host>/", url)
    return host_and_path.rstrip("/").removesuffix(".git").lower()
