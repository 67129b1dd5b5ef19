"""`--prove`: makes each changed line wrong, and runs the tests that reach it."""

import time
from collections.abc import Sequence
from itertools import pairwise

from pawlwork.gate import rule_table
from pawlwork.gate.changed_code import ChangedStatement
from pawlwork.gate.execution.check_runs import CheckRuns
from pawlwork.gate.finding import Finding
from pawlwork.gate.proof.mutants import Mutant, mutants_by_line, texts_with
from pawlwork.gate.proof.reach import ReachMap, lines_by_path
from pawlwork.gate.proof.trials import Trials
from pawlwork.gate.summaries import Proof, TestChanges
from pawlwork.text import clip, one_line
from pawlwork.toolchains.results import CaseResult

MUTANTS_PER_LINE = 2
_TESTS_PER_STATEMENT = 12
_MAX_SHARED_TESTS = 60


class Prover:
    def __init__(self, reach: ReachMap, trials: Trials, tests: TestChanges, seconds: float) -> None:
        self._reach = reach
        self._trials = trials
        self._new_tests = {*tests.fixed, *tests.added}
        self._deadline = time.monotonic() + seconds
        self._targets: list[ChangedStatement] = []
        self._shared_tests: dict[str, list[CaseResult]] = {}  # For all targets together, by command.
        self._sound_selections: dict[tuple[str, frozenset[str]], bool] = {}

        self._mutant_count = 0
        self._killed: set[ChangedStatement] = set()
        self._left_out: set[ChangedStatement] = set()
        self._survivors: dict[ChangedStatement, Mutant] = {}
        self._survived_all_tests: set[Mutant] = set()

    async def prove(self) -> tuple[Proof, list[Finding]]:
        reach = self._reach
        # Tests may run a bundle or a build of a file, and never load the file itself.
        unloaded = [
            statement for statement in reach.with_status("unreached") if statement.path not in reach.loaded_paths
        ]
        if unloaded and await self._trials.notice_a_crash_in(unloaded, reach.checks):
            reach.distrust(unloaded)

        self._targets = [*reach.with_status("reached", "unmeasured"), *reach.code.constants]
        for runs in reach.checks:
            self._shared_tests[runs.check.command] = self._likeliest_tests(self._targets, runs)
        lines = [mutants for statement in self._targets for mutants in mutants_by_line(statement)]
        for turn in range(MUTANTS_PER_LINE):  # Each line gets its first mutant before any gets its second.
            for mutants in lines:
                await self._try_next(mutants, is_first=turn == 0)
        await self._confirm_survivors()
        return self._summary(), list(map(_survivor_finding, self._survivors.values()))

    @property
    def _is_out_of_time(self) -> bool:
        return time.monotonic() > self._deadline

    async def _try_next(self, mutants: list[Mutant], is_first: bool) -> None:
        """Takes mutants off the list until one compiles."""
        while mutants and mutants[0].statement not in self._survivors:
            statement = mutants[0].statement
            if self._is_out_of_time:
                if is_first or statement in self._killed:
                    self._left_out.add(statement)
                return
            if await self._try(mutants.pop(0)):
                self._mutant_count += 1
                return

    async def _try(self, mutant: Mutant) -> bool:
        """Returns whether the mutant was valid."""
        statement = mutant.statement
        await self._trials.announce(f"proving {one_line(statement.path, 200)}:{mutant.line}")
        checks = [reachers.runs for reachers in self._reach.reachers_of(statement)] or self._reach.checks
        ran_all_tests = len(checks) == len(self._reach.checks)
        is_valid = False
        for runs in checks:
            tests = await self._tests_for(statement, runs)
            result = await self._trials.run(texts_with([mutant]), runs, tests)
            if result.was_noticed:
                self._killed.add(statement)
                return True
            is_valid |= result.is_valid
            ran_all_tests &= len(result.observation.cases) >= len(runs.head.cases)
        if is_valid:
            self._survivors[statement] = mutant
        if ran_all_tests:
            self._survived_all_tests.add(mutant)
        return is_valid

    async def _tests_for(self, statement: ChangedStatement, runs: CheckRuns) -> list[CaseResult]:
        """Empty for all tests. Statements share a selection where they can, since each selection costs a run."""
        tests = self._shared_tests[runs.check.command]
        if len(tests) > _MAX_SHARED_TESTS:
            neighbours = [other for other in self._targets if other.function == statement.function]
            tests = self._likeliest_tests(neighbours, runs)
        passing_count = sum(case.outcome == "passed" for case in runs.head.cases.values())
        if not tests or len(tests) == passing_count:
            return []

        # A test that needs others to run before it would fail alone, and seem to notice every mutant.
        key = (runs.check.command, frozenset(case.id for case in tests))
        if key not in self._sound_selections:
            self._sound_selections[key] = (await self._trials.run({}, runs, tests)).went_unnoticed
        return tests if self._sound_selections[key] else []

    def _likeliest_tests(self, statements: Sequence[ChangedStatement], runs: CheckRuns) -> list[CaseResult]:
        chosen = []
        for statement in statements:
            cases = []
            for reachers in self._reach.reachers_of(statement):
                if reachers.runs is runs:
                    cases += reachers.passing
            if not cases:
                cases = [case for case in runs.head.cases.values() if case.id in self._new_tests]
            cases.sort(key=lambda case: case.id not in self._new_tests)
            chosen += cases[:_TESTS_PER_STATEMENT]
        return list(dict.fromkeys(chosen))

    async def _confirm_survivors(self) -> None:
        """A mutant survives only if all tests miss it. One run settles that for all survivors, unless it fails."""
        unconfirmed = [mutant for mutant in self._survivors.values() if mutant not in self._survived_all_tests]
        if not unconfirmed:
            return
        await self._trials.announce("running all tests on the mutants that are left")
        is_batched = len(unconfirmed) > 1 and not _overlap(unconfirmed)
        if is_batched and not await self._does_any_test_notice(unconfirmed):
            return
        for number, mutant in enumerate(unconfirmed):
            if number and self._is_out_of_time:
                return  # The tests that reach the others have missed them, so they stay.
            if await self._does_any_test_notice([mutant]):
                self._killed.add(mutant.statement)
                del self._survivors[mutant.statement]

    async def _does_any_test_notice(self, mutants: Sequence[Mutant]) -> bool:
        for runs in self._reach.checks:
            if (await self._trials.run(texts_with(mutants), runs)).was_noticed:
                return True
        return False

    def _summary(self) -> Proof:
        objected = {*self._reach.with_status("unreached", "excused"), *self._survivors}
        counted = {*self._reach.code.statements, *self._killed, *self._left_out, *objected}
        not_proved = _lines_of(objected | self._left_out)
        return Proof(
            lines=len(_lines_of(counted)),
            proved=len(_lines_of(self._killed) - not_proved),
            without_mutants=len(_lines_of(counted) - _lines_of(self._killed) - not_proved),
            mutants=self._mutant_count,
            left_out=lines_by_path(self._left_out - objected),
        )


def _lines_of(statements: set[ChangedStatement]) -> set[tuple[str, int]]:
    return {(statement.path, line) for statement in statements for line in statement.lines}


def _overlap(mutants: Sequence[Mutant]) -> bool:
    places = sorted((mutant.source.path, *mutant.edit.span) for mutant in mutants)
    return any(path == following[0] and end > following[1] for (path, _, end), following in pairwise(places))


def _survivor_finding(mutant: Mutant) -> Finding:
    before, after = mutant.before_and_after
    name = mutant.statement.function_name
    diff = [f"- {line.strip()}" for line in before.split("\n")] + [f"+ {line.strip()}" for line in after.split("\n")]
    finding = Finding.of(
        rule_table.MUTANT_SURVIVED,
        f"No test notices this edit{f' to {name}' if name else ''}. Add one that fails with it.",
        path=mutant.source.path,
        line=mutant.line,
        subject=name,
        detail=one_line(after, 150),
    )
    return finding.model_copy(update={"diff": clip("\n".join(diff), 1000)})
