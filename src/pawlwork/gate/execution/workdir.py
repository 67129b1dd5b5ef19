"""The folder in which the gate checks out one tree after another, installs its dependencies, and runs commands."""

import time
from collections.abc import AsyncIterator, Collection, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager
from dataclasses import replace
from pathlib import Path

from pawlwork.gate import rule_table
from pawlwork.gate.check import Check, CheckResult
from pawlwork.gate.context import GateContext
from pawlwork.gate.dependencies.setup import Dependencies
from pawlwork.gate.dependencies.tool_store import is_fetched
from pawlwork.gate.execution.base_cache import BaseCache
from pawlwork.gate.execution.observer import CheckObserver, RunOptions
from pawlwork.gate.execution.pool import acquire_tree, inherit_caches
from pawlwork.gate.finding import Finding
from pawlwork.gate.gaps.network import NetworkWatch
from pawlwork.gate.observation import Observation
from pawlwork.gate.runners.failures import error_lines
from pawlwork.text import one_line
from pawlwork.toolchains.results import CaseResult
from pawlwork.workspace.git.tree_files import TreeFiles
from pawlwork.workspace.host_access import HostAccess
from pawlwork.workspace.shell import Shell
from pawlwork.workspace.trees.git_view import create_git_view
from pawlwork.workspace.trees.tree import Tree


@asynccontextmanager
async def acquire_workdir(
    context: GateContext, pool_name: str, checks: Sequence[Check], logs: Path
) -> AsyncIterator["Workdir"]:
    home = context.sandbox_config.state_folder
    with acquire_tree(home, context.repository, pool_name + context.pool) as folder:
        yield Workdir(context, folder, checks, logs)


