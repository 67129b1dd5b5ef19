"""Caches what checks showed on a base, so that the next verdict need not run them again."""

import hashlib
import os
import shutil
import time
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from pawlwork import __version__
from pawlwork.gate.check import Check
from pawlwork.gate.context import GateContext
from pawlwork.gate.gaps.network import can_reach_services
from pawlwork.gate.observation import Observation
from pawlwork.toolchains.commands import usual_spelling
from pawlwork.toolchains.detection import package_folders
from pawlwork.workspace.filesystem import remove_path, write_atomically

_FORMAT = 8
# Tests also depend on things that no key can capture, such as the date and unpinned packages.
_LIFETIME_SECONDS = 86_400


class ResultCache:
    def __init__(self, context: GateContext, checks: Sequence[Check]) -> None:
        self._folder = cache_folder(context.sandbox_config.state_folder)
        self._can_reach_services = can_reach_services(context.sandbox_config)
        self._conditions = run_conditions(context, checks)

    def load(self, tree: str, check: Check) -> Observation | None:
        try:
            file = self._file(tree, check)
            if not is_fresh(file):
                return None
            observation = Observation.model_validate_json(file.read_bytes())
        except (OSError, ValueError):
            return None

        observation.result = observation.result.model_copy(update=dict(check))
        has_skips = observation.skipped or observation.has_counted_skips
        if self._can_reach_services and (observation.has_failed or has_skips):
            return None  # A service that was down may have come back.
        return observation

    def save(self, tree: str, check: Check, observation: Observation) -> None:
        if _may_be_the_machines_fault(observation):
            return
        self._folder.mkdir(parents=True, exist_ok=True)
        self._remove_expired_files()

        file = self._file(tree, check)
        log = file.with_suffix(".log")
        with suppress(OSError, ValueError):  # ValueError means that a test's name is not valid Unicode.
            if observation.result.log != str(log):
                shutil.copyfile(observation.result.log, log)
            result = observation.result.model_copy(update={"log": str(log)})
            stored = observation.model_copy(update={"result": result})
            write_atomically(file, stored.model_dump_json().encode(), self._folder)

    def load_choice(self, tree: str, check: Check) -> str | None:
        """The command that an earlier verdict chose in place of this detected check's."""
        file = self._file(tree, check).with_suffix(".choice")
        with suppress(OSError):
            return file.read_text(encoding="utf-8") if is_fresh(file) else None
        return None

    def save_choice(self, tree: str, check: Check, command: str) -> None:
        self._folder.mkdir(parents=True, exist_ok=True)
        write_atomically(self._file(tree, check).with_suffix(".choice"), os.fsencode(command), self._folder)

    def _file(self, tree: str, check: Check) -> Path:
        key = hashlib.sha256(ascii((tree, usual_spelling(check.command), self._conditions)).encode()).hexdigest()
        return self._folder / f"{key[:32]}.json"

    def _remove_expired_files(self) -> None:
        for file in self._folder.iterdir():
            with suppress(OSError):
                if not is_fresh(file):
                    file.unlink()


def clear_result_cache(home: Path) -> None:
    remove_path(cache_folder(home))


def run_conditions(context: GateContext, checks: Sequence[Check]) -> list[object]:
    """Everything apart from the tree and the command that a result depends on."""
    checkout = context.repository.root
    config = context.sandbox_config
    # One check may build what the next one tests, so the project's checks are cached as a group.
    project_checks = [check for check in checks if check.kind == "check" and not check.subject and not check.is_new]
    return [
        _FORMAT,
        __version__,
        str(checkout),
        context.setup,
        context.planned_setup if context.sets_up_base_as_planned else None,
        [check.command for check in project_checks],
        context.timeout,
        _installation_times(context),
        config.sandbox.name,
        config.network,
        config.host.variables,
        config.host.readable,
        config.host_access.digest,
    ]


def _installation_times(context: GateContext) -> list[tuple[str, int]]:
    """When each folder of programs or packages last changed."""
    folders = [Path(folder) for folder in os.get_exec_path()]
    for project_folder in context.project_folders:
        folders += package_folders(context.repository.root / project_folder)
    return [(str(folder), folder.stat().st_mtime_ns) for folder in folders if os.path.isdir(folder)]  # noqa: PTH112


def _may_be_the_machines_fault(observation: Observation) -> bool:
    """Such a result is not cached, because the user may fix the fault before the next verdict."""
    if observation.result.missing:
        return True
    if any(finding.definition.means_incomplete_tree for finding in observation.findings):
        return True
    # If a base that loads no test were still cached after the fix, new failures would count as old ones.
    cases = observation.cases.values()
    return bool(cases) and all(case.is_suite and case.outcome == "failed" for case in cases)


def cache_folder(home: Path) -> Path:
    return home / "results"


def is_fresh(file: Path) -> bool:
    return time.time() - file.stat().st_mtime < _LIFETIME_SECONDS
