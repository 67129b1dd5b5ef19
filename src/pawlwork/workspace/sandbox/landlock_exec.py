"""A script that restricts its own process with Landlock, and then executes the command.

Usage: landlock_exec.py RULES_AS_JSON COMMAND...
"""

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

# The version of Landlock that added each feature.
_TRUNCATE_VERSION = 3
_TCP_VERSION = 4
_IOCTL_VERSION = 5
SCOPES_VERSION = 6
SOCKETS_VERSION = 9

# Landlock's system calls and rule types.
_CREATE_RULESET = 444
_ADD_RULE = 445
_RESTRICT_SELF = 446
_ASK_FOR_VERSION = 1
_PATH_RULE = 1
_PORT_RULE = 2

# Rights on the file system.
_EXECUTE = 1 << 0
_WRITE_FILE = 1 << 1
_READ_FILE = 1 << 2
_READ_DIR = 1 << 3
_TRUNCATE = 1 << 14
_IOCTL = 1 << 15
_CONNECT_UNIX = 1 << 16
_FILE_RIGHTS = _EXECUTE | _WRITE_FILE | _READ_FILE | _TRUNCATE | _IOCTL

# Rights on the network, and scopes.
_BIND_TCP = 1 << 0
_CONNECT_TCP = 1 << 1
_SCOPE_ABSTRACT_SOCKETS = 1 << 0
_SCOPE_SIGNALS = 1 << 1

_CLONE_NEWNS = 0x00020000
_CLONE_NEWIPC = 0x08000000
_CLONE_NEWUSER = 0x10000000
_CLONE_NEWPID = 0x20000000
_CLONE_NEWNET = 0x40000000
_MS_NOSUID_NODEV = 2 | 4
_MS_NOEXEC = 8
_PR_SET_NO_NEW_PRIVS = 38
_SIOCSIFFLAGS = 0x8914
_IFF_UP = 1
_CAPABILITY_VERSION_3 = 0x20080522


def main(rules_json: str, argv: list[str]) -> None:
    rules = json.loads(rules_json)
    try:
        if rules["network"] == "own" or rules["own_mounts"]:
            _enter_user_namespace()
        if rules["network"] == "own":
            _enter_network_namespace()
        if rules["own_mounts"]:
            _enter_mount_namespace(rules["tmpfs"])
        _restrict(rules["readable"], rules["writable"], rules["network"] == "denied", rules["ports"])
    except OSError as error:
        sys.exit(f"Landlock: {error}")
    if rules["own_mounts"]:  # The first process of a PID namespace ignores signals, so it cannot be the command.
        _continue_in_child()
    # Python ignores these two signals, and the command would inherit that.
    for number in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(number, signal.SIG_DFL)
    os.execvp(argv[0], argv)


def kernel_version() -> int:
    """The version of Landlock that the kernel offers, or 0."""
    if sys.platform != "linux":
        return 0
    try:
        return _libc("syscall", _CREATE_RULESET, None, 0, _ASK_FOR_VERSION)
    except OSError:
        return 0


def _libc(function: str, *arguments: int | bytes | None) -> int:
    c_arguments = [ctypes.c_long(argument) if isinstance(argument, int) else argument for argument in arguments]
    libc = ctypes.CDLL(None, use_errno=True)
    result: int = getattr(libc, function)(*c_arguments)
    if result < 0:
        code = ctypes.get_errno()
        raise OSError(code, f"{function}: {os.strerror(code)}")
    return result


def _enter_user_namespace() -> None:
    user = os.getuid()
    group = os.getgid()
    _libc("unshare", _CLONE_NEWUSER)
    Path("/proc/self/setgroups").write_text("deny")
    Path("/proc/self/uid_map").write_text(f"{user} {user} 1")
    Path("/proc/self/gid_map").write_text(f"{group} {group} 1")


