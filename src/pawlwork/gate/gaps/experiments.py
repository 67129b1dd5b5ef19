"""Runs the base's failing and skipped tests again, with what the gate lacked. If one then differs, that was why."""

import hashlib
import os
import re
from collections.abc import Awaitable, Callable, Collection, Sequence
from contextlib import suppress
from typing import NamedTuple

from pawlwork.gate.gaps import advice
from pawlwork.gate.gaps import extras as checkout_extras
from pawlwork.gate.gaps.extras import Extra
from pawlwork.gate.gaps.network import Attempts, is_cut_off, listening_ports
from pawlwork.gate.gaps.source_scan import TestTexts
from pawlwork.gate.observation import Gap, Observation
from pawlwork.gate.runners import failures
from pawlwork.workspace.git.repository import Repository, TreeFiles
from pawlwork.workspace.host_access import HostAccess
from pawlwork.workspace.shell import SandboxConfig

# Runs the check on the base with this loan, on the tests of these names or else on all.
RunWith = Callable[[HostAccess, Collection[str]], Awaitable[tuple[Observation, Attempts]]]

_MOST_NAMED_TESTS = 200
_MOST_TRIED_SINGLY = 6
_MOST_NAMED = 3
_OFFLINE = re.compile(r"(?i)network|internet|\bo(n|ff)line|reach|connect|resolve|\bdns\b")


class _Difference(NamedTuple):
    changed: list[str]
    arrived: list[str]  # Tests that had no result at all.

    def __bool__(self) -> bool:
        return bool(self.changed or self.arrived)


