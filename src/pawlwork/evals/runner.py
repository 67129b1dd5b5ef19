"""Tries every case of a suite, side by side. Each result is written down at once, so a sitting can be taken up."""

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
from pathlib import Path
from typing import Any

from pawlwork.engine.journal import Journal
from pawlwork.engine.locks import lock_holder, try_lock
from pawlwork.errors import PawlError, TryLater, Unavailable
from pawlwork.evals.attempts import UNSCORED, AttemptSlot, EvalAttempt, EvalConditions, Harness
from pawlwork.evals.reports import reports_folder
from pawlwork.evals.suites import EvalCase, Suite, SuiteWorkflow
from pawlwork.extras import require_knowledge_extra
from pawlwork.home import state_folder
from pawlwork.text import one_line
from pawlwork.workflows.skills import render_skills

Results = dict[str, list[EvalAttempt]]


def harness_for(workflow: SuiteWorkflow) -> type[Harness[Any]]:
    """Each is imported only when it is used, since all but the first need the knowledge base's libraries."""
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


class _Ledger:
    """Lines of JSON. It exists only while its sitting is unfinished."""

    def __init__(self, file: Path) -> None:
        self.file, self.known = file, dict[str, Any]()
        for line in file.read_text("utf-8").split("\n") if file.exists() else ():
            with suppress(ValueError):  # A kill can cut the last one short.
                self.known |= json.loads(line)

    def note(self, key: str, value: object) -> None:
        self.known[key] = value
        with self.file.open("a", encoding="utf-8") as file:
            file.write(f"\n{json.dumps({key: value})}")


@dataclass
class EvalRunner:
    suite: Suite
    conditions: EvalConditions
    repeats: int = 1
    parallel: int = 1
    is_fresh: bool = False
    say: Callable[[str], None] = lambda line: None

    async def results(self) -> tuple[str, Results]:
        """With the id of their report."""
        with self._ledger() as ledger, closing(Journal(state_folder())) as journal:
            name, kind = ledger.known["report"], harness_for(self.suite.workflow)
            bench = kind(self.suite, self.conditions, journal, name, reports_folder() / name / "cases", self.say)
            await bench.open()
            if ledger.file.exists():
                self.say(f"Going on with the unfinished eval {name}. --fresh would start anew.")
            (reports_folder() / name).mkdir(parents=True, exist_ok=True)
            ledger.note("report", name)
            turn, results = asyncio.Semaphore(self.parallel), Results({case.id: [] for case in self.suite.cases})
            try:
                async with asyncio.TaskGroup() as group:
                    for case in self.suite.cases:
                        group.create_task(self._try_case(bench, ledger, case, turn, results))
            finally:
                await bench.close()
            if not any(each.cause == "unavailable" for attempts in results.values() for each in attempts):
                ledger.file.unlink()
            return name, results

    def unfinished_report_id(self) -> str | None:
        """The id of the report that the same command began. Without its folder, nothing could be taken up."""
        name = _Ledger(self._ledger_file()).known.get("report")
        return name if name and (reports_folder() / name).is_dir() else None

    @contextmanager
    def _ledger(self) -> Iterator[_Ledger]:
        file = self._ledger_file()
        if not (lock := try_lock(lock_file := file.with_suffix(".lock"))):
            raise PawlError(f"The same eval is running in {lock_holder(lock_file) or 'another process'}. Wait for it.")
        with lock:
            if self.is_fresh or not self.unfinished_report_id():
                file.unlink(missing_ok=True)
            stem = re.sub(r"[^a-z0-9]+", "-", self.suite.name.lower()).strip("-")[:40] or "suite"
            ledger = _Ledger(file)
            ledger.known.setdefault("report", f"{stem}-{time.strftime('%Y%m%d-%H%M%S')}-{secrets.token_hex(2)}")
            yield ledger

    def _ledger_file(self) -> Path:
        suite, conditions = self.suite, self.conditions
        settings = conditions.settings(suite, checkout := conditions.checkout)
        notes = render_skills(suite.workflow, settings, checkout or Path())
        facts = suite.file, suite.cases, suite.documents, settings, notes, conditions, self.repeats
        return state_folder() / "evals/unfinished" / hashlib.sha256(ascii(facts).encode()).hexdigest()[:20]

    async def _try_case(
        self, bench: Harness[Any], ledger: _Ledger, case: EvalCase, turn: asyncio.Semaphore, results: Results
    ) -> None:
        async with turn:
            fault = await _fault_of(bench, ledger, case)
            for number in range(self.repeats):
                key = f"{number} {case.id}"
                if known := ledger.known.get(f"attempt {key}"):
                    results[case.id].append(EvalAttempt.model_validate(known))
                    continue
                folder, on_start = bench.folder_of(case) / str(number + 1), partial(ledger.note, f"run {key}")
                slot = AttemptSlot(folder, ledger.known.get(f"run {key}"), on_start)
                attempt = EvalAttempt(cause="broken case", detail=fault) if fault else await _attempt(bench, case, slot)
                if attempt.cause not in UNSCORED:
                    ledger.note(f"attempt {key}", attempt.model_dump())
                results[case.id].append(attempt)
                done, total = sum(map(len, results.values())), len(results) * self.repeats
                self.say(f"{done:>{len(str(total))}}/{total}  {one_line(case.id, 60)}: {attempt.cause or 'passed'}")


async def _fault_of(bench: Harness[Any], ledger: _Ledger, case: EvalCase) -> str:
    try:
        if f"checked {case.id}" not in ledger.known:
            await bench.check(case)
            ledger.note(f"checked {case.id}", True)
    except (PawlError, OSError) as error:
        return one_line(bench.journal.redactor.mask(str(error)), 700)
    return ""


async def _attempt(bench: Harness[Any], case: EvalCase, slot: AttemptSlot) -> EvalAttempt:
    try:
        attempt = await bench.attempt(case, slot)
    except (PawlError, OSError, Unavailable, TryLater) as error:
        attempt = EvalAttempt(cause="unavailable", detail=str(error), run=slot.run)
    return attempt.model_copy(update={"detail": one_line(bench.journal.redactor.mask(attempt.detail), 700)})
