"""`install_dependencies`: tells which package manager is meant, and has it write the manifest and the lock file."""

import re
import shlex
from collections.abc import Sequence
from typing import Annotated, Literal

from pydantic import BaseModel, Field

from pawlwork.errors import ToolError
from pawlwork.gate.dependencies.manifest_diff import changed_dependencies
from pawlwork.toolchains.detection import Language, detect_languages, first_command, language_named, match_globs
from pawlwork.workspace.git.repository import TreeFiles


class InstallDependencies(BaseModel):
    """Add packages to the manifest and the lock file, and install them, with the project's package manager.

    Without packages it installs what the manifests ask for now. Only this tool is sure to have the network.
    """

    packages: list[Annotated[str, Field(max_length=300)]] | None = Field(
        None, max_length=50, description="Names, with a version if you need one, as the package manager spells them"
    )
    dev: bool = Field(False, description="They are needed only to test or to build")
    language: Literal["python", "node", "go", "rust"] | None = Field(
        None, description="Only where the repository has several, or no manifest yet"
    )


def choose_language(call: InstallDependencies, files: TreeFiles) -> Language:
    """One name can be a package in one registry and a trap in another, so in doubt the editor must say."""
    packages = call.packages or []
    if bad := [each for each in packages if not re.fullmatch(r"[\w@][^\x00-\x1f]*", each)]:
        raise ToolError(f"'{bad[0]}' is no package's name. Give no flags or paths; `dev` marks a development package.")
    if call.language:
        return language_named(call.language)
    present = [each for each in detect_languages(files) if each.manifests]
    with_manifest = [each for each in present if match_globs(files.entries, each.manifests)]
    by_spelling = [each for each in present if each.spelling and any(re.search(each.spelling, p) for p in packages)]
    for candidates in (present, by_spelling, with_manifest):
        if len(candidates) == 1:
            return candidates[0]
    found = " and ".join(each.name for each in present) or "no manifest"
    raise ToolError(f"This repository has {found}, so say which `language` the packages are for.")


def add_command(language: Language, files: TreeFiles, packages: Sequence[str], dev: bool) -> str | None:
    """None for a project that has only pip."""
    manifests = match_globs(files.entries, language.manifests)
    if manifests and all("/" in path and not path.startswith("requirements/") for path in manifests):
        raise ToolError(f"This adds only at the root. Add them to {manifests[0]}, then call this without packages.")
    command = first_command(language.add, files)
    if not command and language.name != "python":
        raise ToolError(f"Add them to {language.manifests[0]} yourself, then call this again without packages.")
    return command and f"{command} {shlex.join([*(language.dev_flags if dev else []), *packages])}"


def lock_commands(files: TreeFiles, since: TreeFiles | None = None) -> list[str]:
    """With `since`, only for lock files that a manifest has left behind since that tree."""
    commands = []
    for language in detect_languages(files):
        rule = next((rule for rule in language.lock if rule.applies(files)), None)
        if rule and (not since or _is_left_behind(rule.files[0], language, files, since)):
            commands.append(rule.command)
    return commands


def _is_left_behind(lock: str, language: Language, files: TreeFiles, since: TreeFiles) -> bool:
    is_untouched = files.entries.get(lock) == since.entries.get(lock)
    return is_untouched and bool(
        changed_dependencies(since, files, language.name) or changed_dependencies(files, since, language.name)
    )
