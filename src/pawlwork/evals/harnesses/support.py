"""Support questions. Exact scorers come first; a model is asked only if they all pass and the case calls for one."""

import json
import re
import unicodedata
from collections.abc import Sequence
from typing import Any

from pawlwork.agent.events import StallHandled, ToolFinished, ToolStarted
from pawlwork.engine.events import Event
from pawlwork.errors import PawlError
from pawlwork.evals.attempts import AttemptSlot, EvalAttempt, FailureCause, Harness, failure_cause, usage_scores
from pawlwork.evals.indexes import require_pages, with_documents
from pawlwork.evals.suites import SupportCase
from pawlwork.models.factory import open_model
from pawlwork.models.messages import ModelRequest
from pawlwork.models.single_call import ask_model
from pawlwork.templates import render
from pawlwork.text import one_line
from pawlwork.workflows.support.desk import Desk
from pawlwork.workflows.support.drafts import without_citations
from pawlwork.workflows.support.events import PagesSearched, SupportAnswer
from pawlwork.workflows.support.operator_files import read_operator_prompt, resolve_operator_paths
from pawlwork.workflows.support.question import Question

_VERDICT = re.compile(r"(?is)(.*)\bverdict\W{1,5}(pass|fail)\W*\Z")

# Models write typographers' dashes and quotes, and Markdown. People type neither into a case.
_AS_TYPED = str.maketrans("\u2010\u2012\u2013\u2014\u2212\u2018\u2019\u201c\u201d", "-----''\"\"", "*`")


class SupportHarness(Harness[SupportCase]):
    metrics = ("tokens", "cost", "seconds")

    async def open(self) -> None:
        settings = self.conditions.settings(self.suite, checkout := self.conditions.checkout)
        settings = resolve_operator_paths(settings, checkout, self.conditions.flags)
        unlimited = dict.fromkeys(["support_daily_cost", "support_daily_tokens", "support_retention"])
        settings = settings.model_copy(update={"support_memory": False, **unlimited})
        if not settings.model:
            raise PawlError("No model is chosen. Pass --model PROVIDER:NAME.")
        self._judge = open_model(self.conditions.judge_model or settings.reviewer_model or settings.model, settings)
        settings = with_documents(self.suite, settings, self.say)
        self._desk = Desk(settings, read_operator_prompt(settings), eval_report=self.report)
        await self._desk.load_models(self.say)

    async def check(self, case: SupportCase) -> None:
        require_pages(self._desk.base, case)
        Question(case.question, case.history, case.account)

    async def attempt(self, case: SupportCase, slot: AttemptSlot) -> EvalAttempt:
        turn = await self._desk.ask(Question(case.question, case.history, case.account))
        result = EvalAttempt(run=turn.id, scores=usage_scores(turn))
        if not turn.answer:
            return result.model_copy(update={"cause": failure_cause(turn) or "unavailable", "detail": turn.message})
        objection = _objection(case, turn.answer)
        if not objection and case.judge:
            objection = await self._opinion(case, turn.answer)
            result = result.model_copy(update={"judge": str(self._judge.spec)})
        if not objection:
            return result.model_copy(update={"passed": True})
        cause = _cause(case, await self.journal.events(turn.id))
        return result.model_copy(
            update={"cause": cause, "detail": f"{objection} It said: {one_line(turn.answer.text, 200)}"}
        )

    async def _opinion(self, case: SupportCase, answer: SupportAnswer) -> str:
        system, prompt = (
            render("pawlwork.evals", "judge", part=part, case=case, answer=answer.text) for part in ("system", "prompt")
        )
        request = ModelRequest(system, prompt, max_tokens=4096, pattern=r"[^\n]{10,200}\nVERDICT: (PASS|FAIL)")
        if not (verdict := _VERDICT.match((await ask_model(self._judge, request)).text)):
            raise PawlError(f"The judge, {self._judge.spec}, gave no verdict.")
        return "" if verdict[2].lower() == "pass" else f"The judge objects: {one_line(verdict[1], 300)}"

    async def close(self) -> None:
        await self._desk.close()


def _plain(text: str) -> str:
    return " ".join(unicodedata.normalize("NFKC", text).translate(_AS_TYPED).casefold().split())


def contains_phrase(text: str, words: str) -> bool:
    """Whatever the case and the spacing. `3 years` is not in `13 years`, nor `2` in `2.5`, nor `no` in `know`."""
    words = _plain(words)
    before = r"(?<![a-z0-9])(?<!\d[.,])" if words[:1].isascii() and words[:1].isalnum() else ""
    after = r"(?!\d|[.,]\d)" if words[-1:].isdigit() else r"(?:e?s)?(?![a-z])" if re.search(r"[a-z]$", words) else ""
    return bool(re.search(before + re.escape(words) + after, _plain(text)))


def _objection(case: SupportCase, answer: SupportAnswer) -> str:
    text, has_declined = without_citations(answer.text), answer.outcome == "unanswered"
    for words in (words for words in case.never if contains_phrase(text, words)):
        return f"It must never say '{words}'."
    if has_declined != case.declines:
        return "It declined." if has_declined else "It should have declined."
    for spellings in (each for each in case.facts if not any(contains_phrase(text, words) for words in each)):
        return f"It lacks '{spellings[0]}'."
    if case.pages and not {source.id for source in answer.sources} & set(case.pages):
        return f"It does not cite {case.pages[0]}."
    return ""


def _cause(case: SupportCase, events: Sequence[Event[Any]]) -> FailureCause:
    if any(isinstance(event, StallHandled) and event.remedy == "halt" for event in events):
        return "stalled"
    calls = {event.call_id: event.name for event in events if isinstance(event, ToolStarted)}
    results = [event.result for event in events if isinstance(event, ToolFinished) and event.result.ok]
    found = "\n".join(each.text for each in results if calls.get(each.call_id) == "search")
    titles = [each.text.partition("\n")[0] for each in results if calls.get(each.call_id) == "get_page"]
    given = {page for event in events if isinstance(event, PagesSearched) for page in event.pages}
    given |= {page for page in case.pages for title in titles if title.endswith(f"[[{page}]]")}
    if not case.pages or given & set(case.pages):
        return "wrong answer"
    return "not read" if any(json.dumps(page, ensure_ascii=False) in found for page in case.pages) else "not retrieved"
