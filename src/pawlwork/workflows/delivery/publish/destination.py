"""Where a run's work goes: the remote, its forge, and the branch that the pull request is for."""

import re
from dataclasses import dataclass
from typing import TYPE_CHECKING

from pawlwork.config.settings import Settings
from pawlwork.errors import PawlError, TryLater, Unavailable
from pawlwork.forge.address import RemoteAddress, parse_remote_url
from pawlwork.forge.site import ForgeSite
from pawlwork.forge.values import ForgeProject
from pawlwork.quantities import count_of
from pawlwork.redaction import find_secrets
from pawlwork.workflows.delivery.job import DeliveryJob
from pawlwork.workspace.git.history import count_commits_ahead
from pawlwork.workspace.git.remote import Remote, current_branch, default_remote
from pawlwork.workspace.git.repository import Repository

if TYPE_CHECKING:
    from pawlwork.forge.base import Forge


class NoRemote(PawlError):
    pass


class NoTargetBranch(PawlError):
    pass


@dataclass(frozen=True)
class ForgeConnection:
    site: ForgeSite
    forge: "Forge"
    remote: Remote


@dataclass(frozen=True)
class Destination(ForgeConnection):
    project: ForgeProject
    target: str  # The branch that the pull request goes into.


def chosen_remote(repository: Repository, settings: Settings) -> Remote:
    """It has no token, so git reaches it as it would for the user."""
    return Remote(repository, settings.remote or default_remote(repository, current_branch(repository)) or "origin")


async def open_forge_connection(repository: Repository, settings: Settings) -> ForgeConnection:
    name = chosen_remote(repository, settings).name
    urls = Remote(repository, name).urls
    if not urls and not settings.create_repo:
        raise NoRemote(f"The repository has no remote called {name}. Add one, or pass --create-repo.")

    address = _best_address(urls)
    web_url = settings.forge_url or (address and address.web)
    if urls and not (address and web_url):
        raise PawlError(f"The remote {name} is on no forge. Name another with --remote, or set forge_url.")

    # The HTTP client is slow to import.
    from pawlwork.forge.connection import connect_to_forge, default_forge_url, identify_site, repository_on

    site = await identify_site((web_url or default_forge_url()).rstrip("/"), settings.forge)
    forge = connect_to_forge(site, repository_on(site, address) if address else "")
    if not urls:  # The repository is to be created under the user's account, with the folder's name.
        folder = re.sub(r"[^\w.-]+", "-", repository.root.name, flags=re.A).strip("-.") or "project"
        forge.repository = f"{await forge.current_user()}/{folder}"
    return ForgeConnection(site, forge, Remote(repository, name, site.web, forge.api.token))


def _best_address(urls: list[str]) -> RemoteAddress | None:
    """The first of the remote's addresses that tells the forge's web site, or else the first that can be parsed."""
    addresses = [address for address in map(parse_remote_url, urls) if address]
    for address in addresses:
        if address.web:
            return address
    return addresses[0] if addresses else None


async def connect_job_to_forge(job: DeliveryJob) -> ForgeConnection:
    """From here on, the forge's token is masked in the run's journal."""
    connection = await open_forge_connection(job.repository, job.settings)
    job.run.journal.redactor.add_secrets(find_secrets([("token", connection.remote.token)]))
    return connection


async def require_project(connection: ForgeConnection) -> ForgeProject:
    project = await connection.forge.get_project()
    if not project:
        raise PawlError(
            f"{connection.site.host} shows this token no repository {connection.forge.repository}. "
            "Check the remote and the token, or pass --create-repo."
        )
    return project


async def find_target_branch(connection: ForgeConnection, project: ForgeProject, started_on: str) -> str:
    """The branch that the run started on if the remote has it, and otherwise the default branch."""
    candidates = [project.default_branch]
    if started_on:
        candidates.insert(0, started_on)
    tips = await connection.remote.branch_tips(*candidates)
    for branch in candidates:
        if branch in tips:
            return branch
    raise NoTargetBranch(
        f"{connection.remote.name} has no branch {candidates[0]} for a pull request to go into. "
        "Push it, or pass --create-repo to fill an empty repository."
    )


async def find_destination(job: DeliveryJob) -> Destination:
    connection = await connect_job_to_forge(job)
    if job.settings.create_repo:
        project = await _create_project(job, connection)
    else:
        project = await require_project(connection)
    target = await find_target_branch(connection, project, job.state.started_on)
    return Destination(connection.site, connection.forge, connection.remote, project, target)


async def _create_project(job: DeliveryJob, connection: ForgeConnection) -> ForgeProject:
    """Each step is skipped if it is already done, so a kill between two of them does no harm."""
    remote = connection.remote
    project = await connection.forge.get_project()
    if not project:
        project = await connection.forge.create_private_project()
        await job.run.note(f"made the private repository {project.url}", "good")
    if not remote.urls:
        await _refuse_unrelated_project(remote, project)
        remote.add(project.clone_url)
    if not await remote.branch_tips():  # A pull request needs a branch to go into.
        await remote.push(job.state.base, job.state.started_on or project.default_branch)
    return project


async def _refuse_unrelated_project(remote: Remote, project: ForgeProject) -> None:
    """A repository that merely has the folder's name is used only if it is private and empty, like a new one."""
    if not project.is_private or await remote.with_url(project.clone_url).branch_tips():
        raise PawlError(f"{project.url} exists already. Add it as a remote, or add one with the address to be made.")


async def announce_destination(job: DeliveryJob) -> None:
    """Try the forge before any model call is paid for. Only --follow and --create-repo cannot do without it."""
    settings = job.settings
    if not settings.wants_pull_request:
        return
    if settings.create_repo:
        connection = await connect_job_to_forge(job)
        project = await connection.forge.get_project()
        if project and not connection.remote.urls:
            await _refuse_unrelated_project(connection.remote, project)
        return

    try:
        destination = await find_destination(job)
    except (PawlError, Unavailable, TryLater) as error:
        if settings.follow:
            raise
        if isinstance(error, NoTargetBranch):
            await job.run.note(f"As things stand, the result will stay a local branch. {error}")
        elif not isinstance(error, NoRemote):
            await job.run.note(f"As things stand, the branch will be pushed without a pull request. {error}")
        return
    target = destination.target
    await job.run.note(
        f"pull request: into {target} of {destination.forge.repository} on {destination.site.host}", "plain"
    )
    await _warn_of_unpushed_commits(job, destination)


async def _warn_of_unpushed_commits(job: DeliveryJob, destination: Destination) -> None:
    target = destination.target
    tip = job.repository.resolve(f"refs/remotes/{destination.remote.name}/{target}")
    if not tip:
        return
    count = count_commits_ahead(job.repository, job.state.base, [tip])
    if count:
        await job.run.note(f"It will also hold {count_of(count, 'commit')} of yours that {target} lacks there.")
