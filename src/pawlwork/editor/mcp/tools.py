"""Turns the tools of MCP servers into a role's tools."""

import hashlib
import json
import re
from collections.abc import AsyncIterator, Mapping
from contextlib import AsyncExitStack, asynccontextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

from pydantic import RootModel

from pawlwork.agent.tools import Tool
from pawlwork.config.mcp_servers import McpServer
from pawlwork.editor.read_tools import MAX_RESULT_CHARACTERS
from pawlwork.errors import ToolError
from pawlwork.extras import require_mcp_extra
from pawlwork.models.messages import ToolSpec
from pawlwork.text import clip

if TYPE_CHECKING:
    import mcp_types

    from pawlwork.editor.mcp.connection import McpConnection

_MAX_NAME_CHARACTERS = 64  # What the providers accept.
_MAX_DESCRIPTION_CHARACTERS = 2000

_Arguments = RootModel[dict[str, Any]]


@asynccontextmanager
async def mcp_tools(
    servers: Mapping[str, McpServer], checkout: Path, worktree: Path, read_only: bool
) -> AsyncIterator[list[Tool[Any]]]:
    """The servers run for the length of the block. With `read_only`, a tool that may write is left out."""
    tools = []
    async with AsyncExitStack() as connections:
        for name, server in servers.items():
            require_mcp_extra()
            from pawlwork.editor.mcp.connection import McpConnection  # The protocol's library is slow to import.

            connection = await connections.enter_async_context(McpConnection(name, server, checkout, worktree))
            tools += [_as_tool(connection, offered) for offered in connection.tools]
        yield [tool for tool in tools if tool.kind == "read" or not read_only]


def _as_tool(connection: "McpConnection", offered: "mcp_types.Tool") -> Tool[_Arguments]:
    async def use(arguments: _Arguments) -> str:
        result = await connection.call(offered.name, arguments.root)
        text = clip(connection.mask(_text_of(result)), MAX_RESULT_CHARACTERS)
        if result.is_error:
            raise ToolError(text)
        return text

    name = _tool_name(connection.name, offered.name)
    description = clip(offered.description or "", _MAX_DESCRIPTION_CHARACTERS)
    is_marked_read_only = bool(offered.annotations and offered.annotations.read_only_hint)
    only_reads = is_marked_read_only or offered.name in connection.server.read_only_tools
    spec = ToolSpec(name, description, {"properties": {}, **offered.input_schema})
    return Tool(name, "read" if only_reads else "run", _Arguments, use, declared_spec=spec)


def _tool_name(server: str, tool: str) -> str:
    name = f"mcp__{server}__{tool}"
    allowed = re.sub(r"[^A-Za-z0-9_-]", "_", name)
    if allowed == name and len(name) <= _MAX_NAME_CHARACTERS:
        return name
    digest = hashlib.sha256(name.encode(errors="replace")).hexdigest()[:6]  # So that no two names become one.
    return f"{allowed[: _MAX_NAME_CHARACTERS - 7]}_{digest}"


def _text_of(result: "mcp_types.CallToolResult") -> str:
    parts = []
    for block in result.content:
        text = getattr(getattr(block, "resource", block), "text", None)
        parts.append(text if text is not None else f"[{block.type}: {getattr(block, 'uri', 'not shown')}]")
    if not parts and result.structured_content is not None:
        return json.dumps(result.structured_content, ensure_ascii=False)
    return "\n".join(parts) or "Done."
