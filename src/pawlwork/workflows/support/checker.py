"""The independent reviewer of a draft: exact rules, and then a model that has seen nothing of the agent's reasoning."""

import re
from collections.abc import Sequence
from functools import partial
from typing import Any

from pawlwork.agent.events import Brief
from pawlwork.agent.loop import BuiltinAgent
from pawlwork.agent.role import Audience, Role
from pawlwork.config.settings import Settings
from pawlwork.engine.run import Run
from pawlwork.errors import LimitReached, PawlError, TryLater, Unavailable
from pawlwork.models.messages import Exchange
from pawlwork.models.model import Model
from pawlwork.templates import render
from pawlwork.workflows.support.events import AnswerChecked
from pawlwork.workflows.support.rules import DraftContext, find_rule_violations

# A pass must open or close the reply: a verdict that a page dictates may be quoted in between.
_PASS = re.compile(r"(?i)\A[#* ]*verdict[:* ]+pass[*. ]*(?:\n|\Z)|\bverdict[:* ]+pass[*. ]*\Z|\A\W*(?:pass|yes)\W*\Z")
_FAIL = re.compile(r"(?i)\bverdict\W{1,9}fail|\A\W*(?:fail\b|no\W*\Z)")
_ONE_REPLY = Settings(max_steps=1)


class DraftChecker:
    def __init__(self, run: Run[Any], model: Model) -> None:
        self._run, self._model = run, model

    async def check(self, draft: str, unread: Sequence[str], grounds: DraftContext) -> AnswerChecked:
        """A draft that was judged before, on the same pages, is not paid for again."""
        pages, earlier = sorted({*grounds.pages, *unread}), self._run.recorded(AnswerChecked)
        same = [each for each in earlier if (each.draft, each.pages) == (draft, pages) and not each.problems]
        if not (problems := find_rule_violations(draft, unread, grounds)) and same:
            return same[0]
        is_broken = False
        if not problems:
            try:
                problems = await self._ask_the_model(draft, grounds, f"check-{len(earlier) + 1}")
            except (PawlError, Unavailable, TryLater, LimitReached) as error:
                await self._run.note(f"The checker failed: {error}")
                problems, is_broken = ["The checker gave no verdict, which is no pass."], True
        await self._run.record(
            checked := AnswerChecked(draft=draft, pages=pages, problems=problems, is_broken=is_broken)
        )
        return checked

    async def _ask_the_model(self, draft: str, grounds: DraftContext, conversation: str) -> list[str]:
        is_small = self._model.spec.is_small

        def brief(audience: Audience, room: int) -> Brief:
            part = partial(
                render, __package__, "checker_small" if is_small else "checker", draft=draft, grounds=grounds
            )
            # Shown the pages, a small model says yes to everything. With examples it can tell an answer that misses.
            examples = [each.split(" => ") for each in part(part="examples").split("\n---\n")] if is_small else []
            history = [Exchange(asked=asked, answered=answered) for asked, answered in examples]
            return Brief(
                system=part(part="system"),
                prompt=part(part="prompt"),
                history=history,
                pattern="Yes|No",
                reply_tokens=3,
            )

        role = Role("checker", brief, settings=_ONE_REPLY)
        said = (await BuiltinAgent(self._run, self._model).perform(role, conversation)).text.strip()
        if _FAIL.search(said):
            return ["It does not answer the question." if is_small else said[-2000:]]
        if not _PASS.search(said):
            raise PawlError(f"{self._model.spec} gave no verdict.")
        return []
