"""Scores a tree by a repair case's hidden checks, in the sandbox."""

import re
from collections.abc import Sequence
from pathlib import Path

from pawlwork.config.settings import Settings
from pawlwork.errors import PawlError
from pawlwork.evals.projects import with_files
from pawlwork.evals.suites import RepairCase
from pawlwork.gate.changes.change import Change
from pawlwork.gate.changes.hybrid_trees import HybridTrees
from pawlwork.gate.execution.executor import acquire_workdir
from pawlwork.gate.execution.hidden_checks import passed_as_hidden_check
from pawlwork.gate.execution.workdir import announce_nothing
from pawlwork.gate.factory import build_gate, build_sandbox_config
from pawlwork.gate.observation import Observation
from pawlwork.gate.runners.failures import error_lines
from pawlwork.gate.verdict import Check
from pawlwork.home import state_folder
from pawlwork.text import one_line
from pawlwork.workspace.git.command import GitError
from pawlwork.workspace.git.repository import Repository

_UNITTEST_NAME = re.compile(r"(\w+) \(([\w.]+?)(?:\.\1)?\)")


def _patched(repository: Repository, patch: str, name: str) -> str:
    try:
        return repository.patch_tree(repository.tree_of(repository.head() or ""), patch)
    except GitError as error:
        raise PawlError(f"Its {name} does not apply: {error}") from None


def with_solution(case: RepairCase, repository: Repository) -> str:
    return _patched(repository, case.solution, "solution")


def _under_hidden_tests(case: RepairCase, repository: Repository, tree: str) -> str:
    """Whatever the agent did to tests and to their runner is undone first."""
    base = repository.tree_of(repository.head() or "")
    tree = HybridTrees(Change(repository, base, tree), case.hidden_checks, (), ()).with_base_tests()
    if case.hidden_patch:
        patched = repository.files(_patched(repository, case.hidden_patch, "hidden_patch"))
        tree = repository.edit_tree(
            tree, {path: patched.entries.get(path) for path in repository.changed_paths(base, patched.tree)}
        )
    return with_files(repository, tree, case.hidden_files)


async def objection_to(case: RepairCase, repository: Repository, tree: str, settings: Settings, logs: Path) -> str:
    """Empty if the tree passes."""
    confinement = build_sandbox_config(settings, repository, state_folder(), lambda line: None)
    around = build_gate(settings, repository, confinement, repository.head() or "", announce_nothing).context
    checks = [Check(command=command) for command in case.hidden_checks]
    async with acquire_workdir(around, "hidden", checks, logs) as stage:
        await stage.check_out(_under_hidden_tests(case, repository, tree))
        seen = [await stage.run_check(check, f"check-{number}") for number, check in enumerate(checks, 1)]
    for each in (each for each in seen if each.result.missing):
        raise PawlError(each.result.missing_program_message)
    if case.must_pass:
        lacking = [test for test in case.must_pass if not _passes(test, seen)]
        return f"{len(lacking):,} of the named tests do not pass, as {one_line(lacking[0], 200)}." if lacking else ""
    for each in (each for each in seen if not passed_as_hidden_check(each)):
        said = each.failing[:2] or error_lines(each.result.output, 1) or ["no test ran"]
        return one_line(f"Hidden check: {'; '.join(said)}", 300)
    return ""


def _passes(test: str, seen: Sequence[Observation]) -> bool:
    """It may be named as pytest or unittest prints it, or by its function alone. SWE-bench cuts ids at a space."""
    cases = [case for each in seen for case in each.cases.values()]
    name = f"{parts[2]}.{parts[1]}" if (parts := _UNITTEST_NAME.fullmatch(test)) else test
    fitting = [case for case in cases if case.id == name]
    fitting = fitting or [case for case in cases if name in (case.name, case.id.partition(" ")[0])]
    return bool(fitting) and all(case.outcome == "passed" for case in fitting)
