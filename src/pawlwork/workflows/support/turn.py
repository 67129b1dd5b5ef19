"""One turn: the agent loop with the support agent's tools, the check of its draft, and the handover."""

import asyncio
import re
import time
from collections.abc import Awaitable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import Any

from pawlwork.agent.events import AnswerRejected, Brief, ModelReplied
from pawlwork.agent.loop import BuiltinAgent
from pawlwork.agent.role import Audience, Role
from pawlwork.agent.tools import Tool
from pawlwork.config.settings import Settings
from pawlwork.engine.run import Run
from pawlwork.errors import PawlError, ToolError, Unavailable
from pawlwork.knowledge.answers.passages import Passage, likeliest_source
from pawlwork.knowledge.answers.source_facts import SourceFacts
from pawlwork.knowledge.search.terms import extract_terms
from pawlwork.models.messages import BYTES_PER_TOKEN, ModelReply, ModelTurn, OnText
from pawlwork.models.model import Model
from pawlwork.templates import render
from pawlwork.workflows.support.checker import DraftChecker
from pawlwork.workflows.support.declining import apologizes, asks_for_a_person
from pawlwork.workflows.support.drafts import NO_ANSWER, AnswerDraft, find_page_id, read_draft
from pawlwork.workflows.support.events import AnswerChecked, AnswerOutcome, PagesSearched, SupportAnswer, TurnState
from pawlwork.workflows.support.extensions import Extensions
from pawlwork.workflows.support.follow_ups import is_follow_up
from pawlwork.workflows.support.grounding import is_grounded
from pawlwork.workflows.support.handover import HandoverFailed, HandoverWebhook
from pawlwork.workflows.support.memory import CustomerMemory
from pawlwork.workflows.support.open_turns import CustomerErased, OpenTurns
from pawlwork.workflows.support.phrases import phrases_for
from pawlwork.workflows.support.question import Question, shorten_history
from pawlwork.workflows.support.retrieved_pages import RetrievedPages
from pawlwork.workflows.support.rules import DraftContext, collect_source_facts, find_unsupported_facts
from pawlwork.workflows.support.tools import CheckDraft, GetPage, Remember, Search

AGENT_CONVERSATION = "answer"  # The checker's conversations have other names.
_MAX_REJECTIONS = 2
_QUESTION_MARK = re.compile("[?\uff1f\u061f]")
_SMALL_TALK = (
    "hi hello hey good morning evening thanks thank you so very much lot ok okay great bye 你好 您好 谢谢 再见"
)
_HISTORY_TOKENS = 6000
_SMALL_MODEL_HISTORY_TOKENS = 150


@dataclass(frozen=True)
class TurnResources:
    """What all turns of a `Desk` share."""

    settings: Settings
    model: Model
    checker_model: Model
    operator_prompt: str
    memory: CustomerMemory
    open_turns: OpenTurns
    webhook: HandoverWebhook | None
    extensions: Extensions


