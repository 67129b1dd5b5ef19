"""Lets go of what a finished run holds in git, so that `git gc` can free it."""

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
    """Drop the run's refs, except those of a result that no branch holds. Returns whether any was dropped."""
    folder = run_folder(home, state.id)
    is_its_own = repository.root == Path(state.checkout)
    if state.queue:
        (folder / "seen").unlink(missing_ok=True)  # So that a return fetches the snapshots again.
    elif is_its_own and state.branch:
        Worktree(repository, folder, state.branch, state.base).remove()  # One deleted by hand is still registered.
        _forget_unfinished_commits(repository, f"refs/heads/{state.branch}")

    prefix = f"refs/pawl/{state.id}/"
    needed = _still_needed(state, repository) if is_its_own else []
    kept = {f"{prefix}result/{name}": name for name in needed if _has(repository, name)}
    for ref, name in kept.items():
        repository.set_ref(ref, name)
    return _delete(repository, _refs(repository, prefix) - kept.keys())


def release_shared_refs(repository: Repository, unfinished: Iterable[RunSummary]) -> None:
    """The refs that belong to no one run: a schedule's last fetch, and the bases of a cluster's runs."""
    with repository.protect_from_gc():  # Its end drops what killed processes were keeping.
        pass
    unused = _refs(repository, "refs/pawl/bases/", "refs/pawl/schedule-*")
    for run in unfinished:
        unused -= {f"refs/pawl/bases/{run.get('base')}", f"refs/pawl/schedule-{run.get('schedule')}"}
    _delete(repository, unused)


def require_snapshots(run: RunSummary) -> None:
    """For a command that needs a finished run's files. A cluster's run fetches its own."""
    if run["resumable"] or run.get("queue") or not run.get("checkout"):
        return
    repository = Repository.find_or_none(Path(run["checkout"]))
    names = filter(None, [run["base"], run["tree"], run["commit"]])
    if not repository or all(_has(repository, name) for name in names):
        return
    advice = "Start a new run."
    if run["patch"] and Path(run["patch"]).exists():
        advice = f"Its patch is {run['patch']}; for more work, start a new run."
    raise PawlError(f"Git no longer has the files of run {run['id']}, since no branch held them. {advice}")


def _still_needed(state: DeliveryState, repository: Repository) -> list[str]:
    """What `pawl apply`, `diff` and `tell` need of a delivery that waits to be merged."""
    if state.status != "delivered" or state.queue or not state.is_published:
        return []
    tip = repository.resolve(f"refs/heads/{state.branch}")
    if state.parent and not tip:  # Its work went into its parent's.
        return []
    if state.commit:
        if not tip or repository.has_merged(state.commit):
            return []
        result = [] if history_contains(repository, [tip], state.commit) else [state.commit]
    elif _is_committed(state, repository):
        return []
    else:
        result = [state.base, state.tree]
    compared_with = {
        *state.granted_findings.values(),
        *(application.tree for application in state.applications),
        *(delivery.tree for delivery in state.deliveries if not delivery.commit),
    }
    return [*result, *compared_with - {state.tree}]


def _is_committed(state: DeliveryState, repository: Repository) -> bool:
    """Whether HEAD has all of a checkpoint's change."""
    head = repository.head()
    if not head or not _has(repository, state.tree) or not _has(repository, state.base):
        return False
    changed = set(repository.changed_paths(state.base, state.tree))
    return changed.isdisjoint(repository.changed_paths(state.tree, head))


def _forget_unfinished_commits(repository: Repository, branch: str) -> None:
    """The branch's reflog holds the rounds that were on it before the delivery. A person's entries have a message."""
    if not (tip := repository.resolve(branch)):
        return
    entries = repository.git("log", "--walk-reflogs", "--no-show-signature", "--format=%H %gs", branch, "--")
    for position, entry in reversed(list(enumerate(entries.splitlines()))):
        commit, _, message = entry.partition(" ")
        if not message and not history_contains(repository, [tip], commit):
            repository.git("reflog", "delete", "--rewrite", f"{branch}@{{{position}}}")


def _has(repository: Repository, name: str) -> bool:
    return bool(repository.resolve(f"{name}^{{tree}}"))


def _refs(repository: Repository, *patterns: str) -> set[str]:
    return set(repository.git("for-each-ref", "--format=%(refname)", *patterns).splitlines())


def _delete(repository: Repository, refs: set[str]) -> bool:
    if refs:
        repository.git.raw("update-ref", "--stdin", stdin="".join(f"delete {ref}\n" for ref in refs).encode())
    return bool(refs)
