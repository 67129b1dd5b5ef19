"""`pawl support ask` and `chat`: the support agent at the terminal."""

import asyncio
import json
import secrets
import sys
from argparse import Namespace
from collections.abc import Iterator
from contextlib import AsyncExitStack, suppress
from typing import Any

from pawlwork.agent.events import ConversationOpened, ModelReplied
from pawlwork.cli.asking import ask_line, has_terminal
from pawlwork.cli.progress import say
from pawlwork.cli.report import DONE, NOT_DONE, exit_status
from pawlwork.cli.support_desk import desk_settings, opened_desk
from pawlwork.engine.events import Event, RunEnded
from pawlwork.engine.state import RunState
from pawlwork.errors import PawlError
from pawlwork.models.messages import Exchange
from pawlwork.redaction import redact
from pawlwork.text import decode_with_lf, one_line, printable, replace_surrogates
from pawlwork.workflows.support.answer_stream import TurnListener
from pawlwork.workflows.support.desk import Desk
from pawlwork.workflows.support.events import TurnState
from pawlwork.workflows.support.question import Question


class _Printer(TurnListener):
    """The answer goes to standard output, and the way to it to standard error."""

    def __init__(self, is_quiet: bool) -> None:
        self._is_quiet, self._is_in_a_line = is_quiet, False
        self._streams = sys.stdout.isatty() and not is_quiet  # A pipe gets only the final answer.

    def on_answer_text(self, text: str) -> None:
        if self._streams:
            print(printable(text), end="", flush=True)
            self._is_in_a_line = True

    def on_answer_restart(self) -> None:
        if self._is_in_a_line:
            print()
        self._is_in_a_line = False

    def on_event(self, state: RunState, event: Event[Any]) -> None:
        for _, line in () if isinstance(event, ConversationOpened | ModelReplied | RunEnded) else event.describe():
            self.on_answer_restart()
            say(redact(line))

    def end(self, state: TurnState) -> None:
        self.on_answer_restart()
        if not state.answer:
            say(f"pawl: {state.message}")
        elif not self._is_quiet:
            numbered = enumerate(state.answer.sources, 1)
            sources = "\n".join(f"[{n}] {one_line(each.title, 200)} ({each.url or each.id})" for n, each in numbered)
            text = ("" if self._streams else f"{state.answer.text}\n") + (f"\n{sources}\n" if sources else "")
            print(printable(text), end="", flush=True)


async def _turn(desk: Desk, question: Question, is_quiet: bool) -> TurnState:
    state = await desk.ask(question, printer := _Printer(is_quiet))
    printer.end(state)
    return state


def ask(arguments: Namespace) -> int:
    question = Question(replace_surrogates(arguments.question), account=_account(arguments.account))

    async def once() -> TurnState:
        async with opened_desk(desk_settings(arguments)) as desk:
            await desk.load_models(say)
            return await _turn(desk, question, arguments.json)

    turn = asyncio.run(once()).summary()
    if arguments.json:
        print(json.dumps(turn, indent=2))
    return exit_status(turn)


def chat(arguments: Namespace) -> int:
    account, name, stack = _account(arguments.account), secrets.token_hex(8), AsyncExitStack()
    history, turns = list[Exchange](), []
    with asyncio.Runner() as runner:  # The loop rests while a person types, so that Ctrl-C ends the wait.
        desk = runner.run(stack.enter_async_context(opened_desk(desk_settings(arguments))))
        try:
            runner.run(desk.load_models(say))
            for line in _messages():
                try:
                    state = runner.run(_turn(desk, Question(line, history, account, name), arguments.json))
                except PawlError as error:
                    say(f"pawl: {error}")
                    continue
                history += [Exchange(asked=line, answered=state.answer.text)] if state.answer else []
                turns.append(state.summary())
        finally:
            runner.run(stack.aclose())
    if arguments.json:
        print(json.dumps(turns, indent=2))
    return DONE if all(turn["answer"] for turn in turns) else NOT_DONE


def _messages() -> Iterator[str]:
    if not has_terminal():
        yield from filter(None, map(str.strip, (decode_with_lf(sys.stdin.buffer.read()) or "").split("\n")))
        return
    say("Ask as a customer would. Ctrl-D ends the conversation.")
    while (line := ask_line("\n>")) is not None:
        if line:
            yield replace_surrogates(line)


def _account(written: str | None) -> dict[str, Any]:
    with suppress(ValueError, RecursionError):
        if isinstance(account := json.loads(replace_surrogates(written or "{}")), dict):
            return account
    raise PawlError('Bad value for --account: expected a JSON object, such as \'{"id": "c1"}\'.')
