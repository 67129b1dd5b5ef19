"""The connection to one MCP server. A command is started outside the sandbox, in the user's own checkout."""

import asyncio
import logging
import tempfile
from contextlib import AsyncExitStack
from pathlib import Path
from typing import Any, Self

import httpx2
import mcp_types
from mcp import Client
from mcp.client.stdio import StdioServerParameters, stdio_client
from mcp.client.streamable_http import streamable_http_client

from pawlwork.config.mcp_servers import McpServer
from pawlwork.errors import PawlError, ToolError
from pawlwork.redaction import Redactor, find_secrets
from pawlwork.text import one_line
from pawlwork.workspace.host_access import resolve_variables

_START_SECONDS = 120  # `npx` or `uvx` may have to download the server.
_CALL_SECONDS = 300
_MAX_TOOLS = 500

# The library would print a traceback for each of the server's faults, which is reported in one line here.
logging.getLogger("mcp").addHandler(logging.NullHandler())
logging.getLogger("mcp").propagate = False


class McpConnection:
    """A task of its own holds the client, whose task groups would otherwise wrap the caller's errors."""

    def __init__(self, name: str, server: McpServer, checkout: Path, worktree: Path) -> None:
        self.name = name
        self.server = server
        self.tools: list[mcp_types.Tool] = []
        self._checkout = checkout
        self._worktree = worktree
        names = [*server.env, server.token_env] if server.token_env else server.env
        self._variables = resolve_variables(names, f"mcp_servers.{name}")
        self._redactor = Redactor.for_environment()
        self._redactor.add_secrets(find_secrets(self._variables.items(), by_shape=True))
        self._stderr = tempfile.TemporaryFile("w+", errors="replace")  # noqa: SIM115 - `_close` closes it.
        self._is_done = asyncio.Event()

    async def __aenter__(self) -> Self:
        self._client: asyncio.Future[Client] = asyncio.get_running_loop().create_future()
        self._task = asyncio.create_task(self._hold_client())
        try:
            either: list[asyncio.Future[Any]] = [self._client, self._task]
            await asyncio.wait(either, timeout=_START_SECONDS, return_when=asyncio.FIRST_COMPLETED)
            if not self._client.done():
                raise PawlError(f"The MCP server {self.name} did not start ({self._cause()}). Correct mcp_servers.")
        except BaseException:
            self._task.cancel()
            await self._close()
            raise
        return self

    async def __aexit__(self, *exception: object) -> None:
        await self._close()

    async def call(self, tool: str, arguments: dict[str, Any]) -> mcp_types.CallToolResult:
        try:
            async with asyncio.timeout(_CALL_SECONDS):
                return await self._client.result().call_tool(tool, arguments)
        except Exception as error:  # noqa: BLE001 - whatever a server does wrong, the model can go on without it.
            raise ToolError(f"The MCP server {self.name} failed: {self._describe(error)}") from None

    def mask(self, text: str) -> str:
        return self._redactor.mask(text)

    async def _hold_client(self) -> None:
        async with AsyncExitStack() as resources:
            client = await resources.enter_async_context(Client(await self._transport(resources)))
            page = await client.list_tools()
            self.tools += page.tools
            while page.next_cursor and len(self.tools) < _MAX_TOOLS:
                page = await client.list_tools(cursor=page.next_cursor)
                self.tools += page.tools
            self._client.set_result(client)
            await self._is_done.wait()

    async def _transport(self, resources: AsyncExitStack) -> Any:
        server = self.server
        if server.url:
            headers = {"Authorization": f"Bearer {self._variables[server.token_env]}"} if server.token_env else {}
            http = await resources.enter_async_context(httpx2.AsyncClient(headers=headers, timeout=_CALL_SECONDS))
            return streamable_http_client(server.url, http_client=http)
        variables = self._variables | {"PAWL_WORKTREE": str(self._worktree)}
        arguments = ["-c", server.command or ""]
        parameters = StdioServerParameters(command="/bin/sh", args=arguments, env=variables, cwd=self._checkout)
        return stdio_client(parameters, errlog=self._stderr)  # type: ignore[arg-type, unused-ignore]

    async def _close(self) -> None:
        self._is_done.set()
        await asyncio.gather(self._task, return_exceptions=True)
        self._stderr.close()

    def _cause(self) -> str:
        """The server's own last words say most."""
        self._stderr.seek(0)
        last_line = self.mask(self._stderr.read()).strip().rpartition("\n")[2]
        if last_line:
            return one_line(last_line, 300)
        error = self._task.exception() if self._task.done() else None
        return self._describe(error) if error else f"no answer in {_START_SECONDS} s"

    def _describe(self, error: BaseException) -> str:
        while isinstance(error, BaseExceptionGroup):
            error = error.exceptions[0]
        return one_line(self.mask(str(error)), 300) or type(error).__name__
