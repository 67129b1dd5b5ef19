"""Turns runs that would start in a checkout into runs that any worker can take."""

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

_TIPS_A_QUERY = 500


@dataclass(frozen=True)
class BatchLimits:
    parallel: int
    total_cost: float | None


async def submit(journal: Journal, launches: Sequence[Launch], caps: BatchLimits | None = None) -> list[str]:
    """They all start from the same commits. With `caps` they are a batch."""
    client, events = await temporal.connect(), launches[0].events
    requested = next(each for each in events if isinstance(each, DeliveryRequested))
    heads = next(
        (each.heads for each in events if isinstance(each, SdkRunRequested)), {requested.checkout: requested.base}
    )
    origins = {root: await _published(journal, requested, root, commit) for root, commit in heads.items()}
    places, batch = _places(journal.home, origins), f"batch-{secrets.token_hex(6)}" if caps else None
    handed = SubmittedToCluster(
        checkout=requested.checkout, origins={places[root]: each for root, each in origins.items()}
    )
    if batch and caps:
        create_batch(journal.database, batch, caps.parallel, caps.total_cost)
    engine, states = Engine(journal, WORKFLOWS, RunObserver()), []
    try:
        for launch in launches:
            moved = [*(_moved(event, places) for event in launch.events), handed]
            async with engine.start(replace(launch, events=moved, queue=requested.settings.queue, batch=batch)) as run:
                states.append(run.state)
            await asyncio.sleep(0)  # Ctrl-C arrives only here.
    except BaseException:  # All or none, since the person will submit the file again.
        with suppress(PawlError):
            journal.execute_many("DELETE FROM runs WHERE id = ?", [[each.id] for each in states])
        raise
    await temporal.signal_or_start(client, journal, states, "start")
    return [each.id for each in states]


async def _published(journal: Journal, requested: DeliveryRequested, root: str, commit: str) -> RepositoryOrigin:
    repository, settings = Repository.find(Path(root)), requested.settings
    name = settings.remote or default_remote(repository, current_branch(repository)) or "origin"
    remote = Remote(repository, name)
    if not (urls := remote.urls):
        raise PawlError(f"Workers get the code from a remote, and {root} has none called {name}. Add one.")
    with suppress(Unavailable):
        remote = await open_remote(repository, settings, name, journal.redactor)
    known = [tip for tip in (await remote.branch_tips()).values() if repository.resolve(f"{tip}^{{commit}}")]
    batches = (known[start : start + _TIPS_A_QUERY] for start in range(0, len(known), _TIPS_A_QUERY))
    if not any(history.history_contains(repository, tips, commit) for tips in batches):
        await remote.push_ref(commit, base_ref(commit))
    return RepositoryOrigin(url=_for_workers(urls[0], root, settings), commit=commit)


def _for_workers(url: str, root: str, settings: Settings) -> str:
    """Without a login. A worker has a token, and none of this person's SSH keys."""
    if url.startswith(("http://", "https://")):
        return re.sub(r"://[^/]*@", "://", url)
    if (address := parse_remote_url(url)) and address.web:
        return f"{(settings.forge_url or address.web).rstrip('/')}/{address.repository}.git"
    return url if ":" in url else os.path.normpath(Path(root, url))


def _places(home: Path, origins: dict[str, RepositoryOrigin]) -> dict[str, str]:
    """Each repository's clone. They lie to one another as the checkouts do, since an SDK's path may lead next door."""
    above = os.path.commonpath([Path(root).parent for root in origins])
    layout = {root: os.path.relpath(root, above) for root in origins}
    key = hashlib.sha256(ascii(sorted((layout[root], each.url) for root, each in origins.items())).encode())
    return {root: str(home / "clones" / key.hexdigest()[:12] / path) for root, path in layout.items()}


def _moved(event: Event[Any], places: dict[str, str]) -> Event[Any]:
    if isinstance(event, DeliveryRequested):
        settings = event.settings.model_copy(update={"remote": None})
        return event.model_copy(update={"checkout": places[event.checkout], "settings": settings})
    if isinstance(event, SdkRunRequested):
        heads = {places[root]: commit for root, commit in event.heads.items()}
        return event.model_copy(update={"home": places[event.home], "heads": heads})
    return event
