"""Runs shell commands in one tree, inside the sandbox."""

import os
import shutil
from collections.abc import AsyncIterator, Callable, Mapping, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import NamedTuple, TypedDict, Unpack

from pawlwork.workspace.host_access import HostAccess
from pawlwork.workspace.process.runner import ProcessResult, RunningProcess, run_process, start_process
from pawlwork.workspace.process.usage_monitor import kernel_task_limit
from pawlwork.workspace.sandbox.base import ResourceLimits, Sandbox, SandboxAccess
from pawlwork.workspace.sandbox.credentials import files_with_credentials, write_clean_copies
from pawlwork.workspace.sandbox.host_view import HostView, folders_to_hide, outermost_paths
from pawlwork.workspace.sandbox.port_relay import PortRelay, relay_ports
from pawlwork.workspace.trees.git_view import git_view_folder, objects_folder, sync_view_history, use_git_view
from pawlwork.workspace.trees.tree import Tree
from pawlwork.workspace.trees.worktree import Worktree

# Nobody is there to answer a question or to page through output.
_NON_INTERACTIVE_VARIABLES = {
    "CI": "1",
    "TERM": "dumb",
    "NO_COLOR": "1",
    "PAGER": "cat",
    "GIT_PAGER": "cat",
    "GIT_EDITOR": "true",
}


@dataclass(frozen=True)
class SandboxConfig:
    """What all commands of one run have in common."""

    sandbox: Sandbox
    host: HostView
    state_folder: Path
    network: bool = False
    on_line: Callable[[str], None] = lambda line: None
    host_access: HostAccess = field(default_factory=HostAccess)
    limits: ResourceLimits = field(default_factory=ResourceLimits)


@dataclass(frozen=True)
class ToolEnvironment:
    """What a tree's installed dependencies add to the environment of its commands."""

    variables: Mapping[str, str] = field(default_factory=dict)
    search_first: Sequence[Path] = ()  # Folders for the front of PATH.
    readable: Sequence[Path] = ()
    # Takes a command, and returns what it gets on top of this, because it runs in a project with packages of its own.
    for_command: Callable[[str], "ToolEnvironment | None"] = lambda command: None

    def extended_by(self, other: "ToolEnvironment") -> "ToolEnvironment":
        return ToolEnvironment(
            {**self.variables, **other.variables},
            [*other.search_first, *self.search_first],
            [*self.readable, *other.readable],
        )


class CommandOptions(TypedDict, total=False):
    """How one command's access differs from the default."""

    network: bool
    read_only: bool
    variables: Mapping[str, str]
    readable: Sequence[Path]
    writable: Sequence[Path]
    with_host_access: bool  # Give it the variables, files and ports of `SandboxConfig.host_access`.


class _SandboxedCommand(NamedTuple):
    argv: list[str]
    environment: dict[str, str]


