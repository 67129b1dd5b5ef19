"""Hands a question that the pages do not answer over to a person."""

import html
import os
import tomllib
from functools import cache
from importlib.resources import files
from typing import Any

import httpx2

from pawlwork.engine.run import Run
from pawlwork.errors import PawlError
from pawlwork.knowledge.search.languages import detect_language
from pawlwork.workflows.support.question import Question, shorten_history

WEBHOOK_VARIABLE = "PAWL_HANDOVER_WEBHOOK"  # It is not a setting, because such a URL is itself a secret.
_TIMEOUT_SECONDS = 5
_HISTORY_TOKENS = 6000


def phrases_for(question: Question) -> dict[str, str]:
    """Return the few fixed sentences that no model writes, in the customer's language."""
    phrases = _load_phrases()
    recent_questions = [exchange.asked for exchange in reversed(question.history[-3:])]
    for text in (question.text, *recent_questions):
        language = detect_language(text)
        if language:
            return phrases.get(language, phrases["English"])
    return phrases["English"]


@cache
def _load_phrases() -> dict[str, dict[str, str]]:
    return tomllib.loads(files(__package__).joinpath("phrases.toml").read_text("utf-8"))


class HandoverWebhook:
    def __init__(self, url: str) -> None:
        if not url.startswith(("https://", "http://")):
            raise PawlError(f"{WEBHOOK_VARIABLE} needs an address that starts with https://.")
        self._url = url
        self._client = httpx2.AsyncClient(timeout=_TIMEOUT_SECONDS, verify=url.startswith("https"))

    @classmethod
    def from_environment(cls) -> "HandoverWebhook | None":
        url = os.environ.get(WEBHOOK_VARIABLE, "").strip()
        return cls(url) if url else None

    async def close(self) -> None:
        await self._client.aclose()

    async def send(self, run: Run[Any], question: Question) -> bool:
        """Post the question once, and return whether it arrived."""
        history = shorten_history(question.history, _HISTORY_TOKENS)
        body = {
            # Chat services display `text`, and require it to be escaped in this way.
            "text": html.escape(f"Not answered ({run.state.id}): {question.text}", quote=False),
            "run": run.state.id,
            "question": question.text,
            "history": [exchange.model_dump() for exchange in history],
            "account": dict(question.account),
            "conversation": question.conversation,
        }
        try:
            response = await self._client.post(self._url, json=body)
            if response.is_success:
                return True
            problem = f"status {response.status_code}"
        except (httpx2.HTTPError, httpx2.InvalidURL) as error:
            problem = type(error).__name__
        await run.note(f"The handover did not reach {WEBHOOK_VARIABLE} ({problem}).")
        return False
