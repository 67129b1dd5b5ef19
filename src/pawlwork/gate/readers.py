"""The projects that may read a changed file which does not count as theirs: a document, or another project's file."""

import re
from collections import defaultdict
from pathlib import PurePosixPath

from pawlwork.gate import projects
from pawlwork.gate.changes.change import Change
from pawlwork.gate.projects import SourceProject
from pawlwork.gate.relative_paths import OutsidePaths
from pawlwork.toolchains.discovery import language_named
from pawlwork.workspace.git.tree_files import TreeFiles

_DOCUMENT_SUFFIXES = (".md", ".markdown", ".rst", ".adoc")
# A name such as README.md or CONTRIBUTING.md, or a file in a hidden folder.
_FOR_PEOPLE = re.compile(r"(^|/)(\.|[A-Z_-]+\.[^/]*$|(?i:readme|changelog)[^/]*$)")
_QUOTES = "\"'`"


def find_readers(change: Change, outside_paths: OutsidePaths) -> list[SourceProject]:
    """Only those below the root, whose checks do not run unless they are asked for."""
    readers = _readers_of_documents(change) | _readers_by_path(change, outside_paths)
    return sorted(readers)


def _readers_of_documents(change: Change) -> set[SourceProject]:
    """Code reads prompts, templates and fixtures, often by a computed name. It seldom reads a README."""
    files = change.new.files
    known = [project for project in projects.all_projects(files) if project.folder and not project.is_auxiliary]
    documents = [path for path in change.paths if path.lower().endswith(_DOCUMENT_SUFFIXES)]
    if not known or not documents:
        return set()

    readers = set()
    possible_inputs = defaultdict(list)
    for path in documents:
        owner = projects.project_of(path, [files])
        is_for_people = bool(_FOR_PEOPLE.search(path)) or projects.is_auxiliary_path(path)
        if owner in known and is_for_people:
            possible_inputs[owner].append(path)
        elif owner in known:
            readers.add(owner)
        elif not owner and not is_for_people:
            for project in known:
                possible_inputs[project].append(path)
    return readers | {project for project, paths in possible_inputs.items() if _names_any(project, paths, files)}


def _names_any(project: SourceProject, paths: list[str], files: TreeFiles) -> bool:
    """Whether a string in its code ends with one of their names. A manifest names the README only to publish it."""
    language = language_named(project.language)
    endings = {PurePosixPath(path).name + quote for path in paths for quote in _QUOTES}
    naming = files.paths_containing(endings, [project.folder + glob for glob in language.source_globs])
    return any(PurePosixPath(path).name not in language.markers for path in naming)


def _readers_by_path(change: Change, outside_paths: OutsidePaths) -> set[SourceProject]:
    """A relative path may lead to a changed file, to its module, or to a folder above it."""
    if not outside_paths:
        return set()
    changed = set(change.paths)
    for path in change.paths:
        if not _FOR_PEOPLE.search(path):
            file = PurePosixPath(path)
            changed.add(path.removesuffix(file.suffix))
            changed.update(map(str, file.parents[:-1]))
    return {project for project, targets in outside_paths.items() if targets & changed}
