"""Gives a tree its Python packages: from the checkout's environment, from the Python on PATH, or with pip."""

import os
import re
import shlex
from collections.abc import Iterable, Sequence
from importlib.resources import files as package_files
from pathlib import Path

from pawlwork.toolchains.discovery import all_runners
from pawlwork.toolchains.globs import match_globs
from pawlwork.toolchains.installer import InstallContext, Installer
from pawlwork.toolchains.languages.python import builds, environments
from pawlwork.toolchains.languages.python.requirements import (
    LOCK_FILES,
    TEST_REQUIREMENT_FILES,
    Pyproject,
    locked_versions,
    unconditional_names,
)
from pawlwork.toolchains.manifests import changed_packages
from pawlwork.workspace.filesystem import remove_path
from pawlwork.workspace.git.repository import TreeFiles
from pawlwork.workspace.sandbox.host_view import toolchain_paths
from pawlwork.workspace.shell import ToolEnvironment
from pawlwork.workspace.shell_words import simple_commands

# Lists of test requirements often name these too. A missing one is no reason to install everything anew.
_SIDE_TOOL = re.compile(
    r"black|build|coverage|flake8.*|isort|mypy|nox|pre-commit|py(lint|right)|ruff|sphinx.*|tox.*|twine|types-.*|wheel",
    re.I,
)
_INSTALLING_TOOL = re.compile(r"\b(pip3?|venv|uv|poetry)\b")
_ABSOLUTE_PYTHON = re.compile(r"^/.*/(python[\d.]*|pytest)$")
_PIP_CONSTRAINT = re.compile(r"[\[=<>!;@(]|~=")
_ALL_INSTALLED = """import sys, importlib.metadata as m
lacking = [name for name in sys.argv[1:] if not list(m.distributions(name=name))]
sys.exit(sys.executable + " lacks " + ", ".join(lacking) if lacking else 0)"""


class PythonInstaller(Installer):
    """The checkout's environment is linked into the tree if it has all that the tree needs.

    Otherwise the missing packages go into a layer: an environment in the tree that also sees the checkout's.
    """

    def __init__(self, context: InstallContext) -> None:
        super().__init__(context)
        self._plan_installs = bool(_INSTALLING_TOOL.search(context.planned_setup))
        self._layer_script = ""
        if context.may_borrow:
            self.borrowed_environment = environments.checkout_environment(context.checkout)
            self.copied_files = builds.version_files(context.files, context.base, context.checkout)
        if context.may_install and self.borrowed_environment:
            self._layer_script = self._layer_over(self.borrowed_environment)

    @property
    def links_into_the_checkout(self) -> bool:
        return bool(self.borrowed_environment) and not self._layer_script

    def tree_command(self) -> str:
        if self.borrowed_environment:
            return self._layer_script
        context = self.context
        if "python" in context.root_languages or self._plan_installs or _runner_packages(_commands_in(context.checks)):
            return _install_script(context, self._plan_installs)
        return ""

    def prepare(self, tree: Path) -> None:
        if not self.borrowed_environment:
            return
        if self._layer_script:
            remove_path(tree / self.borrowed_environment.name)  # Links that were there would lead into the checkout.
        else:
            environments.link_environment(self.borrowed_environment, tree)

    def tool_environment(self, tree: Path) -> ToolEnvironment:
        borrowed = self.borrowed_environment
        environment = borrowed or environments.active_environment()
        folders = environments.import_folders(self.context.files, self.context.checkout, environment)
        variables = {}
        if folders:
            variables["PYTHONPATH"] = os.pathsep.join(str(tree / folder) for folder in folders)
        if not borrowed:
            return ToolEnvironment(variables)
        programs = borrowed / "bin"
        search_first = [programs]
        if self._layer_script:
            search_first.insert(0, tree / borrowed.name / "bin")
        return ToolEnvironment(variables, search_first, [borrowed, *toolchain_paths(programs)])

    def installed_a_copy_of_source(self, tree: Path, installed_paths: Sequence[str]) -> bool:
        return any(environments.holds_copy_of_source(tree / path) for path in installed_paths)

    def _layer_over(self, environment: Path) -> str:
        """The script that makes the layer. It is empty if none is needed."""
        context = self.context
        pip_arguments = [
            *_added_requirements(context.files, context.base),
            *_relocked_packages(environment, context.files, context.base),
            *_missing_test_tools(environment, context.files, context.checks),
        ]
        if builds.has_extensions(context.files, context.checkout):
            pip_arguments += ["-e", "."]
        if not pip_arguments and not self._plan_installs:
            return ""
        return _layer_script(str(environment / "bin/python"), environment.name, pip_arguments, context.files)


def _added_requirements(files: TreeFiles, base: TreeFiles) -> list[str]:
    """The requirements that the base lacks, in pip's spelling."""
    requirements = []
    for package in changed_packages(base, files, "python"):
        if _PIP_CONSTRAINT.match(package.version):
            requirements.append(package.name + package.version)
        else:  # pip cannot read Poetry's versions.
            requirements.append(package.name)
    return list(dict.fromkeys(requirements))


def _relocked_packages(environment: Path, files: TreeFiles, base: TreeFiles) -> list[str]:
    """The environment's packages that the change locks at another version, in pip's spelling."""
    if all(files.entries.get(name) == base.entries.get(name) for name in LOCK_FILES):
        return []
    installed = {name.lower(): version.lower() for name, version in environments.installed_versions(environment)}
    relocked = []
    for pin in sorted(set(locked_versions(files)) - set(locked_versions(base))):
        name, _, version = pin.partition("==")
        record_name = re.sub(r"[-.]", "_", name.lower())
        if record_name in installed and installed[record_name] != version:
            relocked.append(pin)
    return relocked


