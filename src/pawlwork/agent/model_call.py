"""Calls a model on a run's budget, with retries. Each attempt reserves its worst-case cost before it is made."""

import asyncio
import random
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta
from functools import partial
from typing import Any

from tenacity import AsyncRetrying, RetryCallState, retry_if_exception_type

from pawlwork.agent.events import ModelReplied
from pawlwork.agent.model_traits import known_traits, learn_from_usage
from pawlwork.agent.prose import ProseTooLong
from pawlwork.agent.role import Role
from pawlwork.agent.stalls.stream import RepetitionDetector, RepetitionError
from pawlwork.engine.budget import affordable_reply_tokens
from pawlwork.engine.events import BudgetCharged, Event, RunEnded
from pawlwork.engine.run import BufferedRun, Run
from pawlwork.engine.state import Spend
from pawlwork.engine.summaries import SUPPORT_WORKFLOW
from pawlwork.errors import PawlError, TryLater, Unavailable
from pawlwork.models.messages import (
    BYTES_PER_TOKEN,
    ModelReply,
    ModelRequest,
    OnText,
    ProgressDelta,
    ThinkingDelta,
    TokenUsage,
)
from pawlwork.models.model import Model, ModelError, ModelUnreachable, PermanentModelError, TransientModelError
from pawlwork.models.retries import error_being_retried
from pawlwork.quantities import format_duration

_MIN_ATTEMPTS = 6
_MAX_LONG_WAITS = 6
_FIRST_DELAY_SECONDS = 0.5
_MAX_DELAY_SECONDS = 20
_LONG_WAIT_SECONDS = 60  # For a longer delay the run is paused, so that its clock stops.
_MAX_WAIT_SECONDS = 7 * 86400


@dataclass(frozen=True)
class ModelCall:
    reply: ModelReply
    # These settle the call's cost. The caller records them in the same transaction as the reply.
    events: list[Event[Any]]
    was_essay: bool = False  # It was stopped as one, so its text is incomplete.


async def call_model(
    run: Run[Any],
    model: Model,
    make_request: Callable[[], Awaitable[ModelRequest]],
    role: Role,
    make_prose_limit: Callable[[], OnText | None],
) -> ModelCall:
    """The request is built again for each attempt, because a user may send an instruction during the delay."""

    async def attempt() -> ModelCall:
        request = await make_request()
        return await _attempt_call(run, model, request, role, make_prose_limit())

    retrying = AsyncRetrying(
        retry=retry_if_exception_type(TransientModelError),
        stop=partial(_should_give_up, run, role.settings.provider_wait),
        wait=_retry_delay,
        before_sleep=partial(_before_retry, run),
        reraise=True,
    )
    try:
        return await retrying(attempt)
    except PermanentModelError as error:
        raise PawlError(str(error)) from None
    except TransientModelError as error:
        attempts = retrying.statistics["attempt_number"]
        raise Unavailable(f"{error}, {attempts} times in a row. Check its address, or resume later.") from None


