"""`pawl clean` for runs: removes the worktrees of those that have ended, and the refs of those that are final."""

from collections import defaultdict
from contextlib import suppress
from pathlib import Path

from pawlwork.engine.checkouts import CheckoutLocator
from pawlwork.engine.engine import Engine
from pawlwork.engine.summaries import IS_SUPPORT_TURN, RunSummary, select_runs
from pawlwork.errors import PawlError
from pawlwork.home import run_folder
from pawlwork.text import one_line
from pawlwork.workflows.delivery.snapshots.snapshot_refs import release_refs, release_shared_refs
from pawlwork.workflows.delivery.snapshots.worktrees import remove_worktree
from pawlwork.workflows.delivery.state import DeliveryState
from pawlwork.workspace.git.repository import Repository
from pawlwork.workspace.trees.worktree import worktree_path


class RunCleanup:
    def __init__(self, engine: Engine) -> None:
        self.worktrees: dict[str, str] = {}  # What became of each run's worktree.
        self.released: list[str] = []  # The runs whose refs were deleted.
        self._engine = engine
        self._home = engine.journal.home
        self._locator = CheckoutLocator(self._home)
        self._clones = {str(git_folder.parent) for git_folder in self._home.glob("clones/*/*/.git")}
        self._runs = select_runs(self._home, f"NOT {IS_SUPPORT_TURN} AND eval_report IS NULL ORDER BY created_at DESC")
        self._runs_by_parent: dict[str | None, list[RunSummary]] = defaultdict(list)
        for run in self._runs:
            self._runs_by_parent[run.get("parent")].append(run)

    async def perform(self) -> None:
        for run in self._runs_by_parent[None]:
            if run["status"] in ("running", "waiting"):
                continue
            if run["resumable"]:
                await self._remove_worktree(run["id"])
            else:
                await self._clean_final_run(run)
        self._release_shared_refs()

    async def _clean_final_run(self, run: RunSummary) -> None:
        family = self._with_descendants(run)
        for member in family:
            await self._remove_worktree(member["id"])
        if self._has_refs_to_release(family):
            with suppress(PawlError):  # The run is in use, or its repository is gone.
                await self._release_refs(family)

    def _with_descendants(self, run: RunSummary) -> list[RunSummary]:
        family = [run]
        for child in self._runs_by_parent[run["id"]]:
            family += self._with_descendants(child)
        return family

    def _worktree_path(self, run_id: str) -> Path:
        return worktree_path(run_folder(self._home, run_id))

    async def _remove_worktree(self, run_id: str) -> None:
        worktree = self._worktree_path(run_id)
        if not worktree.exists():
            return
        try:
            async with self._engine.open(run_id) as run:
                outcome = await remove_worktree(run)
                if outcome:
                    self.worktrees[run_id] = outcome
        except PawlError as error:
            if worktree.exists():
                self.worktrees[run_id] = f"kept ({one_line(str(error), 120)}). Delete {worktree} if you do not need it"

    def _has_refs_to_release(self, family: list[RunSummary]) -> bool:
        """This check opens no run. Most runs were released long ago, and opening each would be slow."""
        if any(self._worktree_path(member["id"]).exists() for member in family):
            return False
        for member in family:
            for root in self._repository_roots([member]):
                if member["id"] in self._locator.checkout_at(root).run_ids_with_refs:
                    return True
        return False

    def _repository_roots(self, runs: list[RunSummary]) -> set[str]:
        """The repositories in which the runs may have refs."""
        roots = {run["checkout"] for run in runs if run.get("checkout")}
        if any(run.get("queue") for run in runs):
            roots |= self._clones
            if self._locator.current:  # `pawl apply` copies a cluster run's refs into any checkout.
                roots.add(str(self._locator.current.root))
        return roots

    async def _release_refs(self, family: list[RunSummary]) -> None:
        run_id = family[0]["id"]
        async with self._engine.open(run_id) as run:
            if not run.state.final or self._worktree_path(run_id).exists():  # It was reopened meanwhile.
                return
            repositories = [Repository.find_or_none(Path(root)) for root in self._repository_roots(family)]
            has_released = False
            for member in family:
                if not member.get("checkout"):  # It is a run of the user's own workflow.
                    continue
                state = await self._engine.journal.state(member["id"], DeliveryState)
                for repository in repositories:
                    if repository and release_refs(state, repository, self._home):
                        has_released = True
            if has_released:
                self.released.append(run_id)

    def _release_shared_refs(self) -> None:
        unfinished = [run for run in self._runs if run["resumable"]]
        roots = self._repository_roots(self._runs)
        if self._locator.current:
            roots.add(str(self._locator.current.root))
        for root in roots:
            if self._locator.checkout_at(root).run_ids_with_refs:
                with suppress(PawlError):
                    release_shared_refs(Repository.find(Path(root)), unfinished)
