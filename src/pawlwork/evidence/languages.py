"""Tells a repository's languages, checks and set-up from the profiles in languages.toml."""

import fnmatch
import re
import tomllib
from collections.abc import Iterable, Sequence
from functools import cache
from importlib.resources import files as package_files
from pathlib import PurePosixPath

from pydantic import Field

from pawlwork.runs.state import Value
from pawlwork.workspace.repository import Files
from pawlwork.workspace.shell_words import simple_commands


def matching(paths: Iterable[str], globs: Sequence[str]) -> list[str]:
    if not globs:
        return []
    return list(filter(re.compile("|".join(map(fnmatch.translate, globs))).match, paths))


class Rule(Value):
    files: list[str]
    unless: list[str] = Field(default_factory=list)
    containing: str | None = None
    lacking: str | None = None
    command: str

    def applies(self, files: Files) -> bool:
        found = matching(files.entries, self.files)
        if not found or matching(files.entries, self.unless):
            return False
        text = (files.text(found[0]) or "") if self.containing else ""
        return bool(re.search(self.containing or "", text)) and not (self.lacking and re.search(self.lacking, text))


class Language(Value):
    name: str
    files: list[str]
    fallback: bool = False
    manifests: list[str] = Field(default_factory=list)
    installed: list[str] = Field(default_factory=list)
    installers: list[str] = Field(default_factory=list)
    build_folders: list[str] = Field(default_factory=list)
    search_first: list[str] = Field(default_factory=list)
    variables: dict[str, str] = Field(default_factory=dict)
    checks: list[Rule] = Field(default_factory=list)
    setup: list[Rule] = Field(default_factory=list)


@cache
def all_languages() -> list[Language]:
    profiles = tomllib.loads(package_files(__package__).joinpath("languages.toml").read_text(encoding="utf-8"))
    return [Language(name=name, **profile) for name, profile in profiles.items()]


def languages_of(files: Files) -> list[Language]:
    return [language for language in all_languages() if matching(files.entries, language.files)]


def third_party(paths: Iterable[str]) -> list[str]:
    return matching(paths, [glob for language in all_languages() for glob in language.installed])


def only_installs(script: str) -> bool:
    """Whether every command in it is a package manager's install."""
    globs = [glob for language in all_languages() for glob in language.installers]
    commands = [" ".join([PurePosixPath(program).name, *rest]) for program, *rest in simple_commands(script)]
    return matching(commands, globs) == commands


def first_command(rules: Sequence[Rule], files: Files) -> str | None:
    return next((rule.command for rule in rules if rule.applies(files)), None)


def detect_checks(files: Files) -> list[str]:
    checks: list[str] = []
    for language in languages_of(files):
        if not (language.fallback and checks) and (command := first_command(language.checks, files)):
            checks.append(command)
    return checks
