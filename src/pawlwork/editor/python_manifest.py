"""pip keeps no manifest, so this writes a new requirement where the project keeps its others."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import tomlkit
from tomlkit.exceptions import TOMLKitError

from pawlwork.editor.files import WorktreeFiles
from pawlwork.errors import ToolError
from pawlwork.gate.dependencies.manifest_diff import parse_requirement
from pawlwork.toolchains.detection import match_globs
from pawlwork.toolchains.languages.python.environments import TEST_GROUP, TEST_REQUIREMENT_FILES, VIRTUAL_ENVIRONMENTS
from pawlwork.workspace.git.repository import TreeFiles


def add_requirements(work: WorktreeFiles, files: TreeFiles, requirements: Sequence[str], dev: bool) -> None:
    """A bare name gets the version that the tree's environment has, if it has one."""
    if bad := [each for each in requirements if not parse_requirement(each)]:
        raise ToolError(f"'{bad[0]}' is no Python requirement. Write it like `name` or `name>=1.2`.")
    try:
        project = tomlkit.parse(work.text_or_none("pyproject.toml") or "")
        listed = _list_in(project, files, dev)
    except (TOMLKitError, AttributeError, TypeError) as error:
        raise ToolError(f"Mend pyproject.toml first: {error}") from None
    if listed is not None:
        _put(listed, [_pinned(each, ">=", work.tree.path) for each in requirements])
        work.write("pyproject.toml", tomlkit.dumps(project))
        return
    path = _requirements_file(files, dev)
    lines = (work.text_or_none(path) or "").splitlines()
    _put(lines, [_pinned(each, "==", work.tree.path) for each in requirements])
    work.write(path, "\n".join([*lines, ""]))


def _list_in(project: Any, files: TreeFiles, dev: bool) -> Any:
    """The list in pyproject.toml that the requirement belongs in. None if the project uses requirements files."""
    table = project.get("project")
    if dev:
        groups = [
            *project.get("dependency-groups", {}).items(),
            *(table or {}).get("optional-dependencies", {}).items(),
        ]
        if named := [group for name, group in groups if TEST_GROUP.fullmatch(name)]:
            return named[0]
        if table is None or match_globs(files.entries, TEST_REQUIREMENT_FILES):
            return None
        project.setdefault("dependency-groups", {}).setdefault("dev", [])
        return project["dependency-groups"]["dev"]
    if table is None or "dependencies" in table.get("dynamic", []):
        return None
    if not table.get("dependencies") and "requirements.txt" in files.entries:
        return None
    table.setdefault("dependencies", [])
    return table["dependencies"]


def _requirements_file(files: TreeFiles, dev: bool) -> str:
    if dev:
        return next(iter(match_globs(files.entries, TEST_REQUIREMENT_FILES)), "requirements-dev.txt")
    holders = {"setup.py": "install_requires", "setup.cfg": "install_requires", "pyproject.toml": "poetry.dependencies"}
    for path, sign in holders.items() if "requirements.txt" not in files.entries else []:
        if sign in (files.text(path) or ""):
            raise ToolError(f"Add it to {sign} in {path} yourself, then call this again without packages.")
    return "requirements.txt"


def _put(listed: Any, requirements: Sequence[str]) -> None:
    """Each replaces the entry of its name, unless it says less than that does."""
    for requirement in requirements:
        names = [_name_of(each) for each in listed]
        if (name := _name_of(requirement)) not in names:
            listed.append(requirement)
        elif _normal(requirement) != name:
            listed[names.index(name)] = requirement


def _pinned(requirement: str, operator: str, tree: Path) -> str:
    records = (path for name in VIRTUAL_ENVIRONMENTS for path in tree.glob(f"{name}/lib/*/site-packages/*.dist-info"))
    for name, _, version in (record.stem.partition("-") for record in records):
        if _normal(name) == _normal(requirement) and re.fullmatch(r"[\w.!]+", version):
            return f"{requirement}{operator}{version}"
    return requirement


def _name_of(requirement: object) -> str | None:
    parts = parse_requirement(requirement)
    return parts and _normal(parts[0])


def _normal(name: str) -> str:
    return re.sub(r"[-_.]+", "-", name.strip()).lower()
