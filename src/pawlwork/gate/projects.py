"""The projects in one repository: each folder that has a manifest, and the check that it brings."""

import re
import shlex
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import replace
from pathlib import PurePosixPath
from typing import NamedTuple

from pawlwork.gate.changes.change import Change
from pawlwork.gate.changes.file_kinds import is_test
from pawlwork.toolchains.detection import Language, all_languages, first_command, language_named
from pawlwork.workspace.git.repository import TreeFiles

_PROSE = re.compile(
    r"(?i)\.(md|markdown|rst|adoc)$|(^|/)(licen[cs]e|copying|notice|authors|changelog|changes|readme|codeowners)"
    r"(-\w+)?(\.txt)?$|^\.(github|gitea|forgejo)/|(^|/)\.(gitignore|editorconfig)$"
)
# A manifest in one of these is a test's input, or someone else's code.
_NO_PROJECT = re.compile(r"(^|/)(node_modules|vendor|third[-_]?party|fixtures?|templates?|\.[^/]+)/")
_SIDE_PROJECT = re.compile(
    r"(?i)(^|/)_?(examples?|samples?|demos?|docs?|website|bench(es|marks?)?|fuzz|playground)(/|$)"
)


class SourceProject(NamedTuple):
    folder: str  # With a closing slash. Empty for the root.
    language: str

    def __str__(self) -> str:
        return self.folder or f"the {self.language} project at the root"

    @property
    def is_auxiliary(self) -> bool:
        """Examples, docs and benchmarks ship nothing, and seldom have tests."""
        return bool(_SIDE_PROJECT.search(self.folder))


def is_prose(path: str) -> bool:
    return bool(_PROSE.search(path))


def languages_with_source(path: str) -> list[Language]:
    suffix = PurePosixPath(path).suffix
    return [language for language in all_languages() if suffix in language.sources]


def project_of(path: str, trees: Iterable[TreeFiles]) -> SourceProject | None:
    """The nearest of the file's own language, or else the nearest below the root."""
    folders = [f"{parent}/".removeprefix("./") for parent in PurePosixPath(path).parents]
    around = []
    for folder in (folder for folder in folders if _may_hold_a_project(folder)):
        for language in all_languages():
            if any(folder + marker in files.entries for files in trees for marker in language.markers):
                around.append(SourceProject(folder, language.name))
    own = {language.name for language in languages_with_source(path)}
    own |= {language.name for language in all_languages() if PurePosixPath(path).name in language.markers}
    if nearest := next((project for project in around if project.language in own), None):
        return nearest
    if "python" in own:  # It needs no manifest.
        return SourceProject("", "python")
    return next((project for project in around if project.folder), None)


def _may_hold_a_project(folder: str) -> bool:
    return not _NO_PROJECT.search(folder) and not is_test(folder)


def touched_projects(change: Change) -> dict[SourceProject, list[str]]:
    """With the changed files of each. One that the change removes whole needs no check."""
    trees = [change.new.files, change.old.files]
    touched: dict[SourceProject, list[str]] = defaultdict(list)
    loose = []
    for path in change.paths:
        if is_prose(path):
            continue
        if project := project_of(path, trees):
            touched[project].append(path)
        elif languages_with_source(path):
            loose.append(path)
    for project in all_projects(change.new.files) if loose else []:
        if used := _used_by(project, loose, change.new.files):
            touched[project] += used
    return {project: paths for project, paths in touched.items() if _is_left(project, paths, change.new.files)}


def _used_by(project: SourceProject, paths: list[str], files: TreeFiles) -> list[str]:
    """Code outside any project, such as in `shared/`, belongs to those of its language that name it."""
    suffixes = language_named(project.language).sources
    own = [path for path in paths if path.endswith(tuple(suffixes))]
    names = {path.rpartition(".")[0].removesuffix("/index") for path in own}
    return own if files.paths_containing(names, [f"{project.folder}*{suffix}" for suffix in suffixes]) else []


def _is_left(project: SourceProject, changed: list[str], files: TreeFiles) -> bool:
    if not project.folder or any(path in files.entries for path in changed):
        return True
    return any(path.startswith(project.folder) for path in files.entries)


def all_projects(files: TreeFiles) -> list[SourceProject]:
    """Those that have a manifest."""
    markers = {marker: language.name for language in all_languages() for marker in language.markers}
    found = set()
    for path in files.entries:
        name = path.rpartition("/")[2]
        if name in markers and _may_hold_a_project(folder := path.removesuffix(name)):
            found.add(SourceProject(folder, markers[name]))
    return sorted(found)


def source_files(project: SourceProject, files: TreeFiles) -> list[str]:
    suffixes = tuple(language_named(project.language).sources)
    inside = [path for path in files.entries if path.startswith(project.folder) and path.endswith(suffixes)]
    return [path for path in inside if project_of(path, [files]) == project]


def files_in(files: TreeFiles, folder: str) -> TreeFiles | None:
    if not folder:
        return files
    tree = files.git("rev-parse", "--quiet", "--verify", f"{files.tree}:{folder}", ok=(0, 1))
    return replace(files, tree=tree) if tree else None


def in_folder(folder: str, command: str) -> str:
    return f"cd {shlex.quote('./' + folder.rstrip('/'))} && {command}" if folder else command


def project_check(project: SourceProject, files: TreeFiles) -> str | None:
    inner = files_in(files, project.folder)
    language = language_named(project.language)
    command = first_command(language.checks, inner) if inner else None
    if not inner or not command:
        return None
    if language.test_signs and not inner.paths_containing(
        language.test_signs, [f"*{suffix}" for suffix in language.sources]
    ):
        return None  # Its runner would only find that there is no test.
    return in_folder(project.folder, command)


def is_in_a_workspace(project: SourceProject, files: TreeFiles) -> bool:
    """Whether a project above it installs for it, and may test it too."""
    language = language_named(project.language)
    for parent in PurePosixPath(project.folder).parents if project.folder else []:
        for name, sign in language.workspaces.items():
            path = str(parent / name)
            if path in files.entries and sign in (files.text(path) or ""):
                return True
    return False
