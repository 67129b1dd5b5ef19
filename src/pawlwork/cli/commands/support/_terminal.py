"""Prints a support turn as it happens. This module is heavy, so the commands import it inside their handlers."""

import sys
from typing import Any

from pawlwork.agent.events import ConversationOpened, ModelReplied
from pawlwork.cli.output import say, warn
from pawlwork.engine.events import Event, RunEnded
from pawlwork.engine.state import RunState
from pawlwork.redaction import redact
from pawlwork.text import one_line, printable
from pawlwork.workflows.support.answer_stream import TurnListener
from pawlwork.workflows.support.desk import Desk
from pawlwork.workflows.support.events import TurnState
from pawlwork.workflows.support.question import Question


async def ask_and_print(desk: Desk, question: Question, print_answer: bool) -> TurnState:
    printer = _TurnPrinter(print_answer)
    state = await desk.ask(question, printer)
    printer.finish(state)
    return state


class _TurnPrinter(TurnListener):
    """The answer goes to standard output, and the steps that lead to it go to standard error."""

    def __init__(self, print_answer: bool) -> None:
        self._print_answer = print_answer
        self._is_streaming = print_answer and sys.stdout.isatty()  # A pipe gets only the final answer.
        self._is_mid_line = False

    def on_answer_text(self, text: str) -> None:
        if self._is_streaming:
            print(printable(text), end="", flush=True)
            self._is_mid_line = True

    def on_answer_restart(self) -> None:
        self._end_line()

    def on_event(self, state: RunState, event: Event[Any]) -> None:
        if isinstance(event, ConversationOpened | ModelReplied | RunEnded):
            return
        for _, line in event.describe():
            self._end_line()
            say(redact(line))

    def finish(self, state: TurnState) -> None:
        self._end_line()
        if not state.answer:
            warn(state.message)
            return
        if not self._print_answer:
            return
        text = "" if self._is_streaming else f"{state.answer.text}\n"
        if state.answer.sources:
            text += "\n"
        for number, source in enumerate(state.answer.sources, 1):
            text += f"[{number}] {one_line(source.title, 200)} ({source.url or source.id})\n"
        print(printable(text), end="", flush=True)

    def _end_line(self) -> None:
        if self._is_mid_line:
            print()
        self._is_mid_line = False