class SupportTurn:
    def __init__(
        self, resources: TurnResources, run: Run[TurnState], question: Question, pages: RetrievedPages
    ) -> None:
        self._resources = resources
        self._settings = resources.settings
        self._run = run
        self._question = question
        self._pages = pages
        self._agent = BuiltinAgent(run, resources.model)
        self._checker = DraftChecker(run, resources.checker_model)
        self._remembered_customer = question.customer if self._settings.support_memory else None
        self._customer_notes: list[str] = []
        self._instructions = ""
        self._passages: list[Passage] = []  # Only for a model that did not search for itself.
        self._operator_tool_results: list[str] = []
        # What the agent has had checked through its tool: the latest verdict on each draft, and the latest draft.
        self._verdicts_by_draft: dict[str, AnswerChecked] = {}
        self._last_submitted_draft = ""

    async def answer(self, page_languages: Sequence[str], on_text: OnText) -> SupportAnswer:
        if self._remembered_customer:
            self._customer_notes = await asyncio.to_thread(self._resources.memory.notes_on, self._remembered_customer)
        if self._resources.model.spec.runs_locally and self._is_more_than_small_talk():
            await self._search_for_the_model()  # Such a model guesses before it searches, and then keeps to its guess.
        role = Role(
            "support agent",
            partial(self._write_brief, page_languages),
            self._tools(),
            settings=self._settings.model_copy(update={"max_steps": self._settings.support_max_steps}),
            mask=self._run.journal.redactor.mask,
            must_end_with_text=True,
            before_text_mode=self._search_for_the_model,
            cut_off_remark=render(__package__, "cut_off"),
            after_step=self._after_step,
            on_text=on_text,
        )
        draft = await self._get_accepted_draft(role)
        if not draft:
            apology = phrases_for(self._question)["no_answer"]
            return await self._hand_over(SupportAnswer(text=apology, outcome="unanswered"))

        if self._is_a_bare_apology(draft):
            draft = draft._replace(declines=True)
        sources = [self._pages.cited_source(page_id, draft.text) for page_id in self._source_pages(draft)]
        answer = SupportAnswer(text=draft.text, outcome=self._outcome(draft, bool(sources)), sources=sources)
        if answer.outcome == "unanswered":
            return await self._hand_over(answer)
        return answer

    async def _get_accepted_draft(self, role: Role) -> AnswerDraft | None:
        """Run the agent until a draft passes the checks. Return None if it gives none, or runs out of attempts."""
        while True:
            result = await self._agent.perform(role, AGENT_CONVERSATION)
            draft = self._complete_draft("" if result.fault else result.text)
            if not draft.text and any(reply.cut_off for reply in self._agent_replies()[-1:]):
                # The pages may well hold the answer, so this is a failure and no gap.
                raise Unavailable("The model's reply was cut off at the length limit.")
            if not draft.text:
                await self._run.note(f"The model {result.fault or 'wrote no answer'}.", "detail")
                return None
            if self._is_made_up(draft):
                await self._run.note("No passage bears the draft out, so it is withheld.", "detail")
                return None

            if self._settings.support_check_answers == "always":
                verdict = await self._run_checker(draft, self._source_pages(draft))
            elif self._has_failed_the_checker(draft):
                return None
            else:
                verdict = await self._check_figures_and_links(draft)
            if not verdict.problems:
                return draft

            if verdict.is_broken or not self._can_try_again(role):
                return None
            feedback = _render_verdict(verdict, is_final=True)
            await self._run.record(AnswerRejected(conversation=AGENT_CONVERSATION, text=feedback))

    async def _after_step(self, step: ModelTurn) -> None:
        self._stop_if_erased()
        await self._resources.extensions.run_hooks(self._run.state.id, self._question, step)

    def _is_erased(self) -> bool:
        return bool(self._question.customer) and self._run.state.id not in self._resources.open_turns

    def _stop_if_erased(self) -> None:
        if self._is_erased():
            raise CustomerErased

    def _is_more_than_small_talk(self) -> bool:
        text = self._question.text
        terms = set(extract_terms(text, is_query=True)) - set(extract_terms(_SMALL_TALK))
        return bool(terms or _QUESTION_MARK.search(text))

    def _is_made_up(self, draft: AnswerDraft) -> bool:
        """A small model would rather invent an answer than decline, and cites a page for it all the same."""
        spec = self._resources.model.spec
        if spec.is_small:
            return not self._source_pages(draft)
        if not spec.runs_locally or not self._passages or self._operator_tool_results:
            return False
        return not is_grounded(draft, self._question.text, self._pages, self._question.account_text)

    def _can_try_again(self, role: Role) -> bool:
        has_steps_left = len(self._agent_replies()) < role.settings.max_steps
        has_rejections_left = len(self._run.recorded(AnswerRejected)) < _MAX_REJECTIONS
        return has_steps_left and has_rejections_left and self._agent.uses_tools

    async def _hand_over(self, answer: SupportAnswer) -> SupportAnswer:
        phrases = phrases_for(self._question)
        link = self._settings.support_handover
        sentences = []
        if await self._send_to_webhook():
            sentences.append(phrases["passed_on"])
        if link and link not in answer.text:
            sentences.append(f"{phrases['link']} {link}")
        text = f"{answer.text}\n\n{' '.join(sentences)}".strip()
        return answer.model_copy(update={"text": text, "handover": link})

    async def _send_to_webhook(self) -> bool:
        """Return whether the question arrived."""
        if not self._resources.webhook:
            return False
        self._stop_if_erased()
        try:
            await self._resources.webhook.send_unanswered(self._question, self._run.state.id)
        except HandoverFailed as error:
            await self._run.note(str(error))
            return False
        return True

    # The prompt and the tools

    def _write_brief(self, page_languages: Sequence[str], audience: Audience, room: int) -> Brief:
        question = self._question
        is_small = self._resources.model.spec.is_small
        values = {"has_tools": audience == "tools", "is_small": is_small, "no_answer": NO_ANSWER}
        self._instructions = render(
            __package__, "agent", operator=self._resources.operator_prompt, languages=page_languages, **values
        )
        about_customer = render(__package__, "customer", account=question.account_text, notes=self._customer_notes)
        history_tokens = _SMALL_MODEL_HISTORY_TOKENS if is_small else min(_HISTORY_TOKENS, room // BYTES_PER_TOKEN // 3)
        return Brief(
            system=f"{self._instructions}\n\n{about_customer}".strip(),
            prompt=render(__package__, "question", question=question.text, passages=self._passages, **values),
            history=shorten_history(question.history, history_tokens),
            reply_tokens=100,
        )

    def _tools(self) -> list[Tool[Any]]:
        tools: list[Tool[Any]] = [
            Tool("search", "read", Search, lambda call: self._pages.search(call.query)),
            Tool("get_page", "read", GetPage, lambda call: self._pages.get_page(call.id, call.sections)),
            Tool("checker", "read", CheckDraft, self._check_submitted_draft),
        ]
        if self._remembered_customer:
            tools.append(Tool("remember", "read", Remember, self._remember))
        return tools + self._resources.extensions.tools_for(self._question, self._operator_tool_results.append)

    async def _check_submitted_draft(self, call: CheckDraft) -> str:
        self._last_submitted_draft = call.answer
        draft = self._read_draft(call.answer)
        named_pages = [find_page_id(name, self._pages.seen) or name for name in call.page_ids]
        page_ids = list(dict.fromkeys([*draft.cited, *named_pages]))
        verdict = await self._run_checker(draft, page_ids or self._source_pages(draft))
        self._verdicts_by_draft[draft.text] = verdict
        return _render_verdict(verdict, is_final=False)

    async def _remember(self, call: Remember) -> str:
        try:
            await _finish_despite_cancellation(self._save_note(call))
        except PawlError as error:
            raise ToolError(f"Nothing can be kept now. {error}") from None
        return "Done."

    async def _save_note(self, call: Remember) -> None:
        assert self._remembered_customer
        if self._is_erased():
            return
        memory = self._resources.memory
        await asyncio.to_thread(memory.save_note, self._remembered_customer, call.note, call.replaces)
        if self._is_erased():  # The erasure may have looked for notes just before this one was there.
            await asyncio.to_thread(memory.erase, self._remembered_customer)

    async def _search_for_the_model(self) -> None:
        if self._run.recorded(PagesSearched):
            return
        query = self._question.text
        if self._question.history and is_follow_up(query):
            query = f"{self._question.history[-1].asked[:500]} {query}"
        started = time.monotonic()
        self._passages = await self._pages.find_passages(query, self._resources.model)
        await self._run.record_timing("retrieval", "search", started, True)
        page_ids = [passage.hit.document.id for passage in self._passages]
        await self._run.record(PagesSearched(query=query, pages=page_ids))

    # Reading the draft

    def _read_draft(self, text: str) -> AnswerDraft:
        return read_draft(text, self._pages.seen, self._text_read())

    def _text_read(self) -> str:
        return "\n".join(text for texts in self._pages.read.values() for text in texts)

    def _agent_replies(self) -> list[ModelReply]:
        events = self._run.recorded(ModelReplied)
        return [event.reply for event in events if event.conversation == AGENT_CONVERSATION]

    def _complete_draft(self, final_text: str) -> AnswerDraft:
        """A model may write its answer beside a tool call, or have it checked, and then only say goodbye."""
        final_draft = self._read_draft(final_text)
        checks = self._run.recorded(AnswerChecked)
        has_last_check_failed = bool(checks and checks[-1].problems)
        if final_draft.cited or final_draft.declines or has_last_check_failed:
            return final_draft

        texts_beside_calls = [reply.text for reply in self._agent_replies() if reply.calls]
        if texts_beside_calls and self._read_draft(texts_beside_calls[-1]).cited:
            return self._read_draft(f"{texts_beside_calls[-1].rstrip()}\n\n{final_text}")
        if final_draft.text:
            return final_draft
        return self._read_draft(self._last_submitted_draft)

    def _source_pages(self, draft: AnswerDraft) -> list[str]:
        """Return the cited pages. Without citations, all that the model chose to read, or the one it paraphrases."""
        if draft.cited or draft.declines:
            return draft.cited
        if self._agent.uses_tools and self._pages.read and not self._passages:
            return list(self._pages.read)
        texts_by_page = self._pages.read or self._pages.previews
        page_texts = ["\n".join(texts) for texts in texts_by_page.values()]
        position = likeliest_source(draft.text, self._question.text, page_texts)
        if position is None:
            return []
        return [list(texts_by_page)[position]]

    def _is_a_bare_apology(self, draft: AnswerDraft) -> bool:
        """Whatever its other words are, an apology that draws on no source declines."""
        if draft.cited or draft.asks_back or self._operator_tool_results or not apologizes(draft.text):
            return False
        sources = [*self._pages.shown_texts(), self._question.account_text, self._resources.operator_prompt]
        return likeliest_source(draft.text, self._question.text, sources) is None

    def _outcome(self, draft: AnswerDraft, has_source_pages: bool) -> AnswerOutcome:
        if draft.declines:
            return "unanswered"
        is_from_account = likeliest_source(draft.text, self._question.text, [self._question.account_text]) is not None
        if has_source_pages or self._operator_tool_results or is_from_account:
            return "answered"
        if self._pages.has_looked_up and not draft.asks_back:
            return "unanswered"
        return "unanswered" if asks_for_a_person(self._question.text) else "chat"

    # Checking the draft

    def has_only_supported_facts(self, text: str) -> bool:
        """Return whether every figure and link in the text occurs in a source."""
        return not find_unsupported_facts(text, self._source_facts())

    def _source_facts(self, extra_pages: Sequence[str] = ()) -> SourceFacts:
        question = self._question
        trusted = [
            question.account_text,
            *self._operator_tool_results,
            self._resources.operator_prompt,
            self._settings.support_handover or "",
        ]
        earlier_questions = [exchange.asked for exchange in question.history]
        asked = "\n".join([*earlier_questions, question.text, *self._customer_notes])
        return collect_source_facts([*self._pages.shown_texts(), *extra_pages], trusted, asked)

    async def _check_figures_and_links(self, draft: AnswerDraft) -> AnswerChecked:
        problems = find_unsupported_facts(draft.text, self._source_facts())
        if problems and self._repeats_an_earlier_answer(draft):
            # A client can forge the history, so the pages must still support the answer.
            similar_texts = await self._pages.texts_similar_to(draft.text)
            problems = find_unsupported_facts(draft.text, self._source_facts(similar_texts))
        verdict = AnswerChecked(draft=draft.text, pages=self._source_pages(draft), problems=problems)
        if problems:
            await self._run.record(verdict)
        return verdict

    def _repeats_an_earlier_answer(self, draft: AnswerDraft) -> bool:
        if not self._question.history:
            return False
        earlier_answers = "\n".join(exchange.answered for exchange in self._question.history)
        return not find_unsupported_facts(draft.text, self._source_facts([earlier_answers]))

    def _has_failed_the_checker(self, draft: AnswerDraft) -> bool:
        verdict = self._verdicts_by_draft.get(draft.text)
        return verdict is not None and bool(verdict.problems) and not verdict.is_broken

    async def _run_checker(self, draft: AnswerDraft, page_ids: Sequence[str]) -> AnswerChecked:
        cited_pages = {}
        other_pages = []
        for page_id, texts in self._pages.read.items():
            text = "\n\n".join([self._pages.seen[page_id].url or "", *texts]).strip()
            if page_id in page_ids:
                cited_pages[page_id] = text
            else:
                other_pages.append(text)

        question = self._question
        trusted = [question.account_text, *self._operator_tool_results, self._settings.support_handover]
        recent_questions = [exchange.asked for exchange in question.history[-2:]]
        context = DraftContext(
            pages=cited_pages,
            other_pages=other_pages,
            trusted="\n".join(text for text in trusted if text),
            asked="\n".join([*recent_questions, question.text]),
            operator_prompt=self._resources.operator_prompt,
            instructions=self._instructions,
        )
        unread_pages = [page_id for page_id in page_ids if page_id not in self._pages.read]
        return await self._checker.check(draft.text, [*unread_pages, *draft.unknown], context)


async def _finish_despite_cancellation(work: Awaitable[None]) -> None:
    """A thread cannot be cancelled, so what follows it has to run too. The cancellation is raised afterwards."""
    task = asyncio.ensure_future(work)
    try:
        await asyncio.shield(task)
    finally:
        while not task.done():
            with suppress(asyncio.CancelledError):
                await asyncio.wait([task])


def _render_verdict(verdict: AnswerChecked, is_final: bool) -> str:
    return render(__package__, "verdict", problems=verdict.problems, is_final=is_final, no_answer=NO_ANSWER)