class Workdir:
    def __init__(self, context: GateContext, folder: Tree, checks: Sequence[Check], logs: Path) -> None:
        self._context = context
        self._check_commands = [check.command for check in checks]
        self._logs = logs
        self._base_tree = context.base_tree
        folder.base = context.base  # The base's git attributes, not the judged tree's, say which filters may run.
        self.shell = Shell(folder, context.sandbox_config)
        self.base_cache = BaseCache(self.shell, context.base)
        # Whether only the base's code has run since the base cache was restored. Nothing is saved otherwise.
        self._only_base_has_run = False

        self.steps_to_go_past: set[str] = set()  # A compound check goes on after their failure.
        self._tolerated_failures: dict[str, Finding] = {}  # Of detected set-ups, by the dependencies' stamp.

        # These describe the tree that is checked out.
        self._files: TreeFiles | None = None
        self._build_folders: list[str] = []
        self.commands_run: set[str] = set()
        self.findings: list[Finding] = []
        self.failed_setup: CheckResult | None = None

    @property
    def files(self) -> TreeFiles:
        assert self._files
        return self._files

    def has_checked_out(self, tree: str) -> bool:
        return bool(self._files and self._files.tree == tree)

    async def check_out(self, tree: str) -> None:
        """Makes the folder a clean copy of `tree`, starting from the base's dependencies and build cache."""
        started = time.monotonic()
        is_base = tree == self._base_tree
        has_a_change_checked_out = self._files is not None and not self.has_checked_out(self._base_tree)
        if is_base or not has_a_change_checked_out:  # A change and its hybrid trees may share their builds.
            self.base_cache.restore()
        self._only_base_has_run = is_base and self._context.is_approved
        await self._reset_to(tree)

        pool = self._context.pool
        name = f"prepare the {pool} tree" if pool else "prepare the tree"
        await self._context.record_timing("sandbox", name, started, not self.failed_setup)

    async def run_check(
        self,
        check: Check,
        log_name: str,
        only: Collection[CaseResult] = (),
        readable: Sequence[Path] = (),
        purpose: str = "",
        options: RunOptions | None = None,
    ) -> Observation:
        """`only` are the tests that matter this time. A runner that cannot select tests runs them all."""
        if self.failed_setup:
            return Observation(result=self.failed_setup.model_copy(update=dict(check)))
        if check.kind == "criterion" or check.is_new:  # A model or the change wrote this command.
            self.stop_saving()

        started = time.monotonic()
        options = options or RunOptions()
        observer = self._observer(self.shell, options.timeout)
        log = self._logs / f"{log_name}.log"
        observation = await observer.observe(check, log, only, readable, options)
        self.commands_run.add(check.command)
        if not only and not check.subject:
            self.save_builds()

        name = "hidden check" if check.kind == "hidden" else one_line(f"{purpose} {check.command}", 200)
        await self._context.record_timing("check", name, started, observation.result.passed)
        return observation

    async def run_experiment(
        self, check: Check, only: Collection[CaseResult], host_access: HostAccess, watch: NetworkWatch
    ) -> Observation:
        """Runs a check with more of the host than the settings allow, so nothing that it prints or writes is kept."""
        self.stop_saving()
        sandbox_config = replace(self._context.sandbox_config, host_access=host_access, on_line=lambda line: None)
        log = self.shell.tree.private_folder / "experiment.log"
        try:
            shell = replace(self.shell, sandbox_config=sandbox_config)
            return await self._observer(shell).observe(check, log, only, watch.readable, RunOptions(), watch)
        finally:
            log.unlink(missing_ok=True)
            self.forget_tree()

    def stop_saving(self) -> None:
        """Call this before code runs that is not the base's own. It holds until the base is checked out again."""
        self._only_base_has_run = False

    def forget_tree(self) -> None:
        """The next command gets a clean copy."""
        self._files = None

    def save_builds(self) -> None:
        if self._only_base_has_run:
            self.base_cache.save_builds(self._build_folders)

    def _observer(self, shell: Shell, timeout: float | None = None) -> CheckObserver:
        """A linter's old failure, or a runner's failure, must not hide the tests after it."""
        steps_to_go_past = None if self.has_checked_out(self._base_tree) else self.steps_to_go_past
        context = replace(self._context, timeout=timeout) if timeout else self._context
        return CheckObserver(context, shell, self.files, steps_to_go_past)

    async def _reset_to(self, tree: str) -> None:
        context = self._context
        folder = self.shell.tree
        self._files = context.repository.files(tree)
        self.failed_setup = None
        self.commands_run = set()

        with ThreadPoolExecutor(1) as background:  # Listing a large tree takes as long as checking it out.
            pending = background.submit(context.dependencies, self.files, self._check_commands)
            empty_submodules = folder.reset(tree, keep=lambda: pending.result().reusable_paths(folder))
        dependencies = pending.result()
        self.shell.tool_environment = dependencies.tooling(self.shell)
        self._build_folders = dependencies.build_folders

        self.findings = [_empty_submodule_finding(path) for path in empty_submodules]
        self.findings += self._unfiltered_file_findings()
        create_git_view(folder, context.base)
        if not dependencies.is_fresh(folder):
            await self._install(dependencies)
        if dependencies.stamp in self._tolerated_failures:
            self.findings.append(self._tolerated_failures[dependencies.stamp])
        self.findings += [_unfetched_tool_finding(str(tool)) for tool in dependencies.tools if not is_fetched(tool)]

    async def _install(self, dependencies: Dependencies) -> None:
        context = self._context
        log = self._logs / ("base/setup.log" if self._only_base_has_run else "setup.log")
        inherit_caches(self.shell, context.pool)
        if dependencies.setup:
            await context.announce(f"setting up dependencies; see {log}")

        failed_process = await dependencies.install(self.shell, log)
        if not failed_process:
            self._tolerated_failures.pop(dependencies.stamp, None)
            if self._only_base_has_run:
                self.base_cache.save_installation(dependencies.reusable_paths(self.shell.tree))
            return

        setup_check = Check(command=dependencies.setup, kind="setup")
        result = self._observer(self.shell).check_result(setup_check, failed_process)
        if context.setup:
            self.failed_setup = result
        else:  # A detected set-up may not have been needed. The checks will show whether it was.
            self._tolerated_failures[dependencies.stamp] = _failed_setup_finding(result)
            dependencies.keep_as_it_is(self.shell.tree)
            self.stop_saving()  # The next verdict must try again.

    def _unfiltered_file_findings(self) -> list[Finding]:
        """Reports files that a git filter, such as LFS or git-crypt, could not restore."""
        paths = self.shell.tree.unfiltered
        if not paths:
            return []
        problem = "as git stores it. Run `git lfs fetch`, or `git-crypt unlock`."

        # Such a file was not checked at all, which matters if the change touches it.
        changed_paths = self._context.repository.changed_paths(self._base_tree, self.files.tree)
        touched = sorted(set(changed_paths).intersection(paths))
        if touched:
            message = f"The checks saw this file {problem}"
            return [Finding.of(rule_table.UNFILTERED, message, path=path) for path in touched]

        others = f" and {len(paths) - 1:,} more" if len(paths) > 1 else ""
        message = f"The checks saw this file{others} {problem}"
        return [Finding.of(rule_table.UNFILTERED, message, severity="note", path=paths[0], detail=others.strip())]


def _empty_submodule_finding(path: str) -> Finding:
    message = (
        f"The submodule {path} is empty, since the checkout lacks it. Run `git submodule update --init --recursive`."
    )
    return Finding.of(rule_table.EMPTY_SUBMODULE, message, path=path)


def _unfetched_tool_finding(tool: str) -> Finding:
    message = f"The project asks for {tool}, which could not be fetched. What this machine has was used instead."
    return Finding.of(rule_table.TOOL_NOT_FETCHED, message, subject=tool)


def _failed_setup_finding(setup: CheckResult) -> Finding:
    error = "; ".join(error_lines(setup.output, 1))
    message = f"Installing the dependencies failed ({error}). Read {setup.log}, and set `setup` in pawl.toml."
    return Finding.of(rule_table.SETUP_FAILED, message, detail=error)
