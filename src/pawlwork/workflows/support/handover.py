"""Hands a question that the pages do not answer to a person."""

import html
import os
import tomllib
from collections.abc import Sequence
from functools import cache
from importlib.resources import files
from typing import Any

import httpx2

from pawlwork.engine.run import Run
from pawlwork.errors import PawlError
from pawlwork.knowledge.search.languages import detect_language
from pawlwork.workflows.support.question import Question, shorten_history

WEBHOOK_VARIABLE = "PAWL_HANDOVER_WEBHOOK"  # No setting, since such an address is itself a secret.
_SECONDS, _HISTORY_TOKENS = 5, 6000


@cache
def _phrases() -> dict[str, dict[str, str]]:
    return tomllib.loads(files(__package__).joinpath("phrases.toml").read_text("utf-8"))


def phrases_for(question: Question) -> dict[str, str]:
    """The few sentences that no model writes, in the customer's language."""
    texts: Sequence[str] = [question.text, *(each.asked for each in reversed(question.history[-3:]))]
    return _phrases().get(next(filter(None, map(detect_language, texts)), ""), _phrases()["English"])


class HandoverWebhook:
    def __init__(self, url: str) -> None:
        if not url.startswith(("https://", "http://")):
            raise PawlError(f"{WEBHOOK_VARIABLE} needs an address that starts with https://.")
        self._url, self._client = url, httpx2.AsyncClient(timeout=_SECONDS, verify=url.startswith("https"))

    @classmethod
    def from_environment(cls) -> "HandoverWebhook | None":
        return cls(url) if (url := os.environ.get(WEBHOOK_VARIABLE, "").strip()) else None

    async def close(self) -> None:
        await self._client.aclose()

    async def tell(self, run: Run[Any], question: Question) -> bool:
        """`text` is what chat services show, so it is escaped as they ask."""
        body = {
            "text": html.escape(f"Not answered ({run.state.id}): {question.text}", quote=False),
            "run": run.state.id,
            "question": question.text,
            "history": [each.model_dump() for each in shorten_history(question.history, _HISTORY_TOKENS)],
            "account": dict(question.account),
            "conversation": question.conversation,
        }
        try:
            response = await self._client.post(self._url, json=body)
            problem = "" if response.is_success else f"status {response.status_code}"
        except (httpx2.HTTPError, httpx2.InvalidURL) as error:
            problem = type(error).__name__
        if problem:
            await run.note(f"The handover did not reach {WEBHOOK_VARIABLE} ({problem}).")
        return not problem
