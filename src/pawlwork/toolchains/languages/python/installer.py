"""Gives each Python project of a tree its packages: from the checkout's environment, or in a new one."""

import os
import re
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path

from pawlwork.toolchains.commands import working_folder
from pawlwork.toolchains.installer import InstallContext, Installer
from pawlwork.toolchains.languages.python import builds, environments, managers, needs, pip_scripts
from pawlwork.toolchains.languages.python.new_environment import NewEnvironment
from pawlwork.toolchains.languages.python.project import PythonProject
from pawlwork.toolchains.tools import Tool
from pawlwork.workspace.filesystem import remove_path
from pawlwork.workspace.git.tree_files import TreeFiles
from pawlwork.workspace.sandbox.host_view import toolchain_paths
from pawlwork.workspace.shell import ToolEnvironment

_INSTALLING_TOOL = re.compile(r"\b(pip3?|venv|uv|poetry)\b")


class PythonInstaller(Installer):
    def __init__(self, context: InstallContext) -> None:
        super().__init__(context)
        inner_folders = context.inner_projects.get("python", [])
        checks_by_folder: dict[str, list[str]] = {folder: [] for folder in ["", *inner_folders]}
        for check in context.checks:
            folder = working_folder(check)
            checks_by_folder[folder if folder in inner_folders else ""].append(check)

        self._setups = {}
        for folder, checks in checks_by_folder.items():
            setup = _ProjectSetup(PythonProject(context, folder, checks))
            self._setups[folder] = setup
            self.generated_files += [folder + path for path in builds.named_version_files(setup.project.files)]
            if context.may_borrow:
                project = setup.project
                version_files = builds.version_files(project.files, project.base, project.checkout)
                self.copied_files += [folder + path for path in version_files]
            if setup.borrowed:
                self.borrowed_environments.append(setup.borrowed)

    @property
    def links_into_the_checkout(self) -> bool:
        return any(setup.borrowed and not setup.layer_script for setup in self._setups.values())

    def project_tools(self, folder: str, files: TreeFiles) -> list[Tool]:
        return self._setups[folder].tools()

    def project_command(self, folder: str, files: TreeFiles) -> str:
        return self._setups[folder].script() if folder else ""

    def project_environment(self, tree: Path, folder: str) -> ToolEnvironment:
        return self._setups[folder].tool_environment(tree)

    def tree_command(self) -> str:
        """The root needs an environment even without Python files of its own, if a check or a plan uses Python."""
        root = self._setups[""]
        runs_python = needs.runner_packages(needs.commands_in(root.project.checks))
        if root.borrowed or "python" in self.context.root_languages or root.plan_installs or runs_python:
            return root.script()
        return ""

    def prepare(self, tree: Path) -> None:
        for setup in self._setups.values():
            setup.prepare(tree)

    def tool_environment(self, tree: Path) -> ToolEnvironment:
        return self._setups[""].tool_environment(tree)

    def installed_a_copy_of_source(self, tree: Path, installed_paths: Sequence[str]) -> bool:
        return any(environments.holds_copy_of_source(tree / path) for path in installed_paths)


class _ProjectSetup:
    """The checkout's environment is linked into the tree if it has all that the project needs.

    Otherwise the missing packages go into a layer: an environment in the tree that also sees the checkout's.
    """

    def __init__(self, project: PythonProject) -> None:
        context = project.context
        self.project = project
        self.plan_installs = not project.folder and bool(_INSTALLING_TOOL.search(context.planned_setup))
        self.borrowed = environments.checkout_environment(project.checkout) if context.may_borrow else None
        self.layer_script = ""
        if context.may_install and self.borrowed:
            self.layer_script = self._layer_over(self.borrowed)

    @cached_property
    def _new_environment(self) -> NewEnvironment:
        return NewEnvironment(self.project)

    def script(self) -> str:
        if self.borrowed:
            return self.layer_script
        return self._new_environment.script(must_be_writable=self.plan_installs)

    def tools(self) -> list[Tool]:
        if self.borrowed:
            return []
        return managers.manager_tools(self.project.files, self._new_environment.interpreter)

    def prepare(self, tree: Path) -> None:
        if not self.borrowed:
            return
        folder = tree / self.project.folder
        if self.layer_script:
            remove_path(folder / self.borrowed.name)  # Links that were there would lead into the checkout.
        else:
            environments.link_environment(self.borrowed, folder)

    def tool_environment(self, tree: Path) -> ToolEnvironment:
        project = self.project
        borrowed = self.borrowed
        environment = borrowed or environments.active_environment()
        folders = environments.import_folders(project.folder, project.files, project.context.checkout, environment)
        variables = {}
        if folders or project.folder:
            variables["PYTHONPATH"] = os.pathsep.join(str(tree / folder) for folder in folders)
        if not borrowed:
            return ToolEnvironment(variables, self._own_programs(tree), self._interpreter_paths())

        programs = borrowed / "bin"
        search_first = [programs]
        if self.layer_script:
            search_first.insert(0, tree / project.folder / borrowed.name / "bin")
        return ToolEnvironment(variables, search_first, [borrowed, *toolchain_paths(programs)])

    def _own_programs(self, tree: Path) -> list[Path]:
        """The root's are on PATH for every command."""
        if not self.project.folder:
            return []
        return [tree / self.project.folder / ".venv/bin"]

    def _interpreter_paths(self) -> list[Path]:
        if not self.project.context.may_install or self._new_environment.interpreter.is_default:
            return []
        return list(toolchain_paths(Path(self._new_environment.interpreter.program).resolve().parent))

    def _layer_over(self, environment: Path) -> str:
        """The script that makes the layer. It is empty if none is needed."""
        project = self.project
        pip_arguments = [
            *project.added_requirements,
            *needs.relocked_packages(environment, project.files, project.base),
            *needs.missing_test_tools(environment, project.files, project.checks),
        ]
        if builds.has_extensions(project.files, project.checkout):
            pip_arguments += ["-e", "."]
        if not pip_arguments and not self.plan_installs:
            return ""
        return pip_scripts.layer(str(environment / "bin/python"), environment.name, pip_arguments, project.files)
