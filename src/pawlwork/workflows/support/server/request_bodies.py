"""Reads the bodies of requests. Of a `useChat` history, only the text of the customer and of the agent is kept."""

import asyncio
import json
import re
from collections.abc import Sequence
from typing import Annotated, Any, TypeVar

from pydantic import AfterValidator, BaseModel, Field, ValidationError
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request

from pawlwork.errors import PawlError
from pawlwork.models.messages import Exchange
from pawlwork.text import one_line, replace_surrogates
from pawlwork.workflows.support.events import Vote
from pawlwork.workflows.support.question import MAX_ID_CHARACTERS, Question

MAX_BODY_BYTES = 1_000_000
MAX_MESSAGES = 2000
_UPLOAD_TIMEOUT_SECONDS = 30

_Body = TypeVar("_Body", bound=BaseModel)
_Id = Annotated[str, Field(max_length=MAX_ID_CHARACTERS), AfterValidator(replace_surrogates)]


class ChatMessagePart(BaseModel):
    type: str
    text: Any = None


_MessageParts = Annotated[list[ChatMessagePart], Field(max_length=1000, fail_fast=True)]


class ChatMessage(BaseModel):
    role: str
    parts: _MessageParts = []
    content: str | _MessageParts | None = None  # The AI SDK sent this instead of `parts` before version 5.

    @property
    def text(self) -> str:
        parts = self.parts or self.content or []
        if isinstance(parts, str):
            return parts.strip()
        texts = [part.text for part in parts if part.type == "text" and isinstance(part.text, str)]
        return "\n\n".join(texts).strip()


class ChatBody(BaseModel):
    id: _Id | None = None
    messages: list[ChatMessage] = Field(max_length=MAX_MESSAGES, fail_fast=True)
    account: dict[str, Any] | None = None

    def to_question(self, trusts_account: bool, languages: Sequence[str]) -> Question:
        messages = [message for message in self.messages if message.role in ("user", "assistant")]
        if not messages or messages[-1].role != "user":
            raise HTTPException(400, 'The last of `messages` must have the role "user".')
        account = self.account if trusts_account else None
        try:
            return Question(messages[-1].text, _to_exchanges(messages[:-1]), account or {}, self.id, languages)
        except PawlError as error:
            raise HTTPException(400, str(error)) from None


class HandoverBody(ChatBody):
    contact: Annotated[str, Field(max_length=200), AfterValidator(lambda text: one_line(text, 200))] | None = None


class FeedbackBody(BaseModel):
    id: _Id
    vote: Vote | None


def _to_exchanges(messages: list[ChatMessage]) -> list[Exchange]:
    """Pair each of the customer's messages with all of the agent's that follow it."""
    questions = []
    answers_by_question: list[list[str]] = []
    for message in messages:
        text = message.text
        if not text:
            continue
        if message.role == "user":
            questions.append(text)
            answers_by_question.append([])
        elif questions:
            answers_by_question[-1].append(text)
    pairs = zip(questions, answers_by_question, strict=True)
    return [Exchange(asked=question, answered="\n\n".join(answers)) for question, answers in pairs]


def browser_languages(request: Request) -> list[str]:
    """Return the codes in Accept-Language, without their regions. Browsers list them by preference."""
    header = request.headers.get("accept-language", "")[:200].lower()
    return re.findall(r"(?:\A|,)\s*([a-z]+)", header)


async def read_body(request: Request, body_type: type[_Body]) -> _Body:
    data = await _read_bytes(request)
    try:
        # A browser can cut an emoji in two. That half must not make the whole conversation invalid.
        repaired = replace_surrogates(json.dumps(json.loads(data), ensure_ascii=False))
        return body_type.model_validate_json(repaired)
    except ValidationError as error:
        first_error = error.errors()[0]
        location = ".".join(map(str, first_error["loc"])) or "The body"
        raise HTTPException(400, one_line(f"{location}: {first_error['msg']}.", 200)) from None
    except (ValueError, RecursionError):
        raise HTTPException(400, "The body is not JSON.") from None


async def _read_bytes(request: Request) -> bytes:
    data = bytearray()
    try:
        async with asyncio.timeout(_UPLOAD_TIMEOUT_SECONDS):
            async for piece in request.stream():
                data += piece
                if len(data) > MAX_BODY_BYTES:
                    problem = f"A request has at most {MAX_BODY_BYTES:,} bytes. Start a new conversation."
                    raise HTTPException(413, problem)
    except (TimeoutError, ClientDisconnect):
        raise HTTPException(408, f"The request was not complete after {_UPLOAD_TIMEOUT_SECONDS} s.") from None
    return bytes(data)
