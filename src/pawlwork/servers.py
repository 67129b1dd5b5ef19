"""What every door that listens on a port needs."""

import ipaddress
import os
import secrets
import socket
from collections.abc import Iterable
from contextlib import suppress

from pawlwork.errors import PawlError

MIN_KEY_LENGTH = 16


def is_loopback(host: str) -> bool:
    with suppress(ValueError):
        return ipaddress.ip_address(host).is_loopback
    return host == "localhost"


def host_for_url(host: str) -> str:
    return f"[{host}]" if ":" in host else host


def listen(host: str, port: int) -> tuple[socket.socket, str]:
    """The socket, and the address that reaches it."""
    try:
        listener = socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except (OSError, OverflowError, TypeError) as error:
        raise PawlError(
            f"Cannot listen on {host_for_url(host)}:{port} ({error}). Give another --host or --port."
        ) from None
    # Connections inherit it. Without it a stream's second piece waits 40 ms for the first to be acknowledged.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener, f"http://{host_for_url(host)}:{listener.getsockname()[1]}"


def keys_from_variable(variable: str) -> list[str]:
    """Several may stand between commas, so that one can be replaced without a gap."""
    keys = [each.strip() for each in os.environ.get(variable, "").split(",") if each.strip()]
    if any(len(each) < MIN_KEY_LENGTH for each in keys):
        raise PawlError(f"{variable} needs {MIN_KEY_LENGTH} characters or more. Make one with `openssl rand -hex 24`.")
    return keys


def is_authorized(authorization: str, keys: Iterable[str]) -> bool:
    """Whether that header has one of the keys."""
    given = authorization.partition(" ")[2].strip().encode()
    return any(secrets.compare_digest(given, key.encode(errors="replace")) for key in keys)
