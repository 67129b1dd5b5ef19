"""Checks of which the agent learns only whether they passed."""

import os
import re
import shlex
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from pawlwork.errors import PawlError
from pawlwork.gate.changes.change import Change
from pawlwork.gate.changes.file_kinds import checking_scripts, is_test
from pawlwork.gate.execution.executor import acquire_workdir
from pawlwork.gate.execution.pool import HIDDEN_POOL
from pawlwork.gate.execution.workdir import GateContext
from pawlwork.gate.observation import Observation
from pawlwork.gate.verdict import Check, CheckResult
from pawlwork.workspace.git.repository import Repository
from pawlwork.workspace.sandbox.host_view import build_host_view, paths_for_program, system_paths

_ALWAYS_READ = re.compile(r"(^|[\s/])(pytest|unittest|jest|vitest|(go|cargo) test)( |$)")


async def run_hidden(around: GateContext, commands: Sequence[str], change: Change, logs: Path) -> list[CheckResult]:
    """In a tree of their own: code under test could copy their files to where a later check would print them."""
    checks, results = [Check(command=_at_home(command), kind="hidden") for command in commands], []
    if not checks:
        return []
    # A script of the repository's that one of them runs is the base's, whatever the change did to it.
    scripts = [path for path in checking_scripts(change, commands) if path in change.old.entries]
    tree = around.repository.edit_tree(change.new.files.tree, {path: change.old.entries[path] for path in scripts})
    unwatched = replace(around, sandbox_config=replace(around.sandbox_config, on_line=lambda line: None))
    async with acquire_workdir(unwatched, HIDDEN_POOL, checks, logs / "hidden") as stage:
        for number, check in enumerate(checks, 1):
            await around.announce(f"checking: hidden check {number}")
            await stage.check_out(tree)
            seen = await stage.run_check(check, f"check-{number}", readable=_shown_to(check.command, around))
            result = CheckResult(
                command=f"hidden check {number}",
                kind="hidden",
                passed=(passed := passed_as_hidden_check(seen)),
                seconds=seen.result.seconds,
                ending="exit status 0" if passed else "its output is not shown",
                log=seen.result.log,
                failures=not passed,
                missing="a program" if seen.result.missing else None,
            )
            results.append(result)
    return results


def passed_as_hidden_check(seen: Observation) -> bool:
    """Where there is no base to compare with, a test runner must show a test that passed."""
    owes_results = seen.is_test_run or _ALWAYS_READ.search(seen.result.command)
    return seen.result.passed and not seen.failing and (seen.has_a_pass or not owes_results)


def _at_home(command: str) -> str:
    """The sandbox has another home folder than the user meant."""
    home = str(Path.home())
    command = re.sub(r"(?<![^\s=:])~(?=/)", lambda _: shlex.quote(home), command)
    return re.sub(r"\$(HOME\b|\{HOME\})", lambda _: home, command)


def _paths_in(command: str) -> list[Path]:
    """The full paths in it that exist. Of a glob or a test's id, the part before it."""
    # Quotes may hold one path with spaces, or a whole command.
    words = [
        *re.findall(r"""['"](/[^'"]*)['"]([^\s;&|)]*)""", command),
        *re.findall(r"(?<![\w.}/-])/[^\s;&|()<>'\":]*", command),
    ]
    written = (re.sub(r"(/[^/]*[*?]|::).*", "", "".join(word)) for word in words)
    return [Path(os.path.normpath(path)) for path in written if os.path.exists(path)]  # noqa: PTH110 - never raises


def _shown_to(command: str, around: GateContext) -> list[Path]:
    """Each path that the command names. A file brings its folder, unless that holds much else."""
    broad = [
        Path.home(),
        around.repository.root,
        around.sandbox_config.state_folder,
        Path("/tmp"),
        Path("/dev"),
        Path("/proc"),
    ]
    too_wide = {folder for each in broad for folder in (each, *each.parents)}
    shown = []
    for path in _paths_in(command):
        if not any(path.is_relative_to(folder) for folder in (Path("/dev"), Path("/proc"), *system_paths())):
            shown += [path] if path.is_dir() else [path.parent, *paths_for_program(path)]
    return [path for path in shown if path not in too_wide]


def refuse_exposed(commands: Sequence[str], repository: Repository, readable: Sequence[Path]) -> None:
    for path in (path for command in commands for path in _paths_in(_at_home(command))):
        if path.parent.name != "bin" and any(path.is_relative_to(folder) for folder in readable):
            raise PawlError(f"`readable` shows {path} to the agent. Drop that: a hidden check is shown its own files.")
        if is_test(f"{path}/" if path.is_dir() else str(path)) and (folder := _always_shown_around(path, repository)):
            raise PawlError(f"Every sandbox shows {folder}, so the agent can read {path}. Move that elsewhere.")
        inside = path.resolve().is_relative_to(repository.root) and path.resolve() != repository.root
        if inside and repository.checkout("log", "--all", "-1", "--format=%h", "--", f":(literal){path.resolve()}"):
            raise PawlError(
                f"{path} is in the repository's history, where the agent can read it. Use a new file outside."
            )


def _always_shown_around(path: Path, repository: Repository) -> Path | None:
    shown = build_host_view([], [], repository.root).readable
    return next((folder for folder in shown if path.is_relative_to(folder)), None)
