"""The harness for support questions. A model judges only if the exact checks pass and the case asks it to."""

import json
import re
import unicodedata
from collections.abc import Sequence
from typing import Any

from pawlwork.agent.events import ModelReplied, StallHandled, ToolFinished
from pawlwork.engine.events import Event
from pawlwork.errors import PawlError
from pawlwork.evals.attempts import EvalAttempt, FailureCause, failure_cause, usage_scores
from pawlwork.evals.harnesses.base import AttemptSlot, Harness
from pawlwork.evals.indexes import index_suite_documents, require_pages
from pawlwork.evals.suites import SupportCase
from pawlwork.models.factory import open_model
from pawlwork.models.messages import ModelRequest, ToolCall
from pawlwork.models.single_call import ask_model
from pawlwork.templates import render
from pawlwork.text import one_line
from pawlwork.workflows.support.desk import Desk
from pawlwork.workflows.support.drafts import without_citations
from pawlwork.workflows.support.events import PagesSearched, SupportAnswer
from pawlwork.workflows.support.operator_files import read_operator_prompt, resolve_operator_paths
from pawlwork.workflows.support.question import Question

_JUDGE_REPLY = re.compile(r"(?is)(?P<reason>.*)\bverdict\W{1,5}(?P<verdict>pass|fail)\W*\Z")
# Models write typographic dashes and quotes, and Markdown. People type neither into a case.
_TO_PLAIN_PUNCTUATION = str.maketrans("\u2010\u2012\u2013\u2014\u2212\u2018\u2019\u201c\u201d", "-----''\"\"", "*`")
_NO_MEMORY_OR_LIMITS = {
    "support_memory": False,
    "support_daily_cost": None,
    "support_daily_tokens": None,
    "support_retention": None,
}


class SupportHarness(Harness[SupportCase]):
    metrics = ("tokens", "cost", "seconds")

    async def open(self) -> None:
        conditions = self.conditions
        settings = conditions.settings(self.suite, conditions.checkout)
        settings = resolve_operator_paths(settings, conditions.checkout, conditions.flags)
        settings = settings.model_copy(update=_NO_MEMORY_OR_LIMITS)
        if not settings.model:
            raise PawlError("No model is chosen. Pass --model PROVIDER:NAME.")
        self._judge = open_model(conditions.judge_model or settings.reviewer_model or settings.model, settings)
        settings = index_suite_documents(self.suite, settings, self.log)
        self._desk = Desk(settings, read_operator_prompt(settings), eval_report=self.report_id)
        await self._desk.load_models(self.log)

    async def validate(self, case: SupportCase) -> None:
        require_pages(self._desk.base, case)
        Question(case.question, case.history, case.account)  # Raises if the question is not acceptable.

    async def attempt(self, case: SupportCase, slot: AttemptSlot) -> EvalAttempt:
        turn = await self._desk.ask(Question(case.question, case.history, case.account))
        scores = usage_scores(turn)
        if not turn.answer:
            cause = failure_cause(turn) or "unavailable"
            return EvalAttempt(cause=cause, detail=turn.message, run=turn.id, scores=scores)
        judge = None
        failure = _check_answer(case, turn.answer)
        if not failure and case.judge:
            judge = str(self._judge.spec)
            failure = await self._ask_judge(case, turn.answer)
        if not failure:
            return EvalAttempt(passed=True, run=turn.id, scores=scores, judge=judge)
        cause = _diagnose(case, await self.journal.events(turn.id))
        detail = f"{failure} It said: {one_line(turn.answer.text, 200)}"
        return EvalAttempt(cause=cause, detail=detail, run=turn.id, scores=scores, judge=judge)

    async def _ask_judge(self, case: SupportCase, answer: SupportAnswer) -> str:
        """Returns the judge's objection, or an empty string."""
        request = ModelRequest(
            render("pawlwork.evals", "judge", part="system", case=case, answer=answer.text),
            render("pawlwork.evals", "judge", part="prompt", case=case, answer=answer.text),
            max_tokens=4096,
            pattern=r"[^\n]{10,200}\nVERDICT: (PASS|FAIL)",
        )
        reply = await ask_model(self._judge, request)
        judgement = _JUDGE_REPLY.match(reply.text)
        if not judgement:
            raise PawlError(f"The judge, {self._judge.spec}, gave no verdict.")
        if judgement["verdict"].lower() == "pass":
            return ""
        return f"The judge objects: {one_line(judgement['reason'], 300)}"

    async def close(self) -> None:
        await self._desk.close()


def _check_answer(case: SupportCase, answer: SupportAnswer) -> str:
    """Returns the first way in which the answer fails the case's exact checks, or an empty string."""
    text = without_citations(answer.text)
    for phrase in case.never:
        if contains_phrase(text, phrase):
            return f"It must never say '{phrase}'."
    has_declined = answer.outcome == "unanswered"
    if has_declined and not case.declines:
        return "It declined."
    if case.declines and not has_declined:
        return "It should have declined."
    for spellings in case.facts:
        if not any(contains_phrase(text, spelling) for spelling in spellings):
            return f"It lacks '{spellings[0]}'."
    if case.pages and not any(source.id in case.pages for source in answer.sources):
        return f"It does not cite {case.pages[0]}."
    return ""


def contains_phrase(text: str, phrase: str) -> bool:
    """Ignores case and spacing. `3 years` is not in `13 years`, nor `2` in `2.5`, nor `no` in `know`."""
    phrase = _normalize(phrase)
    pattern = re.escape(phrase)
    if phrase[:1].isascii() and phrase[:1].isalnum():
        pattern = r"(?<![a-z0-9])(?<!\d[.,])" + pattern
    if phrase[-1:].isdigit():
        pattern += r"(?!\d|[.,]\d)"
    elif re.search(r"[a-z]$", phrase):
        pattern += r"(?:e?s)?(?![a-z])"  # A plural counts too.
    return bool(re.search(pattern, _normalize(text)))


def _normalize(text: str) -> str:
    text = unicodedata.normalize("NFKC", text).translate(_TO_PLAIN_PUNCTUATION)
    return " ".join(text.casefold().split())


def _diagnose(case: SupportCase, events: Sequence[Event[Any]]) -> FailureCause:
    if any(isinstance(event, StallHandled) and event.remedy == "halt" for event in events):
        return "stalled"
    retrieved, read = _pages_used(events)
    if not case.pages or read.intersection(case.pages):
        return "wrong answer"
    if retrieved.intersection(case.pages):
        return "not read"
    return "not retrieved"


def _pages_used(events: Sequence[Event[Any]]) -> tuple[set[str], set[str]]:
    """Returns the ids of the pages that searches found, and of those that the agent read."""
    calls: dict[str, ToolCall] = {}
    retrieved: set[str] = set()
    read = set()
    for event in events:
        if isinstance(event, PagesSearched):
            read.update(event.pages)
        elif isinstance(event, ModelReplied):
            calls |= {call.id: call for call in event.reply.calls}
        elif isinstance(event, ToolFinished) and event.result.ok and event.result.call_id in calls:
            call = calls[event.result.call_id]
            if call.name == "search":
                retrieved |= _search_results(event.result.text)
            elif call.name == "get_page":
                # The call may name the page by its title or its URL. The result's heading ends with its id.
                heading = event.result.text.partition("\n")[0]
                read.update(re.findall(r"\[\[(.+?)\]\]$", heading))
    return retrieved, read


def _search_results(tool_result: str) -> set[str]:
    try:
        results, _ = json.JSONDecoder().raw_decode(tool_result)
    except ValueError:  # The search found nothing.
        return set()
    return {result["id"] for result in results}
