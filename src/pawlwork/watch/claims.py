"""Watchers with different journals share only the forge. The first to push an issue's ref has that issue."""

from pawlwork.errors import PawlError
from pawlwork.watch.repository import WatchedRepository
from pawlwork.workflows.delivery.issue_prompt import claim_ref

_SIGNATURE = "Pawlwork <pawlwork@localhost> 1000000000 +0000"


async def claim_issue(repository: WatchedRepository, identity: str, number: int) -> bool:
    """Whether the issue is this watcher's, now or from before."""
    ref = claim_ref(number)
    ours = _claim_commit(repository, identity)
    holder = await repository.remote.tip_of(ref)
    if holder:
        return holder == ours
    try:
        await repository.remote.push_ref(ours, ref)
    except PawlError:
        holder = await repository.remote.tip_of(ref)
        if not holder:
            raise
        return holder == ours
    return True


def _claim_commit(repository: WatchedRepository, identity: str) -> str:
    """It has no parent, so no claim can replace another. Its hash depends on the identity alone."""
    tree = repository.git.empty_tree()
    commit = f"tree {tree}\nauthor {_SIGNATURE}\ncommitter {_SIGNATURE}\n\nTaken by the watcher {identity}\n"
    return (
        repository.git.git.raw("hash-object", "-t", "commit", "-w", "--stdin", stdin=commit.encode()).decode().strip()
    )