class Experiments:
    def __init__(
        self,
        repository: Repository,
        confinement: SandboxConfig,
        base: TreeFiles,
        seen: Observation,
        doubtful: Sequence[str],
        files: Sequence[Extra],
    ) -> None:
        """`doubtful` are the tests of `seen` whose outcome could excuse the same outcome after the change."""
        self._repository = repository
        self._confinement = confinement
        self._seen = seen
        self._doubtful = doubtful
        self._texts = TestTexts(base, [seen.cases[test] for test in doubtful])
        has_doubts = bool(doubtful or (seen.tally and seen.tally.skipped))
        named = checkout_extras.named_by_tests(files, base) if seen.cases or seen.tally else []
        self._needs_all_tests = bool(named)
        self._extras = [*files, *checkout_extras.extra_variables(confinement, base)] if has_doubts else named
        self._may_connect = [test for test in doubtful if is_cut_off(confinement) and self._could_connect(test)]

    @property
    def key(self) -> str:
        """The same for as long as the experiments would show the same. Empty if there is nothing to try."""
        if not self._extras and not self._may_connect:
            return ""
        ports = listening_ports() if self._may_connect else []
        facts = (self._doubtful, [(extra, self._version_of(extra)) for extra in self._extras], ports)
        return hashlib.sha256(ascii(facts).encode()).hexdigest()

    async def gaps(self, run: RunWith) -> list[Gap]:
        gaps = await self._of_extras(run) if self._extras else []
        explained = {test for gap in gaps for test in gap.tests}
        for outcome in ("failed", "skipped"):
            tests = [t for t in self._may_connect if t not in explained and self._seen.outcome_of(t) == outcome]
            if tests:
                gaps += await self._of_the_network(run, tests)
        return gaps

    def _could_connect(self, test: str) -> bool:
        case = self._seen.cases[test]
        return case.outcome == "failed" or self._texts.speak_of_a_network(case)

    def _version_of(self, extra: Extra) -> object:
        if extra.is_variable:
            return os.environ.get(extra.name)
        with suppress(OSError):
            return (self._repository.root / extra.name).stat().st_mtime_ns
        return None

    async def _of_extras(self, run: RunWith) -> list[Gap]:
        lending = checkout_extras.lend(self._extras, self._repository, self._confinement)
        only = () if self._needs_all_tests else self._names(self._doubtful)
        difference = self._compared((await run(lending.loan, only))[0])
        gaps = await self._blame(run, difference) if difference else []
        for extra in lending.stand_ins:  # A test may fail on a stand-in just as it does without.
            tests = [test for test in self._seen.failing if test in self._doubtful and self._names_it(test, extra)]
            if tests:
                gaps.append(Gap(tests=tests, advice=extra.advice))
        return gaps

    def _names_it(self, test: str, extra: Extra) -> bool:
        return self._texts.name(self._seen.cases[test], extra.word)

    async def _blame(self, run: RunWith, difference: _Difference) -> list[Gap]:
        """Finds which of the extras made the difference. Those that the tests name are tried first."""
        sample = difference.changed[:_MOST_NAMED_TESTS]
        ranked = sorted(self._extras, key=lambda extra: not any(self._names_it(test, extra) for test in sample))
        gaps = []
        for extra in ranked[:_MOST_TRIED_SINGLY] if len(ranked) > 1 else []:
            loan = checkout_extras.lend([extra], self._repository, self._confinement).loan
            own = self._compared((await run(loan, () if difference.arrived else self._names(difference.changed)))[0])
            changed = [test for test in difference.changed if test in own.changed]
            arrived = difference.arrived if own.arrived else []
            if changed or arrived:
                gaps.append(Gap(tests=changed, unseen=arrived, advice=extra.advice))
                left = [test for test in difference.changed if test not in changed]
                difference = _Difference(left, [] if arrived else difference.arrived)
            if not difference:
                return gaps
        likely = ranked[:_MOST_NAMED]
        return gaps + [Gap(tests=difference.changed, unseen=difference.arrived, advice=e.advice) for e in likely]

    def _compared(self, lent: Observation) -> _Difference:
        seen = self._seen
        if seen.tally and lent.tally:
            runs_more = lent.tally.skipped < seen.tally.skipped or lent.tally.ran > seen.tally.ran
            return _Difference([], ["A test"] if runs_more else [])
        changed = [test for test in self._doubtful if self._differs(test, lent)]
        # Ids that vary from run to run are not more tests.
        gone = [test for test in seen.cases if test not in lent.cases and test not in changed]
        arrived = [test for test in lent.cases if test not in seen.cases]
        return _Difference(changed, arrived if len(arrived) > len(gone) and not changed else [])

    def _differs(self, test: str, lent: Observation) -> bool:
        before = self._seen.cases[test]
        after = lent.cases.get(test)
        if not after:  # A file that now loads, or a test that now has parameters. Else the run broke before it.
            news = [case for case in lent.cases.values() if case.id not in self._seen.cases]
            return any(
                before.may_contain(case) or (case.file, case.name) == (before.file, before.name) for case in news
            )
        if test in self._seen.wavering:
            return False
        is_another_failure = failures.error_kind(after.message) != failures.error_kind(before.message)
        return after.outcome != before.outcome or (after.outcome == "failed" and is_another_failure)

    async def _of_the_network(self, run: RunWith, tests: list[str]) -> list[Gap]:
        again, attempts = await run(self._confinement.host_access, self._names(tests))
        cases = [self._seen.cases[test] for test in tests]
        # Other tests may have tried, if the runner cannot be told which to run. Maven also tries by itself.
        is_certain = len(again.cases) <= 2 * len(tests)
        cases = [case for case in cases if (is_certain and case.file) or self._texts.speak_of_a_network(case)]
        failed = [case.id for case in cases if case.outcome == "failed"]
        # A test that is skipped for want of a server which this machine lacks too would not run in the checkout.
        offline = [case.id for case in cases if case.outcome == "failed" or _OFFLINE.search(self._texts.of(case))]
        gaps = [Gap(tests=[case.id for case in cases], advice=advice.for_port(port)) for port in attempts.ports]
        if attempts.went_outside:
            gaps.append(Gap(tests=offline, advice=advice.NO_NETWORK))
        if attempts.was_refused:
            gaps.append(Gap(tests=failed, advice=advice.NO_SERVER))
        return [gap for gap in gaps if gap.tests]

    def _names(self, tests: Sequence[str]) -> Collection[str]:
        names = {self._seen.cases[test].name for test in tests}
        return names if all(names) and len(names) <= _MOST_NAMED_TESTS else ()