async def _attempt_call(
    run: Run[Any], model: Model, request: ModelRequest, role: Role, prose_limit: OnText | None
) -> ModelCall:
    estimated_tokens = request.tokens
    prompt_tokens = estimated_tokens + known_traits(run, model).uncounted_tokens

    def spend_for_reply(reply_tokens: int) -> Spend:
        return _spend_for(model, TokenUsage(input_tokens=prompt_tokens, output_tokens=reply_tokens))

    request = replace(request, max_tokens=affordable_reply_tokens(run, request.max_tokens, spend_for_reply))
    reserved = spend_for_reply(request.max_tokens)
    await run.record(BudgetCharged(reserve=reserved))

    stream = _ReplyStream(run, role, prose_limit)
    was_essay = False
    run.observer.on_progress(f"waiting for {model.spec}")
    try:
        reply = await model.reply(request, stream.add)
    except ProseTooLong as essay:
        reply = essay.reply
        was_essay = not essay.is_usable
    except (RepetitionError, asyncio.CancelledError) as cause:
        # An aborted stream reports no usage, so its cost is estimated. A cancelled run keeps the whole reservation,
        # except for a buffered run: any visitor can cancel one, and must not be able to drain the budget that way.
        if isinstance(cause, RepetitionError) or isinstance(run, BufferedRun):
            streamed_tokens = min(stream.characters // BYTES_PER_TOKEN, request.max_tokens)
            await run.record(BudgetCharged(release=reserved, spend=spend_for_reply(streamed_tokens)))
        raise
    except (ModelError, PawlError) as error:
        maybe_billed = isinstance(error, ModelError) and error.maybe_billed
        if not maybe_billed:
            await run.record(BudgetCharged(release=reserved))
        raise

    usage = reply.usage or TokenUsage(input_tokens=estimated_tokens, output_tokens=reply.tokens)
    charge = BudgetCharged(release=reserved, spend=_spend_for(model, usage))
    return ModelCall(reply, [charge, *learn_from_usage(run, model, estimated_tokens, usage)], was_essay)


def _spend_for(model: Model, usage: TokenUsage) -> Spend:
    cost = model.pricing(usage) if model.pricing else None
    return Spend(requests=1, tokens=usage.input_tokens + usage.output_tokens, cost=cost)


class _ReplyStream:
    """Passes a reply to the observer and the role as it arrives, and aborts it if it starts repeating itself."""

    def __init__(self, run: Run[Any], role: Role, prose_limit: OnText | None) -> None:
        self._observer = run.observer
        self._on_text = role.on_text
        self._detector = RepetitionDetector(role.settings.stall_stream)
        self._prose_limit = prose_limit
        self._tail = ""

    @property
    def characters(self) -> int:
        return self._detector.size

    def add(self, text: str) -> None:
        self._tail = (self._tail + text)[-200:]
        last_line = self._tail.rstrip().rpartition("\n")[2]
        self._observer.on_progress(last_line)
        self._detector.add(text)
        if self._prose_limit and not isinstance(text, ThinkingDelta | ProgressDelta):
            self._prose_limit(text)
        if self._on_text and text:
            self._on_text(text)


def _should_give_up(run: Run[Any], provider_wait: float, retry: RetryCallState) -> bool:
    """An outage is waited out. Where waiting costs money or will not help, a few attempts are enough."""
    if retry.attempt_number < _MIN_ATTEMPTS:
        return False
    error = error_being_retried(retry, TransientModelError)
    has_wrong_address = isinstance(error, ModelUnreachable) and not run.state.spent.requests
    is_a_customer_waiting = run.state.workflow == SUPPORT_WORKFLOW
    if error.maybe_billed or error.retry_after == 0 or has_wrong_address or is_a_customer_waiting:
        return True
    return retry.idle_for >= provider_wait


def _retry_delay(retry: RetryCallState) -> float:
    """The delay that the provider asks for, or else exponential backoff with jitter."""
    retry_after = error_being_retried(retry, TransientModelError).retry_after
    if retry_after is not None:
        return retry_after
    backoff: float = min(_FIRST_DELAY_SECONDS * 2 ** (retry.attempt_number - 1), _MAX_DELAY_SECONDS)
    return backoff * random.uniform(0.75, 1.25)


async def _before_retry(run: Run[Any], retry: RetryCallState) -> None:
    """Log a short delay. For a long one, raise so that the engine pauses the run."""
    error = error_being_retried(retry, TransientModelError)
    delay = retry.upcoming_sleep
    if delay <= _LONG_WAIT_SECONDS:
        await run.note(f"{error}. Trying again in {format_duration(delay)}.")
        return
    if run.count_pauses_since(ModelReplied, RunEnded) >= _MAX_LONG_WAITS:
        raise Unavailable(f"{error}, after {_MAX_LONG_WAITS} long waits.")
    until = datetime.now(UTC) + timedelta(seconds=min(delay, _MAX_WAIT_SECONDS))
    raise TryLater(until, f"{error}. Waiting until {until.astimezone():%a %H:%M}, as it asks.")
