"""Finds the parts of a change that no check covers: whole projects, and files in a language that has no tests."""

import shlex
from collections.abc import Iterator, Mapping, Sequence
from pathlib import PurePosixPath

from pawlwork.gate import projects, rule_table
from pawlwork.gate.changes.change import Change
from pawlwork.gate.changes.syntax import language_of
from pawlwork.gate.check import CheckResult
from pawlwork.gate.dependents import find_dependents
from pawlwork.gate.execution.check_runs import CheckRuns
from pawlwork.gate.execution.executor import CheckExecutor
from pawlwork.gate.finding import Finding
from pawlwork.gate.projects import SourceProject
from pawlwork.toolchains import commands
from pawlwork.toolchains.detection import touches_subject
from pawlwork.toolchains.discovery import language_named
from pawlwork.toolchains.file_kinds import is_test_path
from pawlwork.workspace.git.tree_files import TreeFiles


def covers_change(results: Sequence[CheckResult], change: Change) -> bool:
    """Whether any check is about this change. That a script parses says nothing about a change to other code."""
    subjects = [result.subject for result in results if result.kind != "hook"]
    if None in subjects or not change.paths:
        return bool(subjects)

    uncovered = []
    for path in change.paths:
        if not any(touches_subject([path], subject or "") for subject in subjects):
            uncovered.append(path)
    if len(uncovered) == len(change.paths):
        return False
    return not any(language_of(path) for path in uncovered if path in change.new.entries)


async def find_unchecked_projects(
    change: Change, all_runs: Sequence[CheckRuns], executor: CheckExecutor
) -> dict[SourceProject, list[str]]:
    """The touched projects that no check covers, each with its changed files."""
    checks = _checks_that_count(all_runs)
    files = change.new.files
    touched = projects.touched_projects(change)

    unproven = []
    for project in touched:
        if not _is_tested(project, checks, files) and not _is_tested_through_others(project, checks, files):
            unproven.append(project)
    if unproven and checks and _has_only_one_project(list(touched), files):
        return {}  # The checks can only be meant for that project.

    unchecked = {}
    for project in unproven:
        if project.is_auxiliary or not await _is_read_by_a_check(project, change, checks, executor):
            unchecked[project] = touched[project]
    return unchecked


def untested_dependents(
    affected: Sequence[SourceProject], change: Change, all_runs: Sequence[CheckRuns]
) -> list[SourceProject]:
    """The projects that only depend on the change, and from which no check has reported a test."""
    files = change.new.files
    touched = projects.touched_projects(change)
    untested = []
    for project in affected:
        is_covered = language_named(project.language).checks_whole_workspace and projects.is_in_a_workspace(
            project, files
        )
        if project in touched or is_covered:
            continue
        if not _is_tested(project, _checks_that_count(all_runs), files):
            untested.append(project)
    return untested


def unchecked_project_findings(unchecked: Mapping[SourceProject, list[str]], change: Change) -> Iterator[Finding]:
    for project, paths in unchecked.items():
        command = projects.project_check(project, change.new.files) or "CMD"
        yield Finding.of(
            rule_table.UNCHECKED_PROJECT,
            f"No check covers {project}, which the change touches. Add --check {shlex.quote(command)}.",
            severity="note" if project.is_auxiliary else "suspect",
            path=paths[0],
            subject=str(project),
            detail=command,
        )


def untested_language_findings(change: Change, all_runs: Sequence[CheckRuns]) -> Iterator[Finding]:
    """For code in a language that has no project here, such as a web page's script beside a Python service."""
    tested_suffixes: set[str] = set()
    for runs in all_runs:
        tested_suffixes.update(PurePosixPath(case.file).suffix for case in runs.head.cases.values() if case.file)
    if not tested_suffixes:
        return

    paths_in_projects: set[str] = set()
    for paths in projects.touched_projects(change).values():
        paths_in_projects.update(paths)

    for path in change.new.entries:
        languages = projects.languages_with_source(path)
        if not languages or is_test_path(path) or path in paths_in_projects:
            continue
        if not any(tested_suffixes.intersection(language.sources) for language in languages):
            yield Finding.of(rule_table.UNCHECKED_CODE, "No test is written in this file's language.", path=path)


def _checks_that_count(all_runs: Sequence[CheckRuns]) -> list[CheckRuns]:
    """A linter counts as covering a project only if the user asked for nothing but linters."""
    project_checks = [runs for runs in all_runs if not runs.check.subject]
    non_linters = [runs for runs in project_checks if not commands.is_only_a_linter(runs.check.command)]
    return non_linters or project_checks


def _has_only_one_project(touched: list[SourceProject], files: TreeFiles) -> bool:
    known = {*touched, *projects.all_projects(files)}
    for implicit in projects.implicit_projects(files):
        if all(project.language != implicit.language for project in known):
            known.add(implicit)
    counted = [project for project in known if project in touched or not project.is_auxiliary]
    return len(counted) == 1


def _is_tested(project: SourceProject, checks: Sequence[CheckRuns], files: TreeFiles) -> bool:
    if any(_visibly_tests(runs, project, files) for runs in checks):
        return True
    commands_with_results = [runs.check.command for runs in checks if runs.head.cases]
    return bool(commands_with_results) and projects.project_check(project, files) in commands_with_results


def _is_tested_through_others(project: SourceProject, checks: Sequence[CheckRuns], files: TreeFiles) -> bool:
    """A library without tests of its own can only be tested by the projects that use it."""
    if len(checks) < 2 or projects.project_check(project, files):
        return False
    return any(_is_tested(user, checks, files) for user in find_dependents([project], files, files))


def _visibly_tests(runs: CheckRuns, project: SourceProject, files: TreeFiles) -> bool:
    """Whether the check's command or its results show that it tests the project."""
    if project.folder and commands.working_folder(runs.check.command).startswith(project.folder):
        return True

    cases = runs.cases_on_both_sides
    test_files = {case.file for case in cases if case.file}
    if any(projects.project_of(path, [files]) == project for path in test_files):
        return True

    ids_without_file = [case.id for case in cases if not case.file]
    if not ids_without_file:
        return False
    prefixes = tuple(projects.test_id_prefixes(project, files))
    return any(test.startswith(prefixes) for test in ids_without_file)


async def _is_read_by_a_check(
    project: SourceProject, change: Change, checks: Sequence[CheckRuns], executor: CheckExecutor
) -> bool:
    """Corrupts the project's tests, or its source if it has no tests, and looks whether any check's result changes."""
    sources = projects.source_files(project, change.new.files)
    if not sources:
        return True
    tests = [path for path in sources if is_test_path(path.removeprefix(project.folder))]
    for runs in checks:
        if await executor.reads_files(runs, change.new.files.tree, tests or sources, str(project)):
            return True
    return False
