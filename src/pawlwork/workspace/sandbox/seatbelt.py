"""macOS's Seatbelt, through sandbox-exec. Experimental: it has never been run on a Mac."""

from collections.abc import Sequence

from pawlwork.workspace.sandbox.base import SCRATCH, SandboxAccess, supervised

PROGRAM = "/usr/bin/sandbox-exec"
_BASE_RULES = """(version 1)
(deny default)
(allow process-exec process-fork sysctl-read file-read-metadata ipc-posix-sem ipc-posix-shm)
(allow signal process-info* (target same-sandbox))
(allow mach-lookup (global-name "com.apple.system.opendirectoryd.libinfo"))
(allow file-read* (literal "/") (subpath "/dev") (subpath "/private/var/db/timezone") (subpath "/private/var/select"))
(allow file-write-data (literal "/dev/null") (subpath "/dev/fd"))
"""
_LOOPBACK = '(allow network-bind network-inbound (local ip "localhost:*"))\n'
_LOOPBACK += '(allow network-outbound (remote ip "localhost:*"))\n'
_NETWORK = """(allow system-socket)
(allow network* (local ip) (remote ip) (literal "/private/var/run/mDNSResponder"))
(allow mach-lookup (global-name "com.apple.trustd.agent") (global-name "com.apple.SystemConfiguration.configd"))
"""


class Seatbelt:
    name = "seatbelt"
    has_own_loopback = False
    gaps: Sequence[str] = (
        "it is experimental",
        "servers on the host's loopback are reachable",
        "a process that starts a session of its own can outlive its command",
        "memory and processes are not limited",
    )

    def wrap(self, argv: Sequence[str], access: SandboxAccess) -> list[str]:
        # The last rule that matches wins. Paths are parameters, so that none is read as a rule.
        reading = [(path.resolve(), "allow file-read* file-read-data") for path in access.readable]
        reading += [(path, "deny file-read-data") for path in (*access.hidden, *access.replaced)]
        rules = [(rule, str(path)) for path, rule in sorted(reading)]
        rules += [("allow file-read* file-read-data file-write*", str(path)) for path in (*access.writable, SCRATCH)]
        rules += [("deny file-write*", str(path)) for path in access.protected]
        profile = _BASE_RULES + (_NETWORK if access.network else _LOOPBACK)
        profile += "".join(f'({rule} (subpath (param "P{index}")))\n' for index, (rule, _) in enumerate(rules))
        parameters = [f"-DP{index}={path}" for index, (_, path) in enumerate(rules)]
        return supervised([PROGRAM, "-p", profile, *parameters, *argv])
