"""Models behind HTTP, through the model layer of pydantic-ai."""

import re
import warnings

from pydantic_ai import exceptions, messages
from pydantic_ai.direct import model_request_stream
from pydantic_ai.models import ModelRequestParameters
from pydantic_ai.settings import ModelSettings
from pydantic_ai.tools import ToolDefinition

from pawlwork.config.settings import Settings
from pawlwork.errors import PawlError
from pawlwork.models import wire
from pawlwork.models.catalogue import pricing_for, window_for
from pawlwork.models.clients import key_variable, library_model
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

# Self-hosted servers report these as a plain 400, each in its own words.
_NO_TOOLS = re.compile(
    r"not support (tool|function)|(tools?|function)( use| call\w*)? (is |are )?not supported"
    r"|enable-auto-tool-choice|tools param requires|that supports? tool",
    re.I,
)
_TOO_LONG = re.compile(r"context[ _](length|window|size)|prompt is too long|too many tokens", re.I)
_REPLY_LIMIT = re.compile(r"max_(completion_|output_|new_)?tokens")

# The library warns about settings that a model ignores; a person at the terminal can do nothing with that.
warnings.filterwarnings("ignore", category=exceptions.UnsupportedSettingWarning)


class RemoteModel:
    def __init__(self, spec: ModelSpec, settings: Settings) -> None:
        self.spec = spec
        self.has_tools = not settings.text_mode
        self.pricing = pricing_for(spec, settings)
        self.context_window = window_for(spec, settings)
        try:
            self._model = library_model(spec)
        except (exceptions.UserError, ImportError) as error:
            raise PawlError(f"Cannot use {spec}: {one_line(str(error), 300)}") from None

    async def reply(self, request: ModelRequest, on_text: OnText) -> ModelReply:
        settings = ModelSettings(max_tokens=request.max_tokens, max_retries=0, cache=True)
        if self.spec.provider == "deepseek":
            settings["thinking"] = True
        tools = [
            ToolDefinition(
                name=tool.name, description=tool.description, parameters_json_schema=tool.parameters, strict=False
            )
            for tool in request.tools
        ]
        answering = False
        try:
            async with model_request_stream(
                self._model,
                wire.history(request, self._model),
                model_settings=settings,
                model_request_parameters=ModelRequestParameters(function_tools=tools),
            ) as stream:
                async for event in stream:
                    answering = True
                    on_text(_streamed_text(event))
                response = stream.get()
        except (exceptions.ModelAPIError, exceptions.UnexpectedModelBehavior, exceptions.UserError) as error:
            raise self._explain(error, answering) from error
        gave_no_reason = not response.finish_reason and "finish_reason" not in (response.provider_details or {})
        if gave_no_reason or response.finish_reason == "error":
            raise TransientModelError(f"{self.spec} broke off its reply", maybe_billed=True)
        return wire.reply(response)

    def _explain(self, error: Exception, answering: bool) -> ModelError:
        said = one_line(Redactor.for_environment().mask(_provider_message(error)), 300).rstrip(".")
        if isinstance(error, exceptions.ModelAuthenticationError):
            return PermanentModelError(f"{self.spec} refused the key ({said}). Check {key_variable(self.spec)}.")
        if isinstance(error, exceptions.ModelQuotaExceededError) and error.retry_after is None:
            return PermanentModelError(f"The account behind {self.spec} is used up ({said}). Add credit, then resume.")
        if not isinstance(error, exceptions.ModelRateLimitError):
            if _NO_TOOLS.search(said):
                return ToolsUnsupported(said)
            if isinstance(error, exceptions.ModelContextWindowExceededError) or _TOO_LONG.search(said):
                return ContextWindowExceeded(said)
            if isinstance(error, exceptions.ModelRequestRejectedError) and _REPLY_LIMIT.search(said):
                return ReplyLimitExceeded(said)
        if isinstance(error, exceptions.ModelRequestRejectedError | exceptions.UserError):
            return PermanentModelError(f"{self.spec} refused the request ({said}). Check the model's name and address.")
        retry_after = error.retry_after if isinstance(error, exceptions.ModelAPIError) else None
        return TransientModelError(f"{self.spec} failed ({said})", maybe_billed=answering, retry_after=retry_after)


def _provider_message(error: Exception) -> str:
    body = getattr(error, "body", None)
    while isinstance(body, dict) and (inner := body.get("error") or body.get("message")):
        body = inner
    status = f"HTTP {error.status_code}: " if isinstance(error, exceptions.ModelHTTPError) else ""
    return f"{status}{body or error}"


def _streamed_text(event: messages.ModelResponseStreamEvent) -> str:
    match event:
        case messages.PartStartEvent(part=messages.TextPart(content=text)):
            return text
        case messages.PartDeltaEvent(delta=messages.TextPartDelta(content_delta=text)):
            return text
        case messages.PartStartEvent(part=messages.ThinkingPart(content=thought)):
            return ThinkingDelta(thought)
        case messages.PartDeltaEvent(delta=messages.ThinkingPartDelta(content_delta=more)):
            return ThinkingDelta(more or "")
    return ""
