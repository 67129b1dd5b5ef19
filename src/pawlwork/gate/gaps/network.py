"""Detects that tests look for a network or a server, without letting them reach one."""

import json
import shlex
import sys
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from pawlwork.gate.runners.collector import read_output
from pawlwork.workspace.shell import SandboxConfig, Shell

_LISTENING_STATE = "0A"
_FIRST_UNPRIVILEGED_PORT = 1024  # A sandbox cannot listen on a lower one.
_MAX_PORTS = 200


@dataclass(frozen=True)
class ConnectionAttempts:
    ports: Sequence[int] = ()  # Ports that a command connected to, on which this machine has a server.
    was_refused: bool = False  # It tried some other port of the loopback interface.
    tried_outside: bool = False


def has_only_private_loopback(config: SandboxConfig) -> bool:
    return config.sandbox.has_own_loopback and not config.network


def denies_tcp(config: SandboxConfig) -> bool:
    return config.sandbox.name == "landlock" and not config.sandbox.has_own_loopback and not config.network


def can_reach_services(config: SandboxConfig) -> bool:
    """Whether commands can reach anything that the gate does not control."""
    if config.host_access.ports:
        return True
    return not has_only_private_loopback(config) and not denies_tcp(config)


def listening_ports() -> list[int]:
    """Read from the kernel's tables, so that no server is disturbed."""
    ports = set()
    for table in ("/proc/net/tcp", "/proc/net/tcp6"):
        with suppress(OSError):
            for row in Path(table).read_text().splitlines()[1:]:
                columns = row.split()
                local_address = columns[1]
                if columns[3] == _LISTENING_STATE:
                    ports.add(int(local_address.rpartition(":")[2], 16))
    return sorted(port for port in ports if port >= _FIRST_UNPRIVILEGED_PORT)[:_MAX_PORTS]


class NetworkWatch:
    """Watches one command. Inside the sandbox, a dummy server listens on each port that has a real one outside."""

    def __init__(self, shell: Shell) -> None:
        self._shell = shell
        self._python = Path(sys.executable).resolve()
        self._script = Path(__file__).with_name("network_exec.py")
        self._report = shell.cache / "network-attempts.json"
        self.readable = [self._python, Path(sys.base_prefix), self._script]

    def wrap_command(self, command: str) -> str:
        config = self._shell.sandbox_config
        if not has_only_private_loopback(config):
            return command
        ports = [port for port in listening_ports() if port not in config.host_access.ports]
        watcher = [str(self._python), "-I", "-S", str(self._script), str(self._report), json.dumps(ports)]
        return f'exec {shlex.join(watcher)} "$0" -c {shlex.quote(command)}'

    def attempts(self) -> ConnectionAttempts:
        try:
            report = read_output(self._report, self._shell.tree.path, within=self._shell.cache)
            ports, was_refused, tried_outside = json.loads(report)
            return ConnectionAttempts([int(port) for port in ports], bool(was_refused), bool(tried_outside))
        except (ValueError, TypeError):  # The report is absent, or the command overwrote it.
            return ConnectionAttempts()
