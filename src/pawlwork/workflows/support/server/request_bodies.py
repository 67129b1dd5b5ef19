"""Reads what a client sends. Of a `useChat` history only the words of the customer and the agent are kept."""

import asyncio
import json
from typing import Annotated, Any, TypeVar

from pydantic import AfterValidator, BaseModel, Field, ValidationError
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request

from pawlwork.errors import PawlError
from pawlwork.models.messages import Exchange
from pawlwork.text import one_line, replace_surrogates
from pawlwork.workflows.support.events import Vote
from pawlwork.workflows.support.question import MAX_ID_CHARACTERS, Question

MAX_BODY_BYTES, MAX_MESSAGES = 1_000_000, 2000
_SECONDS_TO_SEND = 30

B = TypeVar("B", bound=BaseModel)
Name = Annotated[str, Field(max_length=MAX_ID_CHARACTERS), AfterValidator(replace_surrogates)]


class ChatMessagePart(BaseModel):
    type: str
    text: Any = None


Parts = Annotated[list[ChatMessagePart], Field(max_length=1000, fail_fast=True)]


class ChatMessage(BaseModel):
    role: str
    parts: Parts = []
    content: str | Parts | None = None  # As the SDK wrote it before version 5.

    @property
    def text(self) -> str:
        content = [ChatMessagePart(type="text", text=self.content)] if isinstance(self.content, str) else self.content
        texts = [
            each.text for each in self.parts or content or [] if each.type == "text" and isinstance(each.text, str)
        ]
        return "\n\n".join(texts).strip()


class ChatBody(BaseModel):
    id: Name | None = None
    messages: list[ChatMessage] = Field(max_length=MAX_MESSAGES, fail_fast=True)
    account: dict[str, Any] | None = None

    def question(self, believes_account: bool) -> Question:
        spoken = [each for each in self.messages if each.role in ("user", "assistant")]
        if not spoken or spoken[-1].role != "user":
            raise HTTPException(400, 'The last of `messages` must have the role "user".')
        said: list[list[str]] = []  # Each question, with what followed it.
        for role, text in ((each.role, each.text) for each in spoken[:-1]):
            if text and role == "user":
                said.append([text])
            elif text and said:
                said[-1].append(text)
        history = [Exchange(asked=asked, answered="\n\n".join(answers)) for asked, *answers in said]
        try:
            return Question(spoken[-1].text, history, (believes_account and self.account) or {}, self.id)
        except PawlError as error:
            raise HTTPException(400, str(error)) from None


class FeedbackBody(BaseModel):
    id: Name
    vote: Vote | None


async def read(request: Request, kind: type[B]) -> B:
    data = await _bytes_of(request)
    try:
        # A browser can cut an emoji in two, and the half must not cost the whole conversation.
        return kind.model_validate_json(replace_surrogates(json.dumps(json.loads(data), ensure_ascii=False)))
    except ValidationError as error:
        fault = error.errors()[0]
        place = ".".join(map(str, fault["loc"])) or "The body"
        raise HTTPException(400, one_line(f"{place}: {fault['msg']}.", 200)) from None
    except (ValueError, RecursionError):
        raise HTTPException(400, "The body is not JSON.") from None


async def _bytes_of(request: Request) -> bytes:
    data = bytearray()
    try:
        async with asyncio.timeout(_SECONDS_TO_SEND):
            async for piece in request.stream():
                data += piece
                if len(data) > MAX_BODY_BYTES:
                    raise HTTPException(
                        413, f"A request has at most {MAX_BODY_BYTES:,} bytes. Start a new conversation."
                    )
    except (TimeoutError, ClientDisconnect):
        raise HTTPException(408, f"The request was not complete after {_SECONDS_TO_SEND} s.") from None
    return bytes(data)
