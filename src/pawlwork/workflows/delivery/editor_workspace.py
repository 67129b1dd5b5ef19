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
from pawlwork.gate.dependencies import installation
from pawlwork.gate.dependencies.setup import Dependencies
from pawlwork.gate.execution.pool import inherit_caches
from pawlwork.text import MAX_USER_FILE_BYTES, one_line
from pawlwork.toolchains.detection import all_languages, build_output_folders, detect_checks, match_globs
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


def editor_dependencies(state: DeliveryState, repository: Repository, tree: str) -> Dependencies:
    files, base = repository.files(tree), repository.files(state.base_tree)
    detected = detect_checks(files) if state.settings.detect_checks else []
    checks = list(dict.fromkeys([*(check.command for check in state.checks), *detected]))
    return Dependencies(repository, files, state.settings.setup, checks, base, state.planned_setup)


def read_progress(files: WorktreeFiles, path: str, before: str) -> str:
    """Deleting the progress file must not be a way to finish its TODOs."""
    written = files.text_or_none(path)
    return before if written is None else written[:MAX_USER_FILE_BYTES]


def snapshot_work(state: DeliveryState, tree: Tree, dependencies: Dependencies) -> Snapshot:
    """The editor's work: all in its tree but the progress file, the dependencies and what was lent to it."""
    in_base = tree.repository.files(state.base_tree).entries
    built = [folder for folder in build_output_folders(tree.path) if folder not in in_base]
    not_work = [state.settings.progress_file, *copied_check_files(tree), *built, *dependencies.installed_paths(tree)]
    not_work += _set_up_in_submodules(tree)
    return tree.snapshot(state.base, not_work, preset.litter if (preset := preset_for(state.settings)) else ())


def _set_up_in_submodules(tree: Tree) -> list[str]:
    """What set-up added there, such as build output. Anything else in a submodule is the editor's doing."""
    file = tree.private_folder / _SUBMODULE_SETUP_FILE
    paths: list[str] = json.loads(file.read_bytes()) if file.exists() else []
    return paths


def round_log_folder(run: Run[DeliveryState]) -> Path:
    return run.folder / "logs" / f"round-{run.state.round.number}"


