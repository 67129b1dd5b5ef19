"""Asks a model one question outside any run, retrying transient errors."""

from tenacity import AsyncRetrying, RetryCallState, retry_if_exception, stop_after_attempt, wait_exponential

from pawlwork.errors import PawlError
from pawlwork.models.messages import ModelReply, ModelRequest, OnText
from pawlwork.models.model import Model, ModelError, TransientModelError
from pawlwork.models.retries import error_being_retried

_MAX_ATTEMPTS = 4
_BACKOFF = wait_exponential(multiplier=0.5, exp_base=4)  # 0.5, 2 and 8 seconds.
_MAX_RETRY_AFTER_SECONDS = 60


async def ask_model(model: Model, request: ModelRequest, on_text: OnText = lambda text: None) -> ModelReply:
    retrying = AsyncRetrying(
        retry=retry_if_exception(_is_worth_retrying),
        stop=stop_after_attempt(_MAX_ATTEMPTS),
        wait=_retry_delay,
        reraise=True,
    )
    try:
        return await retrying(model.reply, request, on_text)
    except TransientModelError as error:
        raise PawlError(f"{error}. Check its address, or try again later.") from None
    except ModelError as error:
        raise PawlError(str(error)) from None


def _is_worth_retrying(error: BaseException) -> bool:
    return isinstance(error, TransientModelError) and (error.retry_after or 0) <= _MAX_RETRY_AFTER_SECONDS


def _retry_delay(retry: RetryCallState) -> float:
    retry_after = error_being_retried(retry, TransientModelError).retry_after
    return max(_BACKOFF(retry), retry_after or 0)
