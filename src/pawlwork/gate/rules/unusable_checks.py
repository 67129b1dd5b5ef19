"""Detected checks that work on neither side. The guess or the machine is then at fault, and not the change."""

from collections.abc import Mapping, Sequence

from pawlwork.gate import check_trials, projects, rule_table
from pawlwork.gate.changes.change import Change
from pawlwork.gate.check import Check, CheckResult
from pawlwork.gate.execution.check_runs import CheckRuns
from pawlwork.gate.finding import Finding
from pawlwork.gate.observation import Observation
from pawlwork.gate.projects import SourceProject
from pawlwork.gate.rule_table import Severity
from pawlwork.text import one_line
from pawlwork.toolchains.commands import working_folder
from pawlwork.toolchains.detection import root_candidates
from pawlwork.toolchains.discovery import language_named

Trials = Mapping[str, Sequence[Observation]]

# These only say that the change is not covered, which an unusable check says with its cause.
_SUPERSEDED_RULES = (rule_table.NO_CHECKS.id, rule_table.UNCHECKED_PROJECT.id)


class UnusableChecks:
    def __init__(self, change: Change, affected: Sequence[SourceProject]) -> None:
        self._change = change
        self._affected = affected
        self.results: list[CheckResult] = []
        self._findings: list[Finding] = []

    def take_from(self, all_runs: Sequence[CheckRuns], trials: Trials) -> list[CheckRuns]:
        """Returns the others."""
        usable = [runs for runs in all_runs if not self._is_unusable(runs)]
        for runs in all_runs:
            if not self._is_unusable(runs):
                continue
            update = dict(runs.check) | {"passed_on_base": False, "tolerated": True}
            self.results.append(runs.head.result.model_copy(update=update))
            others_have_results = any(other.head.cases for other in usable)
            is_needed = not others_have_results or self._is_for_an_affected_project(runs.check)
            self._findings += runs.head.findings
            self._findings.append(no_working_check_finding(runs.check, trials, "suspect" if is_needed else "note"))
        return usable

    def with_findings(self, findings: list[Finding]) -> list[Finding]:
        if any(finding.severity != "note" for finding in self._findings):
            findings = [finding for finding in findings if finding.rule not in _SUPERSEDED_RULES]
        return [*findings, *self._findings]

    def _is_unusable(self, runs: CheckRuns) -> bool:
        if not runs.check.is_detected or not runs.base:
            return False
        if not runs.check.required and _loads_no_test(runs.base) and _loads_no_test(runs.head):
            return True
        if not check_trials.shows_nothing(runs.head):
            return False
        if runs.check.required:  # Making it work may be the very task.
            return check_trials.blames_the_environment(runs.base, self._change.old.files)
        return check_trials.shows_nothing(runs.base)

    def _is_for_an_affected_project(self, check: Check) -> bool:
        """A repository in one language often has a few scripts in another, with tests that nobody runs."""
        folder = working_folder(check.command)
        if folder:
            return not SourceProject(folder, "").is_auxiliary
        files = self._change.new.files
        paths = [path for path in self._change.paths if not projects.is_prose(path)]
        has_loose_files = not all(projects.project_of(path, [files]) for path in paths)
        for language, candidates in root_candidates(self._change.old.files).items():
            if check.command in candidates:
                may_read_them = has_loose_files and projects.has_marker(files, "", language_named(language))
                return may_read_them or any(project.language == language for project in self._affected)
        return True


def _loads_no_test(observation: Observation) -> bool:
    return (
        bool(observation.failing)
        and all(case.is_suite for case in observation.cases.values())
        and not observation.has_passing_test
    )


def no_working_check_finding(check: Check, trials: Trials, severity: Severity = "suspect") -> Finding:
    tried = check_trials.describe_trials(trials.get(check.command, [])) or f"`{check.command}`"
    message = (
        f"No detected command runs the tests, even on the base. Tried: {tried}. "
        "Give --check CMD and, if it needs an install, --setup CMD, or set `checks` and `setup` in pawl.toml."
    )
    return Finding.of(rule_table.NO_WORKING_CHECK, message, severity=severity, check=check.command)


def replaced_check_findings(replaced: Mapping[str, str]) -> list[Finding]:
    findings = []
    for guess, command in replaced.items():
        message = f"`{one_line(guess)}` does not work on the base, so `{one_line(command)}` was used."
        findings.append(Finding.of(rule_table.CHECK_REPLACED, message, check=command, subject=guess))
    return findings
