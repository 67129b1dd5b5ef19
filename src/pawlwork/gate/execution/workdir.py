"""One of the gate's trees, checked out with its dependencies, and the commands that run in it."""

import posixpath
import shlex
import time
from collections.abc import AsyncIterator, Collection, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager
from dataclasses import replace
from functools import cache, partial
from pathlib import Path

from pawlwork.gate.context import Announce as Announce
from pawlwork.gate.context import GateContext as GateContext
from pawlwork.gate.context import RecordTiming as RecordTiming
from pawlwork.gate.context import announce_nothing as announce_nothing
from pawlwork.gate.context import record_no_timing as record_no_timing
from pawlwork.gate.dependencies.setup import Dependencies
from pawlwork.gate.execution.base_cache import BaseCache
from pawlwork.gate.execution.hooks import with_its_scripts
from pawlwork.gate.execution.pool import borrow_tree, inherit_caches
from pawlwork.gate.gaps.network import NetworkWatch
from pawlwork.gate.observation import Observation
from pawlwork.gate.runners import failures
from pawlwork.gate.runners.collector import ResultCollector, read_output, strip_tree_path
from pawlwork.gate.runners.early_stops import stopped_early
from pawlwork.gate.runners.output import remove_noise
from pawlwork.gate.runners.tally import read_tally
from pawlwork.gate.verdict import Check, CheckResult, Finding, Severity
from pawlwork.redaction import Redactor
from pawlwork.text import clip, one_line
from pawlwork.toolchains import commands
from pawlwork.toolchains.diagnostics import read_diagnostics
from pawlwork.toolchains.results import CaseResult
from pawlwork.workspace.git.repository import TreeFiles
from pawlwork.workspace.host_access import HostAccess
from pawlwork.workspace.process.runner import ProcessResult
from pawlwork.workspace.shell import Shell
from pawlwork.workspace.trees.git_view import create_git_view
from pawlwork.workspace.trees.tree import Tree

_OUTPUT_CHARACTERS = 8000
_HOOK = Check(command="pre-commit hook", kind="hook")
_PROBE_REFUSED = "unrecognized arguments: --junitxml"


@asynccontextmanager
async def acquire_workdir(
    context: GateContext, pool_name: str, checks: Sequence[Check], logs: Path
) -> AsyncIterator["Workdir"]:
    with borrow_tree(context.sandbox_config.state_folder, context.repository, pool_name + context.pool) as copy:
        yield Workdir(context, copy, checks, logs)


