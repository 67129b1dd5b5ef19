"""What a customer asks, with what was said before."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from pawlwork.errors import PawlError
from pawlwork.models.messages import Exchange
from pawlwork.text import one_line
from pawlwork.workflows.support.drafts import without_citations

MAX_QUESTION_CHARACTERS = 8000
MAX_ACCOUNT_CHARACTERS = 20_000
MAX_ID_CHARACTERS = 200
_OUTLINES = (300, 100)  # Characters that a folded exchange keeps: the customer's facts matter more than old answers.


@dataclass(frozen=True)
class Question:
    text: str
    history: Sequence[Exchange] = ()
    account: Mapping[str, Any] = field(default_factory=dict)  # It is believed, so a customer must not have written it.
    conversation: str | None = None

    def __post_init__(self) -> None:
        if not self.text.strip() or len(self.text) > MAX_QUESTION_CHARACTERS:
            raise PawlError(f"A question needs 1 to {MAX_QUESTION_CHARACTERS:,} characters.")
        if self.account.get("id") not in (None, "") and not self.customer:
            raise PawlError("An account's id must be text or a whole number.")
        if len(self.account_text) > MAX_ACCOUNT_CHARACTERS or len(self.customer or "") > MAX_ID_CHARACTERS:
            raise PawlError(
                f"An account has at most {MAX_ACCOUNT_CHARACTERS:,} characters, its id {MAX_ID_CHARACTERS}."
            )

    @property
    def account_text(self) -> str:
        return json.dumps(dict(self.account), ensure_ascii=False, default=str) if self.account else ""

    @property
    def customer(self) -> str | None:
        name = self.account.get("id")
        return (str(name) or None) if type(name) in (str, int) else None


def shorten_history(history: Sequence[Exchange], room: int) -> list[Exchange]:
    """Within `room` tokens: the latest exchanges whole, earlier ones in outline, and the first longest of all."""
    history = [Exchange(asked=each.asked, answered=without_citations(each.answered)) for each in history]
    if sum(each.tokens for each in history) <= room:
        return list(history)
    first, *rest = history
    kept: list[Exchange] = []
    left, is_whole = room - (first := _outline(first)).tokens, True
    for each in reversed(rest):
        is_whole = is_whole and left - each.tokens >= room // 3
        if (each := each if is_whole else _outline(each)).tokens > left:
            break
        kept.append(each)
        left -= each.tokens
    return [first, *reversed(kept)] if left >= 0 else []


def _outline(exchange: Exchange) -> Exchange:
    asked, answered = map(one_line, (exchange.asked, exchange.answered), _OUTLINES)
    return Exchange(asked=asked or "…", answered=answered)
