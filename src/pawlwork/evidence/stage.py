"""One of the gate's trees, checked out with its dependencies, and the commands that run in it."""

import posixpath
import shlex
import time
from collections.abc import Awaitable, Callable, Collection, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import cache, partial
from pathlib import Path

from pawlwork.evidence import commands, failures
from pawlwork.evidence.dependencies import Dependencies
from pawlwork.evidence.early_stops import left_work_undone
from pawlwork.evidence.hooks import with_its_scripts
from pawlwork.evidence.observation import Observation
from pawlwork.evidence.pool import inherit_caches
from pawlwork.evidence.results.case import Case
from pawlwork.evidence.results.collecting import Probes, read_output, relative_to
from pawlwork.evidence.results.diagnostics import read_diagnostics
from pawlwork.evidence.results.printed import without_noise
from pawlwork.evidence.verdict import Check, CheckResult, Finding
from pawlwork.redaction import Redactor
from pawlwork.runs.events import Work
from pawlwork.text import clip, one_line
from pawlwork.workspace.git_view import make_view
from pawlwork.workspace.process import Finished
from pawlwork.workspace.repository import Files, Repository
from pawlwork.workspace.shell import Confinement, Shell
from pawlwork.workspace.tree import Tree

Announce = Callable[[str], Awaitable[None]]
Timing = Callable[[Work, str, float, bool], Awaitable[None]]
_OUTPUT_CHARACTERS = 8000
_HOOK = Check(command="pre-commit hook", kind="hook")
_PROBE_REFUSED = "unrecognized arguments: --junitxml"


async def unannounced(step: str) -> None:
    pass


async def untimed(kind: Work, name: str, started: float, ok: bool) -> None:
    pass


@dataclass(frozen=True)
class Surroundings:
    """What all stages of one verdict have in common."""

    repository: Repository
    confinement: Confinement
    base: str
    setup: str | None
    timeout: float
    reruns: int
    announce: Announce
    planned_setup: str | None = None
    pool: str = ""  # Gates that run side by side keep their build caches warm by a name each.
    timed: Timing = untimed

    def dependencies(self, files: Files, checks: Sequence[str]) -> Dependencies:
        base = self.repository.files(self.repository.tree_of(self.base))
        return Dependencies(self.repository, files, self.setup, checks, base, self.planned_setup)


