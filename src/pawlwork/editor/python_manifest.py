"""pip keeps no manifest, so this writes a new requirement where the project keeps its others."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import tomlkit
from tomlkit.exceptions import TOMLKitError

from pawlwork.editor.files import WorktreeFiles
from pawlwork.errors import ToolError
from pawlwork.toolchains.globs import match_globs
from pawlwork.toolchains.languages.python.environments import VIRTUAL_ENVIRONMENTS, installed_versions
from pawlwork.toolchains.languages.python.requirements import (
    TEST_GROUP,
    TEST_REQUIREMENT_FILES,
    normalize_name,
    parse_requirement,
)
from pawlwork.workspace.git.tree_files import TreeFiles

# Lists of requirements that this module cannot edit, by the file that holds them.
_UNEDITABLE_LISTS = {
    "setup.py": "install_requires",
    "setup.cfg": "install_requires",
    "pyproject.toml": "poetry.dependencies",
}


def add_requirements(work: WorktreeFiles, files: TreeFiles, requirements: Sequence[str], dev: bool) -> None:
    """A bare name gets the version that the tree's environment has, if it has one."""
    for requirement in requirements:
        if not parse_requirement(requirement):
            raise ToolError(f"'{requirement}' is not a Python requirement. Write it like `name` or `name>=1.2`.")
    try:
        pyproject = tomlkit.parse(work.text_or_none("pyproject.toml") or "")
        entries = _dev_list(pyproject, files) if dev else _runtime_list(pyproject, files)
    except (TOMLKitError, AttributeError, TypeError) as error:
        raise ToolError(f"Fix pyproject.toml first: {error}") from None
    if entries is not None:
        for requirement in requirements:
            _add_entry(entries, requirement, _with_installed_version(requirement, ">=", work.tree.path))
        work.write("pyproject.toml", tomlkit.dumps(pyproject))
        return
    path = _requirements_file(files, dev)
    lines = (work.text_or_none(path) or "").splitlines()
    for requirement in requirements:
        _add_entry(lines, requirement, _with_installed_version(requirement, "==", work.tree.path))
    work.write(path, "\n".join([*lines, ""]))


def _runtime_list(pyproject: Any, files: TreeFiles) -> Any:
    """The list of dependencies in pyproject.toml. None if the project keeps them in a requirements file."""
    project = pyproject.get("project")
    if project is None or "dependencies" in project.get("dynamic", []):
        return None
    if not project.get("dependencies") and "requirements.txt" in files.entries:
        return None
    project.setdefault("dependencies", [])
    return project["dependencies"]


def _dev_list(pyproject: Any, files: TreeFiles) -> Any:
    """The list of test dependencies in pyproject.toml. None if the project keeps them in a requirements file."""
    project = pyproject.get("project")
    groups = pyproject.get("dependency-groups", {})
    extras = (project or {}).get("optional-dependencies", {})
    for name, entries in [*groups.items(), *extras.items()]:
        if TEST_GROUP.fullmatch(name):
            return entries
    if project is None or match_globs(files.entries, TEST_REQUIREMENT_FILES):
        return None
    pyproject.setdefault("dependency-groups", {}).setdefault("dev", [])
    return pyproject["dependency-groups"]["dev"]


def _requirements_file(files: TreeFiles, dev: bool) -> str:
    if dev:
        existing = match_globs(files.entries, TEST_REQUIREMENT_FILES)
        return existing[0] if existing else "requirements-dev.txt"
    if "requirements.txt" not in files.entries:
        for path, list_name in _UNEDITABLE_LISTS.items():
            if list_name in (files.text(path) or ""):
                raise ToolError(f"Add it to {list_name} in {path} yourself, then call this again without packages.")
    return "requirements.txt"


def _add_entry(entries: Any, requirement: str, versioned: str) -> None:
    """A bare name leaves an entry of the same name as it is, unless that is a bare name too."""
    names = list(map(_name_of, entries))
    name = _name_of(requirement)
    if name not in names:
        entries.append(versioned)
        return
    position = names.index(name)
    if normalize_name(requirement) != name or normalize_name(entries[position]) == name:
        entries[position] = versioned


def _with_installed_version(requirement: str, operator: str, tree: Path) -> str:
    for environment in VIRTUAL_ENVIRONMENTS:
        for name, version in installed_versions(tree / environment):
            if normalize_name(name) == normalize_name(requirement) and re.fullmatch(r"[\w.!]+", version):
                return f"{requirement}{operator}{version}"
    return requirement


def _name_of(entry: object) -> str | None:
    requirement = parse_requirement(entry)
    if not requirement:
        return None
    return normalize_name(requirement.name)
