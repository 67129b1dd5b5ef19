"""Hands a question over to a person, through the operator's webhook."""

import html
import os

import httpx2

from pawlwork.errors import PawlError
from pawlwork.workflows.support.follow_ups import earlier_questions, with_context
from pawlwork.workflows.support.question import Question, shorten_history

WEBHOOK_VARIABLE = "PAWL_HANDOVER_WEBHOOK"  # It is not a setting, because such a URL is itself a secret.
_TIMEOUT_SECONDS = 5
_HISTORY_TOKENS = 6000


class HandoverFailed(Exception):
    """The message is for the operator."""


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

    async def send_unanswered(self, question: Question, run_id: str) -> None:
        await self._post(f"Not answered ({run_id})", question, run_id=run_id)

    async def send_request(self, question: Question, contact: str | None) -> None:
        """The customer has asked for a person. `contact` is how they want to be reached."""
        await self._post(f"A person is wanted ({contact or question.customer})", question, contact=contact)

    async def _post(
        self, heading: str, question: Question, run_id: str | None = None, contact: str | None = None
    ) -> None:
        """Post once, and raise `HandoverFailed` unless it arrived."""
        history = shorten_history(question.history, _HISTORY_TOKENS)
        text = f"{heading}: {with_context(question.text, earlier_questions(question))}"
        body = {
            # Chat services display `text`, and require it to be escaped in this way.
            "text": html.escape(text, quote=False),
            "run": run_id,
            "question": question.text,
            "history": [exchange.model_dump() for exchange in history],
            "account": dict(question.account),
            "conversation": question.conversation,
            "contact": contact,
        }
        try:
            response = await self._client.post(self._url, json=body)
            if response.is_success:
                return
            problem = f"status {response.status_code}"
        except (httpx2.HTTPError, httpx2.InvalidURL) as error:
            problem = type(error).__name__
        raise HandoverFailed(f"The handover did not reach {WEBHOOK_VARIABLE} ({problem}).")
