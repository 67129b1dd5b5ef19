"""Serves the tools over HTTP: to this machine alone, or with a token."""

import ipaddress
import os
import secrets
import socket
import sys
from collections.abc import Sequence
from contextlib import suppress

import uvicorn
from mcp.server.mcpserver import MCPServer
from mcp.server.transport_security import TransportSecuritySettings
from starlette.datastructures import Headers
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Receive, Scope, Send

from pawlwork.errors import PawlError

TOKEN_VARIABLE = "PAWL_MCP_TOKEN"
_SHORTEST_TOKEN = 16
_LOOPBACK_NAMES = ("127.0.0.1", "localhost", "[::1]")


def _is_loopback(host: str) -> bool:
    with suppress(ValueError):
        return ipaddress.ip_address(host).is_loopback
    return host == "localhost"


def serve(server: MCPServer, transport: str, host: str, port: int, more_hosts: Sequence[str]) -> None:
    token = os.environ.get(TOKEN_VARIABLE, "").strip()
    if (token or not _is_loopback(host)) and len(token) < _SHORTEST_TOKEN:
        raise PawlError(f"Serving on {host} needs a token of {_SHORTEST_TOKEN} characters or more in {TOKEN_VARIABLE}.")
    own = f"[{host}]" if ":" in host else host
    # A page in a browser can reach loopback too, by a name of its own that it points there.
    hosts = [each for name in (*_LOOPBACK_NAMES, own, *more_hosts) for each in (name, f"{name}:*")]
    origins = [f"{scheme}://{each}" for scheme in ("http", "https") for each in hosts]
    security = TransportSecuritySettings(allowed_hosts=hosts, allowed_origins=origins)
    if transport == "sse":
        app, path = server.sse_app(transport_security=security), "/sse"
    else:
        app, path = server.streamable_http_app(transport_security=security, stateless_http=True), "/mcp"
    try:
        listener = socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except (OSError, OverflowError) as error:
        raise PawlError(f"Cannot listen on {own}:{port} ({error}). Give another --host or --port.") from None
    print(f"Serving MCP at http://{own}:{listener.getsockname()[1]}{path}", file=sys.stderr, flush=True)
    config = uvicorn.Config(_guarded(app, token), log_level="warning", timeout_graceful_shutdown=3, ws="none")
    uvicorn.Server(config).run([listener])


def _guarded(app: ASGIApp, token: str) -> ASGIApp:
    async def guard(scope: Scope, receive: Receive, send: Send) -> None:
        answer = app
        if scope["type"] == "http":
            given = Headers(scope=scope).get("authorization", "").partition(" ")[2]
            if scope["path"] == "/healthz":
                answer = JSONResponse({"status": "ok"})
            elif token and not secrets.compare_digest(given.encode(), token.encode()):
                problem = {"error": "Send the server's token as `Authorization: Bearer TOKEN`."}
                answer = JSONResponse(problem, 401, {"WWW-Authenticate": "Bearer"})
        await answer(scope, receive, send)

    return guard
