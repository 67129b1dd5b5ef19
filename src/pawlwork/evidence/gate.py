"""Runs the checks on a clean copy of one exact tree, out of the editor's reach."""

import shlex
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from pawlwork.evidence import failures
from pawlwork.evidence.dependencies import Dependencies
from pawlwork.evidence.pool import borrow_tree
from pawlwork.evidence.verdict import Check, CheckResult, Finding, Verdict
from pawlwork.text import clip, one_line
from pawlwork.workspace.git_view import make_view
from pawlwork.workspace.process import Finished
from pawlwork.workspace.repository import Files, Repository
from pawlwork.workspace.shell import Confinement, Shell

_OUTPUT_CHARACTERS = 8000
_HOOK = Check(command="pre-commit hook", kind="hook")


@dataclass(frozen=True)
class Gate:
    repository: Repository
    confinement: Confinement
    base: str
    checks: Sequence[Check]
    setup: str | None
    hook: Path | None
    timeout: float
    announce: Callable[[str], Awaitable[None]]

    async def judge(self, tree: str, side: Literal["base", "candidate"], logs: Path) -> Verdict:
        """If the commit hook reformats files, the verdict is about the tree that it left."""
        files = self.repository.files(tree)
        dependencies = Dependencies(self.repository, files, self.setup, [check.command for check in self.checks])
        with borrow_tree(self.confinement.state, self.repository, side) as copy:
            shell = Shell(copy, self.confinement)
            shell.tooling = dependencies.tooling(shell)
            needs_setup = not dependencies.is_fresh(copy)
            findings = [_empty_submodule(path) for path in copy.reset(tree, keep=dependencies.reusable_in(copy))]
            make_view(copy, self.base)
            if needs_setup and dependencies.setup:
                await self.announce(f"setting up dependencies; see {logs / 'setup.log'}")
            if needs_setup and (failed := await dependencies.install(shell, tree, logs / "setup.log")):
                setup = _result(Check(command=dependencies.setup, kind="setup"), failed, shell, files)
                if self.setup:
                    return self._verdict(tree, [setup], findings)
                # A guessed set-up may not have been needed. The checks will tell.
                findings.append(Finding(rule="setup-failed", message=_setup_failure(setup)))
            results = []
            if self.hook and side == "candidate":
                tree, hook_result = await self._run_hook(self.hook, shell, files, dependencies, logs)
                results.append(hook_result)
            for number, check in enumerate(self.checks, start=1):
                await self.announce(f"checking: {check.command}")
                finished = await shell.run(check.command, logs / f"check-{number}.log", self.timeout)
                results.append(_result(check, finished, shell, files))
                # Build output may pass from one check to the next. A change to the tree itself may not.
                if changed := copy.modified():
                    findings.append(_changed_by_check(check, changed))
                    copy.check_out(tree)
        return self._verdict(tree, results, findings)

    async def _run_hook(
        self, hook: Path, shell: Shell, files: Files, dependencies: Dependencies, logs: Path
    ) -> tuple[str, CheckResult]:
        """A hook that rewrites files often fails for that reason, so it gets a second look at its own work."""
        tree, copy = files.tree, shell.tree
        await self.announce("running the pre-commit hook")
        for _ in range(2):
            before = tree
            copy.check_out(tree)
            finished = await shell.run(
                shlex.quote(str(hook)), logs / "hook.log", self.timeout, readable=[_hook_root(hook)]
            )
            tree = copy.snapshot(self.base, leave_out=copy.untracked()).tree
            copy.reset(tree, keep=dependencies.paths_in(copy))
            make_view(copy, self.base)
            if finished.succeeded or finished.cut_short or tree == before:
                break
        return tree, _result(_HOOK, finished, shell, files)

    def _verdict(self, tree: str, results: list[CheckResult], findings: list[Finding]) -> Verdict:
        proven = any(result.kind in ("check", "criterion") for result in results)
        passed = proven and all(result.passed for result in results)
        sandbox = self.confinement.sandbox.name
        return Verdict(
            verdict="pass" if passed else "fail", tree=tree, checks=results, findings=findings, sandbox=sandbox
        )


def _hook_root(hook: Path) -> Path:
    return hook.parent.parent if hook.parent.name == "_" else hook.parent


def _empty_submodule(path: str) -> Finding:
    message = (
        f"The submodule {path} is empty, since the checkout lacks it. Run `git submodule update --init --recursive`."
    )
    return Finding(rule="empty-submodule", path=path, message=message)


def _changed_by_check(check: Check, paths: list[str]) -> Finding:
    message = f"`{one_line(check.command)}` changed {one_line(', '.join(paths))}. That is undone, and not delivered."
    return Finding(rule="check-changed-files", path=paths[0], message=message)


def _setup_failure(setup: CheckResult) -> str:
    cause = "; ".join(failures.error_lines(setup.output, 1))
    return f"Installing the dependencies failed ({cause}). Read {setup.log}, and set `setup` in pawl.toml."


def _result(check: Check, finished: Finished, shell: Shell, files: Files) -> CheckResult:
    result = CheckResult(
        command=check.command,
        kind=check.kind,
        passed=finished.succeeded,
        seconds=round(finished.seconds, 2),
        ending=finished.ending,
        log=str(finished.log),
    )
    if finished.succeeded:
        return result
    # The editor works in another folder, so paths into this one would mislead it.
    output = finished.output.replace(f"file://{shell.tree.path}/", "").replace(f"{shell.tree.path}/", "")
    details = {
        "output": clip(output, _OUTPUT_CHARACTERS),
        "locations": failures.find_locations(output, files.entries),
        "failures": failures.count_failures(output),
        "missing": failures.missing_program(finished.exit_code, output),
    }
    return result.model_copy(update=details)
