"""Tells from a tree's files which languages, checks and linters it has."""

import re
import shlex
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path, PurePosixPath

from pawlwork.toolchains.discovery import all_languages, all_runners
from pawlwork.toolchains.file_kinds import is_test_path
from pawlwork.toolchains.globs import any_path_matches, match_globs
from pawlwork.toolchains.profiles import CommandRule, FileCheckRule, LanguageProfile
from pawlwork.workspace.git.tree_files import TreeFiles

# A manifest in one of these folders is a test's input, or someone else's code.
_FOLDER_WITHOUT_PROJECTS = re.compile(
    r"(^|/)(node_modules|vendor|third[-_]?party|fixtures?|test[-_]?data|templates?|\.[^/]+)/"
)
_MEMBER_FOLDER = re.compile(r"(packages|apps|crates|libs)/[^./][^/]*/")  # It is a project, whatever its name.
_DEPLOYMENT_FILE_ENDINGS = (".yaml", ".yml", ".tpl", "Dockerfile")


@dataclass(frozen=True)
class FileCheck:
    """A check of one script, chart or deployment manifest."""

    command: str
    subject: str
    rule: FileCheckRule

    def adapted_command(self, files: TreeFiles) -> str:
        """This may read the file, so it is called only for checks that will run."""
        if not self.rule.adapt_command:
            return self.command
        return self.rule.adapt_command(self.command, self.subject, files.text(self.subject) or "")


def detect_languages(files: TreeFiles) -> list[LanguageProfile]:
    return [language for language in all_languages() if any_path_matches(files.entries, language.files)]


def detect_checks(files: TreeFiles) -> list[str]:
    """The likeliest check of each language at the root."""
    return [candidates[0] for candidates in root_candidates(files).values()]


def root_candidates(files: TreeFiles) -> dict[str, list[str]]:
    """By the name of each language that has checks at the root: the commands that may test it, the likeliest first."""
    found: dict[str, list[str]] = {}
    for language in detect_languages(files):
        candidates = candidate_checks(language, "", files)
        if candidates and (not language.is_fallback or _has_untested_language(found, files)):
            found[language.name] = candidates
        elif len(found) == 1 and not language.sources:  # A Makefile may know how to run that language's tests.
            next(iter(found.values())).extend(candidates)
    return found


def _has_untested_language(found: Mapping[str, object], files: TreeFiles) -> bool:
    """Tests in a language that has no manifest here may be those of a few scripts, beside the project's real code."""
    languages = [language for language in all_languages() if language.name in found]
    if any(language.is_fallback or any_path_matches(files.entries, language.markers) for language in languages):
        return False
    compiled = [language for language in all_languages() if language.is_fallback]
    return not found or any(any_path_matches(files.entries, language.source_globs) for language in compiled)


def candidate_checks(language: LanguageProfile, folder: str, files: TreeFiles) -> list[str]:
    """Each is to be run in `folder`."""
    project_files = files_in(files, folder)
    if not project_files:
        return []
    candidates = []
    for runner in all_runners():
        if runner.language == language.name:
            candidates += [rule.command for rule in runner.checks if rule.applies(project_files)]
    if language.candidate_checks:
        candidates += language.candidate_checks(folder, files)
    return list(dict.fromkeys(candidates))


def may_hold_a_project(folder: str, among_tests: bool = False) -> bool:
    if _MEMBER_FOLDER.fullmatch(folder):
        return True
    return not _FOLDER_WITHOUT_PROJECTS.search(folder) and (among_tests or not is_test_path(folder))


def first_rule(rules: Sequence[CommandRule], files: TreeFiles) -> CommandRule | None:
    for rule in rules:
        if rule.applies(files):
            return rule
    return None


def first_command(rules: Sequence[CommandRule], files: TreeFiles) -> str | None:
    rule = first_rule(rules, files)
    return rule.command if rule else None


def detect_linters(files: TreeFiles) -> list[str]:
    commands = []
    for language in detect_languages(files):
        for rule in language.linters:
            if rule.command not in commands and rule.applies(files):
                commands.append(rule.command)
    return commands


def detect_file_checks(files: TreeFiles) -> list[FileCheck]:
    checks = []
    for language in all_languages():
        for rule in language.file_checks:
            paths = match_globs(files.entries, rule.files)
            excluded = match_globs(paths, rule.unless)
            for path in sorted(set(paths) - set(excluded)):
                checks += _checks_of_file(rule, path)
    return checks


def _checks_of_file(rule: FileCheckRule, path: str) -> list[FileCheck]:
    folder = str(PurePosixPath(path).parent)
    checks = []
    for template in rule.commands:
        command = template.format(file=_as_argument(path), folder=_as_argument(folder))
        subject = folder if "{folder}" in template else path
        checks.append(FileCheck(command, subject, rule))
    return checks


def _as_argument(path: str) -> str:
    if path.startswith("-"):
        path = f"./{path}"
    return shlex.quote(path)


def touches_subject(paths: Iterable[str], subject: str) -> bool:
    """A chart or a Skaffold file at the root covers the deployment's files, and not the whole repository."""
    if subject == ".":
        return any(path.endswith(_DEPLOYMENT_FILE_ENDINGS) for path in paths)
    return any(path == subject or path.startswith(f"{subject}/") for path in paths)


def files_in(files: TreeFiles, folder: str) -> TreeFiles | None:
    """The folder as a tree of its own, so that a project below the root is detected like one at the root."""
    if not folder:
        return files
    tree = files.git("rev-parse", "--quiet", "--verify", f"{files.tree}:{folder}", ok=(0, 1))
    if not tree:
        return None
    return replace(files, tree=tree)


def third_party_paths(paths: Iterable[str]) -> list[str]:
    """Those of the paths that a package manager creates."""
    globs: list[str] = []
    for language in all_languages():
        globs += language.installed_paths
    return match_globs(paths, globs)


def build_output_folders(root: Path) -> list[str]:
    """Where a build would write, going by the manifests that are in `root` now."""
    folders = []
    for language in all_languages():
        if any((root / name).exists() for name in language.files):
            folders += [*language.build_folders, *language.output_folders]
    return folders


def package_folders(checkout: Path) -> list[Path]:
    """Folders that change when the user installs a package that checks can see. Some may not exist."""
    folders: list[Path] = []
    for language in all_languages():
        if language.package_folders:
            folders += language.package_folders(checkout)
    return folders
