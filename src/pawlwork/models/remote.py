"""A model behind an HTTP API, called through the model layer of pydantic-ai."""

import re
import warnings

from pydantic_ai import exceptions, messages
from pydantic_ai.direct import model_request_stream
from pydantic_ai.models import ModelRequestParameters
from pydantic_ai.settings import ModelSettings

from pawlwork.config.settings import Settings
from pawlwork.errors import PawlError
from pawlwork.models.catalogue import context_window_for, pricing_for
from pawlwork.models.clients import key_variable, make_library_model
from pawlwork.models.conversion import from_library_response, to_library_messages, to_library_tool
from pawlwork.models.messages import ModelReply, ModelRequest, OnText, ThinkingDelta
from pawlwork.models.model import (
    ContextWindowExceeded,
    ModelError,
    ModelSpec,
    PermanentModelError,
    ReplyLimitExceeded,
    ToolsUnsupported,
    TransientModelError,
)
from pawlwork.redaction import Redactor
from pawlwork.text import one_line

# Self-hosted servers report these problems as a plain HTTP 400, each in its own words.
_NO_TOOLS = re.compile(
    r"not support (tool|function)|(tools?|function)( use| call\w*)? (is |are )?not supported"
    r"|enable-auto-tool-choice|tools param requires|that supports? tool",
    re.I,
)
_PROMPT_TOO_LONG = re.compile(r"context[ _](length|window|size)|prompt is too long|too many tokens", re.I)
_REPLY_LIMIT = re.compile(r"max_(completion_|output_|new_)?tokens")

# The library warns about settings that a model ignores. A user can do nothing about that.
warnings.filterwarnings("ignore", category=exceptions.UnsupportedSettingWarning)


class RemoteModel:
    def __init__(self, spec: ModelSpec, settings: Settings) -> None:
        self.spec = spec
        self.has_tools = not settings.text_mode
        self.pricing = pricing_for(spec, settings)
        self.context_window = context_window_for(spec, settings)
        try:
            self._model = make_library_model(spec)
        except (exceptions.UserError, ImportError) as error:
            raise PawlError(f"Cannot use {spec}: {one_line(str(error), 300)}") from None

    async def reply(self, request: ModelRequest, on_text: OnText) -> ModelReply:
        settings = ModelSettings(max_tokens=request.max_tokens, max_retries=0, cache=True)
        if self.spec.provider == "deepseek":
            settings["thinking"] = True
        tools = [to_library_tool(tool) for tool in request.tools]
        has_started = False
        try:
            async with model_request_stream(
                self._model,
                to_library_messages(request, self._model),
                model_settings=settings,
                model_request_parameters=ModelRequestParameters(function_tools=tools),
            ) as stream:
                async for event in stream:
                    has_started = True
                    on_text(_streamed_text(event))
                response = stream.get()
        except (exceptions.ModelAPIError, exceptions.UnexpectedModelBehavior, exceptions.UserError) as error:
            raise self._translate_error(error, has_started) from error
        if not _is_complete(response):
            raise TransientModelError(f"{self.spec} broke off its reply", maybe_billed=True)
        return from_library_response(response)

    def _translate_error(self, error: Exception, has_started: bool) -> ModelError:
        masked_message = Redactor.for_environment().mask(_provider_message(error))
        message = one_line(masked_message, 300).rstrip(".")
        if isinstance(error, exceptions.ModelAuthenticationError):
            return PermanentModelError(f"{self.spec} refused the key ({message}). Check {key_variable(self.spec)}.")
        if isinstance(error, exceptions.ModelQuotaExceededError) and error.retry_after is None:
            return PermanentModelError(
                f"The account behind {self.spec} is used up ({message}). Add credit, then resume."
            )
        # The text of a rate limit can mention tokens too, but says nothing about the request's size.
        if not isinstance(error, exceptions.ModelRateLimitError):
            if _NO_TOOLS.search(message):
                return ToolsUnsupported(message)
            if isinstance(error, exceptions.ModelContextWindowExceededError) or _PROMPT_TOO_LONG.search(message):
                return ContextWindowExceeded(message)
            if isinstance(error, exceptions.ModelRequestRejectedError) and _REPLY_LIMIT.search(message):
                return ReplyLimitExceeded(message)
        if isinstance(error, exceptions.ModelRequestRejectedError | exceptions.UserError):
            return PermanentModelError(
                f"{self.spec} refused the request ({message}). Check the model's name and address."
            )
        retry_after = error.retry_after if isinstance(error, exceptions.ModelAPIError) else None
        return TransientModelError(f"{self.spec} failed ({message})", maybe_billed=has_started, retry_after=retry_after)


def _is_complete(response: messages.ModelResponse) -> bool:
    if response.finish_reason:
        return response.finish_reason != "error"
    # A reason that the library does not know is only in the provider's details.
    return "finish_reason" in (response.provider_details or {})


def _provider_message(error: Exception) -> str:
    """The innermost message in the error's body. Providers nest it in different ways."""
    body = getattr(error, "body", None)
    while isinstance(body, dict) and (inner := body.get("error") or body.get("message")):
        body = inner
    message = str(body or error)
    if isinstance(error, exceptions.ModelHTTPError):
        return f"HTTP {error.status_code}: {message}"
    return message


def _streamed_text(event: messages.ModelResponseStreamEvent) -> str:
    match event:
        case messages.PartStartEvent(part=messages.TextPart(content=text)):
            return text
        case messages.PartDeltaEvent(delta=messages.TextPartDelta(content_delta=text)):
            return text
        case messages.PartStartEvent(part=messages.ThinkingPart(content=thought)):
            return ThinkingDelta(thought)
        case messages.PartDeltaEvent(delta=messages.ThinkingPartDelta(content_delta=thought_delta)):
            return ThinkingDelta(thought_delta or "")
    return ""
