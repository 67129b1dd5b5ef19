"""Lets the tree with the base's tests run only the tests that it exists to judge.

A test that is the same on both sides, and has the same outcome, has already run on the change's source.
"""

from collections import Counter
from collections.abc import Collection, Sequence

from pawlwork.gate.execution.check_runs import CheckRuns
from pawlwork.gate.execution.tree_runner import selectable_tests
from pawlwork.gate.observation import Observation
from pawlwork.toolchains.results import CaseResult


def reported_names(all_runs: Sequence[CheckRuns]) -> set[str]:
    """Only these can be selected. A test whose title is computed has results under other names."""
    reported: set[str] = set()
    for runs in all_runs:
        reported.update(case.name for case in runs.base_cases.values())
    return reported


def tests_to_judge(runs: CheckRuns, edited_names: Collection[str]) -> list[CaseResult] | None:
    """The base's tests that were edited, or whose outcome has changed. None means that all must run."""
    if not runs.base or not runs.base.cases or not runs.head.cases:
        return None
    if runs.base.is_incomplete or runs.head.is_incomplete:
        return None
    tests = []
    for case in runs.base.cases.values():
        if case.name in edited_names or case.outcome != runs.head.outcome_of(case.id):
            tests.append(case)
    if tests and not selectable_tests(tests):
        return None
    return tests


def tests_with_fewer_parameters(runs: CheckRuns) -> list[CaseResult]:
    """The base's cases of each test that has fewer of them on the change's source. Ids may be mere positions."""
    on_base = Counter(map(_function_of, runs.base_cases.values()))
    in_old_form = Counter(map(_function_of, runs.with_base_tests.cases.values()))
    shrunk = {function for function, count in in_old_form.items() if count < on_base[function]}
    return [case for case in runs.base_cases.values() if _function_of(case) in shrunk]


def answers_for(runs: CheckRuns, tests: Sequence[CaseResult], partial: Observation) -> bool:
    """A runner may misread a selection, and a check may have a step that fails whenever only a part runs."""
    if partial.was_stopped or (not partial.result.passed and not partial.failing):
        return False
    renamed = {_function_of(case) for case in _with_varying_ids(runs, partial)}
    for case in tests:
        outcome = partial.outcome_of(case.id)
        if outcome not in ("passed", "failed", case.outcome) and (outcome or _function_of(case) not in renamed):
            return False
    return True


def complete(runs: CheckRuns, tests: Sequence[CaseResult], partial: Observation | None) -> Observation:
    """What a whole run would have shown: the partial run's results for `tests`, and the change's for the others."""
    head = runs.head
    cases = {test: case for test, case in head.cases.items() if test in runs.base_cases}
    if partial:
        cases |= {case.id: partial.cases[case.id] for case in tests if case.id in partial.cases}
        cases |= {case.id: case for case in _with_varying_ids(runs, partial)}
    source = partial or head
    flaky = head.flaky - {case.id for case in tests}
    return Observation(result=source.result, cases=cases, is_test_run=True, diagnostics=source.diagnostics, flaky=flaky)


def _with_varying_ids(runs: CheckRuns, partial: Observation) -> list[CaseResult]:
    """A parameter such as the time gives a test another id in each run."""
    known = {*runs.base_cases, *runs.head.cases}
    return [case for case in partial.cases.values() if case.id not in known]


def _function_of(case: CaseResult) -> tuple[str, str]:
    return case.file, case.name
