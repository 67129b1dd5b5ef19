"""Linux's Landlock: needs nothing installed, and is weaker than bubblewrap."""

import json
from collections.abc import Iterator, Sequence
from pathlib import Path

from pawlwork.workspace.sandbox import landlock_exec
from pawlwork.workspace.sandbox.base import SCRATCH, SandboxAccess, helper_command, supervised

_DEVICES = ("/dev/null", "/dev/zero", "/dev/full", "/dev/random", "/dev/urandom")


class Landlock:
    name = "landlock"

    def __init__(self, own_network: bool, own_mounts: bool) -> None:
        """Both need user namespaces. Without `own_network` all TCP is denied, on loopback too.

        `own_mounts` gives it a process list and a /dev/shm of its own. A container may refuse that alone.
        """
        self.has_own_loopback = own_network
        self._own_mounts = own_mounts
        version = landlock_exec.kernel_version()
        gaps = {
            "a write to .git is undone, not refused": True,
            "other files' names, modes and times are exposed": True,
            "/dev/shm and the process list are the host's": not own_mounts,
            "Unix sockets on the host are reachable": version < landlock_exec.SOCKETS_VERSION,
            "your other processes can be signalled": version < landlock_exec.SCOPES_VERSION and not own_mounts,
            "UDP is open, and tests cannot use TCP on their own loopback": not own_network,
        }
        self.gaps: Sequence[str] = [gap for gap, applies in gaps.items() if applies]

    def wrap(self, argv: Sequence[str], access: SandboxAccess) -> list[str]:
        hidden = [*access.hidden, *access.replaced]
        readable = [part for path in access.readable for part in _around(path, hidden)]
        rules = {
            "readable": [*map(str, readable), "/proc"],
            "writable": [*map(str, access.writable), *_DEVICES, SCRATCH, *(["/dev/shm"] if self._own_mounts else [])],
            "own_mounts": self._own_mounts,
            "tmpfs": dict.fromkeys((SCRATCH, "/dev/shm"), access.limits.tmpfs_bytes),
            "network": "open" if access.network else "own" if self.has_own_loopback else "denied",
            "ports": list(access.ports),
        }
        return supervised([*helper_command("landlock_exec.py"), json.dumps(rules), *argv])


def _around(path: Path, hidden: Sequence[Path]) -> Iterator[Path]:
    """`path` without `hidden`. Landlock can only allow, so the siblings are allowed one by one."""
    if not any(each.is_relative_to(path) for each in hidden):
        yield path
    elif path not in hidden:
        for child in path.iterdir():
            if not child.is_symlink():  # A rule on a link would allow its target.
                yield from _around(child, hidden)
