"""Moves a cluster run's work between machines. A git object is on the remote before the journal names it.

A run has one ref there. It is a chain of snapshots that only grows, so no writer can remove anything from it.
"""

import asyncio
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from tenacity import AsyncRetrying, RetryError, retry_if_exception_type, stop_after_attempt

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
from pawlwork.workflows.delivery.state import DeliveryState, WorkSnapshot
from pawlwork.workspace.git.command import run_git
from pawlwork.workspace.git.remote import PushRejected, Remote
from pawlwork.workspace.git.repository import Repository

_PUSH_ATTEMPTS = 5
_EDITING_PHASES = ("implementation", "code", "docs")  # The last two are an SDK run's.
_fetch_locks: dict[str, asyncio.Lock] = defaultdict(asyncio.Lock)  # So that a repository is cloned only once.


class SnapshotSync:
    """Serves one run and its children, for as long as this process holds them."""

    def __init__(self, journal: Journal, lineage: Sequence[DeliveryState]) -> None:
        """`lineage` is the run's state, followed by those of its ancestors."""
        self._redactor = journal.redactor
        self._state = lineage[0]
        self._top_state = lineage[-1]
        self._ref = f"refs/pawl/{self._top_state.id}/snapshots"
        self._refspec = f"+{self._ref}*:{self._ref}*"  # With the wildcard, it is no error if the ref does not exist.
        self._remotes: dict[str, Remote] = {}
        self._push_lock = asyncio.Lock()
        self._pushed: set[str] = set()
        for state in lineage:
            for objects in state.objects.values():
                self._pushed |= objects

    @classmethod
    async def attach(cls, run: Run[Any], is_current: bool = False) -> "SnapshotSync":
        """Make this machine ready to work on the run. `is_current` says that no other has worked on it meanwhile."""
        sync = cls(run.journal, [member.state for member in run.lineage()])
        if not is_current:
            for root in sync._top_state.origins:
                await sync.fetch(root)
                await sync._fetch_large_files(root)
            if run.state.branch:  # Earlier work on this machine may have left the branch anywhere.
                DeliveryJob(run).repository.set_ref(f"refs/heads/{run.state.branch}", run.state.base)
        run.before_record = sync.push_before_record
        return sync

    async def fetch(self, root: str) -> None:
        """Fetch the run's base and snapshots into the clone at `root`."""
        remote = await self._remote(root)
        async with _fetch_locks[root]:
            await self._fetch_base(remote, self._base_commit(root))
        if self._top_state.round.number or self._top_state.children:  # Before that there is no snapshot.
            await remote.fetch_refs(self._refspec)

    async def _fetch_base(self, remote: Remote, base: str) -> None:
        ref = base_ref(base)
        if remote.repository.resolve(ref):
            return
        # The base's branch may be gone by now, but the snapshots hold the base too.
        await remote.fetch_refs("+refs/heads/*:refs/remotes/origin/*", f"+{ref}*:{ref}*", self._refspec)
        if not remote.repository.resolve(f"{base}^{{commit}}"):
            raise PawlError(
                f"The remote no longer has the commit that run {self._top_state.id} started on. "
                f"Give it back with `git push REMOTE {base}:{ref}`."
            )
        remote.repository.set_ref(ref, base)

    async def _fetch_large_files(self, root: str) -> None:
        remote = await self._remote(root)
        commits = [self._base_commit(root)]
        latest_snapshot = remote.repository.resolve(self._ref)
        if latest_snapshot:
            commits.append(latest_snapshot)
        await remote.fetch_large_files(*commits)

    async def copy_to(self, checkout: Repository) -> Repository:
        """Copy the snapshots from this machine's clone into a user's checkout, and return that."""
        if not checkout.resolve(f"{self._base_commit(self._state.checkout)}^{{commit}}"):
            raise PawlError(f"This checkout lacks the commit that run {self._state.id} started on. Fetch it.")
        await Remote(checkout, self._state.checkout).fetch_refs(self._refspec)
        return checkout

    async def push_before_record(self, run: Run[Any], events: Sequence[Event[Any]]) -> Sequence[Event[Any]]:
        """Push the objects that the events name. Returns the events, after a checkpoint if files have changed."""
        if any(_may_have_edited(run, event) for event in events):
            events = [*_checkpoint_if_changed(run), *events]
        state: DeliveryState = run.state_after(events)
        for root, objects in state.objects.items():
            if objects <= self._pushed:
                continue
            async with self._push_lock:
                await self._push(root, sorted(objects - self._pushed - {self._base_commit(root)}))
                self._pushed |= objects
        return events

    async def _push(self, root: str, objects: list[str]) -> None:
        if not objects:
            return
        retrying = AsyncRetrying(retry=retry_if_exception_type(PushRejected), stop=stop_after_attempt(_PUSH_ATTEMPTS))
        try:
            await retrying(self._extend_chain, root, objects)
        except RetryError:
            raise Unavailable(f"Others keep pushing to {self._ref}.") from None

    async def _extend_chain(self, root: str, objects: list[str]) -> None:
        remote = await self._remote(root)
        repository = remote.repository
        tip = repository.resolve(self._ref) or self._base_commit(root)
        for name in objects:
            tip = _commit_holding(repository, name, tip)
        try:
            await remote.push_ref(tip, self._ref)
        except PushRejected:  # A worker pushed, and was cut off before it could tell the journal.
            await remote.fetch_refs(f"+{self._ref}:{self._ref}")
            raise
        repository.set_ref(self._ref, tip)

    def _base_commit(self, root: str) -> str:
        return self._top_state.origins[root].commit

    async def _remote(self, root: str) -> Remote:
        if root not in self._remotes:
            clone = ensure_clone(Path(root), self._top_state.origins[root].url)
            self._remotes[root] = await open_remote(clone, self._top_state.settings, "origin", self._redactor)
        return self._remotes[root]


