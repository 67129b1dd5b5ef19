"""One turn: the agent loop with the support agent's tools, the check, and the handover."""

import asyncio
import time
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

from pawlwork.agent.events import AnswerRejected, Brief, ModelReplied
from pawlwork.agent.loop import BuiltinAgent
from pawlwork.agent.role import Audience, Role
from pawlwork.agent.tools import Tool
from pawlwork.config.settings import Settings
from pawlwork.engine.run import Run
from pawlwork.errors import PawlError, ToolError
from pawlwork.knowledge.answers.passages import Passage, likeliest_source
from pawlwork.knowledge.answers.source_facts import SourceFacts
from pawlwork.knowledge.base import KnowledgeBase
from pawlwork.models.messages import BYTES_PER_TOKEN, ModelReply, OnText
from pawlwork.models.model import Model
from pawlwork.templates import render
from pawlwork.workflows.support.checker import DraftChecker
from pawlwork.workflows.support.drafts import NO_ANSWER, AnswerDraft, page_named, read_draft
from pawlwork.workflows.support.events import AnswerChecked, PagesSearched, SupportAnswer, TurnState
from pawlwork.workflows.support.extensions import Extensions
from pawlwork.workflows.support.handover import HandoverWebhook, phrases_for
from pawlwork.workflows.support.memory import CustomerMemory
from pawlwork.workflows.support.outcomes import declines, outcome_of, pages_of
from pawlwork.workflows.support.question import Question, shorten_history
from pawlwork.workflows.support.retrieved_pages import RetrievedPages
from pawlwork.workflows.support.rules import DraftContext, find_unsupported_facts, sources_in
from pawlwork.workflows.support.tools import CheckDraft, GetPage, Remember, Search

CONVERSATION = "answer"
_MOST_SENT_BACK = 2
_HISTORY_TOKENS, _SMALL_HISTORY_TOKENS = 6000, 150
_FEWEST_WORDS_ALONE = 6  # A shorter question may lean on the one before it.


@dataclass(frozen=True)
class TurnResources:
    """What all turns share."""

    settings: Settings
    base: KnowledgeBase
    model: Model
    checker_model: Model
    operators_prompt: str
    memory: CustomerMemory
    webhook: HandoverWebhook | None
    extensions: Extensions


