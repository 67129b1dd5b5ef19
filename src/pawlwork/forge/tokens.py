"""Finds a forge's token. One that is meant for another host is never offered to this one."""

import os
import subprocess
from contextlib import suppress

from pawlwork.errors import PawlError
from pawlwork.forge.address import ForgeSite, hostname_of

_GITHUB = ("GH_TOKEN", "GITHUB_TOKEN")
_ENTERPRISE = ("GH_ENTERPRISE_TOKEN", "GITHUB_ENTERPRISE_TOKEN")
_GITEA = ("GITEA_TOKEN", "FORGEJO_TOKEN", "GITEA_SERVER_TOKEN")


def is_githubs_own(host: str) -> bool:
    return host == "github.com" or host.endswith(".ghe.com")


def find_token(site: ForgeSite) -> tuple[str, str]:
    """The token, and where it is from."""
    variables = _variables_for(site)
    found = next(((value, name) for name in variables if (value := os.environ.get(name, "").strip())), None)
    if not found and site.kind == "github" and (token := _ask_gh(site.host)):
        found = token, "gh's login"
    if not found:
        login = f", or run `gh auth login --hostname {site.host}`" if site.kind == "github" else ""
        advice = f"Set {variables[0]}{login}." if variables else "GITEA_SERVER_URL names another server. Unset it."
        raise PawlError(f"There is no token for {site.host}. {advice}")
    if not (found[0].isascii() and found[0].isprintable()):
        raise PawlError(f"The token in {found[1]} has characters that no token has. Copy it again.")
    return found


def _variables_for(site: ForgeSite) -> tuple[str, ...]:
    host = hostname_of(site.web)
    if site.kind == "gitea":
        return _GITEA if hostname_of(os.environ.get("GITEA_SERVER_URL") or site.web) == host else ()
    if is_githubs_own(host):
        return _GITHUB
    named = [hostname_of(os.environ.get(name, "")) for name in ("GH_HOST", "GITHUB_SERVER_URL", "GITHUB_API_URL")]
    return _ENTERPRISE + (_GITHUB if host in (*named, "localhost", "127.0.0.1", "::1") else ())


def _ask_gh(host: str) -> str:
    with suppress(OSError, subprocess.SubprocessError):
        asked = ["gh", "auth", "token", "--hostname", host]
        answer = subprocess.run(asked, stdin=subprocess.DEVNULL, capture_output=True, text=True, timeout=20, check=True)
        return answer.stdout.strip()
    return ""
