"""The few fixed sentences that no model writes, in the customer's language."""

import re
import tomllib
from collections.abc import Sequence
from functools import cache
from importlib.resources import files

from pawlwork.knowledge.search.languages import detect_language
from pawlwork.workflows.support.question import Question

_LATIN_LETTERS = re.compile("[A-Za-z]+")


def phrases_for(question: Question) -> dict[str, str]:
    recent_questions = [exchange.asked for exchange in reversed(question.history[-3:])]
    for text in (question.text, *recent_questions):
        # In a short question, a product's Latin name can outweigh the words in another script.
        language = detect_language(text) or detect_language(_LATIN_LETTERS.sub("", text))
        if language in _load_phrases():
            return _load_phrases()[language]
        if language:
            break
    return phrases_in(question.languages)


def phrases_in(language_codes: Sequence[str]) -> dict[str, str]:
    """Return the phrases in the first of these languages that has any, or else in English."""
    phrases_by_code = {phrases["code"]: phrases for phrases in _load_phrases().values()}
    known_codes = [code for code in language_codes if code in phrases_by_code]
    return phrases_by_code[known_codes[0] if known_codes else "en"]


def with_way_to_a_person(phrases: dict[str, str], name: str, link: str | None) -> str:
    """Return the phrase of that name, followed by the handover link."""
    if not link:
        return phrases[name]
    return f"{phrases[name]} {phrases['link']} {link}"


@cache
def _load_phrases() -> dict[str, dict[str, str]]:
    return tomllib.loads(files(__package__).joinpath("phrases.toml").read_text("utf-8"))