class Stage:
    def __init__(self, surroundings: Surroundings, copy: Tree, checks: Sequence[Check], logs: Path) -> None:
        self._around, self._checks, self._logs = surroundings, [check.command for check in checks], logs
        self.shell = Shell(copy, surroundings.confinement)
        self._files: Files | None = None
        self.findings: list[Finding] = []
        self.failed_setup: CheckResult | None = None

    @property
    def files(self) -> Files:
        assert self._files
        return self._files

    def holds(self, tree: str) -> bool:
        return bool(self._files and self._files.tree == tree)

    async def hold(self, tree: str) -> None:
        """Make the folder a clean copy of `tree`. Its build cache stays."""
        started = time.monotonic()
        await self._reset_to(tree)
        name = f"prepare the {self._around.pool} tree".replace("  ", " ")
        await self._around.timed("sandbox", name, started, not self.failed_setup)

    async def _reset_to(self, tree: str) -> None:
        around, copy = self._around, self.shell.tree
        self._files, self.failed_setup = around.repository.files(tree), None
        with ThreadPoolExecutor(1) as beside:  # Listing a large tree takes as long as checking it out.
            pending = beside.submit(around.dependencies, self.files, self._checks)
            empty = copy.reset(tree, keep=lambda: pending.result().reusable_in(copy))
        dependencies = pending.result()
        self.shell.tooling, self.findings = dependencies.tooling(self.shell), list(map(_empty_submodule, empty))
        make_view(copy, around.base)
        if dependencies.is_fresh(copy):
            return
        inherit_caches(self.shell, around.pool)
        if dependencies.setup:
            await around.announce(f"setting up dependencies; see {self._logs / 'setup.log'}")
        if failed := await dependencies.install(self.shell, self._logs / "setup.log"):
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
        started = time.monotonic()
        for _ in range(2):
            before, scripts = tree, [with_its_scripts(hook.parent)]
            log = self._logs / "hook.log"
            command = shlex.quote(str(hook))
            finished = await self.shell.run(command, log, self._around.timeout, readable=scripts, with_loan=True)
            tree = copy.snapshot(base, leave_out=copy.untracked()).tree
            make_view(copy, base)
            if finished.succeeded or finished.cut_short or tree == before:
                break
        result = self._result(_HOOK, finished)
        await self._around.timed("check", _HOOK.command, started, result.passed)
        if tree != self.files.tree:
            await self.hold(tree)
        return result

    async def observe(
        self, check: Check, log_name: str, only: Collection[str] = (), readable: Sequence[Path] = (), purpose: str = ""
    ) -> Observation:
        """`only` names the tests that matter this time. A runner that cannot be told runs them all."""
        if self.failed_setup:
            return Observation(result=self.failed_setup.model_copy(update=dict(check)))
        inherit_caches(self.shell, self._around.pool)  # The base may have built since this tree was set up.
        probes, log, started = Probes(self.shell, only), self._logs / f"{log_name}.log", time.monotonic()
        shown = [probes.folder, *readable]
        run = partial(self.shell.run, log=log, timeout=self._around.timeout, readable=shown, with_loan=True)
        finished = await run(probes.command(check.command), variables=probes.variables)
        if _PROBE_REFUSED in finished.output:
            finished = await run(check.command)
        output = read_output(log, self.shell.tree.path, within=self._logs)
        resolve = cache(partial(self._resolve, commands.folders_of(check.command)))
        cases = self._masked(probes.cases(output, resolve))
        finished, findings = self._undo_changes(check, finished)
        seen = Observation(result=self._result(check, finished), cases=cases, findings=findings)
        seen.timed_out = finished.ending.startswith("timed out")
        seen.is_test_run = bool(cases) or commands.ran_nothing(output)
        if not finished.succeeded:
            seen.diagnostics = read_diagnostics(output, resolve, beside_tests=bool(seen.failing))
            seen.is_incomplete = left_work_undone(check.command, output, self.files, bool(cases))
        skipped = [one_line(case.message, 200) for case in cases.values() if case.outcome == "skipped"]
        reading = {
            "skipped": len(skipped),
            "skip_reasons": list(dict.fromkeys(filter(None, skipped)))[:20],
            "tests": len(cases),
            "judged_by": "tests" if cases else "findings" if seen.diagnostics else "exit status",
            "failures": len(seen.failing) + len(seen.diagnostics) or seen.result.failures,
        }
        seen.result = seen.result.model_copy(update=reading)
        name = "hidden check" if check.kind == "hidden" else one_line(f"{purpose} {check.command}", 200)
        await self._around.timed("check", name, started, seen.result.passed)
        return seen

    def _masked(self, cases: dict[str, Case]) -> dict[str, Case]:
        """A report is a file, so it has not passed the mask that output does."""
        if not (secrets := self._around.confinement.loan.secrets):
            return cases
        mask = Redactor(secrets).mask
        return {mask(test): each._replace(id=mask(test), message=mask(each.message)) for test, each in cases.items()}

    def _resolve(self, folders: Sequence[str], written: str) -> str | None:
        """A path that fits several files stays as it was written, which is still the same on both sides."""
        paths = self.files.entries
        exact = (path for folder in folders if (path := posixpath.normpath(folder + written)) in paths)
        fitting = [*exact][:1] or failures.paths_ending_in(written, paths)
        return written if len(fitting) > 1 else next(iter(fitting), None)

    def _undo_changes(self, check: Check, finished: Finished) -> tuple[Finished, list[Finding]]:
        """Build output may pass from one check to the next. A change to the tree itself may not."""
        if not (changed := self.shell.tree.modified()):
            return finished, []
        self.shell.tree.restore(changed)
        mended = sorted(set(changed) & set(self._around.repository.changed(self._around.base, self.files.tree)))
        # A runner that updates its snapshots makes any output the right one.
        mended += [path for path in changed if path not in mended and failures.is_expectation(path)]
        if mended and finished.succeeded:
            advice = "Run it yourself and keep its changes, or revert those files."
            why = f"passed only after it rewrote {one_line(', '.join(mended))}"
            finished = replace(finished, cut_short=why, output=f"{finished.output}\n{advice}")
        return finished, [_changed_by_check(check, changed)]

    def _result(self, check: Check, finished: Finished) -> CheckResult:
        facts = {"seconds": round(finished.seconds, 2), "ending": finished.ending, "log": str(finished.log)}
        if not finished.succeeded:
            output = without_noise(relative_to(self.shell.tree.path, finished.output))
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
