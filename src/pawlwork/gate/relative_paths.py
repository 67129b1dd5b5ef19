"""The paths by which one project's files reach outside it, as in `require('../server/money')`."""

import os
import posixpath
import re
from collections import defaultdict
from collections.abc import Iterator, Mapping

from pawlwork.gate import projects
from pawlwork.gate.projects import SourceProject
from pawlwork.toolchains.file_kinds import source_globs
from pawlwork.workspace.git.tree_files import TreeFiles

# Each project's targets, as paths from the repository's root. An import's has no suffix.
OutsidePaths = Mapping[SourceProject, set[str]]

_SETTINGS_GLOBS = ["*config*.json", "*.toml", "*.ini", "*.cfg"]
_RELATIVE_PATH = r"\.\./[[:alnum:]_./@-]*"
_GREP_MATCH = re.compile(r"[^:]*:([^\0]*)\0(.*)\n")  # The tree, the file and the text.


def find_outside_paths(files: TreeFiles) -> OutsidePaths:
    """Examples and docs are left out, since a repository may have dozens that all reach for its code."""
    folders = {project.folder for project in projects.all_projects(files) if project.folder}
    if not folders:
        return {}
    targets_by_file = defaultdict(set)
    for path, written in _relative_paths(files):
        folder = nearest_folder(path, folders)
        if not folder:  # The root's checks always run.
            continue
        from_the_file = posixpath.normpath(posixpath.join(posixpath.dirname(path), written))
        from_the_project = posixpath.normpath(folder + written)  # That is where a test opens a file from.
        target = from_the_project if from_the_project in files.entries else from_the_file
        if not f"{target}/".startswith(folder):
            targets_by_file[path].add(target)

    outside: dict[SourceProject, set[str]] = defaultdict(set)
    for path, targets in targets_by_file.items():
        project = projects.project_of(path, [files])
        if project and project.folder and not project.is_auxiliary:
            outside[project].update(targets)
    return outside


def nearest_folder(path: str, folders: set[str]) -> str:
    """The one that is the path or contains it. Each has a closing slash, and the root is empty."""
    while path and f"{path}/" not in folders:
        path = path.rpartition("/")[0]
    return f"{path}/" if path else ""


def _relative_paths(files: TreeFiles) -> Iterator[tuple[str, str]]:
    """Each with the file that it is written in."""
    options = ["-zoIE", "--no-line-number", "--no-column", "--no-color"]
    globs = [*source_globs(), *_SETTINGS_GLOBS]
    output = files.git.raw("grep", *options, _RELATIVE_PATH, files.tree, "--", *globs, ok=(0, 1))
    for match in _GREP_MATCH.finditer(os.fsdecode(output)):
        yield match[1], match[2]
