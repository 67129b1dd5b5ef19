"""Gives a follow-up such as "And the Pro?" the earlier questions that a reader needs to understand it."""

import re
from collections.abc import Sequence

from pawlwork.text import one_line
from pawlwork.workflows.support.question import Question

_MAX_EARLIER_QUESTIONS = 3
_MAX_EARLIER_CHARACTERS = 200
_MAX_FRAGMENT_WORDS = 3
_WORD = re.compile(r"[\u3040-\u9fff]{1,2}|[^\W\u3040-\u9fff]+")  # A Chinese word has about two characters.
_REFERS_BACK = re.compile(
    r"\A\W*(?:and|but|or|so|also|then|what about|how about|what if|那|还有)(?![a-z])"
    r"|\b(?:it|its|that|this|they|them|those|these|ones?|instead|too)\b"
    r"|它|这个|那个|这样|这款|那款|呢\W*\Z",
    re.I,
)


def is_follow_up(text: str) -> bool:
    return len(_WORD.findall(text)) <= _MAX_FRAGMENT_WORDS or bool(_REFERS_BACK.search(text))


def earlier_questions(question: Question) -> list[str]:
    """Return the question before this one, and those before it as far as it is itself a follow-up. Oldest first."""
    earlier: list[str] = []
    for exchange in reversed(question.history[-_MAX_EARLIER_QUESTIONS:]):
        earlier.insert(0, one_line(exchange.asked, _MAX_EARLIER_CHARACTERS))
        if not is_follow_up(exchange.asked):
            break
    return earlier


def with_context(text: str, earlier: Sequence[str]) -> str:
    if not earlier:
        return text
    return f"{text} (after: {' / '.join(earlier)})"
