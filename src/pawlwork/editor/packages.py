"""The `install_dependencies` tool: which package manager is meant, and which of its commands to run."""

import re
import shlex
from collections.abc import Sequence
from typing import Annotated, Literal

from pydantic import BaseModel, Field

from pawlwork.errors import ToolError
from pawlwork.toolchains.detection import detect_languages, first_command, first_rule
from pawlwork.toolchains.discovery import language_named
from pawlwork.toolchains.globs import match_globs
from pawlwork.toolchains.manifests import changed_packages
from pawlwork.toolchains.profiles import LanguageProfile
from pawlwork.workspace.git.tree_files import TreeFiles

_PACKAGE_NAME = re.compile(r"[\w@][^\x00-\x1f]*")


class InstallDependencies(BaseModel):
    """Add packages to the manifest and the lock file, and install them. After you edit a manifest, give none."""

    packages: list[Annotated[str, Field(max_length=300)]] | None = Field(
        None, max_length=50, description="As the package manager spells them, with a version if needed"
    )
    dev: bool = Field(False, description="Only to test or build")
    language: Literal["python", "node", "go", "rust"] | None = Field(
        None, description="Only where the repository has several, or no manifest yet"
    )


def choose_language(call: InstallDependencies, files: TreeFiles) -> LanguageProfile:
    """The same name can be a package in one registry and malware in another, so in doubt the editor must say."""
    packages = call.packages or []
    for package in packages:
        if not _PACKAGE_NAME.fullmatch(package):
            raise ToolError(
                f"'{package}' is not a package name. Give no flags or paths; `dev` marks a development package."
            )
    if call.language:
        return language_named(call.language)
    present = [language for language in detect_languages(files) if language.manifests]
    by_spelling = [language for language in present if _is_spelled_for(language, packages)]
    with_manifest = [language for language in present if match_globs(files.entries, language.manifests)]
    for candidates in (present, by_spelling, with_manifest):
        if len(candidates) == 1:
            return candidates[0]
    names = " and ".join(language.name for language in present) or "no manifest"
    raise ToolError(f"This repository has {names}, so say which `language` the packages are for.")


def _is_spelled_for(language: LanguageProfile, packages: Sequence[str]) -> bool:
    if not language.package_spelling:
        return False
    return any(re.search(language.package_spelling, package) for package in packages)


def add_command(language: LanguageProfile, files: TreeFiles, packages: Sequence[str], dev: bool) -> str | None:
    """None for a project that has only pip, whose manifest `python_manifest.py` writes."""
    manifests = match_globs(files.entries, language.manifests)
    if manifests and not any(map(_belongs_to_the_root, manifests)):
        raise ToolError(f"This adds only at the root. Add them to {manifests[0]}, then call this without packages.")
    command = first_command(language.add, files)
    if command:
        flags = language.dev_flags if dev else []
        return f"{command} {shlex.join([*flags, *packages])}"
    if language.name == "python":
        return None
    raise ToolError(f"Add them to {language.manifests[0]} yourself, then call this again without packages.")


def _belongs_to_the_root(manifest: str) -> bool:
    return "/" not in manifest or manifest.startswith("requirements/")


def lock_commands(files: TreeFiles, since: TreeFiles | None = None) -> list[str]:
    """The commands that update the lock files. With `since`, only for those that have gone stale since that tree."""
    commands = []
    for language in detect_languages(files):
        rule = first_rule(language.lock, files)
        if rule and (not since or _is_stale(rule.files[0], language, files, since)):
            commands.append(rule.command)
    return commands


def _is_stale(lock_file: str, language: LanguageProfile, files: TreeFiles, since: TreeFiles) -> bool:
    """Whether a package was added, altered or dropped while the lock file stayed as it was."""
    if files.entries.get(lock_file) != since.entries.get(lock_file):
        return False
    return bool(changed_packages(since, files, language.name) or changed_packages(files, since, language.name))
