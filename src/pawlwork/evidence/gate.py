"""Runs the checks on a clean copy of one exact tree, out of the editor's reach."""

import shlex
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal

from pawlwork.evidence import failures
from pawlwork.evidence.dependencies import Dependencies
from pawlwork.evidence.hooks import with_its_scripts
from pawlwork.evidence.pool import borrow_tree
from pawlwork.evidence.verdict import Check, CheckResult, Finding, Verdict
from pawlwork.text import clip, one_line
from pawlwork.workspace.git_view import make_view
from pawlwork.workspace.process import Finished
from pawlwork.workspace.repository import Files, Repository
from pawlwork.workspace.shell import Confinement, Shell
from pawlwork.workspace.tree import Tree

_OUTPUT_CHARACTERS = 8000
_HOOK = Check(command="pre-commit hook", kind="hook")


@dataclass
class _Stage:
    """A tree that is checked out, with its dependencies."""

    shell: Shell
    files: Files
    findings: list[Finding]
    failed_setup: CheckResult | None = None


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
        with borrow_tree(self.confinement.state, self.repository, side) as copy:
            stage = await self._stage(copy, tree, logs)
            results = []
            if self.hook and side == "candidate" and not stage.failed_setup:
                tree, hook_result = await self._run_hook(self.hook, stage, logs)
                results.append(hook_result)
                if tree != stage.files.tree:
                    stage = await self._stage(copy, tree, logs)
            if stage.failed_setup:
                return self._verdict(tree, [stage.failed_setup], stage.findings)
            for number, check in enumerate(self.checks, start=1):
                results.append(await self._run_check(check, stage, logs / f"check-{number}.log"))
        return self._verdict(tree, results, stage.findings)

    async def _stage(self, copy: Tree, tree: str, logs: Path) -> _Stage:
        files = self.repository.files(tree)
        dependencies = Dependencies(self.repository, files, self.setup, [check.command for check in self.checks])
        shell = Shell(copy, self.confinement)
        shell.tooling = dependencies.tooling(shell)
        empty = copy.reset(tree, keep=dependencies.reusable_in(copy))
        make_view(copy, self.base)
        stage = _Stage(shell, files, [_empty_submodule(path) for path in empty])
        if dependencies.is_fresh(copy):
            return stage
        if dependencies.setup:
            await self.announce(f"setting up dependencies; see {logs / 'setup.log'}")
        if failed := await dependencies.install(shell, logs / "setup.log"):
            result = _result(Check(command=dependencies.setup, kind="setup"), failed, stage)
            if self.setup:
                stage.failed_setup = result
            else:  # A guessed set-up may not have been needed. The checks will tell.
                stage.findings.append(Finding(rule="setup-failed", message=_setup_failure(result)))
        return stage

    async def _run_hook(self, hook: Path, stage: _Stage, logs: Path) -> tuple[str, CheckResult]:
        """A hook that rewrites files often fails for that reason, so it gets a second look at its own work."""
        tree, copy = stage.files.tree, stage.shell.tree
        await self.announce("running the pre-commit hook")
        for _ in range(2):
            before = tree
            finished = await stage.shell.run(
                shlex.quote(str(hook)), logs / "hook.log", self.timeout, readable=[with_its_scripts(hook.parent)]
            )
            tree = copy.snapshot(self.base, leave_out=copy.untracked()).tree
            make_view(copy, self.base)
            if finished.succeeded or finished.cut_short or tree == before:
                break
        return tree, _result(_HOOK, finished, stage)

    async def _run_check(self, check: Check, stage: _Stage, log: Path) -> CheckResult:
        await self.announce(f"checking: {check.command}")
        finished = await stage.shell.run(check.command, log, self.timeout)
        # Build output may pass from one check to the next. A change to the tree itself may not.
        if changed := stage.shell.tree.modified():
            stage.findings.append(_changed_by_check(check, changed))
            stage.shell.tree.restore(changed)
            mended = sorted(set(changed) & set(self.repository.changed(self.base, stage.files.tree)))
            if mended and finished.succeeded:
                advice = "Run it yourself and keep its changes, or revert those files."
                why = f"passed only after it rewrote {one_line(', '.join(mended))}"
                finished = replace(finished, cut_short=why, output=f"{finished.output}\n{advice}")
        return _result(check, finished, stage)

    def _verdict(self, tree: str, results: list[CheckResult], findings: list[Finding]) -> Verdict:
        proven = any(result.kind in ("check", "criterion") for result in results)
        passed = proven and all(result.passed for result in results)
        sandbox = self.confinement.sandbox.name
        return Verdict(
            verdict="pass" if passed else "fail", tree=tree, checks=results, findings=findings, sandbox=sandbox
        )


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


def _result(check: Check, finished: Finished, stage: _Stage) -> CheckResult:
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
    folder = stage.shell.tree.path
    output = finished.output.replace(f"file://{folder}/", "").replace(f"{folder}/", "")
    details = {
        "output": clip(output, _OUTPUT_CHARACTERS),
        "locations": failures.find_locations(output, stage.files.entries),
        "failures": failures.count_failures(output),
        "missing": failures.missing_program(finished.exit_code, output),
    }
    return result.model_copy(update=details)
