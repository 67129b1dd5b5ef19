"""Deletes the refs that a finished run holds, so that `git gc` can free its snapshots."""

from collections.abc import Iterable
from pathlib import Path

from pawlwork.engine.summaries import RunSummary
from pawlwork.errors import PawlError
from pawlwork.home import run_folder
from pawlwork.workflows.delivery.state import DeliveryState
from pawlwork.workspace.git.history import history_contains
from pawlwork.workspace.git.repository import Repository
from pawlwork.workspace.trees.worktree import Worktree


def release_refs(state: DeliveryState, repository: Repository, home: Path) -> bool:
    """Delete the run's refs, except for a result that no branch holds. Returns whether any was deleted."""
    folder = run_folder(home, state.id)
    is_runs_checkout = repository.root == Path(state.checkout)
    if state.queue:
        (folder / "seen").unlink(missing_ok=True)  # So that the snapshots are fetched again if the run comes back.
    elif is_runs_checkout and state.branch:
        # A worktree that was deleted by hand is still registered.
        Worktree(repository, folder, state.branch, state.base).remove()
        _drop_unfinished_commits_from_reflog(repository, f"refs/heads/{state.branch}")

    prefix = f"refs/pawl/{state.id}/"
    needed = _objects_still_needed(state, repository) if is_runs_checkout else []
    kept = set()
    for name in needed:
        if repository.has_tree(name):
            ref = f"{prefix}result/{name}"
            repository.set_ref(ref, name)
            kept.add(ref)
    unneeded = _list_refs(repository, prefix) - kept
    _delete_refs(repository, unneeded)
    return bool(unneeded)


def delete_all_refs(repository: Repository, run_id: str) -> None:
    _delete_refs(repository, _list_refs(repository, f"refs/pawl/{run_id}/"))


def release_shared_refs(repository: Repository, unfinished: Iterable[RunSummary]) -> None:
    """Delete the refs that belong to no single run: a schedule's last fetch, and the bases of a cluster's runs."""
    with repository.protect_from_gc():  # Leaving this block drops what killed processes were protecting.
        pass
    unused = _list_refs(repository, "refs/pawl/bases/", "refs/pawl/schedule-*")
    for run in unfinished:
        unused.discard(f"refs/pawl/bases/{run.get('base')}")
        unused.discard(f"refs/pawl/schedule-{run.get('schedule')}")
    _delete_refs(repository, unused)


def require_snapshots(run: RunSummary) -> None:
    """For a command that needs a finished run's files. A cluster's run fetches its own."""
    if run["resumable"] or run.get("queue") or not run.get("checkout"):
        return
    repository = Repository.find_or_none(Path(run["checkout"]))
    if not repository:
        return
    names = [run[key] for key in ("base", "tree", "commit") if run[key]]
    if all(repository.has_tree(name) for name in names):
        return
    advice = "Start a new run."
    if run["patch"] and Path(run["patch"]).exists():
        advice = f"Its patch is {run['patch']}; for more work, start a new run."
    raise PawlError(f"Git no longer has the files of run {run['id']}, since no branch held them. {advice}")


def _objects_still_needed(state: DeliveryState, repository: Repository) -> list[str]:
    """What `pawl apply`, `diff` and `tell` need of a delivery that has not been merged yet."""
    if state.status != "delivered" or state.queue or not state.is_published:
        return []
    tip = repository.resolve(f"refs/heads/{state.branch}")
    if state.parent and not tip:  # Its work went into its parent's.
        return []

    needed = []
    if state.commit:
        if not tip or repository.has_merged(state.commit):
            return []
        if not history_contains(repository, [tip], state.commit):
            needed.append(state.commit)
    elif _is_patch_committed(state, repository):
        return []
    else:
        needed += [state.base, state.tree]

    # Later work is compared with these trees.
    earlier_trees = set(state.granted_findings.values())
    earlier_trees.update(application.tree for application in state.applications)
    earlier_trees.update(delivery.tree for delivery in state.deliveries if not delivery.commit)
    earlier_trees.discard(state.tree)
    return [*needed, *earlier_trees]


def _is_patch_committed(state: DeliveryState, repository: Repository) -> bool:
    """Whether HEAD has the whole change of a run that was delivered with --checkpoint-only."""
    head = repository.head()
    if not head or not repository.has_tree(state.tree) or not repository.has_tree(state.base):
        return False
    changed = set(repository.changed_paths(state.base, state.tree))
    return changed.isdisjoint(repository.changed_paths(state.tree, head))


def _drop_unfinished_commits_from_reflog(repository: Repository, branch: str) -> None:
    """The reflog holds the rounds that were on the branch before the delivery. A user's entries have a message."""
    tip = repository.resolve(branch)
    if not tip:
        return
    entries = repository.git("log", "--walk-reflogs", "--no-show-signature", "--format=%H %gs", branch, "--")
    # Oldest first, so that a deletion does not move the entries that are still to come.
    for position, entry in reversed(list(enumerate(entries.splitlines()))):
        commit, _, message = entry.partition(" ")
        if not message and not history_contains(repository, [tip], commit):
            repository.git("reflog", "delete", "--rewrite", f"{branch}@{{{position}}}")


def _list_refs(repository: Repository, *patterns: str) -> set[str]:
    return set(repository.git("for-each-ref", "--format=%(refname)", *patterns).splitlines())


def _delete_refs(repository: Repository, refs: set[str]) -> None:
    if refs:
        commands = "".join(f"delete {ref}\n" for ref in refs)
        repository.git.raw("update-ref", "--stdin", stdin=commands.encode())
