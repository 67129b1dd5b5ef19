"""Tells a repository's languages, checks and set-up from the profiles in languages.toml."""

import fnmatch
import re
import shlex
import tomllib
from collections.abc import Iterable, Mapping, Sequence
from functools import cache
from importlib.resources import files as package_files
from pathlib import Path, PurePosixPath

from pydantic import Field

from pawlwork.engine.state import FrozenModel
from pawlwork.gate.verdict import Check
from pawlwork.workspace.git.repository import TreeFiles
from pawlwork.workspace.shell_words import simple_commands

_WILDCARD = re.compile(r"[*?[]")


def match_globs(paths: Iterable[str], globs: Sequence[str]) -> list[str]:
    if isinstance(paths, Mapping) and not any(map(_WILDCARD.search, globs)):
        return sorted(glob for glob in set(globs) if glob in paths)
    return list(filter(_as_regex(globs).match, paths))


def _as_regex(globs: Sequence[str]) -> re.Pattern[str]:
    return re.compile("|".join(map(fnmatch.translate, globs)) or "(?!)")


def match_user_globs(paths: Iterable[str], globs: Sequence[str]) -> list[str]:
    """For globs as people write them: `./` in front, a folder for all in it, and `**/` for any depth or none."""
    plain = [glob.strip().removeprefix("./").rstrip("/") for glob in globs]
    spellings = [each for glob in plain for each in (glob, glob.replace("**/", ""), glob.replace("[", "[[]"))]
    return match_globs(paths, [*spellings, *(f"{glob}/*" for glob in spellings), *(["*"] if "." in plain else [])])


class CommandRule(FrozenModel):
    files: list[str] = Field(default_factory=list)
    unless: list[str] = Field(default_factory=list)
    containing: str | None = None
    lacking: str | None = None
    command: str

    def applies(self, files: TreeFiles) -> bool:
        found = match_globs(files.entries, self.files)
        if (self.files and not found) or match_globs(files.entries, self.unless):
            return False
        text = (files.text(found[0]) or "") if self.containing else ""
        return bool(re.search(self.containing or "", text)) and not (self.lacking and re.search(self.lacking, text))


class FileCheckRule(FrozenModel):
    """A check for each file of a kind. `{file}` and `{folder}` stand for it."""

    files: list[str]
    unless: list[str] = Field(default_factory=list)
    commands: list[str]


class Language(FrozenModel):
    name: str
    files: list[str] = Field(default_factory=list)
    fallback: bool = False
    markers: list[str] = Field(default_factory=list)
    sources: list[str] = Field(default_factory=list)
    test_signs: list[str] = Field(default_factory=list)
    workspaces: dict[str, str] = Field(default_factory=dict)
    manifests: list[str] = Field(default_factory=list)
    installed: list[str] = Field(default_factory=list)
    installers: list[str] = Field(default_factory=list)
    build_folders: list[str] = Field(default_factory=list)
    output_folders: list[str] = Field(default_factory=list)
    caches: list[str] = Field(default_factory=list)
    search_first: list[str] = Field(default_factory=list)
    variables: dict[str, str] = Field(default_factory=dict)
    checks: list[CommandRule] = Field(default_factory=list)
    linters: list[CommandRule] = Field(default_factory=list)
    setup: list[CommandRule] = Field(default_factory=list)
    for_each: list[FileCheckRule] = Field(default_factory=list)
    spelling: str | None = None
    dev_flags: list[str] = Field(default_factory=list)
    add: list[CommandRule] = Field(default_factory=list)
    lock: list[CommandRule] = Field(default_factory=list)


@cache
def all_languages() -> list[Language]:
    profiles = tomllib.loads(package_files(__package__).joinpath("languages.toml").read_text(encoding="utf-8"))
    return [Language(name=name, **profile) for name, profile in profiles.items()]


def language_named(name: str) -> Language:
    return next(language for language in all_languages() if language.name == name)


def build_output_folders(root: Path) -> list[str]:
    """Where a build would write, going by the manifests that are in the folder now."""
    present = [each for each in all_languages() if any((root / name).exists() for name in each.files)]
    return [folder for each in present for folder in (*each.build_folders, *each.output_folders)]


def detect_languages(files: TreeFiles) -> list[Language]:
    return [language for language in all_languages() if _has_any(files, language.files)]


def _has_any(files: TreeFiles, globs: Sequence[str]) -> bool:
    patterns = [glob for glob in globs if _WILDCARD.search(glob)]
    return any(glob in files.entries for glob in globs) or bool(
        patterns and any(map(_as_regex(patterns).match, files.entries))
    )


def third_party_paths(paths: Iterable[str]) -> list[str]:
    return match_globs(paths, [glob for language in all_languages() for glob in language.installed])


def only_installs(script: str) -> bool:
    """Whether every command in it is a package manager's install."""
    globs = [glob for language in all_languages() for glob in language.installers]
    commands = [" ".join([PurePosixPath(program).name, *rest]) for program, *rest in simple_commands(script)]
    return match_globs(commands, globs) == commands


def first_command(rules: Sequence[CommandRule], files: TreeFiles) -> str | None:
    return next((rule.command for rule in rules if rule.applies(files)), None)


def detect_linters(files: TreeFiles) -> list[str]:
    rules = [rule for language in detect_languages(files) for rule in language.linters]
    return list(dict.fromkeys(rule.command for rule in rules if rule.applies(files)))


def detect_file_checks(files: TreeFiles, required: bool = False) -> list[Check]:
    checks = []
    for rule in (rule for language in all_languages() for rule in language.for_each):
        found = match_globs(files.entries, rule.files)
        for path in sorted(set(found) - set(match_globs(found, rule.unless))):
            folder = str(PurePosixPath(path).parent)
            words = {"file": _argument(path), "folder": _argument(folder)}
            for command in rule.commands:
                subject = folder if "{folder}" in command else path
                checks.append(Check(command=command.format(**words), subject=subject, required=required))
    return checks


def _argument(path: str) -> str:
    return shlex.quote(f"./{path}" if path.startswith("-") else path)


def touches_subject(paths: Iterable[str], subject: str) -> bool:
    """A chart or a Skaffold file at the root is about the deployment's files, and not about all of them."""
    if subject == ".":
        return any(path.endswith((".yaml", ".yml", ".tpl", "Dockerfile")) for path in paths)
    return any(path == subject or path.startswith(f"{subject}/") for path in paths)


def detect_checks(files: TreeFiles) -> list[str]:
    """Those of the whole project."""
    checks: list[str] = []
    for language in detect_languages(files):
        if not (language.fallback and checks) and (command := first_command(language.checks, files)):
            checks.append(command)
    return checks
