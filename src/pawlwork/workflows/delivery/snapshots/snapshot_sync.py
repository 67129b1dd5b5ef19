"""How a run's work goes from machine to machine: an object is on the remote before the journal names it.

A run has one ref there. It is a chain of snapshots that only grows, so no writer can take anything away from it.
"""

import asyncio
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from pawlwork.agent.events import ToolFinished, ToolStarted
from pawlwork.config.settings import Settings
from pawlwork.editor.files import WorktreeFiles
from pawlwork.editor.outside.events import AcpCallFinished, AcpTurnEnded, CommandAgentFinished
from pawlwork.engine.events import Event
from pawlwork.engine.journal import Journal
from pawlwork.engine.locks import exclusive_lock
from pawlwork.engine.run import Run
from pawlwork.errors import PawlError, Unavailable
from pawlwork.redaction import Redactor, find_secrets
from pawlwork.workflows.delivery.editor_workspace import editor_dependencies, read_progress, snapshot_work
from pawlwork.workflows.delivery.events import CheckpointSaved
from pawlwork.workflows.delivery.job import DeliveryJob
from pawlwork.workflows.delivery.publish.destination import open_forge_connection
from pawlwork.workflows.delivery.state import DeliveryState
from pawlwork.workspace.git.command import run_git
from pawlwork.workspace.git.remote import PushRejected, Remote
from pawlwork.workspace.git.repository import Repository

_PUSHES = 5
_fetching: dict[str, asyncio.Lock] = defaultdict(asyncio.Lock)  # So that a repository is cloned once.


def base_ref(commit: str) -> str:
    """For a commit that no branch of the remote has."""
    return f"refs/pawl/bases/{commit}"


async def open_remote(repository: Repository, settings: Settings, name: str, redactor: Redactor) -> Remote:
    """With the forge's token, if it is on a forge and there is one."""
    with suppress(PawlError):
        remote = (await open_forge_connection(repository, settings.model_copy(update={"remote": name}))).remote
        redactor.add_secrets(find_secrets([("token", remote.token)]))
        return remote
    return Remote(repository, name)


def _clone_at(root: Path, url: str) -> Repository:
    """It starts empty. Its settings are written whole, since a kill may have come in between."""
    if not (mark := root / ".git/pawl-origin").exists():
        root.mkdir(parents=True, exist_ok=True)
        with exclusive_lock(root.with_name(f"{root.name}.lock")):
            run_git(["init", "--quiet", "--template="], root)
            run_git(["config", "remote.origin.url", url], root)
            mark.touch()
    return Repository.find(root)


