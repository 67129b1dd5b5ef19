"""Runs one check's command in a tree that is checked out, and reads its output and reports into an `Observation`."""

import posixpath
from collections.abc import Collection, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from functools import cache, partial
from pathlib import Path

from pawlwork.gate import rule_table
from pawlwork.gate.check import Check, CheckResult
from pawlwork.gate.context import GateContext
from pawlwork.gate.execution.file_exchange import FileExchange
from pawlwork.gate.execution.reach_probes import ReachProbes
from pawlwork.gate.finding import Finding
from pawlwork.gate.gaps.network import NetworkWatch
from pawlwork.gate.observation import Hits, Observation
from pawlwork.gate.runners import failures
from pawlwork.gate.runners.collector import ResultCollector, read_output, strip_tree_path
from pawlwork.gate.runners.early_stops import stopped_early
from pawlwork.gate.runners.output import remove_noise
from pawlwork.gate.runners.steps import StepPlan, without_status_lines
from pawlwork.gate.runners.tally import read_tally
from pawlwork.redaction import Redactor
from pawlwork.text import clip, one_line
from pawlwork.toolchains import commands
from pawlwork.toolchains.diagnostics import read_diagnostics
from pawlwork.toolchains.manifests import differ_only_in_layout, holds_settings
from pawlwork.toolchains.results import CaseResult
from pawlwork.workspace.git.tree_files import TreeFiles
from pawlwork.workspace.process.runner import ProcessResult
from pawlwork.workspace.shell import Shell

_MAX_OUTPUT_CHARACTERS = 8000
_MAX_SKIP_REASONS = 20


@dataclass(frozen=True)
class RunOptions:
    probes: ReachProbes | None = None
    exchange: FileExchange | None = None
    timeout: float | None = None  # In place of the setting.
    skips_linters: bool = False


