"""The packages that a Python project's checks need, and that an existing environment may lack."""

import re
from collections.abc import Sequence
from pathlib import Path

from pawlwork.toolchains.discovery import all_runners
from pawlwork.toolchains.globs import match_globs
from pawlwork.toolchains.languages.python import environments
from pawlwork.toolchains.languages.python.pip_scripts import each_with
from pawlwork.toolchains.languages.python.requirements import (
    LOCK_FILES,
    TEST_REQUIREMENT_FILES,
    Pyproject,
    locked_versions,
    normalize_name,
    unconditional_names,
)
from pawlwork.toolchains.manifests import changed_packages
from pawlwork.workspace.git.tree_files import TreeFiles
from pawlwork.workspace.shell_words import simple_commands

# Lists of test requirements often name these too. A missing one is no reason to install everything anew.
_SIDE_TOOL = re.compile(
    r"black|build|coverage|flake8.*|isort|mypy|nox|pre-commit|py(lint|right)|ruff|sphinx.*|tox.*|twine|types-.*|wheel",
    re.I,
)
_PIP_CONSTRAINT = re.compile(r"[\[=<>!;@(]|~=")


def added_requirements(files: TreeFiles, base: TreeFiles, other_projects: Sequence[str]) -> list[str]:
    """The requirements that the base lacks, in pip's spelling, apart from those of projects in these folders."""
    requirements = []
    for package in changed_packages(base, files, "python"):
        if package.manifest.startswith(tuple(other_projects)):
            continue
        if _PIP_CONSTRAINT.match(package.version):
            requirements.append(package.name + package.version)
        else:  # pip cannot read Poetry's versions.
            requirements.append(package.name)
    return list(dict.fromkeys(requirements))


def relocked_packages(environment: Path, files: TreeFiles, base: TreeFiles) -> list[str]:
    """The environment's packages that the change locks at another version, in pip's spelling."""
    if all(files.entries.get(name) == base.entries.get(name) for name in LOCK_FILES):
        return []
    installed = {name.lower(): version.lower() for name, version in environments.installed_versions(environment)}
    relocked = []
    for pin in sorted(set(locked_versions(files)) - set(locked_versions(base))):
        name, _, version = pin.partition("==")
        record_name = normalize_name(name)
        if record_name in installed and installed[record_name] != version:
            relocked.append(pin)
    return relocked


def missing_test_tools(environment: Path, files: TreeFiles, checks: Sequence[str]) -> list[str]:
    """pip's arguments for an environment without the checks' runner, such as a bare `pip install -e .` makes."""
    commands = [words for words in commands_in(checks) if not words[0].startswith("/")]
    missing = [package for package in runner_packages(commands) if not environments.has_module(environment, package)]
    if not missing:
        return []
    if environments.sees_system_packages(environment):
        return []  # The system may well have the runner, and installing would then only cost time.
    pyproject = Pyproject(files)
    requirements = list(missing)
    for requirement in [*pyproject.test_group_requirements(), *pyproject.test_extra_requirements()]:
        if not any(map(_SIDE_TOOL.fullmatch, unconditional_names([requirement]))):
            requirements.append(requirement)
    requirement_files = match_globs(files.entries, TEST_REQUIREMENT_FILES)
    return [*dict.fromkeys(requirements), *each_with("-r", requirement_files)]


def names_to_expect(requirements: Sequence[str], added: Sequence[str], checks: Sequence[str]) -> list[str]:
    """The packages that the Python on PATH must have if it is to be used."""
    added_names = unconditional_names(added)
    names = []
    for name in unconditional_names(requirements):
        is_needed = not _SIDE_TOOL.fullmatch(name) or name in " ".join(checks)
        if is_needed and name not in added_names:
            names.append(name)
    return names


def commands_in(checks: Sequence[str]) -> list[list[str]]:
    commands = []
    for check in checks:
        commands += simple_commands(check)
    return commands


def runner_packages(commands: Sequence[Sequence[str]]) -> list[str]:
    """The packages of the Python test runners that these commands need."""
    packages = []
    for runner in all_runners():
        if runner.language != "python" or not runner.needed_package:
            continue
        for package in map(runner.needed_package, commands):
            if package and package not in packages:
                packages.append(package)
    return packages
