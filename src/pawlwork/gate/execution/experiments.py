"""Reruns the base's failing and skipped tests with what the sandbox lacked. If a result changes, that was the cause."""

import hashlib
import os
import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass

from pawlwork.gate.check import Check
from pawlwork.gate.context import GateContext
from pawlwork.gate.execution.tree_runner import MAX_SELECTED_TESTS, ExperimentResult, TreeRunner, selectable_tests
from pawlwork.gate.gaps import advice
from pawlwork.gate.gaps.extras import Extra, extra_variables, extras_named_by_tests, provide_extras
from pawlwork.gate.gaps.network import has_only_private_loopback, listening_ports
from pawlwork.gate.gaps.source_scan import TestSources
from pawlwork.gate.observation import Gap, Observation
from pawlwork.gate.runners import failures
from pawlwork.toolchains.results import CaseResult
from pawlwork.workspace.host_access import HostAccess

_MAX_EXTRAS_TRIED_ALONE = 6
_MAX_EXTRAS_GUESSED = 3
_MENTIONS_BEING_OFFLINE = re.compile(r"(?i)network|internet|\bo(n|ff)line|reach|connect|resolve|\bdns\b")


@dataclass(frozen=True)
class _Difference:
    """How an experiment's results differ from the base's."""

    changed: list[str]
    appeared: list[str]  # Tests that had no result at all.

    @property
    def is_empty(self) -> bool:
        return not self.changed and not self.appeared


