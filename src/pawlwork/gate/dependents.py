"""The projects of a repository that depend on others, and that a change to those may therefore break."""

import re
from collections.abc import Iterable

from pawlwork.gate import projects
from pawlwork.gate.projects import SourceProject
from pawlwork.gate.relative_paths import OutsidePaths, nearest_folder
from pawlwork.toolchains.discovery import language_named
from pawlwork.workspace.git.tree_files import TreeFiles


def find_dependents(
    touched: Iterable[SourceProject], files: TreeFiles, base: TreeFiles, outside_paths: OutsidePaths | None = None
) -> list[SourceProject]:
    """Directly or not. A package is looked for by its old name too, since the change may have renamed it."""
    known = projects.all_projects(files)
    reached = list(touched)
    pending = list(reached) if set(known) - set(reached) else []
    dependents = []
    while pending:
        project = pending.pop()
        users = [*_users_of(project, files, base), *_importers_of(project, known, outside_paths or {})]
        for dependent in [*users, *_members_of(project, known, files)]:
            if dependent in known and dependent not in reached:
                reached.append(dependent)
                pending.append(dependent)
                dependents.append(dependent)
    return sorted(dependents)


def _users_of(project: SourceProject, files: TreeFiles, base: TreeFiles) -> list[SourceProject]:
    language = language_named(project.language)
    if not language.package_name:
        return []
    spellings = set()
    for name in {language.package_name(project.folder, tree) for tree in (files, base)} - {""}:
        spellings |= {name, name.replace("-", "_"), name.replace("_", "-")}
    if project.folder and not language.dependency_files:
        spellings.add("../" + project.folder.rstrip("/").rpartition("/")[2])  # A dependency may be given by its path.
    mention = re.compile(rf"(?<![\w@-])({'|'.join(map(re.escape, spellings))})(?![\w-])")

    globs = language.dependency_files or [f"*{marker}" for marker in language.markers]
    users = []
    for path in files.paths_containing(spellings, globs):
        user = projects.project_of(path, [files])
        if user and user != project and user not in users and mention.search(files.text(path) or ""):
            users.append(user)
    return users


def _importers_of(
    project: SourceProject, known: list[SourceProject], outside_paths: OutsidePaths
) -> list[SourceProject]:
    """The projects of its language that reach into it by a relative path, with no entry in a manifest."""
    folders = {other.folder for other in known}
    importers = []
    for other, targets in outside_paths.items():
        if other.language == project.language and any(
            nearest_folder(path, folders) == project.folder for path in targets
        ):
            importers.append(other)
    return importers


def _members_of(project: SourceProject, known: list[SourceProject], files: TreeFiles) -> list[SourceProject]:
    """The members of a workspace share its lock file and its settings."""
    members = []
    for other in known:
        is_below = other != project and other.folder.startswith(project.folder) and other.language == project.language
        if is_below and projects.is_in_a_workspace(other, files):
            members.append(other)
    return members
