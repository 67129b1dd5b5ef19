"""A helper for the callbacks that tenacity calls between two attempts."""

from typing import TypeVar

from tenacity import RetryCallState

ErrorT = TypeVar("ErrorT", bound=Exception)


def error_being_retried(retry: RetryCallState, error_type: type[ErrorT]) -> ErrorT:
    """The error of the last attempt. `error_type` is the only type that the caller retries."""
    assert retry.outcome
    error = retry.outcome.exception()
    assert isinstance(error, error_type)
    return error
