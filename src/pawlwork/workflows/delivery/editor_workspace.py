"""The editor's side of a run: its worktree, its dependencies and its shell."""

import json
import time
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from pawlwork.editor.files import WorktreeFiles
from pawlwork.editor.outside.launcher import AgentLauncher
from pawlwork.editor.outside.presets import AgentPreset, preset_for
from pawlwork.engine.run import Run
from pawlwork.errors import ToolError
from pawlwork.gate.check import Check
from pawlwork.gate.dependencies import installation
from pawlwork.gate.dependencies.setup import Dependencies
from pawlwork.gate.execution.pool import inherit_caches
from pawlwork.text import MAX_USER_FILE_BYTES, one_line
from pawlwork.toolchains.detection import build_output_folders, detect_checks
from pawlwork.toolchains.globs import match_globs
from pawlwork.toolchains.manifests import manifest_globs
from pawlwork.workflows.delivery.events import SnapshotSaved
from pawlwork.workflows.delivery.progress.todos import restore_contract
from pawlwork.workflows.delivery.state import DeliveryState
from pawlwork.workspace.filesystem import write_atomically
from pawlwork.workspace.git.repository import Repository
from pawlwork.workspace.host_access import copied_check_files, remove_check_files
from pawlwork.workspace.process.runner import ProcessResult
from pawlwork.workspace.shell import SandboxConfig, Shell
from pawlwork.workspace.trees.git_view import git_view_folder
from pawlwork.workspace.trees.tree import Snapshot, Tree
from pawlwork.workspace.trees.worktree import Worktree

_PACKAGE_MANAGER_SECONDS = 900
_SUBMODULE_SETUP_FILE = "submodule-setup.json"


class RoundSnapshot(NamedTuple):
    snapshot: Snapshot
    saved: SnapshotSaved
    restored: list[str]  # The TODOs of the contract that the editor had removed or reworded.


class _DependencyInputs(NamedTuple):
    tree: str
    checks: list[Check]
    planned_setup: str | None


class _CachedDependencies(NamedTuple):
    inputs: _DependencyInputs
    dependencies: Dependencies


class EditorWorkspace:
    def __init__(self, run: Run[DeliveryState], worktree: Worktree) -> None:
        """Creates the worktree, from the last snapshot if it was cleaned away or deleted."""
        self._run = run
        self._state = run.state
        self._worktree = worktree
        latest = run.state.latest
        self._tree = latest.tree  # The latest snapshot, whose manifests say what to install.
        self._cache: _CachedDependencies | None = None
        self._failed_setup_stamp: str | None = None

        existed = worktree.exists
        worktree.ensure_exists(latest.tree, {run.state.settings.progress_file: latest.progress})
        installation.finish_setup(worktree)
        remove_check_files(worktree)
        self.files = WorktreeFiles(worktree)
        if run.state.queue and existed:  # Another worker may have continued the run, so the journal decides.
            self.snapshot()
            self.check_out(latest.tree, latest.progress)
            self.rebase_view(run.state.base)

    @property
    def dependencies(self) -> Dependencies:
        inputs = _DependencyInputs(self._tree, self._state.checks, self._state.planned_setup)
        if not self._cache or self._cache.inputs != inputs:
            dependencies = editor_dependencies(self._state, self._worktree.repository, self._tree)
            self._cache = _CachedDependencies(inputs, dependencies)
        return self._cache.dependencies

    def _dependencies_to_leave_out(self) -> Dependencies:
        """Computing them lists the whole tree, so the cache serves until a manifest or an installed path changes."""
        if not self._cache:
            return self.dependencies
        cached = self._cache.dependencies
        cached_tree = self._cache.inputs.tree
        if cached_tree == self._tree:
            return cached
        globs = [*manifest_globs(), *cached.installed_paths(self._worktree)]
        changed = self._worktree.repository.changed_paths(cached_tree, self._tree)
        return self.dependencies if match_globs(changed, globs) else cached

    def snapshot(self) -> tuple[Snapshot, SnapshotSaved]:
        """A snapshot of the worktree, and the event that would record it."""
        snapshot = snapshot_work(self._state, self._worktree, self._dependencies_to_leave_out())
        self._tree = snapshot.tree
        progress = read_progress(self.files, self._state.settings.progress_file, self._state.progress)
        return snapshot, SnapshotSaved(tree=snapshot.tree, progress=progress)

    def snapshot_tree(self) -> str:
        snapshot, _ = self.snapshot()
        return snapshot.tree

    def snapshot_round(self) -> RoundSnapshot:
        """A snapshot after the editor's work, with the contract's TODOs restored in the progress file."""
        snapshot, saved = self.snapshot()
        progress, restored = restore_contract(saved.progress, self._state.contract)
        if progress != self.files.text_or_none(self._state.settings.progress_file):
            self.write_progress(progress)
        return RoundSnapshot(snapshot, SnapshotSaved(tree=snapshot.tree, progress=progress), restored)

    def check_out(self, tree: str, progress: str) -> None:
        """Replace the files with those of `tree`. The progress file gets this text, even if git tracks it."""
        self._worktree.check_out(tree)
        self._tree = tree
        self.write_progress(progress)

    def rebase_view(self, base: str) -> None:
        """Keep `git diff` in the editor's shell showing only the run's change, after the base has moved."""
        self._worktree.base = base
        view = git_view_folder(self._worktree)
        (view / "HEAD").write_text(f"{base}\n")
        view_git = replace(self._worktree.git, index=view / "index")
        view_git("read-tree", base)

    def write_progress(self, progress: str) -> None:
        with suppress(ToolError):
            self.files.write(self._state.settings.progress_file, progress)

    async def run_command(self, sandbox_config: SandboxConfig, command: str, timeout: float) -> ProcessResult:
        await self.set_up(sandbox_config)
        shell = self._shell(sandbox_config).for_command(command)
        return await shell.run(command, self._log_file("shell"), timeout, with_host_access=True)

    def launcher(self, sandbox_config: SandboxConfig, preset: AgentPreset) -> AgentLauncher:
        async def open_shell() -> Shell:
            await self.set_up(sandbox_config)
            return self._shell(sandbox_config)

        timeout = self._state.settings.agent_timeout
        return AgentLauncher(preset, timeout, open_shell, self._log_file, self._state.round.number)

    async def run_package_manager(self, sandbox_config: SandboxConfig, commands: Iterable[str]) -> ProcessResult | None:
        """Run with the network, and without the checks' access to the host. Returns the failure, if there is one."""
        for command in commands:
            await self._run.note(f"  {one_line(command)}", "detail")
            log = self._log_file("packages")
            result = await self._shell(sandbox_config).run(command, log, _PACKAGE_MANAGER_SECONDS, network=True)
            if not result.succeeded:
                return result
        return None

    async def set_up(self, sandbox_config: SandboxConfig) -> None:
        """Install the dependencies if needed. This waits for the first command, which text mode never gives."""
        if self.dependencies.is_installed(self._worktree):
            return
        self.snapshot()  # So that the edits so far are not mistaken for the output of the installation.
        if self.dependencies.is_installed(self._worktree) or self.dependencies.stamp == self._failed_setup_stamp:
            return
        failure = await self.install(sandbox_config)
        if failure:
            await self._run.note(f"Set-up failed in the editor's tree ({failure.exit_description}). See {failure.log}.")

    async def install(self, sandbox_config: SandboxConfig) -> ProcessResult | None:
        """Install what the latest snapshot asks for, as the gate will. Returns the failure, if there is one."""
        if self.dependencies.setup:
            await self._run.note("setting up the editor's dependencies", "detail")
        installation.uninstall(self._worktree)
        started = time.monotonic()
        untracked_before = self._worktree.untracked_in_submodules()
        failure = await self.dependencies.install(self._shell(sandbox_config), self._log_file("setup"))
        added = self._worktree.untracked_in_submodules() - untracked_before
        if added:
            _add_submodule_setup_paths(self._worktree, added)
        await self._run.record_timing("sandbox", "set up the editor's tree", started, not failure)
        self._failed_setup_stamp = self.dependencies.stamp if failure else None
        return failure

    def _shell(self, sandbox_config: SandboxConfig) -> Shell:
        shell = Shell(self._worktree, sandbox_config)
        shell.tool_environment = self.dependencies.tooling(shell)
        inherit_caches(shell)
        return shell

    def _log_file(self, kind: str) -> Path:
        return round_log_folder(self._run) / f"{kind}-{self._state.length}.log"


