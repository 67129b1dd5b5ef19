"""Tests an outside agent with one sandboxed turn, for `pawl doctor`. The test leaves nothing behind."""

import re
import tempfile
from contextlib import closing
from pathlib import Path

from pawlwork.agent.events import Brief
from pawlwork.agent.role import AgentResult, Audience, Role
from pawlwork.config.settings import Settings
from pawlwork.editor.outside.agent_home import find_agent_secrets
from pawlwork.editor.outside.presets import AgentPreset, require_installed
from pawlwork.editor.outside.throwaway import perform_in_copy, throwaway_copy
from pawlwork.engine.journal import Journal
from pawlwork.engine.run import BufferedRun, RunObserver
from pawlwork.engine.state import RunState
from pawlwork.errors import PawlError
from pawlwork.home import state_folder
from pawlwork.redaction import Redactor
from pawlwork.templates import render
from pawlwork.text import one_line
from pawlwork.workspace.git.command import run_git
from pawlwork.workspace.git.repository import Repository
from pawlwork.workspace.trees.revisions import head_or_empty_commit

_MAX_SECONDS = 120
_EXPECTED_WORD = re.compile(r"(?i)\bready\b")


async def try_one_turn(preset: AgentPreset, settings: Settings, repository: Repository | None) -> str:
    """Return a line that reports success, or raise a `PawlError` that says what to change."""
    require_installed(preset)
    timeout = min(_MAX_SECONDS, settings.agent_timeout)
    settings = settings.model_copy(update={"agent_timeout": timeout})
    mask = Redactor(find_agent_secrets(preset)).mask
    role = Role("doctor", _write_brief, settings=settings, mask=mask)
    with tempfile.TemporaryDirectory(dir=state_folder()) as folder:
        result = await _perform_in(Path(folder), preset, role, repository)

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
    """The agent works in a copy of the repository's files, because they may include its own settings."""
    if not repository or not repository.head():
        run_git(["init", "--quiet", "--template=", "empty"], folder)
        repository = Repository.find(folder / "empty")
    head = head_or_empty_commit(repository)
    with closing(Journal(folder)) as journal:
        run = BufferedRun(journal, RunState(id="doctor"), RunObserver())
        return await perform_in_copy(run, preset, role, throwaway_copy(repository, head, folder), head)
