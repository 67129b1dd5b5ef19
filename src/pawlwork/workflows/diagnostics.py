"""`pawl doctor`: probes each thing that a run needs on this machine."""

import asyncio
import os
import shutil
from collections.abc import Callable, Collection, Mapping
from contextlib import closing, suppress
from pathlib import Path
from typing import NamedTuple

from pawlwork.config.loader import load_settings
from pawlwork.config.settings import Settings
from pawlwork.editor.outside.presets import installed_presets, preset_for
from pawlwork.editor.outside.trial import try_one_turn
from pawlwork.engine.journal import Journal
from pawlwork.errors import PawlError, TryLater, Unavailable
from pawlwork.forge.client import ForgeRefusal
from pawlwork.gate.dependencies.setup import Dependencies
from pawlwork.home import PROJECT_FILE, state_folder
from pawlwork.models.providers import find_available_models
from pawlwork.toolchains.detection import detect_checks, detect_file_checks
from pawlwork.workflows.delivery.launch import check_models
from pawlwork.workflows.delivery.publish.destination import ForgeConnection, open_forge_connection, require_project
from pawlwork.workspace.git.command import GitError, run_git
from pawlwork.workspace.git.repository import Repository
from pawlwork.workspace.sandbox.selection import choose_sandbox, describe_sandbox
from pawlwork.workspace.shell_words import simple_commands

_SHELL_BUILTINS = {"cd", "export", "set", "source", ".", "[[", "for", "exit"}
_PROJECT_BIN_FOLDERS = (".venv/bin", "venv/bin", "node_modules/.bin")


class ProbeResult(NamedTuple):
    name: str
    ok: bool
    warning: bool
    detail: str


class _MinorProblem(PawlError):
    """A problem in spite of which runs work."""


def diagnose(folder: Path, flags: Mapping[str, object], announce: Callable[[str], None]) -> list[ProbeResult]:
    repository = Repository.find_or_none(folder)
    settings = Settings()  # The later probes use the defaults if the settings are invalid.

    def check_settings() -> str:
        nonlocal settings
        settings = load_settings(repository.root if repository else None, flags)
        return "valid"

    results = [
        probe("git", _check_git),
        probe("journal", _check_journal),
        probe("settings", check_settings),
        probe("sandbox", lambda: describe_sandbox(choose_sandbox(settings.sandbox))),
        probe("model", lambda: _check_models(settings)),
    ]
    if settings.has_outside_agent:
        results.append(probe("agent", lambda: _check_agent(repository, settings, announce)))
    results.append(probe("checks", lambda: _check_checks(repository, settings)))
    if repository:
        results.append(probe("forge", lambda: asyncio.run(_check_forge(repository, settings))))
    return results


def probe(name: str, check: Callable[[], str]) -> ProbeResult:
    """`check` returns what it found, or raises what is wrong."""
    try:
        return ProbeResult(name, ok=True, warning=False, detail=check())
    except _MinorProblem as problem:
        return ProbeResult(name, ok=True, warning=True, detail=str(problem))
    except PawlError as error:
        return ProbeResult(name, ok=False, warning=False, detail=str(error))


def _check_git() -> str:
    return run_git(["--version"], Path("/")).decode().strip()


def _check_journal() -> str:
    with closing(Journal(state_folder())) as journal:
        return journal.database.location.partition(" ")[2]


def _check_models(settings: Settings) -> str:
    names = [f"{model.spec} (not called)" for model in check_models("run", settings)]
    if settings.has_outside_agent:
        names.append(settings.agent)
    if names:
        return ", ".join(names)

    options = [offer.model for offer in find_available_models()]
    options += [f"--agent {preset.name}" for preset in installed_presets()]
    advice = "No key or running Ollama was found; `pawl demo` needs neither."
    if options:
        advice = f"Found here: {', '.join(options)}."
    raise PawlError(f"None is chosen. Pass --model, or set `model` in {PROJECT_FILE}. {advice}")


def _check_agent(repository: Repository | None, settings: Settings, announce: Callable[[str], None]) -> str:
    preset = preset_for(settings)
    if not preset or settings.agent.startswith("cmd:"):
        return "a command of your own is not tried"
    announce(f"Giving {preset.name} one short turn in the sandbox...")
    return asyncio.run(try_one_turn(preset, settings, repository))


def _check_checks(repository: Repository | None, settings: Settings) -> str:
    if not repository:
        return "not in a repository, so not looked for"
    files = repository.head_files()
    checks = settings.checks or detect_checks(files) or [check.command for check in detect_file_checks(files)]
    if not checks:
        raise PawlError(f"None was found in the committed files. Set `checks` in {PROJECT_FILE}, or pass --check.")

    dependencies = Dependencies(repository, files, settings.setup, checks)
    fetched = {tool.name for tool in dependencies.tools}
    if settings.setup:
        # What the user's setup installs is not there yet, so only its own first program can be looked for.
        commands = [settings.setup]
    elif dependencies.setup:
        commands = [*checks, dependencies.setup]
    else:
        commands = checks
    for command in commands:
        _require_first_program(command, repository.root, fetched)
    return "; ".join(checks)


def _require_first_program(command: str, root: Path, fetched: Collection[str]) -> None:
    program = next((words[0] for words in simple_commands(command)), None)
    if program is None or "/" in program or program in _SHELL_BUILTINS or program in fetched:
        return
    project_folders = [str(root / folder) for folder in _PROJECT_BIN_FOLDERS]
    if not shutil.which(program, path=os.pathsep.join([*project_folders, *os.get_exec_path()])):
        raise PawlError(f"{program} is not on PATH. Install it.")


async def _check_forge(repository: Repository, settings: Settings) -> str:
    """Runs work without a forge, so it counts as missing only if the user asks for one or has given a bad token."""
    connection = None
    try:
        connection = await open_forge_connection(repository, settings)
        return await _check_push_access(connection, repository)
    except (PawlError, Unavailable, TryLater) as error:
        is_bad_token = isinstance(error, ForgeRefusal) and error.status == 401 and settings.pr is not False
        if settings.pr or settings.follow or is_bad_token:
            raise PawlError(str(error)) from None
        if connection or not isinstance(error, PawlError):
            raise _MinorProblem(f"Results will get no pull request. {error}") from None
        return f"none, so results get no pull request. {error}"


async def _check_push_access(connection: ForgeConnection, repository: Repository) -> str:
    """Tries a push as a dry run, since the API lists the permissions of the account and not those of the token."""
    project = await require_project(connection)
    description = project.url
    with suppress(ForgeRefusal):  # An app's token has no user, and a token with few scopes may not ask.
        description += f", as {await connection.forge.current_user()}"
    try:
        head = repository.head()
        if head:
            await connection.remote.push(head, f"pawl/doctor-{head[:8]}", dry_run=True)
    except GitError as error:
        raise PawlError(f"Cannot push to {description}. {error} Use a token or key that may write there.") from None
    return description
