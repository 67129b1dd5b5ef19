"""Notices that tests look for a network or a server, without letting them reach one."""

import json
import shlex
import sys
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from pawlwork.gate.runners.collector import read_output
from pawlwork.workspace.shell import SandboxConfig, Shell

_LISTENING = "0A"
_FIRST_OPEN_PORT = 1024  # A sandbox cannot listen below it.
_MOST_PORTS = 200


class Attempts(NamedTuple):
    ports: Sequence[int] = ()  # Of servers that this machine has.
    was_refused: bool = False  # On another port of the loopback.
    went_outside: bool = False


def is_cut_off(confinement: SandboxConfig) -> bool:
    """Whether commands have a loopback of their own, and no more."""
    return confinement.sandbox.has_own_loopback and not confinement.network


def denies_tcp(confinement: SandboxConfig) -> bool:
    sandbox = confinement.sandbox
    return sandbox.name == "landlock" and not sandbox.has_own_loopback and not confinement.network


def reaches_services(confinement: SandboxConfig) -> bool:
    """Whether commands can reach anything that the gate does not control."""
    return bool(confinement.host_access.ports) or not (is_cut_off(confinement) or denies_tcp(confinement))


def listening_ports() -> list[int]:
    """From the kernel's table, so that no server is disturbed."""
    ports = set()
    for table in ("/proc/net/tcp", "/proc/net/tcp6"):
        with suppress(OSError):
            for row in Path(table).read_text().splitlines()[1:]:
                _, address, _, state, *_ = row.split()
                if state == _LISTENING:
                    ports.add(int(address.rpartition(":")[2], 16))
    return sorted(port for port in ports if port >= _FIRST_OPEN_PORT)[:_MOST_PORTS]


class NetworkWatch:
    """For one command. A stand-in listens in the sandbox on each port that has a server outside it."""

    def __init__(self, shell: Shell) -> None:
        self._shell = shell
        self._python = Path(sys.executable).resolve()
        self._script = Path(__file__).with_name("network_exec.py")
        self._report = shell.cache / "network-attempts.json"
        self.readable = [self._python, Path(sys.base_prefix), self._script]

    def command(self, command: str) -> str:
        confinement = self._shell.sandbox_config
        if not is_cut_off(confinement):
            return command
        ports = [port for port in listening_ports() if port not in confinement.host_access.ports]
        watcher = [str(self._python), "-I", "-S", str(self._script), str(self._report), json.dumps(ports)]
        return f'exec {shlex.join(watcher)} "$0" -c {shlex.quote(command)}'

    def attempts(self) -> Attempts:
        with suppress(ValueError, TypeError):
            ports, was_refused, went_outside = json.loads(
                read_output(self._report, self._shell.tree.path, within=self._shell.cache)
            )
            return Attempts([int(port) for port in ports], bool(was_refused), bool(went_outside))
        return Attempts()
