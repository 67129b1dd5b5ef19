"""A run can deliver to other repositories, each through a child run. This finds those that a command is about."""

from contextlib import suppress

from pawlwork.engine.checkouts import Checkout
from pawlwork.engine.summaries import RunSummary, find_run, is_checkout_of, select_runs
from pawlwork.errors import PawlError
from pawlwork.home import state_folder

_LAST_DELIVERED_HERE = "workflow = 'sdk-repository' AND project = ? ORDER BY created_at DESC LIMIT 1"


def find_run_here(name: str) -> RunSummary:
    """Like `find_run`, except that `last` can also be what a run of another project has delivered to this one."""
    checkout = Checkout.current()
    if name != "last" or not checkout:
        return find_run(state_folder(), name)
    candidates = select_runs(state_folder(), _LAST_DELIVERED_HERE, checkout.project)
    if not candidates:
        return find_run(state_folder(), name)
    with suppress(PawlError):
        candidates.append(find_run(state_folder(), name))
    return max(candidates, key=lambda run: str(run["created_at"]))


def runs_with_changes(run: RunSummary) -> list[RunSummary]:
    """In one of the other repositories, only the run for that one. Otherwise one for each repository that changed."""
    others = [find_run(state_folder(), other["run"]) for other in run.get("elsewhere", [])]
    checkout = Checkout.current()
    for other in others:
        if checkout and is_checkout_of(checkout, other):
            return [other]
    if others and not run["rounds"]:
        return others
    return [run, *others]
