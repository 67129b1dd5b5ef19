"""Linux's Landlock. It needs nothing installed, and is weaker than bubblewrap."""

import json
from collections.abc import Iterator, Sequence
from pathlib import Path

from pawlwork.workspace.sandbox import landlock_exec
from pawlwork.workspace.sandbox.base import SCRATCH_PLACEHOLDER, SandboxAccess, helper_command, supervised

_DEVICES = ("/dev/null", "/dev/zero", "/dev/full", "/dev/random", "/dev/urandom")


class Landlock:
    name = "landlock"

    def __init__(self, own_network: bool, own_mounts: bool) -> None:
        """Both options need user namespaces. Without `own_network`, all TCP is denied, even on loopback.

        `own_mounts` gives the command its own process list and /dev/shm. A container may refuse only that.
        """
        self.has_own_loopback = own_network
        self._own_mounts = own_mounts
        self.gaps: Sequence[str] = _find_gaps(own_network, own_mounts)

    def wrap(self, argv: Sequence[str], access: SandboxAccess) -> list[str]:
        hidden = [*access.hidden, *access.replaced]
        readable: list[Path] = []
        for path in access.readable:
            readable += _paths_without(path, hidden)
        writable = [*map(str, access.writable), *_DEVICES, SCRATCH_PLACEHOLDER]
        if self._own_mounts:
            writable.append("/dev/shm")
        rules = {
            "readable": [*map(str, readable), "/proc"],
            "writable": writable,
            "own_mounts": self._own_mounts,
            "tmpfs": dict.fromkeys((SCRATCH_PLACEHOLDER, "/dev/shm"), access.limits.tmpfs_bytes),
            "network": self._network_mode(access),
            "ports": list(access.ports),
        }
        return supervised([*helper_command("landlock_exec.py"), json.dumps(rules), *argv])

    def _network_mode(self, access: SandboxAccess) -> str:
        if access.network:
            return "open"
        if self.has_own_loopback:
            return "own"
        return "denied"


def _find_gaps(own_network: bool, own_mounts: bool) -> list[str]:
    version = landlock_exec.kernel_version()
    gaps = ["a write to .git is undone, not refused", "other files' names, modes and times are exposed"]
    if not own_mounts:
        gaps.append("/dev/shm and the process list are the host's")
    if version < landlock_exec.SOCKETS_VERSION:
        gaps.append("Unix sockets on the host are reachable")
    if version < landlock_exec.SCOPES_VERSION and not own_mounts:
        gaps.append("your other processes can be signalled")
    if not own_network:
        gaps.append("UDP is open, and tests cannot use TCP on their own loopback")
    return gaps


def _paths_without(path: Path, hidden: Sequence[Path]) -> Iterator[Path]:
    """Paths that cover `path` except for `hidden`. Landlock can only allow, so each sibling is allowed by itself."""
    if not any(hidden_path.is_relative_to(path) for hidden_path in hidden):
        yield path
    elif path not in hidden:
        for child in path.iterdir():
            if not child.is_symlink():  # A rule on a link would allow its target.
                yield from _paths_without(child, hidden)