def _enter_network_namespace() -> None:
    """The new network has only a loopback interface, which starts out down."""
    _libc("unshare", _CLONE_NEWNET)
    with socket.socket() as any_socket:
        fcntl.ioctl(any_socket, _SIOCSIFFLAGS, struct.pack("16sH22x", b"lo", _IFF_UP))


def _enter_mount_namespace(tmpfs_sizes: dict[str, int]) -> None:
    """This returns in a child, which is the first process of a new PID namespace."""
    _libc("unshare", _CLONE_NEWNS | _CLONE_NEWPID | _CLONE_NEWIPC)
    _continue_in_child()
    _libc("mount", b"proc", b"/proc", b"proc", _MS_NOSUID_NODEV | _MS_NOEXEC, None)
    for folder, size in tmpfs_sizes.items():
        _libc("mount", b"tmpfs", os.fsencode(folder), b"tmpfs", _MS_NOSUID_NODEV, b"mode=700,size=%d" % size)


def _continue_in_child() -> None:
    """Fork, and return only in the child. The parent reaps orphans, and exits with the child's status."""
    child = os.fork()
    if child == 0:
        return
    while True:
        pid, status = os.wait()
        if pid == child:
            code = os.waitstatus_to_exitcode(status)
            os._exit(code if code >= 0 else 128 - code)


def _restrict(readable: list[str], writable: list[str], deny_tcp: bool, ports: list[int]) -> None:
    version = kernel_version()
    required_version = _TCP_VERSION if deny_tcp else _TRUNCATE_VERSION
    if version < required_version:
        raise OSError("this kernel's Landlock is missing or too old")
    all_rights = _all_file_system_rights(version)
    ruleset = _create_ruleset(version, all_rights, deny_tcp)

    _allow_paths(ruleset, readable, _EXECUTE | _READ_FILE | _READ_DIR)
    _allow_paths(ruleset, writable, all_rights)
    # Semaphores need /dev/shm. If it is the host's, it must not be listed.
    _allow_paths(ruleset, ["/dev/shm"], all_rights & ~_READ_DIR)
    if deny_tcp:
        for port in ports:
            _libc("syscall", _ADD_RULE, ruleset, _PORT_RULE, struct.pack("QQ", _CONNECT_TCP, port), 0)

    _libc("prctl", _PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0)
    _libc("capset", struct.pack("Ii", _CAPABILITY_VERSION_3, 0), bytes(24))  # Drop every capability.
    _libc("syscall", _RESTRICT_SELF, ruleset, 0)


def _all_file_system_rights(version: int) -> int:
    rights = _IOCTL - 1  # Every lower bit.
    if version >= _IOCTL_VERSION:
        rights |= _IOCTL
    if version >= SOCKETS_VERSION:
        rights |= _CONNECT_UNIX
    return rights


def _create_ruleset(version: int, file_system_rights: int, deny_tcp: bool) -> int:
    """A ruleset that denies these rights wherever no rule allows them."""
    network_rights = 0
    if deny_tcp:
        network_rights = _BIND_TCP | _CONNECT_TCP
    scopes = 0
    if version >= SCOPES_VERSION:
        scopes = _SCOPE_ABSTRACT_SOCKETS | _SCOPE_SIGNALS
    attributes = struct.pack("QQQ", file_system_rights, network_rights, scopes)
    return _libc("syscall", _CREATE_RULESET, attributes, len(attributes), 0)


def _allow_paths(ruleset: int, paths: list[str], rights: int) -> None:
    for path in filter(os.path.exists, paths):
        descriptor = os.open(path, os.O_PATH)
        allowed = rights
        if not stat.S_ISDIR(os.fstat(descriptor).st_mode):
            allowed &= _FILE_RIGHTS
        _libc("syscall", _ADD_RULE, ruleset, _PATH_RULE, struct.pack("=Qi", allowed, descriptor), 0)
        os.close(descriptor)


if __name__ == "__main__":
    main(sys.argv[1], sys.argv[2:])