class GapExperiments:
    """For one check. `observation` is what it showed on the base."""

    def __init__(
        self,
        context: GateContext,
        runner: TreeRunner,
        check: Check,
        observation: Observation,
        extra_files: Sequence[Extra],
    ) -> None:
        self._repository = context.repository
        self._sandbox_config = context.sandbox_config
        self._base_tree = context.base_tree
        self._runner = runner
        self._check = check
        self._base = observation

        # The tests whose outcome on the base could excuse the same outcome after the change.
        self._excusing_tests = observation.skipped
        if observation.result.passed or not check.required:
            self._excusing_tests = [*observation.failing, *observation.skipped]

        base_files = self._repository.files(self._base_tree)
        self._sources = TestSources(base_files, [observation.cases[test] for test in self._excusing_tests])

        named_extras = []
        if observation.cases or observation.tally:
            named_extras = extras_named_by_tests(extra_files, base_files)
        self._must_run_all_tests = bool(named_extras)
        self._extras = named_extras
        if self._excusing_tests or observation.has_counted_skips:
            self._extras = [*extra_files, *extra_variables(self._sandbox_config, base_files)]

        self._network_tests = []
        if has_only_private_loopback(self._sandbox_config):
            self._network_tests = [test for test in self._excusing_tests if self._may_need_network(test)]

    def cache_key(self) -> str:
        """It stays the same for as long as the experiments would show the same. Empty if there is nothing to try."""
        if not self._extras and not self._network_tests:
            return ""
        ports = listening_ports() if self._network_tests else []
        versions = [(extra, self._version_of(extra)) for extra in self._extras]
        inputs = (self._excusing_tests, versions, ports)
        return hashlib.sha256(ascii(inputs).encode()).hexdigest()

    async def find_gaps(self) -> list[Gap]:
        gaps = []
        if self._extras:
            gaps += await self._try_extras()

        explained: set[str] = set()
        for gap in gaps:
            explained.update(gap.tests)
        unexplained = [test for test in self._network_tests if test not in explained]

        for outcome in ("failed", "skipped"):
            tests = [test for test in unexplained if self._base.outcome_of(test) == outcome]
            if tests:
                gaps += await self._watch_network(tests)
        return gaps

    async def _try_extras(self) -> list[Gap]:
        """Runs once with all the extra files and variables, and only then looks for the ones that matter."""
        provided = provide_extras(self._extras, self._repository, self._sandbox_config)
        only = () if self._must_run_all_tests else self._selection(self._excusing_tests)
        experiment = await self._run(provided.host_access, only)
        difference = self._compare(experiment.observation)

        gaps = []
        if not difference.is_empty:
            gaps += await self._attribute_to_extras(difference)

        # A test may fail with a placeholder just as it does with nothing, so naming the extra is enough.
        failing = [test for test in self._base.failing if test in self._excusing_tests]
        for extra in provided.placeholders:
            tests = [test for test in failing if self._mentions(test, extra)]
            if tests:
                gaps.append(Gap(tests=tests, advice=extra.advice))
        return gaps

    async def _attribute_to_extras(self, difference: _Difference) -> list[Gap]:
        """Finds out which extras made the difference. Those that the tests mention are tried first."""
        sample = difference.changed[:MAX_SELECTED_TESTS]

        def is_unmentioned(extra: Extra) -> bool:
            return not any(self._mentions(test, extra) for test in sample)

        ranked = sorted(self._extras, key=is_unmentioned)
        tried_alone = ranked[:_MAX_EXTRAS_TRIED_ALONE] if len(ranked) > 1 else []

        gaps = []
        unexplained = difference
        for extra in tried_alone:
            explained = await self._part_explained_by(extra, unexplained)
            if explained.is_empty:
                continue
            gaps.append(Gap(tests=explained.changed, missing_tests=explained.appeared, advice=extra.advice))
            unexplained = _Difference(
                changed=[test for test in unexplained.changed if test not in explained.changed],
                appeared=[] if explained.appeared else unexplained.appeared,
            )
            if unexplained.is_empty:
                return gaps

        for extra in ranked[:_MAX_EXTRAS_GUESSED]:
            gaps.append(Gap(tests=unexplained.changed, missing_tests=unexplained.appeared, advice=extra.advice))
        return gaps

    async def _part_explained_by(self, extra: Extra, difference: _Difference) -> _Difference:
        host_access = provide_extras([extra], self._repository, self._sandbox_config).host_access
        only = () if difference.appeared else self._selection(difference.changed)
        experiment = await self._run(host_access, only)
        effect = self._compare(experiment.observation)
        return _Difference(
            changed=[test for test in difference.changed if test in effect.changed],
            appeared=difference.appeared if effect.appeared else [],
        )

    def _compare(self, experiment: Observation) -> _Difference:
        base = self._base
        if base.tally and experiment.tally:
            runs_more = experiment.tally.skipped < base.tally.skipped or experiment.tally.ran > base.tally.ran
            return _Difference([], ["A test"] if runs_more else [])

        changed = [test for test in self._excusing_tests if self._has_changed(test, experiment)]
        if changed:
            return _Difference(changed, [])

        # Ids that vary from run to run do not count as more tests.
        vanished = [test for test in base.cases if test not in experiment.cases]
        appeared = [test for test in experiment.cases if test not in base.cases]
        if len(appeared) > len(vanished):
            return _Difference([], appeared)
        return _Difference([], [])

    def _has_changed(self, test: str, experiment: Observation) -> bool:
        before = self._base.cases[test]
        after = experiment.cases.get(test)
        if not after:
            return self._was_replaced(before, experiment)
        if test in self._base.flaky:
            return False
        if after.outcome != before.outcome:
            return True
        return after.outcome == "failed" and failures.error_kind(after.message) != failures.error_kind(before.message)

    def _was_replaced(self, before: CaseResult, experiment: Observation) -> bool:
        """True for a file that now loads, or a test that now has parameters. Otherwise the run broke before it."""
        for case in experiment.cases.values():
            if case.id in self._base.cases:
                continue
            if before.may_contain(case) or (case.file == before.file and case.name == before.name):
                return True
        return False

    async def _watch_network(self, tests: list[str]) -> list[Gap]:
        experiment = await self._run(self._sandbox_config.host_access, self._selection(tests))
        attempts = experiment.connection_attempts

        # If the runner cannot select tests, others may have made the attempts. Maven also connects by itself.
        ran_only_these = len(experiment.observation.cases) <= 2 * len(tests)
        suspects = []
        for test in tests:
            case = self._base.cases[test]
            if (ran_only_these and case.file) or self._sources.mentions_network(case):
                suspects.append(case)

        gaps = []
        for port in attempts.ports:
            gaps.append(Gap(tests=[case.id for case in suspects], advice=advice.for_port(port)))
        if attempts.tried_outside:
            offline = [case.id for case in suspects if self._blames_being_offline(case)]
            gaps.append(Gap(tests=offline, advice=advice.NO_NETWORK))
        if attempts.was_refused:
            failed = [case.id for case in suspects if case.outcome == "failed"]
            gaps.append(Gap(tests=failed, advice=advice.NO_SERVER))
        return [gap for gap in gaps if gap.tests]

    def _blames_being_offline(self, case: CaseResult) -> bool:
        """A test that is skipped for lack of a server that this machine lacks too would not run in the checkout."""
        return case.outcome == "failed" or bool(_MENTIONS_BEING_OFFLINE.search(self._sources.text_of(case)))

    def _may_need_network(self, test: str) -> bool:
        case = self._base.cases[test]
        return case.outcome == "failed" or self._sources.mentions_network(case)

    def _mentions(self, test: str, extra: Extra) -> bool:
        return self._sources.mentions(self._base.cases[test], extra.name_in_code)

    def _version_of(self, extra: Extra) -> str | int | None:
        if extra.is_variable:
            return os.environ.get(extra.name)
        try:
            return (self._repository.root / extra.name).stat().st_mtime_ns
        except OSError:
            return None

    def _selection(self, tests: Sequence[str]) -> Collection[CaseResult]:
        return selectable_tests([self._base.cases[test] for test in tests])

    async def _run(self, host_access: HostAccess, only: Collection[CaseResult]) -> ExperimentResult:
        return await self._runner.run_experiment(self._base_tree, self._check, host_access, only)
