"""Takes a snapshot of the user's checkout, for a run that starts from it or a question about it."""

import re
from collections.abc import Collection
from typing import NamedTuple

from pawlwork.toolchains.detection import build_output_folders, third_party_paths
from pawlwork.workspace.git.repository import Repository
from pawlwork.workspace.trees.revisions import snapshot_checkout

_SECRET_FILE = re.compile(
    r"(^|/)(\.env(rc|\.(?!example$|sample$|template$)[^/]*)?|\.(netrc|npmrc|pypirc)|id_(rsa|ecdsa|ed25519)"
    r"|(credentials|secrets?)\.(json|ya?ml|toml)|[^/]*\.(pem|key|p12|pfx|tfstate))$"
)


class UncommittedWork(NamedTuple):
    tree: str
    paths: list[str]
    left_out: list[str]  # Untracked files that may hold secrets, and whatever no commit can hold.


def snapshot_uncommitted_work(repository: Repository, head: str, leave_out: Collection[str] = ()) -> UncommittedWork:
    """The checkout, its index and its branches stay as they are."""
    list_untracked = ["ls-files", "--others", "--exclude-standard"]
    secret_files = list(filter(_SECRET_FILE.search, repository.checkout.records(*list_untracked)))
    folders = [path.rstrip("/") for path in repository.checkout.records(*list_untracked, "--directory")]
    generated = [*third_party_paths(folders), *set(build_output_folders(repository.root)).intersection(folders)]
    environments = [folder for folder in folders if (repository.root / folder / "pyvenv.cfg").is_file()]

    snapshot = snapshot_checkout(repository, head, [*leave_out, *secret_files, *generated, *environments])
    left_out = [*secret_files, *(refusal.path for refusal in snapshot.refusals)]
    return UncommittedWork(snapshot.tree, repository.changed_paths(head, snapshot.tree), left_out)
