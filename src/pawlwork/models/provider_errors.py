"""Turns what pydantic-ai raises, and a reply that ended badly, into our errors, which say who must act."""

from pydantic_ai import exceptions, messages

from pawlwork.models import error_texts
from pawlwork.models.model import (
    ContextWindowExceeded,
    ModelError,
    ModelSpec,
    ModelUnreachable,
    PermanentModelError,
    ReplyLimitExceeded,
    ToolsUnsupported,
    TransientModelError,
)
from pawlwork.models.providers import key_variable
from pawlwork.redaction import Redactor
from pawlwork.text import one_line


def translate_error(spec: ModelSpec, error: Exception, has_started: bool) -> ModelError:
    message = provider_message(error)
    retry_after = error.retry_after if isinstance(error, exceptions.ModelAPIError) else None
    is_rejected = isinstance(error, exceptions.ModelRequestRejectedError | exceptions.UserError)

    is_used_up = isinstance(error, exceptions.ModelQuotaExceededError) or error_texts.NO_CREDIT.search(message)
    if is_used_up and retry_after is None:
        return PermanentModelError(f"The account behind {spec} is used up ({message}). Add credit, then resume.")
    if isinstance(error, exceptions.ModelAuthenticationError) or error_texts.REFUSED_KEY.search(message):
        return PermanentModelError(f"{spec} refused the key ({message}). Check {key_variable(spec)}.")
    # The text of a rate limit can mention tokens too, but says nothing about the request's size.
    if not isinstance(error, exceptions.ModelRateLimitError):
        if error_texts.NO_TOOLS.search(message):
            return ToolsUnsupported(message)
        if isinstance(error, exceptions.ModelContextWindowExceededError) or error_texts.PROMPT_TOO_LONG.search(message):
            return ContextWindowExceeded(message)
        if is_rejected and error_texts.REPLY_TOO_LONG.search(message):
            return ReplyLimitExceeded(message)
    if is_rejected:
        return PermanentModelError(f"{spec} refused the request ({message}). Check the model's name and address.")
    if isinstance(error, exceptions.ModelConnectionError) and error.phase == "connect":
        return ModelUnreachable(f"{spec} failed ({message})")
    return TransientModelError(f"{spec} failed ({message})", maybe_billed=has_started, retry_after=retry_after)


def error_in_reply(spec: ModelSpec, response: messages.ModelResponse) -> ModelError | None:
    details = response.provider_details or {}
    # A reason that the library does not know is only in the provider's details.
    if response.finish_reason == "error" or not (response.finish_reason or "finish_reason" in details):
        return TransientModelError(f"{spec} broke off its reply", maybe_billed=True)
    if details.get("finish_reason") == "model_context_window_exceeded":
        return ContextWindowExceeded("the reply ran into the end of the context window", maybe_billed=True)
    if response.finish_reason == "content_filter":
        reason = _shown(str(details.get("refusal") or "its provider's content filter stopped the reply"))
        advice = "Reword the task, or resume with another --model."
        return PermanentModelError(f"{spec} declined to answer ({reason}). {advice}", maybe_billed=True)
    return None


def provider_message(error: Exception) -> str:
    """The innermost message in the error's body. Providers nest it in different ways."""
    body = getattr(error, "body", None)
    while isinstance(body, dict) and (inner := body.get("error") or body.get("message")):
        body = inner
    message = str(body or error)
    if isinstance(error, exceptions.ModelHTTPError):
        message = f"HTTP {error.status_code}: {message}"
    return _shown(message)


def _shown(message: str) -> str:
    return one_line(Redactor.for_environment().mask(message), 300).rstrip(".")
