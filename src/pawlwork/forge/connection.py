"""Tells which forge a host runs, and connects to it."""

import os

from pawlwork.errors import PawlError
from pawlwork.forge.address import ForgeSite, Kind, hostname_of
from pawlwork.forge.base import Forge
from pawlwork.forge.client import ForgeClient, get_anonymously
from pawlwork.forge.providers.gitea import Gitea
from pawlwork.forge.providers.github import GitHub
from pawlwork.forge.tokens import find_token, is_githubs_own

_OTHER_FORGES = ("gitlab.com", "bitbucket.org", "dev.azure.com", "ssh.dev.azure.com", "git.sr.ht")


async def identify_site(web: str, kind: Kind | None) -> ForgeSite:
    host, named_api = hostname_of(web), os.environ.get("GITHUB_API_URL", "").rstrip("/")
    # A workflow's variables describe the server that runs it, which need not be the remote's.
    server = os.environ.get("GITHUB_SERVER_URL") or (web if is_githubs_own(host) else named_api)
    if named_api and hostname_of(server) == host and kind != "gitea" and not named_api.endswith("/api/v1"):
        return ForgeSite(kind="github", web=web, api=named_api)
    if is_githubs_own(host):
        return ForgeSite(kind="github", web=f"https://{host}", api=f"https://api.{host}")
    kind = kind or (None if host in _OTHER_FORGES else await _ask_which(web))
    if not kind:
        raise PawlError(f"{web} does not answer as GitHub, Gitea or Forgejo. If it is one, set forge and forge_url.")
    return ForgeSite(kind=kind, web=web, api=f"{web}/api/{'v3' if kind == 'github' else 'v1'}")


async def _ask_which(web: str) -> Kind | None:
    """Without a token. A server that demands a login still shows what it is by how it refuses."""
    version = await get_anonymously(f"{web}/api/v1/version")
    if isinstance(version.value, dict) and ("version" in version.value or "signed in" in str(version.value)):
        return "gitea"
    meta = await get_anonymously(f"{web}/api/v3/meta")
    is_github = any(name.startswith("x-github-") for name in meta.headers)
    return "github" if is_github or "verifiable_password_authentication" in str(meta.value) else None


def connect_to_forge(site: ForgeSite, repository: str) -> Forge:
    kind = GitHub if site.kind == "github" else Gitea
    return kind(ForgeClient(site.api, *find_token(site), kind.headers), repository)
