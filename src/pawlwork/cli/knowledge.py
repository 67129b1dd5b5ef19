"""What the commands of the knowledge base share."""

from argparse import Namespace
from collections.abc import Iterable

from pawlwork.cli.flags import settings_in
from pawlwork.config.loader import find_settings_folder, load_settings
from pawlwork.config.settings import Settings
from pawlwork.errors import PawlError
from pawlwork.text import one_line, replace_surrogates


def settings_of(arguments: Namespace) -> Settings:
    return load_settings(find_settings_folder(), settings_in(arguments))


def pairs_in(flag: str, given: Iterable[str]) -> list[tuple[str, str]]:
    for bad in (each for each in given if each.find("=") < 1):
        raise PawlError(f"Bad value '{one_line(bad, 60)}' for {flag}: expected KEY=VALUE.")
    return [(key, value) for key, _, value in (replace_surrogates(each).partition("=") for each in given)]
