"""macOS's Seatbelt, through sandbox-exec. It is experimental, and has never been run on a Mac."""

from collections.abc import Sequence

from pawlwork.workspace.sandbox.base import SCRATCH_PLACEHOLDER, SandboxAccess, supervised

PROGRAM = "/usr/bin/sandbox-exec"
_BASE_RULES = """(version 1)
(deny default)
(allow process-exec process-fork sysctl-read file-read-metadata ipc-posix-sem ipc-posix-shm)
(allow signal process-info* (target same-sandbox))
(allow mach-lookup (global-name "com.apple.system.opendirectoryd.libinfo"))
(allow file-read* (literal "/") (subpath "/dev") (subpath "/private/var/db/timezone") (subpath "/private/var/select"))
(allow file-write-data (literal "/dev/null") (subpath "/dev/fd"))
"""
# Only the terminals that a command has opened itself carry the extension, so the user's own stays out of reach.
_TERMINAL_RULES = """(allow pseudo-tty)
(allow file-write-data file-ioctl (literal "/dev/ptmx"))
(allow file-write* file-ioctl (require-all (regex #"^/dev/ttys[0-9]+$") (extension "com.apple.sandbox.pty")))
"""
_LOOPBACK_RULES = """(allow network-bind network-inbound (local ip "localhost:*"))
(allow network-outbound (remote ip "localhost:*"))
"""
_NETWORK_RULES = """(allow system-socket)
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
        profile = _BASE_RULES + _TERMINAL_RULES
        profile += _NETWORK_RULES if access.network else _LOOPBACK_RULES
        # The paths are passed as parameters, so that none can be read as a rule.
        parameters = []
        for index, (path, rule) in enumerate(_path_rules(access)):
            profile += f'({rule} (subpath (param "P{index}")))\n'
            parameters.append(f"-DP{index}={path}")
        return supervised([PROGRAM, "-p", profile, *parameters, *argv])


def _path_rules(access: SandboxAccess) -> list[tuple[str, str]]:
    """Pairs of a path and its rule. The last rule that matches wins."""
    read_rules = [(path.resolve(), "allow file-read* file-read-data") for path in access.readable]
    read_rules += [(path, "deny file-read-data") for path in (*access.hidden, *access.replaced)]
    rules = [(str(path), rule) for path, rule in sorted(read_rules)]
    for writable_path in (*access.writable, SCRATCH_PLACEHOLDER):
        rules.append((str(writable_path), "allow file-read* file-read-data file-write*"))
    for protected_path in access.protected:
        rules.append((str(protected_path), "deny file-write*"))
    return rules
