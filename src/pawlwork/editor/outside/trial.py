"""One sandboxed turn of an outside agent, for `pawl doctor`. It leaves nothing behind."""

import re
import tempfile
from contextlib import closing
from pathlib import Path

from pawlwork.agent.events import Brief
from pawlwork.agent.role import Role
from pawlwork.config.settings import Settings
from pawlwork.editor.outside.agent_home import find_agent_secrets
from pawlwork.editor.outside.factory import make_outside_agent
from pawlwork.editor.outside.launcher import AgentLauncher
from pawlwork.editor.outside.presets import AgentPreset, require_installed
from pawlwork.engine.journal import Journal
from pawlwork.engine.run import Run, RunObserver
from pawlwork.engine.state import RunState
from pawlwork.errors import PawlError, TryLater
from pawlwork.gate.factory import build_sandbox_config
from pawlwork.home import state_folder
from pawlwork.redaction import Redactor
from pawlwork.templates import render
from pawlwork.text import one_line
from pawlwork.workspace.git.command import run_git
from pawlwork.workspace.git.repository import Repository
from pawlwork.workspace.shell import Shell
from pawlwork.workspace.trees.git_view import create_git_view
from pawlwork.workspace.trees.tree import Tree

_SECONDS = 120


async def try_one_turn(preset: AgentPreset, settings: Settings, repository: Repository | None) -> str:
    """In a copy of the repository's files, which may hold the agent's own settings."""
    require_installed(preset)
    seconds = min(_SECONDS, settings.agent_timeout)
    settings = settings.model_copy(
        update={"agent_timeout": seconds, "check_env": [], "check_files": [], "check_ports": []}
    )
    mask = Redactor(find_agent_secrets(preset)).mask
    role = Role(
        "doctor", lambda audience, room: Brief(prompt=render(__package__, "trial")), settings=settings, mask=mask
    )
    with tempfile.TemporaryDirectory(dir=state_folder()) as name, closing(Journal(Path(name))) as journal:

        async def open_shell() -> Shell:
            return _shell_in(Path(name), settings, repository)

        launcher = AgentLauncher(preset, seconds, open_shell, lambda role: Path(name, "log"), 0)
        try:
            answer = await make_outside_agent(
                Run(journal, 0, RunState(id="doctor"), [], RunObserver()), launcher
            ).perform(role, "trial")
        except TryLater as later:
            raise PawlError(str(later).partition(" Waiting")[0]) from None
    said = one_line(answer.text.strip()[-200:], 200)
    # A program may print its model's error and exit with 0, so only the word that was asked for counts.
    if answer.fault or not re.search(r"(?i)\bready\b", answer.text):
        fault = answer.fault or (f'did not answer as asked ("{said}")' if said else "gave no answer")
        advice = f"{preset.advice_on_login} If it lacks a file of its own, show that with --readable."
        raise PawlError(mask(f"In the sandbox, {preset.name} {fault}. {advice}"))
    return mask(f'{preset.name} answered from the sandbox: "{said}"')


def _shell_in(folder: Path, settings: Settings, repository: Repository | None) -> Shell:
    if not repository or not repository.head():
        run_git(["init", "--quiet", "--template=", "empty"], folder)
        repository = Repository.find(folder / "empty")
    head = repository.head() or repository.commit(repository.empty_tree(), None, "Start\n")
    (tree := Tree(repository, folder / "tree", folder / "private")).reset(head)
    create_git_view(tree, head)
    return Shell(tree, build_sandbox_config(settings, repository, state_folder(), lambda line: None))
