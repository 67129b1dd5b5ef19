"""Locates and reads the operator's files for the support agent. The caller does this before it opens a `Desk`."""

from collections.abc import Collection
from pathlib import Path

from pawlwork.config.settings import Settings
from pawlwork.home import expand_path
from pawlwork.text import read_user_file


def resolve_operator_paths(settings: Settings, folder: Path | None, flags: Collection[str]) -> Settings:
    """A path in `pawl.toml` is relative to `folder`. One that a flag gave is relative to the current folder."""

    def resolve(setting: str, path: str) -> str:
        if setting in flags or not folder:
            return str(expand_path(path))
        return str(folder / expand_path(path))

    resolved: dict[str, object] = {"skills": [resolve("skills", path) for path in settings.skills]}
    if settings.support_prompt_file:
        resolved["support_prompt_file"] = resolve("support_prompt_file", settings.support_prompt_file)
    if settings.support_extension:
        resolved["support_extension"] = resolve("support_extension", settings.support_extension)
    return settings.model_copy(update=resolved)


def read_operator_prompt(settings: Settings) -> str | None:
    if not settings.support_prompt_file:
        return None
    return read_user_file(Path(settings.support_prompt_file)).strip()
