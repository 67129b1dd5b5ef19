"""Findings about changed lines that no passing test reaches."""

from collections.abc import Iterable, Iterator, Sequence

from pawlwork.gate import rule_table
from pawlwork.gate.changed_code import ChangedStatement
from pawlwork.gate.changes import syntax
from pawlwork.gate.changes.definitions import find_test_definitions
from pawlwork.gate.changes.syntax import SourceFile
from pawlwork.gate.finding import Finding
from pawlwork.gate.proof.reach import ReachMap, lines_by_path
from pawlwork.gate.proof.trials import Trials
from pawlwork.quantities import format_lines
from pawlwork.text import one_line
from pawlwork.toolchains.file_kinds import is_test_path
from pawlwork.toolchains.results import CaseResult

_MAX_SEARCHED_FILES = 30


def unreached_notes(reach: ReachMap) -> Iterator[Finding]:
    for path, lines in reach.summary().unreached.items():
        message = f"No passing test reaches {format_lines(lines)}."
        if path not in reach.loaded_paths:
            message += " None was seen to load this file."
        yield Finding.of(rule_table.UNTESTED, message, severity="note", path=path, line=lines[0])


def unreached_objections(reach: ReachMap) -> Iterator[Finding]:
    for statements in _by_function(reach.with_status("unreached", "excused")):
        first = statements[0]
        lines = lines_by_path(statements)[first.path]
        place = f", in {first.function_name}" if first.function_name else ""
        yield Finding.of(
            rule_table.UNTESTED,
            f"No passing test reaches {format_lines(lines)}{place}. Add a test that does.",
            path=first.path,
            line=lines[0],
            subject=first.function_name,
            detail=one_line(" ".join(statement.node.text() for statement in statements), 150),
        )
    for path in reach.code.unread_paths:
        message = "The change to this file cannot be proved: it is in another language, too large, or does not parse."
        yield Finding.of(rule_table.UNTESTED, message, path=path, variant="unread")


async def excused_code_findings(reach: ReachMap, trials: Trials) -> list[Finding]:
    """For each changed function that no passing test reaches, and that a failing or skipped test is meant for."""
    excused: list[tuple[list[ChangedStatement], CaseResult]] = []
    for statements in _by_function(reach.code.statements):
        if all(reach.status_of(statement) in ("excused", "unreached") for statement in statements):
            test = _test_that_reaches(statements, reach) or _skipped_test_that_names(statements[0], reach)
            if test:
                excused.append((statements, test))

    findings = []
    for statements, test in excused:
        # What a failing test has put into a cache or a shared fixture may be what a passing test then looks at.
        if test.outcome == "failed" and await trials.notice_a_crash_in(statements, reach.checks):
            reach.distrust(statements)
            continue
        # That a skipped test names a function means little if other tests run it.
        if test.outcome == "skipped" and await trials.notice_a_crash_in(
            [statements[0].start_of_function], reach.checks
        ):
            continue
        first = statements[0]
        name = first.function_name or "this code"
        outcome = "fails" if test.outcome == "failed" else "is skipped"
        finding = Finding.of(
            rule_table.MISSING_EVIDENCE,
            f"No passing test reaches the change to {name}. {one_line(test.id, 200)} is meant to, and it {outcome}.",
            path=first.path,
            line=min(first.lines),
            variant="unreached",
            subject=first.function_name,
        )
        findings.append(finding)
    return findings


def _by_function(statements: Iterable[ChangedStatement]) -> list[list[ChangedStatement]]:
    groups: dict[tuple[str, int], list[ChangedStatement]] = {}
    for statement in statements:
        function_line = syntax.line_of(statement.function) if statement.function else 0
        groups.setdefault((statement.path, function_line), []).append(statement)
    return list(groups.values())


def _test_that_reaches(statements: Sequence[ChangedStatement], reach: ReachMap) -> CaseResult | None:
    for statement in statements:
        for reachers in reach.reachers_of(statement):
            if reachers.cases:
                return reachers.cases[0]
    return None


def _skipped_test_that_names(statement: ChangedStatement, reach: ReachMap) -> CaseResult | None:
    """A skipped test runs nothing, so only its text can tell."""
    name = statement.function_name
    skipped = [runs.head.cases[test] for runs in reach.checks for test in runs.head.skipped]
    if not name or not skipped:
        return None
    files = reach.code.change.new.files
    paths = [path for path in files.paths_containing([name]) if is_test_path(path) or path == statement.path]
    for path in [path for path in paths if syntax.language_of(path)][:_MAX_SEARCHED_FILES]:
        source = SourceFile(path, files.text(path) or "")
        callers = {test.name for test in find_test_definitions(source) if name in test.identifiers}
        for case in skipped:
            if case.file in (path, "") and (case.name in callers or (case.is_suite and case.file and callers)):
                return case
    return None