class EditorWorkspace:
    def __init__(self, run: Run[DeliveryState], worktree: Worktree) -> None:
        """Makes the worktree, from the last snapshot if it was cleaned away or deleted."""
        self._run, self._state, self._worktree = run, run.state, worktree
        (tree, progress), is_there = run.state.latest, worktree.exists
        self._tree = tree  # The latest snapshot, whose manifests say what is to be installed.
        self._needs: tuple[tuple[str, object, object], Dependencies] | None = None
        self._failed_setup: str | None = None
        worktree.ensure_exists(tree, {run.state.settings.progress_file: progress})
        installation.finish_setup(worktree)
        remove_check_files(worktree)
        self.files = WorktreeFiles(worktree)
        if run.state.queue and is_there:  # Other workers may have gone on since, so the journal is what counts.
            self.snapshot()
            self.check_out(tree, progress)
            self.rebase_view(run.state.base)

    @property
    def dependencies(self) -> Dependencies:
        key = self._tree, self._state.checks, self._state.planned_setup
        if not self._needs or self._needs[0] != key:
            self._needs = key, editor_dependencies(self._state, self._worktree.repository, self._tree)
        return self._needs[1]

    def _dependencies_to_leave_out(self) -> Dependencies:
        """Working them out lists the whole tree. Where they lie changes only with a manifest, or with that place."""
        if not self._needs:
            return self.dependencies
        (tree, *_), known = self._needs
        globs = [*(glob for each in all_languages() for glob in each.manifests), *known.installed_paths(self._worktree)]
        changed = self._worktree.repository.changed_paths(tree, self._tree) if tree != self._tree else []
        return self.dependencies if match_globs(changed, globs) else known

    def snapshot(self) -> tuple[Snapshot, SnapshotSaved]:
        snapshot = snapshot_work(self._state, self._worktree, self._dependencies_to_leave_out())
        self._tree = snapshot.tree
        progress = read_progress(self.files, self._state.settings.progress_file, self._state.progress)
        return snapshot, SnapshotSaved(tree=snapshot.tree, progress=progress)

    def snapshot_round(self) -> RoundSnapshot:
        """A snapshot after the editor's work, which is held to the contract."""
        snapshot, saved = self.snapshot()
        progress, restored = restore_contract(saved.progress, self._state.contract)
        if progress != self.files.text_or_none(self._state.settings.progress_file):
            self.write_progress(progress)
        return RoundSnapshot(snapshot, SnapshotSaved(tree=snapshot.tree, progress=progress), restored)

    def check_out(self, tree: str, progress: str) -> None:
        """Take over a tree from elsewhere. The progress file gets this text, also where git tracks it."""
        self._worktree.check_out(tree)
        self._tree = tree
        self.write_progress(progress)

    def rebase_view(self, base: str) -> None:
        """So that `git diff` in the editor's shell goes on showing the run's change alone."""
        self._worktree.base = base
        view = git_view_folder(self._worktree)
        (view / "HEAD").write_text(f"{base}\n")
        replace(self._worktree.git, index=view / "index")("read-tree", base)

    def write_progress(self, progress: str) -> None:
        with suppress(ToolError):
            self.files.write(self._state.settings.progress_file, progress)

    async def run_command(self, confinement: SandboxConfig, command: str, timeout: float) -> ProcessResult:
        await self.set_up(confinement)
        return await self._shell(confinement).run(command, self._log("shell"), timeout, with_loan=True)

    def launcher(self, confinement: SandboxConfig, preset: AgentPreset) -> AgentLauncher:
        async def open_shell() -> Shell:
            await self.set_up(confinement)
            return self._shell(confinement)

        return AgentLauncher(
            preset, self._state.settings.agent_timeout, open_shell, self._log, self._state.round.number
        )

    async def run_package_manager(self, confinement: SandboxConfig, commands: Iterable[str]) -> ProcessResult | None:
        """With the network, and with nothing that was lent. Returns how it failed, if it did."""
        for command in commands:
            await self._run.note(f"  {one_line(command)}", "detail")
            log = self._log("packages")
            finished = await self._shell(confinement).run(command, log, _PACKAGE_MANAGER_SECONDS, network=True)
            if not finished.succeeded:
                return finished
        return None

    async def set_up(self, confinement: SandboxConfig) -> None:
        """Dependencies are set up at the first command, which an editor in text mode never gives."""
        if self.dependencies.is_installed(self._worktree):
            return
        self.snapshot()  # So that the edits so far are not taken for set-up's.
        is_pointless = self.dependencies.is_installed(self._worktree) or self.dependencies.stamp == self._failed_setup
        if not is_pointless and (failed := await self.install(confinement)):
            await self._run.note(f"Set-up failed in the editor's tree ({failed.exit_description}). See {failed.log}.")

    async def install(self, confinement: SandboxConfig) -> ProcessResult | None:
        """What the latest snapshot asks for, just as the gate will. Returns how it failed, if it did."""
        if self.dependencies.setup:
            await self._run.note("setting up the editor's dependencies", "detail")
        installation.uninstall(self._worktree)
        started = time.monotonic()
        before = self._worktree.untracked_in_submodules()
        failed = await self.dependencies.install(self._shell(confinement), self._log("setup"))
        if added := self._worktree.untracked_in_submodules() - before:
            paths = json.dumps(sorted({*added, *_set_up_in_submodules(self._worktree)}))
            write_atomically(
                self._worktree.private_folder / _SUBMODULE_SETUP_FILE, paths.encode(), self._worktree.private_folder
            )
        await self._run.record_timing("sandbox", "set up the editor's tree", started, not failed)
        self._failed_setup = self.dependencies.stamp if failed else None
        return failed

    def _shell(self, confinement: SandboxConfig) -> Shell:
        shell = Shell(self._worktree, confinement)
        shell.tool_environment = self.dependencies.tooling(shell)
        inherit_caches(shell)
        return shell

    def _log(self, kind: str) -> Path:
        return round_log_folder(self._run) / f"{kind}-{self._state.length}.log"
