"""Caches verdicts, so that a tree that has not changed is not judged again."""

import hashlib
import os
import re
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from pawlwork.gate import untracked_files
from pawlwork.gate.check import Check
from pawlwork.gate.context import GateContext
from pawlwork.gate.execution.result_cache import cache_folder, is_fresh, run_conditions
from pawlwork.gate.gaps.extras import may_affect_tests
from pawlwork.gate.gaps.network import can_reach_services
from pawlwork.gate.verdict import Verdict
from pawlwork.workspace.filesystem import write_atomically

_ABSOLUTE_PATH = re.compile(r"""(^|[\s"'=])(/(?!dev/)|~/)""")


class VerdictCache:
    def __init__(self, context: GateContext, checks: Sequence[Check], request: object) -> None:
        """`request` is the tree, with all else that the gate was asked."""
        config = context.sandbox_config
        commands = [context.setup or "", *(check.command for check in checks)]
        # What lies outside the tree may change unseen.
        self._is_usable = not (
            can_reach_services(config) or config.host.requested or any(map(_ABSOLUTE_PATH.search, commands))
        )
        inputs = [request, context.base, context.planned_setup, context.reruns, context.pool, config.limits]
        if self._is_usable:
            inputs += [run_conditions(context, checks), _outside_the_tree(context)]
        self._folder = cache_folder(config.state_folder)
        self._file = self._folder / f"{hashlib.sha256(ascii(inputs).encode()).hexdigest()[:32]}.verdict"

    def load(self) -> Verdict | None:
        with suppress(OSError, ValueError):
            if self._is_usable and is_fresh(self._file):
                verdict = Verdict.model_validate_json(self._file.read_bytes())
                if all(Path(check.log).exists() for check in verdict.checks):
                    return verdict
        return None

    def save(self, verdict: Verdict) -> None:
        if self._is_usable and _would_be_the_same_again(verdict):
            self._folder.mkdir(parents=True, exist_ok=True)
            with suppress(OSError, ValueError):  # ValueError means that a test's name is not valid Unicode.
                write_atomically(self._file, verdict.model_dump_json().encode(), self._folder)


def _outside_the_tree(context: GateContext) -> list[object]:
    """The checkout's other files and the shell's variables decide what counts as missing evidence."""
    repository = context.repository
    changed_at = {}
    for path in [*untracked_files.ignored_paths(repository), *untracked_files.uncommitted_paths(repository)]:
        with suppress(OSError):
            changed_at[path] = (repository.root / path).stat().st_mtime_ns
    variables = sorted((name, value) for name, value in os.environ.items() if may_affect_tests(name))
    return [changed_at, variables]


def _would_be_the_same_again(verdict: Verdict) -> bool:
    """A verdict that the machine or chance may have decided is not kept, since the user may mend that and try again."""
    if verdict.tests.flaky or verdict.tests.still_failing:
        return False
    if any(finding.definition.is_hint or finding.definition.means_incomplete_tree for finding in verdict.findings):
        return False
    return all(check.passed or (check.exit_code and check.judged_by != "exit status") for check in verdict.checks)
