"""The repository's pre-commit hook, copied before any agent runs, so that the gate can run it as a check."""

import os
import shutil
from pathlib import Path

from pawlwork.workspace.filesystem import remove_path
from pawlwork.workspace.git.repository import Repository

HOOK = "pre-commit"


def copy_hook(repository: Repository, target: Path) -> Path | None:
    """The copy of the hook inside `target`, with the files beside it. None if there is no hook."""
    folder = repository.hooks_folder()
    if not (folder / HOOK).is_file() or not os.access(folder / HOOK, os.X_OK):
        return None
    remove_path(target)
    if folder == repository.root:
        target.mkdir()
        return Path(shutil.copy(folder / HOOK, target))
    source = with_its_scripts(folder)
    shutil.copytree(source, target, ignore=_unusable)
    return target / folder.relative_to(source) / HOOK


def with_its_scripts(hooks: Path) -> Path:
    """Husky keeps stubs in `_`, which call the scripts one folder up."""
    return hooks.parent if hooks.name == "_" else hooks


def _unusable(folder: str, names: list[str]) -> list[str]:
    return [name for name in names if name.endswith(".sample") or not Path(folder, name).exists()]