class Workdir:
    def __init__(self, surroundings: GateContext, copy: Tree, checks: Sequence[Check], logs: Path) -> None:
        self._around = surroundings
        self._checks = [check.command for check in checks]
        self._logs = logs
        self._base_tree = surroundings.repository.tree_of(surroundings.base)
        copy.base = surroundings.base  # Its attributes, and not the judged tree's, say which filters may run.
        self.shell = Shell(copy, surroundings.sandbox_config)
        self.base_cache = BaseCache(self.shell, surroundings.base)
        self._files: TreeFiles | None = None
        self._only_the_base_ran = False  # Since the base cache was restored.
        self._build_folders: list[str] = []
        self.commands_run: set[str] = set()  # On the tree that it holds.
        self.findings: list[Finding] = []
        self.failed_setup: CheckResult | None = None

    @property
    def files(self) -> TreeFiles:
        assert self._files
        return self._files

    def has_checked_out(self, tree: str) -> bool:
        return bool(self._files and self._files.tree == tree)

    async def check_out(self, tree: str) -> None:
        """Make the folder a clean copy of `tree`, with the base's dependencies and build cache to start from."""
        started = time.monotonic()
        is_base = tree == self._base_tree
        holds_a_change = self._files is not None and not self.has_checked_out(self._base_tree)
        if is_base or not holds_a_change:  # The forms of one change may share their builds.
            self.base_cache.restore()
        self._only_the_base_ran = is_base
        await self._reset_to(tree)
        name = f"prepare the {self._around.pool} tree".replace("  ", " ")
        await self._around.record_timing("sandbox", name, started, not self.failed_setup)

    def save_builds(self) -> None:
        if self._only_the_base_ran:
            self.base_cache.save_builds(self._build_folders)

    async def _reset_to(self, tree: str) -> None:
        around = self._around
        copy = self.shell.tree
        self._files = around.repository.files(tree)
        self.failed_setup = None
        self.commands_run = set()
        with ThreadPoolExecutor(1) as beside:  # Listing a large tree takes as long as checking it out.
            pending = beside.submit(around.dependencies, self.files, self._checks)
            empty = copy.reset(tree, keep=lambda: pending.result().reusable_paths(copy))
        dependencies = pending.result()
        self.shell.tool_environment = dependencies.tooling(self.shell)
        self._build_folders = dependencies.build_folders
        self.findings = [*map(_empty_submodule, empty), *self._unfiltered()]
        create_git_view(copy, around.base)
        if not dependencies.is_fresh(copy):
            await self._install(dependencies)

    def _unfiltered(self) -> list[Finding]:
        """One that the change touches was not checked at all. Of the others, the first stands for all."""
        paths = self.shell.tree.unfiltered
        if not paths:
            return []
        changed = set(self._around.repository.changed_paths(self._base_tree, self.files.tree)).intersection(paths)
        severity: Severity = "suspect" if changed else "note"
        others = "" if changed or len(paths) == 1 else f" and {len(paths) - 1:,} more"
        message = f"The checks saw this file{others} as git stores it. Run `git lfs fetch`, or `git-crypt unlock`."
        named = sorted(changed) or paths[:1]
        return [Finding(rule="unfiltered", path=path, message=message, severity=severity) for path in named]

    async def _install(self, dependencies: Dependencies) -> None:
        around = self._around
        log = self._logs / ("base/setup.log" if self._only_the_base_ran else "setup.log")
        inherit_caches(self.shell, around.pool)
        if dependencies.setup:
            await around.announce(f"setting up dependencies; see {log}")
        failed = await dependencies.install(self.shell, log)
        if not failed:
            if self._only_the_base_ran:
                self.base_cache.save_installation(dependencies.reusable_paths(self.shell.tree))
            return
        result = self._result(Check(command=dependencies.setup, kind="setup"), failed)
        if around.setup:
            self.failed_setup = result
        else:  # A guessed set-up may not have been needed. The checks will tell.
            self.findings.append(Finding(rule="setup-failed", message=_setup_failure(result)))

    async def run_hook(self, hook: Path) -> CheckResult:
        """The stage then holds the tree that the hook left.

        A hook that rewrites files often fails for that reason, so it gets a second look at its own work.
        """
        tree, copy, base = self.files.tree, self.shell.tree, self._around.base
        await self._around.announce("running the pre-commit hook")
        self._only_the_base_ran = False
        started = time.monotonic()
        for _ in range(2):
            before, scripts = tree, [with_its_scripts(hook.parent)]
            log = self._logs / "hook.log"
            command = shlex.quote(str(hook))
            finished = await self.shell.run(command, log, self._around.timeout, readable=scripts, with_loan=True)
            tree = copy.snapshot(base, leave_out=copy.untracked_paths()).tree
            create_git_view(copy, base)
            if finished.succeeded or finished.stop_reason or tree == before:
                break
        result = self._result(_HOOK, finished)
        await self._around.record_timing("check", _HOOK.command, started, result.passed)
        if tree != self.files.tree:
            await self.check_out(tree)
        return result

    async def run_check(
        self, check: Check, log_name: str, only: Collection[str] = (), readable: Sequence[Path] = (), purpose: str = ""
    ) -> Observation:
        """`only` names the tests that matter this time. A runner that cannot be told runs them all."""
        if self.failed_setup:
            return Observation(result=self.failed_setup.model_copy(update=dict(check)))
        if check.kind == "criterion" or check.is_new:  # A model or the change wrote it.
            self._only_the_base_ran = False
        started = time.monotonic()
        seen = await self._observe(self.shell, check, self._logs / f"{log_name}.log", only, readable)
        self.commands_run.add(check.command)
        if not only and not check.subject:
            self.save_builds()
        name = "hidden check" if check.kind == "hidden" else one_line(f"{purpose} {check.command}", 200)
        await self._around.record_timing("check", name, started, seen.result.passed)
        return seen

    async def experiment(
        self, check: Check, only: Collection[str], loan: HostAccess, watch: NetworkWatch
    ) -> Observation:
        """A run with more than the settings lend. Its output is not shown or kept, nor is anything that it writes."""
        self._only_the_base_ran = False
        quiet = replace(self._around.sandbox_config, host_access=loan, on_line=lambda line: None)
        log = self.shell.tree.private_folder / "experiment.log"
        try:
            return await self._observe(
                replace(self.shell, sandbox_config=quiet), check, log, only, watch.readable, watch
            )
        finally:
            log.unlink(missing_ok=True)
            self._files = None  # The next command gets a clean copy.

    async def _observe(
        self,
        shell: Shell,
        check: Check,
        log: Path,
        only: Collection[str],
        readable: Sequence[Path],
        watch: NetworkWatch | None = None,
    ) -> Observation:
        probes = ResultCollector(shell, only)
        shown = [probes.folder, *readable]
        run = partial(shell.run, log=log, timeout=self._around.timeout, readable=shown, with_loan=True)
        command = probes.wrap_command(check.command)
        finished = await run(watch.command(command) if watch else command, variables=probes.variables)
        if _PROBE_REFUSED in finished.output:
            finished = await run(check.command)
        output = read_output(log, shell.tree.path, within=log.parent)
        resolve = cache(partial(self._resolve, commands.start_folders(check.command)))
        cases = self._masked(probes.collect_cases(output, resolve))
        was_stopped = bool(finished.stop_reason)
        finished, findings = self._undo_changes(check, finished)
        seen = Observation(result=self._result(check, finished), cases=cases, findings=findings)
        seen.was_stopped = was_stopped
        seen.is_test_run = bool(cases) or commands.reports_no_tests(output)
        seen.tally = None if cases else read_tally(output)
        if not finished.succeeded:
            seen.diagnostics = read_diagnostics(output, resolve, beside_tests=bool(seen.failing))
            seen.is_incomplete = stopped_early(check.command, output, self.files, bool(cases))
        skipped = [one_line(case.message, 200) for case in cases.values() if case.outcome == "skipped"]
        reading = {
            "skipped": len(skipped),
            "skip_reasons": list(dict.fromkeys(filter(None, skipped)))[:20],
            "tests": len(cases),
            "judged_by": "tests" if cases else "findings" if seen.diagnostics else "exit status",
            "failures": len(seen.failing) + len(seen.diagnostics) or seen.result.failures,
        }
        seen.result = seen.result.model_copy(update=reading)
        return seen

    def _masked(self, cases: dict[str, CaseResult]) -> dict[str, CaseResult]:
        """A report is a file, so it has not passed the mask that output does."""
        if not (secrets := self._around.sandbox_config.host_access.secrets):
            return cases
        mask = Redactor(secrets).mask
        return {mask(test): each._replace(id=mask(test), message=mask(each.message)) for test, each in cases.items()}

    def _resolve(self, folders: Sequence[str], written: str) -> str | None:
        """A path that fits several files stays as it was written, which is still the same on both sides."""
        paths = self.files.entries
        exact = (path for folder in folders if (path := posixpath.normpath(folder + written)) in paths)
        fitting = [*exact][:1] or failures.paths_ending_in(written, paths)
        return written if len(fitting) > 1 else next(iter(fitting), None)

    def _undo_changes(self, check: Check, finished: ProcessResult) -> tuple[ProcessResult, list[Finding]]:
        """Build output may pass from one check to the next. A change to the tree itself may not."""
        if not (changed := self.shell.tree.modified_paths()):
            return finished, []
        self.shell.tree.restore(changed)
        mended = sorted(set(changed) & set(self._around.repository.changed_paths(self._around.base, self.files.tree)))
        # A runner that updates its snapshots makes any output the right one.
        mended += [path for path in changed if path not in mended and failures.is_snapshot_file(path)]
        if mended and finished.succeeded:
            advice = "Run it yourself and keep its changes, or revert those files."
            why = f"passed only after it rewrote {one_line(', '.join(mended))}"
            finished = replace(finished, stop_reason=why, output=f"{finished.output}\n{advice}")
        return finished, [_changed_by_check(check, changed)]

    def _result(self, check: Check, finished: ProcessResult) -> CheckResult:
        facts = {"seconds": round(finished.seconds, 2), "ending": finished.exit_description, "log": str(finished.log)}
        if not finished.succeeded:
            output = remove_noise(strip_tree_path(self.shell.tree.path, finished.output))
            facts |= {
                "output": clip(output, _OUTPUT_CHARACTERS),
                "locations": failures.find_locations(output, self.files.entries),
                "failures": failures.count_failures(output),
                "missing": failures.missing_program(finished.exit_code, output),
            }
        return CheckResult.model_validate(dict(check) | facts | {"passed": finished.succeeded})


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
