"""Reviews a draft: first by exact rules, and then by a model that has seen none of the agent's reasoning."""

import re
from collections.abc import Sequence
from functools import partial
from typing import Any

from pawlwork.agent.events import Brief
from pawlwork.agent.loop import BuiltinAgent
from pawlwork.agent.role import Role
from pawlwork.config.settings import Settings
from pawlwork.engine.run import Run
from pawlwork.errors import LimitReached, PawlError, TryLater, Unavailable
from pawlwork.models.messages import Exchange
from pawlwork.models.model import Model
from pawlwork.templates import render
from pawlwork.workflows.support.events import AnswerChecked
from pawlwork.workflows.support.rules import DraftContext, find_rule_violations

# A pass must start or end the reply, because in between the model may quote a verdict that a page dictates.
_PASS = re.compile(r"(?i)\A[#* ]*verdict[:* ]+pass[*. ]*(?:\n|\Z)|\bverdict[:* ]+pass[*. ]*\Z|\A\W*(?:pass|yes)\W*\Z")
_FAIL = re.compile(r"(?i)\bverdict\W{1,9}fail|\A\W*(?:fail\b|no\W*\Z)")
_ONE_STEP = Settings(max_steps=1)


class DraftChecker:
    def __init__(self, run: Run[Any], model: Model) -> None:
        self._run = run
        self._model = model

    async def check(self, draft: str, unread_pages: Sequence[str], context: DraftContext) -> AnswerChecked:
        """Return the verdict, and record it unless the same draft has already passed with the same pages."""
        pages = sorted({*context.pages, *unread_pages})
        earlier_checks = self._run.recorded(AnswerChecked)
        problems = find_rule_violations(draft, unread_pages, context)
        is_broken = False
        if not problems:
            for earlier in earlier_checks:
                if earlier.draft == draft and earlier.pages == pages and not earlier.problems:
                    return earlier
            try:
                problems = await self._ask_model(draft, context, f"check-{len(earlier_checks) + 1}")
            except (PawlError, Unavailable, TryLater, LimitReached) as error:
                await self._run.note(f"The checker failed: {error}")
                problems = ["The checker gave no verdict, which is no pass."]
                is_broken = True
        verdict = AnswerChecked(draft=draft, pages=pages, problems=problems, is_broken=is_broken)
        await self._run.record(verdict)
        return verdict

    async def _ask_model(self, draft: str, context: DraftContext, conversation: str) -> list[str]:
        """Return the model's objections."""
        role = Role("checker", lambda audience, room: self._write_brief(draft, context), settings=_ONE_STEP)
        result = await BuiltinAgent(self._run, self._model).perform(role, conversation)
        reply = result.text.strip()
        if _FAIL.search(reply):
            return ["It does not answer the question." if self._model.spec.is_small else reply[-2000:]]
        if not _PASS.search(reply):
            raise PawlError(f"{self._model.spec} gave no verdict.")
        return []

    def _write_brief(self, draft: str, context: DraftContext) -> Brief:
        is_small = self._model.spec.is_small
        template = "checker_small" if is_small else "checker"
        render_part = partial(render, __package__, template, draft=draft, context=context)
        examples = []
        if is_small:
            # Shown the pages, a small model approves everything. With examples it can spot an answer that misses.
            for example in render_part(part="examples").split("\n---\n"):
                asked, answered = example.split(" => ")
                examples.append(Exchange(asked=asked, answered=answered))
        return Brief(
            system=render_part(part="system"),
            prompt=render_part(part="prompt"),
            history=examples,
            pattern="Yes|No",
            reply_tokens=3,
        )
