"""Restricts this process with Landlock, then becomes the command: landlock_exec.py RULES COMMAND..."""

import ctypes
import fcntl
import json
import os
import signal
import socket
import stat
import struct
import sys
from pathlib import Path

SCOPES_VERSION = 6
SOCKETS_VERSION = 9
_TRUNCATE_VERSION = 3
_TCP_VERSION = 4

_CREATE_RULESET, _ADD_RULE, _RESTRICT_SELF = 444, 445, 446
_EXECUTE, _WRITE_FILE, _READ_FILE, _READ_DIR, _TRUNCATE, _IOCTL, _CONNECT_UNIX = (
    1 << n for n in (0, 1, 2, 3, 14, 15, 16)
)
_FILE_RIGHTS = _EXECUTE | _WRITE_FILE | _READ_FILE | _TRUNCATE | _IOCTL
_PORT_RULE, _CONNECT_TCP = 2, 2
_CLONE_NEWNS = 0x00020000
_CLONE_NEWIPC = 0x08000000
_CLONE_NEWUSER = 0x10000000
_CLONE_NEWPID = 0x20000000
_CLONE_NEWNET = 0x40000000
_MS_NOSUID_NODEV = 2 | 4
_MS_NOEXEC = 8
_PR_SET_NO_NEW_PRIVS = 38
_SIOCSIFFLAGS, _IFF_UP = 0x8914, 1
_CAPABILITY_VERSION_3 = 0x20080522


def _libc(function: str, *arguments: int | bytes | None) -> int:
    converted = [ctypes.c_long(each) if isinstance(each, int) else each for each in arguments]
    result: int = getattr(ctypes.CDLL(None, use_errno=True), function)(*converted)
    if result < 0:
        raise OSError(ctypes.get_errno(), f"{function}: {os.strerror(ctypes.get_errno())}")
    return result


def kernel_version() -> int:
    """The version of Landlock that the kernel offers, or 0."""
    try:
        return _libc("syscall", _CREATE_RULESET, None, 0, 1) if sys.platform == "linux" else 0
    except OSError:
        return 0


def _enter_user_namespace() -> None:
    user, group = os.getuid(), os.getgid()
    _libc("unshare", _CLONE_NEWUSER)
    for name, text in (("setgroups", "deny"), ("uid_map", f"{user} {user} 1"), ("gid_map", f"{group} {group} 1")):
        Path("/proc/self", name).write_text(text)


def _enter_own_network() -> None:
    _libc("unshare", _CLONE_NEWNET)
    with socket.socket() as any_socket:
        fcntl.ioctl(any_socket, _SIOCSIFFLAGS, struct.pack("16sH22x", b"lo", _IFF_UP))


def _enter_own_mounts(tmpfs_sizes: dict[str, int]) -> None:
    """Returns in a child, which is the first process of a new process list."""
    _libc("unshare", _CLONE_NEWNS | _CLONE_NEWPID | _CLONE_NEWIPC)
    _go_on_in_a_child()
    _libc("mount", b"proc", b"/proc", b"proc", _MS_NOSUID_NODEV | _MS_NOEXEC, None)
    for folder, size in tmpfs_sizes.items():
        _libc("mount", b"tmpfs", os.fsencode(folder), b"tmpfs", _MS_NOSUID_NODEV, b"mode=700,size=%d" % size)


def _go_on_in_a_child() -> None:
    """The parent reaps orphans, and ends as the child does."""
    child = os.fork()
    while child:
        ended, status = os.wait()
        if ended == child:
            code = os.waitstatus_to_exitcode(status)
            os._exit(code if code >= 0 else 128 - code)


def _restrict(readable: list[str], writable: list[str], deny_tcp: bool, ports: list[int]) -> None:
    version = kernel_version()
    if version < (_TCP_VERSION if deny_tcp else _TRUNCATE_VERSION):
        raise OSError("this kernel's Landlock is missing or too old")
    everything = (_IOCTL - 1) | (_IOCTL if version >= 5 else 0) | (_CONNECT_UNIX if version >= SOCKETS_VERSION else 0)
    handled = struct.pack("QQQ", everything, 0b11 if deny_tcp else 0, 0b11 if version >= SCOPES_VERSION else 0)
    ruleset = _libc("syscall", _CREATE_RULESET, handled, len(handled), 0)
    grants = [
        (readable, _EXECUTE | _READ_FILE | _READ_DIR),
        (writable, everything),
        (["/dev/shm"], everything & ~_READ_DIR),  # Semaphores need it. Where it is the host's, it cannot be listed.
    ]
    for paths, rights in grants:
        for path in filter(os.path.exists, paths):
            descriptor = os.open(path, os.O_PATH)
            allowed = rights if stat.S_ISDIR(os.fstat(descriptor).st_mode) else rights & _FILE_RIGHTS
            _libc("syscall", _ADD_RULE, ruleset, 1, struct.pack("=Qi", allowed, descriptor), 0)
            os.close(descriptor)
    for port in ports if deny_tcp else []:
        _libc("syscall", _ADD_RULE, ruleset, _PORT_RULE, struct.pack("QQ", _CONNECT_TCP, port), 0)
    _libc("prctl", _PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0)
    _libc("capset", struct.pack("Ii", _CAPABILITY_VERSION_3, 0), bytes(24))
    _libc("syscall", _RESTRICT_SELF, ruleset, 0)


def main(rules_json: str, argv: list[str]) -> None:
    rules = json.loads(rules_json)
    try:
        if rules["network"] == "own" or rules["own_mounts"]:
            _enter_user_namespace()
        if rules["network"] == "own":
            _enter_own_network()
        if rules["own_mounts"]:
            _enter_own_mounts(rules["tmpfs"])
        _restrict(rules["readable"], rules["writable"], rules["network"] == "denied", rules["ports"])
    except OSError as error:
        sys.exit(f"Landlock: {error}")
    if rules["own_mounts"]:  # The first process is deaf to signals, so it cannot be the command.
        _go_on_in_a_child()
    # Python ignores these two, and a command would inherit that.
    for number in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(number, signal.SIG_DFL)
    os.execvp(argv[0], argv)


if __name__ == "__main__":
    main(sys.argv[1], sys.argv[2:])
