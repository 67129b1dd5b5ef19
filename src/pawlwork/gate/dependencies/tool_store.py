"""Fetches the package managers and language versions that projects ask for, once for all repositories."""

import asyncio
import shlex
from dataclasses import replace
from pathlib import Path

from pawlwork.engine.locks import try_lock
from pawlwork.toolchains.tools import Tool
from pawlwork.workspace.filesystem import remove_path
from pawlwork.workspace.shell import Shell, ToolEnvironment

_FETCH_SECONDS = 600
_LOCK_POLL_SECONDS = 0.5


def is_fetched(tool: Tool) -> bool:
    return _marker(tool).exists()


async def fetch_tool(tool: Tool, shell: Shell, log: Path) -> None:
    """`is_fetched` tells whether it worked.

    Every later verdict trusts it, so the fetch uses none of the tree's programs, settings or caches.
    """
    while True:
        lock = try_lock(Path(f"{tool.folder}.lock"))
        if lock:
            break
        await asyncio.sleep(_LOCK_POLL_SECONDS)

    with lock:
        if is_fetched(tool):
            return
        remove_path(tool.folder)
        tool.folder.mkdir()
        download_cache = tool.folder / "downloads"
        result = await replace(shell, tool_environment=ToolEnvironment()).run(
            f"cd {shlex.quote(str(tool.folder))} && {tool.fetch}",
            log,
            _FETCH_SECONDS,
            network=True,
            read_only=True,
            writable=[tool.folder],
            variables={"XDG_CACHE_HOME": str(download_cache), "npm_config_cache": str(download_cache)},
        )
        if not result.succeeded:
            remove_path(tool.folder)
            return
        remove_path(download_cache)
        _marker(tool).touch()


def _marker(tool: Tool) -> Path:
    return Path(f"{tool.folder}.fetched")