def base_ref(commit: str) -> str:
    """The ref for a run's base, which may be on no branch of the remote."""
    return f"refs/pawl/bases/{commit}"


async def open_remote(repository: Repository, settings: Settings, name: str, redactor: Redactor) -> Remote:
    """The remote has the forge's token, if it is on a forge and there is a token."""
    try:
        connection = await open_forge_connection(repository, settings.model_copy(update={"remote": name}))
    except PawlError:
        return Remote(repository, name)
    redactor.add_secrets(find_secrets([("token", connection.remote.token)]))
    return connection.remote


async def load_state_with_trees(journal: Journal, run_id: str) -> DeliveryState:
    """The state of any run, with its trees available in `checkout` on this machine. It takes no lease."""
    state = await journal.state(run_id, DeliveryState)
    if state.queue:
        lineage = [state]
        while parent := lineage[-1].parent:
            lineage.append(await journal.state(parent, DeliveryState))
        await SnapshotSync(journal, lineage).fetch(state.checkout)
    return state


def ensure_clone(root: Path, url: str) -> Repository:
    """A new clone is empty. The marker is written last, so that one which a kill left half made is set up again."""
    marker = root / ".git/pawl-origin"
    if not marker.exists():
        root.mkdir(parents=True, exist_ok=True)
        with exclusive_lock(root.with_name(f"{root.name}.lock")):
            run_git(["init", "--quiet", "--template="], root)
            run_git(["config", "remote.origin.url", url], root)
            marker.touch()
    return Repository.find(root)


def _commit_holding(repository: Repository, name: str, parent: str) -> str:
    """A new commit on `parent`, from which the tree or commit `name` is reachable."""
    if repository.git("cat-file", "-t", name) == "tree":
        return repository.commit(name, parent, "Snapshot\n", [])
    other_parents = [] if name == parent else [name]
    return repository.commit(repository.tree_of(name), parent, "Snapshot\n", other_parents)


def _may_have_edited(run: Run[Any], event: Event[Any]) -> bool:
    if isinstance(event, ToolFinished):
        started = run.recorded(ToolStarted)
        return bool(started) and started[-1].kind in ("edit", "run")
    is_outside_agents_step = isinstance(event, AcpCallFinished | CommandAgentFinished | AcpTurnEnded)
    return is_outside_agents_step and run.state.phase in _EDITING_PHASES


def _checkpoint_if_changed(run: Run[DeliveryState]) -> list[CheckpointSaved]:
    job = DeliveryJob(run)
    before = run.state.latest
    dependencies = editor_dependencies(run.state, job.repository, before.tree)
    tree = snapshot_work(run.state, job.worktree, dependencies).tree
    progress = read_progress(WorktreeFiles(job.worktree), job.settings.progress_file, before.progress)
    if WorkSnapshot(tree, progress) == before:
        return []
    return [CheckpointSaved(tree=tree, progress=progress)]