def round_log_folder(run: Run[DeliveryState]) -> Path:
    return run.folder / "logs" / f"round-{run.state.round.number}"


def editor_dependencies(state: DeliveryState, repository: Repository, tree: str) -> Dependencies:
    files = repository.files(tree)
    base_files = repository.files(state.base_tree)
    commands = [check.command for check in state.checks]
    if state.settings.detect_checks:
        commands += detect_checks(files)
    commands = list(dict.fromkeys(commands))
    planned = state.planned_setup
    if tree == state.base_tree and not state.sets_up_base_as_planned:
        planned = None
    return Dependencies(repository, files, state.settings.setup, commands, base_files, planned)


def read_progress(files: WorktreeFiles, path: str, previous_text: str) -> str:
    """A deleted progress file keeps its previous text, so that deleting it does not finish its TODOs."""
    text = files.text_or_none(path)
    if text is None:
        return previous_text
    return text[:MAX_USER_FILE_BYTES]


def snapshot_work(state: DeliveryState, tree: Tree, dependencies: Dependencies) -> Snapshot:
    """Snapshot the editor's work: its tree without the progress file, dependencies, builds and copied check files."""
    base_entries = tree.repository.files(state.base_tree).entries
    builds = [folder for folder in build_output_folders(tree.path) if folder not in base_entries]
    excluded = [
        state.settings.progress_file,
        *copied_check_files(tree),
        *builds,
        *dependencies.installed_paths(tree),
        *_submodule_setup_paths(tree),
    ]
    preset = preset_for(state.settings)
    return tree.snapshot(state.base, excluded, preset.litter if preset else ())


def _submodule_setup_paths(tree: Tree) -> list[str]:
    """What the installation added in submodules, such as build output. Anything else there is the editor's work."""
    file = tree.private_folder / _SUBMODULE_SETUP_FILE
    if not file.exists():
        return []
    paths: list[str] = json.loads(file.read_bytes())
    return paths


def _add_submodule_setup_paths(tree: Tree, added: Iterable[str]) -> None:
    paths = sorted({*added, *_submodule_setup_paths(tree)})
    write_atomically(tree.private_folder / _SUBMODULE_SETUP_FILE, json.dumps(paths).encode(), tree.private_folder)
