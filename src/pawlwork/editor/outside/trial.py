"""Tests an outside agent with one sandboxed turn, for `pawl doctor`. The test leaves nothing behind."""

import re
import tempfile
from contextlib import closing
from pathlib import Path

from pawlwork.agent.events import Brief
from pawlwork.agent.role import AgentResult, Audience, Role
from pawlwork.config.settings import Settings
from pawlwork.editor.outside.agent_home import find_agent_secrets
from pawlwork.editor.outside.factory import make_outside_agent
from pawlwork.editor.outside.launcher import AgentLauncher
from pawlwork.editor.outside.presets import AgentPreset, require_installed
from pawlwork.editor.outside.usage_limits import UsageLimitReached
from pawlwork.engine.journal import Journal
from pawlwork.engine.run import Run, RunObserver
from pawlwork.engine.state import RunState
from pawlwork.errors import PawlError
from pawlwork.gate.factory import build_sandbox_config
from pawlwork.home import state_folder
from pawlwork.redaction import Redactor
from pawlwork.templates import render
from pawlwork.text import one_line
from pawlwork.workspace.git.command import run_git
from pawlwork.workspace.git.repository import Repository
from pawlwork.workspace.shell import Shell
from pawlwork.workspace.trees.git_view import create_git_view
from pawlwork.workspace.trees.revisions import head_or_empty_commit
from pawlwork.workspace.trees.tree import Tree

_MAX_SECONDS = 120
_EXPECTED_WORD = re.compile(r"(?i)\bready\b")


async def try_one_turn(preset: AgentPreset, settings: Settings, repository: Repository | None) -> str:
    """Return a line that reports success, or raise a `PawlError` that says what to change."""
    require_installed(preset)
    timeout = min(_MAX_SECONDS, settings.agent_timeout)
    settings = settings.model_copy(
        update={"agent_timeout": timeout, "check_env": [], "check_files": [], "check_ports": []}
    )
    mask = Redactor(find_agent_secrets(preset)).mask
    role = Role("doctor", _write_brief, settings=settings, mask=mask)
    with tempfile.TemporaryDirectory(dir=state_folder()) as folder:
        try:
            result = await _perform_in(Path(folder), preset, role, repository)
        except UsageLimitReached as limit:
            raise PawlError(limit.cause) from None

    answer = one_line(result.text.strip()[-200:], 200)
    # A program can print its model's error and exit with 0, so only the word that was asked for counts as success.
    if not result.fault and _EXPECTED_WORD.search(result.text):
        return mask(f'{preset.name} answered from the sandbox: "{answer}"')
    if result.fault:
        fault = result.fault
    elif answer:
        fault = f'did not answer as asked ("{answer}")'
    else:
        fault = "gave no answer"
    advice = f"{preset.login_advice} If it lacks a file of its own, show that with --readable."
    raise PawlError(mask(f"In the sandbox, {preset.name} {fault}. {advice}"))


def _write_brief(audience: Audience, max_characters: int) -> Brief:
    return Brief(prompt=render(__package__, "trial"))


async def _perform_in(folder: Path, preset: AgentPreset, role: Role, repository: Repository | None) -> AgentResult:
    """Run the agent with its journal, its tree and its log all inside `folder`."""

    async def open_shell() -> Shell:
        return _open_shell_in(folder, role.settings, repository)

    launcher = AgentLauncher(preset, role.settings.agent_timeout, open_shell, lambda role_name: folder / "log", round=0)
    with closing(Journal(folder)) as journal:
        run = Run(journal, lease=0, state=RunState(id="doctor"), phase_events=[], observer=RunObserver())
        return await make_outside_agent(run, launcher).perform(role, "trial")


def _open_shell_in(folder: Path, settings: Settings, repository: Repository | None) -> Shell:
    """The shell works in a copy of the repository's files, because they may include the agent's own settings."""
    if not repository or not repository.head():
        run_git(["init", "--quiet", "--template=", "empty"], folder)
        repository = Repository.find(folder / "empty")
    head = head_or_empty_commit(repository)
    tree = Tree(repository, folder / "tree", folder / "private")
    tree.reset(head)
    create_git_view(tree, head)
    return Shell(tree, build_sandbox_config(settings, repository, state_folder(), lambda line: None))
