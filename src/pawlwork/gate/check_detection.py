"""The checks that a change brings with it. Detection only ever adds to the checks that were given."""

import re
from collections.abc import Iterable, Iterator, Sequence
from functools import cache

from pawlwork.gate import projects, rule_table
from pawlwork.gate.changes.change import Change
from pawlwork.gate.check import Check
from pawlwork.gate.dependents import find_dependents
from pawlwork.gate.finding import Finding
from pawlwork.gate.projects import SourceProject
from pawlwork.gate.readers import find_readers
from pawlwork.gate.relative_paths import find_outside_paths
from pawlwork.text import one_line
from pawlwork.toolchains import commands
from pawlwork.toolchains.detection import detect_checks, detect_file_checks, root_candidates, touches_subject
from pawlwork.toolchains.discovery import all_languages, language_named
from pawlwork.toolchains.workspaces import folders_above
from pawlwork.workspace.git.tree_files import TreeFiles

_MAX_UNCHANGED_FILE_CHECKS = 20
_BOILERPLATE = re.compile(
    r"(?i)(readme|licen[cs]e|copying)(\.\w+)?|\.git\w+|\.editorconfig|pawl\.toml|(agents|claude)\.md"
)


def is_blank_repository(files: TreeFiles) -> bool:
    """Whether it holds no more than a forge puts into a new repository."""
    return all(map(_BOILERPLATE.fullmatch, files.entries))


def with_project_checks(checks: Sequence[Check], change: Change) -> list[Check]:
    """Add the checks of the root project that the change brings. One that the base has too was left out on purpose."""
    checks_by_command = {check.command: check for check in checks}
    chosen = {commands.usual_spelling(check.command) for check in checks if check.kind == "check"}
    for command in _newly_detected(change):
        if commands.usual_spelling(command) not in chosen:
            checks_by_command[command] = Check(command=command, is_new=True)
    return list(checks_by_command.values())


def _newly_detected(change: Change) -> list[str]:
    """A language that had a check keeps it, even if the change would suggest another command."""
    if not change.paths:
        return []
    detected = root_candidates(change.new.files)
    if not detected:
        return []
    on_base = root_candidates(change.old.files)
    new = []
    for language, candidates in detected.items():
        had_tests = language in on_base and commands.runs_tests(on_base[language][0])
        if not had_tests and candidates[0] not in on_base.get(language, []):
            new.append(candidates[0])
    return new


def candidates_for(check: Check, base: TreeFiles) -> list[str]:
    """The command of a detected check, followed by the other commands that may test the same project."""
    folder = commands.working_folder(check.command)
    lists = list(root_candidates(base).values())
    if folder:
        lists = [
            projects.project_candidates(SourceProject(folder, language.name), base) for language in all_languages()
        ]
    for candidates in lists:
        if candidates[:1] == [check.command]:
            return candidates
    return [check.command]


def affected_projects(change: Change) -> list[SourceProject]:
    """The projects that the change touches or that may read a changed file, and those that depend on them.

    If it touches none, and the root has no check, all are taken, since something must look at every change.
    """
    touched = projects.touched_projects(change)
    if change.paths and not touched and not detect_checks(change.old.files):
        return [project for project in projects.all_projects(change.new.files) if not project.is_auxiliary]
    outside_paths = find_outside_paths(change.new.files)
    reached = list(dict.fromkeys([*touched, *find_readers(change, outside_paths)]))
    return [*reached, *find_dependents(reached, change.new.files, change.old.files, outside_paths)]


def projects_to_check(affected: Iterable[SourceProject], files: TreeFiles) -> list[SourceProject]:
    """The projects below the root whose checks must be added. A workspace's check stands for its members'."""

    @cache
    def has_check(project: SourceProject) -> bool:
        is_project = not project.folder or projects.has_marker(files, project.folder, language_named(project.language))
        return is_project and bool(projects.project_check(project, files))

    wanted = []
    for project in affected:
        tested_by = project
        for folder in folders_above(project.folder):  # A member may hold further projects.
            above = SourceProject(folder, project.language)
            if projects.is_in_a_workspace(tested_by, files) and has_check(above):
                tested_by = above
        if tested_by.folder and tested_by not in wanted:
            wanted.append(tested_by)
    return wanted


def without_new_projects(check: Check, change: Change) -> Check:
    """A detected check leaves out the projects below it that have their own. The change may add such a project."""
    if check.is_detected and change.manifest_paths:
        for command in detect_checks(change.new.files):
            if command.startswith(f"{check.command} --ignore="):
                return check.model_copy(update={"command": command})
    return check


def checks_of_projects(
    wanted: Iterable[SourceProject], given: Sequence[Check], change: Change, required: bool
) -> list[Check]:
    """The base's check is preferred, so that a change cannot get rid of one by removing its script."""
    given_commands = {check.command for check in given}
    checked_folders: set[str] = set()
    for check in given:
        if not check.subject:
            checked_folders.update(commands.start_folders(check.command))
    checks = []
    for project in wanted:
        base_command = projects.project_check(project, change.old.files)
        command = base_command or projects.project_check(project, change.new.files)
        if not command or command in given_commands or project.folder in checked_folders:
            continue
        command_without_folder = command.rpartition(" && ")[2]
        if project.is_auxiliary and not commands.runs_tests(command_without_folder):
            continue
        is_new = not base_command
        checks.append(Check(command=command, required=required or is_new, is_new=is_new, is_detected=True))
    return checks


def with_file_checks(checks: Sequence[Check], change: Change, required: bool) -> list[Check]:
    """Add the checks of single files. If there are many, only those of changed files are added."""
    files = change.new.files
    file_checks = detect_file_checks(files)
    if len(file_checks) > _MAX_UNCHANGED_FILE_CHECKS:
        file_checks = [check for check in file_checks if touches_subject(change.paths, check.subject)]
    given_commands = {check.command for check in checks}
    added = []
    for file_check in file_checks:
        command = file_check.adapted_command(files)
        if command not in given_commands:
            is_new = not touches_subject(change.old.files.entries, file_check.subject)
            added.append(Check(command=command, subject=file_check.subject, required=required or is_new, is_new=is_new))
    return [*checks, *added]


def dropped_check_findings(
    once_failed: Sequence[Check], checks: Sequence[Check], files: TreeFiles
) -> Iterator[Finding]:
    """A file's check goes with the file, so removing the file must not hide a failure. Moving it is allowed."""
    if not once_failed:
        return
    present_subjects = {check.subject for check in detect_file_checks(files)}
    tools_of_new_checks = {_tool_of(check) for check in checks if check.is_new}
    for check in once_failed:
        if check.subject not in present_subjects and _tool_of(check) not in tools_of_new_checks:
            message = f"`{one_line(check.command)}` failed, and the file that it checks was removed instead of fixed."
            yield Finding.of(rule_table.CHECK_DROPPED, message, path=check.subject or "", check=check.command)


def _tool_of(check: Check) -> str:
    """All shells count as one tool."""
    return re.sub(r"^\w*sh$", "sh", check.command.split()[0])