@dataclass
class Shell:
    tree: Tree
    sandbox_config: SandboxConfig
    tool_environment: ToolEnvironment = field(default_factory=ToolEnvironment)

    @property
    def cache(self) -> Path:
        """The tree's own build cache. With a shared cache, a change could report the base's result."""
        return self.tree.private_folder / "cache"

    @property
    def search_path(self) -> str:
        first_folders = map(str, self.tool_environment.search_first)
        return os.pathsep.join([*first_folders, self.sandbox_config.host.variables["PATH"]])

    def for_command(self, command: str) -> "Shell":
        """A shell with the environment of the project that the command runs in."""
        addition = self.tool_environment.for_command(command)
        if not addition:
            return self
        return replace(self, tool_environment=self.tool_environment.extended_by(addition))

    async def run(
        self, command: str, log: Path, timeout: float, *, stdin: str | None = None, **options: Unpack[CommandOptions]
    ) -> ProcessResult:
        """Run a command to its end."""
        async with self._prepare(command, options) as sandboxed:
            return await run_process(
                sandboxed.argv,
                cwd=self.tree.path,
                environment=sandboxed.environment,
                log=log,
                timeout=timeout,
                stdin=stdin,
                secrets=self.sandbox_config.host_access.secrets,
                on_line=self.sandbox_config.on_line,
                limits=self.sandbox_config.limits,
            )

    @asynccontextmanager
    async def start(self, command: str, log: Path, **options: Unpack[CommandOptions]) -> AsyncIterator[RunningProcess]:
        """Start a command to talk to over pipes. It is stopped at the end of the block."""
        async with (
            self._prepare(command, options) as sandboxed,
            start_process(
                sandboxed.argv,
                cwd=self.tree.path,
                environment=sandboxed.environment,
                log=log,
                secrets=self.sandbox_config.host_access.secrets,
                limits=self.sandbox_config.limits,
            ) as process,
        ):
            yield process

    @asynccontextmanager
    async def _prepare(self, command: str, options: CommandOptions) -> AsyncIterator[_SandboxedCommand]:
        """Set up the tree and the sandbox for one command, and undo that afterwards."""
        config = self.sandbox_config
        network = options.get("network") or config.network
        host_access = config.host_access if options.get("with_host_access") else HostAccess()
        self.cache.mkdir(exist_ok=True)
        argv = _shell_argv(command, config.limits)

        real_git_folder = None
        if isinstance(self.tree, Worktree):
            real_git_folder = self.tree.git_folder
            sync_view_history(self.tree)

        ports_to_relay: Sequence[int] = ()
        if config.sandbox.has_own_loopback and not network:
            ports_to_relay = host_access.ports
        async with relay_ports(ports_to_relay) as relay:
            access = self._access(options, network, relay, host_access.ports)
            argv = config.sandbox.wrap([*relay.prefix, *argv], access)
            with use_git_view(self.tree, real_git_folder), host_access.files_copied_into(self.tree):
                yield _SandboxedCommand(argv, self._environment(options, network, host_access))

    def _access(self, options: CommandOptions, network: bool, relay: PortRelay, ports: Sequence[int]) -> SandboxAccess:
        host = self.sandbox_config.host
        git_view = git_view_folder(self.tree)
        writable = [self.cache]
        if not options.get("read_only"):
            writable.append(self.tree.path)
        # Commit hooks stage files, so the gate's git view is writable. It is thrown away afterwards.
        if not isinstance(self.tree, Worktree):
            writable.append(git_view)

        visible = [
            *host.readable,
            *self.tool_environment.readable,
            objects_folder(self.tree),
            self.tree.path,
            git_view,
            *options.get("readable", ()),
            *relay.readable,
        ]
        hidden = folders_to_hide(self._private_folders, visible)
        readable = [path for path in outermost_paths(visible, hidden) if path not in writable]
        credential_files = host.credential_files | files_with_credentials(self.tool_environment.readable)
        return SandboxAccess(
            cwd=self.tree.path,
            readable=readable,
            writable=[*writable, *options.get("writable", ()), *relay.writable],
            protected=[self.tree.path / ".git"],
            hidden=hidden,
            network=network,
            ports=ports,
            replaced=write_clean_copies(credential_files, readable, self.tree.private_folder / "without-logins"),
            limits=self.sandbox_config.limits,
        )

    @cached_property
    def _private_folders(self) -> set[Path]:
        """The folders that stay hidden even if they lie inside a visible one."""
        repository = self.tree.repository
        git_folder = repository.git.folder
        folders = {self.sandbox_config.state_folder, repository.root, git_folder, *repository.object_folders()}
        if git_folder.name == ".git":
            folders.add(git_folder.parent)  # The main checkout, if `repository.root` is a linked worktree.
        return folders

    def _environment(self, options: CommandOptions, network: bool, host_access: HostAccess) -> dict[str, str]:
        host = self.sandbox_config.host
        network_variables = host.network_variables if network else {}
        return {
            "LANG": "C.UTF-8",
            **host.variables,
            **network_variables,
            **_NON_INTERACTIVE_VARIABLES,
            "GIT_CONFIG_NOSYSTEM": "1",
            "XDG_CACHE_HOME": str(self.cache),
            **host_access.variables,
            **self.tool_environment.variables,
            "PATH": self.search_path,
            **options.get("variables", {}),
        }


def _shell_argv(command: str, limits: ResourceLimits) -> list[str]:
    bash = shutil.which("bash", path="/bin:/usr/bin")
    task_limit = kernel_task_limit(limits)
    if bash and task_limit:
        # `ulimit` fails if the user's own limit is lower, and that limit then stays.
        return [bash, "-c", f'ulimit -u {task_limit} 2>/dev/null; exec "$0" -c "$1"', bash, command]
    return [bash or "/bin/sh", "-c", command]
