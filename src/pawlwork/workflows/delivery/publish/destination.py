"""Where a run's work goes: the remote, its forge, and the branch that the pull request is for."""

import os
import re
from dataclasses import dataclass
from typing import TYPE_CHECKING

from pawlwork.config.settings import Settings
from pawlwork.errors import PawlError, TryLater, Unavailable
from pawlwork.forge.address import ForgeSite, RemoteAddress, parse_remote_url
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


@dataclass(frozen=True)
class ForgeConnection:
    site: ForgeSite
    forge: "Forge"
    remote: Remote


@dataclass(frozen=True)
class Destination(ForgeConnection):
    project: ForgeProject
    target: str


async def open_forge_connection(repository: Repository, settings: Settings) -> ForgeConnection:
    name = settings.remote or default_remote(repository, current_branch(repository)) or "origin"
    urls = Remote(repository, name).urls
    if not urls and not settings.create_repo:
        raise NoRemote(f"The repository has no remote called {name}. Add one, or pass --create-repo.")
    addresses = sorted(filter(None, map(parse_remote_url, urls)), key=lambda address: not address.web)
    address = addresses[0] if addresses else RemoteAddress(None, "")
    web = settings.forge_url or (address.web if urls else _usual_forge())
    if not web or (urls and not addresses):
        raise PawlError(f"The remote {name} is on no forge. Push the branch yourself, or name another with --remote.")
    from pawlwork.forge.connection import connect_to_forge, identify_site  # The HTTP client is slow to import.

    site = await identify_site(web.rstrip("/"), "gitea" if settings.forge == "forgejo" else settings.forge)
    forge = connect_to_forge(site, address.repository)
    if not urls:
        folder = re.sub(r"[^\w.-]+", "-", repository.root.name, flags=re.A).strip("-.") or "project"
        forge.repository = f"{await forge.current_user()}/{folder}"
    return ForgeConnection(site, forge, Remote(repository, name, site.web, forge.api.token))


def _usual_forge() -> str:
    host = os.environ.get("GH_HOST") or "github.com"
    return os.environ.get("GITEA_SERVER_URL") or os.environ.get("GITHUB_SERVER_URL") or f"https://{host}"


async def connect_job_to_forge(job: DeliveryJob) -> ForgeConnection:
    link = await open_forge_connection(job.repository, job.settings)
    job.run.journal.redactor.add_secrets(find_secrets([("token", link.remote.token)]))
    return link


async def require_project(link: ForgeConnection) -> ForgeProject:
    if not (project := await link.forge.get_project()):
        raise PawlError(
            f"{link.site.host} shows this token no repository {link.forge.repository}. "
            "Check the remote and the token, or pass --create-repo."
        )
    return project


async def find_target_branch(link: ForgeConnection, project: ForgeProject, started_on: str) -> str:
    """The branch that the run started on, if the remote has it."""
    wanted = [*filter(None, [started_on]), project.default_branch]
    tips = await link.remote.branch_tips(*wanted)
    if not (target := next((branch for branch in wanted if branch in tips), None)):
        raise PawlError(
            f"{link.remote.name} has no branch {wanted[0]} for a pull request to go into. "
            "Push it, or pass --create-repo to fill an empty repository."
        )
    return target


async def find_destination(job: DeliveryJob) -> Destination:
    link = await connect_job_to_forge(job)
    project = await _made_project(job, link) if job.settings.create_repo else await require_project(link)
    return Destination(
        link.site, link.forge, link.remote, project, await find_target_branch(link, project, job.state.started_on)
    )


async def _made_project(job: DeliveryJob, link: ForgeConnection) -> ForgeProject:
    """Each step is skipped if it is done, so a kill between two of them costs nothing."""
    if not (project := await link.forge.get_project()):
        project = await link.forge.create_private_project()
        await job.run.note(f"made the private repository {project.url}", "good")
    if not link.remote.urls:
        await _refuse_anothers(link, project)
        link.remote.add(project.clone_url)
    if not await link.remote.branch_tips():  # A pull request needs a branch to go into.
        await link.remote.push(job.state.base, job.state.started_on or project.default_branch)
    return project


async def _refuse_anothers(link: ForgeConnection, project: ForgeProject) -> None:
    """One that only has the folder's name is taken if it is as Pawlwork would have made it."""
    if not link.remote.urls and (not project.is_private or await link.remote.with_url(project.clone_url).branch_tips()):
        raise PawlError(f"{project.url} exists already. Add it as a remote, or add one with the address to be made.")


async def announce_destination(job: DeliveryJob) -> None:
    """Before any model is paid. Only a run that was asked to do more on the forge cannot do without one."""
    settings = job.settings
    if not settings.wants_pull_request:
        return
    try:
        link = await connect_job_to_forge(job)
        if settings.create_repo:
            if project := await link.forge.get_project():
                await _refuse_anothers(link, project)
            return
        target = await find_target_branch(link, await require_project(link), job.state.started_on)
    except (PawlError, Unavailable, TryLater) as error:
        if settings.follow or settings.create_repo:
            raise
        if not isinstance(error, NoRemote):
            await job.run.note(f"As things stand, the result will stay a local branch. {error}")
        return
    await job.run.note(f"pull request: into {target} of {link.forge.repository} on {link.site.host}", "plain")
    await _warn_of_unpushed(job, link, target)


async def _warn_of_unpushed(job: DeliveryJob, link: ForgeConnection, target: str) -> None:
    tip = job.repository.resolve(f"refs/remotes/{link.remote.name}/{target}")
    if tip and (count := count_commits_ahead(job.repository, job.state.base, [tip])):
        await job.run.note(f"It will also hold {count_of(count, 'commit')} of yours that {target} lacks there.")
