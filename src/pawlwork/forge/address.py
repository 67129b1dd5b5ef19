"""Where a repository lives, read from the address of a git remote."""

import re
import subprocess
from contextlib import suppress
from typing import Literal, NamedTuple
from urllib.parse import urlsplit

from pawlwork.engine.state import FrozenModel

Kind = Literal["github", "gitea"]
_SCP_LIKE = re.compile(r"(?:[^/@:]+@)?(\w[\w.-]*):(?!//)(.+)")
_NAME = re.compile(r"(?!\.+$)[\w.-]+", re.A)


class ForgeSite(FrozenModel):
    kind: Kind
    web: str
    api: str

    @property
    def host(self) -> str:
        return urlsplit(self.web).netloc


class RemoteAddress(NamedTuple):
    web: str | None  # The site's root, without credentials. None for a path on this machine.
    repository: str  # OWNER/NAME


def parse_remote_url(url: str) -> RemoteAddress | None:
    try:
        root, path = _split(url.strip())
    except ValueError:
        return None
    parts = path.strip("/").removesuffix(".git").split("/")
    if len(parts) < 2 or not all(map(_NAME.fullmatch, parts[-2:])):
        return None
    # Only an HTTP address shows the folder under which a forge is served.
    above = parts[:-2] if url.startswith("http") else []
    return RemoteAddress(root and "/".join([root, *above]), "/".join(parts[-2:]))


def _split(url: str) -> tuple[str | None, str]:
    if short := _SCP_LIKE.fullmatch(url):
        return f"https://{_behind_alias(short[1])}", short[2]
    parts = urlsplit(url)
    if not parts.hostname:
        return None, parts.path
    if parts.scheme in ("http", "https"):
        return f"{parts.scheme}://{parts.netloc.rpartition('@')[2].lower()}", parts.path
    return f"https://{_behind_alias(parts.hostname)}", parts.path


def _behind_alias(host: str) -> str:
    """People with two accounts call GitHub by a name from their SSH settings. `ssh -G` connects to nothing."""
    with suppress(OSError, subprocess.SubprocessError):
        settings = subprocess.run(["ssh", "-G", "--", host], capture_output=True, text=True, timeout=5).stdout
        named = re.search(r"(?m)^hostname ([\w.-]+)$", settings)
        if named and ("." not in host or named[1].endswith("github.com")):
            host = named[1]
    return "github.com" if host == "ssh.github.com" else host.lower()


def hostname_of(url: str) -> str:
    try:
        return urlsplit(url if "://" in url else f"//{url}").hostname or ""
    except ValueError:
        return ""
