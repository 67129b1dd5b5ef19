"""What Pawlwork's HTTP servers share: telling this machine's addresses, opening a port, and checking API keys."""

import ipaddress
import os
import secrets
import socket
from collections.abc import Iterable
from urllib.parse import urlsplit

from pawlwork.errors import PawlError

MIN_KEY_LENGTH = 16


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def host_name(host_header: str) -> str:
    try:
        return urlsplit(f"//{host_header}").hostname or ""
    except ValueError:
        return ""


def host_for_url(host: str) -> str:
    """In a URL, an IPv6 address needs brackets."""
    return f"[{host}]" if ":" in host else host


def listen(host: str, port: int) -> tuple[socket.socket, str]:
    """The listening socket, and the URL that reaches it."""
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        listener = socket.create_server((host, port), family=family)
    except (OSError, OverflowError, TypeError) as error:
        address = f"{host_for_url(host)}:{port}"
        raise PawlError(f"Cannot listen on {address} ({error}). Give another --host or --port.") from None
    # Connections inherit this option. Without it, a stream's second piece waits 40 ms for the first's acknowledgement.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    bound_port = listener.getsockname()[1]
    return listener, f"http://{host_for_url(host)}:{bound_port}"


def keys_from_variable(variable: str) -> list[str]:
    """The variable may hold several keys, separated by commas, so that a key can be rotated without downtime."""
    entries = os.environ.get(variable, "").split(",")
    keys = [entry.strip() for entry in entries if entry.strip()]
    if any(len(key) < MIN_KEY_LENGTH for key in keys):
        raise PawlError(f"{variable} needs {MIN_KEY_LENGTH} characters or more. Make one with `openssl rand -hex 24`.")
    return keys


def is_authorized(authorization: str, keys: Iterable[str]) -> bool:
    """Whether an `Authorization` header carries one of the keys."""
    offered_key = authorization.partition(" ")[2].strip().encode()
    return any(secrets.compare_digest(offered_key, key.encode(errors="replace")) for key in keys)
