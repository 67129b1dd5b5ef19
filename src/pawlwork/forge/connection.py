"""Finds out which forge a host runs, finds the token for it, and connects."""

import os
from urllib.parse import urlsplit

from pawlwork.errors import PawlError
from pawlwork.forge.address import RemoteAddress
from pawlwork.forge.base import Forge
from pawlwork.forge.client import ForgeClient
from pawlwork.forge.registry import forge_classes
from pawlwork.forge.site import ForgeSite, ForgeToken, hostname_of

_DEFAULT_FORGE_URL = "https://github.com"
# No request is sent to these. A provider that serves one of them returns it from `known_site`.
_HOSTS_NOT_TO_PROBE = ("bitbucket.org", "dev.azure.com", "ssh.dev.azure.com", "git.sr.ht")

_probed_sites: dict[tuple[str, str | None], ForgeSite] = {}


def default_forge_url() -> str:
    """Where to create a repository for a checkout that has no remote."""
    for forge_class in forge_classes().values():
        url = forge_class.url_from_environment()
        if url:
            return url
    return _DEFAULT_FORGE_URL


async def identify_site(web: str, kind: str | None) -> ForgeSite:
    """`kind` is the value of the `forge` setting. Without it, an unknown host is asked what it runs."""
    for forge_class in forge_classes().values():
        site = forge_class.known_site(web, kind)
        if site:
            return site
    site = _probed_sites.get((web, kind)) or await _probe(web, kind)
    if site:
        _probed_sites[web, kind] = site
        return site
    if not kind:
        raise PawlError(f"{web} does not answer as {_supported_forges()}. If it is one, set forge and forge_url.")
    return ForgeSite(kind=kind, web=web, api=web + forge_classes()[kind].api_path)


async def _probe(web: str, wanted_kind: str | None) -> ForgeSite | None:
    if hostname_of(web) in _HOSTS_NOT_TO_PROBE:
        return None
    for kind, forge_class in forge_classes().items():
        roots = _possible_roots(web) if forge_class.has_subgroups else [web]
        if wanted_kind and (kind != wanted_kind or len(roots) == 1):
            continue
        for root in roots:
            if await forge_class.is_running_at(root):
                return ForgeSite(kind=kind, web=root, api=root + forge_class.api_path)
    return None


def _possible_roots(web: str) -> list[str]:
    """A remote's address does not show where the site's own folder ends, and the groups begin. Shortest first."""
    parts = web.split("/")
    return ["/".join(parts[:length]) for length in range(3, len(parts) + 1)]


def repository_on(site: ForgeSite, address: RemoteAddress) -> str:
    if not forge_classes()[site.kind].has_subgroups:
        return address.repository
    return f"/{address.path}".removeprefix(f"{urlsplit(site.web).path}/").lstrip("/")


def _supported_forges() -> str:
    names = [forge_class.display_name for forge_class in reversed(forge_classes().values())]
    return f"{', '.join(names[:-1])} or {names[-1]}"


def connect_to_forge(site: ForgeSite, repository: str) -> Forge:
    forge_class = forge_classes()[site.kind]
    client = ForgeClient(site.api, find_token(site), forge_class.headers)
    return forge_class(client, repository)


def find_token(site: ForgeSite) -> ForgeToken:
    """A token that is meant for another host is never sent to this one."""
    forge_class = forge_classes()[site.kind]
    token = _token_from_variables(forge_class.token_variables(site)) or forge_class.token_from_login(site)
    if not token:
        raise PawlError(f"There is no token for {site.host}. {forge_class.missing_token_advice(site)}")
    if not token.value.isascii() or not token.value.isprintable():
        raise PawlError(f"The token in {token.source} has characters that no token has. Copy it again.")
    return token


def _token_from_variables(names: tuple[str, ...]) -> ForgeToken | None:
    for name in names:
        value = os.environ.get(name, "").strip()
        if value:
            return ForgeToken(value, name)
    return None
