"""`pawl clean` for runs: the worktrees of those that have ended, and the snapshots of those that are over for good."""

from collections import defaultdict
from contextlib import suppress
from pathlib import Path

from pawlwork.engine.checkouts import CheckoutLocator
from pawlwork.engine.engine import Engine
from pawlwork.engine.summaries import IS_SUPPORT_TURN, RunSummary, select_runs
from pawlwork.errors import PawlError
from pawlwork.home import run_folder
from pawlwork.text import one_line
from pawlwork.workflows.delivery.snapshots import snapshot_refs, worktrees
from pawlwork.workflows.delivery.state import DeliveryState
from pawlwork.workspace.git.repository import Repository
from pawlwork.workspace.trees.worktree import worktree_path


class RunCleanup:
    def __init__(self, engine: Engine) -> None:
        self._engine = engine
        self._home = engine.journal.home
        self._locator = CheckoutLocator(self._home)
        self._runs = select_runs(self._home, f"NOT {IS_SUPPORT_TURN} AND eval_report IS NULL ORDER BY created_at DESC")
        self._children: dict[str | None, list[RunSummary]] = defaultdict(list)
        for run in self._runs:
            self._children[run.get("parent")].append(run)
        self._clones = {str(clone.parent) for clone in self._home.glob("clones/*/*/.git")}
        self.worktrees: dict[str, str] = {}  # What became of each, by run.
        self.released: list[str] = []  # The runs whose snapshots were let go.

    async def perform(self) -> None:
        for run in self._children[None]:
            if run["status"] in ("running", "waiting"):
                continue
            family = [run] if run["resumable"] else self._family(run)
            for member in family:
                await self._remove_worktree(member["id"])
            if not run["resumable"] and self._can_release(family):
                with suppress(PawlError):  # It is in use, or its repository is gone.
                    await self._release(family)
        self._release_shared()

    def _family(self, run: RunSummary) -> list[RunSummary]:
        family = [run]
        for child in self._children[run["id"]]:
            family += self._family(child)
        return family

    def _worktree(self, run_id: str) -> Path:
        return worktree_path(run_folder(self._home, run_id))

    async def _remove_worktree(self, run_id: str) -> None:
        worktree = self._worktree(run_id)
        if not worktree.exists():
            return
        try:
            async with self._engine.open(run_id) as run:
                if outcome := await worktrees.remove_worktree(run):
                    self.worktrees[run_id] = outcome
        except PawlError as error:
            if worktree.exists():
                self.worktrees[run_id] = f"kept ({one_line(str(error), 120)}). Delete {worktree} if you do not need it"

    def _can_release(self, family: list[RunSummary]) -> bool:
        """Most runs were released long ago, and opening each would take long."""
        if any(self._worktree(member["id"]).exists() for member in family):
            return False
        for member in family:
            for place in self._places(member):
                if member["id"] in self._locator.checkout_at(place).run_ids_with_refs:
                    return True
        return False

    def _places(self, run: RunSummary) -> set[str]:
        """Where it may have refs. `pawl apply` copies a cluster's into any checkout that it is given."""
        places = {run["checkout"]} if run.get("checkout") else set()
        if run.get("queue"):
            places |= self._clones
            places |= {str(self._locator.current.root)} if self._locator.current else set()
        return places

    async def _release(self, family: list[RunSummary]) -> None:
        async with self._engine.open(family[0]["id"]) as top:
            if not top.state.final or self._worktree(top.state.id).exists():  # It was told more meanwhile.
                return
            roots = {place for member in family for place in self._places(member)}
            repositories = list(filter(None, (Repository.find_or_none(Path(root)) for root in roots)))
            dropped = []
            for member in family:
                if not member.get("checkout"):  # A workflow of the user's own.
                    continue
                state = await self._engine.journal.state(member["id"], DeliveryState)
                dropped += [snapshot_refs.release_refs(state, repository, self._home) for repository in repositories]
            if any(dropped):
                self.released.append(top.state.id)

    def _release_shared(self) -> None:
        unfinished = [run for run in self._runs if run["resumable"]]
        places = {place for run in self._runs for place in self._places(run)}
        if self._locator.current:
            places.add(str(self._locator.current.root))
        for place in places:
            if self._locator.checkout_at(place).run_ids_with_refs:
                with suppress(PawlError):
                    snapshot_refs.release_shared_refs(Repository.find(Path(place)), unfinished)