class SupportTurn:
    def __init__(self, setup: TurnResources, run: Run[TurnState], question: Question, shelf: RetrievedPages) -> None:
        self._setup, self._run, self._question, self._shelf = setup, run, question, shelf
        self._agent, self._settings = BuiltinAgent(run, setup.model), setup.settings
        self._checker = DraftChecker(run, setup.checker_model)
        self._remembered = question.customer if setup.settings.support_memory else None
        self._passages: list[Passage] = []
        self._own_results: list[str] = []
        self._notes: list[str] = []
        self._verdicts: dict[str, AnswerChecked] = {}  # The last for each draft that the agent had checked.
        self._instructions = self._last_checked = ""

    async def answer(self, languages: Sequence[str], on_text: OnText) -> SupportAnswer:
        if self._remembered:
            self._notes = await asyncio.to_thread(self._setup.memory.notes_on, self._remembered)
        role = Role(
            "support agent",
            partial(self._brief, languages),
            self._tools(),
            settings=self._settings.model_copy(update={"max_steps": self._settings.support_max_steps}),
            mask=self._run.journal.redactor.mask,
            must_end_with_text=True,
            before_text_mode=self._search_once,
            after_step=partial(self._setup.extensions.tell, self._run.state.id, self._question),
            on_text=on_text,
        )
        if not (draft := await self._accepted_draft(role)):
            return await self._handed_over(
                SupportAnswer(text=phrases_for(self._question)["no_answer"], outcome="unanswered")
            )
        sources = [self._shelf.seen[name] for name in self._pages_of(draft)]
        is_from_account = likeliest_source(draft.text, self._question.text, [self._question.account_text]) is not None
        outcome = outcome_of(draft, bool(sources or self._own_results or is_from_account), self._shelf.has_looked)
        answer = SupportAnswer(text=draft.text, outcome=outcome, sources=sources)
        return await self._handed_over(answer) if outcome == "unanswered" else answer

    async def _accepted_draft(self, role: Role) -> AnswerDraft | None:
        while True:
            conclusion = await self._agent.perform(role, CONVERSATION)
            if not (draft := self._whole_draft("" if conclusion.fault else conclusion.text)).text:
                await self._run.note(f"The model {conclusion.fault or 'wrote no answer'}.", "detail")
                return None
            if self._setup.model.spec.is_small and not self._pages_of(draft):  # It would rather invent than decline.
                await self._run.note("No passage has the draft's words, so it is withheld.", "detail")
                return None
            if self._settings.support_check_answers == "always":
                checked = await self._check(draft, self._pages_of(draft))
            elif self._has_failed_a_check(draft):
                return None
            else:
                checked = await self._check_figures_and_links(draft)
            if not checked.problems:
                return draft
            has_tries = (
                len(self._replies()) < role.settings.max_steps
                and len(self._run.recorded(AnswerRejected)) < _MOST_SENT_BACK
            )
            if checked.is_broken or not has_tries or not self._agent.uses_tools:
                return None
            await self._run.record(AnswerRejected(conversation=CONVERSATION, text=_verdict(checked, is_final=True)))

    def _has_failed_a_check(self, draft: AnswerDraft) -> bool:
        verdict = self._verdicts.get(draft.text)
        return bool(verdict and verdict.problems and not verdict.is_broken)

    def is_founded(self, text: str) -> bool:
        """Whether some source has each of its figures and links."""
        return not find_unsupported_facts(text, self._sources())

    def _sources(self, more_pages: Sequence[str] = ()) -> SourceFacts:
        question = self._question
        trusted = [question.account_text, *self._own_results, self._setup.operators_prompt]
        trusted.append(self._settings.support_handover or "")
        asked = [*(exchange.asked for exchange in question.history), question.text, *self._notes]
        return sources_in([*self._shelf.shown(), *more_pages], trusted, "\n".join(asked))

    async def _check_figures_and_links(self, draft: AnswerDraft) -> AnswerChecked:
        problems = find_unsupported_facts(draft.text, self._sources())
        if problems and self._question.history:
            # It may repeat an earlier answer. A client can forge those, so the pages must still bear it out.
            earlier = "\n".join(exchange.answered for exchange in self._question.history)
            if not find_unsupported_facts(draft.text, self._sources([earlier])):
                problems = find_unsupported_facts(draft.text, self._sources(await self._shelf.behind(draft.text)))
        checked = AnswerChecked(draft=draft.text, pages=self._pages_of(draft), problems=problems)
        if problems:
            await self._run.record(checked)
        return checked

    def _replies(self) -> list[ModelReply]:
        return [each.reply for each in self._run.recorded(ModelReplied) if each.conversation == CONVERSATION]

    def _whole_draft(self, last_words: str) -> AnswerDraft:
        """A model may take its answer as given once it stood beside a call or has passed, and then only say goodbye."""
        last, checks = read_draft(last_words, self._shelf.seen), self._run.recorded(AnswerChecked)
        if last.cited or declines(last) or (checks and checks[-1].problems):
            return last
        beside = next((reply.text for reply in reversed(self._replies()) if reply.calls), "")
        if read_draft(beside, self._shelf.seen).cited:
            return read_draft(f"{beside.rstrip()}\n\n{last_words}", self._shelf.seen)
        return last if last.text else read_draft(self._last_checked, self._shelf.seen)

    def _pages_of(self, draft: AnswerDraft) -> list[str]:
        return pages_of(draft, self._question.text, self._shelf, chose_its_reading=self._agent.uses_tools)

    async def _check(self, draft: AnswerDraft, pages: Sequence[str]) -> AnswerChecked:
        shelf, question = self._shelf, self._question
        read = {name: "\n\n".join([shelf.seen[name].url or "", *texts]).strip() for name, texts in shelf.read.items()}
        trusted = [question.account_text, *self._own_results, self._settings.support_handover or ""]
        grounds = DraftContext(
            pages={name: text for name, text in read.items() if name in pages},
            other_pages=[text for name, text in read.items() if name not in pages],
            trusted="\n".join(filter(None, trusted)),
            asked="\n".join([*(each.asked for each in question.history[-2:]), question.text]),
            operators_prompt=self._setup.operators_prompt,
            instructions=self._instructions,
        )
        return await self._checker.check(draft.text, [*(n for n in pages if n not in read), *draft.unknown], grounds)

    def _tools(self) -> list[Tool[Any]]:
        async def check(call: CheckDraft) -> str:
            draft, self._last_checked = read_draft(call.answer, self._shelf.seen), call.answer
            pages = list(dict.fromkeys([*draft.cited, *(page_named(n, self._shelf.seen) or n for n in call.page_ids)]))
            self._verdicts[draft.text] = await self._check(draft, pages or self._pages_of(draft))
            return _verdict(self._verdicts[draft.text], is_final=False)

        async def remember(call: Remember) -> str:
            assert self._remembered
            try:
                await asyncio.to_thread(self._setup.memory.save_note, self._remembered, call.note, call.replaces)
            except PawlError as error:
                raise ToolError(f"Nothing can be kept now. {error}") from None
            return "Done."

        return [
            Tool("search", "read", Search, lambda call: self._shelf.search(call.query)),
            Tool("get_page", "read", GetPage, lambda call: self._shelf.page(call.id, call.sections)),
            Tool("checker", "read", CheckDraft, check),
            *([Tool("remember", "read", Remember, remember)] if self._remembered else []),
            *self._setup.extensions.tools_for(self._question, self._own_results.append),
        ]

    async def _search_once(self) -> None:
        if not self._run.recorded(PagesSearched):
            query, history = self._question.text, self._question.history
            if history and len(query.split()) < _FEWEST_WORDS_ALONE and len(query.encode()) < 40:
                query = f"{history[-1].asked[:500]} {query}"
            started = time.monotonic()
            self._passages = await self._shelf.passages(query, self._setup.model)
            await self._run.record_timing("retrieval", "search", started, True)
            await self._run.record(PagesSearched(query=query, pages=[each.hit.document.id for each in self._passages]))

    def _brief(self, languages: Sequence[str], audience: Audience, room: int) -> Brief:
        is_small, question = self._setup.model.spec.is_small, self._question
        values = {"has_tools": audience == "tools", "is_small": is_small, "no_answer": NO_ANSWER}
        self._instructions = render(
            __package__, "agent", operator=self._setup.operators_prompt, languages=languages, **values
        )
        context = render(__package__, "customer", account=question.account_text, notes=self._notes)
        prompt = render(__package__, "question", question=question.text, passages=self._passages, **values)
        most = _SMALL_HISTORY_TOKENS if is_small else min(_HISTORY_TOKENS, room // BYTES_PER_TOKEN // 3)
        system = f"{self._instructions}\n\n{context}".strip()
        return Brief(system=system, prompt=prompt, history=shorten_history(question.history, most), reply_tokens=100)

    async def _handed_over(self, answer: SupportAnswer) -> SupportAnswer:
        link, webhook, phrases = self._settings.support_handover, self._setup.webhook, phrases_for(self._question)
        words = [phrases["passed_on"]] if webhook and await webhook.tell(self._run, self._question) else []
        words += [f"{phrases['link']} {link}"] if link and link not in answer.text else []
        return answer.model_copy(update={"text": f"{answer.text}\n\n{' '.join(words)}".strip(), "handover": link})


def _verdict(checked: AnswerChecked, is_final: bool) -> str:
    return render(__package__, "verdict", problems=checked.problems, is_final=is_final, no_answer=NO_ANSWER)
