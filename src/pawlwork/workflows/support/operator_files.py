"""The operator's own files for the support agent."""

from collections.abc import Collection
from pathlib import Path

from pawlwork.config.settings import Settings
from pawlwork.home import expand_path
from pawlwork.text import read_user_file


def resolve_operator_paths(settings: Settings, folder: Path | None, flags: Collection[str]) -> Settings:
    """A path in `pawl.toml` counts from that file's folder, and one in a flag from here."""

    def placed(name: str, path: str) -> str:
        return str(expand_path(path) if name in flags else (folder or Path()) / expand_path(path))

    files = {name: getattr(settings, name) for name in ("support_prompt_file", "support_extension")}
    paths: dict[str, object] = {name: placed(name, path) for name, path in files.items() if path}
    return settings.model_copy(update=paths | {"skills": [placed("skills", path) for path in settings.skills]})


def read_operator_prompt(settings: Settings) -> str | None:
    return read_user_file(Path(settings.support_prompt_file)).strip() if settings.support_prompt_file else None