class CheckObserver:
    def __init__(
        self, context: GateContext, shell: Shell, files: TreeFiles, steps_to_go_past: Collection[str] | None = ()
    ) -> None:
        """`StepPlan` says what `steps_to_go_past` are."""
        self._steps_to_go_past = steps_to_go_past
        self._context = context
        self._shell = shell
        self._files = files

    async def observe(
        self,
        check: Check,
        log: Path,
        only: Collection[CaseResult],
        readable: Sequence[Path],
        options: RunOptions,
        watch: NetworkWatch | None = None,
    ) -> Observation:
        shell = self._shell.for_command(check.command)
        plan = StepPlan(check.command, self._files, self._steps_to_go_past, options.skips_linters or bool(only))
        collector = ResultCollector(shell, only)
        readable = [collector.folder, *readable]
        run = partial(shell.run, log=log, timeout=self._context.timeout, readable=readable, with_host_access=True)

        command = collector.wrap_command(plan.wrap_command(), self._context.tests_colours)
        if watch:
            command = watch.wrap_command(command)
        step_variables = plan.shell_variables(collector.folder)
        hits = None
        with ExitStack() as stack:
            variables = collector.variables | step_variables
            if options.exchange:
                variables |= stack.enter_context(options.exchange.installed(shell, collector.folder))
            if options.probes:
                hits = Hits()
                variables |= stack.enter_context(options.probes.installed(shell, collector.folder, check.command, hits))
            process = await run(command, variables=variables)
        if collector.was_refused(process.output):
            process = await run(check.command)
            hits = None

        output = read_output(log, shell.tree.path, within=log.parent)
        resolve_path = cache(partial(self._resolve_path, commands.start_folders(check.command)))
        cases = self._mask_secrets(collector.collect_cases(output, resolve_path))
        was_stopped = bool(process.stop_reason)
        steps = plan.read_steps(output, process.succeeded)
        if process.succeeded:
            hid_a_failure = commands.hides_failure(check.command) and any(
                case.outcome == "failed" for case in cases.values()
            )
            process = replace(process, exit_code=plan.failure_status(output) or int(hid_a_failure))

        # Build output may pass from one check to the next, but an edit to the tree itself may not.
        findings = []
        edited_paths = shell.tree.modified_paths()
        if edited_paths:
            rewritten_paths = [path for path in edited_paths if not self._is_a_tidied_manifest(path)]
            shell.tree.restore(edited_paths)
            process = self._fail_if_edits_helped(process, rewritten_paths)
            findings.append(_edited_files_finding(check, edited_paths))

        observation = Observation(result=self.check_result(check, process), cases=cases, findings=findings)
        observation.was_stopped = was_stopped
        observation.hits = hits
        observation.is_test_run = bool(cases) or commands.reports_no_tests(output)
        if not cases:
            observation.tally = read_tally(output)
        if not process.succeeded:
            observation.diagnostics = read_diagnostics(output, resolve_path, beside_tests=bool(observation.failing))
            if not steps and observation.diagnostics and not observation.is_test_run:
                steps = plan.steps_if_a_linter_failed()
            observation.is_incomplete = stopped_early(check.command, steps, output, self._files, bool(cases))
        observation.result = _result_with_counts(observation).model_copy(update={"steps": steps})
        return observation

    def check_result(self, check: Check, process: ProcessResult) -> CheckResult:
        """What the process alone tells, without per-test results."""
        fields = dict(check) | {
            "passed": process.succeeded,
            "seconds": round(process.seconds, 2),
            "ending": process.exit_description,
            "exit_code": None if process.stop_reason else process.exit_code,
            "timed_out": process.timed_out,
            "log": str(process.log),
        }
        if not process.succeeded:
            output = remove_noise(without_status_lines(strip_tree_path(self._shell.tree.path, process.output)))
            fields |= {
                "output": clip(output, _MAX_OUTPUT_CHARACTERS),
                "locations": failures.find_locations(output, self._files.entries),
                "failures": failures.count_failures(output),
                "missing": failures.missing_program(process.exit_code, output),
            }
        return CheckResult.model_validate(fields)

    def _mask_secrets(self, cases: dict[str, CaseResult]) -> dict[str, CaseResult]:
        """A command's output is masked as it is read, but a report is a file and is not."""
        secrets = self._context.sandbox_config.host_access.secrets
        if not secrets:
            return cases
        mask = Redactor(secrets).mask
        masked = {}
        for test, case in cases.items():
            masked[mask(test)] = case._replace(id=mask(test), message=mask(case.message))
        return masked

    def _resolve_path(self, start_folders: Sequence[str], printed_path: str) -> str | None:
        """The repository's path for one that a tool printed, or None if no file matches."""
        paths = self._files.entries
        for folder in start_folders:
            path = posixpath.normpath(folder + printed_path)
            if path in paths:
                return path

        matches = failures.paths_ending_in(printed_path, paths)
        if not matches:
            return None
        if len(matches) > 1:
            return printed_path  # It is ambiguous, but still the same on both sides.
        return matches[0]

    def _is_a_tidied_manifest(self, path: str) -> bool:
        if not holds_settings(path):
            return False
        tree = self._shell.tree.path
        return differ_only_in_layout(path, self._files.text(path) or "", read_output(tree / path, tree, within=tree))

    def _fail_if_edits_helped(self, process: ProcessResult, edited_paths: list[str]) -> ProcessResult:
        """A check that passes after rewriting the change's files has not checked the tree that is being judged."""
        changed_paths = self._context.repository.changed_paths(self._context.base, self._files.tree)
        rewritten = sorted(set(edited_paths) & set(changed_paths))
        # A runner that updates its snapshot files makes any output the right one.
        rewritten += [path for path in edited_paths if path not in rewritten and failures.is_snapshot_file(path)]
        if not rewritten or not process.succeeded:
            return process

        reason = f"passed only after it rewrote {one_line(', '.join(rewritten))}"
        advice = "Run it yourself and keep its changes, or revert those files."
        return replace(process, stop_reason=reason, output=f"{process.output}\n{advice}")


def _edited_files_finding(check: Check, paths: list[str]) -> Finding:
    listed = one_line(", ".join(paths))
    message = f"`{one_line(check.command)}` changed {listed}. That is undone, and not delivered."
    return Finding.of(rule_table.CHECK_CHANGED_FILES, message, path=paths[0], check=check.command, subject=listed)


def _result_with_counts(observation: Observation) -> CheckResult:
    if observation.cases:
        judged_by = "tests"
    elif observation.diagnostics:
        judged_by = "findings"
    else:
        judged_by = "exit status"

    skip_messages = [one_line(case.message, 200) for case in observation.cases.values() if case.outcome == "skipped"]
    skip_reasons = [reason for reason in dict.fromkeys(skip_messages) if reason]
    counted_failures = len(observation.failing) + len(observation.diagnostics)
    counts = {
        "judged_by": judged_by,
        "tests": len(observation.cases),
        "skipped": len(skip_messages),
        "skip_reasons": skip_reasons[:_MAX_SKIP_REASONS],
        "failures": counted_failures or observation.result.failures,
    }
    return observation.result.model_copy(update=counts)
