"""Chooses the checkout that `pawl apply` writes to, and gives it the run's git objects."""

from pathlib import Path

from pawlwork.engine.checkouts import Checkout
from pawlwork.engine.summaries import RunSummary, is_checkout_of
from pawlwork.errors import PawlError
from pawlwork.home import state_folder
from pawlwork.workflows.delivery.job import DeliveryJob
from pawlwork.workflows.delivery.other_repositories import runs_with_changes
from pawlwork.workflows.delivery.rounds import ratchet
from pawlwork.workflows.delivery.snapshots.snapshot_refs import require_snapshots
from pawlwork.workflows.delivery.snapshots.snapshot_sync import SnapshotSync
from pawlwork.workspace.git.remote import Remote
from pawlwork.workspace.git.repository import Repository


def choose_checkouts(run: RunSummary) -> list[tuple[RunSummary, Path]]:
    """A checkout for each repository that the run has changed, with the run that holds that change."""
    runs = runs_with_changes(run)
    current = Checkout.current()
    if len(runs) == 1 and (runs[0] is run or (current and is_checkout_of(current, runs[0]))):
        return [(runs[0], _choose_checkout(runs[0]))]
    home = _choose_checkout(run)  # From an unrelated project, nothing is applied anywhere.
    targets = []
    for one in runs:
        if one.get("queue") and one is not run:
            raise PawlError(f"Run {run['id']} of the cluster changed several repositories. Apply it in each of them.")
        require_snapshots(one)
        targets.append((one, home if one is run else Path(one["checkout"])))
    return targets


def _choose_checkout(run: RunSummary) -> Path:
    """The checkout that the user is in. Outside any checkout, the one that the run started in."""
    require_snapshots(run)
    if run.get("queue"):  # A cluster's run can be applied in any checkout that has its base.
        return Repository.find(Path.cwd()).root
    if not run.get("checkout"):
        raise PawlError(f"Run {run['id']} works on no repository, so it has nothing to apply.")
    current = Checkout.current()
    if not current or current.is_run_worktree(state_folder()):
        return Path(run["checkout"])
    if not is_checkout_of(current, run):
        raise PawlError(
            f"Run {run['id']} is of another project, which it knows at {run['checkout']}. "
            f"Apply it there, or bring its patch here with `pawl diff {run['id']} | git apply`."
        )
    return current.root


async def open_with_run_objects(job: DeliveryJob, checkout: Path) -> Repository:
    """Opens the checkout, and fetches whichever of the run's commits and trees it lacks."""
    if job.state.queue:
        sync = await SnapshotSync.attach(job.run)
        return await sync.copy_to(Repository.find(checkout))
    if str(checkout) == job.state.checkout:
        return job.repository
    # A linked worktree shares the run's objects. A copy of the repository lacks those made after it was copied.
    target = Repository.find(checkout)
    to_fetch = []
    for name in sorted(await _objects_of(job)):
        if not target.has_tree(name) and job.repository.has_tree(name):
            to_fetch.append(name)
    if to_fetch:
        await Remote(target, job.state.checkout).fetch_refs(*to_fetch)
    return target


async def _objects_of(job: DeliveryJob) -> set[str]:
    state = job.state
    rounds = await ratchet.round_results(job)
    names = {state.base, state.tree}
    names.update(result.tree for result in rounds.values())
    names.update(delivery.commit or delivery.tree for delivery in state.deliveries)
    return names
