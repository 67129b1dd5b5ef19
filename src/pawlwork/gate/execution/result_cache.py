"""What checks showed on a base, kept so that the next verdict need not run them again."""

import hashlib
import os
import shutil
import time
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from pawlwork import __version__
from pawlwork.gate.execution.workdir import GateContext
from pawlwork.gate.gaps.network import reaches_services
from pawlwork.gate.observation import Observation
from pawlwork.gate.verdict import INCOMPLETE_TREE, Check
from pawlwork.toolchains.languages.python.environments import VIRTUAL_ENVIRONMENTS
from pawlwork.workspace.filesystem import remove_path, write_atomically

_FORMAT = 3
# Tests also depend on what no key can hold, such as the date and unpinned packages.
_LIFETIME_SECONDS = 86_400


class ResultCache:
    def __init__(self, around: GateContext, checks: Sequence[Check]) -> None:
        self._folder, confinement = _folder(around.sandbox_config.state_folder), around.sandbox_config
        checkout = around.repository.root
        self._reaches_services = reaches_services(confinement)
        search = [*map(Path, os.get_exec_path()), *(checkout / name / "bin" for name in VIRTUAL_ENVIRONMENTS)]
        installs = [*search, checkout / "node_modules"]
        installs += [each for folder in search for each in folder.parent.glob("lib/python3*/site-packages")]
        dependencies = [(str(path), path.stat().st_mtime_ns) for path in installs if os.path.isdir(path)]  # noqa: PTH112
        sandbox = (confinement.sandbox.name, confinement.network, confinement.host.variables, confinement.host.readable)
        # One check may build what the next one tests, so the project's checks are remembered together.
        together = [check for check in checks if check.kind == "check" and not check.subject and not check.is_new]
        commands = [around.setup, *(check.command for check in together)]
        self._conditions = (
            _FORMAT,
            __version__,
            str(checkout),
            commands,
            around.timeout,
            dependencies,
            sandbox,
            confinement.host_access.digest,
        )

    def _file(self, tree: str, check: Check) -> Path:
        key = hashlib.sha256(ascii((tree, check.command, self._conditions)).encode()).hexdigest()
        return self._folder / f"{key[:32]}.json"

    def recall(self, tree: str, check: Check) -> Observation | None:
        with suppress(OSError, ValueError):
            if _is_fresh(file := self._file(tree, check)):
                seen = Observation.model_validate_json(file.read_bytes())
                seen.result = seen.result.model_copy(update=dict(check))
                return seen if self._still_holds(seen) else None
        return None

    def _still_holds(self, seen: Observation) -> bool:
        """A service may have come back meanwhile."""
        has_skips = seen.skipped or (seen.tally and seen.tally.skipped)
        return not self._reaches_services or not (seen.has_failed or has_skips)

    def keep(self, tree: str, check: Check, seen: Observation) -> None:
        """A fault of the machine is not kept: it may be mended by the next run."""
        if seen.result.missing or any(each.rule in INCOMPLETE_TREE for each in seen.findings):
            return
        # Were a base that loads no test kept once its environment is mended, new failures would pass as old ones.
        if seen.cases and all(case.is_suite and case.outcome == "failed" for case in seen.cases.values()):
            return
        self._folder.mkdir(parents=True, exist_ok=True)
        for old in self._folder.iterdir():
            with suppress(OSError):
                if not _is_fresh(old):
                    old.unlink()
        file = self._file(tree, check)
        with suppress(OSError, ValueError):  # ValueError: a test's name is no valid Unicode.
            if seen.result.log != str(log := file.with_suffix(".log")):
                shutil.copyfile(seen.result.log, log)
            kept = seen.model_copy(update={"result": seen.result.model_copy(update={"log": str(log)})})
            write_atomically(file, kept.model_dump_json().encode(), self._folder)


def _folder(home: Path) -> Path:
    return home / "results"


def _is_fresh(file: Path) -> bool:
    return time.time() - file.stat().st_mtime < _LIFETIME_SECONDS


def clear_result_cache(home: Path) -> None:
    remove_path(_folder(home))
