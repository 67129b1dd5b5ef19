"""Scores a tree by running a repair case's hidden checks in the sandbox."""

import re
from collections.abc import Sequence
from pathlib import Path

from pawlwork.config.settings import Settings
from pawlwork.errors import PawlError
from pawlwork.evals.harnesses.projects import add_files
from pawlwork.evals.suites import RepairCase
from pawlwork.gate.changes.change import Change
from pawlwork.gate.changes.hybrid_trees import HybridTrees
from pawlwork.gate.check import Check
from pawlwork.gate.context import announce_nothing
from pawlwork.gate.execution.hidden_checks import passed_as_hidden_check
from pawlwork.gate.execution.workdir import acquire_workdir
from pawlwork.gate.factory import build_gate, build_sandbox_config
from pawlwork.gate.observation import Observation
from pawlwork.gate.runners.failures import error_lines
from pawlwork.home import state_folder
from pawlwork.text import one_line
from pawlwork.workspace.git.command import GitError
from pawlwork.workspace.git.repository import Repository

_UNITTEST_NAME = re.compile(r"(?P<method>\w+) \((?P<owner>[\w.]+?)(?:\.(?P=method))?\)")


async def run_hidden_checks(case: RepairCase, repository: Repository, tree: str, settings: Settings, logs: Path) -> str:
    """Returns why the tree fails, or an empty string if it passes."""
    sandbox_config = build_sandbox_config(settings, repository, state_folder(), lambda line: None)
    gate = build_gate(settings, repository, sandbox_config, repository.head() or "", announce_nothing)
    checks = [Check(command=command) for command in case.hidden_checks]
    observations = []
    async with acquire_workdir(gate.context, "hidden", checks, logs) as workdir:
        await workdir.check_out(_with_hidden_tests(case, repository, tree))
        for number, check in enumerate(checks, 1):
            observations.append(await workdir.run_check(check, f"check-{number}"))
    for observation in observations:
        if observation.result.missing:
            raise PawlError(observation.result.missing_program_message)

    if case.must_pass:
        failing = [test for test in case.must_pass if not _has_passed(test, observations)]
        if failing:
            return f"{len(failing):,} of the named tests do not pass, as {one_line(failing[0], 200)}."
        return ""
    for observation in observations:
        if not passed_as_hidden_check(observation):
            reasons = observation.failing[:2] or error_lines(observation.result.output, 1) or ["no test ran"]
            return one_line(f"Hidden check: {'; '.join(reasons)}", 300)
    return ""


def solution_tree(case: RepairCase, repository: Repository) -> str:
    return _apply_patch(repository, case.solution, "solution")


def _apply_patch(repository: Repository, patch: str, name: str) -> str:
    try:
        return repository.patch_tree(repository.tree_of(repository.head() or ""), patch)
    except GitError as error:
        raise PawlError(f"Its {name} does not apply: {error}") from None


def _with_hidden_tests(case: RepairCase, repository: Repository, tree: str) -> str:
    """Whatever the agent did to the tests and to their runner is undone first."""
    base = repository.tree_of(repository.head() or "")
    tree = HybridTrees(Change(repository, base, tree), case.hidden_checks, (), ()).with_base_tests()
    if case.hidden_patch:
        patched = repository.files(_apply_patch(repository, case.hidden_patch, "hidden_patch"))
        edits = {path: patched.entries.get(path) for path in repository.changed_paths(base, patched.tree)}
        tree = repository.edit_tree(tree, edits)
    return add_files(repository, tree, case.hidden_files)


def _has_passed(name: str, observations: Sequence[Observation]) -> bool:
    """A test may be named as pytest or unittest prints it, or by its function alone. SWE-bench cuts ids at a space."""
    unittest_name = _UNITTEST_NAME.fullmatch(name)
    if unittest_name:
        name = f"{unittest_name['owner']}.{unittest_name['method']}"
    exact_matches = []
    loose_matches = []
    for observation in observations:
        for test in observation.cases.values():
            if test.id == name:
                exact_matches.append(test)
            elif name in (test.name, test.id.partition(" ")[0]):
                loose_matches.append(test)
    matches = exact_matches or loose_matches
    return bool(matches) and all(test.outcome == "passed" for test in matches)
