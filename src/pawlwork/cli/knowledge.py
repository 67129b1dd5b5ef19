"""What the commands of the knowledge base share."""

from argparse import Namespace
from collections.abc import Iterable
from pathlib import Path

from pawlwork.cli.flags import settings_in
from pawlwork.config.loading import PROJECT_FILE, load_settings
from pawlwork.config.settings import Settings
from pawlwork.errors import PawlError
from pawlwork.text import one_line, well_formed


def settings_folder() -> Path | None:
    """A knowledge base needs no repository, so this is the nearest folder with settings, up to a checkout's root."""
    for folder in (Path.cwd(), *Path.cwd().parents):
        if (folder / PROJECT_FILE).is_file():
            return folder
        if (folder / ".git").exists():
            break
    return None


def settings_of(arguments: Namespace) -> Settings:
    return load_settings(settings_folder(), settings_in(arguments))


def pairs_in(flag: str, given: Iterable[str]) -> list[tuple[str, str]]:
    for bad in (each for each in given if each.find("=") < 1):
        raise PawlError(f"Bad value '{one_line(bad, 60)}' for {flag}: expected KEY=VALUE.")
    return [(key, value) for key, _, value in (well_formed(each).partition("=") for each in given)]
