"""Checks of which the agent learns only whether they passed."""

import os
import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from pawlwork.errors import PawlError
from pawlwork.evidence.stage import Surroundings
from pawlwork.evidence.trials import borrowed_stage
from pawlwork.evidence.verdict import Check, CheckResult
from pawlwork.workspace.repository import Repository
from pawlwork.workspace.sandbox.host import paths_for_program, system_paths

_PATH = re.compile(r"""(?<![\w.$/}-])(?:'([/~][^']*)'|"([/~][^"]*)"|([/~][^\s;&|()<>'":*]*))""")


async def run_hidden(around: Surroundings, commands: Sequence[str], tree: str, logs: Path) -> list[CheckResult]:
    """In a tree of their own: code under test could copy their files to where a later check would print them."""
    checks, results = [Check(command=command, kind="hidden") for command in commands], []
    if not checks:
        return []
    unwatched = replace(around, confinement=replace(around.confinement, on_line=lambda line: None))
    async with borrowed_stage(unwatched, "hidden", checks, logs / "hidden") as stage:
        for number, check in enumerate(checks, 1):
            await around.announce(f"checking: hidden check {number}")
            await stage.hold(tree)
            seen = await stage.observe(check, f"check-{number}", readable=_shown_to(check.command, around))
            has_evidence = not seen.failing and (seen.has_a_pass or not seen.is_test_run)
            result = CheckResult(
                command=f"hidden check {number}",
                kind="hidden",
                passed=(passed := seen.result.passed and has_evidence),
                seconds=seen.result.seconds,
                ending="exit status 0" if passed else "its output is not shown",
                log=seen.result.log,
                failures=not passed,
                missing="a program" if seen.result.missing else None,
            )
            results.append(result)
    return results


def _paths_in(command: str) -> list[Path]:
    written = (os.path.expanduser("".join(groups)) for groups in _PATH.findall(command))  # noqa: PTH111 - never raises
    return [Path(os.path.normpath(path)) for path in written if os.path.isabs(path) and os.path.exists(path)]  # noqa: PTH110, PTH117


def _shown_to(command: str, around: Surroundings) -> list[Path]:
    """Each path that the command names. A file brings its folder, unless that holds much else."""
    broad = [Path.home(), around.repository.root, around.confinement.state, Path("/tmp"), Path("/dev"), Path("/proc")]
    too_wide = {folder for each in broad for folder in (each, *each.parents)}
    shown = []
    for path in _paths_in(command):
        if not any(path.is_relative_to(folder) for folder in (Path("/dev"), Path("/proc"), *system_paths())):
            shown += [path] if path.is_dir() else [path.parent, *paths_for_program(path)]
    return [path for path in shown if path not in too_wide]


def refuse_exposed(commands: Sequence[str], repository: Repository) -> None:
    for path in (path for command in commands for path in _paths_in(command)):
        inside = path.resolve().is_relative_to(repository.root) and path.resolve() != repository.root
        if inside and repository.checkout("log", "--all", "-1", "--format=%h", "--", f":(literal){path.resolve()}"):
            raise PawlError(
                f"{path} is in the repository's history, where the agent can read it. Use a new file outside."
            )
