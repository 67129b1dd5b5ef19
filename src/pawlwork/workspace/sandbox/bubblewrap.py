"""Linux namespaces through bubblewrap: the command sees only what is mounted for it."""

from collections.abc import Sequence
from pathlib import Path

from pawlwork.workspace.sandbox.base import SandboxAccess

_HOME = "/tmp/home"


class Bubblewrap:
    name = "bubblewrap"
    has_own_loopback = True
    gaps: Sequence[str] = ()

    def __init__(self, program: str, sizes_tmpfs: bool) -> None:
        """`sizes_tmpfs` needs bubblewrap 0.7. Without it, only the limit on memory bounds those folders."""
        self._program = program
        self._sizes_tmpfs = sizes_tmpfs

    def wrap(self, argv: Sequence[str], access: SandboxAccess) -> list[str]:
        words = [self._program, "--unshare-all", "--die-with-parent", "--new-session", "--cap-drop", "ALL"]
        words += ["--share-net"] if access.network else []
        words += ["--proc", "/proc", "--dev", "/dev"]
        size = ["--size", str(access.limits.tmpfs_bytes)] if self._sizes_tmpfs else []
        for folder in ("/tmp", "/run", "/dev/shm"):
            words += [*size, "--tmpfs", folder]
        words += ["--dir", _HOME]
        # The kernel lets root write these without any capability.
        words += ["--ro-bind", "/proc/sys", "/proc/sys"]
        mounts = [(path, "--ro-bind-try") for path in (*access.readable, *access.protected)]
        mounts += [(path, "--bind") for path in access.writable]
        mounts += [(path, "--tmpfs") for path in access.hidden]
        for path, option in sorted(mounts, key=lambda mount: mount[0].parts):
            words += _mount(path, option)
        for path, copy in access.replaced.items():
            words += ["--ro-bind", str(copy), str(path)]
        # The folders that only lead to a mount are read-only, so that `../` is refused and not just lost.
        for skeleton in (*access.hidden, "/dev", "/"):
            words += ["--remount-ro", str(skeleton)]
        words += ["--setenv", "HOME", _HOME, "--setenv", "TMPDIR", "/tmp"]
        return [*words, "--chdir", str(access.cwd), "--", *argv]


def _mount(path: Path, option: str) -> list[str]:
    if option == "--tmpfs":
        return [option, str(path)]
    if path.parent == Path("/") and path.is_symlink() and path.resolve().is_relative_to("/usr"):
        return ["--symlink", str(path.readlink()), str(path)]
    return [option, str(path), str(path)]
