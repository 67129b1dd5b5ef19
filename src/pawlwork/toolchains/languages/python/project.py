"""One Python project of a tree, as its set-up sees it."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from pawlwork.toolchains.detection import files_in
from pawlwork.toolchains.installer import InstallContext
from pawlwork.toolchains.languages.python import layout, needs
from pawlwork.workspace.git.tree_files import TreeFiles


@dataclass(frozen=True)
class PythonProject:
    context: InstallContext
    folder: str  # It has a closing slash, and is empty for the root.
    checks: Sequence[str]  # Those that run in its environment.

    @property
    def checkout(self) -> Path:
        return self.context.checkout / self.folder

    @property
    def tree_files(self) -> TreeFiles:
        return self.context.files

    @cached_property
    def files(self) -> TreeFiles:
        """Its own files, with paths from its folder."""
        files = files_in(self.context.files, self.folder)
        assert files
        return files

    @cached_property
    def base(self) -> TreeFiles:
        return files_in(self.context.base, self.folder) or self.files

    @cached_property
    def added_requirements(self) -> list[str]:
        if self.base.tree == self.files.tree:
            return []
        return needs.added_requirements(self.files, self.base, layout.separate_projects("", self.files))
