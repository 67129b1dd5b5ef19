"""Reads the URL of a git remote, to find the forge and the repository that it names."""

import re
import subprocess
from typing import NamedTuple
from urllib.parse import urlsplit

_SCP_LIKE_URL = re.compile(r"(?:[^/@:]+@)?(\w[\w.-]*):(?!//)(.+)")
_NAME = re.compile(r"(?!\.+$)[\w.-]+", re.A)


class RemoteAddress(NamedTuple):
    web: str | None  # The site's root URL, without credentials. None for a path on this machine.
    repository: str  # OWNER/NAME
    path: str  # The same with all that is before it, such as GitLab's groups.


def parse_remote_url(url: str) -> RemoteAddress | None:
    try:
        origin, path = _split_url(url.strip())
    except ValueError:
        return None
    parts = path.strip("/").removesuffix(".git").split("/")
    if len(parts) < 2:
        return None
    *folders, owner, name = parts
    if not _NAME.fullmatch(owner) or not _NAME.fullmatch(name):
        return None
    # Only an HTTP URL shows the folder under which a forge is served.
    if origin and url.startswith("http"):
        origin = "/".join([origin, *folders])
    return RemoteAddress(origin, f"{owner}/{name}", "/".join(parts))


def _split_url(url: str) -> tuple[str | None, str]:
    """The web origin that the URL stands for, and the path."""
    scp_like = _SCP_LIKE_URL.fullmatch(url)
    if scp_like:
        return f"https://{_web_host_for(scp_like[1])}", scp_like[2]
    parts = urlsplit(url)
    if not parts.hostname:
        return None, parts.path
    if parts.scheme in ("http", "https"):
        host_and_port = parts.netloc.rpartition("@")[2].lower()
        return f"{parts.scheme}://{host_and_port}", parts.path
    return f"https://{_web_host_for(parts.hostname)}", parts.path


def _web_host_for(ssh_host: str) -> str:
    """Users with two accounts on one forge reach it through an alias in their SSH configuration."""
    from pawlwork.forge.registry import forge_classes  # The HTTP client is slow to import.

    known_hosts: dict[str, str] = {}
    for forge_class in forge_classes().values():
        known_hosts.update(forge_class.ssh_hosts)
    real_host = _resolve_ssh_alias(ssh_host)
    if real_host and ("." not in ssh_host or real_host.endswith(tuple(known_hosts))):
        ssh_host = real_host
    return known_hosts.get(ssh_host, ssh_host.lower())


def _resolve_ssh_alias(host: str) -> str | None:
    """`ssh -G` only prints the configuration. It connects to nothing."""
    try:
        result = subprocess.run(["ssh", "-G", "--", host], capture_output=True, text=True, timeout=5)
    except (OSError, subprocess.SubprocessError):
        return None
    match = re.search(r"(?m)^hostname ([\w.-]+)$", result.stdout)
    return match[1] if match else None
