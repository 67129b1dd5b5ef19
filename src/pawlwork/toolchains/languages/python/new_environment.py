"""The set-up of a Python project whose checkout has no environment to borrow."""

import posixpath
import re
from collections.abc import Sequence
from functools import cached_property

from pawlwork.toolchains.globs import match_globs
from pawlwork.toolchains.languages.python import builds, layout, managers, needs, pip_scripts
from pawlwork.toolchains.languages.python.declarations import read_declarations
from pawlwork.toolchains.languages.python.interpreters import choose_interpreter
from pawlwork.toolchains.languages.python.pip_scripts import each_with
from pawlwork.toolchains.languages.python.project import PythonProject
from pawlwork.toolchains.languages.python.requirements import (
    TEST_REQUIREMENT_FILES,
    Pyproject,
    normalize_name,
    unconditional_names,
)

_ABSOLUTE_PYTHON = re.compile(r"^/.*/(python[\d.]*|pytest)$")
_BUILD_SIGNS = re.compile(r"install_requires|ext_modules|maturin|scikit.build|mesonpy")


class NewEnvironment:
    def __init__(self, project: PythonProject) -> None:
        self._project = project
        self._files = project.files
        self._pyproject = Pyproject(project.files)
        self._declarations = read_declarations(project.files)
        self._commands = needs.commands_in(project.checks)
        self.interpreter = choose_interpreter(project.files)

    def script(self, must_be_writable: bool) -> str:
        """Makes `.venv`, unless the Python on PATH has all that the project names and no lock file says otherwise."""
        if any(_ABSOLUTE_PYTHON.search(words[0]) for words in self._commands):
            return ""  # The user chose an environment.
        if managers.manager_name(self._files):
            return self._with_manager()
        if not self._may_use_python_on_path():
            return self._with_pip()

        added = self._project.added_requirements
        expected = needs.names_to_expect(self._all_requirements(), added, self._project.checks)
        # A `.venv` from an earlier set-up has it all too, but the project's build may write files that this tree lacks.
        path_has_the_rest = "[ ! -e .venv/pyvenv.cfg ] && " + pip_scripts.has_all_packages("python3", expected)
        if not added and not must_be_writable:
            return f"{path_has_the_rest} && exit\n{self._with_pip()}" if expected else ""
        if not match_globs(self._project.base.entries, ["*.py"]):
            return self._with_pip()  # A new project must not rely on what happens to be installed.
        layer = pip_scripts.layer("python3", ".venv", added, self._files)
        return f"if {path_has_the_rest}; then {layer}; exit; fi\n{self._with_pip()}"

    def _may_use_python_on_path(self) -> bool:
        runs_uv = any(words[:2] == ["uv", "run"] for words in self._commands)  # uv looks for nothing but `.venv`.
        if runs_uv or not self.interpreter.is_default or ".python-version" in self._files.entries:
            return False
        return not self._local_packages and not self._must_be_built()

    def _must_be_built(self) -> bool:
        """Whether only a build can tell what the project needs, or can give it its extensions, version or metadata."""
        files = self._files
        if builds.has_extensions(files, self._project.checkout) or builds.named_version_files(files):
            return True
        if any(_BUILD_SIGNS.search(files.text(path) or "") for path in ("setup.py", "setup.cfg", "pyproject.toml")):
            return True
        return self._is_package and bool(files.paths_containing(["importlib.metadata", "import metadata"], ["*.py"]))

    def _with_manager(self) -> str:
        """pip serves if the manager cannot be had, or cannot install what is locked."""
        lines = [pip_scripts.new_environment(self.interpreter, with_pip=False)]
        install = managers.install_command(self._files, self._declarations)
        ensure_pip = "{ .venv/bin/python -m pip --version || .venv/bin/python -m ensurepip; }"
        # tox and CI jobs often add the test runner themselves, so that the lock file lacks it.
        unlocked = self._without_local([*needs.runner_packages(self._commands), *self._declarations.requirements])
        if unlocked:
            has_them = pip_scripts.has_all_packages(".venv/bin/python", unconditional_names(unlocked))
            add_them = pip_scripts.pip_install(".venv", unlocked, self._files)
            install += f" && {{ {has_them} || {{ {ensure_pip} && {add_them}; }}; }}"
        lines += [f"{install} && exit", ensure_pip, self._pip_attempts()]
        return "\n".join(lines)

    def _with_pip(self) -> str:
        make = pip_scripts.new_environment(self.interpreter, with_pip=True)
        return "\n".join(["echo making .venv", make, self._pip_attempts()])

    def _pip_attempts(self) -> str:
        """Each asks for less than the one before. What CI installs may be meant for another Python."""
        declarations = self._declarations
        usual = [*self._test_tools(), *self._project.added_requirements]
        usual = [*self._without_local(usual), *each_with("-r", self._usual_files), *self._local_arguments()]
        packages = [package for package in self._without_local(declarations.requirements) if package not in usual]
        paths = [path for path in dict.fromkeys(declarations.requirement_files) if path not in usual]
        with_declared = [*usual, *packages, *each_with("-r", paths)]

        attempts = []
        if self._is_package:
            attempts += [[*with_declared, "-e", self._with_extras()], [*usual, "-e", self._with_extras()]]
        # An application has a [project] table too, and often cannot be built. These install only its dependencies.
        dependencies = self._without_local(self._pyproject.package_requirements())
        attempts += [[*with_declared, *dependencies], [*usual, *dependencies]]
        commands = [pip_scripts.pip_install(".venv", arguments, self._files) for arguments in attempts if arguments]
        return " ||\n".join(dict.fromkeys(commands)) or "true"

    def _all_requirements(self) -> list[str]:
        requirements = [*self._pyproject.package_requirements(), *self._test_tools(), *self._declarations.requirements]
        for path in [*self._usual_files, *self._declarations.requirement_files]:
            requirements += (self._files.text(path) or "").splitlines()
        return requirements

    def _test_tools(self) -> list[str]:
        groups = self._pyproject.test_group_requirements(self._declarations.groups)
        return [*groups, *needs.runner_packages(self._commands)]

    def _with_extras(self) -> str:
        extras = list(self._pyproject.test_extras)
        for name in self._pyproject.extra_names:
            if name in self._declarations.extras or self._declarations.has_all_extras:
                extras.append(name)
        if not extras:
            return "."
        return f".[{','.join(dict.fromkeys(extras))}]"

    def _local_arguments(self) -> list[str]:
        """A package of this repository must come from the tree. The registry's would hide every change to it."""
        folder = self._project.folder or "."
        paths = [posixpath.relpath(local or ".", folder) for local in self._local_packages.values()]
        return each_with("-e", [path if path.startswith(".") else f"./{path}" for path in paths])

    def _without_local(self, requirements: Sequence[str]) -> list[str]:
        local_names = {*self._local_packages, normalize_name(self._pyproject.name)}
        kept = []
        for requirement in dict.fromkeys(requirements):
            if local_names.isdisjoint(map(normalize_name, unconditional_names([requirement]))):
                kept.append(requirement)
        return kept

    @property
    def _is_package(self) -> bool:
        return self._pyproject.describes_a_package or "setup.py" in self._files.entries

    @cached_property
    def _usual_files(self) -> list[str]:
        return match_globs(self._files.entries, ["requirements.txt", *TEST_REQUIREMENT_FILES])

    @cached_property
    def _local_packages(self) -> dict[str, str]:
        return layout.local_dependencies(self._project.folder, self._project.tree_files)
