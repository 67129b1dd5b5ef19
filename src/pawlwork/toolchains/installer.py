"""How one language sets a tree up: the tools that it needs, its install command, and what it borrows from the user."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from pawlwork.toolchains.tools import Tool
from pawlwork.workspace.git.tree_files import TreeFiles
from pawlwork.workspace.shell import ToolEnvironment


@dataclass(frozen=True)
class InstallContext:
    checkout: Path
    files: TreeFiles  # The tree that needs the dependencies.
    base: TreeFiles
    checks: Sequence[str]
    root_languages: Sequence[str]  # The names of the languages that were detected at the tree's root.
    inner_projects: Mapping[str, Sequence[str]]  # By language: the folders below the root that install for themselves.
    planned_setup: str  # An approved plan's set-up command, which runs last.
    may_borrow: bool  # The user has no set-up command, or an empty one.
    may_install: bool  # The user has no set-up command at all.


class Installer:
    """One language's part in setting up one tree. This base class borrows nothing and installs nothing.

    In the methods about one project, `folder` is where it lies, and `files` has its files with paths from there.
    """

    def __init__(self, context: InstallContext) -> None:
        self.context = context
        self.borrowed_environments: list[Path] = []  # Folders of the checkout that the tree uses where they are.
        self.copied_folders: list[str] = []  # Folders of packages that are copied from the checkout.
        self.copied_files: list[str] = []  # Ignored files that are copied from the checkout.
        self.generated_files: list[str] = []  # Files that an install writes, and that no source file affects.

    @property
    def links_into_the_checkout(self) -> bool:
        return False

    def project_tools(self, folder: str, files: TreeFiles) -> list[Tool]:
        return []

    def project_command(self, folder: str, files: TreeFiles) -> str:
        """The command that installs the project's dependencies. It runs in the project's folder."""
        return ""

    def project_environment(self, tree: Path, folder: str) -> ToolEnvironment:
        """What a command gets that runs in the folder of a project below the root."""
        return ToolEnvironment()

    def tree_command(self) -> str:
        """A set-up for the whole tree, which runs after those of the projects."""
        return ""

    def prepare(self, tree: Path) -> None:
        """Runs on the host, before anything is copied or installed."""

    def variables(self, cache: Path) -> dict[str, str]:
        """Those that only some trees get, on top of the profile's. `cache` is the tree's own build cache."""
        return {}

    def tool_environment(self, tree: Path) -> ToolEnvironment:
        return ToolEnvironment()

    def installed_a_copy_of_source(self, tree: Path, installed_paths: Sequence[str]) -> bool:
        """If so, the install is out of date as soon as the source changes."""
        return False
