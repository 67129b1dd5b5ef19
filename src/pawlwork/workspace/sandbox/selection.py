"""Picks the strongest sandbox that works on this machine, by trying it."""

import shutil
import subprocess
from functools import cache
from pathlib import Path

from pawlwork.errors import PawlError
from pawlwork.text import one_line
from pawlwork.workspace.sandbox import landlock_exec, seatbelt
from pawlwork.workspace.sandbox.base import NoSandbox, Sandbox, SandboxAccess
from pawlwork.workspace.sandbox.bubblewrap import Bubblewrap
from pawlwork.workspace.sandbox.host_view import system_paths
from pawlwork.workspace.sandbox.landlock import Landlock


@cache
def choose_sandbox(wanted: str) -> Sandbox:
    if wanted == "none":
        return NoSandbox()
    problem = "it is not on this machine"
    for sandbox in _installed():
        if wanted in ("auto", sandbox.name):
            trial = sandbox.wrap(["/bin/sh", "-c", ":"], SandboxAccess(Path("/"), system_paths()))
            finished = subprocess.run(trial, env={}, capture_output=True, stdin=subprocess.DEVNULL)
            if finished.returncode == 0:
                return sandbox
            problem = one_line(finished.stderr.decode(errors="replace"), 200)
    subject = "No sandbox works" if wanted == "auto" else f"The {wanted} sandbox does not work"
    raise PawlError(f"{subject} here ({problem}). Install bubblewrap, or accept the risk with --sandbox none.")


def describe_sandbox(sandbox: Sandbox) -> str:
    if not sandbox.gaps:
        return sandbox.name
    return f"{sandbox.name}, which is weaker than bubblewrap: {'; '.join(sandbox.gaps)}"


def _installed() -> list[Sandbox]:
    found: list[Sandbox] = []
    if program := shutil.which("bwrap"):
        path = str(Path(program).absolute())
        found += [Bubblewrap(path, sizes_tmpfs=True), Bubblewrap(path, sizes_tmpfs=False)]
    if landlock_exec.kernel_version():
        found += [
            Landlock(own_network=True, own_mounts=True),
            Landlock(own_network=True, own_mounts=False),
            Landlock(own_network=False, own_mounts=False),
        ]
    if Path(seatbelt.PROGRAM).exists():
        found.append(seatbelt.Seatbelt())
    return found
