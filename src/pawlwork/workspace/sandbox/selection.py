"""Picks the strongest sandbox that works on this machine, by trying each one."""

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
    """`wanted` is the value of the `sandbox` setting."""
    if wanted == "none":
        return NoSandbox()
    problem = "it is not on this machine"
    for sandbox in _installed_sandboxes():
        if wanted not in ("auto", sandbox.name):
            continue
        argv = sandbox.wrap(["/bin/sh", "-c", ":"], SandboxAccess(Path("/"), system_paths()))
        result = subprocess.run(argv, env={}, capture_output=True, stdin=subprocess.DEVNULL)
        if result.returncode == 0:
            return sandbox
        problem = one_line(result.stderr.decode(errors="replace"), 200)
    subject = "No sandbox works" if wanted == "auto" else f"The {wanted} sandbox does not work"
    raise PawlError(f"{subject} here ({problem}). Install bubblewrap, or accept the risk with --sandbox none.")


def describe_sandbox(sandbox: Sandbox) -> str:
    if not sandbox.gaps:
        return sandbox.name
    return f"{sandbox.name}, which is weaker than bubblewrap: {'; '.join(sandbox.gaps)}"


def _installed_sandboxes() -> list[Sandbox]:
    """The candidates, strongest first."""
    sandboxes: list[Sandbox] = []
    bwrap = shutil.which("bwrap")
    if bwrap:
        program = str(Path(bwrap).absolute())
        sandboxes.append(Bubblewrap(program, sizes_tmpfs=True))
        sandboxes.append(Bubblewrap(program, sizes_tmpfs=False))
    if landlock_exec.kernel_version():
        sandboxes.append(Landlock(own_network=True, own_mounts=True))
        sandboxes.append(Landlock(own_network=True, own_mounts=False))
        sandboxes.append(Landlock(own_network=False, own_mounts=False))
    if Path(seatbelt.PROGRAM).exists():
        sandboxes.append(seatbelt.Seatbelt())
    return sandboxes
