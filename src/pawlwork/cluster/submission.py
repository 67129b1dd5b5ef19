"""Submits runs to the cluster, and rewrites their local paths so that any worker can take them."""

import asyncio
import hashlib
import os
import re
import secrets
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from pawlwork.cluster import temporal
from pawlwork.config.settings import Settings
from pawlwork.engine.batches import create_batch
from pawlwork.engine.engine import Engine
from pawlwork.engine.events import Event
from pawlwork.engine.journal import Journal
from pawlwork.engine.run import RunObserver
from pawlwork.engine.state import RunState
from pawlwork.engine.workflow import Launch
from pawlwork.errors import PawlError, Unavailable
from pawlwork.forge.address import parse_remote_url
from pawlwork.workflows.catalogue import WORKFLOWS
from pawlwork.workflows.delivery.events import DeliveryRequested, SubmittedToCluster
from pawlwork.workflows.delivery.snapshots.snapshot_sync import base_ref, open_remote
from pawlwork.workflows.delivery.state import RepositoryOrigin
from pawlwork.workflows.sdk.state import SdkRunRequested
from pawlwork.workspace.git import history
from pawlwork.workspace.git.remote import Remote, current_branch, default_remote
from pawlwork.workspace.git.repository import Repository

_TIPS_PER_QUERY = 500


@dataclass(frozen=True)
class BatchLimits:
    parallel: int
    total_cost: float | None


async def submit(journal: Journal, launches: Sequence[Launch], batch_limits: BatchLimits | None = None) -> list[str]:
    """Returns the ids of the new runs. All launches start from the same commits. With limits, they form a batch."""
    client = await temporal.connect()
    events = launches[0].events
    requested = next(event for event in events if isinstance(event, DeliveryRequested))
    origins = {}
    for checkout, commit in _base_commits(requested, events).items():
        origins[checkout] = await _publish_base(journal, requested.settings, checkout, commit)
    clones = _clone_paths(journal.home, origins)
    origins_by_clone = {clones[checkout]: origin for checkout, origin in origins.items()}
    submitted = SubmittedToCluster(checkout=requested.checkout, origins=origins_by_clone)

    batch = None
    if batch_limits:
        batch = f"batch-{secrets.token_hex(6)}"
        create_batch(journal.database, batch, batch_limits.parallel, batch_limits.total_cost)
    cluster_launches = []
    for launch in launches:
        rewritten = [_with_clone_paths(event, clones) for event in launch.events]
        queue = requested.settings.queue
        cluster_launches.append(replace(launch, events=[*rewritten, submitted], queue=queue, batch=batch))

    states = await _create_all_or_none(journal, cluster_launches)
    await temporal.signal_or_start(client, journal, states, "start")
    return [state.id for state in states]


async def _create_all_or_none(journal: Journal, launches: Sequence[Launch]) -> list[RunState]:
    """After a failure the user will submit the whole file again, so no run may be left behind."""
    engine = Engine(journal, WORKFLOWS, RunObserver())
    states = []
    try:
        for launch in launches:
            async with engine.start(launch) as run:
                states.append(run.state)
            await asyncio.sleep(0)  # This is the only point at which Ctrl-C can arrive.
    except BaseException:
        with suppress(PawlError):
            journal.execute_many("DELETE FROM runs WHERE id = ?", [[state.id] for state in states])
        raise
    return states


def _base_commits(requested: DeliveryRequested, events: Sequence[Event[Any]]) -> dict[str, str]:
    """The base commit of each checkout. An SDK run may span several."""
    for event in events:
        if isinstance(event, SdkRunRequested):
            return event.heads
    return {requested.checkout: requested.base}


async def _publish_base(journal: Journal, settings: Settings, checkout: str, commit: str) -> RepositoryOrigin:
    """Pushes the commit unless a branch of the remote contains it, and returns where workers can fetch it."""
    repository = Repository.find(Path(checkout))
    name = settings.remote or default_remote(repository, current_branch(repository)) or "origin"
    remote = Remote(repository, name)
    urls = remote.urls
    if not urls:
        raise PawlError(f"Workers get the code from a remote, and {checkout} has none called {name}. Add one.")
    with suppress(Unavailable):
        remote = await open_remote(repository, settings, name, journal.redactor)
    if not await _is_on_a_branch(repository, remote, commit):
        await remote.push_ref(commit, base_ref(commit))
    return RepositoryOrigin(url=_url_for_workers(urls[0], checkout, settings), commit=commit)


async def _is_on_a_branch(repository: Repository, remote: Remote, commit: str) -> bool:
    tips = await remote.branch_tips()
    fetched_tips = [tip for tip in tips.values() if repository.resolve(f"{tip}^{{commit}}")]
    for start in range(0, len(fetched_tips), _TIPS_PER_QUERY):
        if history.history_contains(repository, fetched_tips[start : start + _TIPS_PER_QUERY], commit):
            return True
    return False


def _url_for_workers(url: str, checkout: str, settings: Settings) -> str:
    """The remote's URL without credentials. A worker has its own token, and none of the user's SSH keys."""
    if url.startswith(("http://", "https://")):
        return re.sub(r"://[^/]*@", "://", url)
    address = parse_remote_url(url)
    if address and address.web:
        site = (settings.forge_url or address.web).rstrip("/")
        return f"{site}/{address.path}.git"
    if ":" in url:
        return url
    return os.path.normpath(Path(checkout, url))


def _clone_paths(home: Path, origins: dict[str, RepositoryOrigin]) -> dict[str, str]:
    """Where each checkout is cloned. Clones keep their relative positions, since an SDK's path may lead to another."""
    common_parent = os.path.commonpath([Path(checkout).parent for checkout in origins])
    relative_paths = {checkout: os.path.relpath(checkout, common_parent) for checkout in origins}
    layout = sorted((relative_paths[checkout], origin.url) for checkout, origin in origins.items())
    folder = home / "clones" / hashlib.sha256(ascii(layout).encode()).hexdigest()[:12]
    return {checkout: str(folder / path) for checkout, path in relative_paths.items()}


def _with_clone_paths(event: Event[Any], clones: dict[str, str]) -> Event[Any]:
    if isinstance(event, DeliveryRequested):
        settings = event.settings.model_copy(update={"remote": None})
        return event.model_copy(update={"checkout": clones[event.checkout], "settings": settings})
    if isinstance(event, SdkRunRequested):
        heads = {clones[checkout]: commit for checkout, commit in event.heads.items()}
        return event.model_copy(update={"home": clones[event.home], "heads": heads})
    return event
