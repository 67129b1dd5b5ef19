"""What a customer asks, with the conversation so far."""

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
# What an abridged exchange keeps. The facts that the customer gave matter more than the old answers.
_ABRIDGED_QUESTION_CHARACTERS = 300
_ABRIDGED_ANSWER_CHARACTERS = 100


@dataclass(frozen=True)
class Question:
    text: str
    history: Sequence[Exchange] = ()
    account: Mapping[str, Any] = field(default_factory=dict)  # It is trusted, so it must not come from the customer.
    conversation: str | None = None
    languages: Sequence[str] = ()  # Codes such as `zh`, as the customer's browser prefers them.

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
        if not self.account:
            return ""
        return json.dumps(dict(self.account), ensure_ascii=False, default=str)

    @property
    def customer(self) -> str | None:
        account_id = self.account.get("id")
        if type(account_id) not in (str, int):  # `isinstance` would take a bool for an int.
            return None
        return str(account_id) or None


def shorten_history(history: Sequence[Exchange], max_tokens: int) -> list[Exchange]:
    """Fit the history into `max_tokens`.

    The latest exchanges stay whole, earlier ones are abridged, and the rest are dropped. The very first exchange is
    the last to be dropped.
    """
    exchanges = [Exchange(asked=old.asked, answered=without_citations(old.answered)) for old in history]
    if sum(exchange.tokens for exchange in exchanges) <= max_tokens:
        return exchanges

    first = _abridge(exchanges[0])
    tokens_left = max_tokens - first.tokens
    if tokens_left < 0:
        return []
    newest_first = []
    is_abridging = False
    for exchange in reversed(exchanges[1:]):
        if tokens_left - exchange.tokens < max_tokens // 3:  # The last third is kept for abridged exchanges.
            is_abridging = True
        kept = _abridge(exchange) if is_abridging else exchange
        if kept.tokens > tokens_left:
            break
        newest_first.append(kept)
        tokens_left -= kept.tokens
    return [first, *reversed(newest_first)]


def _abridge(exchange: Exchange) -> Exchange:
    asked = one_line(exchange.asked, _ABRIDGED_QUESTION_CHARACTERS)
    answered = one_line(exchange.answered, _ABRIDGED_ANSWER_CHARACTERS)
    return Exchange(asked=asked or "…", answered=answered)