def _missing_test_tools(environment: Path, files: TreeFiles, checks: Sequence[str]) -> list[str]:
    """pip's arguments for an environment without the checks' runner, such as a bare `pip install -e .` makes."""
    commands = [words for words in _commands_in(checks) if not words[0].startswith("/")]
    missing = [package for package in _runner_packages(commands) if not environments.has_module(environment, package)]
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
    return [*dict.fromkeys(requirements), *_file_arguments(requirement_files)]


def _install_script(context: InstallContext, must_be_writable: bool) -> str:
    """Makes `.venv` in the tree, unless the Python on PATH has all that the project names and none of it is new."""
    files = context.files
    commands = _commands_in(context.checks)
    if any(_ABSOLUTE_PYTHON.search(words[0]) for words in commands):
        return ""  # The user chose an environment.
    pyproject = Pyproject(files)
    added = _added_requirements(files, context.base)
    test_tools = [*pyproject.test_group_requirements(), *_runner_packages(commands)]
    requirement_files = match_globs(files.entries, ["requirements.txt", *TEST_REQUIREMENT_FILES])
    requirements = [*pyproject.package_requirements(), *test_tools]
    for path in requirement_files:
        requirements += (files.text(path) or "").splitlines()
    expected = _names_to_expect(requirements, added, context.checks)
    # A `.venv` from an earlier set-up has it all too, but the project's build may write files that this tree lacks.
    path_has_the_rest = "[ ! -e .venv/pyvenv.cfg ] && " + shlex.join(["python3", "-c", _ALL_INSTALLED, *expected])
    pip_arguments = [*test_tools, *added, *_file_arguments(requirement_files)]
    new_environment = _new_environment_script(pyproject, pip_arguments, files)

    runs_uv = any(words[:2] == ["uv", "run"] for words in commands)  # uv looks for nothing but `.venv`.
    if runs_uv or _must_be_built(files, context.checkout):
        return new_environment
    if not added and not must_be_writable:
        if not expected:
            return ""
        return f"{path_has_the_rest} && exit\n{new_environment}"
    if not match_globs(context.base.entries, ["*.py"]):
        return new_environment  # A new project must not rely on what happens to be installed.
    layer = _layer_script("python3", ".venv", added, files)
    return f"if {path_has_the_rest}; then {layer}; exit; fi\n{new_environment}"


def _names_to_expect(requirements: Sequence[str], added: Sequence[str], checks: Sequence[str]) -> list[str]:
    """The packages that the Python on PATH must have if it is to be used."""
    added_names = unconditional_names(added)
    names = []
    for name in unconditional_names(requirements):
        is_needed = not _SIDE_TOOL.fullmatch(name) or name in " ".join(checks)
        if is_needed and name not in added_names:
            names.append(name)
    return names


def _must_be_built(files: TreeFiles, checkout: Path) -> bool:
    """Whether only a build can tell what the project needs, or can give it its extension modules."""
    if builds.has_extensions(files, checkout):
        return True
    return any("install_requires" in (files.text(path) or "") for path in ("setup.py", "setup.cfg"))


def _new_environment_script(pyproject: Pyproject, pip_arguments: Sequence[str], files: TreeFiles) -> str:
    lines = ["echo making .venv", "python3 -m venv .venv || exit"]
    if pyproject.describes_a_package or "setup.py" in files.entries:
        project = "."
        if pyproject.test_extras:
            project = f".[{','.join(pyproject.test_extras)}]"
        lines.append(_pip_install(".venv", [*pip_arguments, "-e", project], files) + " && exit")
    # An application has a [project] table too, and often cannot be built. This line installs only its dependencies.
    without_the_project = [*pip_arguments, *pyproject.package_requirements()]
    if without_the_project:
        lines.append(_pip_install(".venv", without_the_project, files))
    else:
        lines.append("true")
    return "\n".join(lines)


def _layer_script(python: str, folder: str, pip_arguments: Sequence[str], files: TreeFiles) -> str:
    """Makes an environment in the tree on top of that of `python`, which stays as it is."""
    program = package_files(__package__).joinpath("layer_environment.py").read_text(encoding="utf-8")
    make_layer = shlex.join([python, "-c", program, folder])
    if not pip_arguments:
        return make_layer
    return f"{make_layer} && {_pip_install(folder, pip_arguments, files)}"


def _pip_install(folder: str, arguments: Sequence[str], files: TreeFiles) -> str:
    """Tries the lock file's versions first. They may be out of date, or made for another Python."""
    install = shlex.join([f"{folder}/bin/python", "-m", "pip", "install", *arguments])
    pins = locked_versions(files)
    if not pins:
        return install
    print_pins = shlex.join(["printf", r"%s\n", *pins])
    return f"{{ {print_pins} > {folder}/locked.txt && {install} -c {folder}/locked.txt || {install}; }}"


def _file_arguments(requirement_files: Iterable[str]) -> list[str]:
    arguments = []
    for path in requirement_files:
        arguments += ["-r", path]
    return arguments


def _commands_in(checks: Sequence[str]) -> list[list[str]]:
    commands = []
    for check in checks:
        commands += simple_commands(check)
    return commands


def _runner_packages(commands: Sequence[Sequence[str]]) -> list[str]:
    """The packages of the Python test runners that these commands need."""
    packages = []
    for runner in all_runners():
        if runner.language != "python" or not runner.needed_package:
            continue
        for package in map(runner.needed_package, commands):
            if package and package not in packages:
                packages.append(package)
    return packages
