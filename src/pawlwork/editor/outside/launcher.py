"""Starts an outside agent in the sandbox, with network access and a copy of its login."""

import os
import shlex
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator
from contextlib import asynccontextmanager, contextmanager
from dataclasses import dataclass
from pathlib import Path

from pawlwork.agent.role import Role
from pawlwork.editor.outside.agent_home import temporary_agent_home
from pawlwork.editor.outside.overrides import Overrides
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

    async def run(self, role: Role, prompt: str) -> ProcessResult:
        """Run the agent until it exits, with the prompt on its standard input."""
        shell = await self.open_shell()
        with self._prepare(shell, role) as (command, options):
            return await shell.run(command, self.log_for(role.name), self.timeout, stdin=prompt, **options)

    @asynccontextmanager
    async def start(self, role: Role) -> AsyncIterator[tuple[RunningProcess, Path]]:
        """Start the agent with pipes. Yields the process and its working directory."""
        shell = await self.open_shell()
        with self._prepare(shell, role) as (command, options):
            async with shell.start(command, self.log_for(role.name), **options) as process:
                yield process, shell.tree.path

    def overrides_for(self, role: Role) -> Overrides:
        return self.preset.overrides_for(is_safe=role.settings.safe, is_read_only=role.name != "editor")

    @contextmanager
    def _prepare(self, shell: Shell, role: Role) -> Iterator[tuple[str, CommandOptions]]:
        """Set up the agent's home folder, and yield the shell command and the sandbox options that start it."""
        home = shell.tree.private_folder / "agent-home"
        # Each role has its own cache, so that the editor cannot alter the program that reviews its work.
        cache = shell.tree.private_folder / f"agent-cache-{role.name}"
        cache.mkdir(exist_ok=True)
        overrides = self.overrides_for(role)
        environment = self.preset.environment | overrides.variables
        own_variables = {"PAWL_ROUND": str(self.round), "PAWL_ROLE": role.name}
        is_editor = role.name == "editor"
        options = CommandOptions(
            network=self.preset.network,
            read_only=not is_editor,
            variables={"XDG_CACHE_HOME": str(cache), **environment, **own_variables},
            readable=_paths_named_in(environment) if self.preset.network else [],
            writable=[home, cache],
            with_host_access=is_editor,
        )
        with temporary_agent_home(self.preset, home):
            overrides.write_files(home)
            yield f"export HOME={shlex.quote(str(home))}; {self.preset.command}", options


def _paths_named_in(environment: dict[str, str]) -> list[Path]:
    """The existing files that variables point to, such as a file of credentials."""
    # A value can be any text, and `Path.exists` would raise for one that is too long to be a path.
    return [Path(value) for value in environment.values() if value.startswith("/") and os.path.exists(value)]  # noqa: PTH110
