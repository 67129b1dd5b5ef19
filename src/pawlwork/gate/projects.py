"""The projects in one repository: each folder that has a manifest, and the check that it brings."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import PurePosixPath
from typing import NamedTuple

from pawlwork.gate.changes.change import Change
from pawlwork.toolchains.commands import in_folder
from pawlwork.toolchains.detection import candidate_checks, files_in, may_hold_a_project
from pawlwork.toolchains.discovery import all_languages, language_named
from pawlwork.toolchains.file_kinds import is_test_path
from pawlwork.toolchains.globs import match_globs
from pawlwork.toolchains.profiles import LanguageProfile
from pawlwork.workspace.git.tree_files import TreeFiles

_PROSE = re.compile(
    r"(?i)\.(md|markdown|rst|adoc)$|(^|/)(licen[cs]e|copying|notice|authors|changelog|changes|readme|codeowners)"
    r"(-\w+)?(\.txt)?$|^\.(github|gitea|forgejo)/|(^|/)\.(gitignore|editorconfig)$"
)
_AUXILIARY_FOLDER = re.compile(
    r"(?i)(^|/)_?(examples?|samples?|demos?|docs?|website|bench(es|marks?)?|fuzz|playground)(/|$)"
)


class SourceProject(NamedTuple):
    folder: str  # It has a closing slash, and is empty for the root.
    language: str

    def __str__(self) -> str:
        return self.folder or f"the {self.language} project at the root"

    @property
    def is_auxiliary(self) -> bool:
        """Examples, docs and benchmarks ship nothing, and seldom have tests."""
        return bool(_AUXILIARY_FOLDER.search(self.folder))


def is_auxiliary_path(path: str) -> bool:
    """A Java package may well be called `example`."""
    return bool(_AUXILIARY_FOLDER.search(path.partition("src/main/")[0]))


def is_prose(path: str) -> bool:
    return bool(_PROSE.search(path))


def languages_with_source(path: str) -> list[LanguageProfile]:
    suffix = PurePosixPath(path).suffix
    return [language for language in all_languages() if suffix in language.sources]


def has_marker(files: TreeFiles, folder: str, language: LanguageProfile) -> bool:
    if not any(folder + marker in files.entries for marker in language.markers):
        return False
    return not language.is_part_of_outer_project or not language.is_part_of_outer_project(folder, files)


def project_of(path: str, trees: Sequence[TreeFiles]) -> SourceProject | None:
    """The nearest project of the file's own language, or else the nearest of any language below the root."""
    enclosing = list(_enclosing_projects(path, trees))
    file = PurePosixPath(path)
    languages = []
    for language in all_languages():
        if file.suffix in language.sources or file.name in language.markers:
            languages.append(language)
    names = [language.name for language in languages]
    for project in enclosing:
        if project.language in names:
            return project
    for language in languages:
        if not language.needs_marker:
            return SourceProject("", language.name)
    for project in enclosing:
        if project.folder:
            return project
    return None


def _enclosing_projects(path: str, trees: Sequence[TreeFiles]) -> Iterator[SourceProject]:
    """The projects that any of the trees has around the path, nearest first."""
    for parent in PurePosixPath(path).parents:
        folder = f"{parent}/".removeprefix("./")
        for language in all_languages():
            is_marked = any(has_marker(files, folder, language) for files in trees)
            if is_marked and may_hold_a_project(folder, language.may_lie_among_tests):
                yield SourceProject(folder, language.name)


def touched_projects(change: Change) -> dict[SourceProject, list[str]]:
    """Each project with its changed files. One that the change removes completely needs no check, and is left out."""
    files = change.new.files
    touched: dict[SourceProject, list[str]] = defaultdict(list)
    loose_files = []
    for path in change.paths:
        if is_prose(path):
            continue
        project = project_of(path, [files, change.old.files])
        if project:
            touched[project].append(path)
        else:
            loose_files.append(path)
    if loose_files:
        for project in all_projects(files):
            used = _loose_files_used_by(project, loose_files, files)
            if used:
                touched[project] += used
    return {project: paths for project, paths in touched.items() if _still_exists(project, paths, files)}


def _loose_files_used_by(project: SourceProject, loose_files: list[str], files: TreeFiles) -> list[str]:
    """A file outside any project, such as in `shared/`, belongs to the projects whose code names it."""
    language = language_named(project.language)
    project_sources = [project.folder + glob for glob in language.source_globs]
    code = [path for path in loose_files if path.endswith(tuple(language.sources))]
    import_names = {path.rpartition(".")[0].removesuffix("/index") for path in code}
    # A project at the root is always checked. One below it has to be found.
    data = [path for path in loose_files if project.folder and not languages_with_source(path)]
    data_names = {PurePosixPath(path).name for path in data}

    used = []
    for paths, names in ((code, import_names), (data, data_names)):
        if files.paths_containing(names, project_sources):
            used += paths
    return used


def _still_exists(project: SourceProject, changed_paths: list[str], files: TreeFiles) -> bool:
    if not project.folder or any(path in files.entries for path in changed_paths):
        return True
    return any(path.startswith(project.folder) for path in files.entries)


def all_projects(files: TreeFiles) -> list[SourceProject]:
    """The projects that have a manifest."""
    language_by_marker = {}
    for language in all_languages():
        for marker in language.markers:
            language_by_marker[marker] = language
    projects = set()
    for path in files.entries:
        name = path.rpartition("/")[2]
        if name not in language_by_marker:
            continue
        folder = path.removesuffix(name)
        language = language_by_marker[name]
        if may_hold_a_project(folder, language.may_lie_among_tests) and has_marker(files, folder, language):
            projects.add(SourceProject(folder, language.name))
    return sorted(projects)


def implicit_projects(files: TreeFiles) -> list[SourceProject]:
    """A project at the root for each language that needs no manifest and has tests in the tree."""
    projects = []
    for language in all_languages():
        if not language.needs_marker and any(map(is_test_path, match_globs(files.entries, language.source_globs))):
            projects.append(SourceProject("", language.name))
    return projects


def source_files(project: SourceProject, files: TreeFiles) -> list[str]:
    suffixes = tuple(language_named(project.language).sources)
    paths = []
    for path in files.entries:
        if path.startswith(project.folder) and path.endswith(suffixes) and project_of(path, [files]) == project:
            paths.append(path)
    return paths


def test_id_prefixes(project: SourceProject, files: TreeFiles) -> tuple[str, ...]:
    """How the ids of the project's tests start. This places the tests of runners that name no file."""
    return tuple(language_named(project.language).test_id_prefixes(project.folder, files))


def project_check(project: SourceProject, files: TreeFiles) -> str | None:
    return next(iter(project_candidates(project, files)), None)


def project_candidates(project: SourceProject, files: TreeFiles) -> list[str]:
    """The commands that may test the project, the likeliest first, to be run from the repository's root."""
    language = language_named(project.language)
    candidates = candidate_checks(language, project.folder, files)
    project_files = files_in(files, project.folder)
    if not candidates or not project_files:
        return []
    if language.test_signs and not project_files.paths_containing(language.test_signs, language.source_globs):
        return []  # Its runner would only find that there is no test.
    return [in_folder(project.folder, command) for command in candidates]


def is_in_a_workspace(project: SourceProject, files: TreeFiles) -> bool:
    """Whether a project above it installs for it, and may test it too."""
    is_member = language_named(project.language).is_workspace_member
    return bool(is_member and is_member(project.folder, files))
