"""`pawl doctor`."""

import asyncio
import os
import shutil
import sys
from argparse import Namespace
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from pawlwork.cli.flags import settings_in
from pawlwork.cli.report import BAD_USAGE, DONE, show
from pawlwork.config.loader import PROJECT_FILE, load_settings
from pawlwork.config.settings import Settings
from pawlwork.editor.outside.presets import installed_presets, preset_for
from pawlwork.editor.outside.trial import try_one_turn
from pawlwork.engine.journal import Journal
from pawlwork.errors import PawlError, TryLater, Unavailable
from pawlwork.forge.client import ForgeRefusal
from pawlwork.gate.dependencies.setup import Dependencies
from pawlwork.home import state_folder
from pawlwork.models.providers import find_available_models
from pawlwork.toolchains.detection import detect_checks, detect_file_checks
from pawlwork.workflows.delivery.launch import check_models
from pawlwork.workflows.delivery.publish.destination import ForgeConnection, open_forge_connection, require_project
from pawlwork.workspace.git.command import GitError, run_git
from pawlwork.workspace.git.repository import Repository
from pawlwork.workspace.sandbox.selection import choose_sandbox, describe_sandbox
from pawlwork.workspace.shell_words import simple_commands

_BUILT_IN = {"cd", "export", "set", "source", ".", "[[", "for", "exit"}


class _Caveat(PawlError):
    """Runs work in spite of it."""


def doctor(arguments: Namespace) -> int:
    repository, results = Repository.find_or_none(Path.cwd()), []

    def examine(name: str, probe: Callable[[], str]) -> None:
        try:
            results.append({"name": name, "ok": True, "warning": False, "detail": probe()})
        except PawlError as error:
            is_minor = isinstance(error, _Caveat)
            results.append({"name": name, "ok": is_minor, "warning": is_minor, "detail": str(error)})

    settings = Settings()

    def read_settings() -> str:
        nonlocal settings
        settings = load_settings(repository.root if repository else None, settings_in(arguments))
        return "valid"

    examine("git", lambda: run_git(["--version"], Path("/")).decode().strip())
    examine("journal", _journal)
    examine("settings", read_settings)
    examine("sandbox", lambda: describe_sandbox(choose_sandbox(settings.sandbox)))
    examine("model", lambda: _models(settings))
    if settings.has_outside_agent:
        examine("agent", lambda: _agent(repository, settings))
    examine("checks", lambda: _checks(repository, settings) if repository else "not in a repository, so not looked for")
    if repository:
        examine("forge", lambda: asyncio.run(_forge(repository, settings)))
    marks = ["warning" if each["warning"] else "ok" if each["ok"] else "MISSING" for each in results]
    lines = [f"{mark:<8} {each['name']:<9} {each['detail']}" for mark, each in zip(marks, results, strict=True)]
    healthy = all(each["ok"] for each in results)
    show({"ok": healthy, "results": results}, "\n".join(lines), arguments.json)
    return DONE if healthy else BAD_USAGE


def _journal() -> str:
    Journal(state_folder()).close()
    return str(state_folder())


def _models(settings: Settings) -> str:
    models = check_models("run", settings)
    if not models and not settings.has_outside_agent:
        found = ", ".join(
            [
                *(offer.model for offer in find_available_models()),
                *(f"--agent {each.name}" for each in installed_presets()),
            ]
        )
        advice = f"Found here: {found}." if found else "No key or running Ollama was found; `pawl demo` needs neither."
        raise PawlError(f"None is chosen. Pass --model, or set `model` in {PROJECT_FILE}. {advice}")
    names = [f"{model.spec} (not called)" for model in models]
    return ", ".join(names + ([settings.agent] if settings.has_outside_agent else []))


def _agent(repository: Repository | None, settings: Settings) -> str:
    preset = preset_for(settings)
    if not preset or settings.agent.startswith("cmd:"):
        return "a command of your own is not tried"
    print(f"Giving {preset.name} one short turn in the sandbox...", file=sys.stderr)
    return asyncio.run(try_one_turn(preset, settings, repository))


async def _forge(repository: Repository, settings: Settings) -> str:
    """Runs work without one, so it is missing only for those who ask for it, or have given a token that is bad."""
    link = None
    try:
        link = await open_forge_connection(repository, settings)
        return await _access(link, repository)
    except (PawlError, Unavailable, TryLater) as error:
        is_bad_token = isinstance(error, ForgeRefusal) and error.status == 401 and settings.pr is not False
        if settings.pr or settings.follow or is_bad_token:
            raise PawlError(str(error)) from None
        if link or not isinstance(error, PawlError):
            raise _Caveat(f"Results will stay local branches. {error}") from None
        return f"none, so results stay local branches. {error}"


async def _access(link: ForgeConnection, repository: Repository) -> str:
    """A push is tried, since the permissions that the API lists are the account's and not the token's."""
    found = (await require_project(link)).url
    with suppress(ForgeRefusal):  # An app's token has no user, and a narrow one may not ask.
        found += f", as {await link.forge.current_user()}"
    try:
        if head := repository.head():
            await link.remote.push(head, f"pawl/doctor-{head[:8]}", dry_run=True)
    except GitError as error:
        raise PawlError(f"Cannot push to {found}. {error} Use a token or key that may write there.") from None
    return found


def _checks(repository: Repository, settings: Settings) -> str:
    files = repository.head_files()
    checks = settings.checks or detect_checks(files) or [check.command for check in detect_file_checks(files)]
    if not checks:
        raise PawlError(f"None was found in the committed files. Set `checks` in {PROJECT_FILE}, or pass --check.")
    setup = Dependencies(repository, files, settings.setup, checks).setup
    local = [str(repository.root / folder) for folder in (".venv/bin", "venv/bin", "node_modules/.bin")]
    search = os.pathsep.join([*local, *os.get_exec_path()])
    # What `setup` installs is not there yet, so only its own first program can be looked for.
    for command in [settings.setup] if settings.setup else [*checks, *filter(None, [setup])]:
        program = next((words[0] for words in simple_commands(command)), "cd")
        if "/" not in program and program not in _BUILT_IN and not shutil.which(program, path=search):
            raise PawlError(f"{program} is not on PATH. Install it.")
    return "; ".join(checks)
