"""Hidden checks: the agent learns only whether they passed, and can read neither their files nor their output."""

import os
import re
import shlex
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from pawlwork.errors import PawlError
from pawlwork.gate.changes.change import Change
from pawlwork.gate.changes.check_scripts import find_check_scripts
from pawlwork.gate.check import Check, CheckResult
from pawlwork.gate.context import GateContext
from pawlwork.gate.execution.pool import HIDDEN_POOL
from pawlwork.gate.execution.workdir import acquire_workdir
from pawlwork.gate.observation import Observation
from pawlwork.toolchains.commands import always_gives_results
from pawlwork.toolchains.file_kinds import is_test_path
from pawlwork.workspace.git.repository import Repository
from pawlwork.workspace.sandbox.host_view import build_host_view, paths_for_program, system_paths

_QUOTED_PATH = re.compile(r"""['"](/[^'"]*)['"]([^\s;&|)]*)""")
_BARE_PATH = re.compile(r"(?<![\w.}/-])/[^\s;&|()<>'\":]*")
_GLOB_OR_TEST_ID = re.compile(r"(/[^/]*[*?]|::).*")
_KERNEL_FOLDERS = (Path("/dev"), Path("/proc"))


async def run_hidden_checks(
    context: GateContext, commands: Sequence[str], change: Change, logs: Path
) -> list[CheckResult]:
    """They run in their own folder. Code under test could otherwise copy their files for a later check to print."""
    checks = [Check(command=_expand_home(command), kind="hidden") for command in commands]
    if not checks:
        return []

    tree = _with_base_scripts(context.repository, change, commands)
    quiet_sandbox = replace(context.sandbox_config, on_line=lambda line: None)
    quiet_context = replace(context, sandbox_config=quiet_sandbox)

    results = []
    async with acquire_workdir(quiet_context, HIDDEN_POOL, checks, logs / "hidden") as workdir:
        for number, check in enumerate(checks, 1):
            await context.announce(f"checking: hidden check {number}")
            await workdir.check_out(tree)
            readable = _readable_paths(check.command, context)
            observation = await workdir.run_check(check, f"check-{number}", readable=readable)
            results.append(_result_without_details(number, observation))
    return results


def passed_as_hidden_check(observation: Observation) -> bool:
    """There is no base to compare with, so a test runner must report at least one passing test."""
    if not observation.result.passed or observation.failing:
        return False
    must_report_tests = observation.is_test_run or always_gives_results(observation.result.command)
    return observation.has_passing_test or not must_report_tests


def refuse_exposed_files(commands: Sequence[str], repository: Repository, readable: Sequence[Path]) -> None:
    """Raises an error if the agent could read a file that a hidden check names."""
    for command in commands:
        for path in _existing_paths_in(_expand_home(command)):
            _refuse_if_exposed(path, repository, readable)


def _refuse_if_exposed(path: Path, repository: Repository, readable: Sequence[Path]) -> None:
    if path.parent.name != "bin" and any(path.is_relative_to(folder) for folder in readable):
        raise PawlError(f"`readable` shows {path} to the agent. Drop that: a hidden check is shown its own files.")

    if is_test_path(f"{path}/" if path.is_dir() else str(path)):
        for folder in build_host_view([], [], repository.root).readable:
            if path.is_relative_to(folder):
                raise PawlError(f"Every sandbox shows {folder}, so the agent can read {path}. Move that elsewhere.")

    real_path = path.resolve()
    is_in_checkout = real_path.is_relative_to(repository.root) and real_path != repository.root
    if is_in_checkout and repository.checkout("log", "--all", "-1", "--format=%h", "--", f":(literal){real_path}"):
        raise PawlError(f"{path} is in the repository's history, where the agent can read it. Use a new file outside.")


def _with_base_scripts(repository: Repository, change: Change, commands: Sequence[str]) -> str:
    """The change's tree, with the base's version of each script that a hidden check runs."""
    base_scripts = {}
    for path in find_check_scripts(change, commands):
        if path in change.old.entries:
            base_scripts[path] = change.old.entries[path]
    return repository.edit_tree(change.new.files.tree, base_scripts)


def _result_without_details(number: int, observation: Observation) -> CheckResult:
    passed = passed_as_hidden_check(observation)
    return CheckResult(
        command=f"hidden check {number}",
        kind="hidden",
        passed=passed,
        seconds=observation.result.seconds,
        ending="exit status 0" if passed else "its output is not shown",
        exit_code=0 if passed else None,
        log=observation.result.log,
        failures=int(not passed),
        missing="a program" if observation.result.missing else None,
    )


def _expand_home(command: str) -> str:
    """The sandbox has a different home folder from the one that the user meant."""
    home = str(Path.home())
    command = re.sub(r"(?<![^\s=:])~(?=/)", lambda _: shlex.quote(home), command)
    return re.sub(r"\$(HOME\b|\{HOME\})", lambda _: home, command)


def _existing_paths_in(command: str) -> list[Path]:
    """The command's absolute paths. For a glob or a test id, it is the part before that."""
    # Quotes may hold one path with spaces, or a whole command, so both readings are tried.
    words = [quoted + suffix for quoted, suffix in _QUOTED_PATH.findall(command)]
    words += _BARE_PATH.findall(command)

    paths = []
    for word in words:
        path = _GLOB_OR_TEST_ID.sub("", word)
        if os.path.exists(path):  # noqa: PTH110 - never raises
            paths.append(Path(os.path.normpath(path)))
    return paths


def _readable_paths(command: str, context: GateContext) -> list[Path]:
    """Each path that the command names. A file makes its folder readable, unless that folder holds much else."""
    too_broad: set[Path] = set()
    state_folder = context.sandbox_config.state_folder
    for folder in (Path.home(), context.repository.root, state_folder, Path("/tmp"), *_KERNEL_FOLDERS):
        too_broad.add(folder)
        too_broad.update(folder.parents)

    readable = []
    for path in _existing_paths_in(command):
        if any(path.is_relative_to(folder) for folder in (*_KERNEL_FOLDERS, *system_paths())):
            continue
        if path.is_dir():
            readable.append(path)
        else:
            readable += [path.parent, *paths_for_program(path)]
    return [path for path in readable if path not in too_broad]
