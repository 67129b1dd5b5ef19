"""Serves the MCP tools over HTTP, either on loopback only or behind a token."""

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
    tokens = keys_from_variable(TOKEN_VARIABLE)
    if not tokens and not is_loopback(host):
        raise PawlError(f"Serving on {host} needs a token of {MIN_KEY_LENGTH} characters or more in {TOKEN_VARIABLE}.")

    security = _allow_only([*_LOOPBACK_NAMES, host_for_url(host), *more_hosts])
    if transport == "sse":
        app = server.sse_app(transport_security=security)
        path = "/sse"
    else:
        app = server.streamable_http_app(transport_security=security, stateless_http=True)
        path = "/mcp"

    listener, address = listen(host, port)
    print(f"Serving MCP at {address}{path}", file=sys.stderr, flush=True)
    config = uvicorn.Config(_with_token_check(app, tokens), log_level="warning", timeout_graceful_shutdown=3, ws="none")
    uvicorn.Server(config).run([listener])


def _allow_only(host_names: Sequence[str]) -> TransportSecuritySettings:
    """Check `Host` and `Origin`, because a web page can reach loopback through DNS rebinding."""
    hosts = []
    for name in host_names:
        hosts += [name, f"{name}:*"]
    origins = []
    for host in hosts:
        origins += [f"http://{host}", f"https://{host}"]
    return TransportSecuritySettings(allowed_hosts=hosts, allowed_origins=origins)


def _with_token_check(app: ASGIApp, tokens: Sequence[str]) -> ASGIApp:
    """Wrap the app so that every request needs one of the tokens, except for the health check."""

    def choose_responder(scope: Scope) -> ASGIApp:
        if scope["type"] != "http":
            return app
        if scope["path"] == "/healthz":
            return JSONResponse({"status": "ok"})
        if tokens and not is_authorized(Headers(scope=scope).get("authorization", ""), tokens):
            problem = {"error": "Send the server's token as `Authorization: Bearer TOKEN`."}
            return JSONResponse(problem, 401, {"WWW-Authenticate": "Bearer"})
        return app

    async def wrapped(scope: Scope, receive: Receive, send: Send) -> None:
        await choose_responder(scope)(scope, receive, send)

    return wrapped
