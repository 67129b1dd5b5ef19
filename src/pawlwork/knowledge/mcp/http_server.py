"""Serves the tools over HTTP: to this machine alone, or with a token."""

import sys
from collections.abc import Sequence

import uvicorn
from mcp.server.mcpserver import MCPServer
from mcp.server.transport_security import TransportSecuritySettings
from starlette.datastructures import Headers
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Receive, Scope, Send

from pawlwork.errors import PawlError
from pawlwork.servers import MIN_KEY_LENGTH, host_for_url, is_authorized, is_loopback, keys_from_variable, listen

TOKEN_VARIABLE = "PAWL_MCP_TOKEN"
_LOOPBACK_NAMES = ("127.0.0.1", "localhost", "[::1]")


def serve(server: MCPServer, transport: str, host: str, port: int, more_hosts: Sequence[str]) -> None:
    if not (tokens := keys_from_variable(TOKEN_VARIABLE)) and not is_loopback(host):
        raise PawlError(f"Serving on {host} needs a token of {MIN_KEY_LENGTH} characters or more in {TOKEN_VARIABLE}.")
    # A page in a browser can reach loopback too, by a name of its own that it points there.
    hosts = [each for name in (*_LOOPBACK_NAMES, host_for_url(host), *more_hosts) for each in (name, f"{name}:*")]
    origins = [f"{scheme}://{each}" for scheme in ("http", "https") for each in hosts]
    security = TransportSecuritySettings(allowed_hosts=hosts, allowed_origins=origins)
    if transport == "sse":
        app, path = server.sse_app(transport_security=security), "/sse"
    else:
        app, path = server.streamable_http_app(transport_security=security, stateless_http=True), "/mcp"
    listener, address = listen(host, port)
    print(f"Serving MCP at {address}{path}", file=sys.stderr, flush=True)
    config = uvicorn.Config(_guarded(app, tokens), log_level="warning", timeout_graceful_shutdown=3, ws="none")
    uvicorn.Server(config).run([listener])


def _guarded(app: ASGIApp, tokens: Sequence[str]) -> ASGIApp:
    async def guard(scope: Scope, receive: Receive, send: Send) -> None:
        answer = app
        if scope["type"] == "http":
            if scope["path"] == "/healthz":
                answer = JSONResponse({"status": "ok"})
            elif tokens and not is_authorized(Headers(scope=scope).get("authorization", ""), tokens):
                problem = {"error": "Send the server's token as `Authorization: Bearer TOKEN`."}
                answer = JSONResponse(problem, 401, {"WWW-Authenticate": "Bearer"})
        await answer(scope, receive, send)

    return guard