class SnapshotSync:
    """For one run and its children, while this process holds them."""

    def __init__(self, journal: Journal, lineage: Sequence[DeliveryState]) -> None:
        self._redactor, self._state, self._top = journal.redactor, lineage[0], lineage[-1]
        self.ref = f"refs/pawl/{self._top.id}/snapshots"
        self._carried = {name for each in lineage for names in each.objects.values() for name in names}
        self._remotes: dict[str, Remote] = {}
        self._pushing = asyncio.Lock()

    @classmethod
    async def attach(cls, run: Run[Any], is_current: bool = False) -> "SnapshotSync":
        """Makes this machine ready to work on the run. `is_current` says that no other has worked on it since."""
        carrier, state = cls(run.journal, [each.state for each in run.lineage()]), run.state
        for root in carrier._top.origins if not is_current else ():
            await carrier.fetch(root)
            await carrier._fetch_large_files(root)
        if state.branch and not is_current:  # An earlier stay may have left it anywhere.
            DeliveryJob(run).repository.set_ref(f"refs/heads/{state.branch}", state.base)
        run.before_record = carrier.escort
        return carrier

    async def _remote(self, root: str) -> Remote:
        if root not in self._remotes:
            clone = _clone_at(Path(root), self._top.origins[root].url)
            self._remotes[root] = await open_remote(clone, self._top.settings, "origin", self._redactor)
        return self._remotes[root]

    async def fetch(self, root: str) -> Repository:
        remote, base = await self._remote(root), self._top.origins[root].commit
        snapshots = f"+{self.ref}*:{self.ref}*"
        async with _fetching[root]:
            if not remote.repository.resolve(kept := base_ref(base)):
                # The base's branch may be gone by now, and the snapshots hold it too.
                await remote.fetch_refs("+refs/heads/*:refs/remotes/origin/*", f"+{kept}*:{kept}*", snapshots)
                if not remote.repository.resolve(f"{base}^{{commit}}"):
                    raise PawlError(
                        f"The remote no longer has the commit that run {self._top.id} started on. "
                        f"Give it back with `git push REMOTE {base}:{kept}`."
                    )
                remote.repository.set_ref(kept, base)
        if self._top.round.number or self._top.children:  # Before that there is no snapshot.
            await remote.fetch_refs(snapshots)
        return remote.repository

    async def _fetch_large_files(self, root: str) -> None:
        remote = await self._remote(root)
        commits = [self._top.origins[root].commit, remote.repository.resolve(self.ref)]
        await remote.fetch_large_files(*filter(None, commits))

    async def copy_to(self, checkout: Repository) -> Repository:
        if not checkout.resolve(f"{self._top.origins[self._state.checkout].commit}^{{commit}}"):
            raise PawlError(f"This checkout lacks the commit that run {self._state.id} started on. Fetch it.")
        await Remote(checkout, self._state.checkout).fetch_refs(f"+{self.ref}*:{self.ref}*")
        return checkout

    async def escort(self, run: Run[Any], events: Sequence[Event[Any]]) -> Sequence[Event[Any]]:
        events = [*_checkpoint(run), *events] if any(_may_have_edited(run, each) for each in events) else events
        state: DeliveryState = run.state_after(events)
        for root, names in state.objects.items():
            if names - self._carried:
                async with self._pushing:
                    await self._push(root, sorted(names - self._carried - {self._top.origins[root].commit}))
                    self._carried |= names
        return events

    async def _push(self, root: str, names: list[str]) -> None:
        remote, base = await self._remote(root), self._top.origins[root].commit
        repository = remote.repository
        for _ in range(_PUSHES if names else 0):
            tip = repository.resolve(self.ref) or base
            for name in names:
                is_tree = repository.git("cat-file", "-t", name) == "tree"
                tree, others = (name, []) if is_tree else (repository.tree_of(name), [name] * (name != tip))
                tip = repository.commit(tree, tip, "Snapshot\n", others)
            try:
                await remote.push_ref(tip, self.ref)
                repository.set_ref(self.ref, tip)
                return
            except PushRejected:  # By a worker that was cut off before it could tell the journal.
                await remote.fetch_refs(f"+{self.ref}:{self.ref}")
        if names:
            raise Unavailable(f"Others keep pushing to {self.ref}.")


async def load_state_with_trees(journal: Journal, run_id: str) -> DeliveryState:
    """Any run's, with its trees in `checkout` on this machine. It takes no lease."""
    lineage = [await journal.state(run_id, DeliveryState)]
    if lineage[0].queue:
        while parent := lineage[-1].parent:
            lineage.append(await journal.state(parent, DeliveryState))
        await SnapshotSync(journal, lineage).fetch(lineage[0].checkout)
    return lineage[0]


def _may_have_edited(run: Run[Any], event: Event[Any]) -> bool:
    if isinstance(event, ToolFinished):
        return any(each.kind in ("edit", "run") for each in run.recorded(ToolStarted)[-1:])
    return isinstance(event, AcpCallFinished | CommandAgentFinished | AcpTurnEnded) and run.state.phase in (
        "implementation",
        "code",
        "docs",
    )


def _checkpoint(run: Run[DeliveryState]) -> list[CheckpointSaved]:
    job, (before, progress) = DeliveryJob(run), run.state.latest
    tree = snapshot_work(run.state, job.worktree, editor_dependencies(run.state, job.repository, before)).tree
    now = tree, read_progress(WorktreeFiles(job.worktree), job.settings.progress_file, progress)
    return [CheckpointSaved(tree=now[0], progress=now[1])] if now != (before, progress) else []
