"""The phrases of a verdict's lines "Checked" and "Not checked"."""

from collections.abc import Sequence

from pawlwork.gate.check import CheckResult
from pawlwork.gate.finding import Finding
from pawlwork.gate.rule_table import RULES
from pawlwork.gate.summaries import Proof, Reach, TestChanges
from pawlwork.quantities import count_of, format_lines
from pawlwork.text import one_line

_MAX_UNCHECKED_PATHS = 3


def describe_checked(results: Sequence[CheckResult]) -> list[str]:
    phrases = []
    checked_files = set()
    for result in results:
        if result.missing:
            continue
        command = one_line(result.command, 60)
        if result.subject:
            checked_files.add(result.subject)
        elif result.tests:
            phrases.append(f"{count_of(result.tests - result.skipped, 'test')} by `{command}`")
        else:
            phrases.append(f"the {result.judged_by} of `{command}`")
    if checked_files:
        phrases.append(f"the form of {count_of(len(checked_files), 'deployment file')}")
    return phrases


def _unchecked_paths(findings: Sequence[Finding]) -> set[str]:
    return {finding.path for finding in findings if finding.definition.leaves_path_unchecked} - {""}


def describe_unchecked(results: Sequence[CheckResult], tests: TestChanges, findings: Sequence[Finding]) -> list[str]:
    paths = sorted(_unchecked_paths(findings))
    phrases = [one_line(path, 100) for path in paths[:_MAX_UNCHECKED_PATHS]]
    if len(paths) > _MAX_UNCHECKED_PATHS:
        phrases.append(count_of(len(paths) - _MAX_UNCHECKED_PATHS, "more path"))

    # Code that only failing tests reach is listed by its lines, and is not the sandbox's doing.
    reported_rules = {finding.rule for finding in findings if finding.variant != "unreached"}
    for rule in RULES.values():
        if rule.leaves_unchecked and rule.id in reported_rules:
            phrases.append(rule.leaves_unchecked)

    missing_programs = dict.fromkeys(result.missing for result in results if result.missing)
    for program in missing_programs:
        phrases.append(f"what needs {program}")

    skipped = sum(result.skipped for result in results)
    if skipped:
        phrases.append(count_of(skipped, "skipped test"))
    if any(result.tests_did_not_run for result in results):
        phrases.append("the tests that come after a failed linter")
    if tests.still_failing:
        phrases.append(f"what lies behind {count_of(len(tests.still_failing), 'old failure')}")
    return phrases


def describe_proved(reach: Reach | None, proof: Proof | None) -> list[str]:
    if proof and proof.lines:
        return [str(proof)]
    if reach and reach.lines:
        return [f"{reach.reached} of {count_of(reach.lines, 'changed line')} reached by a passing test"]
    return []


def describe_unproved(reach: Reach | None, proof: Proof | None, findings: Sequence[Finding]) -> list[str]:
    reach = reach or Reach(lines=0, reached=0)
    named_already = _unchecked_paths(findings)
    unreached = {path: lines for path, lines in reach.unreached.items() if path not in named_already}
    unmeasured = [path for path in reach.unmeasured if path not in named_already]
    phrases = []
    if unreached:
        phrases.append(f"{_describe_lines(unreached)}, which no passing test reaches")
    if unmeasured:
        phrases.append(f"whether a test reaches the change to {_list_some(unmeasured)}")
    if proof and proof.left_out:
        phrases.append(f"mutants of {_describe_lines(proof.left_out)}, since --prove-timeout ran out")
    if proof and proof.without_mutants:
        phrases.append(f"{count_of(proof.without_mutants, 'reached line')} without a telling mutant")
    return phrases


def _describe_lines(lines_by_path: dict[str, list[int]]) -> str:
    return _list_some([f"{format_lines(lines, max_ranges=4)} of {path}" for path, lines in lines_by_path.items()])


def _list_some(names: Sequence[str]) -> str:
    shown = [one_line(name, 150) for name in names[:_MAX_UNCHECKED_PATHS]]
    if len(names) > _MAX_UNCHECKED_PATHS:
        shown.append(count_of(len(names) - _MAX_UNCHECKED_PATHS, "more file"))
    return " and ".join(shown)
