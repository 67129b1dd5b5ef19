"""Linux namespaces through bubblewrap. The command sees only what is mounted for it."""

from collections.abc import Sequence
from pathlib import Path

from pawlwork.workspace.sandbox.base import SandboxAccess

_HOME = "/tmp/home"


class Bubblewrap:
    name = "bubblewrap"
    has_own_loopback = True
    gaps: Sequence[str] = ()

    def __init__(self, program: str, sizes_tmpfs: bool) -> None:
        """`sizes_tmpfs` needs bubblewrap 0.7. Without it, only the memory limit bounds the in-memory folders."""
        self._program = program
        self._sizes_tmpfs = sizes_tmpfs

    def wrap(self, argv: Sequence[str], access: SandboxAccess) -> list[str]:
        options = ["--unshare-all", "--die-with-parent", "--new-session", "--cap-drop", "ALL"]
        if access.network:
            options.append("--share-net")
        options += self._system_mounts(access)
        options += _access_mounts(access)
        # The folders that only lead to a mount are read-only, so that a write to `../` fails instead of being lost.
        for folder in (*access.hidden, "/dev", "/"):
            options += ["--remount-ro", str(folder)]
        options += ["--setenv", "HOME", _HOME, "--setenv", "TMPDIR", "/tmp"]
        return [self._program, *options, "--chdir", str(access.cwd), "--", *argv]

    def _system_mounts(self, access: SandboxAccess) -> list[str]:
        options = ["--proc", "/proc", "--dev", "/dev"]
        for folder in ("/tmp", "/run", "/dev/shm"):
            if self._sizes_tmpfs:
                options += ["--size", str(access.limits.tmpfs_bytes)]
            options += ["--tmpfs", folder]
        options += ["--dir", _HOME]
        # The kernel lets root write to /proc/sys without any capability.
        options += ["--ro-bind", "/proc/sys", "/proc/sys"]
        return options


def _access_mounts(access: SandboxAccess) -> list[str]:
    mounts = [(path, "--ro-bind-try") for path in (*access.readable, *access.protected)]
    mounts += [(path, "--bind") for path in access.writable]
    mounts += [(path, "--tmpfs") for path in access.hidden]
    options = []
    # A folder is mounted before the paths inside it, which it would otherwise cover.
    for path, option in sorted(mounts, key=lambda mount: mount[0].parts):
        options += _mount(path, option)
    for path, clean_copy in access.replaced.items():
        options += ["--ro-bind", str(clean_copy), str(path)]
    return options


def _mount(path: Path, option: str) -> list[str]:
    if option == "--tmpfs":
        return [option, str(path)]
    # Such as /bin, where it is a link to /usr/bin.
    if path.parent == Path("/") and path.is_symlink() and path.resolve().is_relative_to("/usr"):
        return ["--symlink", str(path.readlink()), str(path)]
    return [option, str(path), str(path)]
