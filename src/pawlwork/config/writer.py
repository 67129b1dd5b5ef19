"""Writes settings files."""

import os
import shutil
from pathlib import Path

from pawlwork.config.settings import SETTINGS_FORMAT
from pawlwork.home import user_settings_file
from pawlwork.text import read_user_file


def save_user_setting(setting: str, value: str) -> Path:
    """Write one setting to the user's file. Its comments and its other settings stay."""
    import tomlkit

    path = user_settings_file()
    text = read_user_file(path) if path.exists() else f"format = {SETTINGS_FORMAT}\n"
    document = tomlkit.parse(text)
    document[setting] = value

    target = path.resolve()  # The file may be a link into the user's dotfiles.
    target.parent.mkdir(parents=True, exist_ok=True)
    draft = target.with_name(f"{target.name}.{os.getpid()}.new")
    draft.write_text(tomlkit.dumps(document), encoding="utf-8")
    if target.exists():
        shutil.copymode(target, draft)
    draft.replace(target)
    return path


def toml_value(value: str | list[str]) -> str:
    import tomlkit

    return tomlkit.item(value).as_string()
