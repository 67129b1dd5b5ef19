"""Gives a tree what its checks need: the checkout's own dependencies, or those that `setup` installs."""

import asyncio
import hashlib
import os
import re
import shutil
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path

from pawlwork.gate import projects
from pawlwork.gate.dependencies import installation, node_setup, tox
from pawlwork.gate.dependencies.generated_code import generated_files
from pawlwork.gate.dependencies.installation import Installation, read_installation
from pawlwork.gate.projects import SourceProject
from pawlwork.toolchains.commands import start_folders
from pawlwork.toolchains.detection import (
    all_languages,
    detect_languages,
    first_command,
    language_named,
    match_globs,
    only_installs,
    third_party_paths,
)
from pawlwork.toolchains.languages.python import builds, environments
from pawlwork.workspace.filesystem import is_inside, remove_path
from pawlwork.workspace.git.repository import Repository, TreeFiles
from pawlwork.workspace.process.runner import ProcessResult
from pawlwork.workspace.sandbox.host_view import toolchain_paths
from pawlwork.workspace.shell import Shell, ToolEnvironment
from pawlwork.workspace.trees.tree import Tree

_SETUP_SECONDS = 1800


class Dependencies:
    def __init__(
        self,
        repository: Repository,
        files: TreeFiles,
        setup: str | None,
        checks: Sequence[str],
        base: TreeFiles | None = None,
        planned: str | None = None,
    ) -> None:
        """`setup` is the user's command. None means: borrow what the checkout has, and detect the rest.

        What the tree asks for beyond `base` is then installed on top, and a plan's own set-up runs last.
        """
        self._checkout, self._files, self._languages = repository.root, files, detect_languages(files)
        self._base, self._is_detected, borrows = base or files, setup is None, not setup
        self._planned = (planned or "") if setup is None and self._base.tree != files.tree else ""
        self._is_layered = False
        self._runs_tox = any(tox.setup_commands(checks))
        self._environment = environments.checkout_environment(repository.root) if borrows else None
        self._modules = node_setup.module_folders(repository.root, files) if borrows else []
        self._version_files = builds.version_files(files, self._base, repository.root) if borrows else []
        generated = generated_files(repository, self._base) if borrows else {}
        self._copied = [*self._version_files, *(path for path in generated if path not in files.entries)]
        self._inner = _projects_named(checks, files)
        commands = [setup] if setup is not None else []
        if setup is None:
            commands += [self._detected_setup(SourceProject("", language.name)) for language in self._languages]
            commands += [self._detected_setup(project) for project in self._inner]
            commands += [self._python_setup(checks), *tox.setup_commands(checks), self._planned]
        commands = list(filter(None, commands))
        self._languages += [language_named(name) for name in {project.language for project in self._inner}]
        self.setup = commands[0] if len(commands) == 1 else "\n".join(f"({each}) || exit" for each in commands)

    def _python_setup(self, checks: Sequence[str]) -> str:
        plan_installs = bool(re.search(r"\b(pip3?|venv|uv|poetry)\b", self._planned))
        compiles = builds.has_extensions(self._files, self._checkout)
        if self._environment:
            added, python = environments.additions(self._files, self._base), str(self._environment / "bin/python")
            added += environments.relocked(self._environment, self._files, self._base)
            added += environments.lacking_test_tools(self._environment, self._files, checks)
            added += ["-e", "."] if compiles else []
            self._is_layered = bool(added or plan_installs)
            folder = self._environment.name
            return environments.layering_script(python, folder, added, self._files) if self._is_layered else ""
        is_python = any(language.name == "python" for language in self._languages)
        if is_python or plan_installs or environments.is_needed_by(checks):
            return environments.install_script(self._files, self._base, checks, plan_installs, compiles)
        return ""

    def _detected_setup(self, project: SourceProject) -> str:
        files = projects.files_in(self._files, project.folder)
        if not files:
            return ""
        command = first_command(language_named(project.language).setup, files) or ""
        is_borrowed = f"{project.folder}node_modules" in self._modules or (self._modules and not project.folder)
        if project.language == "node" and is_borrowed:
            base = projects.files_in(self._base, project.folder) or files
            command = node_setup.top_up(command, self._checkout / project.folder, files, base)
        return command and projects.in_folder(project.folder, command)

    @property
    def borrows_packages(self) -> bool:
        return bool(self._environment or self._modules)

    @cached_property
    def stamp(self) -> str:
        globs = [glob for language in self._languages for glob in language.manifests]
        manifests = [(path, self._files.entries[path].hash) for path in match_globs(self._files.entries, globs)]
        borrowed = [(path, (self._checkout / path).stat().st_mtime) for path in (*self._modules, *self._copied)]
        facts = (self.setup, manifests, borrowed, self._environment, os.environ.get("PATH"))
        return hashlib.sha256(ascii(facts).encode()).hexdigest()

    @property
    def links_into_the_checkout(self) -> bool:
        return bool(self._environment) and not self._is_layered

    def is_installed(self, tree: Tree) -> bool:
        return read_installation(tree).stamp == self.stamp

    def is_fresh(self, tree: Tree) -> bool:
        """Whether what set-up left holds for this source too."""
        return self.is_installed(tree) and not read_installation(tree).uses_source

    def installed_paths(self, tree: Tree) -> list[str]:
        """What set-up and builds put into the tree. It stays out of snapshots."""
        paths = (*read_installation(tree).paths, *self.build_folders, *self._outputs)
        return [path for path in dict.fromkeys(paths) if path not in self._files.entries]

    @cached_property
    def build_folders(self) -> list[str]:
        folders = [folder for language in detect_languages(self._files) for folder in language.build_folders]
        for project in self._inner:
            folders += [project.folder + folder for folder in language_named(project.language).build_folders]
        return folders

    @cached_property
    def _outputs(self) -> list[str]:
        """Beside each manifest. A build leaves stale files there, so they outlast no reset."""
        languages = [language for language in self._languages if language.output_folders]
        places = [
            (Path(path).parent, each) for each in languages for path in match_globs(self._files.entries, each.manifests)
        ]
        return [str(place / folder) for place, language in places for folder in language.output_folders]

    def reusable_paths(self, tree: Tree) -> list[str]:
        """What may outlast a reset to this source."""
        if self.is_fresh(tree):
            return [path for path in self.installed_paths(tree) if path not in self._outputs]
        # The detected commands can run again over their own installs. The user's may not.
        return third_party_paths(self.installed_paths(tree)) if self.is_installed(tree) and self._is_detected else []

    def tooling(self, shell: Shell) -> ToolEnvironment:
        tree, languages = shell.tree.path, all_languages()
        variables = {k: v.format(cache=shell.cache) for each in languages for k, v in each.variables.items()}
        variables |= tox.variables(self._files) if self._runs_tox else {}
        if imports := environments.import_folders(
            self._files, self._checkout, self._environment or environments.active_environment()
        ):
            variables["PYTHONPATH"] = os.pathsep.join(str(tree / folder) for folder in imports)
        search = [tree / folder for language in languages for folder in language.search_first]
        if not self._environment:
            return ToolEnvironment(variables, search)
        programs = self._environment / "bin"
        layer = [tree / self._environment.name / "bin"] if self._is_layered else []
        return ToolEnvironment(variables, [*layer, programs, *search], [self._environment, *toolchain_paths(programs)])

    async def install(self, shell: Shell, log: Path) -> ProcessResult | None:
        """The tree's index must be up to date. Returns how set-up failed, if it did."""
        tree, finished = shell.tree, None
        installation.begin_setup(tree)
        try:
            await self._borrow(tree)
            if self.setup:
                finished = await shell.run(self.setup, log, _SETUP_SECONDS, network=True)
        finally:
            paths = installation.finish_setup(tree)
        if finished and not finished.succeeded:
            return finished
        made = [path for path in paths if path not in self._copied]
        uses_source = bool(self.setup) and (
            not only_installs(self._planned if self._is_detected else self.setup)
            or third_party_paths(made) != made
            or environments.holds_copy_of_source(tree.path, paths)
        )
        installation.save_installation(tree, Installation(paths=paths, stamp=self.stamp, uses_source=uses_source))
        return None

    def mark_installed(self, tree: Tree) -> None:
        """For manifests that were only told the versions that are there."""
        installation.save_installation(tree, read_installation(tree).model_copy(update={"stamp": self.stamp}))

    async def _borrow(self, tree: Tree) -> None:
        if self._environment and self._is_layered:
            remove_path(tree.path / self._environment.name)  # Links that were there would lead into the checkout.
        elif self._environment:
            environments.link_environment(self._environment, tree.path)
        for path in self._copied:
            if is_inside((target := tree.path / path).parent, tree.path):
                target.parent.mkdir(parents=True, exist_ok=True)
                remove_path(target)
                shutil.copyfile(self._checkout / path, target)
        for path in self._modules:
            # A copy: tools write their caches there, and workspace links must lead into this tree.
            if is_inside((target := tree.path / path).parent, tree.path):
                remove_path(target)
                await asyncio.to_thread(shutil.copytree, self._checkout / path, target, symlinks=True)


def _projects_named(checks: Sequence[str], files: TreeFiles) -> list[SourceProject]:
    """Those below the root in which a check runs, and which install for themselves."""
    named = []
    for folder in sorted({folder for check in checks for folder in start_folders(check)} - {"", "./"}):
        for language in all_languages():
            if language.setup and any(folder + marker in files.entries for marker in language.markers):
                named.append(SourceProject(folder, language.name))
    return [project for project in named if not projects.is_in_a_workspace(project, files)]
