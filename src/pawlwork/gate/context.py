"""The repository, sandbox and limits that every step of one verdict shares."""

from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from functools import cached_property

from pawlwork.engine.events import WorkKind
from pawlwork.gate.dependencies.setup import Dependencies
from pawlwork.gate.projects import all_projects
from pawlwork.toolchains.file_kinds import source_globs
from pawlwork.workspace.git.repository import Repository
from pawlwork.workspace.git.tree_files import TreeFiles
from pawlwork.workspace.shell import SandboxConfig

# Tells the user which step is starting.
Announce = Callable[[str], Awaitable[None]]
# Takes the kind of work, its name, its start on the monotonic clock, and whether it succeeded.
RecordTiming = Callable[[WorkKind, str, float, bool], Awaitable[None]]


async def announce_nothing(step: str) -> None:
    pass


async def record_no_timing(kind: WorkKind, name: str, started: float, ok: bool) -> None:
    pass


@dataclass(frozen=True)
class GateContext:
    repository: Repository
    sandbox_config: SandboxConfig
    base: str  # The commit that the change is compared with.
    setup: str | None  # The user's set-up command. None means that it is detected.
    timeout: float
    reruns: int
    announce: Announce
    planned_setup: str | None = None
    sets_up_base_as_planned: bool = False  # Otherwise the plan's set-up is for files that only the change has.
    is_approved: bool = True  # If not, nothing that the plan's set-up leaves is kept.
    pool: str = ""  # Gates that run in parallel use a pool each, so that their build caches stay warm.
    record_timing: RecordTiming = record_no_timing

    @property
    def base_tree(self) -> str:
        return self.repository.tree_of(self.base)

    @cached_property
    def tests_colours(self) -> bool:
        """A project that prints colours has tests for them, which the sandbox's NO_COLOR would make fail."""
        return bool(self._base_files.paths_containing(["NO_COLOR", "FORCE_COLOR"], source_globs()))

    @cached_property
    def project_folders(self) -> list[str]:
        """Those of the base, with the root first."""
        folders = [project.folder for project in all_projects(self._base_files)]
        return list(dict.fromkeys(["", *folders]))

    @cached_property
    def _base_files(self) -> TreeFiles:
        return self.repository.files(self.base_tree)

    def dependencies(self, files: TreeFiles, checks: Sequence[str]) -> Dependencies:
        base_files = self._base_files
        planned = self.planned_setup
        if files.tree == base_files.tree and not self.sets_up_base_as_planned:
            planned = None
        return Dependencies(self.repository, files, self.setup, checks, base_files, planned)
