"""One model call: reserved before it is made, retried within bounds, and settled after."""

import asyncio
import random
from collections.abc import Awaitable, Callable
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from itertools import takewhile
from typing import Any

from pawlwork.agent.events import ModelReplied, ModelTraitsLearned
from pawlwork.agent.role import Role
from pawlwork.agent.stalls.stream import RepetitionDetector, RepetitionError
from pawlwork.engine.budget import affordable_reply_tokens
from pawlwork.engine.events import BudgetCharged, Event, NoteAdded, RunEnded, RunPaused
from pawlwork.engine.run import BufferedRun, Run
from pawlwork.engine.state import ModelTraits, Spend
from pawlwork.errors import PawlError, TryLater, Unavailable
from pawlwork.models.messages import BYTES_PER_TOKEN, ModelReply, ModelRequest, TokenUsage
from pawlwork.models.model import Model, ModelError, PermanentModelError, TransientModelError
from pawlwork.quantities import format_duration

_ATTEMPTS = 6
_FIRST_DELAY_SECONDS = 0.5
_LONG_WAIT_SECONDS = 60
_LONGEST_WAIT_SECONDS = 7 * 86400
# Our estimate runs up to twice too high. A count under a third of it means that the server cut the prompt.
_CUT_PROMPT_SHARE = 1 / 3
_TOO_SHORT_TO_CUT = 4096


def traits_of(run: Run[Any], model: Model) -> ModelTraits:
    traits: ModelTraits = run.state.models.get(str(model.spec), ModelTraits())
    return traits


def learn(run: Run[Any], model: Model, **traits: object) -> ModelTraitsLearned:
    return ModelTraitsLearned(model=str(model.spec), traits=traits_of(run, model).model_copy(update=traits))


async def call_model(
    run: Run[Any], model: Model, write_request: Callable[[], Awaitable[ModelRequest]], role: Role
) -> tuple[ModelReply, list[Event[Any]]]:
    """The reply, and the events that settle its cost. The caller records them with the reply.

    The request is written anew for each attempt, since a person may speak during the wait.
    """
    attempt = 1
    while True:
        try:
            return await _attempt(run, model, await write_request(), role)
        except PermanentModelError as error:
            raise PawlError(str(error)) from None
        except TransientModelError as fault:
            if attempt == _ATTEMPTS:
                raise Unavailable(f"{fault}, {attempt} times in a row. Check its address, or resume later.") from None
            await _wait(run, fault, attempt)
        attempt += 1


async def _wait(run: Run[Any], fault: TransientModelError, attempt: int) -> None:
    delay = fault.retry_after
    if delay is None:
        delay = _FIRST_DELAY_SECONDS * 2 ** (attempt - 1) * random.uniform(0.75, 1.25)
    if delay > _LONG_WAIT_SECONDS:
        if _fruitless_waits(run) >= _ATTEMPTS:
            raise Unavailable(f"{fault}, after {_ATTEMPTS} long waits.")
        until = datetime.now(UTC) + timedelta(seconds=min(delay, _LONGEST_WAIT_SECONDS))
        raise TryLater(until, f"{fault}. Waiting until {until.astimezone():%a %H:%M}, as it asks.")
    await run.note(f"{fault}. Trying again in {format_duration(delay)}.")
    await asyncio.sleep(delay)


def _fruitless_waits(run: Run[Any]) -> int:
    latest_first = reversed(run.recorded(Event))
    since = takewhile(lambda event: not isinstance(event, ModelReplied | RunEnded), latest_first)
    return sum(isinstance(event, RunPaused) for event in since)


async def _attempt(
    run: Run[Any], model: Model, request: ModelRequest, role: Role
) -> tuple[ModelReply, list[Event[Any]]]:
    estimate, watch = request.tokens, RepetitionDetector(role.settings.stall_stream)
    prompt_tokens = estimate + traits_of(run, model).uncounted_tokens

    def greatest_cost(reply_tokens: int) -> Spend:
        return _spend(model, TokenUsage(input_tokens=prompt_tokens, output_tokens=reply_tokens))

    request = replace(request, max_tokens=affordable_reply_tokens(run, request.max_tokens, greatest_cost))
    reserved = greatest_cost(request.max_tokens)
    await run.record(BudgetCharged(reserve=reserved))
    streamed = ""

    def show(text: str) -> None:
        nonlocal streamed
        streamed = (streamed + text)[-200:]
        run.observer.on_progress(streamed.rstrip().rpartition("\n")[2])
        watch.add(text)
        if role.on_text and text:
            role.on_text(text)

    run.observer.on_progress(f"waiting for {model.spec}")
    try:
        reply = await model.reply(request, show)
    except (RepetitionError, asyncio.CancelledError) as cause:  # A cancelled stream reports no usage.
        guess = TokenUsage(
            input_tokens=prompt_tokens, output_tokens=min(watch.size // BYTES_PER_TOKEN, request.max_tokens)
        )
        # Any visitor can cancel a brief run, and must not use up a whole reservation by that.
        if isinstance(cause, RepetitionError) or isinstance(run, BufferedRun):
            await run.record(BudgetCharged(release=reserved, spend=_spend(model, guess)))
        raise
    except ModelError as error:
        if not error.maybe_billed:
            await run.record(BudgetCharged(release=reserved))
        raise
    except PawlError:
        await run.record(BudgetCharged(release=reserved))
        raise
    usage = reply.usage or TokenUsage(input_tokens=estimate, output_tokens=reply.tokens)
    return reply, [BudgetCharged(release=reserved, spend=_spend(model, usage)), *_lessons(run, model, estimate, usage)]


def _spend(model: Model, usage: TokenUsage) -> Spend:
    cost = model.pricing(usage) if model.pricing else None
    return Spend(requests=1, tokens=usage.input_tokens + usage.output_tokens, cost=cost)


def _lessons(run: Run[Any], model: Model, estimate: int, usage: TokenUsage) -> list[Event[Any]]:
    known, counted = traits_of(run, model), usage.input_tokens
    if estimate > _TOO_SHORT_TO_CUT and counted < estimate * _CUT_PROMPT_SHARE and not known.cuts_prompts:
        advice = (
            f"{model.spec} was sent about {estimate:,} tokens and counted {counted:,}: the server seems to "
            "cut the prompt. Raise its context size (Ollama: OLLAMA_CONTEXT_LENGTH), or set context_window "
            "to the size it has."
        )
        return [learn(run, model, cuts_prompts=True), NoteAdded(text=advice)]
    uncounted = max(0, counted - estimate)
    return [learn(run, model, uncounted_tokens=uncounted)] if uncounted != known.uncounted_tokens else []
