"""Attempts every case of a suite, in parallel. Each result is saved at once, so an interrupted eval can be resumed."""

import asyncio
import hashlib
import json
import re
import secrets
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Any

from pawlwork.engine.journal import Journal
from pawlwork.engine.locks import lock_holder, try_lock
from pawlwork.errors import PawlError, TryLater, Unavailable
from pawlwork.evals.attempts import UNSCORED, EvalAttempt, EvalConditions
from pawlwork.evals.harnesses.base import AttemptSlot, Harness
from pawlwork.evals.reports import reports_folder
from pawlwork.evals.suites import EvalCase, Suite, SuiteWorkflow
from pawlwork.extras import require_knowledge_extra
from pawlwork.home import state_folder
from pawlwork.text import one_line
from pawlwork.workflows.skills import render_skills

AttemptsByCase = dict[str, list[EvalAttempt]]

_MAX_DETAIL_LENGTH = 700


def harness_for(workflow: SuiteWorkflow) -> type[Harness[Any]]:
    """The harnesses are imported lazily, because all but the first need the `knowledge` extra."""
    if workflow == "repair":
        from pawlwork.evals.harnesses.repair import RepairHarness

        return RepairHarness
    require_knowledge_extra()
    if workflow == "support":
        from pawlwork.evals.harnesses.support import SupportHarness

        return SupportHarness
    if workflow == "sdk":
        from pawlwork.evals.harnesses.sdk import SdkHarness

        return SdkHarness
    from pawlwork.evals.harnesses.search import SearchHarness

    return SearchHarness


class _ProgressFile:
    """A key-value store in JSON Lines, which exists only while its eval is unfinished."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.entries: dict[str, Any] = {}
        if path.exists():
            for line in path.read_text("utf-8").split("\n"):
                with suppress(ValueError):  # A line is incomplete if the process was killed while writing it.
                    self.entries |= json.loads(line)

    def save(self, key: str, value: object) -> None:
        self.entries[key] = value
        with self.path.open("a", encoding="utf-8") as file:
            file.write(f"\n{json.dumps({key: value})}")


@dataclass
class EvalRunner:
    suite: Suite
    conditions: EvalConditions
    repeats: int = 1
    parallel: int = 1
    is_fresh: bool = False
    log: Callable[[str], None] = lambda line: None

    async def run(self) -> tuple[str, AttemptsByCase]:
        """Returns the id for the report, and the attempts."""
        with self._open_progress() as progress, closing(Journal(state_folder())) as journal:
            report_id = progress.entries.get("report") or self._new_report_id()
            folder = reports_folder() / report_id
            harness_class = harness_for(self.suite.workflow)
            harness = harness_class(self.suite, self.conditions, journal, report_id, folder / "cases", self.log)
            await harness.open()
            if progress.path.exists():
                self.log(f"Going on with the unfinished eval {report_id}. --fresh would start anew.")
            folder.mkdir(parents=True, exist_ok=True)
            progress.save("report", report_id)
            try:
                attempts = await self._run_cases(harness, progress)
            finally:
                await harness.close()
            # The file is kept if something was unavailable, so that the same command retries those attempts.
            if all(attempt.cause != "unavailable" for attempt in chain.from_iterable(attempts.values())):
                progress.path.unlink()
            return report_id, attempts

    def unfinished_report_id(self) -> str | None:
        """Returns the id of the report that the same command began. Without its folder, it cannot be resumed."""
        report_id: str | None = _ProgressFile(self._progress_path()).entries.get("report")
        if report_id and (reports_folder() / report_id).is_dir():
            return report_id
        return None

    def _new_report_id(self) -> str:
        stem = re.sub(r"[^a-z0-9]+", "-", self.suite.name.lower()).strip("-")[:40] or "suite"
        return f"{stem}-{time.strftime('%Y%m%d-%H%M%S')}-{secrets.token_hex(2)}"

    @contextmanager
    def _open_progress(self) -> Iterator[_ProgressFile]:
        path = self._progress_path()
        lock_path = path.with_suffix(".lock")
        lock = try_lock(lock_path)
        if not lock:
            raise PawlError(f"The same eval is running in {lock_holder(lock_path) or 'another process'}. Wait for it.")
        with lock:
            if self.is_fresh or not self.unfinished_report_id():
                path.unlink(missing_ok=True)
            yield _ProgressFile(path)

    def _progress_path(self) -> Path:
        """The file's name is a hash of everything that can affect a result."""
        suite = self.suite
        conditions = self.conditions
        settings = conditions.settings(suite, conditions.checkout)
        notes = render_skills(suite.workflow, settings, conditions.checkout or Path())
        inputs = (suite.file, suite.cases, suite.documents, settings, notes, conditions, self.repeats)
        return state_folder() / "evals/unfinished" / hashlib.sha256(ascii(inputs).encode()).hexdigest()[:20]

    async def _run_cases(self, harness: Harness[Any], progress: _ProgressFile) -> AttemptsByCase:
        attempts: AttemptsByCase = {case.id: [] for case in self.suite.cases}
        slots = asyncio.Semaphore(self.parallel)

        async def run_case(case: EvalCase) -> None:
            async with slots:
                case_error = await _validate_case(harness, progress, case)
                for index in range(self.repeats):
                    saved = progress.entries.get(f"attempt {index} {case.id}")
                    if saved:
                        attempts[case.id].append(EvalAttempt.model_validate(saved))
                        continue
                    if case_error:
                        attempt = EvalAttempt(cause="broken case", detail=case_error)
                    else:
                        attempt = await _attempt_case(harness, progress, case, index)
                    attempts[case.id].append(attempt)
                    self._log_attempt(case, attempt, done=sum(map(len, attempts.values())))

        async with asyncio.TaskGroup() as group:
            for case in self.suite.cases:
                group.create_task(run_case(case))
        return attempts

    def _log_attempt(self, case: EvalCase, attempt: EvalAttempt, done: int) -> None:
        total = str(len(self.suite.cases) * self.repeats)
        self.log(f"{done:>{len(total)}}/{total}  {one_line(case.id, 60)}: {attempt.cause or 'passed'}")


async def _validate_case(harness: Harness[Any], progress: _ProgressFile, case: EvalCase) -> str:
    """Returns what is wrong with the case, or an empty string."""
    key = f"checked {case.id}"
    if key in progress.entries:
        return ""
    try:
        await harness.validate(case)
        progress.save(key, True)
    except (PawlError, OSError) as error:
        return _safe_detail(harness, str(error))
    return ""


async def _attempt_case(harness: Harness[Any], progress: _ProgressFile, case: EvalCase, index: int) -> EvalAttempt:
    run_key = f"run {index} {case.id}"
    slot = AttemptSlot(
        folder=harness.folder_of(case) / str(index + 1),
        run=progress.entries.get(run_key),
        on_start=partial(progress.save, run_key),
    )
    try:
        attempt = await harness.attempt(case, slot)
    except (PawlError, OSError, Unavailable, TryLater) as error:
        attempt = EvalAttempt(cause="unavailable", detail=str(error), run=slot.run)
    attempt = attempt.model_copy(update={"detail": _safe_detail(harness, attempt.detail)})
    if attempt.cause not in UNSCORED:
        progress.save(f"attempt {index} {case.id}", attempt.model_dump())
    return attempt


def _safe_detail(harness: Harness[Any], text: str) -> str:
    return one_line(harness.journal.redactor.mask(text), _MAX_DETAIL_LENGTH)
