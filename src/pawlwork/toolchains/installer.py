"""The steps at which a language can do more than run its `setup` command, such as borrowing the user's packages."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from pawlwork.workspace.git.repository import TreeFiles
from pawlwork.workspace.shell import ToolEnvironment


@dataclass(frozen=True)
class InstallContext:
    checkout: Path
    files: TreeFiles  # The tree that needs the dependencies.
    base: TreeFiles
    checks: Sequence[str]
    root_languages: Sequence[str]  # The names of the languages that were detected at the tree's root.
    planned_setup: str  # An approved plan's set-up command, which runs last.
    may_borrow: bool  # The user has no set-up command, or an empty one.
    may_install: bool  # The user has no set-up command at all.


class Installer:
    """One language's part in setting up one tree. This base class borrows nothing and adds nothing."""

    def __init__(self, context: InstallContext) -> None:
        self.context = context
        self.borrowed_environment: Path | None = None  # A folder of the checkout that the tree uses where it is.
        self.copied_folders: list[str] = []  # Folders of packages that are copied from the checkout.
        self.copied_files: list[str] = []  # Ignored files that are copied from the checkout.

    @property
    def links_into_the_checkout(self) -> bool:
        return False

    def project_command(self, detected: str, folder: str, files: TreeFiles) -> str:
        """The set-up of the project in `folder`, whose own files are `files`. `detected` is from the `setup` rules."""
        return detected

    def tree_command(self) -> str:
        """A set-up for the whole tree, which runs after those of the projects."""
        return ""

    def prepare(self, tree: Path) -> None:
        """Runs on the host, before anything is copied or installed."""

    def tool_environment(self, tree: Path) -> ToolEnvironment:
        return ToolEnvironment()

    def installed_a_copy_of_source(self, tree: Path, installed_paths: Sequence[str]) -> bool:
        """If so, the install is out of date as soon as the source changes."""
        return False
