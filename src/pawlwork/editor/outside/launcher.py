"""Starts an outside agent in the sandbox, with the network and its own login."""

import os
import shlex
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator
from contextlib import asynccontextmanager, contextmanager
from dataclasses import dataclass
from pathlib import Path

from pawlwork.editor.outside.agent_home import agent_home
from pawlwork.editor.outside.presets import AgentPreset
from pawlwork.workspace.process.runner import ProcessResult, RunningProcess
from pawlwork.workspace.shell import CommandOptions, Shell


@dataclass(frozen=True)
class AgentLauncher:
    preset: AgentPreset
    timeout: float
    open_shell: Callable[[], Awaitable[Shell]]
    log_for: Callable[[str], Path]
    round: int

    async def run(self, role: str, prompt: str) -> ProcessResult:
        shell = await self.open_shell()
        with self._outfitted(shell, role) as (command, terms):
            return await shell.run(command, self.log_for(role), self.timeout, stdin=prompt, **terms)

    @asynccontextmanager
    async def start(self, role: str) -> AsyncIterator[tuple[RunningProcess, Path]]:
        """The process, and the folder that it works in."""
        shell = await self.open_shell()
        with self._outfitted(shell, role) as (command, terms):
            async with shell.start(command, self.log_for(role), **terms) as process:
                yield process, shell.tree.path

    @contextmanager
    def _outfitted(self, shell: Shell, role: str) -> Iterator[tuple[str, CommandOptions]]:
        """Each role has a cache of its own, so that the editor cannot alter the program that reviews it."""
        preset, private = self.preset, shell.tree.private_folder
        home, cache, given = private / "agent-home", private / f"agent-cache-{role}", preset.environment
        cache.mkdir(exist_ok=True)
        terms = CommandOptions(
            network=preset.network,
            read_only=role != "editor",
            variables={"XDG_CACHE_HOME": str(cache), **given, "PAWL_ROUND": str(self.round), "PAWL_ROLE": role},
            readable=[Path(v) for v in given.values() if preset.network and v.startswith("/") and os.path.exists(v)],  # noqa: PTH110
            writable=[home, cache],
            with_loan=role == "editor",
        )
        with agent_home(preset, home):
            yield f"export HOME={shlex.quote(str(home))}; {preset.command}", terms
