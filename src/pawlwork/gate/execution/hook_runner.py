"""Runs a commit hook in the gate's folder: on a change or its message, or on the base to see whether it can work."""

import re
import shlex
import time
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from pawlwork.gate.check import Check, CheckResult
from pawlwork.gate.context import GateContext
from pawlwork.gate.execution.hooks import hook_scripts_folder
from pawlwork.gate.execution.observer import CheckObserver
from pawlwork.gate.execution.pre_commit import PreCommit
from pawlwork.gate.execution.workdir import Workdir
from pawlwork.text import read_user_file
from pawlwork.toolchains.detection import may_hold_a_project
from pawlwork.workspace.git.tree_files import TreeFiles
from pawlwork.workspace.process.runner import ProcessResult
from pawlwork.workspace.trees.git_view import create_git_view, git_view_folder

HOOK_CHECK = Check(command="pre-commit hook", kind="hook")
MESSAGE_HOOK_CHECK = Check(command="commit-msg hook", kind="hook")
HOOK_SETUP = Check(command="pre-commit install-hooks", kind="hook")

_SETUP_SECONDS = 1800
_MAX_SAMPLES = 10
_MAX_HOOK_BYTES = 100_000
# The hook managers' own words for a program that they cannot find. Lefthook's script exits 0 after saying so.
_MISSING_PROGRAM = re.compile(
    r"^Executable `(\S+)` not found|^`(pre-commit)` not found|^Can't find (lefthook) in PATH", re.M
)
# Gives the sandbox's git a HEAD that lacks these files, so that they count as staged.
_STAGE_AS_NEW = """(export GIT_INDEX_FILE="$(git rev-parse --git-dir)/trial-index"
git read-tree HEAD && git update-index --force-remove -- {paths} &&
git update-ref --no-deref HEAD "$(git commit-tree -p HEAD -m Trial "$(git write-tree)")") && """


class MessageTrial(NamedTuple):
    result: CheckResult
    message: str  # As the hook left it.


class HookRunner:
    def __init__(self, context: GateContext, workdir: Workdir, hook: Path, logs: Path) -> None:
        self._context = context
        self._workdir = workdir
        self._hook = hook
        self._logs = logs
        self._base = context.repository.files(context.base_tree)
        scripts_folder = hook_scripts_folder(hook.parent)
        self._pre_commit = PreCommit(_start_of(hook) + _start_of(scripts_folder / hook.name), self._base)
        self._readable = [scripts_folder, *self._pre_commit.readable_paths()]

    async def try_on_base(self) -> CheckResult:
        """One file of each kind is staged, since most hooks do nothing for an empty commit."""
        await self._workdir.check_out(self._base.tree)
        samples = _sample_files(self._base)
        return await self.run(_STAGE_AS_NEW.format(paths=shlex.join(samples)) if samples else "")

    async def run(self, preparation: str = "") -> CheckResult:
        """Afterwards, the tree that the hook left is checked out.

        A hook that rewrites files often fails for that reason alone, so it then runs a second time on its own output.
        """
        context = self._context
        workdir = self._workdir
        failed_setup = await self._install_environments()
        if failed_setup:
            return self._result(HOOK_SETUP, failed_setup)

        await context.announce("running the pre-commit hook")
        workdir.stop_saving()
        started = time.monotonic()
        folder = workdir.shell.tree
        tree = workdir.files.tree
        for _ in range(2):
            tree_before = tree
            process = await workdir.shell.run(
                preparation + shlex.quote(str(self._hook)),
                self._logs / "hook.log",
                context.timeout,
                readable=self._readable,
                with_host_access=True,
            )
            tree = folder.snapshot(context.base, leave_out=folder.untracked_paths()).tree
            create_git_view(folder, context.base)
            if process.succeeded or process.stop_reason or tree == tree_before:
                break

        result = self._result(HOOK_CHECK, process)
        await context.record_timing("check", HOOK_CHECK.command, started, result.passed)
        if tree != workdir.files.tree:
            await workdir.check_out(tree)
        return result

    async def try_message(self, message: str) -> MessageTrial:
        """The hook runs on the base, so that a change cannot loosen the rules for its own message."""
        workdir = self._workdir
        await workdir.check_out(self._base.tree)
        failed_setup = await self._install_environments()
        if failed_setup:
            return MessageTrial(self._result(HOOK_SETUP, failed_setup), message)

        workdir.stop_saving()
        file = git_view_folder(workdir.shell.tree) / "COMMIT_EDITMSG"
        file.write_text(message, encoding="utf-8")
        command = shlex.join([str(self._hook), str(file)])
        log = self._logs / "commit-msg.log"
        process = await workdir.shell.run(
            command, log, self._context.timeout, readable=self._readable, with_host_access=True
        )
        if process.succeeded and not file.is_symlink():
            message = read_user_file(file).strip() + "\n"
        return MessageTrial(self._result(MESSAGE_HOOK_CHECK, process), message)

    async def _install_environments(self) -> ProcessResult | None:
        """Returns the failure, if there is one. Once they are installed, this takes a moment."""
        if not self._pre_commit.is_used:
            return None
        await self._context.announce("preparing the environments of pre-commit")
        command = self._pre_commit.install_command()
        log = self._logs / "hook-setup.log"
        process = await self._workdir.shell.run(command, log, _SETUP_SECONDS, network=True, readable=self._readable)
        if not process.succeeded:
            return process
        self._workdir.save_builds()
        return None

    def _result(self, check: Check, process: ProcessResult) -> CheckResult:
        result = CheckObserver(self._context, self._workdir.shell, self._workdir.files).check_result(check, process)
        missing = _MISSING_PROGRAM.search(process.output)
        if not missing:
            return result
        return result.model_copy(update={"passed": False, "missing": missing[missing.lastindex or 0]})


def _start_of(file: Path) -> str:
    if not file.is_file():
        return ""
    with file.open(encoding="utf-8", errors="replace") as opened:
        return opened.read(_MAX_HOOK_BYTES)


def _sample_files(files: TreeFiles) -> list[str]:
    by_suffix: dict[str, str] = {}
    for path, entry in files.entries.items():
        suffix = PurePosixPath(path).suffix
        if suffix not in by_suffix and entry.is_regular_file and may_hold_a_project(path):
            by_suffix[suffix] = path
    return list(by_suffix.values())[:_MAX_SAMPLES]
