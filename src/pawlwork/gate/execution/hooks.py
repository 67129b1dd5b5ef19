"""Copies the repository's pre-commit hook before any agent runs, so that the gate can run it as a check."""

import os
import shutil
from pathlib import Path
from typing import NamedTuple

from pawlwork.workspace.filesystem import remove_path
from pawlwork.workspace.git.repository import Repository, TreeFiles

_HOOK_NAME = "pre-commit"


class HookManager(NamedTuple):
    file: str  # Its configuration.
    install: str  # The command that makes git run its hooks.


_HOOK_MANAGERS = [
    HookManager(".pre-commit-config.yaml", "pre-commit install"),
    HookManager(".husky/pre-commit", "npx husky"),
    HookManager("lefthook.yml", "lefthook install"),
    HookManager(".lefthook.yml", "lefthook install"),
    HookManager("lefthook.yaml", "lefthook install"),
]


def configured_hook_manager(files: TreeFiles) -> HookManager | None:
    return next((manager for manager in _HOOK_MANAGERS if manager.file in files.entries), None)


def copy_hook(repository: Repository, target: Path) -> Path | None:
    """Copies the hook and the files beside it into `target`. Returns the copied hook, or None if there is no hook."""
    hooks_folder = repository.hooks_folder()
    hook = hooks_folder / _HOOK_NAME
    if not hook.is_file() or not os.access(hook, os.X_OK):
        return None

    remove_path(target)
    if hooks_folder == repository.root:
        target.mkdir()
        return Path(shutil.copy(hook, target))

    source = hook_scripts_folder(hooks_folder)
    shutil.copytree(source, target, ignore=_samples_and_broken_links)
    return target / hook.relative_to(source)


def hook_scripts_folder(hooks_folder: Path) -> Path:
    """Husky keeps stubs in a folder named `_`, and they call the real scripts one folder up."""
    if hooks_folder.name == "_":
        return hooks_folder.parent
    return hooks_folder


def _samples_and_broken_links(folder: str, names: list[str]) -> list[str]:
    return [name for name in names if name.endswith(".sample") or not Path(folder, name).exists()]
