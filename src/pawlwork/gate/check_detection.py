"""The checks that a change brings with it. Detection only ever adds to those that were given."""

import re
from collections.abc import Iterable, Iterator, Sequence
from pathlib import PurePosixPath

from pawlwork.gate import projects
from pawlwork.gate.changes.change import Change
from pawlwork.gate.projects import SourceProject
from pawlwork.gate.verdict import Check, Finding
from pawlwork.text import one_line
from pawlwork.toolchains import commands
from pawlwork.toolchains.detection import (
    detect_checks,
    detect_file_checks,
    language_named,
    match_globs,
    touches_subject,
)
from pawlwork.workspace.git.repository import TreeFiles

_MOST_UNCHANGED_FILE_CHECKS = 20
_BOILERPLATE = re.compile(
    r"(?i)(readme|licen[cs]e|copying)(\.\w+)?|\.git\w+|\.editorconfig|pawl\.toml|(agents|claude)\.md"
)


def is_blank_repository(files: TreeFiles) -> bool:
    """Whether it holds no more than a forge puts into a new repository."""
    return all(map(_BOILERPLATE.fullmatch, files.entries))


def with_project_checks(checks: Sequence[Check], change: Change) -> list[Check]:
    """One that the base has too was left out on purpose, and stays out."""
    found = detect_checks(change.new.files) if change.paths else []
    old = detect_checks(change.old.files) if found else []
    chosen = {check.command for check in checks if check.kind == "check"}
    placed = [_where_it_belongs(command, change.new.files) for command in found if command not in (*old, *chosen)]
    new = [Check(command=command, is_new=True) for command in placed if command not in chosen]
    return list({check.command: check for check in (*checks, *new)}.values())


def standalone_projects(change: Change) -> list[SourceProject]:
    """The touched projects below the root that the root's own checks do not test. pytest finds tests at any depth."""
    inner = [project for project in projects.touched_projects(change) if project.folder]
    alone = [project for project in inner if not projects.is_in_a_workspace(project, change.new.files)]
    return [project for project in alone if project.language != "python"]


def checks_of_projects(
    wanted: Iterable[SourceProject], given: Sequence[Check], change: Change, required: bool
) -> list[Check]:
    """The base's check comes first, so that a change cannot be rid of one by removing its script."""
    taken = {check.command for check in given}
    folders = {folder for check in given for folder in commands.start_folders(check.command) if not check.subject}
    checks = []
    for project in wanted:
        old = projects.project_check(project, change.old.files)
        command = old or projects.project_check(project, change.new.files)
        is_worth_running = not project.is_auxiliary or commands.runs_tests((command or "").rpartition(" && ")[2])
        if command and command not in taken and project.folder not in folders and is_worth_running:
            checks.append(Check(command=command, required=required or not old, is_new=not old))
    return checks


def _where_it_belongs(command: str, files: TreeFiles) -> str:
    """Python's tests are found at any depth. Where they and all manifests are under one folder, they run there."""
    python = language_named("python")
    if rule := next((rule for rule in python.checks if rule.command == command), None):
        homes = {
            str(PurePosixPath(path).parent)
            for path in match_globs(files.entries, ["*requirements.txt", "*pyproject.toml"])
        }
        for home in sorted(homes) if "." not in homes else []:
            if all(touches_subject([path], home) for path in (*match_globs(files.entries, rule.files), *homes)):
                return projects.in_folder(home, command)
    return command


def with_file_checks(checks: Sequence[Check], change: Change, required: bool) -> list[Check]:
    """Where the checks of single files are many, only those of files that changed."""
    files = change.new.files
    found = detect_file_checks(files, required)
    if len(found) > _MOST_UNCHANGED_FILE_CHECKS:
        found = [check for check in found if touches_subject(change.paths, check.subject or "")]
    given = {check.command for check in checks}
    found = [_by_first_line(check, files) for check in found]
    return [*checks, *(_marked_if_new(check, change) for check in found if check.command not in given)]


def _by_first_line(check: Check, files: TreeFiles) -> Check:
    """sh would reject what a script for another shell may say."""
    if check.command.startswith("sh -n "):
        shell = re.match(r"#!.*\b((?:ba|z|k)sh)\b", files.text(check.subject or "") or "")
        if shell or (check.subject or "").endswith(".bash"):
            return check.model_copy(update={"command": (shell[1] if shell else "bash") + check.command[2:]})
    return check


def _marked_if_new(check: Check, change: Change) -> Check:
    is_new = not touches_subject(change.old.files.entries, check.subject or "")
    return check.model_copy(update={"is_new": True, "required": True}) if is_new else check


def dropped_check_findings(
    once_failed: Sequence[Check], checks: Sequence[Check], files: TreeFiles
) -> Iterator[Finding]:
    """A file's check goes with the file, and so must not be a way to be rid of a failure. The file may move."""
    present = {check.subject for check in detect_file_checks(files)} if once_failed else set()
    arrived = {_tool(check) for check in checks if check.is_new}
    for check in once_failed:
        if check.subject not in present and _tool(check) not in arrived:
            message = f"`{one_line(check.command)}` failed, and what it checks was removed instead of mended."
            yield Finding(rule="check-dropped", path=check.subject or "", message=message, severity="suspect")


def _tool(check: Check) -> str:
    return re.sub(r"^\w*sh$", "sh", check.command.split()[0])
