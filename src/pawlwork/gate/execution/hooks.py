"""Copies the repository's commit hooks before any agent runs, so that the gate can run them."""

import os
import shutil
from pathlib import Path
from typing import NamedTuple

from pawlwork.workspace.filesystem import remove_path
from pawlwork.workspace.git.repository import Repository
from pawlwork.workspace.git.tree_files import TreeFiles

_HOOK_NAMES = ("pre-commit", "commit-msg")


class HookManager(NamedTuple):
    file: str  # Its configuration.
    install: str  # The command that makes git run its hooks.


_HOOK_MANAGERS = [
    HookManager(".pre-commit-config.yaml", "pre-commit install"),
    HookManager(".husky/pre-commit", "npx husky"),
    HookManager(".husky/commit-msg", "npx husky"),
    HookManager("lefthook.yml", "lefthook install"),
    HookManager(".lefthook.yml", "lefthook install"),
    HookManager("lefthook.yaml", "lefthook install"),
]


def configured_hook_manager(files: TreeFiles) -> HookManager | None:
    return next((manager for manager in _HOOK_MANAGERS if manager.file in files.entries), None)


def copy_hooks(repository: Repository, target: Path) -> dict[str, str]:
    """Copies the hooks and the files beside them into `target`. Returns the path of each copied hook, by its name."""
    hooks_folder = repository.hooks_folder()
    source = hook_scripts_folder(hooks_folder)
    hooks = [hooks_folder / name for name in _HOOK_NAMES if (source / name).is_file()]
    hooks = [hook for hook in hooks if os.access(hook, os.X_OK)]
    if not hooks:
        return {}

    remove_path(target)
    if hooks_folder == repository.root:
        target.mkdir()
        return {hook.name: str(shutil.copy(hook, target)) for hook in hooks}

    shutil.copytree(source, target, ignore=_samples_and_broken_links)
    return {hook.name: str(target / hook.relative_to(source)) for hook in hooks}


def hook_scripts_folder(hooks_folder: Path) -> Path:
    """Husky keeps stubs in a folder named `_`, and they call the real scripts one folder up."""
    if hooks_folder.name == "_":
        return hooks_folder.parent
    return hooks_folder


def _samples_and_broken_links(folder: str, names: list[str]) -> list[str]:
    return [name for name in names if name.endswith(".sample") or not Path(folder, name).exists()]
