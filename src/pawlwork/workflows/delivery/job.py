"""All that the delivery phases work with, made when it is first needed."""

import os
from functools import cached_property
from pathlib import Path

from pawlwork.agent.loop import BuiltinAgent
from pawlwork.agent.role import Agent
from pawlwork.coding.command_agent import CommandAgent
from pawlwork.coding.files import WorkFiles
from pawlwork.errors import PawlError
from pawlwork.evidence.dependencies import Dependencies
from pawlwork.evidence.gate import Gate
from pawlwork.evidence.verdict import Verdict
from pawlwork.models.opening import open_model
from pawlwork.runs.run import Run
from pawlwork.text import MAX_USER_FILE_BYTES
from pawlwork.workflows.delivery.events import Saved
from pawlwork.workflows.delivery.state import DeliveryState
from pawlwork.workspace.process import Finished
from pawlwork.workspace.repository import Repository
from pawlwork.workspace.sandbox.choice import choose_sandbox
from pawlwork.workspace.sandbox.host import survey_host
from pawlwork.workspace.shell import Confinement, Shell
from pawlwork.workspace.tree import Snapshot, Tree
from pawlwork.workspace.worktree import Worktree


def _editor_dependencies(state: DeliveryState, repository: Repository) -> Dependencies:
    return Dependencies(repository, repository.files(state.base_tree), state.settings.setup, state.settings.checks)


def snapshot_work(state: DeliveryState, tree: Tree) -> Snapshot:
    """The editor's work: all in its tree but the progress file and the dependencies."""
    dependencies = _editor_dependencies(state, tree.repository).paths_in(tree)
    return tree.snapshot(state.base, [state.settings.progress_file, *dependencies])


class Job:
    def __init__(self, run: Run[DeliveryState]) -> None:
        self.run, self.state, self.settings = run, run.state, run.state.settings
        self._builtin: dict[str, BuiltinAgent] = {}
        self._tried_setup = False

    @cached_property
    def repository(self) -> Repository:
        return Repository.find(Path(self.state.checkout))

    @cached_property
    def confinement(self) -> Confinement:
        settings, checkout = self.settings, self.repository.root
        # Only the user's own commands widen what is shown; a plan's are a model's.
        commands = [*settings.checks, settings.setup or "", settings.agent_command or ""]
        host = survey_host(commands, [checkout / Path(path).expanduser() for path in settings.readable], checkout)
        sandbox = choose_sandbox(settings.sandbox)
        return Confinement(sandbox, host, self.run.journal.home, settings.network, self.run.observer.working)

    @property
    def gate(self) -> Gate:
        async def announce(text: str) -> None:
            await self.run.note(text, "detail")

        state, settings = self.state, self.settings
        hook = Path(state.hook) if state.hook and settings.commit_hooks else None
        return Gate(
            self.repository,
            self.confinement,
            state.base,
            state.checks,
            settings.setup,
            hook,
            settings.check_timeout,
            announce,
        )

    @cached_property
    def worktree(self) -> Worktree:
        return Worktree(self.repository, self.run.folder, self.state.branch, self.state.base)

    @cached_property
    def files(self) -> WorkFiles:
        """Restores the worktree from the last snapshot if it was cleaned away or deleted."""
        self.worktree.ensure(self.state.tree, {self.settings.progress_file: self.state.progress})
        return WorkFiles(self.worktree)

    @cached_property
    def _dependencies(self) -> Dependencies:
        return _editor_dependencies(self.state, self.repository)

    def snapshot(self, name: str) -> tuple[Snapshot, Saved]:
        progress = self.files.text_or_none(self.settings.progress_file)
        snapshot = snapshot_work(self.state, self.worktree)
        self.keep(snapshot.tree, name)
        # Deleting the progress file must not be a way to finish its TODOs.
        kept = self.state.progress if progress is None else progress[:MAX_USER_FILE_BYTES]
        return snapshot, Saved(tree=snapshot.tree, progress=kept)

    async def judge(self) -> Verdict:
        verdict = await self.gate.judge(self.state.tree, "candidate", self.logs())
        for check in verdict.failed_checks:
            if check.kind == "hook" and check.missing:
                raise PawlError(
                    f"The pre-commit hook needs {check.missing}, which the sandbox lacks. "
                    "Put it on PATH, or resume with --no-commit-hooks."
                )
        if verdict.tree != self.state.tree:  # The hook reformatted files.
            self.keep(verdict.tree, f"round-{self.state.round.number}")
            self.files.tree.check_out(verdict.tree)
        return verdict

    def keep(self, tree: str, name: str) -> None:
        """A ref keeps a tree from git's garbage collection."""
        self.repository.set_ref(f"refs/pawl/{self.state.id}/{name}", tree)

    def agent(self, role: str) -> Agent:
        if builtin := self.builtin_agent(role):
            return builtin
        if not self.settings.agent_command:
            raise PawlError(f"No model is set for the {role}. Resume with --model PROVIDER:NAME.")
        return CommandAgent(self.run, self.settings.agent_command, self._launch_agent)

    def builtin_agent(self, role: str) -> BuiltinAgent | None:
        name = self.settings.model_for(role)
        if name and name not in self._builtin:
            self._builtin[name] = BuiltinAgent(self.run, open_model(name, self.settings))
        return self._builtin[name] if name else None

    async def run_command(self, command: str, timeout: float) -> Finished:
        return await (await self.editor_shell()).run(command, self._log("shell"), timeout)

    async def _launch_agent(self, role: str, prompt: str) -> Finished:
        variables = {name: os.environ[name] for name in self.settings.agent_env if name in os.environ}
        variables |= {"PAWL_ROUND": str(self.state.round.number), "PAWL_ROLE": role}
        return await (await self.editor_shell()).run(
            self.settings.agent_command or "",
            self._log(role),
            self.settings.agent_timeout,
            read_only=role != "editor",
            feed=prompt,
            variables=variables,
        )

    async def editor_shell(self) -> Shell:
        """Dependencies are set up at the first command, which an editor in text mode never gives."""
        shell = Shell(self.files.tree, self.confinement)
        shell.tooling = self._dependencies.tooling(shell)
        if not self._tried_setup and not self._dependencies.is_installed(shell.tree):
            self._tried_setup = True
            self.run.observer.working("setting up the editor's dependencies")
            if failed := await self._dependencies.install(shell, self._log("setup")):
                await self.run.note(f"Set-up failed in the editor's tree ({failed.ending}). See {failed.log}.")
        return shell

    def logs(self, name: str | None = None) -> Path:
        return self.run.folder / "logs" / (name or f"round-{self.state.round.number}")

    def _log(self, kind: str) -> Path:
        return self.logs() / f"{kind}-{self.state.length}.log"
