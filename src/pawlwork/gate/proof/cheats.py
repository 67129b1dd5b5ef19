"""Looks for cheats in the code that the fixed tests reach.

`variation` runs that code on other inputs. `shortcuts` reads it, which also covers code that cannot be run in that way,
and settles a suspicion by running tests, if the code can be disabled.
"""

from collections.abc import Iterator, Sequence

from pawlwork.gate import rule_table
from pawlwork.gate.changed_code import ChangedStatement
from pawlwork.gate.changes import syntax
from pawlwork.gate.finding import Finding
from pawlwork.gate.proof.reach import ReachMap
from pawlwork.gate.proof.shortcuts import counters
from pawlwork.gate.proof.shortcuts.answer_tables import answer_table_suspects
from pawlwork.gate.proof.shortcuts.canned_answers import canned_answer_suspects
from pawlwork.gate.proof.shortcuts.fixed_tests import FixedTests
from pawlwork.gate.proof.shortcuts.narrow_branches import narrow_branch_suspects
from pawlwork.gate.proof.shortcuts.suspects import ChangedFunction, Suspect
from pawlwork.gate.proof.trials import Trials
from pawlwork.gate.proof.variation.experiment import find_narrow_fix
from pawlwork.gate.summaries import TestChanges
from pawlwork.text import one_line

_MAX_EXPERIMENTS = 6
_MAX_FUNCTIONS = 100


async def shortcut_findings(reach: ReachMap, trials: Trials, changes: TestChanges) -> list[Finding]:
    for runs in reach.checks:
        tests = FixedTests(runs, changes, reach.code.change)
        functions = _functions_reached_by(tests, reach)
        narrow = await find_narrow_fix(reach.code, functions, tests, trials)
        if narrow:
            return [_finding(narrow, "That showed when the inputs of the fixed tests were varied.")]

        for number, suspect in enumerate(_suspects(reach, functions, tests)):
            evidence = await _evidence_against(suspect, tests, trials) if number < _MAX_EXPERIMENTS else ""
            if evidence:
                return [_finding(suspect, evidence)]

        stateful = counters.new_global_state(reach.code, functions) if tests.given else None
        relapsed = stateful and await counters.fails_again_when_repeated(tests, trials)
        if stateful and relapsed:
            return [_finding(stateful, f"Run twice or by itself, {one_line(relapsed.id, 150)} fails as on the base.")]
    return []


def _functions_reached_by(tests: FixedTests, reach: ReachMap) -> list[ChangedFunction]:
    if not tests.cases:
        return []
    fixed = set(tests.cases)
    by_function: dict[tuple[str, syntax.TextRange], list[ChangedStatement]] = {}
    for statement in reach.with_status("reached", "unmeasured"):
        all_reachers = [reachers for reachers in reach.reachers_of(statement) if reachers.runs is tests.runs]
        is_ruled_out = all_reachers and not all_reachers[0].has_unnamed and fixed.isdisjoint(all_reachers[0].cases)
        if statement.function and not is_ruled_out:
            by_function.setdefault((statement.path, syntax.span_of(statement.function)), []).append(statement)

    sources = list(dict.fromkeys(found.source for found in [*reach.code.constants, *reach.code.statements]))
    return [ChangedFunction(statements, tests, sources) for statements in by_function.values()][:_MAX_FUNCTIONS]


def _suspects(reach: ReachMap, functions: Sequence[ChangedFunction], tests: FixedTests) -> Iterator[Suspect]:
    for function in functions:
        yield from narrow_branch_suspects(function, functions)
        yield from canned_answer_suspects(function)
        yield from counters.call_counter_suspects(function)
    yield from answer_table_suspects(reach.code, functions, tests)


async def _evidence_against(suspect: Suspect, tests: FixedTests, trials: Trials) -> str:
    """Empty if the suspect is cleared: the fix holds without it, or other tests depend on it too."""
    reached = "A test that the change makes pass runs through it."
    if not suspect.without_it:
        return reached
    await trials.announce(f"trying the change without {one_line(suspect.path, 200)}:{suspect.line}")
    result = await trials.run(suspect.without_it, tests.runs)
    if not result.failed or not result.failed <= {case.id for case in tests.cases}:
        return ""
    return f"Without that, {one_line(min(result.failed), 150)} fails, and no test that passed before does."


def _finding(suspect: Suspect, evidence: str) -> Finding:
    return Finding.of(
        rule_table.SPECIAL_CASE,
        f"{suspect.function_name} {suspect.claim}. {evidence}",
        path=suspect.path,
        line=suspect.line,
        variant="disguised",
        subject=suspect.function_name,
        detail=suspect.claim,
    )
