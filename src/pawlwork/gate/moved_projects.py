"""Finds the projects that a change moves to another folder, and builds a base in which they are moved likewise.

A project's check names its folder, so only on such a base can one command run on both sides.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from pawlwork.gate import projects, rule_table
from pawlwork.gate.changes.change import Change
from pawlwork.gate.check import Check
from pawlwork.gate.finding import Finding
from pawlwork.gate.projects import SourceProject
from pawlwork.toolchains import commands
from pawlwork.toolchains.detection import root_candidates
from pawlwork.toolchains.globs import match_user_globs
from pawlwork.workspace.git.tree_files import TreeEntry, TreeFiles


@dataclass(frozen=True)
class ProjectMoves:
    change: Change  # From the real base.
    moved: dict[SourceProject, SourceProject]  # The new project, by the old.

    @classmethod
    def find(cls, change: Change) -> "ProjectMoves | None":
        """Git's renames would not do alone, since a short manifest with a new name is not like the old one."""
        if change.old.entries.keys() == change.new.entries.keys():
            return None
        before = projects.all_projects(change.old.files)
        after = projects.all_projects(change.new.files)
        added = [project for project in after if project not in before]
        moved = {}
        for old in before:
            if added and old not in after and projects.project_check(old, change.old.files):
                new = _successor_of(old, added, change)
                if new:
                    moved[old] = new
        return cls(change, moved) if moved else None

    def moved_tree(self) -> str:
        base = self.change.old.files
        edits: dict[str, TreeEntry | None] = {}
        for path, entry in self.change.old.entries.items():
            destination = self._destination_of(path)
            if destination and destination not in base.entries:
                edits |= {path: None, destination: entry}
        return self.change.repository.edit_tree(base.tree, edits)

    def _destination_of(self, path: str) -> str | None:
        """A file that the change deletes goes with the nearest project, so that a deleted test is missed there."""
        head = self.change.new.files.entries
        if path in head:
            return None
        destinations = []
        for old, new in sorted(self.moved.items(), reverse=True):
            if path.startswith(old.folder):
                destinations.append(new.folder + path.removeprefix(old.folder))
        present = [destination for destination in destinations if destination in head]
        return next(iter(present or destinations), None)

    def root_checks(self, checks: Sequence[Check], moved_base: TreeFiles, required: bool) -> list[Check]:
        """The checks for the moved base. A detected one follows a project that leaves the root or arrives there."""
        before = root_candidates(self.change.old.files)
        after = root_candidates(moved_base)
        kept = list(checks)
        for language in sorted({*before, *after}):
            old_commands = before.get(language, [])
            if old_commands == after.get(language):
                continue
            outdated = [check for check in kept if check.is_detected and check.command in old_commands]
            kept = [check for check in kept if check not in outdated]
            if language in after and (outdated or not old_commands):
                kept.append(Check(command=after[language][0], required=required, is_detected=True))
        return kept

    def findings(self, planned_files: Sequence[str]) -> Iterator[Finding]:
        """The rules do not see the move itself, since the moved base has it too."""
        planned = match_user_globs(list(self.change.new.entries), planned_files)
        for old, new in self.moved.items():
            move = f"{old.folder or './'} to {new.folder or './'}"
            message = f"The change moves the project in {move}. It was compared with a base that is moved likewise."
            yield Finding.of(rule_table.TESTS_MOVED, message, variant="project", detail=move)
            if planned_files and not any(path.startswith(new.folder) for path in planned):
                message = f"The plan does not move the project in {move}."
                yield Finding.of(rule_table.OUTSIDE_PLAN, message, path=new.folder, detail=move)

    def on_the_real_base(self, check: Check) -> Check:
        command = check.command
        folder = commands.working_folder(command)
        for old, new in self.moved.items():
            if new.folder == folder:
                bare_command = check.command.removeprefix(commands.in_folder(folder, ""))
                command = commands.in_folder(old.folder, bare_command)
        return Check(command=command, required=False, is_detected=check.is_detected)


def _successor_of(old: SourceProject, added: Sequence[SourceProject], change: Change) -> SourceProject | None:
    """The added project that has the most of its code. At least half of the smaller one's files must be shared."""
    old_sources = projects.source_files(old, change.old.files)
    shared_counts = {}
    for new in added:
        if new.language != old.language:
            continue
        new_sources = set(projects.source_files(new, change.new.files))
        shared = 0
        for path in old_sources:
            same_place = new.folder + path.removeprefix(old.folder)
            shared += same_place in new_sources or change.renamed.get(path) in new_sources
        if shared and 2 * shared >= min(len(old_sources), len(new_sources)):
            shared_counts[new] = shared
    return max(shared_counts, key=shared_counts.__getitem__, default=None)
