"""The editor's side of a run: its worktree, its dependencies and its shell."""

import os
from contextlib import suppress
from pathlib import Path

from pawlwork.coding.files import WorkFiles
from pawlwork.errors import ToolError
from pawlwork.evidence import installation
from pawlwork.evidence.dependencies import Dependencies
from pawlwork.runs.run import Run
from pawlwork.text import MAX_USER_FILE_BYTES
from pawlwork.workflows.delivery.events import Saved
from pawlwork.workflows.delivery.state import DeliveryState
from pawlwork.workspace.process import Finished
from pawlwork.workspace.repository import Repository
from pawlwork.workspace.shell import Confinement, Shell
from pawlwork.workspace.tree import Snapshot, Tree
from pawlwork.workspace.worktree import Worktree


def editor_dependencies(state: DeliveryState, repository: Repository) -> Dependencies:
    return Dependencies(repository, repository.files(state.base_tree), state.settings.setup, state.settings.checks)


def snapshot_work(state: DeliveryState, tree: Tree, dependencies: Dependencies) -> Snapshot:
    """The editor's work: all in its tree but the progress file and the dependencies."""
    return tree.snapshot(state.base, [state.settings.progress_file, *dependencies.paths_in(tree)])


def round_logs(run: Run[DeliveryState]) -> Path:
    return run.folder / "logs" / f"round-{run.state.round.number}"


class Workbench:
    def __init__(self, run: Run[DeliveryState], worktree: Worktree) -> None:
        """Makes the worktree, from the last snapshot if it was cleaned away or deleted."""
        self._run, self._state, self._worktree = run, run.state, worktree
        self._dependencies = editor_dependencies(run.state, worktree.repository)
        self._ready_shell: Shell | None = None
        worktree.ensure(run.state.tree, {run.state.settings.progress_file: run.state.progress})
        installation.settle(worktree)
        self.files = WorkFiles(worktree)

    def snapshot(self) -> tuple[Snapshot, Saved]:
        snapshot = snapshot_work(self._state, self._worktree, self._dependencies)
        progress = self.files.text_or_none(self._state.settings.progress_file)
        # Deleting the progress file must not be a way to finish its TODOs.
        kept = self._state.progress if progress is None else progress[:MAX_USER_FILE_BYTES]
        return snapshot, Saved(tree=snapshot.tree, progress=kept)

    def adopt(self, tree: str, progress: str) -> None:
        """Take over a tree from elsewhere. The progress file gets this text, also where git tracks it."""
        self._worktree.check_out(tree)
        with suppress(ToolError):
            self.files.write(self._state.settings.progress_file, progress)

    async def run_command(self, confinement: Confinement, command: str, timeout: float) -> Finished:
        return await (await self._shell(confinement)).run(command, self._log("shell"), timeout)

    async def run_agent(self, confinement: Confinement, role: str, prompt: str) -> Finished:
        settings = self._state.settings
        variables = {name: os.environ[name] for name in settings.agent_env if name in os.environ}
        return await (await self._shell(confinement)).run(
            settings.agent_command or "",
            self._log(role),
            settings.agent_timeout,
            read_only=role != "editor",
            feed=prompt,
            variables=variables | {"PAWL_ROUND": str(self._state.round.number), "PAWL_ROLE": role},
        )

    async def _shell(self, confinement: Confinement) -> Shell:
        """Dependencies are set up at the first command, which an editor in text mode never gives."""
        if self._ready_shell:
            return self._ready_shell
        shell = self._ready_shell = Shell(self._worktree, confinement)
        shell.tooling = self._dependencies.tooling(shell)
        if not self._dependencies.is_installed(shell.tree):
            if self._dependencies.setup:
                await self._run.note("setting up the editor's dependencies", "detail")
            self.snapshot()  # So that the edits so far are not taken for set-up's.
            if failed := await self._dependencies.install(shell, self._log("setup")):
                await self._run.note(f"Set-up failed in the editor's tree ({failed.ending}). See {failed.log}.")
        return shell

    def _log(self, kind: str) -> Path:
        return round_logs(self._run) / f"{kind}-{self._state.length}.log"
