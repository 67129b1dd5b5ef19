"""Runs shell commands in one tree, inside the sandbox."""

import os
import shutil
from collections.abc import AsyncIterator, Callable, Mapping, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import TypedDict, Unpack

from pawlwork.workspace.host_access import HostAccess
from pawlwork.workspace.process.runner import ProcessResult, RunningProcess, run_process, start_process
from pawlwork.workspace.process.usage_monitor import kernel_task_limit
from pawlwork.workspace.sandbox.base import ResourceLimits, Sandbox, SandboxAccess
from pawlwork.workspace.sandbox.credentials import files_with_logins, stand_ins
from pawlwork.workspace.sandbox.host_view import HostView, outermost, to_hide
from pawlwork.workspace.sandbox.port_relay import relaying
from pawlwork.workspace.trees.git_view import follow_head, git_view_folder, objects_folder, viewing
from pawlwork.workspace.trees.tree import Tree
from pawlwork.workspace.trees.worktree import Worktree

# Nobody is there to answer a question or to page through output.
_UNATTENDED = {"CI": "1", "TERM": "dumb", "NO_COLOR": "1", "PAGER": "cat", "GIT_PAGER": "cat", "GIT_EDITOR": "true"}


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
    """What a tree's dependencies add to its commands' surroundings."""

    variables: Mapping[str, str] = field(default_factory=dict)
    search_first: Sequence[Path] = ()
    readable: Sequence[Path] = ()


class CommandOptions(TypedDict, total=False):
    """What one command gets beyond the usual, or lacks."""

    network: bool
    read_only: bool
    variables: Mapping[str, str]
    readable: Sequence[Path]
    writable: Sequence[Path]
    with_loan: bool


@dataclass
class Shell:
    tree: Tree
    sandbox_config: SandboxConfig
    tool_environment: ToolEnvironment = field(default_factory=ToolEnvironment)

    @property
    def cache(self) -> Path:
        """The tree's own build cache. With a shared one, a candidate can report the base's result."""
        return self.tree.private_folder / "cache"

    @property
    def search_path(self) -> str:
        return os.pathsep.join(
            [*map(str, self.tool_environment.search_first), self.sandbox_config.host.variables["PATH"]]
        )

    @cached_property
    def _private(self) -> set[Path]:
        """What stays hidden even where it lies inside a folder that is shown."""
        repository = self.tree.repository
        git_folder = repository.git.folder
        main_checkout = git_folder.parent if git_folder.name == ".git" else git_folder
        return {
            self.sandbox_config.state_folder,
            repository.root,
            main_checkout,
            git_folder,
            *repository.object_folders(),
        }

    async def run(
        self, command: str, log: Path, timeout: float, *, stdin: str | None = None, **terms: Unpack[CommandOptions]
    ) -> ProcessResult:
        async with self._confined(command, terms) as (argv, environment):
            return await run_process(
                argv,
                cwd=self.tree.path,
                environment=environment,
                log=log,
                timeout=timeout,
                stdin=stdin,
                secrets=self.sandbox_config.host_access.secrets,
                on_line=self.sandbox_config.on_line,
                limits=self.sandbox_config.limits,
            )

    @asynccontextmanager
    async def start(self, command: str, log: Path, **terms: Unpack[CommandOptions]) -> AsyncIterator[RunningProcess]:
        secrets = self.sandbox_config.host_access.secrets
        limits = self.sandbox_config.limits
        async with (
            self._confined(command, terms) as (argv, environment),
            start_process(
                argv, cwd=self.tree.path, environment=environment, log=log, secrets=secrets, limits=limits
            ) as process,
        ):
            yield process

    @asynccontextmanager
    async def _confined(self, command: str, terms: CommandOptions) -> AsyncIterator[tuple[list[str], dict[str, str]]]:
        network, sandbox = terms.get("network") or self.sandbox_config.network, self.sandbox_config.sandbox
        loan = self.sandbox_config.host_access if terms.get("with_loan") else HostAccess()
        self.cache.mkdir(exist_ok=True)
        argv = _shell_command(command, self.sandbox_config.limits)
        git_folder = None
        if isinstance(self.tree, Worktree):
            git_folder = self.tree.git_folder
            follow_head(self.tree)
        async with relaying(loan.ports if sandbox.has_own_loopback and not network else ()) as relay:
            access = self._access(network, terms.get("read_only", False), [*terms.get("readable", ()), *relay.readable])
            writable = [*access.writable, *terms.get("writable", ()), *relay.writable]
            wrapped = sandbox.wrap([*relay.prefix, *argv], replace(access, writable=writable, ports=loan.ports))
            with viewing(self.tree, git_folder), loan.files_copied_into(self.tree):
                yield wrapped, {**self._environment(network, loan), **terms.get("variables", {})}

    def _access(self, network: bool, read_only: bool, also: Sequence[Path]) -> SandboxAccess:
        path, view = self.tree.path, git_view_folder(self.tree)
        writable = [self.cache] if read_only else [self.cache, path]
        # Commit hooks stage files, so the gate's view, which is thrown away, can be written.
        if not isinstance(self.tree, Worktree):
            writable.append(view)
        shown = [
            *self.sandbox_config.host.readable,
            *self.tool_environment.readable,
            objects_folder(self.tree),
            path,
            view,
            *also,
        ]
        hidden = to_hide(self._private, shown)
        readable = [each for each in outermost(shown, hidden) if each not in writable]
        logins = {**self.sandbox_config.host.logins, **files_with_logins(self.tool_environment.readable)}
        replaced = stand_ins(logins, readable, self.tree.private_folder / "without-logins")
        limits = self.sandbox_config.limits
        return SandboxAccess(
            path, readable, writable, [path / ".git"], hidden, network, replaced=replaced, limits=limits
        )

    def _environment(self, network: bool, loan: HostAccess) -> dict[str, str]:
        host = self.sandbox_config.host
        return {
            "LANG": "C.UTF-8",
            **host.variables,
            **(host.network_variables if network else {}),
            **_UNATTENDED,
            "GIT_CONFIG_NOSYSTEM": "1",
            "XDG_CACHE_HOME": str(self.cache),
            **loan.variables,
            **self.tool_environment.variables,
            "PATH": self.search_path,
        }


def _shell_command(command: str, limits: ResourceLimits) -> list[str]:
    bash = shutil.which("bash", path="/bin:/usr/bin")
    tasks = kernel_task_limit(limits)
    if bash and tasks:
        # It fails where the user's own limit is lower, which then stays.
        return [bash, "-c", f'ulimit -u {tasks} 2>/dev/null; exec "$0" -c "$1"', bash, command]
    return [bash or "/bin/sh", "-c", command]
