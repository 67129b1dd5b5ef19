"""Starts an outside agent in the sandbox, with network access and a copy of its login."""

import os
import shlex
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator
from contextlib import asynccontextmanager, contextmanager
from dataclasses import dataclass
from pathlib import Path

from pawlwork.editor.outside.agent_home import temporary_agent_home
from pawlwork.editor.outside.presets import AgentPreset
from pawlwork.workspace.process.runner import ProcessResult, RunningProcess
from pawlwork.workspace.shell import CommandOptions, Shell


@dataclass(frozen=True)
class AgentLauncher:
    preset: AgentPreset
    timeout: float
    open_shell: Callable[[], Awaitable[Shell]]
    log_for: Callable[[str], Path]  # Returns the log file for a role.
    round: int

    async def run(self, role: str, prompt: str) -> ProcessResult:
        """Run the agent until it exits, with the prompt on its standard input."""
        shell = await self.open_shell()
        with self._prepare(shell, role) as (command, options):
            return await shell.run(command, self.log_for(role), self.timeout, stdin=prompt, **options)

    @asynccontextmanager
    async def start(self, role: str) -> AsyncIterator[tuple[RunningProcess, Path]]:
        """Start the agent with pipes. Yields the process and its working directory."""
        shell = await self.open_shell()
        with self._prepare(shell, role) as (command, options):
            async with shell.start(command, self.log_for(role), **options) as process:
                yield process, shell.tree.path

    @contextmanager
    def _prepare(self, shell: Shell, role: str) -> Iterator[tuple[str, CommandOptions]]:
        """Set up the agent's home folder, and yield the shell command and the sandbox options that start it."""
        home = shell.tree.private_folder / "agent-home"
        # Each role has its own cache, so that the editor cannot alter the program that reviews its work.
        cache = shell.tree.private_folder / f"agent-cache-{role}"
        cache.mkdir(exist_ok=True)
        environment = self.preset.environment
        is_editor = role == "editor"
        options = CommandOptions(
            network=self.preset.network,
            read_only=not is_editor,
            variables={"XDG_CACHE_HOME": str(cache), **environment, "PAWL_ROUND": str(self.round), "PAWL_ROLE": role},
            readable=_paths_named_in(environment) if self.preset.network else [],
            writable=[home, cache],
            with_host_access=is_editor,
        )
        with temporary_agent_home(self.preset, home):
            yield f"export HOME={shlex.quote(str(home))}; {self.preset.command}", options


def _paths_named_in(environment: dict[str, str]) -> list[Path]:
    """The existing files that variables point to, such as a file of credentials."""
    # A value can be any text, and `Path.exists` would raise for one that is too long to be a path.
    return [Path(value) for value in environment.values() if value.startswith("/") and os.path.exists(value)]  # noqa: PTH110
