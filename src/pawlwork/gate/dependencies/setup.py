"""Gives a tree what its checks need: the checkout's own dependencies, or those that a set-up command installs."""

import asyncio
import hashlib
import os
import re
import shlex
import shutil
from collections import defaultdict
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path

from pawlwork.gate import projects
from pawlwork.gate.dependencies import installation
from pawlwork.gate.dependencies.generated_code import generated_files
from pawlwork.gate.dependencies.installation import Installation, read_installation
from pawlwork.gate.dependencies.tool_store import fetch_tool
from pawlwork.gate.projects import SourceProject
from pawlwork.toolchains import commands
from pawlwork.toolchains.detection import detect_languages, files_in, first_command, third_party_paths
from pawlwork.toolchains.discovery import all_languages, all_runners, language_named
from pawlwork.toolchains.globs import match_globs
from pawlwork.toolchains.installer import InstallContext
from pawlwork.toolchains.manifests import install_inputs
from pawlwork.toolchains.tools import Tool
from pawlwork.workspace.filesystem import is_inside, remove_path
from pawlwork.workspace.git.repository import Repository
from pawlwork.workspace.git.tree_files import TreeFiles
from pawlwork.workspace.process.runner import ProcessResult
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
        """`setup` is the user's command. With None, the tree borrows what the checkout has, and the rest is detected.

        What the tree asks for beyond `base` is then installed on top, and `planned`, a plan's set-up, runs last.
        """
        base = base or files
        self._checkout = repository.root
        self._files = files
        self._checks = tuple(checks)
        self._user_setup = setup
        self._planned_setup = planned if planned and setup is None else ""

        root_languages = [language.name for language in detect_languages(files)]
        self._projects = [SourceProject("", name) for name in root_languages]
        self._inner_projects = _inner_projects(checks, files)
        self._projects += self._inner_projects
        inner_folders: dict[str, list[str]] = defaultdict(list)
        for project in self._inner_projects:
            inner_folders[project.language].append(project.folder)

        context = InstallContext(
            checkout=repository.root,
            files=files,
            base=base,
            checks=self._checks,
            root_languages=root_languages,
            inner_projects=inner_folders,
            planned_setup=self._planned_setup,
            may_borrow=not setup,
            may_install=setup is None,
        )
        self._installers = {language.name: language.installer(context) for language in all_languages()}
        self._borrowed_environments: list[Path] = []
        self._copied_folders: list[str] = []
        self._copied_files: list[str] = []
        for installer in self._installers.values():
            self._borrowed_environments += installer.borrowed_environments
            self._copied_folders += installer.copied_folders
            self._copied_files += installer.copied_files
        if context.may_borrow:
            self._copied_files += [path for path in generated_files(repository, base) if path not in files.entries]

        self.setup = self._detect_setup() if setup is None else setup

    def _detect_setup(self) -> str:
        steps = list(map(self._project_setup, self._projects))
        for installer in self._installers.values():
            steps.append(installer.tree_command())
        for runner in all_runners():
            if runner.setup_commands:
                steps += runner.setup_commands(self._checks)
        steps.append(self._planned_setup)
        steps = [step for step in steps if step]
        if len(steps) == 1:
            return steps[0]
        return "\n".join(f"({step}) || exit" for step in steps)

    def _project_setup(self, project: SourceProject) -> str:
        files = files_in(self._files, project.folder)
        if not files:
            return ""
        command = first_command(language_named(project.language).setup, files)
        command = command or self._installers[project.language].project_command(project.folder, files)
        if not command or not project.folder:
            return command
        if re.search(r"[\n;|]", command):
            command = f"{{ {command}\n}}"
        programs = [str(tool.programs) for tool in self._tools_of(project)]
        if programs:
            command = f'PATH={shlex.quote(os.pathsep.join(programs))}:"$PATH" && {command}'
        return commands.in_folder(project.folder, command)

    @cached_property
    def tools(self) -> list[Tool]:
        """The root's come first. A command in another project's folder gets that project's before them."""
        tools: list[Tool] = []
        for project in self._projects:
            tools += self._tools_of(project)
        return list(dict.fromkeys(tools))

    def _tools_of(self, project: SourceProject) -> list[Tool]:
        files = files_in(self._files, project.folder)
        if not files or self._user_setup == "":
            return []
        return self._installers[project.language].project_tools(project.folder, files)

    @property
    def borrows_packages(self) -> bool:
        return bool(self._borrowed_environments or self._copied_folders)

    @property
    def links_into_the_checkout(self) -> bool:
        return any(installer.links_into_the_checkout for installer in self._installers.values())

    @cached_property
    def stamp(self) -> str:
        """A hash of all that decides what set-up installs."""
        globs: list[str] = []
        for project in self._projects:
            globs += language_named(project.language).manifests
        manifests = [(path, install_inputs(path, self._files)) for path in match_globs(self._files.entries, globs)]
        copied = [*self._copied_folders, *self._copied_files]
        change_times = [(path, (self._checkout / path).stat().st_mtime) for path in copied]
        inputs = (self.setup, self.tools, manifests, change_times, self._borrowed_environments, os.environ.get("PATH"))
        return hashlib.sha256(ascii(inputs).encode()).hexdigest()

    def is_installed(self, tree: Tree) -> bool:
        return read_installation(tree).stamp == self.stamp

    def is_fresh(self, tree: Tree) -> bool:
        """Whether what set-up left is valid for this source too."""
        return self.is_installed(tree) and not read_installation(tree).uses_source

    def mark_installed(self, tree: Tree) -> None:
        """For when the manifests changed only by being given the versions that are installed."""
        installation.save_installation(tree, read_installation(tree).model_copy(update={"stamp": self.stamp}))

    def installed_paths(self, tree: Tree) -> list[str]:
        """What set-up and builds put into the tree. It stays out of snapshots."""
        paths = [*read_installation(tree).paths, *self.build_folders, *self._output_folders]
        return [path for path in dict.fromkeys(paths) if path not in self._files.entries]

    def reusable_paths(self, tree: Tree) -> list[str]:
        """What may outlast a reset of the tree to this source."""
        if self.is_fresh(tree):
            return [path for path in self.installed_paths(tree) if path not in self._output_folders]
        # The detected commands can run again over their own installs. The user's may not be able to.
        if self.is_installed(tree) and self._user_setup is None:
            return third_party_paths(self.installed_paths(tree))
        return []

    @cached_property
    def build_folders(self) -> list[str]:
        folders = []
        for project in self._projects:
            for folder in language_named(project.language).build_folders:
                folders.append(project.folder + folder)
        return folders

    @cached_property
    def _output_folders(self) -> list[str]:
        """These lie beside each manifest. A build leaves stale files there, so they outlast no reset."""
        folders = []
        for name in dict.fromkeys(project.language for project in self._projects):
            language = language_named(name)
            for folder in language.output_folders:
                for manifest in match_globs(self._files.entries, language.manifests):
                    folders.append(str(Path(manifest).parent / folder))
        return folders

    def tooling(self, shell: Shell) -> ToolEnvironment:
        tree = shell.tree.path
        variables = self._profile_variables(shell.cache)
        search_first: list[Path] = []
        readable: list[Path] = []
        for installer in self._installers.values():
            environment = installer.tool_environment(tree)
            variables.update(environment.variables)
            search_first += environment.search_first
            readable += environment.readable
        for language in all_languages():
            for folder in language.program_folders:
                search_first.append(tree / folder.format(cache=shell.cache))
        search_first += [tool.programs for tool in self.tools]
        readable += [tool.folder for tool in self.tools]

        by_folder: dict[str, ToolEnvironment] = {}
        for project in self._inner_projects:
            of_project = self._project_environment(project, tree)
            readable += of_project.readable  # Set-up runs all projects' commands at once.
            by_folder[project.folder] = by_folder.get(project.folder, ToolEnvironment()).extended_by(of_project)
        return ToolEnvironment(
            variables, search_first, readable, lambda command: by_folder.get(commands.working_folder(command))
        )

    def _project_environment(self, project: SourceProject, tree: Path) -> ToolEnvironment:
        tools = ToolEnvironment(search_first=[tool.programs for tool in self._tools_of(project)])
        return tools.extended_by(self._installers[project.language].project_environment(tree, project.folder))

    def _profile_variables(self, cache: Path) -> dict[str, str]:
        variables = {}
        for language in all_languages():
            for name, template in language.variables.items():
                variables[name] = template.format(cache=cache)
            variables.update(self._installers[language.name].variables(cache))
        for runner in all_runners():
            if runner.setup_variables and runner.setup_commands and runner.setup_commands(self._checks):
                variables.update(runner.setup_variables(self._files))
        return variables

    async def install(self, shell: Shell, log: Path) -> ProcessResult | None:
        """The tree's index must be up to date. Returns the set-up command's result if it failed."""
        tree = shell.tree
        result = None
        installation.begin_setup(tree)
        try:
            await self._borrow(tree.path)
            for tool in self.tools:  # If one cannot be fetched, the machine's own may do.
                await fetch_tool(tool, shell, _tool_log(log, tool))
            if self.setup:
                result = await shell.run(self.setup, log, _SETUP_SECONDS, network=True)
        finally:
            installation.finish_setup(tree)
        if result and not result.succeeded:
            return result
        self.keep_as_it_is(tree)
        return None

    def keep_as_it_is(self, tree: Tree) -> None:
        """Lets what set-up left serve every tree with the same dependencies."""
        paths = read_installation(tree).paths
        uses_source = self._may_have_used_source(tree.path, paths)
        installation.save_installation(tree, Installation(paths=paths, stamp=self.stamp, uses_source=uses_source))

    def _may_have_used_source(self, tree: Path, installed_paths: list[str]) -> bool:
        if not self.setup:
            return False
        # Detected commands only install. Those of the user or of a plan may do anything.
        if not commands.only_installs(self._user_setup or self._planned_setup):
            return True
        independent = set(self._copied_files)
        for installer in self._installers.values():
            independent.update(installer.generated_files)
        created = [path for path in installed_paths if path not in independent and not _is_tool_state(tree / path)]
        if third_party_paths(created) != created:
            return True
        installers = self._installers.values()
        return any(installer.installed_a_copy_of_source(tree, installed_paths) for installer in installers)

    async def _borrow(self, tree: Path) -> None:
        for installer in self._installers.values():
            installer.prepare(tree)
        for path in self._copied_files:
            target = tree / path
            if is_inside(target.parent, tree):
                target.parent.mkdir(parents=True, exist_ok=True)
                remove_path(target)
                shutil.copyfile(self._checkout / path, target)
        # These are copied and not linked: tools write their caches there, and workspace links must lead into this tree.
        for path in self._copied_folders:
            target = tree / path
            if is_inside(target.parent, tree):
                remove_path(target)
                await asyncio.to_thread(shutil.copytree, self._checkout / path, target, symlinks=True)


def _is_tool_state(path: Path) -> bool:
    """An install script may write a file such as `.npmignore`, which is no build of the source."""
    return path.name.startswith(".") and not path.suffix and path.is_file()


def _tool_log(setup_log: Path, tool: Tool) -> Path:
    return setup_log.with_name(f"fetch-{tool.name}.log")


def _inner_projects(checks: Sequence[str], files: TreeFiles) -> list[SourceProject]:
    """The projects below the root in which a check runs, and which install for themselves."""
    folders: set[str] = set()
    for check in checks:
        folders.update(commands.start_folders(check))
    inner = []
    for folder in sorted(folders - {"", "./"}):
        for language in all_languages():
            project = SourceProject(folder, language.name)
            is_project = language.manifests and projects.has_marker(files, folder, language)
            if is_project and not projects.is_in_a_workspace(project, files):
                inner.append(project)
    return inner
