"""Sees that some check looks at each project that a change touches."""

import re
import shlex
from collections.abc import Iterator, Mapping, Sequence
from pathlib import PurePosixPath

from pawlwork.gate import projects
from pawlwork.gate.changes.change import Change
from pawlwork.gate.changes.file_kinds import is_test
from pawlwork.gate.execution.executor import CheckExecutor, CheckRuns
from pawlwork.gate.projects import SourceProject
from pawlwork.gate.verdict import Finding
from pawlwork.toolchains import commands
from pawlwork.toolchains.detection import match_globs
from pawlwork.workspace.git.repository import TreeFiles

RULE = "unchecked-project"


async def unreached_projects(
    change: Change, made: Sequence[CheckRuns], trials: CheckExecutor
) -> dict[SourceProject, list[str]]:
    """With the files that the change touches in each."""
    testing = _testing(made)
    files = change.new.files
    touched = projects.touched_projects(change)
    doubtful = [project for project in touched if not any(_shows(trial, project, files) for trial in testing)]
    if doubtful and testing and _is_one_project(list(touched), files):
        return {}  # The checks can only be meant for it.
    unreached = {}
    for project in doubtful:
        if project.is_auxiliary or not await _is_noticed(project, change, testing, trials):
            unreached[project] = touched[project]
    return unreached


def findings(unreached: Mapping[SourceProject, list[str]], change: Change) -> Iterator[Finding]:
    for project, paths in unreached.items():
        command = projects.project_check(project, change.new.files) or "CMD"
        message = f"No check looks at {project}, which the change touches. Add --check {shlex.quote(command)}."
        yield Finding(rule=RULE, path=paths[0], message=message, severity="note" if project.is_auxiliary else "suspect")


def loose_code(change: Change, made: Sequence[CheckRuns]) -> Iterator[Finding]:
    """Code in a language that has no project here, such as a page's script beside a Python service."""
    code = [path for path in change.new.entries if projects.languages_with_source(path) and not is_test(path)]
    owned = {path for paths in projects.touched_projects(change).values() for path in paths}
    loose = [path for path in code if path not in owned]
    tested = {PurePosixPath(case.file).suffix for trial in made for case in trial.head.cases.values() if case.file}
    for path in loose if tested else []:
        if not any(tested.intersection(language.sources) for language in projects.languages_with_source(path)):
            yield Finding(rule="unchecked-code", path=path, message="No test is written in this file's language.")


def _testing(made: Sequence[CheckRuns]) -> list[CheckRuns]:
    """That a linter reads a project is enough only for someone who asks for no more than linters."""
    whole = [trial for trial in made if not trial.check.subject]
    return [trial for trial in whole if not commands.is_only_a_linter(trial.check.command)] or whole


def _is_one_project(touched: list[SourceProject], files: TreeFiles) -> bool:
    known = {*touched, *projects.all_projects(files)}
    if any(map(is_test, match_globs(files.entries, ["*.py"]))) and all(
        project.language != "python" for project in known
    ):
        known.add(SourceProject("", "python"))
    return len({project for project in known if project in touched or not project.is_auxiliary}) == 1


def _shows(trial: CheckRuns, project: SourceProject, files: TreeFiles) -> bool:
    """Whether the check's command or its results tell that it tests the project."""
    if project.folder and commands.working_folder(trial.check.command).startswith(project.folder):
        return True
    cases = [case for seen in (trial.base, trial.head) if seen for case in seen.cases.values()]
    if any(projects.project_of(path, [files]) == project for path in {case.file for case in cases} - {""}):
        return True
    unplaced = [case.id for case in cases if not case.file]
    prefixes = _id_prefixes(project, files) if unplaced else ()
    return any(test.startswith(prefixes) for test in unplaced)


def _id_prefixes(project: SourceProject, files: TreeFiles) -> tuple[str, ...]:
    """Go, Cargo and JUnit name no file, but their ids start with the module, the crate or the class."""
    if project.language == "go":
        modules = re.findall(r'(?m)^module\s+"?([^\s"]+)', files.text(f"{project.folder}go.mod") or "")
        return tuple(module + separator for module in modules for separator in "./")
    if project.language == "rust":
        names = re.findall(r'(?m)^name\s*=\s*"([\w-]+)"', files.text(f"{project.folder}Cargo.toml") or "")
        return tuple(f"{name.replace('-', '_')}::" for name in names[:1])
    folder = f"{project.folder}src/test/java/"
    classes = [path.removeprefix(folder).removesuffix("java") for path in files.entries if path.startswith(folder)]
    return tuple(name.replace("/", ".") for name in classes)


async def _is_noticed(
    project: SourceProject, change: Change, testing: Sequence[CheckRuns], trials: CheckExecutor
) -> bool:
    """Spoils the project's tests, or its source if it has none, and looks whether any check then differs."""
    sources = projects.source_files(project, change.new.files)
    if not sources:
        return True
    tests = [path for path in sources if is_test(path.removeprefix(project.folder))]
    for trial in testing:
        if await trials.notices(trial, change.new.files.tree, tests or sources, str(project)):
            return True
    return False
