"""One turn: the agent loop with the support agent's tools, the check, and the handover."""

import asyncio
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

from pawlwork.agent.events import Brief, Replied, SentBack
from pawlwork.agent.loop import BuiltinAgent
from pawlwork.agent.role import Audience, Role
from pawlwork.agent.tools import Tool
from pawlwork.config.settings import Settings
from pawlwork.errors import PawlError, ToolError
from pawlwork.knowledge.base import KnowledgeBase
from pawlwork.knowledge.passages import Passage, likeliest_source
from pawlwork.models.messages import BYTES_PER_TOKEN, OnText
from pawlwork.models.model import Model
from pawlwork.runs.run import Run
from pawlwork.templates import render
from pawlwork.workflows.support.checker import Checker
from pawlwork.workflows.support.drafts import NO_ANSWER, Draft, read_draft
from pawlwork.workflows.support.events import Answer, Checked, Outcome, Searched, TurnState
from pawlwork.workflows.support.extending import Extensions
from pawlwork.workflows.support.handover import Webhook, phrases_for
from pawlwork.workflows.support.memory import Memory
from pawlwork.workflows.support.question import Question, folded
from pawlwork.workflows.support.rules import Grounds
from pawlwork.workflows.support.shelf import Shelf
from pawlwork.workflows.support.tools import CheckDraft, GetPage, Remember, Search

CONVERSATION = "answer"
_MOST_SENT_BACK = 2
_HISTORY_TOKENS, _SMALL_HISTORY_TOKENS = 6000, 150
_FEWEST_WORDS_ALONE = 6  # A shorter question may lean on the one before it.


@dataclass(frozen=True)
class Setup:
    """What all turns share."""

    settings: Settings
    base: KnowledgeBase
    model: Model
    checker_model: Model
    operators_prompt: str
    memory: Memory
    webhook: Webhook | None
    extensions: Extensions


class Turn:
    def __init__(self, setup: Setup, run: Run[TurnState], question: Question, shelf: Shelf) -> None:
        self._setup, self._run, self._question, self._shelf = setup, run, question, shelf
        self._agent, self._settings = BuiltinAgent(run, setup.model), setup.settings
        self._checker = Checker(run, setup.checker_model)
        self._remembered = question.customer if setup.settings.support_memory else None
        self._passages: list[Passage] = []
        self._own_results: list[str] = []
        self._notes: list[str] = []
        self._instructions = ""

    async def answer(self, languages: Sequence[str], on_text: OnText) -> Answer:
        if self._remembered:
            self._notes = await asyncio.to_thread(self._setup.memory.notes_on, self._remembered)
        role = Role(
            "support agent",
            partial(self._brief, languages),
            self._tools(),
            settings=self._settings.model_copy(update={"max_steps": self._settings.support_max_steps}),
            mask=self._run.journal.redactor.mask,
            must_answer=True,
            before_text_mode=self._search_once,
            after_step=partial(self._setup.extensions.tell, self._run.state.id, self._question),
            on_text=on_text,
        )
        draft = await self._accepted_draft(role)
        if not draft or not draft.text:
            return await self._handed_over(Answer(text=phrases_for(self._question)["no_answer"], outcome="unanswered"))
        sources = [self._shelf.seen[name] for name in self._pages_of(draft)]
        is_founded = bool(sources or self._own_results)
        outcome: Outcome = "answered" if is_founded else "unanswered" if self._shelf.has_looked else "chat"
        answer = Answer(text=draft.text, outcome="unanswered" if draft.has_no_answer else outcome, sources=sources)
        return await self._handed_over(answer) if answer.outcome == "unanswered" else answer

    async def _accepted_draft(self, role: Role) -> Draft | None:
        while True:
            conclusion = await self._agent.perform(role, CONVERSATION)
            draft = read_draft(conclusion.text, self._shelf.seen)
            if conclusion.fault or not draft.text:
                await self._run.note(f"The model {conclusion.fault or 'wrote no answer'}.", "detail")
                return None
            if self._settings.support_check_answers == "auto":
                return draft
            if not (checked := await self._check(draft, self._pages_of(draft))).problems:
                return draft
            steps = sum(each.conversation == CONVERSATION for each in self._run.recorded(Replied))
            has_tries = steps < role.settings.max_steps and len(self._run.recorded(SentBack)) < _MOST_SENT_BACK
            if checked.is_broken or not has_tries or not self._agent.uses_tools:
                return None
            await self._run.record(SentBack(conversation=CONVERSATION, text=_verdict(checked, is_final=True)))

    def _pages_of(self, draft: Draft) -> list[str]:
        """A model that cites nothing rests on all that it chose to read, or on the passage whose words it uses."""
        if draft.cited or draft.has_no_answer:
            return draft.cited
        if self._agent.uses_tools:
            return list(self._shelf.read)
        best = likeliest_source(draft.text, self._question.text, [each.words for each in self._passages])
        return [] if best is None else [self._passages[best].hit.document.id]

    async def _check(self, draft: Draft, pages: Sequence[str]) -> Checked:
        shelf, question = self._shelf, self._question
        read = {name: "\n\n".join([shelf.seen[name].url or "", *texts]).strip() for name, texts in shelf.read.items()}
        trusted = [question.account_text, *self._own_results, self._settings.support_handover or ""]
        grounds = Grounds(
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
            draft = read_draft(call.answer, self._shelf.seen)
            pages = list(dict.fromkeys([*draft.cited, *call.page_ids]))
            return _verdict(await self._check(draft, pages or self._pages_of(draft)), is_final=False)

        async def remember(call: Remember) -> str:
            assert self._remembered
            try:
                await asyncio.to_thread(self._setup.memory.keep, self._remembered, call.note, call.replaces)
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
        if not self._run.recorded(Searched):
            query, history = self._question.text, self._question.history
            if history and len(query.split()) < _FEWEST_WORDS_ALONE and len(query.encode()) < 40:
                query = f"{history[-1].asked[:500]} {query}"
            self._passages = await self._shelf.passages(query, self._setup.model)
            await self._run.record(Searched(query=query, pages=[each.hit.document.id for each in self._passages]))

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
        return Brief(system=system, prompt=prompt, history=folded(question.history, most), reply_tokens=100)

    async def _handed_over(self, answer: Answer) -> Answer:
        link, webhook, phrases = self._settings.support_handover, self._setup.webhook, phrases_for(self._question)
        words = [phrases["passed_on"]] if webhook and await webhook.tell(self._run, self._question) else []
        words += [f"{phrases['link']} {link}"] if link and link not in answer.text else []
        return answer.model_copy(update={"text": f"{answer.text}\n\n{' '.join(words)}".strip(), "handover": link})


def _verdict(checked: Checked, is_final: bool) -> str:
    return render(__package__, "verdict", problems=checked.problems, is_final=is_final, no_answer=NO_ANSWER)
